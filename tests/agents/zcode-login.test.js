// Tasks for `--agent zcode-login`, done by the stand-in's `--prompt` route.

import assert from "node:assert/strict";
import { findDescendants, findLiveProcesses } from "./harness/processes.js";
import { assertTask } from "./harness/task.js";
import { LOGIN_ONLY, SIGNED_OUT } from "./zcode/installation.js";
import { standInTest } from "./zcode/setup.js";
import { ask, bash, edit, endlessCommand, inBackground, write } from "./zcode/steps.js";

const RUN = ["run", "--agent", "zcode-login"];
const DONE = { text: "Done." };
const CONFINED = { signIn: LOGIN_ONLY };
const UNCONFINED = { signIn: LOGIN_ONLY, config: 'confinement = "off"' };
const NOT_JUDGED = /not judged|unjudged/;

standInTest("confined, it works on the login, and says that requests were not judged", CONFINED, async (context) => {
  const { reeve, standIn } = context;
  standIn.script(
    [ask({ "Sure?": ["Yes", "No"] }), edit("greeting.txt", "hello", "hi"), bash("echo ran > ran.txt"), DONE],
    [{ text: "Resumed." }],
  );

  const task = JSON.parse(await reeve.ok(...RUN, "--json", "--", "--starts like a flag"));

  assertTask(task, {
    status: "completed",
    reply: "Done.",
    confinement: "bubblewrap",
    changes: [{ path: "greeting.txt" }, { path: "ran.txt" }],
    usage: { output_tokens: 100 },
  });
  assert.match(await reeve.ok("show", task.id), NOT_JUDGED);
  assert.match(await reeve.ok("show", task.id, "--log"), /echo ran > ran\.txt/);
  assert.equal(standIn.noted("heard")[0], "No such tool: AskUserQuestion");

  assertTask(await reeve.json("continue", task.id, "Go on."), { status: "completed", reply: "Resumed." });
  const turns = standIn.noted("turn");
  assertTask(turns, [{ input: "--starts like a flag" }, { input: "Go on.", sessionId: turns[0].sessionId }]);
});

standInTest("confinement keeps it from a forbidden path and from outside", CONFINED, async (context) => {
  const { reeve, standIn, scratch, workspace } = context;
  // A worker that reports a forbidden write is stopped, so that comes last.
  for (const [open, closed] of [
    ["one.txt", "greeting.txt"],
    ["two.txt", scratch.home.pathOf("outside.txt")],
  ]) {
    standIn.script([write(open), write(closed), DONE]);
    assertTask(await reeve.json(...RUN, "--forbid", "greeting.txt", "Write."), { changes: [{ path: open }] });
  }

  assert.equal(workspace.read("greeting.txt"), "hello\n");
  assert.ok(!scratch.home.has("outside.txt"));
});

standInTest("unconfined, it runs only with `--approval allow`", UNCONFINED, async ({ reeve, standIn }) => {
  standIn.script([write("new.txt"), DONE]);

  const refusal = await reeve.exec(...RUN, "Go.");
  assert.notEqual(refusal.code, 0);
  assert.match(refusal.stderr, /--approval allow/);
  assert.deepEqual(standIn.noted("start"), []);

  const task = await reeve.json(...RUN, "--approval", "allow", "Go.");
  assertTask(task, { status: "completed", changes: [{ path: "new.txt" }] });
  assert.match(await reeve.ok("show", task.id), NOT_JUDGED);
});

standInTest("a prompt is never taken as one of ZCode's commands", CONFINED, async ({ reeve, standIn }) => {
  standIn.script([DONE]);

  assertTask(await reeve.json(...RUN, "/logout is a route; document it."), { status: "completed" });
  assert.match(standIn.noted("turn")[0].input, /\/logout is a route; document it\./);
});

standInTest("the reply is that of the last background turn, and every turn is counted", CONFINED, async (context) => {
  const { reeve, standIn } = context;
  standIn.script([inBackground("touch built"), { text: "Building." }], [{ text: "Built." }]);

  assertTask(await reeve.json(...RUN, "Build it."), {
    status: "completed",
    reply: "Built.",
    changes: [{ path: "built" }],
    usage: { output_tokens: 200 },
  });
});

standInTest("a failure is told in ZCode's words", CONFINED, async ({ reeve, standIn }) => {
  standIn.script([{ error: { type: "model_error", message: "The upstream model is overloaded." } }]);

  const task = await reeve.json(...RUN, "Go.");

  assertTask(task, { status: "failed" });
  assert.match(task.error.message, /The upstream model is overloaded/);
});

standInTest("without a login, the error says how to get one", { signIn: SIGNED_OUT }, async ({ reeve }) => {
  const task = await reeve.json(...RUN, "Go.");

  assertTask(task, { status: "failed", error: { code: "login_needed" } });
  assert.match(task.error.message, /zcode login/);
});

standInTest("cancelling ends every process", CONFINED, async ({ reeve, standIn }) => {
  standIn.script([endlessCommand]);
  const { id } = await reeve.json(...RUN, "--detach", "Work for ever.");
  await reeve.waitForWorkerFile(id, "started");
  const processes = findDescendants(await reeve.servicePid());

  await reeve.ok("cancel", id);

  assertTask(await reeve.json("wait", id), { status: "cancelled", changes: [{ path: "started" }] });
  assert.deepEqual(findLiveProcesses(processes), []);
});
