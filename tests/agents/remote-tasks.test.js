// Tasks for a remote agent, which go the same way over either link. The agent is the scripted worker, behind the
// official SDK's server.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { on, once } from "node:events";
import { test } from "node:test";
import { TOKEN } from "./harness/remote.js";
import { assertTask } from "./harness/task.js";
import { assertFails, MIB, received, reeve, scratch, setUp, standIn, startWaiting } from "./remote/setup.js";

/** Resolves when a child's stream has said this. */
async function says(stream, text) {
  let said = "";
  for await (const [chunk] of on(stream, "data")) if ((said += chunk).includes(text)) return;
}

for (const scheme of ["ws", "http"]) {
  test(`${scheme}: rules answer requests in the remote directory, and the result says what was not seen`, async (t) => {
    const { server } = await setUp(t, scheme);

    const task = await reeve.json("run", "edit");

    assertTask(task, {
      status: "completed",
      reply: "Edited.",
      changes: [],
      denied: [{ rule: "outside" }],
      confinement: "none",
      unseen: ["changes", "network", "reads", "writes"],
      remote: { cwd: server.directory.path },
    });
    assert.match(task.notes.join(), /neither see its changes nor confine it/);
    assert.ok(server.directory.has("b.txt") && !server.directory.has("../outside.txt"));
    assert.equal(received()[1].params.cwd, server.directory.path);
    await server.agentsGone();
    for (const args of [["revert"], ["show", "--diff"]]) {
      const { code, stderr } = await reeve.exec(args[0], task.id, ...args.slice(1));
      assert.notEqual(code, 0);
      assert.match(stderr, /another machine/);
    }
  });

  test(`${scheme}: only a normal end of turn is success, with all of its text`, async (t) => {
    await setUp(t, scheme);

    assert.deepEqual(await reeve.ok("run", "trail"), "Head and tail.\n");
    assert.equal((await reeve.ok("run", "large")).trimEnd(), "中".repeat(MIB));
    assert.equal((await reeve.exec("run", "limit")).code, 1);
    await assertFails("policy_denied", /approval `deny`/, "--approval", "deny", "edit");
    await assertFails("protocol_error", /just once/, "--approval", "allow", "always");
    await assertFails("approval_needed", /touch made/, "command");
    assert.equal((await reeve.exec("run", "--timeout", "1s", "hang")).code, 124);
    const crashed = await assertFails("connection_lost", /continue the task/, "crash");
    assert.match(await reeve.ok("show", crashed.id, "--log"), /Last words/);
  });

  test(`${scheme}: a first signal cancels and waits, and a second forces`, async (t) => {
    const { server } = await setUp(t, scheme);
    for (const [prompt, signals, expected] of [
      ["hang", 1, 130],
      ["deaf", 2, 137],
    ]) {
      const run = reeve.spawn("run", prompt);
      const exited = once(run, "exit");
      await says(run.stdout, "Waiting.");
      run.kill("SIGINT");
      if (signals > 1) await says(run.stderr, "cancelling").then(() => run.kill("SIGINT"));

      assert.deepEqual(await exited, [expected, null]);
      await server.agentsGone();
      assert.equal(received().at(-1).method, "session/cancel");
    }
  });

  test(`${scheme}: a worker that reports a forbidden act is told to stop`, async (t) => {
    const { server } = await setUp(t, scheme);

    await assertFails("policy_violation", /\/etc\/x/, "unasked");

    await server.agentsGone();
    assert.equal(received().at(-1).method, "session/cancel");
  });

  test(`${scheme}: no variable's value is stored, logged or recorded`, async (t) => {
    const { gateway } = await setUp(t, scheme);

    const task = await reeve.json("run", "--record", scratch.reeveHome.pathOf(`${scheme}.jsonl`), "tell");

    assertTask(task, { status: "completed", reply: "The token is ***." });
    assert.ok(gateway.requests.every(({ headers }) => headers.authorization === `Bearer ${TOKEN}`));
    const search = spawnSync("grep", ["--recursive", "--files-with-matches", TOKEN, scratch.reeveHome.path]);
    assert.deepEqual([search.status, `${search.stdout}`], [1, ""]);
  });

  test(`${scheme}: a stop while connecting ends the task, and skips the fallbacks`, async (t) => {
    const { promise: reached, resolve } = Promise.withResolvers();
    await standIn(t, scheme, resolve);
    const { id } = await reeve.json("run", "--detach", "--fallback", "demo", "hello");
    await reached;

    await reeve.ok("cancel", id);

    assertTask(await reeve.json("show", id), { status: "cancelled", agent: "far", attempt: 1 });
  });
}

test("tasks take turns in the remote directory, and hold up none in the local one", async (t) => {
  await setUp(t, "ws");
  const first = await startWaiting("hang");
  const { id: second } = await reeve.json("run", "--detach", "hello");

  assert.ok((await reeve.json("run", "--agent", "demo", "--approval", "read-only", "hello")).ended_at);
  assertTask(await reeve.json("show", second), { status: "queued" });
  await reeve.ok("cancel", first);
  assertTask(await reeve.json("wait", second), { status: "completed" });
});

test("doctor connects to a remote agent, and says so if it cannot", async (t) => {
  const { gateway } = await setUp(t, "http");
  const finding = async () => (await reeve.json("doctor")).find(({ subject }) => subject === "agent far");

  assertTask(await finding(), { health: "ok" });
  gateway.intercept = (_, response) => response.writeHead(403).end();

  const refused = await finding();
  assert.equal(refused.health, "warning");
  assert.match(refused.detail, /HTTP 403/);
});
