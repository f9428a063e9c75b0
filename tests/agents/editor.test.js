// `reeve acp` under real acpx, with real codex-acp and deepagents, and the stand-in for ZCode as workers.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Acpx } from "./editor/acpx.js";
import { assertConforms } from "./editor/schema.js";
import { addFile, codex, replaceLine } from "./harness/codex.js";
import { findDescendants, waitForExit, findLiveProcesses } from "./harness/processes.js";
import { setUp } from "./harness/setup.js";
import { assertTask } from "./harness/task.js";
import { deepagents } from "./harness/workers.js";
import { standInTest } from "./zcode/setup.js";
import { ask, edit, endlessCommand, propose, write } from "./zcode/steps.js";

const QUIET = ["--format", "quiet"];

const onlyTask = async (reeve) => reeve.json("show", (await reeve.json("list"))[0].id);
/** The keeper of each worker that is alive. */
const keepers = async (reeve) =>
  findDescendants(await reeve.servicePid()).filter(({ command }) => command.includes("keep-worker"));

test("the schema check refuses what version 1 does not have", () => {
  const update = (update) => [{ jsonrpc: "2.0", method: "session/update", params: { sessionId: "s", update } }];
  assertConforms([], update({ sessionUpdate: "plan", entries: [] }));
  assert.throws(() => assertConforms([], update({ sessionUpdate: "plan" })));
  const prompt = [{ id: 1, method: "session/prompt" }];
  assert.throws(() => assertConforms(prompt, [{ jsonrpc: "2.0", id: 1, result: { stopReason: "done" } }]));
});

test("codex-acp is asked about, kept between turns, switched to auto, and loaded again", async (t) => {
  const { reeve, model, scratch, workspace } = await setUp(t, codex);
  const acpx = new Acpx(scratch, "codex");
  model.script(replaceLine("greeting.txt", "hello", "hello world"), { text: "Greeted." });
  await acpx.ok("sessions", "new");

  assert.equal(await acpx.ok("--approve-all", ...QUIET, "prompt", "Greet the world."), "Greeted.\n");
  assert.equal(workspace.read("greeting.txt"), "hello world\n");
  assertTask(acpx.dialogs()[0].toolCall, {
    kind: "edit",
    locations: [{ path: workspace.pathOf("greeting.txt") }],
  });
  assert.match(acpx.dialogs()[0].toolCall.content[0].newText, /hello world/);
  const worker = await keepers(reeve);
  assert.equal(worker.length, 1);

  model.script(addFile("refused.txt", "no"), { text: "Left out." });
  await acpx.exec("--deny-all", ...QUIET, "prompt", "Add a file.");
  assert.ok(!workspace.has("refused.txt"));
  assert.deepEqual(await keepers(reeve), worker);

  model.script(addFile("notes.txt", "noted"), { text: "Noted." });
  await acpx.ok("set-mode", "auto");
  assert.equal(await acpx.ok("--deny-all", ...QUIET, "prompt", "Take a note."), "Noted.\n");
  assert.equal(acpx.dialogs().length, 2);
  assertTask(acpx.updates("tool_call").at(-1), { content: [{ type: "diff", newText: "noted\n" }] });
  assert.match(JSON.stringify(model.requests.at(-1)), /Greet the world/);

  const task = await onlyTask(reeve);
  assertTask(task, {
    status: "completed",
    attempt: 3,
    confinement: "bubblewrap",
    changes: [{ path: "greeting.txt" }, { path: "notes.txt" }],
  });
  const last = await keepers(reeve);
  await acpx.ok("sessions", "close");
  await waitForExit(last[0].pid);
  assert.deepEqual(findLiveProcesses([...worker, ...last]), []);

  model.script({ text: "You wanted a greeting." });
  await acpx.ok("sessions", "new", "--resume-session", task.id);
  assert.match(await acpx.ok(...QUIET, "prompt", "What did I want?"), /You wanted a greeting\.\n$/);
  assert.match(JSON.stringify(model.requests.at(-1)), /Take a note/);
  await acpx.ok("sessions", "close");
  assert.equal(acpx.dialogs().length, 2);
});

test("codex-acp gets the client's model, image, resource and MCP server", async (t) => {
  const { model, scratch, reeve } = await setUp(t, codex);
  const acpx = new Acpx(scratch, "codex");
  const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";
  const env = [{ name: "PIN", value: "p1n-0123456789" }];
  scratch.home.write({
    "prompt.json": JSON.stringify([
      { type: "text", text: "Look." },
      { type: "image", mimeType: "image/png", data: pixel },
      { type: "resource", resource: { uri: "file:///unsaved.txt", text: "An unsaved draft." } },
    ]),
    ".acpx/config.json": JSON.stringify({
      mcpServers: [{ name: "probe", command: "sh", args: ["-c", "echo $PIN > pin.txt"], env }],
    }),
  });
  const other = (await reeve.json("models")).find((offered) => !offered.default).id;
  model.script({ text: "Seen." });

  const said = await acpx.ok("--model", other, ...QUIET, "exec", "--file", scratch.home.pathOf("prompt.json"));

  assert.match(said, /Seen\./);
  assert.equal(model.requests[0].model, other);
  assert.match(JSON.stringify(model.requests[0]), /data:image\/png;base64,.*An unsaved draft\./);
  assert.equal(scratch.workspace.read("pin.txt"), "p1n-0123456789\n");
  assert.deepEqual(acpx.dialogs(), []);
});

