// A task in a large repository, beside the git commands that a user would run instead.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import { generateSources, TestEnvironment } from "./environment.js";
import { timeCommand } from "./measure.js";

const FILES = 100_000;
const RUNS = { first: 2, later: 7 };

/** @returns {Promise<import("./table.js").Row[]>} */
export async function compareLargeRepository() {
  const environment = await new TestEnvironment({ files: FILES }).warm();
  const { scratch, reeve } = environment;
  const ignored = Object.entries(generateSources(FILES)).map(([name, text]) => [`node_modules/${name}`, text]);
  scratch.workspace.write({ ...Object.fromEntries(ignored), ".git/info/exclude": "node_modules\n" });

  /** Earlier writes are flushed first, so that neither side pays for the other's. @param {string[]} command */
  const timeSettled = (...command) => {
    execFileSync("sync");
    return timeCommand(scratch, command);
  };
  const timeTask = () => {
    const { ms, stdout } = timeSettled("reeve", "run", "--json", "files 5");
    const task = JSON.parse(stdout);
    assert.deepEqual([task.workspace_mode, task.workspace_state, task.changes.length], ["isolated", "applied", 5]);
    return ms;
  };

  const [first, checkOuts, later, statuses] = /** @type {number[][]} */ ([[], [], [], []]);
  for (let run = 0; run < RUNS.first; run++) {
    // Nothing is deleted until the end, so that no deletion slows a measurement.
    checkOuts.push(timeSettled("git", "worktree", "add", "--quiet", "--detach", `../other${run}`).ms);
    await reeve.stopService();
    execFileSync("sh", ["-c", `mkdir old${run}; mv pool snapshots old${run}`], { cwd: scratch.reeveHome.path });
    await reeve.ok("demo");
    first.push(timeTask());
  }
  scratch.git("status");
  for (let run = 0; run < RUNS.later; run++) {
    later.push(timeTask());
    statuses.push(timeSettled("git", "status").ms);
  }
  await environment.close();
  rmSync(scratch.home.pathOf(".."), { recursive: true });

  const unit = "ms";
  return [
    { work: "100,000 files: the first task; `git worktree add`", unit, target: 1, reeve: first, peer: checkOuts },
    { work: "100,000 files: a later task; `git worktree add`", unit, target: 20, reeve: later, peer: checkOuts },
    { work: "100,000 files: a later task; `git status`", unit, target: 0.5, reeve: later, peer: statuses },
  ];
}
