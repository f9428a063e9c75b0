// OpenAI's Responses API, as far as the scripted model needs it.

import { formatEvents } from "./model.js";

/** @import { Api, Output } from "./model.js" */

const USAGE = { input_tokens: 100, output_tokens: 10, total_tokens: 110 };

/** @type {Api} */
export const responsesApi = {
  // Codex asks for a session title while the first turn runs.
  answerAuxiliaryRequest: (request) =>
    request.text?.format?.schema?.required?.includes("title") ? { text: '{"title":"Test"}' } : undefined,

  extractNewInput(/** @type {{ input: any[] }} */ { input }) {
    const lastOutput = input.findLastIndex((item) => item.role === "assistant" || item.type?.endsWith("_call"));
    return input
      .slice(lastOutput + 1)
      .flatMap((item) => item.output ?? item.content)
      .map((part) => part.text ?? part)
      .join("\n");
  },

  stream(output, id) {
    const item = outputItem(output, id);
    const response = { id: `resp_${id}` };
    const events = [
      { type: "response.created", response },
      ...("text" in output ? textEvents(item, output.text) : argumentEvents(item)),
      { type: "response.output_item.done", output_index: 0, item },
      { type: "response.completed", response: { ...response, output: [item], usage: USAGE } },
    ];
    return formatEvents(events);
  },
};

/**
 * @param {Output} output
 * @param {string} id
 */
function outputItem(output, id) {
  if ("text" in output) {
    return {
      type: "message",
      id: `msg_${id}`,
      role: "assistant",
      content: [{ type: "output_text", text: output.text }],
    };
  }
  const call = { id: `item_${id}`, call_id: `call_${id}`, name: output.tool };
  return typeof output.input === "string"
    ? { type: "custom_tool_call", ...call, input: output.input }
    : { type: "function_call", ...call, arguments: JSON.stringify(output.input) };
}

/**
 * @param {{ id: string }} item
 * @param {string} text
 */
function textEvents(item, text) {
  return [
    { type: "response.output_item.added", output_index: 0, item: { ...item, content: [] } },
    { type: "response.output_text.delta", item_id: item.id, output_index: 0, content_index: 0, delta: text },
  ];
}

/** LangChain reads a call from these, and not from the finished item. @param {{ id: string, arguments?: string }} item */
function argumentEvents(item) {
  if (item.arguments === undefined) return [];
  return [
    { type: "response.output_item.added", output_index: 0, item: { ...item, arguments: "" } },
    { type: "response.function_call_arguments.delta", item_id: item.id, output_index: 0, delta: item.arguments },
  ];
}
