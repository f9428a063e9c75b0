// What `reeve mcp --tools zcode` writes into the index behind ZCode Desktop's sidebar.

import assert from "node:assert/strict";
import { Directory } from "./harness/scratch.js";
import { assertTask } from "./harness/task.js";
import { connectBridge, report, TASK_ID } from "./zcode/bridge.js";
import { DesktopIndex, INDEX_FILE } from "./zcode/desktop-index.js";
import { standInTest } from "./zcode/setup.js";
import { endlessCommand } from "./zcode/steps.js";

standInTest("Desktop's index follows a task that is cancelled and continued", {}, async (context) => {
  const { t, scratch, standIn, reeve, workspace } = context;
  standIn.script([endlessCommand], [report()]);
  const index = new DesktopIndex(scratch.home);
  const bridge = await connectBridge(t, scratch);
  const { task_id: id } = await bridge.submit();
  await reeve.waitForWorkerFile(id, "started");

  const [{ sessionId }] = standIn.noted("turn");
  const shared = { title: TASK_ID, provider: "glm", model: "local/GLM-local" };
  const row = await index.rowOnce("running");
  assertTask(row, { ...shared, task_id: sessionId, workspace_key: workspace.path, workspace_path: workspace.path });
  assertTask(row, {
    searchable_text: TASK_ID,
    unread_at: null,
    pinned: 0,
    archived: 0,
    deleted: 0,
    title_overridden: 0,
  });
  assertTask(row.meta_json, { ...shared, taskId: sessionId, traceId: TASK_ID, status: "running", target: null });

  assertTask(await bridge.about("zcode_cancel"), { task_id: TASK_ID, status: "cancelled", error_code: undefined });
  assertTask(await bridge.about("zcode_result"), { status: "cancelled", issues: [], changes: [{ path: "started" }] });
  assertTask(await index.rowOnce(null), { meta_json: { status: undefined } });

  await bridge.about("zcode_continue", { feedback: "Finish." });
  assertTask(await bridge.result(), { status: "completed", attempt: 2 });
  assertTask(await index.rowOnce("completed"), { created_at: row.created_at, meta_json: { status: "completed" } });
});

standInTest("an index that is missing is not created, and a broken one fails no task", {}, async (context) => {
  const { t, scratch, standIn } = context;
  standIn.script([report()], [report()]);
  const bridge = await connectBridge(t, scratch);

  await bridge.submit();
  assertTask(await bridge.result(), { status: "completed" });
  assert.ok(!scratch.home.has(INDEX_FILE));

  scratch.home.write({ [INDEX_FILE]: "This is not a database." });
  await bridge.about("zcode_continue", { feedback: "Again." });
  assertTask(await bridge.result(), { status: "completed", attempt: 2 });
  assert.equal(scratch.home.read(INDEX_FILE), "This is not a database.");
});

standInTest("Desktop's index is looked for where the profile has ZCode's data", {}, async ({ t, scratch }) => {
  const moved = new Directory(scratch.home.pathOf("moved"));
  scratch.reeveHome.write({ "config.toml": `agents.zcode.env.ZCODE_DATA_BASE_DIR = '${moved.path}'` });
  const bridge = await connectBridge(t, scratch);

  const { summary } = (await bridge.call("zcode_doctor")).checks.find(({ name }) => name === "desktop_index");
  assert.ok(summary.startsWith(moved.pathOf(INDEX_FILE)), summary);
});
