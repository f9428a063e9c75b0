// Faults that need a mount or a preloaded library, with the scripted worker.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { globSync, readdirSync, rmSync, statfsSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { Reeve } from "./harness/reeve.js";
import { Directory, Scratch } from "./harness/scratch.js";
import { assertTask } from "./harness/task.js";

function setUp(t, steps, prepare = () => {}) {
  const scratch = new Scratch({ "a.txt": "one\n" });
  const reeve = new Reeve(scratch);
  prepare(scratch);
  t.after(() => reeve.stopService());
  scratch.home.write({ "script.json": JSON.stringify({ reactions: [{ steps }] }) });
  const command = JSON.stringify(["reeve", "scripted-worker", scratch.home.pathOf("script.json")]);
  const config = `default_agent = "worker"\nconfinement = "off"\n[agents.worker]\ncommand = ${command}\n`;
  scratch.reeveHome.write({ "config.toml": config });
  return { scratch, reeve };
}

const mountDisk = (directory) => execFileSync("mount", ["-t", "tmpfs", "-o", "size=64m", "disk", directory.path]);

function mountReeveHome(scratch) {
  mountDisk(scratch.reeveHome);
  scratch.linkComponentCache();
}

/** Returns what frees the disk again. */
function fill(directory, leaving = 0) {
  const filler = directory.pathOf("filler");
  assert.throws(() => writeFileSync(filler, Buffer.alloc(64 << 20)), { code: "ENOSPC" });
  truncateSync(filler, statSync(filler).size - leaving);
  return () => rmSync(filler);
}

const ASK_THEN_EDIT = [{ run: "make -v" }, { shell: "echo two > a.txt" }];
const EDITED = { status: "completed", changes: [{ path: "a.txt" }] };

test("a full disk is named, and what it interrupted can be continued", async (t) => {
  const { scratch, reeve } = setUp(t, ASK_THEN_EDIT, mountReeveHome);
  await reeve.ok("run", "--detach", "--id=t", "go");
  await reeve.exec("wait", "t");
  const free = fill(scratch.reeveHome);

  const refused = await reeve.exec("run", "--detach", "--id=other", "go");
  assert.match(refused.stderr, /disk is full|No space left/);
  await reeve.exec("reply", "t", "r1", "allow");
  assert.match((await reeve.json("wait", "t")).error.message, /disk is full|No space left/);

  free();
  assert.equal((await reeve.json("show", "other")).error.code, "not_found");
  assert.equal((await reeve.json("show", "t")).status, "failed");
  await reeve.ok("continue", "t", "--detach", "again");
  await reeve.ok("reply", "t", (await reeve.json("wait", "t")).pending[0].id, "allow");
  assertTask(await reeve.json("wait", "t"), EDITED);
});

const getFreeMiB = (directory) => (statfsSync(directory.path).bavail * statfsSync(directory.path).bsize) / 2 ** 20;

// The copy of 25 MiB fits, and its snapshot does not.
for (const [sizeMiB, ...options] of [[80], [80, "--worktree"], [25, "--worktree"]]) {
  test(`a project of ${sizeMiB} MiB that does not fit fails only its task: run ${options}`, async (t) => {
    const { scratch, reeve } = setUp(t, [{ shell: "echo two > a.txt" }], mountReeveHome);
    await reeve.ok("run", "--id=first", "go");
    await reeve.ok("revert", "first", ".");
    const freeMiB = getFreeMiB(scratch.reeveHome);
    writeFileSync(scratch.workspace.pathOf("large"), randomBytes(sizeMiB << 20));

    const { error } = await reeve.json("run", "--id=t", ...options, "go");
    assert.equal(error.code, "setup_failed");
    assert.match(error.message, /not enough free space/);
    assert.ok(getFreeMiB(scratch.reeveHome) > freeMiB - 1);
    assert.equal(scratch.git("worktree", "list").split("\n").length, 1);

    rmSync(scratch.workspace.pathOf("large"));
    assertTask(await reeve.json("continue", "t", "again"), EDITED);
  });
}

