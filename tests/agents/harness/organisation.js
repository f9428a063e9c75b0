// The organisation's file. Reeve reads it as /etc/reeve/policy.toml, which here is a mount of a staged directory.

import { chmodSync, rmSync } from "node:fs";
import { getStagedDirectory } from "./scratch.js";

/**
 * Binds every service in the namespace until the test ends.
 * @param {import("node:test").TestContext} t
 * @param {string} toml
 */
export function installPolicy(t, toml, mode = 0o644) {
  const organisation = getStagedDirectory("TEST_ORGANISATION");
  const path = organisation.pathOf("policy.toml");
  organisation.write({ [path]: toml });
  chmodSync(path, mode);
  t.after(() => rmSync(path, { force: true }));
}
