// Tasks through `reeve mcp --tools zcode`, from the official MCP SDK's client, done by the stand-in. The client
// checks each result against the tool's output schema; the shapes asserted here are those of dsh-zcode-bridge.

import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { assertTask } from "./harness/task.js";
import { connectBridge, findEventDetails, report, TASK_ID, TIME, words } from "./zcode/bridge.js";
import { keyInConfig, PLAN } from "./zcode/installation.js";
import { assertNoSecret, standInTest } from "./zcode/setup.js";
import { ask, edit, propose, write } from "./zcode/steps.js";

function assertKeys(object, keys) {
  const missing = words(keys).filter((key) => !(key in object));
  assert.deepEqual(missing, [], `${missing} missing from ${JSON.stringify(object)}`);
}

/** Asserts that these are among the items, in this order. */
function assertSequence(items, expected) {
  let next = 0;
  for (const item of items) if (item === expected[next]) next++;
  assert.equal(next, expected.length, `${expected[next]} is missing or misplaced in ${items.join(" ")}`);
}

standInTest("offers exactly the twelve tools, with strict inputs", {}, async ({ t, scratch }) => {
  const bridge = await connectBridge(t, scratch);
  const { tools } = await bridge.client.listTools();

  assert.deepEqual(
    tools.map(({ name }) => name.replace("zcode_", "")),
    words(`doctor model_catalog default_model set_default_model clear_default_model
           task status events interaction_reply result continue cancel`),
  );
  for (const { name, outputSchema } of tools) assert.ok(outputSchema || name === "zcode_interaction_reply", name);
  assert.match(bridge.client.getInstructions(), /zcode_events.*review/is);

  for (const fields of [{ surprise: 1 }, { task_id: "-bad" }, { timeout_ms: 59_999 }, { test_commands: undefined }]) {
    assert.ok((await bridge.attempt("zcode_task", bridge.task(fields))).isError, `accepted ${Object.keys(fields)}`);
  }
  await bridge.refused("TASK_INVALID", "zcode_task", bridge.task({ workspace: scratch.home.pathOf("absent") }));
  await bridge.refused("TASK_INVALID", "zcode_task", bridge.task({ objective: "x".repeat(60_001) }));
  for (const tool of ["status", "events", "result", "cancel"]) await bridge.refused("TASK_NOT_FOUND", `zcode_${tool}`);
});

