// What becomes of real codex-acp and its task when the task is cancelled, or the caller or the service goes away.

import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { addFile, codex, command } from "./harness/codex.js";
import { findDescendants, waitForExit, findLiveProcesses } from "./harness/processes.js";
import { setUp } from "./harness/setup.js";
import { assertTask } from "./harness/task.js";

/** Starts a task, and returns once the worker is in a command that has left its process group and ignores SIGTERM. */
async function startStubbornCommand({ reeve, model }) {
  model.script(command(`setsid --wait sh -c 'trap "" TERM HUP; touch started; sleep 600'`));
  const { id } = await reeve.json("run", "--detach", "--approval", "allow", "Take your time.");
  await reeve.waitForWorkerFile(id, "started");
  await reeve.event(id, ({ type, status }) => type === "tool" && status === "running");

  const service = await reeve.servicePid();
  const workers = findDescendants(service);
  assert.ok(workers.some(({ command }) => command.includes("codex-acp")));
  assert.ok(workers.some(({ command }) => command.startsWith("sh -c trap")));
  return { id, service, workers };
}

/** Continues a task, and asserts that the model still sees the earlier attempt's own tool call. */
async function assertContinues({ reeve, model }, id) {
  model.script({ text: "Back again." });

  assertTask(await reeve.json("continue", id, "Carry on."), {
    status: "completed",
    attempt: 2,
    reply: "Back again.",
  });

  assert.match(model.newInputs.at(-1), /Carry on\.$/);
  assert.ok(
    model.requests.at(-1).input.some(({ type }) => type.endsWith("_call")),
    "the session was not resumed",
  );
}

// A confined worker's tree ends with its PID namespace. An unconfined one's must be tracked down.
for (const [confinement, kind] of [
  ["required", "confined"],
  ["off", "unconfined"],
]) {
  const options = { config: `confinement = "${confinement}"` };

  test(`cancelling in mid-command leaves no process, ${kind}`, async (t) => {
    const setup = await setUp(t, codex, options);
    const { id, workers } = await startStubbornCommand(setup);

    await setup.reeve.ok("cancel", id);

    assert.deepEqual(findLiveProcesses(workers), []);
    assertTask(await setup.reeve.json("show", id), {
      status: "cancelled",
      changes: [{ path: "started" }],
    });
    await assertContinues(setup, id);
  });

  test(`killing the service leaves no worker, and a lost task that can be continued, ${kind}`, async (t) => {
    const setup = await setUp(t, codex, options);
    const { id, service, workers } = await startStubbornCommand(setup);

    process.kill(service, "SIGKILL");

    await Promise.all(workers.map(({ pid }) => waitForExit(pid)));
    assert.deepEqual(findLiveProcesses(workers), []);
    assertTask(await setup.reeve.json("wait", id), {
      status: "failed",
      error: { code: "worker_lost" },
      changes: [{ path: "started" }],
    });
    await assertContinues(setup, id);
  });
}

test("a finished task is continued in its own session after a service restart", async (t) => {
  const setup = await setUp(t, codex);
  const { reeve, model } = setup;
  model.script(addFile("notes.txt", "noted"), { text: "Noted." });
  const { id } = await reeve.json("run", "Take a note.");
  const firstService = await reeve.servicePid();

  await reeve.stopService();

  await assertContinues(setup, id);
  assert.notEqual(await reeve.servicePid(), firstService);
});

// Codex forgets its mode when a new process resumes the session, and in its default mode it edits without asking.
test("a continued session still asks before it edits", async (t) => {
  const { reeve, model, workspace } = await setUp(t, codex);
  model.script({ text: "Ready." }, addFile("notes.txt", "noted"));
  const { id } = await reeve.json("run", "--approval", "ask-before-edits", "Get ready.");

  await reeve.ok("continue", id, "Take a note.", "--detach");

  assertTask(await reeve.json("wait", id), {
    status: "running",
    attempt: 2,
    pending: [{}],
  });
  assert.ok(!workspace.has("notes.txt"));
});

test("killing the caller's process group leaves the task running", async (t) => {
  const { reeve, model } = await setUp(t, codex);
  const heldBack = Promise.withResolvers();
  model.script(heldBack.promise, { text: "Noted." });
  const caller = reeve.spawn("run", "--id", "orphan", "Take a note.");
  await model.waitForRequests(1);

  process.kill(-caller.pid, "SIGKILL");
  await once(caller, "exit");

  assertTask(await reeve.json("show", "orphan"), { status: "running" });
  heldBack.resolve(addFile("notes.txt", "noted"));
  assertTask(await reeve.json("wait", "orphan"), {
    status: "completed",
    reply: "Noted.",
    changes: [{ path: "notes.txt" }],
  });
});

test("an instruction to a running task joins its turn", async (t) => {
  const { reeve, model, workspace } = await setUp(t, codex);
  model.script(command("mkfifo gate; touch started; cat gate; rm gate started"), { text: "Both done." });
  const { id } = await reeve.json("run", "--detach", "--in-place", "Do one thing.");
  await workspace.waitForEntry("started");

  assert.equal((await reeve.json("continue", id, "And another.")).delivery, "steered");
  workspace.write({ gate: "open" });

  assertTask(await reeve.json("wait", id), {
    status: "completed",
    attempt: 1,
    reply: "Both done.",
  });
  assert.match(model.newInputs.at(-1), /And another\./);
});

test("a listed reasoning level can be chosen, and holds again in a continued session", async (t) => {
  const { reeve, model } = await setUp(t, codex);
  const chosen = (await reeve.json("models")).find((listed) => listed.default);
  assert.ok(chosen.reasoning_levels.includes("high"));
  model.script({ text: "One." }, { text: "Two." });

  const { id } = await reeve.json("run", "--model", chosen.id, "--reasoning", "high", "Think hard.");
  const { session, usage } = await reeve.json("continue", id, "Again.");

  assert.deepEqual([session.model, session.reasoning], [chosen.id, "high"]);
  assert.deepEqual(
    model.requests.map(({ reasoning }) => reasoning.effort),
    ["high", "high"],
  );
  assert.ok(usage.input_tokens > 0);
});
