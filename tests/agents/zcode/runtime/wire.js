// The app-server's framing on stdio: JSON lines that look like JSON-RPC and are not.

import { rig } from "./rig.js";
import { complaint, ENVELOPE, PARAMS, RESULTS } from "./schemas.js";

const REPEAT_GAPS_MS = [1000, 2000, 4000, 8000];
const LAST_GAP_MS = 10_000;
const RESPONSE_TIMEOUT_MS = 15_000;
const UNQUEUED = ["session/stop", "v4/command"];

export class RpcError extends Error {
  /**
   * @param {number} code
   * @param {string} message
   */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/** @param {object} message */
export function writeLine(message) {
  process.stdout.write(`${JSON.stringify(message)}\n`);
}

export class Wire {
  /** By request id. A copy that was settled stays, because more replies to it are legal. @type {Map<string, (reply: any) => void>} */
  #sent = new Map();
  #queue = Promise.resolve();
  #handle;

  /** @param {(method: string, params: any) => unknown} handle Gets only requests that are valid. */
  constructor(handle) {
    this.#handle = handle;
  }

  listen() {
    let partial = "";
    process.stdin.on("data", (chunk) => {
      // Each chunk is decoded by itself, as ZCode does, which breaks a character that straddles two.
      const lines = (partial + chunk.toString()).split("\n");
      partial = lines.pop() ?? "";
      for (const line of lines) if (line.trim()) this.#receive(line);
    });
  }

  /**
   * A request that the client must answer by itself, at once.
   * @param {string} method
   * @param {object} params
   * @returns {Promise<any>} The result, or nothing if the client answered with an error.
   */
  async ask(method, params) {
    const { promise, resolve, reject } = Promise.withResolvers();
    const timer = setTimeout(() => reject(rig.violation(`${method} was not answered`)), RESPONSE_TIMEOUT_MS);
    this.#send(method, params, resolve);
    return resultOf(method, await promise.finally(() => clearTimeout(timer)));
  }

  /**
   * A request that may wait for a person. It is repeated under new ids until any copy is answered.
   * @param {string} method
   * @param {object} params
   * @param {AbortSignal} signal
   * @returns {Promise<any>} As for `ask`.
   */
  async insist(method, params, signal) {
    const { promise, resolve, reject } = Promise.withResolvers();
    signal.addEventListener("abort", () => reject(signal.reason));
    const gaps = [...REPEAT_GAPS_MS];
    let timer;
    const repeat = () => {
      this.#send(method, params, resolve);
      timer = setTimeout(repeat, gaps.shift() ?? LAST_GAP_MS);
    };
    for (let copy = 1; copy < (rig.settings.copiesAtOnce ?? 1); copy++) this.#send(method, params, resolve);
    repeat();
    try {
      return resultOf(method, await promise);
    } finally {
      clearTimeout(timer);
    }
  }

  /**
   * @param {string} method
   * @param {object} params
   * @param {(reply: any) => void} settle
   */
  #send(method, params, settle) {
    const id = `server-${this.#sent.size + 1}`;
    this.#sent.set(id, settle);
    writeLine({ id, method, params });
    rig.note("asked", method);
  }

  /** @param {string} line */
  #receive(line) {
    let message;
    try {
      message = JSON.parse(line);
    } catch {
      return refuse("parse-error", -32700, `not JSON: ${line}`);
    }
    if (complaint(ENVELOPE, message)) return refuse("invalid-message", -32600, `bad envelope: ${line}`);

    if (!("method" in message)) {
      const settle = this.#sent.get(message.id);
      if (settle) settle(message);
      else rig.violation(`a reply to ${message.id}, which was never sent`);
    } else if (!("id" in message)) rig.violation(`${message.method} is ignored without an id`);
    else if (UNQUEUED.includes(message.method)) this.#serve(message);
    else this.#queue = this.#queue.then(() => this.#serve(message));
  }

  /** @param {{ id: string | number, method: string, params: unknown }} request */
  async #serve({ id, method, params }) {
    rig.note("request", { method, params });
    if (!Object.hasOwn(PARAMS, method)) return refuse(id, -32601, `unknown method ${method}`);
    const problem = complaint(PARAMS[method], params);
    if (problem) return refuse(id, -32602, `bad params for ${method}: ${problem}`);
    try {
      writeLine({ id, result: await this.#handle(method, params) });
    } catch (error) {
      const code = error instanceof RpcError ? error.code : -32603;
      writeLine({ id, error: { code, message: /** @type {Error} */ (error).message } });
    }
  }
}

/**
 * @param {string | number} id
 * @param {number} code
 * @param {string} message
 */
function refuse(id, code, message) {
  rig.violation(message);
  writeLine({ id, error: { code, message } });
}

/**
 * @param {string} method
 * @param {{ result?: unknown, error?: { code: number } }} reply
 */
function resultOf(method, { result, error }) {
  const schema = RESULTS[method];
  if (!schema && error?.code !== -32601) throw rig.violation(`${method} must be refused with -32601`);
  const problem = !error && complaint(schema, result);
  if (problem) throw rig.violation(`bad reply to ${method}: ${problem}`);
  return result;
}
