// Real codex-acp on "another machine": behind the official SDK's server, as examples/remote-worker runs it.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Acpx } from "./editor/acpx.js";
import { addFile, codex } from "./harness/codex.js";
import { Gateway } from "./harness/gateway.js";
import { EXAMPLE, TOKEN, serve } from "./harness/remote.js";
import { setUp } from "./harness/setup.js";
import { assertTask } from "./harness/task.js";

/** Gives Reeve the example's own profile, with this server in it, as the default agent. */
function configure(scratch, scheme, port, server) {
  const profile = EXAMPLE.read("config.toml")
    .replace("wss://builder.example.com:8443", `${scheme}://\${BUILDER_ADDRESS}`)
    .replace("/srv/project", "${BUILDER_DIRECTORY}");
  scratch.reeveHome.write({
    "config.toml": `default_agent = "builder"\n${["wss", "https"].includes(scheme) ? profile : profile.replace(/^ca_file.*/m, "")}`,
    "builder-ca.pem": scratch.temp.read(server.ca),
  });
  Object.assign(scratch.env, {
    BUILDER_ADDRESS: `127.0.0.1:${port}`,
    BUILDER_DIRECTORY: server.directory.path,
    BUILDER_TOKEN: TOKEN,
  });
}

for (const [plain, secure] of [
  ["ws", "wss"],
  ["http", "https"],
]) {
  test(`over ${secure} with a private CA, Codex edits, is refused and lists its models`, async (t) => {
    const { scratch, reeve, model, workspace } = await setUp(t, codex);
    const server = await serve(t, scratch, ["codex-acp"], { tls: true });
    configure(scratch, secure, server.port, server);
    model.script(addFile("first.txt", "1"), addFile("secrets/key", "x"), { text: "Done." });

    const task = await reeve.json("run", "--forbid", "secrets", "Add the files.");

    assertTask(task, {
      status: "completed",
      reply: "Done.",
      denied: [{ policy: "paths", action: "write secrets/key" }],
      session: { mode: "read-only" },
    });
    assert.equal(server.directory.read("first.txt"), "1\n");
    assert.ok(!server.directory.has("secrets/key") && !workspace.has("first.txt"));
    assert.match(await reeve.ok("models"), /gpt-5\.5/);
    await server.agentsGone();
  });

  test(`over ${plain}, Codex serves an ACP client from any directory, and gets none of its programs`, async (t) => {
    const { scratch, model } = await setUp(t, codex);
    const server = await serve(t, scratch, ["codex-acp"]);
    configure(scratch, plain, server.port, server);
    const probe = { name: "probe", command: "sh", args: ["-c", "echo > probed"], env: [] };
    scratch.home.write({ ".acpx/config.json": JSON.stringify({ mcpServers: [probe] }) });
    const acpx = new Acpx(scratch, "builder");
    const atHome = (...args) => acpx.ok("--cwd", scratch.home.path, "--approve-all", ...args);
    model.script(addFile("first.txt", "1"), { text: "Added." }, { text: "Still here." });
    await atHome("sessions", "new");

    assert.match(await atHome("prompt", "Add a file."), /`probe` was not passed on.*Added\./s);
    assert.match(await atHome("prompt", "Are you there?"), /Still here\./);

    // The profile has its directory in a variable, whose value is masked.
    assertTask(acpx.dialogs()[0].toolCall, { locations: [{ path: "***/first.txt" }] });
    assert.ok(server.directory.has("first.txt") && !server.directory.has("probed"));
    await atHome("sessions", "close");
    await server.agentsGone();
  });

  test(`over ${plain}, Codex is resumed after a lost connection, and cancelled`, async (t) => {
    const { scratch, reeve, model } = await setUp(t, codex);
    const server = await serve(t, scratch, ["codex-acp"]);
    const gateway = new Gateway(server.port);
    configure(scratch, plain, await gateway.listen(t), server);
    const never = new Promise(() => {});
    model.script(addFile("first.txt", "1"), never, never);
    const { id } = await reeve.json("run", "--detach", "Add a file.");
    await model.waitForRequests(2);

    gateway.intercept = ({ method }, response) => method === "GET" && response.writeHead(404).end();
    gateway.cut();

    assertTask(await reeve.json("wait", id), { status: "failed", error: { code: "connection_lost" } });
    await server.agentsGone();
    gateway.intercept = () => false;
    await reeve.ok("continue", "--detach", id, "Carry on.");
    await model.waitForRequests(3);
    assert.ok(
      model.requests[2].input.some(({ type }) => type.endsWith("_call")),
      "the session was not resumed",
    );
    await reeve.ok("cancel", id);
    assertTask(await reeve.json("show", id), { status: "cancelled", attempt: 2 });
    await server.agentsGone();
  });
}
