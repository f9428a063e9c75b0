// Times commands and tools on large inputs, and on ten times those. Arguments name the cases to run.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { setTimeout } from "node:timers/promises";
import { connectBridge, report } from "../agents/zcode/bridge.js";
import { installStandIn } from "../agents/zcode/setup.js";
import { timeSmallCalls } from "./small.js";
import { markdown, number } from "./table.js";
import { Trial } from "./trial.js";

/** Until then Reeve does not trust a file's times, and reads it again. */
const SETTLING_MS = 150;

/** @param {Trial} trial */
async function tasksIn(trial) {
  execFileSync("sync");
  await setTimeout(SETTLING_MS);
  trial.command("The first task", "run", "chunks 1");
  trial.command("A later task", "run", "chunks 1");
  trial.command("A task that changes 5 files", "run", "files 5");
}

/** @type {Record<string, { size: number, of: string, run: (size: number) => Promise<Trial> }>} */
const CASES = {
  repository: {
    size: 10_000,
    of: "files in a repository",
    async run(files) {
      const trial = await new Trial({ files }).warm();
      await tasksIn(trial);
      trial.scratch.git("status");
      await trial.time("`git status`, for comparison", () => trial.scratch.git("status"));
      const checkOut = () => trial.scratch.git("worktree", "add", "--quiet", "../other");
      await trial.time("`git worktree add`, for comparison", checkOut);
      trial.command("A held task", "run", "--id=apart", "--worktree", "files 5");
      trial.command("`apply`", "apply", "apart");
      return trial;
    },
  },
  directory: {
    size: 10_000,
    of: "files without git",
    async run(files) {
      const trial = await new Trial({ files }).warm();
      execFileSync("rm", ["-rf", trial.scratch.workspace.pathOf(".git")]);
      await tasksIn(trial);
      return trial;
    },
  },
  change: {
    size: 500,
    of: "files changed",
    async run(files) {
      const trial = await new Trial().warm();
      const [mcp, bridge] = [await trial.mcp(), await trial.bridge()];
      trial.command("`run`", "run", "--id=t", `files ${files}`);
      trial.command("`show`", "show", "t");
      trial.command("`show --diff`", "show", "t", "--diff");
      await trial.time("`task_show`, the patch", () => mcp.call("task_show", { id: "t", part: "diff" }));
      trial.command("`revert`", "revert", "t");
      const id = await mcp.start({ prompt: `files ${files}`, worktree: true });
      await trial.time("`task_wait`, for a held task", () => mcp.wait(id));
      await trial.time("`task_apply`", () => mcp.call("task_apply", { id }));
      await trial.time("`zcode_task` to `zcode_result`", async () => {
        await bridge.submit({ objective: `files ${files} now` });
        await bridge.result();
      });
      await trial.editor(`files ${files}`);
      trial.command("`prune`", "prune", "--older-than=0s");
      return trial;
    },
  },
  rules: {
    size: 100,
    of: "rules",
    async run(count) {
      const subjects = [
        (n = 0) => `command = "tool${n} run"`,
        (n = 0) => `write = "area${n}/**/*.rs"`,
        (n = 0) => `read = "key${n}.pem"`,
      ];
      const rules = Array.from({ length: count }, (_, n) => `[[rules]]\ndecision = "deny"\n${subjects[n % 3](n)}\n`);
      const trial = await new Trial({ config: rules.join("") }).warm();
      trial.command("A task", "run", "files 5");
      trial.command("A task with 1,000 requests to edit", "run", "edits 1000");
      trial.command("A task with 1,000 requests to run", "run", "commands 1000");
      trial.command("`policy check`", "policy", "check", "ls");
      return trial;
    },
  },
  python: {
    size: 500,
    of: "files or requests before a Python policy",
    async run(count) {
      const path = JSON.stringify(`${import.meta.dirname}/../.built/tickets.wasm`);
      const trial = new Trial({ config: `[[policies]]\npath = ${path}\nsettings = { project = "ENG" }` });
      trial.command("The first task, which compiles it", "run", "chunks 1");
      trial.command("A later task", "run", "chunks 1");
      trial.command("A task with that many requests", "run", `commands ${count}`);
      trial.command("A task that changes that many files", "run", `files ${count}`);
      return trial;
    },
  },
  zcode: {
    size: 1000,
    of: "messages from the ZCode stand-in",
    async run(count) {
      const trial = await new Trial().warm();
      const standIn = installStandIn(trial.scratch);
      const messages = Array.from({ length: count }, (_, n) => ({ text: `Message ${n}.` }));
      standIn.script([{ text: "One." }], [{ text: "One." }], messages, [...messages, report()], messages);
      await trial.reeve.ok("run", "--agent=zcode", "Go.");
      trial.command("A task of one message, with the stand-in's start", "run", "--agent=zcode", "Go.");
      trial.command("A task of that many", "run", "--agent=zcode", "Go.");
      const bridge = await connectBridge(trial.context, trial.scratch);
      const workspace = trial.scratch.workspace.path;
      await trial.time("`zcode_model_catalog`", () => bridge.call("zcode_model_catalog", { workspace }));
      await trial.time("`zcode_task` to `zcode_result`, reading every event", async () => {
        await bridge.submit();
        assert.equal((await bridge.result()).status, "completed");
      });
      await trial.editor("Go.", "--agent=zcode");
      return trial;
    },
  },
  events: {
    size: 100_000,
    of: "tool calls in a task",
    async run(count) {
      const trial = await new Trial().warm();
      const [mcp, bridge] = [await trial.mcp(), await trial.bridge()];
      trial.command("`run`", "run", "--id=t", `reads ${count}`);
      const log = trial.command("`show --log`", "show", "t", "--log");
      assert.ok(log.split("\n").length > count);
      trial.command("`show --decisions`", "show", "t", "--decisions");
      trial.command("`show`", "show", "t");
      await trial.time("`task_show`, the log", () => mcp.call("task_show", { id: "t", part: "log" }));
      await bridge.submit({ objective: `reads ${count} now` });
      await trial.reeve.exec("wait", (await trial.reeve.json("list"))[0].id);
      await trial.time("`zcode_events`, the first page", () => bridge.about("zcode_events"));
      await trial.time("`zcode_events`, a late page", () => bridge.about("zcode_events", { after_seq: count }));
      await trial.time("`zcode_events`, the next page", () => bridge.about("zcode_events", { after_seq: count + 100 }));
      await trial.time("`zcode_status`", () => bridge.about("zcode_status"));
      await trial.editor(`reads ${count}`);
      return trial;
    },
  },
};

const wanted = (/** @type {string} */ name) => process.argv.length === 2 || process.argv.includes(name);
if (wanted("small")) console.log(`${await timeSmallCalls()}\n`);
for (const [name, { size, of, run }] of Object.entries(CASES)) {
  if (!wanted(name)) continue;
  const columns = [];
  for (const scale of [1, 10]) {
    const trial = await run(size * scale);
    await trial.close();
    columns.push(trial.figures);
  }
  const [usual, tenfold] = columns;
  const rows = [...usual].map(([work, figure]) => [work, figure, tenfold.get(work) ?? ""]);
  console.log(`${markdown(["Work", `${number(size)} ${of}`, number(size * 10)], rows)}\n`);
}
