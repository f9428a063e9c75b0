// A test with the stand-in for ZCode installed in its scratch home.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { waitForExit } from "../harness/processes.js";
import { Reeve } from "../harness/reeve.js";
import { Scratch } from "../harness/scratch.js";
import { API_KEY_PROVIDER, installStandalone, SECRETS } from "./installation.js";
import { Rig } from "./runtime/rig.js";

/**
 * @typedef {object} Options
 * @property {import("./installation.js").SignIn} [signIn]
 * @property {Partial<import("./runtime/rig.js").Settings>} [settings]
 * @property {boolean} [installed] Whether the standalone runtime is.
 * @property {string} [config] Reeve's.
 */

/**
 * @param {Scratch} scratch
 * @param {Options} [options]
 */
export function installStandIn(scratch, { signIn = API_KEY_PROVIDER, settings, installed = true } = {}) {
  const standIn = new Rig(scratch.home.path);
  standIn.install({ version: "4.0.0", planKey: SECRETS.planKey, storedSecret: SECRETS.storedSecret, ...settings });
  if (installed) installStandalone(scratch.home, standIn.settings.version);
  scratch.home.write(signIn.files);
  Object.assign(scratch.env, signIn.env);
  return standIn;
}

/** @param {Options} options */
export function setUpStandIn(options) {
  const scratch = new Scratch({ "greeting.txt": "hello\n" });
  const standIn = installStandIn(scratch, options);
  scratch.reeveHome.write({ "config.toml": options.config ?? "" });
  return { scratch, workspace: scratch.workspace, standIn, reeve: new Reeve(scratch) };
}

/**
 * Whatever its body asserts, such a test also fails if the stand-in saw a violation of the protocol, or if a secret is in
 * any file of Reeve's home: its database, events, logs and caches.
 * @param {string} name
 * @param {Options} options
 * @param {(context: ReturnType<typeof setUpStandIn> & { t: import("node:test").TestContext }) => Promise<void>} body
 */
export function standInTest(name, options, body) {
  test(name, async (t) => {
    const context = setUpStandIn(options);
    const { scratch, standIn, reeve } = context;
    try {
      await body({ ...context, t });
    } finally {
      // The service closes its database after it has answered the request to stop.
      const service = await reeve.servicePid();
      await reeve.stopService();
      if (service) await waitForExit(service);
      assert.deepEqual(standIn.noted("violation"), []);
    }
    for (const entry of readdirSync(scratch.reeveHome.path, { recursive: true, withFileTypes: true })) {
      const path = join(entry.parentPath, entry.name);
      if (entry.isFile()) assertNoSecret(readFileSync(path), path);
    }
  });
}

/**
 * @param {string | Buffer} content
 * @param {string} where
 */
export function assertNoSecret(content, where) {
  for (const [name, secret] of Object.entries(SECRETS)) assert.ok(!content.includes(secret), `${name} is in ${where}`);
}
