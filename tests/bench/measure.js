// One measurement of one program. Each checks that the work was done before it gives a figure.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import { createInterface } from "node:readline";
import { readMemoryMib } from "./environment.js";

/** @import { Scratch } from "../agents/harness/scratch.js" */

/** @param {number[]} values */
export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** What the stand-in agent says when asked for `count` chunks. @param {number} count */
export const chunkText = (count) => Array.from({ length: count }, (_, n) => `${String(n).padStart(7, "0")},`).join("");

/**
 * Times a command from spawn to exit. Its output goes to a file, so that no reader can slow it down.
 * @param {Scratch} scratch
 * @param {string[]} command
 * @param {string} [input]
 */
export function timeCommand(scratch, [program, ...args], input) {
  const [output, errors] = ["stdout", "stderr"].map((name) => openSync(scratch.temp.pathOf(name), "w"));
  const start = performance.now();
  const { status, error } = spawnSync(program, args, {
    ...scratch.spawnOptions,
    input,
    stdio: ["pipe", output, errors],
    timeout: 300_000,
  });
  const ms = performance.now() - start;
  [output, errors].forEach((file) => closeSync(file));
  if (status !== 0) assert.fail(`${program} failed: ${error ?? scratch.temp.read("stderr").slice(-2000)}`);
  return { ms, stdout: scratch.temp.read("stdout") };
}

/**
 * Milliseconds for a whole task in which the agent sends `count` chunks.
 * @param {Scratch} scratch
 * @param {string[]} client A command that takes the prompt as its last argument.
 * @param {number} count
 */
export function timeChunks(scratch, client, count) {
  const { ms, stdout } = timeCommand(scratch, [...client, `chunks ${count}`]);
  assert.ok(stdout.trimEnd() === chunkText(count), `${client[0]} did not print each chunk once and in order`);
  return ms;
}

/**
 * The median round trip, in milliseconds at the agent, of `count` permission requests.
 * @param {Scratch} scratch
 * @param {string[]} client
 * @param {"edits" | "commands"} job
 * @param {number} count
 */
export function timePermissions(scratch, client, job, count) {
  const { allowed, roundTripsMs } = JSON.parse(timeCommand(scratch, [...client, `${job} ${count}`]).stdout);
  assert.equal(allowed, count, `${client[0]} did not allow all ${job}`);
  return median(roundTripsMs);
}

/**
 * Milliseconds from spawning an MCP server to its `initialize` reply, and its memory once it has listed its tools.
 * @param {Scratch} scratch
 * @param {string[]} server
 */
export async function startMcpServer(scratch, [program, ...args]) {
  const start = performance.now();
  const child = spawn(program, args, { ...scratch.spawnOptions, stdio: ["pipe", "pipe", "inherit"] });
  const replies = createInterface(child.stdout)[Symbol.asyncIterator]();
  const send = (/** @type {object} */ message) =>
    child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  const result = async () => JSON.parse((await replies.next()).value ?? assert.fail(`${program} exited`)).result;

  const clientInfo = { name: "benchmark", version: "0" };
  send({ id: 1, method: "initialize", params: { protocolVersion: "2025-11-25", capabilities: {}, clientInfo } });
  assert.ok((await result()).serverInfo);
  const ms = performance.now() - start;

  send({ method: "notifications/initialized" });
  send({ id: 2, method: "tools/list" });
  assert.ok((await result()).tools.length > 0);
  const mib = readMemoryMib(child.pid ?? 0);

  child.stdin.end();
  await once(child, "exit");
  return { ms, mib };
}
