// A session: what is stored of it, where every process of the stand-in finds it, and how it is shown to a client.

import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { reasoningOf } from "./providers.js";
import { RpcError } from "./wire.js";

/**
 * @typedef {object} Stored
 * @property {string} sessionId
 * @property {{ workspacePath: string, workspaceKey: string }} workspace
 * @property {string} mode
 * @property {import("./providers.js").Selection} [model]
 * @property {number} turnCount
 * @property {object[]} messages
 */

const STORE = join(homedir(), ".zcode", "cli", "db");

export class Session {
  /** Neither these nor the event counter outlive the process. @type {string[]} */
  deniedTools = [];
  /** @type {{ seq: number }[]} */
  events = [];
  /** @type {(event: object) => void} */
  deliver = () => {};
  revision = 0;
  planning = false;

  /** @param {Stored} stored */
  constructor(stored) {
    this.stored = stored;
    this.id = stored.sessionId;
  }

  /** @param {Pick<Stored, "workspace" | "mode" | "model">} start */
  static create(start) {
    return new Session({ ...start, sessionId: `sess_${randomUUID()}`, turnCount: 0, messages: [] });
  }

  /**
   * @param {string} id
   * @param {Partial<Stored["workspace"]>} [workspace] Must agree with the session's.
   */
  static load(id, workspace = {}) {
    if (!existsSync(join(STORE, id))) throw new RpcError(-32004, `Session not found: ${id}`);
    const stored = JSON.parse(readFileSync(join(STORE, id), "utf8"));
    if (Object.entries(workspace).some(([key, value]) => stored.workspace[key] !== value)) {
      throw new RpcError(-32031, "project.session-lineage-invalid");
    }
    return new Session(stored);
  }

  save() {
    mkdirSync(STORE, { recursive: true });
    writeFileSync(join(STORE, this.id), JSON.stringify(this.stored));
  }

  /**
   * @param {"user" | "assistant"} role
   * @param {string} text
   */
  remember(role, text) {
    this.stored.messages.push({ info: { role }, parts: [{ type: "text", text }] });
    this.save();
  }

  /**
   * @param {string} type
   * @param {object} payload
   * @param {string} [turnId]
   */
  emit(type, payload, turnId) {
    const seq = this.events.length + 1;
    const event = {
      eventId: `e${seq}`,
      sessionId: this.id,
      turnId,
      seq,
      traceId: "tr_1",
      timestamp: Date.now(),
      type,
      payload,
    };
    this.events.push(event);
    this.deliver(event);
  }

  get reasoningLevel() {
    const { model } = this.stored;
    return model?.options?.reasoningLevel ?? reasoningOf(model)?.defaultLevel;
  }

  get projection() {
    const { turnCount } = this.stored;
    return { status: "idle", turnCount, totalTokenCount: 0, contextUsed: 0, contextWindow: 200_000 };
  }

  /** @param {object[]} available The models to list. */
  settings(available) {
    const { model, mode } = this.stored;
    const reasoning = reasoningOf(model);
    return {
      model: { current: model, available },
      thoughtLevel: {
        enabled: Boolean(reasoning),
        current: this.reasoningLevel,
        defaultLevel: reasoning?.defaultLevel,
        available: reasoning?.levels ?? [],
      },
      mode: { current: mode },
    };
  }

  /** @param {object[]} available The models to list. */
  snapshot(available) {
    const { sessionId, workspace, mode, messages } = this.stored;
    const times = { createdAt: Date.now(), updatedAt: Date.now() };
    return {
      protocol: { name: "ZCode Protocol", version: 1 },
      session: { sessionId, workspace, sessionKind: "interactive", title: "", mode, status: "idle", ...times },
      settings: this.settings(available),
      projection: { ...this.projection, pendingPermissions: [], activeToolCalls: [], backgroundJobs: [] },
      runtime: { eventSeq: this.events.length, stateRevision: this.revision, pendingRequestIds: [] },
      messages,
    };
  }
}