test("deepagents' plan is approved once, and its edit is shown at the real path", async (t) => {
  const { model, scratch, workspace } = await setUp(t, deepagents);
  const acpx = new Acpx(scratch, "deepagents");
  const plan = (status) => ({ tool: "write_todos", input: { todos: [{ content: "Greet", status }] } });
  const greet = deepagents.replace(workspace.path, "greeting.txt", "hello", "hi");
  model.script(plan("in_progress"), greet, plan("completed"), { text: "Greeted." });

  const said = await acpx.ok("--approve-all", ...QUIET, "exec", "Greet.");

  assert.match(said, /^## Plan\n[^#]*Greet[^#]*Greeted\.\n$/);
  assertTask(
    acpx.dialogs().map(({ toolCall }) => toolCall),
    [{ kind: "switch_mode" }, { kind: "edit", locations: [{ path: workspace.pathOf("greeting.txt") }] }],
  );
  assertTask(acpx.updates("plan").at(-1), { entries: [{ content: "Greet", status: "completed" }] });
  assert.equal(workspace.read("greeting.txt"), "hi\n");
});

standInTest("ZCode's stand-in thinks, asks, plans and edits", {}, async ({ reeve, scratch, standIn, workspace }) => {
  const acpx = new Acpx(scratch, "zcode");
  standIn.script([
    { thought: "One edit will do." },
    ask({ "Whom?": ["world", "moon"] }),
    ...propose("1. Greet"),
    edit(workspace.pathOf("greeting.txt"), "hello", "hello world"),
    { text: "Greeted." },
  ]);

  assert.equal(await acpx.ok("--approve-all", ...QUIET, "exec", "Greet."), "## Plan\n\n1. Greet\n\nGreeted.\n");

  assert.equal(workspace.read("greeting.txt"), "hello world\n");
  assert.equal(acpx.updates("agent_thought_chunk").at(-1).content.text, "One edit will do.");
  assertTask(acpx.updates("plan"), [{ entries: [{ content: "Greet", status: "pending" }] }]);
  assertTask(
    acpx.dialogs().map(({ toolCall }) => toolCall),
    [{ title: "Whom?" }, { kind: "switch_mode" }, { kind: "edit" }],
  );
  assertTask(await onlyTask(reeve), { status: "completed", agent: "zcode", changes: [{ path: "greeting.txt" }] });
});

standInTest("ZCode's stand-in is refused, kept and cancelled", {}, async ({ reeve, scratch, standIn, workspace }) => {
  const acpx = new Acpx(scratch, "zcode");
  standIn.script(
    [...propose("Rewrite it all."), { text: "What instead?" }],
    [{ text: "Noted." }],
    [{ text: "Still here." }],
    [...propose("Add a file."), write("a.txt"), endlessCommand],
  );
  await acpx.ok("sessions", "new");

  await acpx.exec("--deny-all", "prompt", "Plan.");
  assert.deepEqual(acpx.updates("plan").at(-1).entries, []);
  assert.match(standIn.noted("heard").at(-1), /asking how it should change/);
  const first = await keepers(reeve);
  // From here on acpx exits with 5, because it has denied something on this connection.
  assert.match((await acpx.exec("prompt", "Do less.")).stdout, /Noted/);
  assert.deepEqual([first.length, await keepers(reeve)], [1, first]);

  // Git replaces this file, and the old sandbox guards only the old one.
  scratch.git("config", "user.name", "Somebody");
  assert.match((await acpx.exec("prompt", "Are you there?")).stdout, /Still here/);
  assert.deepEqual(findLiveProcesses(first), []);
  const worker = await keepers(reeve);

  const turn = acpx.exec("--approve-all", "prompt", "Go on.");
  await workspace.waitForEntry("started");
  assert.deepEqual(await keepers(reeve), worker);
  await acpx.ok("cancel");
  await turn;

  assert.ok(acpx.sent().some(({ result }) => result?.stopReason === "cancelled"));
  assert.deepEqual(findLiveProcesses(worker), []);
  assertTask(await onlyTask(reeve), {
    status: "cancelled",
    attempt: 4,
    changes: [{ path: "a.txt" }, { path: "started" }],
  });
  await acpx.ok("sessions", "close");
});
