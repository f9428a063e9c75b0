// A dsh plugin that times `read` calls through dsh's own tool pipeline, before the agent's first step.

import { writeFileSync } from "node:fs";

export const inject = ["tools"];

/**
 * @param {any} ctx
 * @param {{ calls: number, results: string }} config
 */
export function apply(ctx, { calls, results }) {
  ctx.on("agent/pre-step", async (/** @type {any} */ { agent, signal }, /** @type {() => unknown} */ next) => {
    const read = (/** @type {string} */ path, /** @type {number} */ n) =>
      ctx.tools.execute({ callId: `call_${n}`, name: "read", arguments: { file_path: path }, agent, signal });
    const secretRefused = (await read("secret.txt", -1)).isError;
    const times = [];
    let failures = 0;
    for (let n = 0; n < calls; n++) {
      const start = performance.now();
      failures += Number((await read("greeting.txt", n)).isError);
      times.push(performance.now() - start);
    }
    writeFileSync(results, JSON.stringify({ secretRefused, failures, times }));
    return next();
  });
}
