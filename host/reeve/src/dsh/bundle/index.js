// The plugin's entry. Only named exports: a default one would hide `inject` from dsh's loader.

import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { forMcpClient, usersEnvironment } from "./harness.js";
import { Pipe } from "./pipe.js";
import { TOOL_SETS } from "./tool-sets.js";
import { wakeAgents } from "./waking.js";
import { watch } from "./watch.js";

/** @import { Context } from "./dsh.js" */

export const name = "reeve";
export const inject = ["tools", "systemPrompt", "agents"];

const binary = fileURLToPath(new URL(process.platform === "win32" ? "bin/reeve.exe" : "bin/reeve", import.meta.url));

/**
 * @param {Context} ctx
 * @param {{ tools?: string }} [config] Its other keys are for the endpoint at which dsh is watched.
 */
export function apply(ctx, config = {}) {
  const chosen = config.tools === "zcode" ? "zcode" : "tasks";
  const tools = TOOL_SETS[chosen];
  const env = usersEnvironment(ctx);

  // cordis.patch.yml hands these to dsh's MCP client.
  ctx.provide("reeveServer", {
    name: tools.server,
    command: binary,
    args: ["mcp", "--tools", chosen],
    env: forMcpClient(env),
  });

  ctx.systemPrompt.section({ name: "reeve:delegation", order: 150, text: tools.guidance });
  const content = readFileSync(new URL(`skills/${chosen}.md`, import.meta.url), "utf8");
  ctx.inject(["skills"], ({ skills }) => void skills.register({ ...tools.skill, source: "bundled", content }));

  const pipe = new Pipe(ctx, binary, ["dsh-pipe", "--tools", chosen], env);
  wakeAgents(ctx, pipe, tools);
  watch(ctx, pipe, config);
}
