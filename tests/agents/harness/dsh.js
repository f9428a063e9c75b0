// Real DeepSeek Harness with Reeve's bundle, talking to a scripted model.

import assert from "node:assert/strict";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { chatApi } from "./chat-api.js";
import { codex } from "./codex.js";
import { WebSession } from "./dsh-web.js";
import { ScriptedModel } from "./model.js";
import { Program } from "./program.js";
import { Reeve } from "./reeve.js";
import { getStagedDirectory } from "./scratch.js";
import { setUp } from "./setup.js";

/** @import { ChildProcess } from "node:child_process" */
/** @import { TestContext } from "node:test" */
/** @import { Scratch } from "./scratch.js" */

/** dsh, and the pnpm that it calls. */
const PROGRAMS = join(import.meta.dirname, "../dsh/node_modules/.bin");

/**
 * What `setUp` gives for real codex-acp, and dsh.
 * @param {TestContext} t
 * @param {Parameters<typeof setUp>[2]} [options]
 */
export async function setUpDsh(t, options) {
  // dsh has to end before the service is stopped, or it starts another.
  t.after(() => dsh.close());
  const context = await setUp(t, codex, options);
  const dsh = await Dsh.start(context.scratch);
  return { ...context, dsh };
}

export class Dsh extends Program {
  model = new ScriptedModel(chatApi);
  /** @type {ChildProcess[]} */
  #children = [];
  #profiles = new Set();

  /** @param {Scratch} scratch */
  constructor(scratch) {
    super("dsh", scratch);
  }

  /** Starts the model, and points the scratch environment at it. @param {Scratch} scratch */
  static async start(scratch) {
    const dsh = new Dsh(scratch);
    const url = await dsh.model.listen();
    Object.assign(scratch.env, {
      PATH: `${scratch.env.PATH}:${PROGRAMS}`,
      DSH_TELEMETRY_DISABLED: "1",
      DEEPSEEK_BASE_URL: url,
      DEEPSEEK_SEARCH_BASE_URL: url,
      DEEPSEEK_API_KEY: "scripted",
    });
    return dsh;
  }

  /** @param {string[]} args */
  spawn(...args) {
    const child = super.spawn(...args);
    this.#children.push(child);
    return child;
  }

  async close() {
    const live = this.#children.filter((child) => child.exitCode === null && child.signalCode === null);
    await Promise.all(live.map((child) => child.kill() && once(child, "exit")));
    this.model.close();
  }

  /**
   * Installs the tarball, as a user does.
   * @param {string} profile
   * @param {string[]} options Of `reeve setup dsh`.
   */
  install(profile, ...options) {
    this.#profiles.add(profile);
    return new Reeve(this.scratch).ok("setup", "dsh", "--profile", profile, ...options);
  }

  /**
   * @param {string} profile
   * @param {string} bundle The path of its tarball or directory.
   */
  async add(profile, bundle) {
    this.#profiles.add(profile);
    await this.ok("plugin", "--profile", profile, "add", bundle);
  }

  /** Runs one task to dsh's end. @param {string} task */
  async headless(task) {
    await this.#link("headless");
    return this.exec("--profile", "headless", task);
  }

  /** Starts the web profile, and a session in the workspace. */
  async web() {
    await this.#link("web");
    const child = this.spawn("--profile", "web", "--no-open", "--port", "0");
    const stderr = text(child.stderr);
    for await (const line of createInterface(child.stdout)) {
      const url = /dsh web: (http:\S+)/.exec(line)?.[1];
      if (url) return WebSession.open(url, this.scratch.workspace.path, Number(child.pid));
    }
    assert.fail(`dsh did not start:\n${await stderr}`);
  }

  /** Unless the test has installed the bundle, links one that all tests share, which is quicker. @param {string} profile */
  async #link(profile) {
    if (this.#profiles.has(profile)) return;
    const shared = getStagedDirectory("TEST_SCRATCH");
    const bundle = shared.pathOf("dsh-reeve");
    if (!shared.has(bundle)) await new Reeve(this.scratch).ok("setup", "dsh", "--directory", bundle);
    await this.add(profile, bundle);
  }
}
