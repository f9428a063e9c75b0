// The remote links themselves: TLS, proxies, cuts, and stand-ins for servers that misbehave.

import assert from "node:assert/strict";
import { on } from "node:events";
import { createServer, request as forward } from "node:http";
import { createSecureServer } from "node:http2";
import { connect } from "node:net";
import { test } from "node:test";
import { WebSocketServer } from "ws";
import { listen } from "./harness/loopback.js";
import { installExample, serve, TOKEN } from "./harness/remote.js";
import { assertTask } from "./harness/task.js";
import {
  assertFails,
  configure,
  MIB,
  received,
  reeve,
  scratch,
  setUp,
  standIn,
  startWaiting,
  WORKER,
} from "./remote/setup.js";

const without = (headers, pattern) =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => !pattern.test(name)));

/** A stand-in that takes WebSockets, and gives each to `onSocket`. */
function socketStandIn(t, onSocket, options) {
  const sockets = new WebSocketServer({ noServer: true, ...options });
  const accept = (socket) => onSocket(socket.on("error", () => {}));
  return standIn(t, "ws", undefined, (request, socket, head) => sockets.handleUpgrade(request, socket, head, accept));
}

for (const [scheme, secure] of [
  ["ws", "wss"],
  ["http", "https"],
]) {
  test(`${secure}: only the named authority is trusted, and only for the server's own name`, async (t) => {
    const server = await serve(t, scratch, WORKER, { tls: true });
    const trust = (ca, host = "127.0.0.1") =>
      configure(`${secure}://${host}:${server.port}`, "/srv/project", ca && `ca_file = "${ca}"`);

    for (const wrong of [[undefined], [installExample(scratch).pathOf("ca.pem")], [server.ca, "localhost"]]) {
      trust(...wrong);
      await assertFails("connection_failed", /certificate.*ca_file/);
      assert.ok(!scratch.temp.has("received.log"));
    }
    trust(server.ca);
    assertTask(await reeve.json("run", "hello"), { status: "completed", reply: "Hello." });
  });

  test(`${scheme}: a redirect is refused, and an error shows no body or credential`, async (t) => {
    let status;
    const paths = new Set();
    const port = await standIn(t, scheme, ({ url, headers }, response) => {
      paths.add(url);
      response.writeHead(status, { location: "/elsewhere" }).end(`in-the-body ${headers.authorization}`);
    });

    for (const [answer, code, pattern] of [
      [307, "connection_failed", /redirect \(HTTP 307/],
      [401, "login_needed", /HTTP 401/],
      [500, "connection_failed", new RegExp(`${scheme}://127.0.0.1:${port} .*HTTP 500`)],
    ]) {
      status = answer;
      await assertFails(code, pattern);
    }
    assert.deepEqual([...paths], ["/acp?key=in-the-query"]);
  });
}

test("ws: the token can travel as a subprotocol, and a server may select none", async (t) => {
  const { gateway } = await setUp(t, "ws", "bearer_subprotocol = true");
  const selected = [];
  gateway.on("answered", (_, { headers }) => selected.push(headers["sec-websocket-protocol"]));

  for (const dropped of [/^authorization$/, /^sec-websocket-protocol$/]) {
    gateway.rewrite = (headers) => without(headers, dropped);
    assertTask(await reeve.json("run", "hello"), { status: "completed" });
  }

  assert.equal(gateway.requests[0].headers["sec-websocket-protocol"], `acp.v1, bearer.${TOKEN}`);
  assert.deepEqual(selected, ["acp.v1", undefined]);
});

test("ws: the server is pinged, and its reason for closing is not repeated", async (t) => {
  await socketStandIn(t, (socket) => socket.on("ping", () => socket.close(1011, "in-the-body")));
  await assertFails("connection_lost", /code 1011/);
});

test("ws: a subprotocol that was not offered, and a message over the limit, are refused", async (t) => {
  await socketStandIn(t, () => {}, { handleProtocols: () => "other" });
  await assertFails("protocol_error", /subprotocol/);

  await socketStandIn(t, (socket) => socket.send("x".repeat(64 * MIB + 1)));
  await assertFails("protocol_error", /more than 64 MiB/);
});

test("ws: a cut fails the attempt by name, and continuing resumes the session", async (t) => {
  const { gateway } = await setUp(t, "ws");
  const id = await startWaiting("hang");

  gateway.cut();

  assertTask(await reeve.json("wait", id), { status: "failed", error: { code: "connection_lost" } });
  assertTask(await reeve.json("continue", id, "hello"), { status: "completed", attempt: 2, reply: "Hello." });
  assert.equal(received().at(-2).method, "session/resume");
});

test("http: cookies are kept, cut streams are reopened, and the connection is deleted", async (t) => {
  const { server, gateway } = await setUp(t, "http", 'headers.Cookie = "own=1"');
  const { id } = await reeve.json("run", "--detach", "command");
  const { pending } = await reeve.json("wait", id);

  const answers = on(gateway, "answered");
  gateway.cut();
  let reopened = 0;
  for await (const [{ method }, { statusCode }] of answers) {
    if (method === "GET" && statusCode === 200 && ++reopened === 2) break;
  }
  await reeve.ok("reply", id, pending[0].id, "allow");

  const task = await reeve.json("wait", id);
  assertTask(task, { status: "completed", reply: "Ran." });
  assert.match(task.notes.join(), /reopened/);
  assert.ok(server.directory.has("made"));
  const [first, ...later] = gateway.requests;
  assert.equal(first.headers.cookie, "own=1");
  for (const { headers } of later) assert.deepEqual(headers.cookie.split("; ").sort(), ["own=1", "route=a1"]);
  assert.equal(later.at(-1).method, "DELETE");
});

test("http: a numbered stream is taken up where it ended", async (t) => {
  const { gateway } = await setUp(t, "http");
  const streams = () =>
    gateway.requests.filter(({ method, headers }) => method === "GET" && !headers["acp-session-id"]);
  gateway.intercept = ({ method }, response) =>
    method === "GET" &&
    streams().length === 1 &&
    response.writeHead(200, { "content-type": "text/event-stream; charset=utf-8" }).end("id: 7\ndata:\n\n");

  assertTask(await reeve.json("run", "hello"), { status: "completed" });

  assert.deepEqual(
    streams().map(({ headers }) => headers["last-event-id"]),
    [undefined, "7"],
  );
});

test("http: a server may know a session only once it has been asked to resume it", async (t) => {
  const { gateway } = await setUp(t, "http");
  const { id } = await reeve.json("run", "hello");
  let isKnown = false;
  gateway.intercept = ({ method, headers }, response) => {
    isKnown ||= method === "POST" && "acp-session-id" in headers;
    return !isKnown && "acp-session-id" in headers && response.writeHead(404).end();
  };

  assertTask(await reeve.json("continue", id, "hello"), { status: "completed", attempt: 2 });
  assert.equal(received().at(-2).method, "session/resume");
});

test("https: a gateway may speak HTTP/2 only", async (t) => {
  const [server, certified] = [await serve(t, scratch, WORKER), installExample(scratch)];
  const gateway = createSecureServer(
    { cert: certified.read("cert.pem"), key: certified.read("key.pem") },
    (request, response) => {
      const options = {
        host: "127.0.0.1",
        port: server.port,
        method: request.method,
        headers: without(request.headers, /^:/),
      };
      const upstream = forward(options, (answer) => {
        response.writeHead(answer.statusCode, without(answer.headers, /^(connection|keep-alive|transfer-encoding)$/));
        answer.on("error", () => {}).pipe(response);
      });
      request.pipe(upstream.on("error", () => response.destroy()));
    },
  );
  t.after(() => gateway.close());
  const port = await listen(gateway);
  configure(`https://127.0.0.1:${port}`, server.directory.path, `ca_file = "${certified.pathOf("ca.pem")}"`);

  assertTask(await reeve.json("run", "edit"), { status: "completed", reply: "Edited." });
  await server.agentsGone();
});

test("TLS goes through the submitting client's proxy, which sees no header", async (t) => {
  const server = await serve(t, scratch, WORKER, { tls: true, name: "DNS:builder.test" });
  const tunnels = [];
  const proxy = createServer().on("connect", (request, client) => {
    tunnels.push(`${request.url} ${request.headers.authorization}`);
    const upstream = connect(server.port, "127.0.0.1");
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    for (const end of [client, upstream]) end.on("error", () => {});
    client.pipe(upstream).pipe(client);
  });
  scratch.env.HTTPS_PROXY = `http://127.0.0.1:${await listen(proxy)}`;
  t.after(() => proxy.close() && delete scratch.env.HTTPS_PROXY);

  for (const scheme of ["wss", "https"]) {
    configure(`${scheme}://builder.test`, "/srv/project", `ca_file = "${server.ca}"`);
    assertTask(await reeve.json("run", "hello"), { status: "completed" });
  }

  assert.deepEqual([...new Set(tunnels)], ["builder.test:443 undefined"]);
});

test("http: a stream that cannot be reopened loses the connection", async (t) => {
  const { gateway } = await setUp(t, "http");
  const id = await startWaiting("hang");

  gateway.intercept = ({ method }, response) => method === "GET" && response.writeHead(502).end();
  gateway.cut();

  const task = await reeve.json("wait", id);
  assertTask(task, { status: "failed", error: { code: "connection_lost" } });
  assert.match(task.error.message, /HTTP 502/);
});

test("http: an endless body or event, and a server of another kind, are refused", async (t) => {
  const flood = (response) => {
    response.write("x".repeat(MIB), (error) => error || flood(response));
    return true;
  };
  await standIn(t, "http", (_, response) => flood(response.writeHead(200, { "acp-connection-id": "c" })));
  await assertFails("protocol_error", /more than 64 MiB/);

  await standIn(t, "http", (_, response) => response.end("<html>in-the-body</html>"));
  await assertFails("protocol_error", /no ACP server/);

  const { gateway } = await setUp(t, "http");
  gateway.intercept = ({ headers }, response) => {
    if (!headers.accept?.includes("event-stream")) return false;
    response.writeHead(200, { "content-type": "text/event-stream" }).write("data: ");
    return flood(response);
  };
  await assertFails("protocol_error", /more than 64 MiB/);
});
