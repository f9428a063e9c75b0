// The example organisation's file, with the components that it pins, binds real Codex.

import assert from "node:assert/strict";
import { appendFileSync, cpSync, readdirSync, rmSync } from "node:fs";
import { test } from "node:test";
import { addFile, command, replaceLine } from "../agents/harness/codex.js";
import { getStagedDirectory } from "../agents/harness/scratch.js";
import { assertTask } from "../agents/harness/task.js";
import { examples, setUpCodexExec } from "./setup.js";

const KEY = "AKIAIOSFODNN7EXAMPLE";
const files = { "greeting.txt": "hello\n", "tests/test_a.py": "def test_a():\n    pass\n" };

// One home for all, since compiling the Python policy takes long.
test("the organisation's file", async (t) => {
  const organisation = getStagedDirectory("TEST_ORGANISATION");
  cpSync(examples.pathOf("pinned"), organisation.path, { recursive: true });
  t.after(() => readdirSync(organisation.path).forEach((name) => rmSync(organisation.pathOf(name))));
  const { reeve, model } = await setUpCodexExec(t, "/etc/reeve/codex-exec.wasm", { files });

  async function work(...steps) {
    model.script(...steps, { text: "Done." });
    const task = await reeve.json("run", "Do the work.");
    assertTask(task, { reply: "Done." });
    await reeve.ok("revert", task.id);
    return task;
  }
  const broke = (task, policy, rule) =>
    assertTask(task, { error: { code: "policy_violation" }, violations: [{ policy, rule }] });

  await t.test("lets an ordinary edit through", async () => {
    assertTask(await work(replaceLine("greeting.txt", "hello", "TODO(ENG-7): greet")), { status: "completed" });
  });

  await t.test("refuses a credential, even in a binary file, without repeating it", async () => {
    const task = await work(command(`printf '\\0\\nkey = ${KEY}\\n' > blob`));
    broke(task, "change-guard", "credential");
    assert.match(task.violations[0].reason, /^Line 2 /);
    assert.doesNotMatch(JSON.stringify(task.violations), new RegExp(KEY));
  });

  await t.test("refuses a deleted test", async () => {
    broke(await work(command("rm tests/test_a.py")), "change-guard", "deleted-test");
  });

  await t.test("refuses an oversized change", async () => {
    broke(await work(command("seq 1500 > a; seq 501 > b")), "change-guard", "size");
  });

  await t.test("refuses a change whose lines were cut", async () => {
    broke(await work(command("head -c 2000000 /dev/zero > large")), "change-guard", "unread");
  });

  await t.test("refuses, in Python, a TODO without a ticket", async () => {
    broke(await work(addFile("later.py", "# TODO: all of it")), "tickets", "todo");
  });

  await t.test("lets its other agent start, and no third", async () => {
    model.script({ text: "Through ACP." });
    assertTask(await reeve.json("run", "--agent", "codex", "Go."), { status: "completed" });
    assert.match((await reeve.exec("run", "--agent", "demo", "Go.")).stderr, /the agent `demo`/);
  });

  await t.test("stops every task once a pinned component has changed", async () => {
    appendFileSync(organisation.pathOf("change-guard.wasm"), "\0");
    const { error } = await reeve.json("run", "Go.");
    assert.match(error.message, /`change-guard` has sha256/);
  });
});