standInTest("a task from its receipt to its result", { signIn: keyInConfig() }, async ({ t, scratch, standIn }) => {
  const claims = {
    summary: "Greeted.",
    files_changed: ["claimed.txt"],
    tests: [{ command: "false", status: "passed" }],
  };
  const reply = `Here is "the report:\n${report(claims).text}`;
  standIn.script([{ thought: "A private thought." }, edit("greeting.txt", "hello", "hello world"), { text: reply }]);
  const bridge = await connectBridge(t, scratch);
  const fields = {
    requirements: ["Keep it short."],
    allowed_paths: ["greeting.txt"],
    acceptance_criteria: ["The world is named."],
    test_commands: ["false"],
    context: `${"Background. ".repeat(300)}The last word.`,
    model: { provider_id: "builtin:zai-coding-plan", model_id: "GLM-5.3-Flash", reasoning_level: "low" },
  };

  const receipt = await bridge.submit(fields);
  assert.equal(receipt.task_id, TASK_ID);
  assert.match(receipt.status, /^(queued|running)$/);
  assert.match(receipt.created_at, TIME);

  const events = await bridge.events();
  const [turn] = standIn.noted("turn");
  assertTask(turn, { mode: "build", model: `${PLAN}/GLM-5.3-Flash`, reasoningLevel: "low" });
  for (const part of [
    TASK_ID,
    "Greet the world.",
    "Keep it short.",
    "The world is named.",
    "OPEN DECISIONS",
    "The last word.",
  ]) {
    assert.ok(turn.input.includes(part), `the prompt lacks "${part}"`);
  }

  assertSequence(
    events.map(({ type }) => type),
    words(`queued workspace_ready worker_started model_selected session_ready turn_started model_tool_call tool_status
           model_output turn_completed report_ready task_finished`),
  );
  assert.equal(events[0].seq, 1);
  assert.ok(events.every(({ seq, at }, index) => TIME.test(at) && seq > (events[index - 1]?.seq ?? 0)));
  assertTask(findEventDetails(events, "workspace_ready"), { project_path: scratch.workspace.path, mode: "direct" });
  assertTask(findEventDetails(events, "model_selected"), {
    provider_id: PLAN,
    model_id: "GLM-5.3-Flash",
    model_source: "task",
  });
  assertTask(findEventDetails(events, "session_ready"), { session_id: turn.sessionId, reasoning_level: "low" });
  assertTask(findEventDetails(events, "model_tool_call"), { tool_name: "Edit" });
  assertTask(findEventDetails(events, "task_finished"), { status: "completed", needs_master_decision: false });
  assert.doesNotMatch(JSON.stringify(events), /private thought/);
  assertNoSecret(JSON.stringify(events), "the events");

  const summary = await bridge.about("zcode_events", { view: "summary" });
  assertTask(
    summary.events.filter(({ type }) => type === "model_output"),
    [{ summary: reply }],
  );
  assert.equal(summary.events.length + (summary.omitted_events ?? 0), events.length);
  assertTask(await bridge.about("zcode_events", { after_seq: events[0].seq, limit: 2 }), {
    events: events.slice(1, 3),
    next_seq: events[2].seq,
    has_more: true,
  });

  const status = await bridge.about("zcode_status");
  assertKeys(status, "created_at updated_at started_at finished_at worker_pid");
  assertTask(status, {
    status: "completed",
    attempt: 1,
    zcode_session_id: turn.sessionId,
    exit_code: 0,
    error: undefined,
  });

  // A failing test does not change the status, but Reeve's findings stand beside the claims.
  const result = await bridge.about("zcode_result");
  assertTask(result, { task_id: TASK_ID, status: "completed", ...claims, issues: [], needs_master_decision: false });
  assertTask(result, { zcode_output: reply, exit_code: 0, session_id: turn.sessionId, attempt: 1 });
  assertTask(result, {
    changes: [{ path: "greeting.txt" }],
    checks: [{ command: "false", exit_code: 1 }],
    violations: [],
  });
  assert.match(result.finished_at, TIME);

  assert.deepEqual(await bridge.submit(fields), receipt);
  await bridge.refused("TASK_ID_CONFLICT", "zcode_task", bridge.task());
  await bridge.refused("TASK_STATE", "zcode_cancel");
});

standInTest("a worker that wants a decision is continued, once", {}, async ({ t, scratch, standIn }) => {
  standIn.script([report({ issues: ["Which world?"], needs_master_decision: true })], [report()]);
  const bridge = await connectBridge(t, scratch);
  await bridge.submit();
  assertTask(await bridge.result(), { status: "waiting_for_master", issues: ["Which world?"], exit_code: 0 });

  const decision = { feedback: "This one.", additional_requirements: ["Be polite."], operation_id: "first" };
  const receipt = await bridge.about("zcode_continue", decision);

  assertTask(await bridge.result(), { status: "completed", attempt: 2 });
  assert.deepEqual(await bridge.about("zcode_continue", decision), receipt);
  await bridge.refused("CONTINUE_OPERATION_CONFLICT", "zcode_continue", { ...decision, feedback: "Another." });
  const turns = standIn.noted("turn");
  assertTask(turns, [{}, { sessionId: turns[0].sessionId }]);
  assert.match(turns[1].input, /This one\..*Be polite\./s);
});

standInTest("a reply with no report and a failed turn have their codes", {}, async ({ t, scratch, standIn }) => {
  standIn.script(
    [write("new.txt"), { text: '{"summary": "Half a report."}' }],
    [{ text: "Reeve asks once more, and still gets no report." }],
    [{ error: { type: "model_error", message: "The upstream model is overloaded." } }],
  );
  const bridge = await connectBridge(t, scratch);
  const failed = { status: "failed", needs_master_decision: true, files_changed: [], changes: [{ path: "new.txt" }] };

  await bridge.submit();
  const unreported = await bridge.result();
  assertTask(unreported, { ...failed, error_code: "invalid_agent_report", exit_code: 0 });
  assertTask(unreported, { report_candidate: { summary: "Half a report." } });

  await bridge.about("zcode_continue", { feedback: "Report again." });
  const result = await bridge.result();
  assertTask(result, { ...failed, error_code: "zcode_nonzero_exit" });
  assert.match(result.summary, /^zcode_nonzero_exit: .*The upstream model is overloaded/s);
  assertTask(await bridge.about("zcode_status"), { status: "failed", error_code: "zcode_nonzero_exit" });
  assert.doesNotMatch(standIn.noted("turn")[2].input, /Greet the world\./, "a repair repeats the task");
});

