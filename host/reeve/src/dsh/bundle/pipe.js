// The way to Reeve's service: a child process that speaks JSON lines, and is started again when it ends. Nothing here
// throws into dsh, waits for the child without a limit, or keeps more than a bounded amount for it.

import { spawn } from "node:child_process";
import { EventEmitter } from "node:events";
import { createInterface } from "node:readline";

/** @import { Context } from "./dsh.js" */

const MAX_UNSENT = 1 << 20;
const MAX_LINE = 16 << 20;
const FIRST_DELAY_MS = 100;
const MAX_DELAY_MS = 30_000;
/** A child that lived this long was sound, so its end starts the delays afresh. */
const SOUND_AGE_MS = 5000;
const LOST_AFTER_FAILURES = 5;

/**
 * Half of a surrogate pair, as in text that was cut, would make a line unreadable to Rust.
 * @param {string} _key
 * @param {unknown} value
 */
const wellFormed = (_key, value) => (typeof value === "string" ? value.toWellFormed() : value);

/**
 * Not readline, which also ends a line at U+2028 and U+2029. JSON leaves those unescaped.
 * @param {import("node:stream").Readable} stream
 * @param {(line: string) => unknown} take
 */
function readLines(stream, take) {
  let partial = "";
  return stream.setEncoding("utf8").on("data", (/** @type {string} */ chunk) => {
    const lines = chunk.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    for (const line of lines) take(line);
  });
}

export class Pipe {
  /** Whether the service is connected. */
  isUp = false;
  #ctx;
  #spawn;
  /** @type {import("node:child_process").ChildProcess | undefined} */
  #child;
  /** @type {NodeJS.Timeout | undefined} */
  #restart;
  /** @type {Map<number, (result?: unknown) => void>} */
  #awaited = new Map();
  #handlers = new EventEmitter();
  #requests = 0;
  #failures = 0;
  #isUnloaded = false;
  #hasOverflowed = false;
  #lastProblem = "";

  /**
   * The pipe lasts until the plugin is unloaded.
   * @param {Context} ctx
   * @param {string} binary
   * @param {string[]} args
   * @param {NodeJS.ProcessEnv} env
   */
  constructor(ctx, binary, args, env) {
    this.#ctx = ctx;
    this.#spawn = () => spawn(binary, args, { env, windowsHide: true });
    ctx.effect(() => () => {
      this.#isUnloaded = true;
      clearTimeout(this.#restart);
      this.#child?.stdin?.destroy();
      this.#child?.kill();
    });
    void this.#start();
  }

  /** Children keep dying as soon as they start, so nobody should wait for one. */
  get isLost() {
    return !this.isUp && this.#failures >= LOST_AFTER_FAILURES;
  }

  /**
   * Handles a message from Reeve; or `up`, after which Reeve needs to be told everything again; or `down`; or `drained`,
   * when there is room again after messages were dropped for want of it.
   * @param {string} method
   * @param {(params: any) => unknown} handler
   */
  on(method, handler) {
    this.#handlers.on(method, this.guard(handler));
  }

  /**
   * False if the message was dropped. A child that is still starting gets it later.
   * @param {string} method
   * @param {unknown} params
   */
  send(method, params) {
    return this.#write({ method, params });
  }

  /**
   * Gives the result, or undefined if none comes in time.
   * @param {string} method
   * @param {unknown} params
   * @returns {Promise<any>}
   */
  request(method, params, timeoutMs = 5000) {
    const id = ++this.#requests;
    return new Promise((resolve) => {
      if (!this.#write({ method, params, id })) return resolve(undefined);
      const settle = (/** @type {unknown} */ result = undefined) => {
        clearTimeout(timer);
        this.#awaited.delete(id);
        resolve(result);
      };
      const timer = setTimeout(settle, timeoutMs);
      this.#awaited.set(id, settle);
    });
  }

  /**
   * Makes a function log its failure and give undefined, since one unhandled rejection ends all of dsh.
   * @template {any[]} Arguments
   * @template Result
   * @param {(...args: Arguments) => Result | Promise<Result>} work
   * @returns {(...args: Arguments) => Promise<Result | undefined>}
   */
  guard(work) {
    return async (...args) => {
      try {
        return await work(...args);
      } catch (error) {
        this.#warn(error);
        return undefined;
      }
    };
  }

  async #start() {
    const startedAt = performance.now();
    // A failure to spawn is thrown for some causes and emitted for others.
    await this.guard(() => this.#run())();
    this.#child = undefined;
    this.isUp = false;
    for (const settle of this.#awaited.values()) settle();
    if (this.#isUnloaded) return;
    this.#failures = performance.now() - startedAt < SOUND_AGE_MS ? this.#failures + 1 : 1;
    // dsh shows its log to nobody by default.
    if (this.#failures === LOST_AFTER_FAILURES)
      console.error(`reeve: the service is out of reach: ${this.#lastProblem}`);
    const delay = Math.min(FIRST_DELAY_MS * 2 ** (this.#failures - 1), MAX_DELAY_MS);
    this.#restart = setTimeout(() => this.#start(), delay).unref();
    this.#handlers.emit("down");
  }

  /** Settles when the child has gone. */
  #run() {
    const child = (this.#child = this.#spawn());
    const receive = this.guard((/** @type {string} */ line) => this.#receive(JSON.parse(line)));
    const warn = (/** @type {unknown} */ problem) => this.#warn(problem);
    return new Promise((resolve, reject) => {
      child.on("error", reject).on("close", resolve);
      // The child has ended, and says why itself.
      child.stdin.on("error", () => {});
      child.stdin.on("drain", () => this.#drained());
      readLines(child.stdout, receive).on("error", warn);
      createInterface(child.stderr).on("line", warn).on("error", warn);
    });
  }

  /** @param {{ method: string, params: unknown, id: number }} message */
  #receive({ method, params, id }) {
    if (method === "reply") return this.#awaited.get(id)?.(params);
    this.isUp ||= method === "up";
    this.#handlers.emit(method, params);
  }

  /** @param {object} message */
  #write(message) {
    const stdin = this.#child?.stdin;
    if (!stdin?.writable) return false;
    if (stdin.writableLength > MAX_UNSENT) {
      this.#hasOverflowed = true;
      return false;
    }
    try {
      const line = JSON.stringify(message, wellFormed);
      if (line.length > MAX_LINE) return false;
      stdin.write(`${line}\n`);
      return true;
    } catch (error) {
      this.#warn(error);
      return false;
    }
  }

  #drained() {
    if (!this.#hasOverflowed) return;
    this.#hasOverflowed = false;
    this.#handlers.emit("drained");
  }

  /** @param {unknown} problem */
  #warn(problem) {
    this.#lastProblem = String(problem);
    this.#ctx.logger.warn("reeve: %s", problem);
  }
}
