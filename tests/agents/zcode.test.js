// Tasks for `--agent zcode`, done by the stand-in for ZCode's app-server.

import assert from "node:assert/strict";
import { connectMcp } from "./harness/mcp.js";
import { findDescendants, findLiveProcesses } from "./harness/processes.js";
import { Directory } from "./harness/scratch.js";
import { assertTask } from "./harness/task.js";
import { standInTest } from "./zcode/setup.js";
import { ask, bash, edit, endlessCommand, inBackground, propose, write } from "./zcode/steps.js";

const RUN = ["run", "--agent", "zcode"];
const DONE = { text: "Done." };

const methodsSent = (standIn) => standIn.noted("request").map(({ method }) => method);

for (const version of ["3.18.0", "4.0.0"]) {
  standInTest(`${version}: edits, runs a command and resumes`, { settings: { version } }, async (context) => {
    const { reeve, standIn, workspace } = context;
    standIn.script(
      [
        { thought: "One edit will do." },
        { text: "Editing." },
        edit(workspace.pathOf("greeting.txt"), "hello", "hello world"),
        bash("tr a-z A-Z < greeting.txt | tee loud.txt"),
        { text: "The world is greeted." },
      ],
      [DONE],
    );

    const task = await reeve.json(...RUN, "Greet the world.");

    assertTask(task, {
      status: "completed",
      agent: "zcode",
      reply: "The world is greeted.",
      confinement: "bubblewrap",
      changes: [
        { path: "greeting.txt", kind: "modified" },
        { path: "loud.txt", kind: "added" },
      ],
      usage: { output_tokens: 100, cache_read_tokens: 900, cache_write_tokens: 30 },
    });
    assert.equal(workspace.read("loud.txt"), "HELLO WORLD\n");

    assertTask(await reeve.json("continue", task.id, "Thanks."), { status: "completed", attempt: 2, reply: "Done." });
    const turns = standIn.noted("turn");
    assertTask(turns, [
      { input: "Greet the world.", mode: "build", model: "local/GLM-local" },
      { input: "Thanks.", mode: "build", sessionId: turns[0].sessionId },
    ]);
    for (const { deniedTools } of turns) assert.ok(deniedTools.includes("CronCreate"), "Cron tools are on offer");
  });
}

standInTest("tool calls become events with their paths, commands and outcomes", {}, async ({ reeve, standIn }) => {
  standIn.script([
    { tool: "Read", input: { file_path: "greeting.txt", limit: "50" } },
    edit("greeting.txt", "absent", "present"),
    bash("echo broken; exit 3"),
    write("new.txt"),
    DONE,
  ]);

  const { id } = await reeve.json(...RUN, "Try things.");

  const events = await reeve.jsonLines("show", id, "--log");
  const lastStates = new Map(events.filter(({ type }) => type === "tool").map((call) => [call.id, call]));
  assertTask(
    [...lastStates.values()],
    [
      { status: "completed", actions: [{ kind: "read", path: "greeting.txt" }] },
      { status: "failed", actions: [{ kind: "write", path: "greeting.txt" }] },
      { status: "failed", actions: [{ kind: "command", line: "echo broken; exit 3" }] },
      { status: "completed", actions: [{ kind: "write", path: "new.txt" }] },
    ],
  );
});

standInTest("a long prompt that is not ASCII arrives whole", {}, async ({ t, scratch, standIn }) => {
  standIn.script([DONE]);
  const prompt = "向世界问好🌍".repeat(20_000);
  const mcp = await connectMcp(t, scratch);

  const { task } = await mcp.wait(await mcp.start({ agent: "zcode", prompt }));

  assertTask(task, { status: "completed", reply: "Done." });
  assert.ok(standIn.noted("turn")[0].input === prompt, "the prompt was altered");
});

standInTest("lists the models, and runs the chosen one at the chosen level", {}, async ({ reeve, standIn }) => {
  standIn.script([DONE], [DONE], [DONE]);

  assertTask(await reeve.json("models", "--agent", "zcode"), [
    { id: "local/vendor/plain", reasoning_levels: [], default: false },
    { id: "local/GLM-local", reasoning_levels: ["low", "high", "max"], default: true },
  ]);
  assertTask(standIn.noted("request").at(0), { method: "session/create", params: { persistence: "deferred" } });

  await reeve.ok(...RUN, "--model", "local/vendor/plain", "Go.");
  await reeve.ok(...RUN, "--model", "local/GLM-local", "--reasoning", "low", "Go.");
  await reeve.ok(...RUN, "--reasoning", "high", "Go.");

  assertTask(standIn.noted("turn"), [
    { model: "local/vendor/plain", reasoningLevel: undefined },
    { model: "local/GLM-local", reasoningLevel: "low" },
    { model: "local/GLM-local", reasoningLevel: "high" },
  ]);
});

