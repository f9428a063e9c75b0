// Plays one scripted turn as ZCode's events. Both routes use it, and differ only in their `Client`.

import { randomUUID } from "node:crypto";
import { setTimeout as pause } from "node:timers/promises";
import { rig } from "./rig.js";
import { callTool } from "./tool-call.js";

/**
 * Whoever the turn has to ask.
 * @typedef {object} Client
 * @property {(turn: Turn) => Promise<void>} authorise Before each model request. Throws if it cannot be made.
 * @property {(method: string, params: object, signal: AbortSignal) => Promise<any>} decide
 */

/** Long enough for a client that leaves at the first ending to be caught doing so. */
const BACKGROUND_DELAY_MS = 300;

/** The same for every turn, so that a test can tell how often it was counted. */
export const USAGE = {
  source: "provider",
  modelRequestCount: 1,
  inputTokens: 2000,
  outputTokens: 100,
  totalTokens: 2100,
  reasoningTokens: 40,
  cacheReadTokens: 900,
  cacheWriteTokens: 30,
};

export class Turn {
  id = `turn_${randomUUID()}`;
  /** The last text, which is the answer. */
  response = "";
  toolCalls = 0;
  /** Work that goes on after the turn. @type {{ taskId: string, toolCallId: string, run: () => Promise<unknown> }[]} */
  background = [];
  /** Why the turn failed. @type {{ type?: string, message: string } | undefined} */
  error;

  /**
   * @param {import("./session.js").Session} session
   * @param {Client} client
   * @param {AbortSignal} signal
   */
  constructor(session, client, signal) {
    this.session = session;
    this.client = client;
    this.signal = signal;
  }

  /**
   * @param {string} type
   * @param {object} payload
   */
  emit(type, payload) {
    this.session.emit(type, payload, this.id);
  }

  /** @param {{ input: string, inputId?: string, inputSource?: string }} cause */
  async play(cause) {
    const { session } = this;
    const { input, inputId } = cause;
    this.emit("turn.started", { turnNumber: session.stored.turnCount++, ...cause });
    try {
      const resultType = await this.#steps(input).catch((error) => {
        if (this.signal.aborted) return "cancelled";
        throw error;
      });
      const { response, toolCalls: toolCallCount } = this;
      session.remember("assistant", response);
      const totals = { tokenCount: USAGE.totalTokens, toolCallCount, duration: 1, usage: USAGE };
      this.emit("turn.completed", { response, resultType, inputId, ...totals });
    } catch (error) {
      this.error = {
        type: "model_error",
        .../** @type {object} */ (error),
        message: /** @type {Error} */ (error).message,
      };
      this.emit("turn.failed", { error: this.error, turnPhase: "model", inputId });
    }
  }

  /**
   * Finishes the work that the turn left in the background. Each piece causes a turn that no client asked for.
   * @param {(cause: Parameters<Turn["play"]>[0]) => Promise<unknown>} playTurn
   */
  async finishBackground(playTurn) {
    for (const { run, ...task } of this.background) {
      await pause(BACKGROUND_DELAY_MS);
      await run();
      this.session.emit("session.updated", { ...task, status: "completed" });
      await pause(BACKGROUND_DELAY_MS);
      await playTurn({ input: `Background task ${task.taskId} has ended.`, inputSource: "background_task" });
    }
  }

  /** @param {string} input */
  async #steps(input) {
    const { session } = this;
    const { sessionId, mode, model, messages } = session.stored;
    if (!model) throw new Error("Select a model before continuing");
    await this.client.authorise(this);

    const steps = rig.takeTurn({
      input,
      sessionId,
      mode,
      model: `${model.providerId}/${model.modelId}`,
      reasoningLevel: session.reasoningLevel,
      deniedTools: session.deniedTools,
      historyBytes: JSON.stringify(messages).length,
    });
    session.remember("user", input);

    for (const step of steps) {
      this.signal.throwIfAborted();
      if (step.error) throw step.error;
      if (step.resultType) return step.resultType;
      if (step.crash) {
        console.error(step.crash);
        process.exit(1);
      }
      if (step.historyBytes) session.remember("assistant", "x".repeat(step.historyBytes));
      if (step.thought) this.#stream("reasoning_delta", step.thought);
      if (step.text) this.#stream("text_delta", (this.response = step.text));
      if (step.tool) {
        rig.note("heard", await callTool(this, { ...step, tool: step.tool }));
        await this.client.authorise(this);
      }
    }
    return "success";
  }

  /**
   * @param {string} kind
   * @param {string} text
   */
  #stream(kind, text) {
    const assistantMessageId = `msg_${randomUUID()}`;
    const middle = text.length >> 1;
    for (const delta of [text.slice(0, middle), text.slice(middle)]) {
      this.emit("model.streaming", { kind, delta, assistantMessageId });
    }
    // Use by one model request, which the turn's total already includes.
    this.emit("session.updated", { usage: USAGE, contextWindow: 200_000 });
  }
}
