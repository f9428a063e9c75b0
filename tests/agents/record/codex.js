// Recordings of real codex-acp, with a scripted model.

import { test } from "node:test";
import { addFile, codex, command, escalatedCommand, replaceLine } from "../harness/codex.js";
import { setUp } from "../harness/setup.js";
import { assertTask } from "../harness/task.js";
import { keep, record, recordOption } from "./recorder.js";

test("edits, runs a command, and is resumed to fix a check", async (t) => {
  const context = await setUp(t, codex);
  context.model.script(replaceLine("greeting.txt", "hello", "hi"), command("cat greeting.txt"), { text: "Greeted." });
  context.model.script(addFile("notes.txt", "noted"), { text: "Noted." });

  const task = await record(t, "codex-edit-and-resume", context, "--check=test -f notes.txt", "--fix=1", "Greet.");

  assertTask(task, { status: "completed", reply: "Noted." });
});

test("is allowed one edit, and refused another and a command", async (t) => {
  const context = await setUp(t, codex, { config: 'confinement = "off"' });
  const refused = [addFile("secrets/key", "x"), escalatedCommand("touch secrets")];
  context.model.script(addFile("first.txt", "1"), ...refused, { text: "Done." });

  const task = await record(t, "codex-requests", context, "--forbid=secrets", "Add the files.");

  assertTask(task, { status: "completed", changes: [{ path: "first.txt" }], denied: [{}, {}] });
});

test("its model fails", async (t) => {
  const context = await setUp(t, codex);
  context.model.script({ status: 400, message: "The scripted model is out of order." });

  assertTask(await record(t, "codex-model-error", context, "Do it."), { status: "failed" });
});

test("is steered, and then cancelled", async (t) => {
  const context = await setUp(t, codex);
  const { reeve, model } = context;
  model.script(new Promise(() => {}));
  const { id } = await reeve.json("run", "--detach", recordOption(context), "Think.");
  await model.waitForRequests(1);

  await reeve.ok("continue", "--detach", id, "Think harder.");
  await reeve.ok("cancel", id);

  assertTask(await reeve.json("wait", id), { status: "cancelled" });
  await keep(t, "codex-steer-and-cancel", context);
});
