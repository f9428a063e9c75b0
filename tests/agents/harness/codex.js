// Real codex-acp: how to point it at the scripted model, and the steps that make it use its tools.

import { responsesApi } from "./responses-api.js";

/** @type {import("./setup.js").Agent} */
export const codex = {
  profile: "codex",
  api: responsesApi,

  // The model's name decides which tools Codex offers, so it must be one that Codex knows.
  homeFiles: (modelUrl) => ({
    ".codex/config.toml": `
      model = "gpt-5.5"
      model_provider = "scripted"
      check_for_update_on_startup = false
      analytics.enabled = false
      features = { plugins = false, apps = false }

      [model_providers.scripted]
      name = "scripted"
      base_url = "${modelUrl}/v1"
      wire_api = "responses"
      request_max_retries = 0
      stream_max_retries = 0
    `,
  }),
};

/** @param {string[]} lines */
const patch = (...lines) => ({
  tool: "apply_patch",
  input: ["*** Begin Patch", ...lines, "*** End Patch\n"].join("\n"),
});

/**
 * @param {string} path
 * @param {string} line
 */
export const addFile = (path, line) => patch(`*** Add File: ${path}`, `+${line}`);

/**
 * @param {string} path
 * @param {string} from
 * @param {string} to
 */
export const replaceLine = (path, from, to) => patch(`*** Update File: ${path}`, "@@", `-${from}`, `+${to}`);

/** A command that Codex runs unasked, in its own sandbox. @param {string} cmd */
export const command = (cmd) => ({ tool: "exec_command", input: { cmd, yield_time_ms: 30_000 } });

/** A command that Codex asks for, and then runs outside its own sandbox. @param {string} cmd */
export function escalatedCommand(cmd) {
  const { tool, input } = command(cmd);
  return { tool, input: { ...input, sandbox_permissions: "require_escalated", justification: "The test needs it." } };
}
