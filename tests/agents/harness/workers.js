// The real agents besides Codex: how to point each at the scripted model, and the steps that use its tools.

import { resolve } from "node:path";
import { chatApi } from "./chat-api.js";
import { geminiApi } from "./gemini-api.js";
import { messagesApi } from "./messages-api.js";
import { responsesApi } from "./responses-api.js";

/** @import { Output } from "./model.js" */

/**
 * @typedef {object} Tools Each takes a file's name in the workspace `root`.
 * @property {(root: string, name: string) => Output} read
 * @property {(root: string, name: string, content: string) => Output} write
 * @property {(root: string, name: string, from: string, to: string) => Output} replace
 * @property {(command: string) => Output} run
 */

/** @typedef {import("./setup.js").Agent & Tools} Worker */

/** @param {string} path */
const inTests = (path) => resolve(import.meta.dirname, "../..", path);

/** @type {Worker} */
export const claude = {
  profile: "claude",
  api: messagesApi,
  homeFiles: () => ({}),
  profileKeys: (modelUrl) => `
    env.ANTHROPIC_BASE_URL = "${modelUrl}"
    env.ANTHROPIC_API_KEY = "scripted"
    env.CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC = "1"
    env.CLAUDE_CODE_MAX_RETRIES = "0"
  `,
  read: (root, name) => ({ tool: "Read", input: { file_path: resolve(root, name) } }),
  write: (root, name, content) => ({ tool: "Write", input: { file_path: resolve(root, name), content } }),
  replace: (root, name, old_string, new_string) => ({
    tool: "Edit",
    input: { file_path: resolve(root, name), old_string, new_string },
  }),
  run: (command) => ({ tool: "Bash", input: { command } }),
};

/** @type {Worker} */
export const deepagents = {
  profile: "deepagents",
  api: responsesApi,
  homeFiles: () => ({}),
  // The script's own first line names the cache, which the tests cannot see.
  profileKeys: (modelUrl) => `
    command = ${JSON.stringify(["python", "reeve-deepagents"].map((name) => inTests(`agents/deepagents/.venv/bin/${name}`)))}
    env.OPENAI_BASE_URL = "${modelUrl}/v1"
    env.OPENAI_API_KEY = "scripted"
  `,
  read: (_, name) => ({ tool: "read_file", input: { file_path: `/${name}` } }),
  write: (_, name, content) => ({ tool: "write_file", input: { file_path: `/${name}`, content } }),
  replace: (_, name, old_string, new_string) => ({
    tool: "edit_file",
    input: { file_path: `/${name}`, old_string, new_string },
  }),
  run: (command) => ({ tool: "execute", input: { command } }),
};

/**
 * This release has no `acp` profile, so one is put together from its base and an early version of its ACP server.
 * @type {import("./setup.js").Agent}
 */
export const dsh = {
  profile: "dsh",
  api: chatApi,
  programs: inTests("agents/dsh/node_modules/.bin"),
  homeFiles() {
    const server = {
      id: "acp",
      name: inTests("agents/dsh/node_modules/@deepseek-ai/dsh-acp/lib/index.js"),
      inject: ["agentLoop"],
      config: { provider: "deepseek-official", model: "deepseek-v4-flash" },
    };
    return {
      ".dsh/profiles/acp/package.json": JSON.stringify({ dsh: { profile: { bundles: ["@deepseek-ai/dsh-base"] } } }),
      ".dsh/profiles/acp/cordis.patch.yml": JSON.stringify([{ id: "hmr", disabled: true }, { insert: [server] }]),
    };
  },
  profileKeys: (modelUrl) =>
    `env = { DEEPSEEK_BASE_URL = "${modelUrl}", DEEPSEEK_API_KEY = "scripted", DSH_TELEMETRY_DISABLED = "1" }`,
};

/** @type {Worker} */
export const gemini = {
  profile: "gemini",
  api: geminiApi,
  homeFiles: () => ({
    ".gemini/settings.json": JSON.stringify({
      security: { auth: { selectedType: "gemini-api-key" } },
      privacy: { usageStatisticsEnabled: false },
      general: { enableAutoUpdate: false },
      // Otherwise a model is asked which model to use.
      model: { name: "gemini-2.5-pro" },
    }),
  }),
  profileKeys: (modelUrl) => `env = { GOOGLE_GEMINI_BASE_URL = "${modelUrl}", GEMINI_API_KEY = "scripted" }`,
  read: (root, name) => ({ tool: "read_file", input: { file_path: resolve(root, name) } }),
  write: (root, name, content) => ({ tool: "write_file", input: { file_path: resolve(root, name), content } }),
  replace: (root, name, old_string, new_string) => ({
    tool: "replace",
    input: { file_path: resolve(root, name), instruction: "Replace it.", old_string, new_string },
  }),
  run: (command) => ({ tool: "run_shell_command", input: { command } }),
};

/** @type {Worker} */
export const opencode = {
  profile: "opencode",
  api: chatApi,
  // The install script, which is not run, would put this program in the place of the package's stub.
  programs: inTests(`node_modules/opencode-linux-${process.arch}/bin`),
  homeFiles: (modelUrl) => ({
    ".config/opencode/opencode.json": JSON.stringify({
      model: "scripted/model",
      enabled_providers: ["scripted"],
      share: "disabled",
      provider: {
        scripted: {
          npm: "@ai-sdk/openai-compatible",
          options: { baseURL: `${modelUrl}/v1`, apiKey: "scripted" },
          models: { model: {} },
        },
      },
    }),
  }),
  profileKeys: () => `
    env.OPENCODE_DISABLE_MODELS_FETCH = "1"
    env.OPENCODE_DISABLE_DEFAULT_PLUGINS = "1"
    env.OPENCODE_DISABLE_LSP_DOWNLOAD = "1"
  `,
  read: (root, name) => ({ tool: "read", input: { filePath: resolve(root, name) } }),
  write: (root, name, content) => ({ tool: "write", input: { filePath: resolve(root, name), content } }),
  replace: (root, name, oldString, newString) => ({
    tool: "edit",
    input: { filePath: resolve(root, name), oldString, newString },
  }),
  run: (command) => ({ tool: "bash", input: { command, description: "Runs it" } }),
};
