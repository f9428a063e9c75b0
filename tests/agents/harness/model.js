// A fake model service: it answers a real agent from a script, and records the agent's requests.

import { EventEmitter, once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { listen } from "./loopback.js";

/**
 * The model's response: text, which ends the agent's turn, or a call of one of the agent's tools.
 * @typedef {{ text: string } | { tool: string, input: string | object }} Output
 */

/**
 * The answer to one request: an output, an HTTP error, or an output delayed until the test resolves it.
 * @typedef {Output | { status: number, message: string } | Promise<Output>} Step
 */

/**
 * One vendor's wire format.
 * @typedef {object} Api
 * @property {(request: any) => Output | undefined} answerAuxiliaryRequest Answers a request that is no part of the conversation.
 * @property {(request: any) => string} extractNewInput What the agent added to the conversation since the last response.
 * @property {(output: Output, id: string) => string} stream The body of a successful response.
 */

/** Agents ask for a session's title without offering tools. @type {Api["answerAuxiliaryRequest"]} */
export const answerTitleRequest = (request) => (request.tools?.length ? undefined : { text: "Test" });

/** Server-sent events, each named by its type. @param {{ type: string }[]} events */
export const formatEvents = (events) =>
  events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join("");

export class ScriptedModel {
  /** The body of each request that took a step, in order. @type {unknown[]} */
  requests = [];
  /** @type {Step[]} */
  #steps = [];
  /** By a text that identifies the conversation. @type {Map<string, Step[]>} */
  #conversations = new Map();
  #events = new EventEmitter();
  #server = createServer((request, response) => this.#answer(request, response));
  #responses = 0;
  #api;

  /** @param {Api} api */
  constructor(api) {
    this.#api = api;
  }

  /** Starts serving on loopback, and returns the base URL. */
  async listen() {
    return `http://127.0.0.1:${await listen(this.#server)}`;
  }

  close() {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  /** Adds steps to the end of the script. @param {Step[]} steps */
  script(...steps) {
    this.#steps.push(...steps);
  }

  /** Sets the script for the requests that contain `text`. @param {string} text @param {Step[]} steps */
  scriptFor(text, ...steps) {
    this.#conversations.set(text, steps);
  }

  /** Resolves once the agent has made `count` requests. @param {number} count */
  async waitForRequests(count) {
    while (this.requests.length < count) await once(this.#events, "request");
  }

  /** What was new in each request: a prompt, or the result of the step before. */
  get newInputs() {
    return this.requests.map(this.#api.extractNewInput);
  }

  /**
   * @param {import("node:http").IncomingMessage} request
   * @param {import("node:http").ServerResponse} response
   */
  async #answer(request, response) {
    // An agent that is killed in mid-request has closed its connection.
    const body = await json(request).catch(() => undefined);
    if (body === undefined) return void response.destroy();

    const step = this.#api.answerAuxiliaryRequest(body) ?? (await this.#takeStep(body));
    if ("status" in step) {
      response.writeHead(step.status, { "content-type": "application/json" });
      response.end(JSON.stringify({ error: { message: step.message } }));
    } else {
      response.writeHead(200, { "content-type": "text/event-stream" });
      response.end(this.#api.stream(step, String(++this.#responses)));
    }
  }

  /** @param {unknown} request */
  #takeStep(request) {
    this.requests.push(request);
    this.#events.emit("request");
    const conversation = this.#conversations.entries().find(([text]) => JSON.stringify(request).includes(text));
    return (
      (conversation?.[1] ?? this.#steps).shift() ?? {
        status: 400,
        message: "The scripted model has no step left.",
      }
    );
  }
}
