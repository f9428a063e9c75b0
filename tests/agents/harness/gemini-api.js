// Google's streamGenerateContent API, as far as the scripted model needs it.

import { answerTitleRequest } from "./model.js";

/** @type {import("./model.js").Api} */
export const geminiApi = {
  answerAuxiliaryRequest: answerTitleRequest,

  extractNewInput: (/** @type {{ contents: any[] }} */ { contents }) =>
    JSON.stringify(contents.slice(contents.findLastIndex(({ role }) => role === "model") + 1)),

  stream(output, id) {
    const part =
      "text" in output ? output : { functionCall: { id: `call_${id}`, name: output.tool, args: output.input } };
    const candidates = [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }];
    const usageMetadata = { promptTokenCount: 100, candidatesTokenCount: 10, totalTokenCount: 110 };
    return `data: ${JSON.stringify({ candidates, usageMetadata })}\n\n`;
  },
};
