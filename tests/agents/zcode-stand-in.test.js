// The stand-in's own strictness. Without it, the other ZCode tests would pass for a client that ZCode refuses.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { setUpStandIn } from "./zcode/setup.js";

const PREFERENCES = { nativeSearchEnhancementsEnabled: false, askUserQuestionAutoResolutionEnabled: false };

/** Starts the stand-in, and gives a function that sends it a message and waits for the response. */
function start(t, { version = "4.0.0", preferences = PREFERENCES } = {}) {
  const { scratch, standIn } = setUpStandIn({ settings: { version } });
  const child = spawn(scratch.home.pathOf(".local/bin/zcode"), ["app-server", "--stdio"], scratch.spawnOptions);
  t.after(() => child.kill());

  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const write = (message) => child.stdin.write(`${JSON.stringify(message)}\n`);
  async function send(message) {
    write(message);
    for (;;) {
      const { id, method, ...response } = JSON.parse((await lines.next()).value);
      if (!method) return response;
      if (method === "session/requestRuntimePreferences") write({ id, result: preferences });
      else if (id) write({ id, error: { code: -32601, message: "unknown" } });
    }
  }
  const workspace = { workspacePath: scratch.workspace.path, workspaceKey: scratch.workspace.path };
  const create = (params) => send({ id: 1, method: "session/create", params: { workspace, ...params } });
  return { standIn, send, create };
}

test("refuses and records unknown keys, nulls and unknown methods", async (t) => {
  const { standIn, send, create } = start(t);

  const responses = [
    await send({ jsonrpc: "2.0", id: 1, method: "session/close", params: { sessionId: "s" } }),
    await send({ id: 1, method: "initialize", params: {} }),
    await create({ surprise: true }),
    await create({ mode: null }),
    await create({ model: { providerId: "local", modelId: "GLM-local", level: "low" } }),
  ];

  assert.deepEqual(
    responses.map(({ error }) => error.code),
    [-32600, -32601, -32602, -32602, -32602],
  );
  assert.equal(standIn.noted("violation").length, responses.length);
  assert.ok((await create()).result);
});

test("an unknown key in a reply fails the operation behind it", async (t) => {
  const { standIn, create } = start(t, { preferences: { ...PREFERENCES, surprise: true } });

  assert.match((await create()).error.message, /surprise/);
  assert.equal(standIn.noted("violation").length, 1);
});

test("only 4.0 takes the preference for background agents", async (t) => {
  const preferences = { ...PREFERENCES, agentAlwaysBackgroundEnabled: false };

  assert.ok((await start(t, { preferences }).create()).result);
  assert.match((await start(t, { preferences, version: "3.18.0" }).create()).error.message, /agentAlwaysBackground/);
});

test("a busy session refuses a second prompt", async (t) => {
  const { standIn, send, create } = start(t);
  standIn.script([{ text: "Done." }]);
  const { sessionId } = (await create()).result.session;
  const prompt = () => send({ id: 2, method: "session/send", params: { sessionId, content: "Go." } });

  assert.equal((await prompt()).result.accepted, true);
  assert.equal((await prompt()).error.code, -32010);
});
