// One tool call of a turn: its events, and the permission or the answer that it needs first.

import { randomUUID } from "node:crypto";
import { needs, TOOLS } from "./tools.js";

/**
 * @typedef {import("./turn.js").Turn} Turn
 * @typedef {{ turn: Turn, toolCallId: string, toolName: string, input: any, bySubagent?: boolean }} Call
 * @typedef {{ refusal?: string, answer?: string }} Outcome
 */

const OPTIONS = [
  { optionId: "allow_once", kind: "allow_once", name: "Allow once", response: { decision: "allow" } },
  { optionId: "deny", kind: "deny", name: "Deny", response: { decision: "deny" } },
];

/**
 * @param {Turn} turn
 * @param {{ tool: string, input?: any, bySubagent?: boolean }} step
 * @returns {Promise<string>} What the model is told.
 */
export async function callTool(turn, { tool: toolName, input = {}, bySubagent }) {
  if (turn.session.deniedTools.includes(toolName)) return `No such tool: ${toolName}`;
  const toolCallId = `call_${randomUUID()}`;
  const call = { turn, toolCallId, toolName, input, bySubagent };
  const json = JSON.stringify(input);
  /** @type {(kind: string, fields: object) => void} */
  const update = (kind, fields) => turn.emit("tool.updated", { kind, toolCallId, ...fields });

  turn.toolCalls++;
  turn.emit("model.streaming", { kind: "tool_input_start", toolCallId, toolName });
  turn.emit("model.streaming", { kind: "tool_input_delta", toolCallId, delta: json });
  turn.emit("model.streaming", { kind: "tool_input_end", toolCallId });
  turn.emit("model.streaming", { kind: "tool_call", toolCallId, toolName, input });
  update("scheduled", { toolName, inputOmitted: true, inputRef: "model_stream", inputByteLength: json.length });

  const { refusal, answer } = await clear(call);
  if (refusal) return refusal;

  update("started", { startedAt: Date.now() });
  let content;
  let errorCount = 0;
  try {
    content = answer ?? (await TOOLS[toolName](call));
    update("result", { result: { success: true, content, truncated: false }, duration: 1 });
  } catch (error) {
    turn.signal.throwIfAborted();
    content = /** @type {Error} */ (error).message;
    errorCount++;
    update("error", { error: { type: "tool_error", message: content } });
  }
  turn.emit("tool.updated", { kind: "batch", toolCallIds: [toolCallId], successCount: 1 - errorCount, errorCount });
  return content;
}

/**
 * @param {Call} call
 * @returns {Promise<Outcome>}
 */
async function clear(call) {
  const { turn, toolCallId } = call;
  const need = needs(call);
  if (need === "nothing") return {};

  const requestId = `perm_${randomUUID()}`;
  const outcome = await GATES[need](call, requestId);
  const decision = outcome.refusal ? "deny" : outcome.answer ? "modify" : "allow";
  turn.emit("permission.resolved", { requestId, toolCallId, decision, reason: outcome.refusal });
  return outcome;
}

/** @type {Record<string, (call: Call, requestId: string) => Promise<Outcome>>} */
const GATES = {
  anotherMode: async () => ({ refusal: "Plan mode does not allow this." }),

  async permission(call, requestId) {
    const { turn, toolCallId, toolName, input } = call;
    const fields = { requestId, riskLevel: "high", reason: "needs approval", options: OPTIONS };
    turn.emit("permission.requested", { toolCallId, toolName, input, ...fields });
    const reply = await decide(call, "interaction/requestPermission", fields);
    return reply?.decision === "allow" ? {} : { refusal: `Denied: ${reply?.reason || "stop and wait for the user"}` };
  },

  async answers(call, requestId) {
    const questions = /** @type {{ question: string, options: { label: string }[] }[]} */ (call.input.questions);
    const reply = await decide(call, "interaction/requestUserInput", {
      requestId,
      prompt: "needs user input",
      schema: { toolName: call.toolName },
      questions: questions.map((question) => ({
        ...question,
        options: question.options.map((option) => ({ ...option, value: option.label })),
      })),
    });
    if (reply?.action !== "accept") return { refusal: "The user declined to answer." };
    const answers = questions.map(({ question }, index) => answerIn(reply, question, index) ?? "(none)");
    return { answer: `Answered: ${answers.join("; ")}` };
  },

  async approval(call, requestId) {
    const question = "Approve this plan?";
    const reply = await decide(call, "interaction/requestUserInput", {
      requestId,
      prompt: question,
      schema: { toolName: call.toolName, interaction: "plan_approval" },
      questions: [{ question, header: "Plan", options: [{ value: "approve", label: "Approve" }] }],
    });
    const answer = reply?.action === "accept" ? answerIn(reply, question, 0) : reply?.reason;
    return reply?.action === "accept" && answer === "approve" ? {} : { refusal: `Plan rejected: ${answer ?? ""}` };
  },
};

/**
 * Answers under any other key are dropped without an error.
 * @param {any} reply
 * @param {string} question
 * @param {number} index
 */
function answerIn({ content }, question, index) {
  const answer = content?.answers?.[question] ?? content?.[`answer_${index}`];
  return Array.isArray(answer) ? answer.join(", ") : answer;
}

/**
 * @param {Call} call
 * @param {string} method
 * @param {object} fields
 */
function decide({ turn, toolCallId, toolName, input, bySubagent }, method, fields) {
  const parentSessionId = turn.session.id;
  const origin = bySubagent
    ? { kind: "subagent", agentId: "agent_1", agentType: "general", childSessionId: "sess_child", parentSessionId }
    : undefined;
  const sessionId = origin?.childSessionId ?? parentSessionId;
  const params = { sessionId, turnId: turn.id, toolCallId, toolName, input, origin, ...fields };
  return turn.client.decide(method, params, turn.signal);
}
