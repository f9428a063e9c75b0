// OpenAI's Chat Completions API, as far as the scripted model needs it.

import { answerTitleRequest } from "./model.js";

/** @type {import("./model.js").Api} */
export const chatApi = {
  answerAuxiliaryRequest: answerTitleRequest,

  extractNewInput: (/** @type {{ messages: any[] }} */ { messages }) =>
    messages
      .slice(messages.findLastIndex(({ role }) => role === "assistant") + 1)
      .flatMap(({ content }) => content)
      .map((part) => part.text ?? part)
      .join("\n"),

  stream(output, id) {
    const call = (/** @type {string} */ name, /** @type {unknown} */ input) => ({
      tool_calls: [
        { index: 0, id: `call_${id}`, type: "function", function: { name, arguments: JSON.stringify(input) } },
      ],
    });
    const [delta, reason] =
      "text" in output ? [{ content: output.text }, "stop"] : [call(output.tool, output.input), "tool_calls"];
    const usage = { prompt_tokens: 100, completion_tokens: 10, total_tokens: 110 };
    // An output may also have `thought`, whose pieces come first, as DeepSeek streams its reasoning.
    const thought = "thought" in output ? [output.thought].flat() : [];
    const chunks = [
      ...thought.map((reasoning_content) => ({
        choices: [{ index: 0, delta: { reasoning_content }, finish_reason: null }],
      })),
      { choices: [{ index: 0, delta: { role: "assistant", ...delta }, finish_reason: null }] },
      { choices: [{ index: 0, delta: {}, finish_reason: reason }], usage },
    ].map((chunk) => JSON.stringify({ id: `chat_${id}`, object: "chat.completion.chunk", ...chunk }));
    return [...chunks, "[DONE]"].map((data) => `data: ${data}\n\n`).join("");
  },
};
