// `app-server`: the methods that a client calls.

import { setTimeout as pause } from "node:timers/promises";
import { RemoteClient } from "./client.js";
import { reasoningOf } from "./providers.js";
import { rig } from "./rig.js";
import { Session } from "./session.js";
import { Turn } from "./turn.js";
import { RpcError, Wire, writeLine } from "./wire.js";

/** How long a session stays busy after its turn's last event. */
const WIND_DOWN_MS = 200;

export class AppServer {
  #wire = new Wire((method, params) => this.#methods[method](params));
  #client = new RemoteClient(this.#wire);
  /** @type {Map<string, Session>} */
  #sessions = new Map();
  /** @type {Map<Session, AbortController>} */
  #busy = new Map();
  #providers;

  /** @param {import("./providers.js").Providers} providers */
  constructor(providers) {
    this.#providers = providers;
  }

  serve() {
    for (const phase of ["checking", "ready"]) writeLine({ method: "startup/storageState", params: { phase } });
    if (rig.settings.unstoppable) process.on("SIGTERM", () => {});
    else process.stdin.on("end", () => setTimeout(process.exit, 100));
    this.#wire.listen();
  }

  /** @type {Record<string, (params: any) => unknown>} */
  #methods = {
    "provider/updateAccountConfig": (params) => this.#providers.sync(params),

    // A reasoning level given here is lost, as in ZCode.
    "session/create": async ({ workspace, mode = "build", model, persistence, toolDenylist }) => {
      const chosen = model ? this.#offered(model).ref : this.#providers.defaultModel;
      const session = Session.create({ workspace, mode, model: chosen });
      const snapshot = await this.#open(session, toolDenylist);
      if (persistence !== "deferred") session.save();
      return snapshot;
    },

    "session/resume": ({ sessionId, workspace, toolDenylist }) =>
      this.#open(Session.load(sessionId, workspace), toolDenylist),

    "session/setModel": ({ sessionId, model, persistAsWorkspaceLastUsed }) => {
      if (persistAsWorkspaceLastUsed !== false) rig.violation("a task's model became the user's choice in ZCode");
      const session = this.#session({ sessionId });
      const level = model.options?.reasoningLevel;
      const levels = reasoningOf(this.#offered(model).ref)?.levels ?? [];
      if (level && !levels.some(({ value }) => value === level))
        throw new Error(`Unsupported reasoning level ${level}`);
      session.stored.model = model;
      this.#announce(session, "model_changed");
      return this.#snapshot(session);
    },

    "session/setMode": (params) => {
      const session = this.#session(params);
      session.stored.mode = params.mode;
      this.#announce(session, "mode_changed");
      return this.#snapshot(session);
    },

    "session/subscribe": (params) => {
      const session = this.#session(params);
      const { sessionId, deliveryKind, afterSeq = 0, includeSnapshot } = params;
      session.deliver = (event) => writeLine({ method: "session/event", params: { ...event, deliveryKind } });
      const snapshot = includeSnapshot ? this.#snapshot(session) : undefined;
      return { sessionId, eventSeq: session.events.length, events: session.events.slice(afterSeq), snapshot };
    },

    "session/send": (params) => {
      const session = this.#session(params);
      if (this.#busy.has(session)) throw new RpcError(-32010, "A prompt is already running");
      session.deniedTools.push(...(params.toolDenylist ?? []));
      this.#run(session, { input: params.content, inputId: params.inputId });
      return { sessionId: session.id, accepted: true, stateRevision: session.revision };
    },

    "session/read": (params) => this.#snapshot(this.#session(params)),

    "session/stop": (params) => {
      this.#stop(params);
      return {};
    },

    "session/close": ({ sessionId }) => ({ closed: this.#sessions.delete(sessionId) }),

    "v4/command": (params) => {
      const revisionAtDecision = this.#session(params).revision;
      this.#stop(params);
      return { commandId: params.commandId, revisionAtDecision, status: "accepted" };
    },
  };

  /** @param {{ sessionId: string }} params */
  #session({ sessionId }) {
    const session = this.#sessions.get(sessionId);
    if (!session) throw new RpcError(-32004, `Session is not active: ${sessionId}`);
    return session;
  }

  /**
   * @param {Session} session
   * @param {string[]} [deniedTools]
   */
  async #open(session, deniedTools = []) {
    await this.#client.prepareSession(session.id);
    session.deniedTools = deniedTools;
    session.emit("session.created", { mode: session.stored.mode, contextWindow: 200_000 });
    this.#sessions.set(session.id, session);
    return session.snapshot(this.#providers.catalog);
  }

  /** @param {import("./providers.js").Selection} model */
  #offered(model) {
    const entry = this.#providers.find(model);
    if (!entry) throw new Error(`Provider Registry has no model ${model.providerId}/${model.modelId}`);
    return entry;
  }

  /** Only create and resume list the whole catalog. @param {Session} session */
  #snapshot(session) {
    const current = this.#providers.find(session.stored.model);
    return session.snapshot(current ? [current] : []);
  }

  /**
   * @param {Session} session
   * @param {string} reason
   * @param {object} patch
   */
  #announce(session, reason, patch = this.#snapshot(session).settings) {
    const { sessionId, workspace } = session.stored;
    const params = { type: "state.updated", scope: "session", sessionId, workspace, reason, patch };
    writeLine({ method: "state.updated", params: { ...params, revision: ++session.revision } });
  }

  /**
   * @param {Session} session
   * @param {Parameters<Turn["play"]>[0]} cause
   */
  async #run(session, cause) {
    const stop = new AbortController();
    const turn = new Turn(session, this.#client, stop.signal);
    // Only a prompt is announced; a turn that background work causes has nothing but its events.
    const prompted = !cause.inputSource;
    this.#busy.set(session, stop);
    try {
      if (prompted) {
        this.#announce(session, "prompt_started", { status: "running" });
        await pause();
        await this.#client.prepareInput(session.id);
      }
      await turn.play(cause);
    } catch (error) {
      turn.error = /** @type {Error} */ (error);
    }
    await pause(WIND_DOWN_MS);
    this.#busy.delete(session);
    if (prompted) this.#announce(session, turn.error ? "prompt_failed" : "prompt_completed");
    if (!stop.signal.aborted) await turn.finishBackground((next) => this.#run(session, next));
  }

  /** @param {{ sessionId: string }} params */
  #stop(params) {
    if (!rig.settings.unstoppable) this.#busy.get(this.#session(params))?.abort();
  }
}
