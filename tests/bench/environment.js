// A scratch repository with Reeve set up for the stand-in agent.

import { readFileSync } from "node:fs";
import { connectMcp } from "../agents/harness/mcp.js";
import { Reeve } from "../agents/harness/reeve.js";
import { Scratch } from "../agents/harness/scratch.js";

export const AGENT = ["python3", "-SI", `${import.meta.dirname}/agent.py`];

/** `count` files, 100 in each directory. @param {number} count */
export const generateSources = (count) =>
  Object.fromEntries(
    Array.from({ length: count }, (_, n) => [`src/${Math.floor(n / 100)}/file${n}.txt`, `Line ${n}\n`.repeat(100)]),
  );

/** @param {number} pid @param {"VmRSS" | "VmHWM"} field Current or peak resident memory. */
export function readMemoryMib(pid, field = "VmRSS") {
  return Number(readFileSync(`/proc/${pid}/status`, "utf8").match(`${field}:\\s*(\\d+)`)?.[1]) / 1024;
}

/** @param {() => unknown} work */
export async function measureMilliseconds(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export class TestEnvironment {
  /** @type {(() => unknown)[]} */
  #cleanUps = [];
  /** A substitute for the test context that the harness expects. */
  context = /** @type {any} */ ({ after: (/** @type {() => unknown} */ work) => this.#cleanUps.push(work) });

  /** @param {{ files?: number, config?: string }} [options] */
  constructor({ files = 20, config = "" } = {}) {
    this.scratch = new Scratch(generateSources(files), { shareComponentCache: false });
    this.reeve = new Reeve(this.scratch);
    const profile = `command = ${JSON.stringify(AGENT)}\nlike = "demo"`;
    this.scratch.reeveHome.write({
      "config.toml": `default_agent = "instant"\n${config}\n[agents.instant]\n${profile}\n`,
    });
  }

  /** @param {string[]} options */
  mcp = (...options) => connectMcp(this.context, this.scratch, ...options);

  /** Leaves a service running that has loaded the components, and has not compiled them. */
  async warm() {
    await this.reeve.ok("demo");
    await this.reeve.stopService();
    await this.reeve.ok("demo");
    return this;
  }

  async close() {
    for (const cleanUp of this.#cleanUps) await cleanUp();
    await this.reeve.stopService();
  }
}
