// Stands in for the browser, through the private API by which it speaks to dsh.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";

/** @typedef {{ rpcId: string, method: string, payload: any }} Frame */

/** @param {Frame} frame */
const isTurnEnd = ({ payload }) => payload.event?.type === "turn/end";

export class WebSession {
  id = "";
  /** All that dsh has pushed about this session. @type {Frame[]} */
  frames = [];
  #events = new EventEmitter();
  #url;

  /**
   * @param {string} url
   * @param {number} pid dsh's.
   */
  constructor(url, pid) {
    this.#url = url;
    this.pid = pid;
  }

  /**
   * @param {string} url
   * @param {string} cwd
   * @param {number} pid
   */
  static async open(url, cwd, pid) {
    const session = new WebSession(url, pid);
    const socket = new WebSocket(new URL("/api/events.mux", url));
    socket.onmessage = ({ data }) => session.#receive(JSON.parse(data));
    await once(socket, "open");
    session.id = (await session.#call("session.create", { cwd })).sessionId;
    return session;
  }

  /** A second session of the same dsh. @param {string} cwd */
  another(cwd) {
    return WebSession.open(this.#url, cwd, this.pid);
  }

  /** @param {string} text */
  prompt(text) {
    return this.#call("session.prompt", { sessionId: this.id, mode: "queue", content: [{ type: "text", text }] });
  }

  /** How many turns have ended. */
  get turns() {
    return this.frames.filter(isTurnEnd).length;
  }

  /** Resolves once this many turns have ended. @param {number} count */
  async turnsEnded(count) {
    await this.#nth(count, isTurnEnd);
  }

  /**
   * The nth frame of a kind, counting from 1.
   * @param {string} method
   */
  frame(method, nth = 1) {
    return this.#nth(nth, (frame) => frame.method === method);
  }

  /**
   * @param {Frame} frame A `question/requested`.
   * @param {{ selected: string[], custom?: string }} choice
   */
  async answer({ rpcId, payload }, choice) {
    const value = { sessionId: this.id, answer: { answers: [{ id: payload.questions[0].id, ...choice }] } };
    await this.#post("respond", { type: "client-response", rpcId, result: { ok: true, value } });
  }

  /** Closes a question unanswered. @param {Frame} frame */
  async dismiss({ rpcId }) {
    const error = { code: "cancelled", message: "Closed.", details: {} };
    await this.#post("respond", { type: "client-response", rpcId, result: { ok: false, error } });
  }

  /**
   * @param {string} method
   * @param {object} payload
   */
  async #call(method, payload) {
    const { result } = await this.#post(method, { type: "client-request", rpcId: randomUUID(), method, payload });
    assert.ok(result.ok, JSON.stringify(result));
    return result.value;
  }

  /** @param {Frame} frame */
  #receive(frame) {
    if (frame.payload.sessionId !== this.id) return;
    this.frames.push(frame);
    this.#events.emit("frame");
  }

  /**
   * @param {number} nth
   * @param {(frame: Frame) => boolean} matches
   */
  async #nth(nth, matches) {
    for (;;) {
      const frame = this.frames.filter(matches)[nth - 1];
      if (frame) return frame;
      await once(this.#events, "frame");
    }
  }

  /**
   * @param {string} path
   * @param {object} body
   * @returns {Promise<any>}
   */
  async #post(path, body) {
    const request = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
    return (await fetch(new URL(`/api/${path}`, this.#url), request)).json();
  }
}
