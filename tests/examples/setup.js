// Real Codex behind the example adapter, set up as the examples' README says.

import { codex } from "../agents/harness/codex.js";
import { Directory } from "../agents/harness/scratch.js";
import { setUp } from "../agents/harness/setup.js";

if (!process.env.EXAMPLES) throw new Error("EXAMPLES is not set. Use tests/examples/run.");
/** A copy of examples/ in which all has been built. */
export const examples = new Directory(process.env.EXAMPLES);

/**
 * @param {import("node:test").TestContext} t
 * @param {string} component
 * @param {{ files?: Record<string, string>, config?: string }} [options]
 */
export async function setUpCodexExec(t, component, { config = "", ...options } = {}) {
  const profile = examples.read("codex-exec/profile.toml");
  const environment = await setUp(
    t,
    { ...codex, profile: "codex-exec" },
    { ...options, config: `${profile}\n${config}` },
  );
  await environment.reeve.ok("plugin", "install", component);
  return environment;
}