standInTest("an unknown model or level fails before the prompt, naming the choices", {}, async ({ reeve, standIn }) => {
  for (const [option, value, choice] of [
    ["--model", "local/absent", /local\/GLM-local/],
    ["--reasoning", "extreme", /low.*high.*max/],
  ]) {
    const task = await reeve.json(...RUN, option, value, "Go.");
    assertTask(task, { status: "failed", error: { code: "bad_option" } });
    assert.match(task.error.message, choice);
  }
  assert.ok(!methodsSent(standIn).includes("session/send"));
});

standInTest(
  "path lists answer each request once, however often it is repeated and whoever asks",
  { config: 'confinement = "off"', settings: { copiesAtOnce: 3 } },
  async ({ reeve, standIn, scratch }) => {
    standIn.script([
      write("src/first.txt"),
      write("src/secrets/key"),
      { ...write("elsewhere.txt"), bySubagent: true },
      write(scratch.home.pathOf("outside.txt")),
      { ...write("src/large.txt", "large\n".repeat(200_000)), bySubagent: true },
      DONE,
    ]);

    const task = await reeve.json(...RUN, "--allow", "src", "--forbid", "src/secrets", "Write the files.");

    assertTask(task, {
      status: "completed",
      changes: [{ path: "src/first.txt" }, { path: "src/large.txt" }],
      denied: [{}, {}, {}],
      violations: [],
    });
    assert.ok(!scratch.home.has("outside.txt"));
    assert.match(standIn.noted("heard")[1], /^Denied: .*src\/secrets/s);
  },
);

standInTest("a request that ZCode repeats while it waits is asked once", {}, async ({ t, scratch, standIn }) => {
  standIn.script([write("wanted.txt"), write("unwanted.txt"), DONE]);
  const mcp = await connectMcp(t, scratch);
  const id = await mcp.start({ agent: "zcode", prompt: "Add two files.", approval: "ask-before-edits" });

  const copies = () => standIn.noted("asked").filter((method) => method === "interaction/requestPermission");
  await mcp.wait(id);
  await new Directory(standIn.directory).waitUntil(() => copies().length >= 3);
  for (const [path, reply] of [
    ["wanted.txt", { answer: "allow" }],
    ["unwanted.txt", { answer: "deny", reason: "One is enough." }],
  ]) {
    const { task } = await mcp.wait(id);
    assertTask(task, { pending: [{ actions: [{ kind: "write", path }] }] });
    await mcp.call("task_reply", { id, request: task.pending[0].id, ...reply });
  }

  assertTask((await mcp.wait(id)).task, { status: "completed", changes: [{ path: "wanted.txt" }], denied: [{}] });
  assert.match(standIn.noted("heard")[1], /One is enough\./);
});

standInTest("questions reach the caller, and the answers reach the model", {}, async ({ t, scratch, standIn }) => {
  standIn.script([ask({ "Which format?": ["CSV", "JSON"], "Which name?": ["out", "export"] }), DONE]);
  const mcp = await connectMcp(t, scratch);
  const id = await mcp.start({ agent: "zcode", prompt: "Export it." });

  const { task } = await mcp.wait(id);
  assertTask(task, { pending: [{ questions: [{ text: "Which format?" }, { text: "Which name?" }] }] });
  assert.match(task.pending[0].questions[0].choices.join(), /CSV.*JSON/);
  await mcp.call("task_reply", { id, request: task.pending[0].id, answers: ["JSON", "a name of my own"] });

  assertTask((await mcp.wait(id)).task, { status: "completed" });
  assert.deepEqual(standIn.noted("heard"), ["Answered: JSON; a name of my own"]);
});

standInTest("a plan is rejected with feedback, and the next is approved", {}, async ({ reeve, standIn }) => {
  standIn.script([
    ...propose("Rewrite it all."),
    write("all.txt"),
    ...propose("Add one file."),
    write("one.txt"),
    DONE,
  ]);
  const { id } = await reeve.json(...RUN, "--detach", "Plan first.");

  for (const [text, ...answer] of [
    ["Rewrite it all.", "deny", "Do less."],
    ["Add one file.", "allow"],
  ]) {
    const task = await reeve.json("wait", id);
    assertTask(task, { pending: [{ actions: [{ kind: "plan", text }] }] });
    await reeve.ok("reply", id, task.pending[0].id, ...answer);
  }

  assertTask(await reeve.json("wait", id), { status: "completed", changes: [{ path: "one.txt" }] });
  assert.match(standIn.noted("heard")[1], /^Plan rejected: .*Do less\./);
});

