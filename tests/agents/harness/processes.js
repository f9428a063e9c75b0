// Which processes a worker has, and whether they are gone. Workers have a PID namespace of their own, so the ids that
// they know are of no use here; the process table is.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** @typedef {{ pid: number, parent: number, command: string }} Process */

/** Every process that is not a zombie. @returns {Process[]} */
function listProcesses() {
  return execFileSync("ps", ["-e", "-ww", "-o", "state=,pid=,ppid=,args="], { encoding: "utf8" })
    .trim()
    .split("\n")
    .map((line) => line.split(/ +/))
    .filter(([state]) => state !== "Z")
    .map(([, pid, parent, ...args]) => ({ pid: Number(pid), parent: Number(parent), command: args.join(" ") }));
}

/**
 * @param {number} ancestor
 * @returns {Process[]}
 */
export function findDescendants(ancestor, table = listProcesses()) {
  return table
    .filter(({ parent }) => parent === ancestor)
    .flatMap((child) => [child, ...findDescendants(child.pid, table)]);
}

/** Those of the processes that still run. @param {Process[]} processes */
export function findLiveProcesses(processes) {
  return listProcesses().filter((live) => processes.some(({ pid }) => pid === live.pid));
}

/** Resolves when the process has ended, which it must within ten seconds. @param {number} pid */
export async function waitForExit(pid) {
  // Node can wait only for its own children, and pidwait takes an id only from a regular file.
  const file = join(tmpdir(), `${pid}.pid`);
  writeFileSync(file, `${pid}\n`);
  const [, signal] = await once(spawn("pidwait", ["--pidfile", file], { stdio: "inherit", timeout: 10_000 }), "exit");
  assert.equal(signal, null, `process ${pid} did not end`);
}
