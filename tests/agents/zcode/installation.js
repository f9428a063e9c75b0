// Lays the stand-in out on disk as ZCode's installers do, with the provider files of each way to sign in.

import { chmodSync, symlinkSync } from "node:fs";

/** @typedef {import("../harness/scratch.js").Directory} Directory */

/** None of these may be found in anything that Reeve prints or keeps. */
export const SECRETS = {
  providerKey: "provider-key-5c1f0e7a9b3d",
  planKey: "plan-key-8d24b6f1c07e",
  revokedKey: "revoked-key-31a97e5d4c68",
  storedSecret: "enc:v2:login-token-e6b09f2a7d15",
};

export const PLAN = "account:zai-individual-coding-plan";

/** In the home directory. */
export const TABLE_FILE = ".zcode/runtime/current/agent/provider/zcode-builtin.json";
export const PERSONAL_FILE = ".zcode/v2/provider_config.json";

const json = JSON.stringify;

/**
 * @param {string} accountType
 * @param {string} mode
 */
const account = (accountType, mode) => ({
  providerId: `account:${accountType}-${mode}`,
  config: { builtinModelIds: ["GLM-5.3", "GLM-5.3-Flash"], access: { type: "zhipu-account", accountType, mode } },
});

const BUILTIN_TABLE = json({
  revision: 42,
  config: {
    providerConfigRules: {
      providerRules: [
        account("zai", "individual-coding-plan"),
        account("zai", "start-plan"),
        account("bigmodel", "individual-coding-plan"),
      ],
    },
  },
});

const RUNTIME = `import(${json(import.meta.resolve("./runtime/main.js"))}).then(({ main }) => main(__filename));\n`;

/**
 * The makers' standalone command.
 * @param {Directory} home
 * @param {string} version
 */
export function installStandalone(home, version) {
  const root = ".zcode/runtime";
  const release = `${root}/releases/${version}`;
  home.write({
    [`${release}/package.json`]: json({ version }),
    [`${release}/agent/zcode.cjs`]: RUNTIME,
    [`${release}/agent/provider/zcode-builtin.json`]: BUILTIN_TABLE,
    [`${release}/bin/zcode.mjs`]: 'import "../agent/zcode.cjs";\n',
    ".local/bin/zcode": `#!/bin/sh\nexec node '${home.pathOf(root)}/current/bin/zcode.mjs' "$@"\n`,
  });
  symlinkSync(`releases/${version}`, home.pathOf(`${root}/current`));
  chmodSync(home.pathOf(".local/bin/zcode"), 0o755);
}

/**
 * Desktop's copy, which cannot find its provider table unless it is told where it is.
 * @param {Directory} parent
 */
export function installDesktop(parent) {
  const script = parent.pathOf("ZCode/resources/glm/zcode.cjs");
  const table = parent.pathOf("ZCode/resources/config/provider/zcode-builtin.json");
  parent.write({ [script]: RUNTIME, [table]: BUILTIN_TABLE });
  return { script, table };
}

/**
 * @param {object[]} providerRules
 * @param {object} [defaultModelSelection]
 */
const personalFile = (providerRules, defaultModelSelection) => ({
  [PERSONAL_FILE]: json({
    schemaVersion: 1,
    config: { providerConfigRules: { providerRules }, defaultModelSelection },
  }),
});

const LOCAL_PROVIDER = {
  providerId: "local",
  providerName: "Local",
  enabled: true,
  config: {
    group: "standard-personal",
    access: { type: "api-key", apiKey: SECRETS.providerKey },
    api: { type: "openai-chat-completions", baseUrl: "http://provider.invalid/v1" },
    personalModelIds: ["vendor/plain", "GLM-local"],
  },
};

/** @typedef {{ files: Record<string, string>, env?: Record<string, string> }} SignIn */

/**
 * A plan's key in the plain file that older Desktops wrote.
 * @param {string} apiKey
 * @returns {SignIn}
 */
export const keyInConfig = (apiKey = SECRETS.planKey) => ({
  files: {
    ...personalFile([]),
    ".zcode/v2/config.json": json({ provider: { "builtin:zai-coding-plan": { enabled: true, options: { apiKey } } } }),
  },
});

/**
 * A provider for a local model, which takes any key.
 * @param {string} providerId
 * @param {string} apiKey
 * @returns {SignIn}
 */
export const localModel = (providerId, apiKey) => ({
  files: personalFile([
    { ...LOCAL_PROVIDER, providerId, config: { ...LOCAL_PROVIDER.config, access: { type: "api-key", apiKey } } },
  ]),
});

/**
 * ZCode's saved default says whose key it is.
 * @param {string} apiKey
 * @returns {SignIn}
 */
export const keyInVariable = (apiKey = SECRETS.planKey) => ({
  files: personalFile([], { providerId: PLAN, modelId: "GLM-5.3" }),
  env: { ZCODE_API_KEY: apiKey },
});

/** @type {SignIn} */
export const API_KEY_PROVIDER = {
  files: personalFile([LOCAL_PROVIDER], { providerId: "local", modelId: "GLM-local" }),
};

/** A browser sign-in, which leaves no key that a client could use. @type {SignIn} */
export const LOGIN_ONLY = {
  files: { ...personalFile([]), ".zcode/v2/credentials.json": json({ "oauth:zai": SECRETS.storedSecret }) },
};

/** @type {SignIn} */
export const SIGNED_OUT = { files: personalFile([]) };
