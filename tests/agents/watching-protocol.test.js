// The endpoint of `reeve demo --watch`, before a careless client and before MCP's own conformance suite.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { after, test } from "node:test";
import { promisify } from "node:util";
import { Reeve } from "./harness/reeve.js";
import { Scratch } from "./harness/scratch.js";
import { connectWatcher } from "./harness/watcher.js";

const scratch = new Scratch({ "greeting.txt": "hello\n" });
scratch.home.write({ ".dsh-mcp-bridge/config.json": JSON.stringify({ port: 0, token: "" }) });
const demo = spawn("reeve", ["demo", "--watch"], { ...scratch.spawnOptions, stdio: ["ignore", "pipe", "ignore"] });
after(async () => {
  if (demo.kill()) await once(demo, "exit");
  await new Reeve(scratch).stopService();
});
let configuration = "";
for await (const line of createInterface(demo.stdout)) {
  configuration += line;
  if (line === "}") break;
}
const { url } = JSON.parse(configuration).mcpServers.dsh;

// It has the habits of dsh-as-mcp-server's own test client: an id on `initialized`, no version header, and one id for all.
test("a careless client passes the 13 checks", async () => {
  const headers = { "content-type": "application/json", accept: "application/json, text/event-stream" };
  const id = Date.now();
  const post = async (method, params) => {
    const body = JSON.stringify({ jsonrpc: "2.0", id, method, params });
    const response = await fetch(url, { method: "POST", headers, body });
    assert.equal(response.status, 200, method);
    headers["mcp-session-id"] ??= response.headers.get("mcp-session-id");
    const reply = JSON.parse((await response.text()).replace(/^(event:.*|data:)/gm, ""));
    assert.equal(reply.id, id);
    return reply.result;
  };
  const call = async (tool, args = {}) =>
    JSON.parse((await post("tools/call", { name: `dsh_${tool}`, arguments: args })).content[0].text);

  const clientInfo = { name: "careless", version: "0" };
  assert.ok((await post("initialize", { protocolVersion: "2024-11-05", capabilities: {}, clientInfo })).serverInfo);
  await post("notifications/initialized", {});
  const names = "get_status get_intent set_intent lock_acquire lock_release lock_status inject_alert review_request";
  assert.equal((await post("tools/list")).tools.map(({ name }) => name.replace("dsh_", "")).join(" "), names);
  assert.equal((await call("get_status")).status, "working");

  const set = await call("set_intent", { text: "修复登录", by: "test-client" });
  assert.deepEqual([set.ok, set.intent.text], [true, "修复登录"]);
  assert.equal((await call("get_intent")).intent.by, "test-client");

  const taken = await call("lock_acquire", { owner: "mcp-client", ttlMs: 60000 });
  assert.deepEqual([taken.ok, taken.lock.owner], [true, "mcp-client"]);
  assert.equal((await call("lock_acquire", { owner: "other" })).ok, false);
  assert.equal((await call("lock_status")).held, true);
  assert.equal((await call("lock_release", { owner: "mcp-client" })).ok, true);
  assert.equal((await call("lock_status")).held, false);

  const alerted = await call("inject_alert", { message: "注意", severity: "warning" });
  assert.ok(alerted.ok && alerted.queued >= 1);
  const asked = await call("review_request", { title: "Look", targets: ["D:\\absent\\a.js"], standards: ["Tidy"] });
  assert.ok(asked.ok && asked.manifest.id);

  const stream = Readable.fromWeb((await fetch(url, { headers })).body);
  await call("set_intent", { text: "The second" });
  let first;
  for await (const line of createInterface(stream)) {
    first = line.includes("notifications/dsh/intent") && JSON.parse(line.replace("data:", ""));
    if (first) break;
  }
  stream.destroy();
  assert.equal(first.params.text, "The second");
});

// The others call for capabilities that this server does not declare, or for the suite's own tools.
for (const scenario of [
  "server-initialize",
  "ping",
  "tools-list",
  "server-sse-multiple-streams",
  "dns-rebinding-protection",
]) {
  test(`conformance: ${scenario}`, async () => {
    const args = ["server", "--url", url, "--scenario", scenario];
    const { stdout } = await promisify(execFile)("conformance", args, scratch.spawnOptions);
    assert.match(stdout, /Passed: ([1-9]\d*)\/\1, 0 failed, 0 warnings/);
  });
}

test("the demo's script thinks in throttled pieces, obeys the lock, and answers a review", async (t) => {
  const watcher = await connectWatcher(t, configuration);
  await watcher.notified("file");
  await watcher.call("lock_acquire", { owner: "editor" });
  await watcher.notified("tool", ({ isError }) => isError);
  await watcher.call("review_request", { id: "mine", title: "Look" });
  assert.match((await watcher.notified("review-done", ({ id }) => id === "mine")).result, /This is a script/);

  // A sentence takes several times the throttle, and is sent word by word.
  const pieces = watcher.all("thinking").filter(({ text }) => !/\. ?$/.test(text));
  assert.ok(pieces.length > 1);
  const gaps = pieces.slice(1).map(({ at }, n) => Date.parse(at) - Date.parse(pieces[n].at));
  assert.ok(Math.min(...gaps) >= 199, `${gaps}`);
});
