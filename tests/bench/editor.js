// A bare client of `reeve acp`, which adds little of its own to what is timed.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

/**
 * `request` makes one request. Once a session is open, it is about that session.
 * @param {import("./environment.js").TestEnvironment} environment
 * @param {string[]} options
 */
export function connectEditor({ scratch, context }, ...options) {
  const frontEnd = spawn("reeve", ["acp", "--approval=auto", ...options], scratch.spawnOptions);
  context.after(() => frontEnd.stdin.end());
  const lines = createInterface(frontEnd.stdout)[Symbol.asyncIterator]();
  const place = { cwd: scratch.workspace.path, mcpServers: [], sessionId: undefined };

  const request = async (/** @type {string} */ method, params = {}) => {
    frontEnd.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: 0, method, params: { ...place, ...params } })}\n`);
    for (;;) {
      const { value: line = "{}" } = await lines.next();
      if (line.includes('"session/update"')) continue;
      const { result } = JSON.parse(line);
      assert.ok(result, `${method} gave ${line}`);
      place.sessionId ??= result.sessionId;
      return;
    }
  };
  return { request, pid: Number(frontEnd.pid) };
}

/** The parameters of `session/prompt`. @param {string} text */
export const prompt = (text) => ({ prompt: [{ type: "text", text }] });
