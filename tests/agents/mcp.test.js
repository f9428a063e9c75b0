// Tasks from the official MCP SDK's client, done by real codex-acp.

import assert from "node:assert/strict";
import { test } from "node:test";
import { addFile, codex, replaceLine } from "./harness/codex.js";
import { connectMcp } from "./harness/mcp.js";
import { waitForExit } from "./harness/processes.js";
import { setUp } from "./harness/setup.js";
import { assertTask } from "./harness/task.js";

test("a whole task takes two calls, and the text alone tells the result", async (t) => {
  const { scratch, model } = await setUp(t, codex);
  model.script(replaceLine("greeting.txt", "hello", "hello world"), { text: "The world is greeted." });
  const mcp = await connectMcp(t, scratch);

  const id = await mcp.start({ agent: "codex", prompt: "Greet the world.", checks: ["grep -q world greeting.txt"] });
  const { task, text } = await mcp.wait(id);

  assertTask(task, {
    id,
    status: "completed",
    reply: "The world is greeted.",
    changes: [{ path: "greeting.txt", kind: "modified" }],
    checks: [{ exit_code: 0 }],
  });
  for (const fact of [id, "completed", "greeting.txt", "grep -q world", "The world is greeted."]) {
    assert.ok(text.includes(fact), `"${fact}" is missing from:\n${text}`);
  }
  assert.equal(mcp.client.getServerVersion().name, "reeve");
});

test("the client allows one pending request and refuses the next", async (t) => {
  const { scratch, model } = await setUp(t, codex);
  model.script(addFile("wanted.txt", "yes"), addFile("unwanted.txt", "no"), { text: "One of two." });
  const mcp = await connectMcp(t, scratch);
  const id = await mcp.start({ prompt: "Add two files.", approval: "ask-before-edits" });

  for (const [file, answer] of [
    ["wanted.txt", "allow"],
    ["unwanted.txt", "deny"],
  ]) {
    const { task, text } = await mcp.wait(id);
    assertTask(task, { status: "running", pending: [{}] });
    assert.ok(text.includes(file) && text.includes("task_reply"), text);
    await mcp.call("task_reply", { id, request: task.pending[0].id, answer });
  }

  assertTask((await mcp.wait(id)).task, { status: "completed", changes: [{ path: "wanted.txt" }], denied: [{}] });
});

test("the client cannot loosen the user's approval mode", async (t) => {
  const { scratch, reeve } = await setUp(t, codex, { config: 'approval = "ask-before-edits"' });
  const mcp = await connectMcp(t, scratch);

  const refusal = await mcp.attempt("task_start", {
    workspace: scratch.workspace.path,
    prompt: "Go.",
    approval: "allow",
  });

  assert.ok(refusal.isError, refusal.text);
  assert.match(refusal.text, /ask-before-edits/);
  assert.deepEqual(await reeve.json("list"), []);
});

test("a task outlives an abandoned wait and a killed server, and another server has its result", async (t) => {
  const { scratch, model } = await setUp(t, codex);
  const heldBack = Promise.withResolvers();
  model.script(heldBack.promise);
  const first = await connectMcp(t, scratch);
  const id = await first.start({ prompt: "Think it over." });

  const patience = new AbortController();
  const wait = first.client.callTool({ name: "task_wait", arguments: { ids: [id] } }, undefined, {
    signal: patience.signal,
  });
  await model.waitForRequests(1);
  patience.abort();
  await assert.rejects(wait, /aborted/);
  await first.client.ping();

  const server = first.transport.pid;
  process.kill(server, "SIGKILL");
  await waitForExit(server);
  heldBack.resolve({ text: "Thought over." });

  const second = await connectMcp(t, scratch);
  assertTask((await second.wait(id)).task, { status: "completed", reply: "Thought over." });
});
