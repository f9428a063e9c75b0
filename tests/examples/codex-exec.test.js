// The example adapter, installed into an unchanged Reeve, drives real `codex exec --json`.

import assert from "node:assert/strict";
import { test } from "node:test";
import { addFile, command, replaceLine } from "../agents/harness/codex.js";
import { assertTask } from "../agents/harness/task.js";
import { record } from "../agents/record/recorder.js";
import { examples, setUpCodexExec } from "./setup.js";

const COMPONENT = examples.pathOf("codex-exec/target/wasm32-wasip2/release/codex_exec.wasm");

test("Codex edits a file, and is continued in its thread", async (t) => {
  const context = await setUpCodexExec(t, COMPONENT);
  const { reeve, model, workspace } = context;
  model.script(replaceLine("greeting.txt", "hello", "hello world"), command("cat greeting.txt"), { text: "Greeted." });

  const task = await record(t, "edit", context, "--model=gpt-5.5", "--reasoning=high", "Greet.");

  assertTask(task, {
    status: "completed",
    reply: "Greeted.",
    confinement: "bubblewrap",
    changes: [{ path: "greeting.txt", kind: "modified", added: 1, removed: 1 }],
    usage: { input_tokens: 300, output_tokens: 30 },
  });
  assert.equal(workspace.read("greeting.txt"), "hello world\n");
  assert.match(model.newInputs[0], /^Greet\.$/m);
  assert.equal(model.requests[0].reasoning.effort, "high");

  model.script(addFile("notes.txt", "noted"), { text: "Noted." });
  assertTask(await reeve.json("continue", task.id, "Take a note."), { status: "completed", reply: "Noted." });
  assert.equal(model.newInputs[3], "Take a note.\n");
  assert.match(JSON.stringify(model.requests[3]), /Greeted\./);
});

test("a command that Codex reports is judged", async (t) => {
  const rule = '[[rules]]\ndecision = "deny"\ncommand = "git log"\nname = "no-history"';
  const { reeve, model } = await setUpCodexExec(t, COMPONENT, { config: rule });
  model.script(command("git log"), { text: "Read it." });

  const task = await reeve.json("run", "Read the history.");

  assertTask(task, { error: { code: "policy_violation" }, violations: [{ rule: "no-history" }] });
});

test("a rate limit is told from a crash", async (t) => {
  const context = await setUpCodexExec(t, COMPONENT);
  context.model.script({ status: 429, message: "Rate limit reached." });

  assertTask(await record(t, "rate-limit", context, "Go."), { status: "failed", error: { code: "quota" } });
});

test("a turn can be cancelled", async (t) => {
  const { reeve, model } = await setUpCodexExec(t, COMPONENT);
  model.script(new Promise(() => {}));
  await reeve.ok("run", "--detach", "--id", "slow", "Think.");
  await model.waitForRequests(1);

  await reeve.ok("cancel", "slow");

  assertTask(await reeve.json("wait", "slow"), { status: "cancelled" });
});
