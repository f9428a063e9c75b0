// The files through which a test directs the stand-in and learns what it saw. They are in ZCode's own state directory,
// because that is where a confined runtime may write.

import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

/**
 * @typedef {object} Settings
 * @property {"3.18.0" | "4.0.0"} version
 * @property {string} planKey The one key that the account's models accept.
 * @property {string} storedSecret What it asks the client to encrypt and decrypt.
 * @property {number} [copiesAtOnce] Repeats a request this often before any answer can arrive, as to a slow client.
 * @property {boolean} [unstoppable] Ignores both stop requests, the end of its input, and SIGTERM.
 */

/**
 * One thing that the model does.
 * @typedef {object} Step
 * @property {string} [text]
 * @property {string} [thought]
 * @property {string} [tool]
 * @property {any} [input] The tool's.
 * @property {boolean} [bySubagent] The tool is called by a sub-agent, from a session of its own.
 * @property {{ type: string, message: string, code?: string | number }} [error] Fails the turn.
 * @property {string} [resultType] Ends the turn with this instead of `success`.
 * @property {number} [historyBytes] Adds this much to the session's history.
 * @property {string} [crash] Exits with this on stderr.
 */

export class Rig {
  /** @param {string} home */
  constructor(home) {
    this.directory = join(home, ".zcode", "cli", "stand-in");
  }

  /** @returns {Settings} */
  get settings() {
    return this.#read("settings")[0];
  }

  /** @param {Settings} settings */
  install(settings) {
    mkdirSync(this.directory, { recursive: true });
    writeFileSync(this.#path("settings"), JSON.stringify(settings));
  }

  /** Adds turns to those that the model will play, in order, whichever process is asked. @param {Step[][]} turns */
  script(...turns) {
    for (const turn of turns) this.#append("script", turn);
  }

  /**
   * Notes that a turn began, and gives its steps.
   * @param {object} facts
   * @returns {Step[]}
   */
  takeTurn(facts) {
    const steps = this.#read("script")[this.noted("turn").length];
    this.note("turn", facts);
    if (!steps) throw this.violation("a turn began that the script does not have");
    return steps;
  }

  /**
   * @param {"start" | "request" | "asked" | "turn" | "heard" | "violation"} kind
   * @param {unknown} entry
   */
  note(kind, entry) {
    this.#append(kind, entry);
  }

  /** @param {Parameters<Rig["note"]>[0]} kind */
  noted(kind) {
    return this.#read(kind);
  }

  /** Notes a breach of the protocol, which fails the test whatever the client does next. @param {string} message */
  violation(message) {
    this.note("violation", message);
    return new Error(message);
  }

  /** @param {string} name */
  #path(name) {
    return join(this.directory, `${name}.jsonl`);
  }

  /**
   * @param {string} name
   * @param {unknown} value
   */
  #append(name, value) {
    appendFileSync(this.#path(name), `${JSON.stringify(value)}\n`);
  }

  /**
   * @param {string} name
   * @returns {any[]}
   */
  #read(name) {
    const lines = existsSync(this.#path(name)) ? readFileSync(this.#path(name), "utf8") : "";
    return lines
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  }
}

/** The rig of the home that this process runs in. */
export const rig = new Rig(homedir());
