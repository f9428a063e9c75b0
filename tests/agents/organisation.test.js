// What the organisation's file binds, and what becomes of tasks when it is flawed.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Acpx } from "./editor/acpx.js";
import { codex, escalatedCommand } from "./harness/codex.js";
import { connectMcp } from "./harness/mcp.js";
import { installPolicy } from "./harness/organisation.js";
import { getStagedDirectory } from "./harness/scratch.js";
import { setUp } from "./harness/setup.js";
import { assertTask } from "./harness/task.js";

const REASON = "Releases are tagged by the release team.";
const EMPTY_COMPONENT = "\0asm\x0d\0\x01\0";
const TAG = escalatedCommand("git tag v1");

const tagRule = (decision) => `[[rules]]\ndecision = "${decision}"\ncommand = "git tag"\nreason = "${REASON}"\n`;

test("its denial binds, whatever the user allows", async (t) => {
  installPolicy(t, tagRule("deny"));
  const { reeve, model, scratch } = await setUp(t, codex, { config: tagRule("allow") });
  model.script(TAG, { text: "I may not." });

  const task = await reeve.json("run", "--approval", "allow", "Tag the release.");

  assertTask(task, { status: "completed", denied: [{ reason: REASON }] });
  assert.equal(scratch.git("tag"), "");
});

test("its ask cannot be allowed over MCP, only by a person", async (t) => {
  installPolicy(t, tagRule("ask"));
  const { reeve, model, scratch } = await setUp(t, codex);
  model.script(TAG, { text: "Tagged." });
  const mcp = await connectMcp(t, scratch);
  const id = await mcp.start({ prompt: "Tag the release." });
  const { task } = await mcp.wait(id);
  assertTask(task, { pending: [{}] });
  const request = task.pending[0].id;

  const refusal = await mcp.attempt("task_reply", { id, request, answer: "allow" });

  assert.ok(refusal.isError, refusal.text);
  assert.match(refusal.text, /reeve reply/);
  assertTask(await reeve.json("show", id), { pending: [{ id: request }] });
  assert.equal(scratch.git("tag"), "");

  await reeve.ok("reply", id, String(request), "allow");
  assertTask((await mcp.wait(id)).task, { status: "completed" });
  assert.equal(scratch.git("tag"), "v1");
});

test("its ask cannot be allowed by an ACP client that approves everything", async (t) => {
  installPolicy(t, tagRule("ask"));
  const { model, scratch } = await setUp(t, codex);
  const acpx = new Acpx(scratch, "codex");
  model.script(TAG, { text: "I may not." });

  await acpx.exec("--approve-all", "exec", "Tag the release.");

  const [dialog] = acpx.dialogs();
  assertTask(dialog, { options: [{ kind: "reject_once" }] });
  assert.match(JSON.stringify(dialog.toolCall.content), /reeve reply s-\w+ r1 allow/);
  assert.ok(acpx.sent().some(({ result }) => result?.stopReason === "end_turn"));
  assert.equal(scratch.git("tag"), "");
});

test("it limits agents and approval modes, and a mode that nobody chose gives way", async (t) => {
  installPolicy(t, `agents = ["codex"]\napprovals = ["read-only", "ask-before-edits"]\n`);
  const { reeve } = await setUp(t, codex);

  assert.match((await reeve.exec("run", "--agent", "demo", "Hello.")).stderr, /does not permit the agent `demo`/);
  assert.match((await reeve.exec("run", "--approval", "auto", "Hello.")).stderr, /approval mode `auto`/);
  assert.equal((await reeve.json("policy", "check", "--write", "a.txt")).decision, "ask");
});

test("it requires confinement, whatever the user sets", async (t) => {
  installPolicy(t, `confinement = "required"\n`);
  const { reeve } = await setUp(t, codex, { config: `confinement = "off"\n` });

  assertTask(await reeve.json("run", "--agent", "demo", "Hello."), { confinement: "bubblewrap" });
});

test("it pins adapters and policies by digest", async (t) => {
  installPolicy(t, `adapters = ["0000"]\n`);
  const { reeve } = await setUp(t, codex);
  const hello = () => reeve.exec("run", "--agent", "demo", "Hello.");

  const [, digest] = /adapter `acp` with sha256 (\w+)/.exec((await hello()).stderr);
  installPolicy(t, `adapters = ["${digest}"]\n`);
  assert.equal((await hello()).code, 0);

  getStagedDirectory("TEST_ORGANISATION").write({ "empty.wasm": EMPTY_COMPONENT });
  installPolicy(t, `[[policies]]\npath = "empty.wasm"\n`);
  assert.match((await hello()).stderr, /needs `sha256`/);
  installPolicy(t, `[[policies]]\npath = "empty.wasm"\nsha256 = "${digest}"\n`);
  assert.match((await hello()).stderr, /plugin `empty` has sha256 \w+, but \w+ is required/);
});

test("the user cannot replace the policies that enforce it", async (t) => {
  installPolicy(t, tagRule("deny"));
  const { reeve } = await setUp(t, codex, { config: `replace.rules = "paths"\n` });

  const { code, stderr } = await reeve.exec("run", "--agent", "demo", "Hello.");

  assert.equal(code, 1);
  assert.match(stderr, /plugin `rules` cannot be replaced/);
});

for (const [flaw, toml, mode] of [
  ["is not TOML", "[[rules]\n"],
  ["has a misspelt key", tagRule("deny").replace("[[rules]]", "[[rule]]")],
  ["is writable by its group", tagRule("deny"), 0o664],
  ["is writable by anyone", tagRule("deny"), 0o646],
]) {
  test(`while it ${flaw}, no task starts`, async (t) => {
    installPolicy(t, toml, mode);
    const { reeve, model } = await setUp(t, codex);
    model.script({ text: "Hello." });

    const { code, stderr } = await reeve.exec("run", "Say hello.");

    assert.equal(code, 2, stderr);
    assert.match(stderr, /\/etc\/reeve\/policy\.toml/);
    assert.deepEqual(model.requests, []);

    installPolicy(t, tagRule("deny"));
    assertTask(await reeve.json("run", "Say hello."), { status: "completed" });
  });
}
