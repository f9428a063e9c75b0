// Anthropic's Messages API, as far as the scripted model needs it.

import { formatEvents, answerTitleRequest } from "./model.js";

/** @type {import("./model.js").Api} */
export const messagesApi = {
  // Only the conversation is streamed; a request that counts tokens is not.
  answerAuxiliaryRequest: (request) => (request.stream ? answerTitleRequest(request) : { text: "Test" }),

  extractNewInput: (/** @type {{ messages: any[] }} */ { messages }) =>
    JSON.stringify(messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1)),

  stream(output, id) {
    const [block, delta, reason] =
      "text" in output
        ? [{ type: "text", text: "" }, { type: "text_delta", text: output.text }, "end_turn"]
        : [
            { type: "tool_use", id: `toolu_${id}`, name: output.tool, input: {} },
            { type: "input_json_delta", partial_json: JSON.stringify(output.input) },
            "tool_use",
          ];
    const message = { id: `msg_${id}`, type: "message", role: "assistant", model: "scripted", content: [] };
    const events = [
      { type: "message_start", message: { ...message, usage: { input_tokens: 100, output_tokens: 1 } } },
      { type: "content_block_start", index: 0, content_block: block },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: reason }, usage: { output_tokens: 10 } },
      { type: "message_stop" },
    ];
    return formatEvents(events);
  },
};
