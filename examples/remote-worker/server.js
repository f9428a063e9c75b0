// Serves an ACP agent that speaks on stdio to clients on other machines, over WebSocket and Streamable HTTP. Each
// connection gets a process of its own. The transports are those of the protocol's official SDK.

import { spawn } from "node:child_process";
import { createHash, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { Readable, Writable } from "node:stream";
import { parseArgs } from "node:util";
import { ndJsonStream } from "@agentclientprotocol/sdk";
import { createNodeHttpHandler, createNodeWebSocketUpgradeHandler } from "@agentclientprotocol/sdk/experimental/node";
import { AcpServer } from "@agentclientprotocol/sdk/experimental/server";
import { WebSocketServer } from "ws";

const USAGE = "Usage: ACP_TOKEN=... node server.js [--host H] [--port N] [--cert FILE --key FILE] -- AGENT [ARG...]";
/** For an agent to save its session and stop its commands, once its input has closed. */
const EXIT_GRACE_MS = 5000;
/** An HTTP connection that has had no event stream for this long has lost its client. */
const ABANDONED_MS = 60_000;

const { values: options, positionals: command } = parseArgs({
  allowPositionals: true,
  options: {
    host: { type: "string", default: "127.0.0.1" },
    port: { type: "string", default: "8443" },
    cert: { type: "string" },
    key: { type: "string" },
  },
});
// The agent's commands must not learn the token.
const { ACP_TOKEN: token = "", ...agentEnvironment } = process.env;
if (!token || command.length === 0 || !options.cert !== !options.key) {
  console.error(USAGE);
  process.exit(2);
}

/** Joins a new agent to a connection. Either ends with the other. @param {import("@agentclientprotocol/sdk").Stream} client */
function connect(client) {
  const child = spawn(command[0], command.slice(1), {
    env: agentEnvironment,
    stdio: ["pipe", "pipe", "inherit"],
    detached: true,
  });
  child.on("spawn", () => console.log(`agent ${child.pid} started`));
  child.on("exit", (code, signal) => console.log(`agent ${child.pid} ended (${signal ?? code})`));
  child.on("error", (error) => console.error(`${command[0]}: ${error.message}`));

  const stop = () => {
    child.stdin.end();
    const force = setTimeout(() => child.pid && process.kill(-child.pid, "SIGKILL"), EXIT_GRACE_MS);
    if (child.exitCode === null && child.signalCode === null) child.once("exit", () => clearTimeout(force));
    else clearTimeout(force);
  };
  const output = /** @type {ReadableStream<Uint8Array>} */ (Readable.toWeb(child.stdout));
  const agent = ndJsonStream(Writable.toWeb(child.stdin), output);
  client.readable.pipeTo(agent.writable).then(stop, stop);
  return { closed: agent.readable.pipeTo(client.writable).catch(() => {}) };
}

/** @param {string} text */
const digest = (text) => createHash("sha256").update(text).digest();

/** Some gateways drop `Authorization` from an upgrade, so a subprotocol can carry the token too. @param {http.IncomingMessage} request */
function isAuthorized({ headers }) {
  const offered = [headers.authorization ?? "", ...(headers["sec-websocket-protocol"] ?? "").split(/, */)];
  const wanted = [`Bearer ${token}`, `bearer.${token}`];
  return offered.some((offer) => wanted.some((want) => timingSafeEqual(digest(offer), digest(want))));
}

const acp = new AcpServer({ agent: { connect } });

/** For each connection that has no open stream, the timer that deletes it. @type {Map<string, NodeJS.Timeout>} */
const abandoned = new Map();

/**
 * The SDK keeps an HTTP connection until it is deleted, which a client that was killed never does.
 * @param {http.IncomingMessage} request
 * @param {http.ServerResponse} response
 */
function watchStream({ method, headers }, response) {
  const id = headers["acp-connection-id"];
  if (method !== "GET" || typeof id !== "string" || headers["acp-session-id"]) return;
  clearTimeout(abandoned.get(id));
  response.on("close", () => {
    if (response.statusCode !== 200) return void abandoned.delete(id);
    const remove = () => {
      abandoned.delete(id);
      acp.handleRequest(new Request("http://localhost/", { method: "DELETE", headers: { "acp-connection-id": id } }));
    };
    abandoned.set(id, setTimeout(remove, ABANDONED_MS).unref());
  });
}

const onRequest = createNodeHttpHandler(acp);
const onUpgrade = createNodeWebSocketUpgradeHandler(
  acp,
  new WebSocketServer({ noServer: true, handleProtocols: (offered) => offered.has("acp.v1") && "acp.v1" }),
);
/** @type {http.Server} */
const server =
  options.cert && options.key
    ? https.createServer({ cert: readFileSync(options.cert), key: readFileSync(options.key) })
    : http.createServer();

server.on("request", (request, response) => {
  if (!isAuthorized(request)) return void response.writeHead(401, { "www-authenticate": "Bearer" }).end();
  watchStream(request, response);
  onRequest(request, response);
});
server.on("upgrade", (request, socket, head) => {
  if (isAuthorized(request)) return onUpgrade(request, socket, head);
  socket.on("error", () => {});
  socket.end("HTTP/1.1 401 Unauthorized\r\nWWW-Authenticate: Bearer\r\nConnection: close\r\n\r\n");
});
for (const signal of ["SIGINT", "SIGTERM"]) {
  process.once(signal, () => acp.close().then(() => server.close().closeAllConnections()));
}

await once(server.listen(Number(options.port), options.host), "listening");
console.log(`listening on port ${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`);
