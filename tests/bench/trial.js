// An environment whose commands and tool calls are timed.

import { rmSync } from "node:fs";
import { connectBridge } from "../agents/zcode/bridge.js";
import { connectEditor, prompt } from "./editor.js";
import { timeCommand } from "./measure.js";
import { number } from "./table.js";
import { AGENT, readMemoryMib, measureMilliseconds, TestEnvironment } from "./environment.js";

export class Trial extends TestEnvironment {
  /** @type {Map<string, string>} */
  figures = new Map();

  /** @param {string} work @param {() => unknown} step */
  async time(work, step) {
    this.figures.set(work, `${number(await measureMilliseconds(step))} ms`);
  }

  /** @param {string} work @param {string[]} args */
  command(work, ...args) {
    const { ms, stdout } = timeCommand(this.scratch, ["reeve", ...args]);
    this.figures.set(work, `${number(ms)} ms`);
    return stdout;
  }

  /** @param {string} name @param {number} pid */
  peak(name, pid) {
    this.figures.set(`${name}'s peak memory`, `${number(readMemoryMib(pid, "VmHWM"))} MiB`);
  }

  /** @param {string} text @param {string[]} options */
  async editor(text, ...options) {
    const { request, pid } = connectEditor(this, ...options);
    await request("initialize", { protocolVersion: 1 });
    await request("session/new");
    await this.time("A turn through `reeve acp`", () => request("session/prompt", prompt(text)));
    await this.time("`session/load`", () => request("session/load"));
    this.peak("`reeve acp`", pid);
  }

  /** The `zcode` tools, with the stand-in as their agent. */
  bridge() {
    const profile = `[agents.zcode]\nlike = "demo"\ncommand = ${JSON.stringify(AGENT)}\n`;
    this.scratch.reeveHome.write({ "config.toml": this.scratch.reeveHome.read("config.toml") + profile });
    return connectBridge(this.context, this.scratch);
  }

  async close() {
    this.peak("The service", await this.reeve.servicePid());
    await super.close();
    rmSync(this.scratch.home.pathOf(".."), { recursive: true });
  }
}
