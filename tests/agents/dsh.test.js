// Delegation from real DeepSeek Harness: the bundle is installed, a task is handed over, and its news comes back.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { globSync, rmSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { test } from "node:test";
import { addFile, command, replaceLine } from "./harness/codex.js";
import { Dsh, setUpDsh } from "./harness/dsh.js";
import { findDescendants, waitForExit } from "./harness/processes.js";
import { assertTask } from "./harness/task.js";
import { report, taskInput } from "./zcode/bridge.js";
import { standInTest } from "./zcode/setup.js";
import { ask, bash, edit } from "./zcode/steps.js";

const reeveTool = (name, input) => ({ tool: `mcp__reeve__${name}`, input });
const zcodeTool = (name, input) => ({
  tool: `mcp__zcode_bridge__zcode_${name}`,
  input: { task_id: "greet", ...input },
});
const start = (workspace, more) =>
  reeveTool("task_start", { id: "greet", workspace: workspace.path, prompt: "Greet the world.", ...more });
/** A step of the worker's that waits until dsh's model has had this many requests. */
const after = (model, count, step) => model.waitForRequests(count).then(() => step);
const notices = (dsh) => dsh.model.newInputs.flatMap((news) => news.match(/\[Notice from Reeve.*/g) ?? []);

test("dsh installs the tarball, delegates to Codex, is woken, and reads the result", async (t) => {
  const { workspace, model, dsh } = await setUpDsh(t);
  await dsh.install("web");
  const finish = Promise.withResolvers();
  model.script(replaceLine("greeting.txt", "hello", "hello world"), finish.promise);
  dsh.model.script({ tool: "skill", input: { name: "reeve-delegation" } }, start(workspace), { text: "Started." });
  dsh.model.script(reeveTool("task_show", { id: "greet" }), { text: "It is done." });

  const session = await dsh.web();
  await session.prompt("Have the world greeted.");
  await session.turnsEnded(1);
  finish.resolve({ text: "The world is greeted." });
  await session.turnsEnded(2);

  const [first, skill, receipt, woken, result] = dsh.model.newInputs;
  assert.match(first, /The mcp__reeve__\* tools hand coding tasks/);
  assert.match(skill, /# Delegating with Reeve/);
  assert.match(receipt, /Task greet is (queued|running) for codex/);
  assert.match(woken, /Task greet has ended: completed, with 1 file changed/);
  assert.doesNotMatch(woken, /The world is greeted/);
  assert.match(result, /greeting\.txt.*The world is greeted\./s);
  assert.equal(workspace.read("greeting.txt"), "hello world\n");
});

standInTest(
  "the same with the ZCode tools, and a question for the agent",
  { config: 'approval = "allow"' },
  async ({ scratch, standIn, workspace }) => {
    const dsh = await Dsh.start(scratch);
    try {
      await dsh.install("web", "--tools", "zcode");
      // The worker waits at each until dsh's turn has ended.
      const gates = ["first", "second"].map((name) => scratch.temp.pathOf(name));
      execFileSync("mkfifo", gates);
      const [first, second] = gates.map((gate) => bash(`cat ${gate}`));
      const greet = edit("greeting.txt", "hello", "hello world");
      standIn.script([first, ask({ "Whom?": ["world", "moon"] }), second, greet, report()]);
      const answer = { request_id: "1:r1", decision: "accept", answers: { "Whom?": "world" } };
      dsh.model.script(zcodeTool("task", taskInput(workspace, { task_id: "greet" })), { text: "Started." });
      dsh.model.script(zcodeTool("events", { wait_for: "attention" }), zcodeTool("interaction_reply", answer));
      dsh.model.script({ text: "Answered." }, zcodeTool("result"), { text: "It is done." });

      const session = await dsh.web();
      await session.prompt("Have somebody greeted.");
      for (const [index, gate] of gates.entries()) {
        await session.turnsEnded(index + 1);
        await writeFile(gate, "");
      }
      await session.turnsEnded(3);

      const tools = dsh.model.requests[0].tools.map((tool) => tool.function.name);
      assert.equal(tools.filter((name) => name.startsWith("mcp__zcode_bridge__zcode_")).length, 12);
      assert.match(dsh.model.newInputs[0], /zcode-delegation/);
      assert.match(dsh.model.newInputs[2], /Task greet needs an answer\. Read request r1 with zcode_events/);
      assert.match(dsh.model.newInputs[3], /Whom\?/);
      assert.match(
        dsh.model.newInputs[5],
        /Task greet has ended, with 1 file changed\. Read its result with zcode_result/,
      );
      assertTask(JSON.parse(dsh.model.newInputs[6]), { status: "completed", changes: [{ path: "greeting.txt" }] });
      assert.equal(workspace.read("greeting.txt"), "hello world\n");
    } finally {
      await dsh.close();
    }
  },
);

test("the user is asked for permissions, and the agent cannot answer over their head", async (t) => {
  const { workspace, model, reeve, dsh } = await setUpDsh(t);
  model.script(addFile("unwanted.txt", "no"), addFile("wanted.txt", "yes"), addFile("third.txt", "3"), {
    text: "Done.",
  });
  dsh.model.script(start(workspace, { approval: "ask-before-edits" }), reeveTool("task_wait", { ids: ["greet"] }));
  dsh.model.script(reeveTool("task_reply", { id: "greet", request: "r1", answer: "allow" }), { text: "Waiting." });
  dsh.model.script({ text: "It is done." });
  const session = await dsh.web();
  await session.prompt("Add files.");

  const first = await session.frame("question/requested");
  assert.match(first.payload.questions[0].detail, /unwanted\.txt.*\n {4}\+no/s);
  await dsh.model.waitForRequests(3);
  await session.answer(first, { selected: [], custom: "Name it better." });
  await session.turnsEnded(1);
  assert.match(dsh.model.newInputs[3], /This request was put to the user/);

  await session.answer(await session.frame("question/requested", 2), { selected: ["Allow"] });
  // An answer from elsewhere takes the question off the screen.
  await session.frame("question/requested", 3);
  await reeve.ok("reply", "greet", "r3", "allow");
  assert.equal((await session.frame("question/resolved", 3)).payload.outcome, "cancelled");
  await session.turnsEnded(2);

  assertTask(await reeve.json("show", "greet"), {
    changes: [{ path: "third.txt" }, { path: "wanted.txt" }],
    denied: [{ reason: "Name it better." }],
  });
  const decisions = await reeve.jsonLines("show", "greet", "--decisions");
  assert.deepEqual(
    decisions.filter(({ occasion }) => occasion === "request").map(({ by }) => by),
    ["user", "user", "user"],
  );
  assert.equal(notices(dsh).length, 1);
});

test("headless dsh stays for its task, whose request goes to the agent and whose worker gets its key", async (t) => {
  const { scratch, workspace, model, reeve, dsh } = await setUpDsh(t, {
    config: `[agents.codex]\npass_env = ["WORKER_*"]`,
  });
  Object.assign(scratch.env, { WORKER_TOKEN: "for-the-worker", OTHER_TOKEN: "for-nobody" });
  // dsh loads this file into its own environment.
  workspace.write({ ".env": `WORKER_URL=from-the-project\n` });
  const show = command('echo "$WORKER_TOKEN,$OTHER_TOKEN,${WORKER_URL-unset}," | rev');
  model.script(show, after(dsh.model, 2, addFile("new.txt", "yes")), after(dsh.model, 4, { text: "Added." }));
  dsh.model.script(start(workspace, { approval: "ask-before-edits" }), { text: "Started." });
  dsh.model.script(reeveTool("task_reply", { id: "greet", request: "r1", answer: "allow" }));
  dsh.model.script(reeveTool("task_wait", { ids: ["greet"] }), { text: "It is done." });

  const { code, stdout, stderr } = await dsh.headless("Add a file.");

  assert.deepEqual([code, stdout], [0, "It is done.\n"], stderr);
  assert.match(model.newInputs[1], /,tesnu,,rekrow-eht-rof/);
  assert.match(dsh.model.newInputs[2], /Task greet needs a permission.*request r1/);
  assert.equal(notices(dsh).length, 1, "the end that task_wait reported needs no notice");
  assertTask(await reeve.json("show", "greet"), { status: "completed", changes: [{ path: "new.txt" }] });
});

test("only the session that started a task is woken, even after the pipe and the service have died", async (t) => {
  const { workspace, model, reeve, dsh } = await setUpDsh(t);
  model.script(new Promise(() => {}));
  dsh.model.script(start(workspace), { text: "Started." }, { text: "It failed." });
  const bystander = await dsh.web();
  const session = await bystander.another(workspace.path);
  await session.prompt("Have the world greeted.");
  await Promise.all([session.turnsEnded(1), model.waitForRequests(1)]);

  const pipe = findDescendants(session.pid).find(({ command }) => command.includes("dsh-pipe"));
  const service = await reeve.servicePid();
  process.kill(pipe.pid, "SIGKILL");
  process.kill(service, "SIGKILL");
  await waitForExit(service);
  await session.turnsEnded(2);

  assert.match(dsh.model.newInputs[2], /Task greet has ended: failed/);
  assert.ok(!bystander.frames.some(({ payload }) => payload.event?.type === "turn/start"));
});

test("a question that the user closes goes to the agent", async (t) => {
  const { workspace, model, dsh } = await setUpDsh(t);
  model.script(addFile("new.txt", "yes"));
  dsh.model.script(start(workspace, { approval: "ask-before-edits" }), reeveTool("task_wait", { ids: ["greet"] }));
  dsh.model.script({ text: "You are being asked." }, { text: "Shall I allow it?" });
  const session = await dsh.web();
  await session.prompt("Add a file.");
  await session.turnsEnded(1);

  await session.dismiss(await session.frame("question/requested"));
  await session.turnsEnded(2);

  assert.match(dsh.model.newInputs[3], /Task greet needs a permission, on which the user has not decided/);
});

test("a subagent stays for its task, and headless dsh does not stay for a request that its agent ignores", async (t) => {
  const { workspace, model, reeve, dsh } = await setUpDsh(t);
  model.script(after(dsh.model, 3, { text: "Greeted." }), after(dsh.model, 6, addFile("new.txt", "yes")));
  dsh.model.script({
    tool: "subagent",
    input: { description: "Greet", prompt: "Delegate.", run_in_background: false },
  });
  dsh.model.script(start(workspace), { text: "Started." }, { text: "The subagent saw the end." });
  dsh.model.script(start(workspace, { id: "add", approval: "ask-before-edits" }), { text: "Started another." });
  dsh.model.script({ text: "That is for you to allow." });

  const { code, stdout, stderr } = await dsh.headless("Delegate twice.");

  assert.deepEqual([code, stdout], [0, "That is for you to allow.\n"], stderr);
  assert.match(dsh.model.newInputs[3], /Task greet has ended: completed/);
  assert.match(dsh.model.newInputs[4], /The subagent saw the end/);
  assertTask(await reeve.json("show", "add"), { status: "running", pending: [{ id: "r1" }] });
});

test("a second setup replaces the first, and dsh runs on when the bundle's binary is gone", async (t) => {
  const { scratch, dsh } = await setUpDsh(t);
  await dsh.install("web");
  await dsh.install("headless");
  await dsh.install("headless", "--tools", "zcode");
  assert.equal(globSync(scratch.reeveHome.pathOf("bundles/*/*")).length, 2, "one tarball is kept for each profile");
  rmSync(scratch.home.pathOf(".dsh/profiles/headless/node_modules/dsh-reeve/bin/reeve"));
  dsh.model.script({ text: "Still here." });

  const { code, stdout, stderr } = await dsh.headless("Hello.");

  assert.deepEqual([code, stdout], [0, "Still here.\n"], stderr);
  assert.match(dsh.model.newInputs[0], /zcode-delegation/);
  assert.doesNotMatch(dsh.model.newInputs[0], /reeve-delegation/);
});

test("without dsh on PATH, setup says how to finish, and that works", async (t) => {
  const { scratch, reeve, dsh } = await setUpDsh(t);
  const { PATH } = scratch.env;
  scratch.env.PATH = process.env.PATH;
  const { code, stderr } = await reeve.exec("setup", "dsh");
  assert.equal(code, 2);
  scratch.env.PATH = PATH;
  const [, command, path] = /finish with: dsh (.*) "(.*)"/.exec(stderr);

  await dsh.ok(...command.split(" "), path);
  assert.match(scratch.home.read(".dsh/profiles/web/package.json"), /"bundles".*"dsh-reeve"/s);
});

test("the tarball that is only written installs by hand, and its tools work from code", async (t) => {
  const { scratch, workspace, model, reeve, dsh } = await setUpDsh(t);
  const tarball = await reeve.ok("setup", "dsh", "--tarball", "../dsh-reeve.tgz");
  await dsh.add("headless", tarball.trim());
  scratch.env.DSH_TOOLS_MODE = "code";
  const { tool, input } = start(workspace);
  model.script(after(dsh.model, 2, { text: "Greeted." }));
  dsh.model.script({
    tool: "run_code",
    input: { description: "Start", code: `await tools.${tool}(${JSON.stringify(input)})` },
  });
  dsh.model.script({ text: "Started." }, { text: "It is done." });

  const { code, stdout, stderr } = await dsh.headless("Have the world greeted.");

  assert.deepEqual([code, stdout], [0, "It is done.\n"], stderr + dsh.model.newInputs[1]);
});
