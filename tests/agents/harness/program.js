// A program that the tests run from the command line, as a user would in a scratch repository.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";

/** Omits a last line that is still being written. @param {string} lines */
export const parseLines = (lines) =>
  lines
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));

export class Program {
  #name;

  /**
   * @param {string} name
   * @param {import("./scratch.js").Scratch} scratch
   */
  constructor(name, scratch) {
    this.#name = name;
    this.scratch = scratch;
  }

  /** Starts a command with no terminal, as the leader of a process group. @param {string[]} args */
  spawn(...args) {
    return spawn(this.#name, args, { ...this.scratch.spawnOptions, detached: true, stdio: ["ignore", "pipe", "pipe"] });
  }

  /** Runs a command to its end, whatever its exit code. @param {string[]} args */
  async exec(...args) {
    const child = this.spawn(...args);
    const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "exit")]);
    return { code, stdout, stderr };
  }

  /** The output of a command that must succeed. @param {string[]} args */
  async ok(...args) {
    const { code, stdout, stderr } = await this.exec(...args);
    assert.equal(code, 0, `${this.#name} ${args.join(" ")} exited with ${code}:\n${stdout}${stderr}`);
    return stdout;
  }
}