standInTest("permissions, a question and a plan are answered", {}, async ({ t, scratch, standIn }) => {
  standIn.script([
    write("wanted.txt"),
    write("unwanted.txt"),
    ask({ "Which format?": ["CSV", "JSON"] }),
    ...propose("Change nothing more."),
    report(),
  ]);
  const bridge = await connectBridge(t, scratch, { ZCODE_BRIDGE_MODE: "build" });
  const reply = ({ request_id }, answer) => bridge.about("zcode_interaction_reply", { request_id, ...answer });
  const refused = (code, { request_id }, answer) =>
    bridge.refused(code, "zcode_interaction_reply", { request_id, ...answer });
  await bridge.submit();

  const first = await bridge.request(0);
  assertTask(first, { method: "interaction/requestPermission", toolName: "Write", input: { file_path: "wanted.txt" } });
  const attention = await bridge.about("zcode_events", { wait_for: "attention", wait_ms: 25_000 });
  for (const view of [attention, await bridge.about("zcode_status")]) {
    assert.equal(view.status, "running");
    assert.ok(JSON.stringify(view).includes(`"${first.request_id}"`), `no request in ${JSON.stringify(view)}`);
  }
  await bridge.refused("TASK_NOT_FINISHED", "zcode_result");
  await bridge.refused("TASK_STATE", "zcode_continue", { feedback: "Too early." });
  await refused("TASK_NOT_FOUND", { request_id: "1:absent" }, { decision: "allow" });
  await refused("TASK_INVALID", first, { decision: "accept" });
  assert.deepEqual(await reply(first, { decision: "allow" }), {
    task_id: TASK_ID,
    request_id: first.request_id,
    state: "answered",
  });

  const second = await bridge.request(1);
  await refused("TASK_STATE", first, { decision: "allow" });
  await reply(second, { decision: "deny", reason: "One is enough." });

  const question = await bridge.request(2);
  assertTask(question, { method: "interaction/requestUserInput", questions: [{ question: "Which format?" }] });
  await refused("TASK_INVALID", question, { decision: "accept", answers: { "Which colour?": "red" } });
  await reply(question, { decision: "accept", answers: { "Which format?": "JSON" } });

  const plan = await bridge.request(3);
  assertTask(plan, { schema: { interaction: "plan_approval" }, input: { plan: "Change nothing more." } });
  await reply(plan, { decision: "accept" });

  assertTask(await bridge.result(), { status: "completed", changes: [{ path: "wanted.txt" }] });
  assert.match(
    standIn.noted("heard").join("|"),
    /^Written\.\|Denied: .*One is enough\..*\|Answered: JSON\|.*\|Plan approved\.$/s,
  );
});

standInTest("path lists are enforced even in `yolo`", {}, async ({ t, scratch, standIn }) => {
  standIn.script([write("greeting.txt"), write("open.txt"), report()]);
  const bridge = await connectBridge(t, scratch, { ZCODE_BRIDGE_MODE: "yolo", ZCODE_BRIDGE_TIMEOUT_MS: 120_000 });

  await bridge.submit({ forbidden_paths: ["greeting.txt"] });

  assertTask(await bridge.result(), { status: "completed", changes: [{ path: "open.txt" }] });
  assert.match(standIn.noted("heard")[0], /^Denied: /);
});

standInTest("a lost session cannot repair its report, and its successor says so", {}, async (context) => {
  const { t, scratch, standIn } = context;
  standIn.script([{ text: "No report." }], [{ text: "Still none." }], [report()]);
  const bridge = await connectBridge(t, scratch);
  await bridge.submit();
  assertTask(await bridge.result(), { error_code: "invalid_agent_report" });
  rmSync(scratch.home.pathOf(".zcode/cli/db"), { recursive: true });

  await bridge.about("zcode_continue", { feedback: "Report." });
  const lost = await bridge.result();
  assertTask(lost, { status: "failed", session_id: null });
  assert.match(lost.summary, /session is lost/);
  assert.equal(standIn.noted("turn").length, 2);

  await bridge.about("zcode_continue", { feedback: "Start again." });
  const anew = await bridge.result();
  assertTask(anew, { status: "completed" });
  assert.match(anew.notes.join(), /context was lost/);
});
