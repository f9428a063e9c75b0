// What the tests of remote agents share: a Reeve whose default agent is elsewhere, and the scripted worker to put there.

import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { createServer } from "node:http";
import { after } from "node:test";
import { Gateway } from "../harness/gateway.js";
import { listen } from "../harness/loopback.js";
import { parseLines } from "../harness/program.js";
import { Reeve } from "../harness/reeve.js";
import { serve, TOKEN } from "../harness/remote.js";
import { Scratch } from "../harness/scratch.js";
import { assertTask } from "../harness/task.js";

export const MIB = 1 << 20;

// One service serves all the tests of a file, so that the components are compiled once.
export const scratch = new Scratch({ "a.txt": "one\n" });
export const reeve = new Reeve(scratch);
scratch.env.FAR_TOKEN = TOKEN;
after(() => reeve.stopService());

const ask = (kinds) => ({
  request: {
    method: "session/request_permission",
    params: {
      sessionId: "scripted",
      toolCall: { toolCallId: "t", kind: "edit", title: "Edit", locations: [{ path: "b.txt" }] },
      options: kinds.map((kind) => ({ optionId: kind, name: kind, kind })),
    },
  },
});
const reactions = Object.entries({
  edit: [{ edit: { path: "b.txt", new: "b" } }, { edit: { path: "../outside.txt", new: "x" } }, { say: "Edited." }],
  command: [{ run: "touch made" }, { say: "Ran." }],
  unasked: [
    {
      update: {
        sessionUpdate: "tool_call",
        toolCallId: "t",
        kind: "edit",
        status: "completed",
        locations: [{ path: "/etc/x" }],
      },
    },
    { await: "session/cancel" },
  ],
  hang: [{ say: "Waiting." }, { await: "session/cancel" }],
  deaf: [{ say: "Waiting." }, { await: "nothing" }],
  crash: [{ say: "Last words." }, { exit: 3 }],
  limit: [{ respond: { stopReason: "max_tokens" } }],
  always: [ask(["allow_always", "reject_once"])],
  trail: [{ say: "Head" }, { respond: { stopReason: "end_turn" } }, { say: " and tail." }],
  tell: [{ say: `The token is ${TOKEN}.` }],
  large: [{ say: "中".repeat(MIB) }],
  hello: [{ say: "Hello." }],
}).map(([when, steps]) => ({ when: `"${when}"`, steps }));
scratch.temp.write({ "script.json": JSON.stringify({ reactions, log: scratch.temp.pathOf("received.log") }) });
export const WORKER = ["reeve", "scripted-worker", scratch.temp.pathOf("script.json")];

/** The messages that workers have had since the last `configure`. */
export const received = () => parseLines(scratch.temp.read("received.log"));

export function configure(url, cwd, more = "") {
  rmSync(scratch.temp.pathOf("received.log"), { force: true });
  const profile = `url = "${url}"\ncwd = "${cwd}"\nheaders.Authorization = "Bearer \${FAR_TOKEN}"\n${more}`;
  scratch.reeveHome.write({ "config.toml": `default_agent = "far"\n[agents.far]\n${profile}\n` });
}

/** The scripted worker behind the example's server, behind a gateway. */
export async function setUp(t, scheme, more) {
  const server = await serve(t, scratch, WORKER);
  const gateway = new Gateway(server.port);
  configure(`${scheme}://127.0.0.1:${await gateway.listen(t)}/acp`, server.directory.path, more);
  return { server, gateway };
}

/** A server that is no more than these handlers. */
export async function standIn(t, scheme, onRequest, onUpgrade) {
  const server = createServer(onRequest);
  if (onUpgrade) server.on("upgrade", onUpgrade);
  t.after(() => server.close().closeAllConnections());
  const port = await listen(server);
  configure(`${scheme}://127.0.0.1:${port}/acp?key=in-the-query`, "/srv/project");
  return port;
}

export async function assertFails(code, pattern, ...args) {
  const task = await reeve.json("run", ...(args.length ? args : ["hello"]));
  assertTask(task, { status: "failed", error: { code } });
  assert.match(task.error.message, pattern);
  assert.doesNotMatch(JSON.stringify(task), /in-the-query|in-the-body|s3cret/);
  return task;
}

export async function startWaiting(prompt) {
  const { id } = await reeve.json("run", "--detach", prompt);
  await reeve.event(id, ({ type }) => type === "text");
  return id;
}
