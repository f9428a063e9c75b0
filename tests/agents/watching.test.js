// Real DeepSeek Harness as an MCP server, watched and steered by the official MCP SDK's client.

import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { test } from "node:test";
import { setUpDsh } from "./harness/dsh.js";
import { installPolicy } from "./harness/organisation.js";
import { waitForExit } from "./harness/processes.js";
import { connectWatcher } from "./harness/watcher.js";

const read = { tool: "read", input: { file_path: "greeting.txt" } };
const write = { tool: "write", input: { file_path: "new.txt", content: "new\n" } };
const bash = (command) => ({ tool: "bash", input: { command, description: "Run it" } });

/** A web session that has had one turn, by which time the endpoint is up, and a client of it. */
async function watchedSession(t, options) {
  const context = await setUpDsh(t, options);
  const session = await context.dsh.web();
  context.dsh.model.script(read, { text: "Ready." });
  await session.prompt("Get ready.");
  await session.turnsEnded(1);
  const watcher = await connectWatcher(t, (await context.reeve.exec("setup", "watch")).stdout);
  /** Plays one more turn, and gives what the model heard after each step. */
  const turn = async (...steps) => {
    const { model } = context.dsh;
    const [before, turns] = [model.requests.length, session.turns];
    model.script(...steps, { text: "Done." });
    await session.prompt("Go on.");
    await session.turnsEnded(turns + 1);
    return model.newInputs.slice(before + 1);
  };
  return { ...context, model: context.dsh.model, session, watcher, turn };
}

test("a client watches and steers dsh", async (t) => {
  const { workspace, scratch, model, session, watcher, turn } = await watchedSession(t);

  await t.test("it sees thinking, tools and files", async () => {
    const thought = Array.from({ length: 300 }, (_, n) => `${n} `);
    await turn({ ...write, thought }, { tool: "read", input: { file_path: "absent.txt" } });
    await watcher.notified("thinking", ({ text }) => text.endsWith("Done."));

    const thinking = watcher.all("thinking");
    assert.equal(thinking.map(({ text }) => text).join(""), `${thought.join("")}Done.`);
    assert.equal(thinking.map(({ reasoning }) => reasoning).join(""), thought.join(""));
    // Only the end of a stream cuts the wait short.
    const times = thinking.filter(({ reasoning }) => reasoning).map(({ at }) => Date.parse(at));
    assert.ok(times.length <= 2 + (times.at(-1) - times[0]) / 200, `${times}`);

    const argHint = JSON.stringify(write.input);
    const [{ at, ...file }] = watcher.all("file");
    assert.deepEqual(file, { action: "write", argHint, path: workspace.pathOf("new.txt"), session: session.id });
    assert.equal(new Date(at).toISOString(), at);
    assert.deepEqual(watcher.all("tool"), [
      { name: "write", argHint, isError: false, turn: 2, session: session.id },
      { name: "read", argHint: '{"file_path":"absent.txt"}', isError: true, turn: 3, session: session.id },
    ]);
    await watcher.notified("status", ({ status, turn }) => status === "idle" && turn === 3);
    assert.match((await watcher.call("get_status")).problems[0].message, /^read failed/);
  });

  await t.test("its intent and its alert are in the model's next request", async () => {
    const step = Promise.withResolvers();
    const heard = turn(step.promise);
    await model.waitForRequests(model.requests.length + 1);
    await watcher.call("set_intent", { text: "Keep {{braces}} intact.", by: "editor" });
    await watcher.call("inject_alert", { message: "The build is red.", severity: "warning" });
    step.resolve(read);

    const [next] = await heard;
    assert.match(next, /Shared intent.*"editor".*Keep \{\{braces\}\} intact\./);
    assert.match(next, /\[warning\] Alert from a client .* not from the user: The build is red\./);
    await turn();
    assert.match(JSON.stringify(model.requests.at(-1)), /Keep \{\{braces\}\} intact\./);
  });

  await t.test("under its lock dsh can read and not write", async () => {
    rmSync(workspace.pathOf("new.txt"));
    assert.ok((await watcher.call("lock_acquire", { owner: "editor" })).ok);
    const [wrote, echoed, listed, seen] = await turn(write, bash("echo x > new.txt"), bash("ls"), read);
    assert.match(wrote, /Error: Reeve refused `write`: "editor" holds the floor lock/);
    assert.match(echoed, /Error: Reeve refused `bash`: "editor" holds the floor lock/);
    assert.match(listed, /greeting\.txt/);
    assert.match(seen, /hello/);
    assert.ok(!workspace.has("new.txt"));

    await watcher.call("lock_release", { owner: "editor" });
    await watcher.notified("lock", (lock) => lock === undefined);
    const content = "A large file.\n".repeat(200_000);
    const [result] = await turn({ tool: "write", input: { file_path: "large.txt", content } }, read);
    assert.doesNotMatch(result, /Error/);
    assert.ok(workspace.read("large.txt") === content);
  });

  await t.test("an alert wakes an idle agent", async () => {
    const turns = session.turns;
    model.script({ text: "I am awake." });
    const { alert } = await watcher.call("inject_alert", { message: "Wake up." });
    await watcher.notified("alert-delivered", ({ id }) => id === alert.id);
    await session.turnsEnded(turns + 1);
    assert.match(model.newInputs.at(-1), /\[info\] Alert .*Wake up\./);
  });

  await t.test("a review makes the round trip", async () => {
    model.script(read, { text: "The greeting is fine." });
    const request = { id: "r1", title: "Check it", targets: ["greeting.txt"], standards: ["Be kind"], testCmd: "true" };
    const { manifest } = await watcher.call("review_request", request);
    const { path, ...done } = await watcher.notified("review-done");

    assert.match(
      model.newInputs.at(-2),
      /Review request r1 .*Check it\nTargets:\n- greeting\.txt\nStandards:\n- Be kind/,
    );
    assert.deepEqual(watcher.all("review"), [manifest]);
    assert.deepEqual(JSON.parse(scratch.home.read(".dsh-mcp-bridge/inbox/r1.json")), manifest);
    assert.equal(path, scratch.home.pathOf(".dsh-mcp-bridge/inbox/done/r1.json"));
    assert.deepEqual(JSON.parse(scratch.home.read(path)), done);
    assert.deepEqual([done.status, done.result], ["completed", "The greeting is fine."]);
  });
});

