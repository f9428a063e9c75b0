// The `reeve` command, and what it prints with `--json`.

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { createInterface } from "node:readline";
import { parseLines, Program } from "./program.js";
import { Directory } from "./scratch.js";

export class Reeve extends Program {
  /** @param {import("./scratch.js").Scratch} scratch */
  constructor(scratch) {
    super("reeve", scratch);
  }

  /** The values that a command prints with `--json`. A failed task is printed too. @param {string[]} args */
  async jsonLines(...args) {
    const { code, stdout, stderr } = await this.exec(...args, "--json");
    assert.ok(stdout, `reeve ${args.join(" ")} printed no JSON and exited with ${code}:\n${stderr}`);
    return parseLines(stdout);
  }

  /** The one value that a command prints with `--json`. @param {string[]} args */
  async json(...args) {
    const values = await this.jsonLines(...args);
    assert.equal(values.length, 1);
    return values[0];
  }

  /**
   * Watches a task until an event matches, and returns that event.
   * @param {string} id
   * @param {(event: any) => boolean} matches
   */
  async event(id, matches) {
    const watch = this.spawn("watch", id, "--json");
    try {
      for await (const line of createInterface(watch.stdout)) {
        const event = JSON.parse(line);
        if (matches(event)) return event;
      }
      assert.fail(`${id} ended with no event that matches ${matches}`);
    } finally {
      watch.kill();
    }
  }

  /**
   * Resolves once the worker of a project's first task has created a file, in whichever workspace it has.
   * @param {string} id
   * @param {string} name
   */
  async waitForWorkerFile(id, name) {
    if ((await this.json("show", id)).workspace_mode === "in_place") return this.scratch.workspace.waitForEntry(name);
    let directory = new Directory(this.scratch.reeveHome.pathOf("worktrees"));
    const findStorage = () => readdirSync(directory.path).find((entry) => entry.startsWith(`${id}-`)) ?? "";
    await directory.waitUntil(findStorage);
    for (const component of [findStorage(), "copy", "files"]) {
      await directory.waitForEntry(component);
      directory = new Directory(directory.pathOf(component));
    }
    return directory.waitForEntry(name);
  }

  /** @returns {Promise<number>} */
  async servicePid() {
    return (await this.json("service", "status")).pid;
  }

  async stopService() {
    await this.ok("service", "stop");
  }
}
