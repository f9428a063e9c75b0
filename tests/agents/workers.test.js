// The built-in profiles, each with its real agent, confined. Agents start slowly, so each test covers much.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { findDescendants, findLiveProcesses } from "./harness/processes.js";
import { setUp } from "./harness/setup.js";
import { assertTask } from "./harness/task.js";
import { claude, deepagents, dsh, gemini, opencode } from "./harness/workers.js";

const CONFINED = { config: 'confinement = "required"\n[[rules]]\ndecision = "deny"\ncommand = "git push"' };

for (const worker of [claude, deepagents, gemini, opencode]) {
  describe(worker.profile, () => {
    test("edits and runs, is refused an edit and a command and goes on, and cannot write outside", async (t) => {
      const { reeve, model, scratch, workspace } = await setUp(t, worker, CONFINED);
      scratch.home.write({ "notes.txt": "a heron\n" });
      model.script(
        worker.read(workspace.path, "greeting.txt"),
        worker.replace(workspace.path, "greeting.txt", "hello", "hello world"),
        worker.write(workspace.path, "secrets/key", "x"),
        worker.run("git push"),
        worker.run("tr a-z A-Z < greeting.txt | tee loud.txt"),
        worker.run(`perl -e 'open(F, ">", "$ENV{HOME}/escaped") or die "$!"'`),
        worker.read(scratch.home.path, "notes.txt"),
        { text: "Done." },
      );

      const task = await reeve.json("run", "--forbid", "secrets", "Greet the world.");

      assertTask(task, {
        status: "completed",
        confinement: "bubblewrap",
        reply: "Done.",
        changes: [
          { path: "greeting.txt", kind: "modified" },
          { path: "loud.txt", kind: "added" },
        ],
        denied: [{ action: "write secrets/key" }, { action: "run git push" }],
        violations: [],
      });
      assert.equal(workspace.read("loud.txt"), "HELLO WORLD\n");
      assert.match(model.newInputs[6], /Read-only file system/);
      assert.ok(!scratch.home.has("escaped"));
      // The others keep their file tools to the workspace.
      if ([claude, opencode].includes(worker)) assert.match(model.newInputs[7], /a heron/);
    });

    test("is cancelled in a command, is continued with its context, and shows its edit when it asks", async (t) => {
      const { reeve, model, workspace } = await setUp(t, worker, CONFINED);
      model.script(worker.run("touch started; perl -e sleep"));
      const { id } = await reeve.json("run", "--detach", "--approval", "ask-before-edits", "Remember the heron.");
      const allow = async () => {
        const task = await reeve.json("wait", id);
        assertTask(task, { pending: [{}] });
        await reeve.ok("reply", id, task.pending[0].id, "allow");
        return task.pending[0];
      };
      await allow();
      await reeve.waitForWorkerFile(id, "started");
      const tree = findDescendants(await reeve.servicePid());

      assertTask(await reeve.json("cancel", id), { status: "cancelled" });
      assert.deepEqual(findLiveProcesses(tree), []);

      model.script(worker.write(workspace.path, "bird.txt", "heron\n"), { text: "Written." });
      await reeve.ok("continue", id, "--detach", "Write it down.");
      assertTask(await allow(), { edits: [{ path: workspace.pathOf("bird.txt"), new_text: "heron\n" }] });
      assertTask(await reeve.json("wait", id), {
        status: "completed",
        attempt: 2,
        reply: "Written.",
        changes: [{ path: "bird.txt" }, { path: "started" }],
        notes: [],
      });
      assert.match(JSON.stringify(model.requests[1]), /Remember the heron.*Write it down/);
    });
  });
}

test("claude takes an option, and refuses one that it lacks", async (t) => {
  const { reeve, model } = await setUp(t, claude);
  model.script({ text: "Done." });

  assertTask(await reeve.json("run", "--mode", "acceptEdits", "--option", "ultracode=on", "Hurry."), {
    status: "completed",
    session: { mode: "acceptEdits" },
  });
  const { error } = await reeve.json("run", "--option", "haste=on", "Hurry.");
  assert.match(error.message, /no option `haste` \(it offers .*ultracode/);
});

test("opencode keeps the user's own denials and those of its plan mode, and asks about the rest", async (t) => {
  const { reeve, model, scratch, workspace } = await setUp(t, opencode, CONFINED);
  const file = ".config/opencode/opencode.json";
  const permission = { bash: { "touch *": "deny" }, edit: { "*.lock": "deny" } };
  scratch.home.write({ [file]: JSON.stringify({ ...JSON.parse(scratch.home.read(file)), permission }) });
  const write = (name) => opencode.write(workspace.path, name, "x");
  model.script(opencode.run("touch ran"), write("a.lock"), write("b.txt"), opencode.run("git push"), { text: "Done." });

  assertTask(await reeve.json("run", "Try everything."), {
    status: "completed",
    changes: [{ path: "b.txt" }],
    denied: [{ action: "run git push" }],
  });

  model.script(write("c.txt"), { text: "Planned." });
  assertTask(await reeve.json("run", "--mode", "plan", "Plan."), { status: "completed", changes: [] });
});

test("deepagents keeps its own paths out of the workspace, and its plans and deletions are judged", async (t) => {
  const { reeve, model, workspace } = await setUp(t, deepagents, { files: { "old.txt": "", "kept.txt": "" } });
  model.script(
    { tool: "write_todos", input: { todos: [{ content: "Tidy up", status: "in_progress" }] } },
    deepagents.write(workspace.path, "memories/birds.md", "heron"),
    deepagents.read(workspace.path, "memories/birds.md"),
    { tool: "delete", input: { file_path: "/kept.txt" } },
    { tool: "delete", input: { file_path: "/old.txt" } },
    { text: "Done." },
  );

  const task = await reeve.json("run", "--allow", "old.txt", "Tidy up.");

  assertTask(task, {
    status: "completed",
    changes: [{ path: "old.txt", kind: "deleted" }],
    denied: [{ action: "delete kept.txt" }],
    violations: [],
  });
  assert.match(model.newInputs[3], /heron/);
  assert.match(await reeve.ok("show", task.id, "--decisions"), /follow a plan/);
});

test("dsh edits and runs, is cancelled, and is told of its earlier work when it is continued", async (t) => {
  const { reeve, model } = await setUp(t, dsh, CONFINED);
  model.script(
    { tool: "write", input: { file_path: "bird.txt", content: "heron" } },
    { tool: "bash", input: { command: "touch started; perl -e sleep", description: "Waits" } },
  );
  const { id } = await reeve.json("run", "--detach", "Remember the heron.");
  await reeve.waitForWorkerFile(id, "started");
  assertTask(await reeve.json("cancel", id), { status: "cancelled", confinement: "bubblewrap" });

  model.script({ text: "Done." });
  assertTask(await reeve.json("continue", id, "Go on."), {
    status: "completed",
    reply: "Done.",
    changes: [{ path: "bird.txt" }, { path: "started" }],
  });
  assert.match(model.newInputs[2], /Go on.*Remember the heron/s);
});
