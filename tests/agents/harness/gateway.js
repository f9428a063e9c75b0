// A fake reverse proxy. It records requests, sets a cookie, and can drop its connections.

import { EventEmitter } from "node:events";
import { createServer, request as forward } from "node:http";
import { listen } from "./loopback.js";

/**
 * @typedef {import("node:http").IncomingMessage} Request
 * @typedef {import("node:http").ServerResponse} Response
 */

export class Gateway extends EventEmitter {
  /** @type {Request[]} */
  requests = [];
  /** Responds instead of the server, if it returns something. @type {(request: Request, response: Response) => unknown} */
  intercept = () => undefined;
  /** Alters the headers on their way to the server. @type {(headers: Request["headers"]) => Request["headers"]} */
  rewrite = (headers) => headers;
  /** @type {Set<{ destroy: () => void }>} */
  #open = new Set();
  #server = createServer();
  #port;

  /** @param {number} port The server's. */
  constructor(port) {
    super();
    this.#port = port;
    this.#server.on("request", (request, response) => this.#relay(request, response));
    this.#server.on("upgrade", (request, socket) => this.#tunnel(request, socket));
  }

  /** Serves until the test ends, and returns its own port. @param {import("node:test").TestContext} t */
  listen(t) {
    t.after(() => {
      this.cut();
      this.#server.close().closeAllConnections();
    });
    return listen(this.#server);
  }

  /** Breaks every WebSocket and event stream, at both ends. */
  cut() {
    for (const end of this.#open) end.destroy();
    this.#open.clear();
  }

  /** @param {Request} request */
  #forward({ method, url, headers }) {
    const options = { host: "127.0.0.1", port: this.#port, method, path: url, agent: false };
    return forward({ ...options, headers: this.rewrite({ ...headers }) });
  }

  /**
   * @param {Request} request
   * @param {Response} response
   */
  #relay(request, response) {
    this.requests.push(request);
    if (this.intercept(request, response)) return;
    const upstream = request.pipe(this.#forward(request));
    upstream.on("error", () => response.destroy());
    response.on("close", () => upstream.destroy());
    upstream.on("response", (answer) => {
      const cookie = request.headers["acp-connection-id"] ? {} : { "set-cookie": "route=a1" };
      response.writeHead(answer.statusCode ?? 502, { ...answer.headers, ...cookie }).flushHeaders();
      answer.on("error", () => response.destroy()).pipe(response);
      if (request.method === "GET") this.#open.add(response);
      this.emit("answered", request, answer);
    });
  }

  /**
   * @param {Request} request
   * @param {import("node:stream").Duplex} client
   */
  #tunnel(request, client) {
    this.requests.push(request);
    const upstream = this.#forward(request).end();
    upstream.on("response", () => client.destroy());
    upstream.on("upgrade", (answer, server) => {
      const headers = Object.entries(answer.headers).map(([name, value]) => `${name}: ${value}\r\n`);
      client.write(`HTTP/1.1 101 Switching Protocols\r\n${headers.join("")}\r\n`);
      for (const end of [client, server]) this.#open.add(end.on("error", () => this.cut()));
      client.pipe(server).pipe(client);
      this.emit("answered", request, answer);
    });
  }
}
