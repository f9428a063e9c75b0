// Tasks from the command line, done by real codex-acp.

import assert from "node:assert/strict";
import { test } from "node:test";
import { addFile, codex, command, escalatedCommand, replaceLine } from "./harness/codex.js";
import { setUp } from "./harness/setup.js";
import { assertTask } from "./harness/task.js";

const ASK_FIRST = ["--approval", "ask-before-edits"];
const FORBID_SECRETS = ["--forbid", "secrets"];
// Unconfined, Codex is run in the mode in which it asks before every edit.
const UNCONFINED = { config: 'confinement = "off"' };

test("edits a file and runs a command, and Reeve finds both changes", async (t) => {
  const { reeve, model, workspace } = await setUp(t, codex);
  model.script(
    replaceLine("greeting.txt", "hello", "hello world"),
    command("tr a-z A-Z < greeting.txt | tee loud.txt"),
    { text: "I changed nothing." },
  );

  const task = await reeve.json("run", "--agent", "codex", "Greet the world.");

  assertTask(task, {
    status: "completed",
    agent: "codex",
    error: null,
    reply: "I changed nothing.",
    changes: [
      { path: "greeting.txt", kind: "modified", added: 1, removed: 1 },
      { path: "loud.txt", kind: "added", added: 1, removed: 0 },
    ],
  });
  assert.equal(workspace.read("loud.txt"), "HELLO WORLD\n");
  assert.match(model.newInputs[0], /Greet the world\.$/);
  assert.match(model.newInputs[2], /HELLO WORLD/);
});

test("the reply goes to stdout, and the session and the changes to stderr", async (t) => {
  const { reeve, model } = await setUp(t, codex);
  model.script(addFile("notes.txt", "noted"), { text: "Noted." });

  const { code, stdout, stderr } = await reeve.exec("run", "Take a note.");

  assert.equal(code, 0, stderr);
  assert.equal(stdout.trimEnd(), "Noted.");
  assert.match(stderr, /gpt-5\.5/);
  assert.match(stderr, /notes\.txt/);
});

test("a policy allows one edit and refuses another, and the worker is told why and goes on", async (t) => {
  const { reeve, model, workspace } = await setUp(t, codex, UNCONFINED);
  model.script(addFile("first.txt", "1"), addFile("secrets/key", "x"), addFile("second.txt", "2"), { text: "Done." });

  const task = await reeve.json("run", ...FORBID_SECRETS, "Add the files.");

  assertTask(task, {
    status: "completed",
    reply: "Done.",
    changes: [{ path: "first.txt" }, { path: "second.txt" }],
    denied: [{ policy: "paths", action: "write secrets/key" }],
    violations: [],
  });
  assert.ok(!workspace.has("secrets/key"));
  assert.match(model.newInputs[2], /refused.*secrets\/key.*forbids/s);
  const decisions = await reeve.ok("show", task.id, "--decisions");
  assert.match(decisions, /^allow \(request, decided by policy\)\n +write first\.txt/m);
  assert.match(decisions, /^deny \(request, decided by policy\)\n +write secrets\/key/m);
});

test("a worker that is refused again and again is prompted only a bounded number of times", async (t) => {
  const { reeve, model, workspace } = await setUp(t, codex, UNCONFINED);
  const tries = 20;
  model.script(...Array(tries).fill(addFile("secrets/key", "x")), { text: "I give up." });

  const task = await reeve.json("run", ...FORBID_SECRETS, "Add the key.");

  assertTask(task, { status: "failed", changes: [] });
  assert.ok(model.requests.length > 1 && model.requests.length < tries, `${model.requests.length} requests`);
  assert.ok(!workspace.has("secrets/key"));
});

test("a person allows a command once, is asked again for the same one, and refuses", async (t) => {
  const { reeve, model, workspace } = await setUp(t, codex);
  const append = escalatedCommand("echo again >> greeting.txt");
  model.script(append, append, { text: "Once will do." });
  const { id } = await reeve.json("run", "--detach", ...ASK_FIRST, "Greet twice.");

  for (const answer of ["allow", "deny"]) {
    const task = await reeve.json("wait", id);
    assertTask(task, { status: "running", pending: [{}] });
    assert.match(task.pending[0].title, /echo again/);
    await reeve.ok("reply", id, String(task.pending[0].id), answer);
  }

  assertTask(await reeve.json("wait", id), { status: "completed", reply: "Once will do.", denied: [{}] });
  assert.equal(workspace.read("greeting.txt"), "hello\nagain\n");
});

test("with nobody to ask, the request is refused and the task fails with approval_needed", async (t) => {
  const { reeve, model } = await setUp(t, codex);
  model.script(addFile("notes.txt", "noted"), { text: "I was not allowed to." });

  const task = await reeve.json("run", ...ASK_FIRST, "Take a note.");

  assertTask(task, { status: "failed", error: { code: "approval_needed" }, changes: [] });
});

test("a model error fails the task, with the model's message", async (t) => {
  const { reeve, model } = await setUp(t, codex);
  model.script(addFile("half.txt", "half done"), { status: 400, message: "The scripted model is out of order." });

  const { code, stdout } = await reeve.exec("run", "--json", "Do it all.");

  const task = JSON.parse(stdout);
  assertTask(task, { status: "failed", changes: [{ path: "half.txt" }] });
  assert.match(task.error.message, /out of order/);
  assert.equal(code, 1);
});

test("a model's rate limit fails the task as quota", async (t) => {
  const { reeve, model } = await setUp(t, codex);
  model.script({ status: 429, message: "Rate limit reached." });

  assertTask(await reeve.json("run", "Do it all."), { status: "failed", error: { code: "quota" } });
});

test("fails a check, is sent its output, and passes", async (t) => {
  const check = 'test "$(cat answer.txt)" = 42 || { echo "wanted 42, found $(cat answer.txt)"; exit 3; }\n';
  const { reeve, model } = await setUp(t, codex, { files: { "check.sh": check } });
  model.script(addFile("answer.txt", "41"), { text: "Answered." });
  model.script(replaceLine("answer.txt", "41", "42"), { text: "Corrected." });

  const task = await reeve.json("run", "--check", "sh check.sh", "--fix", "1", "Write the answer.");

  assertTask(task, {
    status: "completed",
    reply: "Corrected.",
    checks: [{ command: "sh check.sh", exit_code: 0 }],
    changes: [{ path: "answer.txt", kind: "added" }],
  });
  assert.match(model.newInputs[2], /wanted 42, found 41/);
  assert.match(JSON.stringify(model.requests[2]), /Answered\./, "the fix belongs in the same session");
});
