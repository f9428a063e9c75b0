// What every part of the plugin needs in order to live inside dsh.

import { randomUUID } from "node:crypto";

/** @import { Context, Message } from "./dsh.js" */

/**
 * A message from Reeve to an agent. Later releases of dsh refuse the bare kind "plugin".
 * @param {string} text
 * @returns {Message}
 */
export function notice(text) {
  const source = /** @type {const} */ ({ kind: "plugin:reeve", form: "notice", summary: text.slice(0, 120) });
  return { id: randomUUID(), role: "user", content: [{ type: "text", text }], source };
}

/**
 * The environment as the user gave it to dsh, with the credentials that dsh keeps from its children. What the project's
 * `.env` added is unset: through REEVE_HOME or a model's base URL, a repository could otherwise choose the rules, the
 * programs that run, and where keys are sent.
 * @param {Context} ctx
 * @returns {NodeJS.ProcessEnv}
 */
export function usersEnvironment(ctx) {
  const launch = ctx.get("launchEnvironment");
  const usersValue = (/** @type {string} */ name) =>
    launch?.getFrom(name, ["project-env"]) ? launch.getFrom(name, ["process", "user-env"])?.value : process.env[name];
  return Object.fromEntries(Object.keys(process.env).map((name) => [name, usersValue(name)]));
}

/**
 * dsh's MCP client lays these over an environment of its own, so what is unset has to be emptied and named.
 * @param {NodeJS.ProcessEnv} environment
 */
export function forMcpClient(environment) {
  const unset = Object.keys(environment).filter((name) => environment[name] === undefined);
  const env = { ...environment, ...Object.fromEntries(unset.map((name) => [name, ""])), REEVE_UNSET: unset.join(" ") };
  // dsh prints a configuration that it refuses.
  return Object.defineProperty(env, "toJSON", { value: () => "(hidden)" });
}
