// Real acpx as the client of `reeve acp`, with a tap on the pipes between them.

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { parseLines, Program } from "../harness/program.js";
import { Directory } from "../harness/scratch.js";
import { assertConforms } from "./schema.js";

// Each connection leaves what it received and what it sent. With `exec`, acpx's signals go to Reeve itself.
const TAP = `exec reeve acp --agent "$1" < <(tee "$2/$$.in") > >(tee "$2/$$.out")`;

export class Acpx extends Program {
  #taps;
  #agent;

  /**
   * @param {import("../harness/scratch.js").Scratch} scratch
   * @param {string} agent The profile that Reeve is to run.
   */
  constructor(scratch, agent) {
    super("acpx", scratch);
    this.#taps = new Directory(scratch.home.pathOf("taps"));
    scratch.home.write({ "tap.sh": TAP });
    this.#agent = `bash ${scratch.home.pathOf("tap.sh")} ${agent} ${this.#taps.path}`;
  }

  /** @param {string[]} args */
  spawn(...args) {
    return super.spawn("--agent", this.#agent, ...args);
  }

  /** All that Reeve has sent so far, once it has been validated against the schema. @returns {any[]} */
  sent() {
    const messages = (/** @type {string} */ name) => parseLines(this.#taps.read(name));
    const all = readdirSync(this.#taps.path)
      .filter((name) => name.endsWith(".out"))
      .flatMap((name) => {
        const sent = messages(name);
        assertConforms(messages(name.replace(/out$/, "in")), sent);
        return sent;
      });
    assert.ok(all.length > 0, "the tap saw nothing");
    return all;
  }

  /** The permission requests among what Reeve has sent. */
  dialogs() {
    return this.sent()
      .filter(({ method }) => method === "session/request_permission")
      .map(({ params }) => params);
  }

  /** The updates of one kind among what Reeve has sent. @param {string} kind */
  updates(kind) {
    return this.sent()
      .map((message) => message.params?.update)
      .filter((update) => update?.sessionUpdate === kind);
  }
}
