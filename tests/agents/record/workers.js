// Recordings of the real agents besides Codex, each with a scripted model.

import { describe, test } from "node:test";
import { setUp } from "../harness/setup.js";
import { assertTask } from "../harness/task.js";
import { claude, deepagents, gemini, opencode } from "../harness/workers.js";
import { keep, record, recordOption } from "./recorder.js";

for (const worker of [claude, deepagents, gemini, opencode]) {
  describe(worker.profile, () => {
    test("edits, is refused, and is resumed to fix a check", async (t) => {
      const context = await setUp(t, worker);
      const root = context.workspace.path;
      context.model.script(
        worker.read(root, "greeting.txt"),
        worker.replace(root, "greeting.txt", "hello", "hi"),
        worker.write(root, "secrets/key", "x"),
        { text: "Greeted." },
        worker.run("touch notes.txt"),
        { text: "Noted." },
      );
      const options = ["--forbid=secrets", "--check=test -f notes.txt", "--fix=1"];

      const task = await record(t, `${worker.profile}-requests-and-resume`, context, ...options, "Greet.");

      assertTask(task, { status: "completed", reply: "Noted.", denied: [{}] });
    });

    test("is cancelled while it asks", async (t) => {
      const context = await setUp(t, worker);
      const { reeve, model } = context;
      model.script(worker.run("touch notes.txt"));
      const { id } = await reeve.json("run", "--detach", "--approval=ask-before-edits", recordOption(context), "Note.");
      assertTask(await reeve.json("wait", id), { pending: [{}] });

      assertTask(await reeve.json("cancel", id), { status: "cancelled" });
      await keep(t, `${worker.profile}-cancel`, context);
    });
  });
}