for (const isRestarted of [false, true]) {
  test(`discard frees a disk that a worker filled${isRestarted ? ", after a restart" : ""}`, async (t) => {
    const steps = [{ shell: "echo filler > .gitignore; cat /dev/zero > filler" }];
    const { scratch, reeve } = setUp(t, steps, mountReeveHome);
    await reeve.exec("run", "--id=t", "--worktree", "go");
    assert.ok(getFreeMiB(scratch.reeveHome) < 1);
    if (isRestarted) await reeve.stopService();

    await reeve.ok("discard", "t");
    const worktrees = new Directory(scratch.reeveHome.pathOf("worktrees"));
    await worktrees.waitUntil(() => readdirSync(worktrees.path).length === 0);
    assert.ok(getFreeMiB(scratch.reeveHome) > 30);
  });
}

test("prune frees a full disk", async (t) => {
  const steps = [{ shell: "head -c 10000000 /dev/urandom > large" }, { say: "x".repeat(5 << 20) }];
  const { scratch, reeve } = setUp(t, steps, mountReeveHome);
  await reeve.ok("run", "go");
  fill(scratch.reeveHome);

  assert.deepEqual(await reeve.json("prune", "--older-than=0s"), { tasks: 1, snapshots_swept: true });
  assert.ok(getFreeMiB(scratch.reeveHome) > 18);
  assert.ok(scratch.reeveHome.has("reserve"));
});

test("an apply that fills the project's disk changes nothing", async (t) => {
  const { scratch, reeve } = setUp(t, [{ shell: "echo two > a.txt; head -c 1000000 /dev/zero > big" }]);
  mountDisk(scratch.workspace);
  scratch.workspace.write({ "a.txt": "one\n" });
  for (const command of ["init -q", "add .", "commit -qm Start"]) scratch.git(...command.split(" "));
  await reeve.ok("run", "--id=t", "--worktree", "go");
  const free = fill(scratch.workspace, 65536);

  assert.match((await reeve.exec("apply", "t")).stderr, /big cannot be written \(No space left.*nothing was changed/);
  free();
  assert.equal(scratch.git("status", "--short"), "");
  await reeve.ok("apply", "t");
  assert.equal(scratch.git("status", "--short"), " M a.txt\n?? big");
});

for (const jump of ["+400d", "-400d"]) {
  test(`a clock that jumps ${jump} neither times out a task nor hides its changes`, async (t) => {
    const { scratch, reeve } = setUp(t, ASK_THEN_EDIT);
    scratch.home.write({ clock: "+0" });
    // A client would not pass these variables on, so the service is started directly.
    const home = { config: scratch.reeveHome.pathOf("config.toml"), data: scratch.reeveHome.path };
    const [library] = globSync("/usr/lib/*/faketime/libfaketimeMT.so.1");
    assert.ok(library, "libfaketime is not installed");
    const env = {
      ...scratch.env,
      LD_PRELOAD: library,
      FAKETIME_TIMESTAMP_FILE: scratch.home.pathOf("clock"),
      FAKETIME_NO_CACHE: "1",
      FAKETIME_DONT_FAKE_MONOTONIC: "1",
    };
    await once(spawn("reeve", ["serve", JSON.stringify(home)], { env }).stdout, "data");
    await reeve.ok("run", "--detach", "--id=t", "go");
    await reeve.exec("wait", "t");

    scratch.home.write({ clock: jump });
    await reeve.ok("reply", "t", "r1", "allow");

    const task = await reeve.json("wait", "t");
    assertTask(task, EDITED);
    const days = (new Date(task.ended_at) - new Date(task.started_at)) / 86_400_000;
    assert.equal(Math.round(days), parseInt(jump));
    for (const command of ["list", "show t", "revert t .", "prune"]) await reeve.ok(...command.split(" "));
  });
}