standInTest("resumes a session whose snapshot is 15 MB", {}, async ({ reeve, standIn }) => {
  standIn.script([{ historyBytes: 15_000_000 }, DONE], [write("more.txt"), { text: "Resumed." }]);
  const { id } = await reeve.json(...RUN, "--model", "local/GLM-local", "--reasoning", "low", "Talk at length.");

  const task = await reeve.json("continue", id, "Go on.");

  assertTask(task, { status: "completed", attempt: 2, reply: "Resumed.", changes: [{ path: "more.txt" }] });
  const [first, second] = standIn.noted("turn");
  assertTask(second, { sessionId: first.sessionId, reasoningLevel: "low" });
  assert.ok(second.historyBytes > 15_000_000);
  assert.equal(standIn.noted("start").length, 2);
});

standInTest("a second prompt waits until the session takes one", {}, async ({ reeve, standIn }) => {
  standIn.script([{ text: "Nothing to do." }], [write("needed.txt"), { text: "Fixed." }]);

  const task = await reeve.json(...RUN, "--check", "test -f needed.txt", "--fix", "1", "Add the file.");

  assertTask(task, { status: "completed", reply: "Fixed.", checks: [{ exit_code: 0 }] });
});

standInTest("an instruction to a running turn becomes the next turn", {}, async ({ reeve, standIn }) => {
  standIn.script([ask({ "Ready?": ["Yes", "No"] }), DONE], [{ text: "Also done." }]);
  const { id } = await reeve.json(...RUN, "--detach", "Begin.");
  const { pending } = await reeve.json("wait", id);

  await reeve.ok("continue", id, "--detach", "One more thing.");
  await reeve.ok("reply", id, pending[0].id, "Yes");

  assertTask(await reeve.json("wait", id), { status: "completed", reply: "Also done." });
  assertTask(standIn.noted("turn"), [{ input: "Begin." }, { input: "One more thing." }]);
});

standInTest("a task lasts until the turn that its background work causes", {}, async ({ reeve, standIn }) => {
  standIn.script(
    [inBackground("echo built > built.txt"), { text: "The build is running." }],
    [write("notes.txt"), { text: "The build is done." }],
  );

  assertTask(await reeve.json(...RUN, "Build it."), {
    status: "completed",
    reply: "The build is done.",
    changes: [{ path: "built.txt" }, { path: "notes.txt" }],
    usage: { output_tokens: 200 },
  });
});

for (const [how, step, said] of [
  ["a failed turn", { error: { type: "model_error", code: 1113, message: "余额不足，请充值" } }, /余额不足，请充值/],
  ["a turn that completes with an error", { resultType: "error_max_turns" }, /max.turns/],
  ["a crash", { crash: "FATAL: the database is locked" }, /the database is locked/],
]) {
  standInTest(`${how} fails the task in ZCode's words, and lists the changes`, {}, async ({ reeve, standIn }) => {
    standIn.script([write("half.txt"), step]);

    const task = await reeve.json(...RUN, "Go.");

    assertTask(task, { status: "failed", changes: [{ path: "half.txt" }] });
    assert.match(task.error.message, said);
  });
}

for (const unstoppable of [false, true]) {
  const name = `cancelling ends every process when ZCode ${unstoppable ? "ignores" : "obeys"} the stop`;
  standInTest(name, { settings: { unstoppable } }, async ({ reeve, standIn }) => {
    standIn.script([endlessCommand], [DONE]);
    const { id } = await reeve.json(...RUN, "--detach", "Work for ever.");
    await reeve.waitForWorkerFile(id, "started");
    const processes = findDescendants(await reeve.servicePid());
    assert.ok(processes.some(({ command }) => command.includes("zcode.cjs")));

    await reeve.ok("cancel", id);

    assertTask(await reeve.json("wait", id), { status: "cancelled", changes: [{ path: "started" }] });
    assert.deepEqual(findLiveProcesses(processes), []);
    assert.ok(methodsSent(standIn).includes("session/stop"));
    assertTask(await reeve.json("continue", id, "Finish."), { status: "completed", reply: "Done." });
  });
}
