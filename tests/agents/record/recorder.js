// Keeps a task's recording as a fixture for tests/product/replay.rs.

import assert from "node:assert/strict";
import { dirname } from "node:path";
import { getStagedDirectory } from "../harness/scratch.js";

/** @typedef {{ scratch: import("../harness/scratch.js").Scratch, reeve: import("../harness/reeve.js").Reeve }} Context */

const RECORDING = "recording.jsonl";
const MAX_BYTES = 100_000;

/** The option of `reeve run` that makes the recording for `keep`. @param {Context} context */
export const recordOption = ({ scratch }) => `--record=${scratch.temp.pathOf(RECORDING)}`;

/**
 * Runs a task in the foreground, keeps its recording, and gives the task.
 * @param {import("node:test").TestContext} t
 * @param {string} name AGENT-SCENARIO.
 * @param {Context} context
 * @param {string[]} args For `reeve run`.
 */
export async function record(t, name, context, ...args) {
  const task = await context.reeve.json("run", recordOption(context), ...args);
  await keep(t, name, context);
  return task;
}

/**
 * Keeps the recording of a task that has ended, with `/scratch` for the path of this run.
 * @param {import("node:test").TestContext} t
 * @param {string} name
 * @param {Context} context
 * @param {Record<string, string>} [files] What the adapter reads, by path in the home directory.
 */
export async function keep(t, name, { scratch, reeve }, files = {}) {
  const root = dirname(scratch.home.path);
  // Agents also name directories after the project's path, with dashes for its slashes.
  const text = scratch.temp
    .read(RECORDING)
    .replaceAll(root, "/scratch")
    .replaceAll(root.replaceAll("/", "-"), "-scratch")
    .replaceAll("/srv/", "/opt/")
    .replaceAll(/^.*available_commands_update.*$/gm, withoutCommands);
  assert.ok(text.length < MAX_BYTES, `${name} has ${text.length} bytes`);

  const { adapter } = JSON.parse(text.slice(0, text.indexOf("\n")));
  const [kept, path] = [getStagedDirectory("TEST_SCRATCH"), `recordings/${adapter}/${name}.jsonl`];
  kept.write({ [path]: text });
  for (const [file, content] of Object.entries(files)) {
    kept.write({ [`recordings/${adapter}/${name}.files/scratch/home/${file}`]: content });
  }
  const { code, stdout, stderr } = await reeve.exec("plugin", "test", adapter, kept.pathOf(path));
  // It is kept all the same, since it is what shows the fault.
  if (code !== 0) t.diagnostic(`${name} fails \`plugin test\`:\n${stdout}${stderr}`);
}

/** No adapter reads the list of slash commands, which can be half of a recording. @param {string} line */
function withoutCommands(line) {
  const emptied = (/** @type {string} */ frame) =>
    JSON.stringify(JSON.parse(frame), (key, value) => (key === "availableCommands" ? [] : value));
  return JSON.stringify(JSON.parse(line), (key, value) => (key === "frame" ? emptied(value) : value));
}
