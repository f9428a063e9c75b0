// The official MCP SDK's client, connected to `reeve mcp`.

import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

/**
 * @param {import("node:test").TestContext} t Closes the client when the test ends.
 * @param {import("./scratch.js").Scratch} scratch
 * @param {string[]} options For `reeve mcp`.
 */
export async function connectMcp(t, scratch, ...options) {
  const client = new Client({ name: "reeve-tests", version: "0" });
  const transport = new StdioClientTransport({ command: "reeve", args: ["mcp", ...options], ...scratch.spawnOptions });
  await client.connect(transport);
  t.after(() => client.close());
  // From here on the client checks each result against the tool's output schema, if it has one.
  await client.listTools();

  /**
   * @param {string} name
   * @param {Record<string, unknown>} args
   */
  async function attempt(name, args) {
    const result = /** @type {any} */ (await client.callTool({ name, arguments: args }));
    const text = result.content.map((/** @type {{ text: string }} */ block) => block.text).join("\n");
    return { isError: result.isError === true, data: result.structuredContent, text };
  }

  /** Like `attempt`, for a call that must succeed. @type {typeof attempt} */
  async function call(name, args) {
    const result = await attempt(name, args);
    assert.ok(!result.isError, `${name} failed: ${result.text}`);
    return result;
  }

  return {
    client,
    transport,
    attempt,
    call,

    /** Starts a task in the scratch repository, and returns its id. @param {Record<string, unknown>} args */
    async start(args) {
      return (await call("task_start", { workspace: scratch.workspace.path, ...args })).data.id;
    },

    /** The task once it has ended or has a pending request, and the text that says so. @param {string} id */
    async wait(id) {
      const { data, text } = await call("task_wait", { ids: [id], timeout_s: 50 });
      return { task: data.tasks[0], text };
    },
  };
}
