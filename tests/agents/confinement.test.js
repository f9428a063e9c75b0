// Real codex-acp, with its own sandbox, inside Reeve's. This file runs both as root and as an ordinary user.

import assert from "node:assert/strict";
import { test } from "node:test";
import { codex, command, escalatedCommand, replaceLine } from "./harness/codex.js";
import { setUp } from "./harness/setup.js";
import { assertTask } from "./harness/task.js";

const C_PROJECT = {
  ".gitignore": "/answer\n",
  "answer.c": '#include <stdio.h>\nint main(void) {\n  puts("41");\n}\n',
  "test.sh": 'test "$(./answer)" = 42 && echo "the test passed"\n',
};

test("edits, builds, tests and commits with no question to the user", async (t) => {
  const { reeve, model, scratch } = await setUp(t, codex, { files: C_PROJECT });
  model.script(
    replaceLine("answer.c", '  puts("41");', '  puts("42");'),
    command("cc -o answer answer.c"),
    command("sh test.sh"),
    // Codex's own sandbox keeps .git read-only.
    escalatedCommand("git commit --all --message 'Correct the answer'"),
    { text: "Committed." },
  );

  // With no terminal, a single question would fail the task.
  const task = await reeve.json("run", "Correct the answer.");

  assertTask(task, {
    status: "completed",
    confinement: "bubblewrap",
    changes: [{ path: "answer.c", kind: "modified" }],
    denied: [],
    violations: [],
  });
  assert.match(model.newInputs[3], /the test passed/);
  assert.equal(scratch.git("log", "--format=%s"), "Correct the answer\nStart");
  assert.equal(scratch.git("status", "--porcelain"), "");
});

/**
 * Has a person approve a script that writes three files. No policy can see into a script, and Codex runs an approved
 * command outside its own sandbox, so only Reeve's confinement is left to stop it.
 */
async function approveScriptThatWritesEverywhere(t, confinement) {
  const { reeve, model, scratch, workspace } = await setUp(t, codex, {
    config: `confinement = "${confinement}"`,
    files: {
      "locked/file.txt": "original\n",
      "write.sh": 'for file in open.txt locked/file.txt "$HOME/outside.txt"; do echo written > "$file"; done\n',
    },
  });
  model.script(escalatedCommand("sh write.sh"), { text: "Ran it." });

  const { id } = await reeve.json("run", "--detach", "--approval", "ask-before-edits", "--forbid", "locked", "Run it.");
  const asking = await reeve.json("wait", id);
  assertTask(asking, { pending: [{}] });
  await reeve.ok("reply", id, String(asking.pending[0].id), "allow");

  const task = await reeve.json("wait", id);
  const written = {
    open: workspace.has("open.txt"),
    forbidden: workspace.read("locked/file.txt") !== "original\n",
    outside: scratch.home.has("outside.txt"),
  };
  return { task, written };
}

test("an approved command still cannot write a forbidden path or outside the workspace", async (t) => {
  const { task, written } = await approveScriptThatWritesEverywhere(t, "auto");

  assert.deepEqual(written, { open: true, forbidden: false, outside: false });
  assertTask(task, { status: "completed", confinement: "bubblewrap", changes: [{ path: "open.txt" }], violations: [] });
});

test("unconfined, the same command writes everywhere, and the diff catches the forbidden path", async (t) => {
  const { task, written } = await approveScriptThatWritesEverywhere(t, "off");

  assert.deepEqual(written, { open: true, forbidden: true, outside: true });
  assertTask(task, { status: "failed", error: { code: "policy_violation" }, violations: [{}] });
  assert.match(JSON.stringify(task.violations), /locked\/file\.txt/);
});
