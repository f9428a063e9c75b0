// The Windows binary under wine, with the scripted worker and real git for Windows.

import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, readdirSync } from "node:fs";
import { after, before, test } from "node:test";
import { connectMcp } from "../agents/harness/mcp.js";
import { Reeve } from "../agents/harness/reeve.js";
import { Directory, Scratch } from "../agents/harness/scratch.js";

const scratch = new Scratch({ "a.txt": "one\n" }, { shareComponentCache: false });
const { home, workspace } = scratch;
const programs = new Directory(home.pathOf("Program Files"));
const reeve = new Reeve(scratch);
const windows = (path) => `Z:${path.replaceAll("/", "\\")}`;
const wine = (...args) => execFileSync("wine", args, { ...scratch.spawnOptions, stdio: "ignore" });

const REACTIONS = [
  { when: "edit", steps: [{ edit: { path: "sub/new.txt", new: "made\n" } }, { say: "Done." }] },
  { when: "shout", steps: [{ edit: { path: "SECRET.TXT", new: "x" } }] },
  { when: "capitalise", steps: [{ shell: "ren a.txt b.tmp && ren b.tmp A.txt" }] },
  { when: "where", steps: [{ shell: "cd > where.txt" }] },
  { when: "linger", steps: [{ shell: "start /b ping -n 600 127.0.0.1 > nul" }, { run: "make" }] },
];

before(async () => {
  Object.assign(scratch.env, {
    PATH: `${home.path}:${scratch.env.PATH}`,
    REEVE_HOME: windows(scratch.reeveHome.path),
    WINEDEBUG: "-all",
    WINEDLLOVERRIDES: "mscoree,mshtml=",
    WINEPATH: windows(programs.path),
  });
  // Wine's own processes stay, so that they inherit no pipe of a test's.
  new Directory(home.pathOf(".wine"));
  await once(spawn("wineserver", ["--persistent"], { ...scratch.spawnOptions, stdio: "ignore" }), "exit");
  wine("wineboot", "--init");
  copyFileSync(".windows/bcryptprimitives.dll", home.pathOf(".wine/drive_c/windows/system32/bcryptprimitives.dll"));
  copyFileSync(".windows/git.exe", programs.pathOf("git.exe"));
  copyFileSync(process.env.REEVE_BIN, programs.pathOf("reeve.exe"));
  home.write({ reeve: `#!/bin/sh\nexec wine '${programs.pathOf("reeve.exe")}' "$@"\n` });
  execFileSync("chmod", ["+x", home.pathOf("reeve")]);

  // As npm installs an agent: a shell script, which Windows cannot run, beside a `.cmd` shim.
  programs.write({
    "script.json": JSON.stringify({ reactions: REACTIONS }),
    agent: "#!/bin/sh\n",
    "agent.cmd": '@"%~dp0reeve.exe" scripted-worker "%~dp0script.json"\r\n',
  });
  scratch.reeveHome.write({ "config.toml": 'default_agent = "shim"\r\n[agents.shim]\r\ncommand = ["agent"]\r\n' });
  wine(programs.pathOf("reeve.exe"), "service", "start");
});

after(async () => {
  await reeve.stopService();
  spawnSync("wineserver", ["--kill"], scratch.spawnOptions);
});

test("the demo fixes the bug and is refused the test", async () => {
  const task = await reeve.json("demo");
  assert.equal(task.status, "completed", JSON.stringify(task));
  assert.deepEqual([task.changes.map(({ path }) => path), task.denied.length], [["stats.py"], 1]);
});

test("an MCP task runs through a .cmd shim in a worktree, is checked and is applied", async (t) => {
  const mcp = await connectMcp(t, scratch);
  const options = { workspace: windows(workspace.path), worktree: true, checks: ["git status"] };
  const id = await mcp.start({ prompt: "edit", ...options });

  const { task, text } = await mcp.wait(id);
  assert.equal(task.status, "completed", text);
  assert.partialDeepStrictEqual(task.checks, [{ command: "git status", exit_code: 0 }]);
  await mcp.call("task_apply", { id });
  assert.equal(workspace.read("sub/new.txt"), "made\n");
});

test("a cancel ends a grandchild", async () => {
  const pings = () => spawnSync("pgrep", ["--count", "--ignore-case", "--runstates=D,R,S", "^ping"]).stdout.toString();
  await reeve.ok("run", "--detach", "--id=linger", "--worktree", "linger");
  assert.equal((await reeve.json("wait", "linger")).pending.length, 1);
  assert.equal(pings(), "1\n");

  assert.equal((await reeve.json("cancel", "linger")).status, "cancelled");
  assert.equal(pings(), "0\n");
});

test("a verbatim path is the plain one, and the worker runs there", async () => {
  const task = await reeve.json("run", "--dir", `\\\\?\\${windows(workspace.path)}`, "where");
  assert.equal(task.status, "completed", JSON.stringify(task));
  assert.equal(workspace.read("where.txt").trim(), windows(workspace.path));
});

test("a rule holds whatever the case, and PowerShell is opaque unless it is plain", async () => {
  const task = await reeve.json("run", "--forbid", "secret.txt", "shout");
  assert.deepEqual([task.denied.length, task.changes], [1, []]);

  const verdict = async (line) => (await reeve.json("policy", "check", line)).decision;
  assert.equal(await verdict("powershell -Command 'git status'"), "allow");
  assert.equal(await verdict("powershell -Command 'git status; git push'"), "ask");
  assert.equal(await verdict("echo 'a & git push'"), "ask");
});

test("a rename that only changes case is listed, and reverting it loses nothing", async () => {
  const { id, changes } = await reeve.json("run", "capitalise");
  assert.deepEqual(changes, [
    { path: "A.txt", kind: "renamed", old_path: "a.txt", added: 0, removed: 0, unattributed: true },
  ]);

  await reeve.ok("revert", id, ".");
  assert.deepEqual([workspace.read("a.txt"), readdirSync(workspace.path).includes("A.txt")], ["one\n", false]);
});
