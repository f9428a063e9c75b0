// The models, the settings and the doctor of `reeve mcp --tools zcode`, against the stand-in.

import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { Directory } from "./harness/scratch.js";
import { assertTask } from "./harness/task.js";
import { connectBridge, findEventDetails, report, SETTINGS_FILE, TIME, words } from "./zcode/bridge.js";
import { installDesktop, keyInConfig, PLAN, SIGNED_OUT, TABLE_FILE } from "./zcode/installation.js";
import { standInTest } from "./zcode/setup.js";

standInTest("the catalog is cached until a provider file changes", {}, async ({ t, scratch, standIn }) => {
  const bridge = await connectBridge(t, scratch);
  const catalog = () => bridge.call("zcode_model_catalog", { workspace: scratch.workspace.path });

  const first = await catalog();
  assertTask(first, {
    workspace: scratch.workspace.path,
    current_model: { provider_id: "local", model_id: "GLM-local" },
    models: [
      { provider_id: "local", model_id: "vendor/plain", label: "vendor/plain" },
      { model_id: "GLM-local", reasoning_levels: [{ value: "low" }, { value: "high" }, { value: "max" }] },
    ],
    cache_status: "refreshed",
  });
  assert.match(first.cached_at, TIME);
  assertTask(await catalog(), { models: first.models, cache_status: "fresh", cached_at: first.cached_at });
  assert.equal(standIn.noted("start").length, 1);

  scratch.home.write(keyInConfig().files);
  assertTask(await catalog(), { models: [{ provider_id: PLAN }, { provider_id: PLAN }], cache_status: "refreshed" });
});

standInTest("the default model is set, used and cleared", {}, async ({ t, scratch, standIn }) => {
  standIn.script([report()]);
  const bridge = await connectBridge(t, scratch, { ZCODE_BRIDGE_MAX_CONCURRENT_WORKERS: 2, unknown: "kept" });
  const model = { provider_id: "local", model_id: "GLM-local", reasoning_level: "high" };
  const unset = { configured: false, model: null };

  assert.deepEqual(await bridge.call("zcode_default_model"), unset);
  assert.deepEqual(await bridge.call("zcode_set_default_model", model), { configured: true, model });
  assert.deepEqual(await bridge.call("zcode_default_model"), { configured: true, model });

  await bridge.submit();
  assertTask(findEventDetails(await bridge.events(), "model_selected"), { model_source: "user_default" });
  assertTask(standIn.noted("turn"), [{ model: "local/GLM-local", reasoningLevel: "high" }]);

  assert.deepEqual(await bridge.call("zcode_clear_default_model"), unset);
  assertTask(JSON.parse(scratch.home.read(SETTINGS_FILE)), { ZCODE_BRIDGE_DEFAULT_MODEL_ID: null, unknown: "kept" });
});

standInTest("the settings can name Desktop's runtime", { installed: false, signIn: keyInConfig() }, async (context) => {
  const { t, scratch, standIn } = context;
  standIn.script([report()]);
  const { script, table } = installDesktop(new Directory(scratch.home.pathOf("Apps")));
  const bridge = await connectBridge(t, scratch, {
    ZCODE_BRIDGE_NODE: process.execPath,
    ZCODE_BRIDGE_ZCODE_CJS: script,
    ZCODE_BUILTIN_PROVIDER_CONFIG_FILE: table,
  });

  await bridge.submit();

  assertTask(await bridge.result(), { status: "completed" });
  assertTask(standIn.noted("start"), [{ script }]);
});

/** The summaries of the checks that `zcode_doctor` fails. */
async function errorsOf(bridge) {
  const { checks } = await bridge.call("zcode_doctor");
  return Object.fromEntries(
    checks.filter(({ status }) => status === "error").map(({ name, summary }) => [name, summary]),
  );
}

standInTest("the doctor has the bridge's checks, and names what is missing", {}, async ({ t, scratch, standIn }) => {
  const bridge = await connectBridge(t, scratch);

  const { checked_at, checks } = await bridge.call("zcode_doctor");
  assert.match(checked_at, TIME);
  assert.deepEqual(
    checks.map(({ name }) => name),
    words(`node git execution_mode zcode_runtime provider_config runtime_node model task_data desktop_index app_server
           start_plan permission_roundtrip`),
  );
  assert.deepEqual(await errorsOf(bridge), {});
  assert.deepEqual(standIn.noted("request"), []);

  scratch.home.write(SIGNED_OUT.files);
  assert.match(Object.values(await errorsOf(bridge)).join(), /ZCODE_API_KEY/);

  rmSync(scratch.home.pathOf(TABLE_FILE));
  assert.match((await errorsOf(bridge)).provider_config, /zcode-builtin\.json/);

  rmSync(scratch.home.pathOf(".zcode/runtime"), { recursive: true });
  assert.match((await errorsOf(bridge)).zcode_runtime, /zcode\.cjs/);
  await bridge.submit();
  assertTask(await bridge.result(), { status: "failed", error_code: "runtime_not_found", exit_code: null });
});

standInTest("a wrong ZCODE_HOME is not passed over for another account", {}, async ({ t, scratch, standIn }) => {
  const bridge = await connectBridge(t, scratch, { ZCODE_HOME: scratch.home.pathOf("unmounted/.zcode") });
  await bridge.submit();

  assertTask(await bridge.result(), { status: "failed", error_code: "provider_config_missing" });
  assert.match((await errorsOf(bridge)).provider_config, /ZCODE_HOME/);
  assert.deepEqual(standIn.noted("start"), []);
});