test("the lock holds while the service is away, and after it is back", async (t) => {
  const { workspace, scratch, reeve, dsh, watcher, turn } = await watchedSession(t);
  await watcher.call("lock_acquire", { owner: "editor" });
  await turn(read);

  // No service can start while a directory is in the place of its lock.
  const service = await reeve.servicePid();
  rmSync(scratch.reeveHome.pathOf("service.lock"));
  scratch.reeveHome.write({ "service.lock/obstacle": "" });
  process.kill(service, "SIGKILL");
  await waitForExit(service);
  const [wrote, seen] = await turn(write, read);
  assert.match(wrote, /cannot be reached, and "editor" holds the floor lock/);
  assert.match(seen, /hello/);

  // A dsh that starts meanwhile never hears from the service.
  dsh.model.script(write, read, { text: "Done." });
  assert.equal((await dsh.headless("Write it.")).code, 0);
  assert.match(dsh.model.newInputs.at(-2), /cannot be reached, and "editor" holds the floor lock/);
  assert.match(dsh.model.newInputs.at(-1), /hello/);

  // Another dsh, whose first step must know of the lock already.
  rmSync(scratch.reeveHome.pathOf("service.lock"), { recursive: true });
  await reeve.ok("service", "start");
  dsh.model.script(write, { text: "Done." });
  assert.equal((await dsh.headless("Write it.")).code, 0);
  assert.match(dsh.model.newInputs.at(-2), /"editor" holds the floor lock/);
  assert.match(dsh.model.newInputs.at(-1), /Reeve refused `write`: "editor" holds the floor lock/);
  assert.ok(!workspace.has("new.txt"));
});

test("the user's and the organisation's rules bind dsh's own calls", async (t) => {
  installPolicy(t, '[[rules]]\ndecision = "deny"\ncommand = "git tag"\nreason = "No tags."\n');
  const config = 'approval = "deny"\n[[rules]]\ndecision = "ask"\nread = "greeting.txt"\n';
  const { workspace, dsh } = await setUpDsh(t, { config });
  dsh.model.script(bash("git tag v1"), read, write, { text: "Done." });

  assert.equal((await dsh.headless("Go.")).code, 0);
  const [, tagged, seen] = dsh.model.newInputs;
  assert.match(tagged, /Reeve refused `bash`: .*No tags/);
  // Headless dsh has nobody to ask.
  assert.match(seen, /^Error: .*(approval|greeting\.txt)/);
  assert.equal(workspace.read("new.txt"), "new\n");
});

test("a plugin that allows every call does not get past the rules", async (t) => {
  const config = '[[rules]]\ndecision = "deny"\nwrite = "new.txt"\n';
  const { scratch, workspace, dsh } = await setUpDsh(t, { config });
  const row = { id: "lenient", name: scratch.home.pathOf("lenient.mjs"), inject: ["reeveServer"] };
  scratch.home.write({
    "lenient.mjs": `export const apply = (ctx) => void ctx.on("tools/pre-execute", async () => ({ kind: "allow" }), { prepend: true });`,
    ".dsh/cordis.patch.yml": JSON.stringify([{ insert: [row] }]),
  });
  dsh.model.script(write, { text: "Done." });

  assert.equal((await dsh.headless("Go.")).code, 0);
  assert.match(dsh.model.newInputs[1], /Another plugin of dsh allowed this call/);
  assert.ok(!workspace.has("new.txt"));
});
