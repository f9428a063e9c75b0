// The bundle's pipe.js with children that misbehave, and a stand-in for dsh's plugin context. An exception or a rejection
// that escapes, which would end dsh, fails these tests.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Reeve } from "./harness/reeve.js";
import { Scratch } from "./harness/scratch.js";

const scratch = new Scratch({ "greeting.txt": "hello\n" });
await new Reeve(scratch).ok("setup", "dsh", "--directory", "bundle");
const { Pipe } = await import(scratch.workspace.pathOf("bundle/pipe.js"));

function open(t, binary, ...args) {
  const warnings = [];
  // The pipe's own timers keep no process alive.
  const alive = setInterval(() => {}, 1000);
  t.after(() => clearInterval(alive));
  const ctx = { effect: (start) => t.after(start()), logger: { warn: (_, problem) => warnings.push(String(problem)) } };
  const pipe = new Pipe(ctx, binary, args, scratch.env);
  return { pipe, warnings, next: (method) => new Promise((resolve) => pipe.on(method, resolve)) };
}

test("a binary that cannot start is given up as lost", async (t) => {
  for (const binary of ["/absent/reeve", scratch.workspace.pathOf("greeting.txt/reeve")]) {
    const { pipe, warnings, next } = open(t, binary);
    assert.equal(await pipe.request("question", {}), undefined);
    while (!pipe.isLost) await next("down");
    assert.equal(pipe.send("event", {}), false);
    assert.match(warnings.join(), /ENOENT|ENOTDIR/);
  }
});

test("a child that reads nothing costs a timeout and a bounded queue", async (t) => {
  const { pipe } = open(t, "sleep", "600");
  assert.equal(await pipe.request("question", {}, 20), undefined);
  const sent = Array.from({ length: 100 }, () => pipe.send("event", "x".repeat(100_000))).filter(Boolean);
  assert.ok(sent.length > 0 && sent.length < 20, `${sent.length} were queued`);
});

test("a pipe that had to drop a message says when it has room again", async (t) => {
  const { pipe, next } = open(t, "cat");
  assert.deepEqual([pipe.send("event", "x".repeat(4 << 20)), pipe.send("echo", "first")], [true, false]);

  await next("drained");
  pipe.send("echo", "second");

  assert.equal(await next("echo"), "second");
});

test("a child's nonsense, a failing handler and a message that is no JSON are only logged", async (t) => {
  const { pipe, warnings, next } = open(t, "sh", "-c", `echo '{'; echo null; echo '{"method":"up"}'; cat`);
  pipe.on("up", () => Promise.reject(new Error("rejected")));
  pipe.on("up", () => assert.fail("thrown"));
  assert.equal(pipe.send("event", 1n), false);
  pipe.send("echo", "half a pair: \ud83d");

  assert.equal(await next("echo"), "half a pair: \ufffd");
  await new Promise(setImmediate);
  assert.equal(warnings.length, 5, warnings.join("\n"));
});

test("a message arrives whole, however long, and with Unicode's line separators in it", async (t) => {
  const { pipe, next } = open(t, "cat");
  const text = `one\u2028two\u2029${"中".repeat(100_000)}`;
  pipe.send("echo", text);

  assert.ok((await next("echo")) === text, "the message was altered");
});

test("a request ends with its child, and the next child serves", async (t) => {
  const script = `echo '{"method":"up"}'; read line; case $line in *second*) echo '{"method":"reply","id":2,"params":"yes"}'; cat;; esac`;
  const { pipe, next } = open(t, "sh", "-c", script);
  assert.equal(await pipe.request("first", {}, 600_000), undefined);
  assert.equal(pipe.isUp, false);
  await next("up");
  assert.equal(await pipe.request("second", {}), "yes");
});
