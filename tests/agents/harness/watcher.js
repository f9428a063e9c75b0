// The official MCP SDK's client, connected to the endpoint at which dsh is watched.

import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

/**
 * Resolves once its stream of notifications is open.
 * @param {import("node:test").TestContext} t Closes the client when the test ends.
 * @param {string} configuration As `reeve setup` prints it.
 */
export async function connectWatcher(t, configuration) {
  const { url, headers } = JSON.parse(configuration).mcpServers.dsh;
  const client = new Client({ name: "reeve-tests", version: "0" });
  const events = new EventEmitter();
  /** @type {{ name: string, params: any }[]} */
  const notifications = [];
  client.fallbackNotificationHandler = async ({ method, params }) => {
    events.emit("notification", notifications.push({ name: method.replace("notifications/dsh/", ""), params }));
  };

  const listening = once(events, "listening");
  /** @type {typeof fetch} */
  const spy = async (input, init) => {
    const response = await fetch(input, init);
    if (init?.method === "GET" && response.ok) events.emit("listening");
    return response;
  };
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers }, fetch: spy }));
  t.after(() => client.close());
  await listening;

  /** The `params` of each notification of this name so far. @param {string} name */
  const all = (name) => notifications.filter((each) => each.name === name).map(({ params }) => params);

  return {
    all,

    /**
     * Resolves once there has been such a notification.
     * @param {string} name
     * @param {(params: any) => boolean} matches
     */
    async notified(name, matches = () => true) {
      while (!all(name).some(matches)) await once(events, "notification");
      return all(name).find(matches);
    },

    /**
     * @param {string} tool Without its `dsh_`.
     * @param {Record<string, unknown>} args
     */
    async call(tool, args = {}) {
      const { isError, content } = /** @type {any} */ (await client.callTool({ name: `dsh_${tool}`, arguments: args }));
      assert.ok(!isError, content[0].text);
      return JSON.parse(content[0].text);
    },
  };
}
