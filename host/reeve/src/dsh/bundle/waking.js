// Remembers which agent started which task, and brings it the task's news. The pipe's child follows the tasks, and
// words the notices and the questions.

import { EventEmitter, once } from "node:events";
import { notice } from "./harness.js";

/** @import { Agent, Context, ToolCall, ToolResult } from "./dsh.js" */
/** @import { Pipe } from "./pipe.js" */

/**
 * Something about a task that needs attention now: a pending request, or its end.
 * @typedef {object} Item
 * @property {string} [request]
 * @property {string} notice For the agent.
 * @property {object} [question] For the person, who is asked first.
 */

/**
 * @typedef {object} Task
 * @property {string} id
 * @property {number} serial Tells this following from an earlier one of the same task.
 * @property {Agent} agent
 * @property {Item[]} items
 * @property {Set<string | undefined>} told The requests that the agent knows of.
 * @property {Map<string | undefined, Asking>} asked The requests that were put to the person.
 */

/**
 * @typedef {object} Asking
 * @property {AbortController} withdrawal
 * @property {Promise<unknown>} ended
 * @property {"asking" | "settled" | "left to the agent" | "answer lost"} state
 */

const ANSWER_TIMEOUT_MS = 30_000;

/** The ZCode tools put the attempt's number first. @param {any} id */
const requestId = (id) => String(id).split(":").pop();
/** @param {any} input Of the tool that replies. */
const answeredBy = (input) => requestId(input?.request ?? input?.request_id);

/**
 * @param {Task} task
 * @param {Item} item
 */
const isForAgent = (task, { request, question }) => !question || task.asked.get(request)?.state === "left to the agent";

/** It waits for an answer that its agent knows of and has not given. @param {Task} task */
const isIgnored = (task) => task.items.some((item) => task.told.has(item.request) && isForAgent(task, item));

/**
 * @param {Context} ctx
 * @param {Pipe} pipe
 * @param {{ server: string, starting: string[], replying: string }} toolSet
 */
export function wakeAgents(ctx, pipe, { server, starting, replying }) {
  const prefix = `mcp__${server}__`;
  /** @type {Map<string, Task>} */
  const tasks = new Map();
  /** Emits "change" whenever a held turn may have to go on. */
  const changes = new EventEmitter().setMaxListeners(0);
  let serials = 0;

  const tasksOf = (/** @type {Agent} */ agent) => [...tasks.values()].filter((task) => task.agent === agent);
  const parentOf = (/** @type {Agent} */ { session: { header } }) =>
    header.origin === "subagent" ? ctx.agents.get(header.parentSession ?? "") : undefined;
  const announce = (/** @type {Task} */ { id, serial }) => pipe.send("task/follow", { task: id, serial });

  /**
   * @param {ToolCall} call
   * @param {ToolResult} result
   */
  function noteResult({ name, agent, arguments: input }, { value }) {
    const data = name.startsWith(prefix) && value?.structuredContent;
    if (!agent || !data) return;
    const tool = name.slice(prefix.length);
    for (const shown of data.tasks ?? [data]) {
      const id = shown.id ?? shown.task_id;
      if (starting.includes(tool)) follow(id, agent);
      const task = tasks.get(id);
      // What the agent has just read needs no notice, unless it was about an earlier attempt.
      if (task?.agent !== agent || input?.attempt) continue;
      if (shown.status && !["queued", "running"].includes(shown.status)) forget(task);
      for (const pending of shown.pending ?? shown.attention?.pending_requests ?? []) {
        task.told.add(requestId(pending.id ?? pending.request_id));
      }
      if (tool === replying) task.items = task.items.filter(({ request }) => request !== answeredBy(input));
    }
  }

  /**
   * @param {string} id
   * @param {Agent} agent
   */
  function follow(id, agent) {
    const known = tasks.get(id);
    const told = known?.agent === agent ? known.told : new Set();
    const task = { id, serial: ++serials, agent, items: [], told, asked: known?.asked ?? new Map() };
    tasks.set(id, task);
    announce(task);
  }

  /** @param {Task} task */
  function forget(task) {
    tasks.delete(task.id);
    for (const { withdrawal } of task.asked.values()) withdrawal.abort();
  }

  /** @param {{ task: string, serial: number, items: Item[] }} news */
  function update({ task: id, serial, items }) {
    const task = tasks.get(id);
    if (task?.serial !== serial) return;
    task.items = items;
    for (const [request, { withdrawal }] of task.asked) {
      if (!items.some((item) => item.request === request)) withdrawal.abort();
    }
    for (const item of items) {
      const earlier = task.asked.get(item.request);
      if (!item.question || (earlier && earlier.state !== "answer lost")) continue;
      const withdrawal = new AbortController();
      const ended = pipe
        .guard(ask)(task, item, withdrawal.signal)
        .then(
          pipe.guard((state) => {
            asking.state = state ?? "left to the agent";
            // An agent that saw the request and then stopped has been waiting for the person.
            if (task.agent.status === "idle") task.told.delete(item.request);
            wake(task.agent);
          }),
        );
      /** @type {Asking} */
      const asking = { withdrawal, ended, state: "asking" };
      task.asked.set(item.request, asking);
    }
    wake(task.agent);
  }

  /**
   * @param {Task} task
   * @param {Item} item
   * @param {AbortSignal} signal
   * @returns {Promise<Asking["state"]>}
   */
  async function ask(task, { request, question = {} }, signal) {
    // Only a root agent has a person.
    let agent = task.agent;
    for (let parent; (parent = parentOf(agent));) agent = parent;
    const asked = ctx.get("userQuestions")?.ask({ agent, questions: [question], signal });
    // It is refused where nobody can be asked, and when the person closes the question.
    const choice = (await asked?.catch(() => undefined))?.answers[0];
    if (!choice) return signal.aborted ? "settled" : "left to the agent";
    const reply = await pipe.request("task/answer", { ...choice, task: task.id, request }, ANSWER_TIMEOUT_MS);
    return reply === undefined ? "answer lost" : "settled";
  }

  /** The notices that an agent is due, which then count as delivered. @param {Agent} agent */
  function takeNotices(agent) {
    const texts = [];
    for (const task of tasksOf(agent)) {
      for (const item of task.items) {
        const { request } = item;
        if (task.told.has(request) || !isForAgent(task, item)) continue;
        texts.push(item.notice);
        if (request) task.told.add(request);
        else forget(task);
      }
    }
    return texts.length > 0 ? [notice(texts.join("\n"))] : [];
  }

  /** A running agent gets its notices at its next step instead, unless a tool has told it first. @param {Agent} agent */
  function wake(agent) {
    if (agent.status === "idle") for (const message of takeNotices(agent)) agent.steer(message);
    changes.emit("change");
  }

  /**
   * Headless dsh exits when its agent is idle, and a subagent's answer is then final. So their turns wait for their tasks.
   * @param {{ agent: Agent, signal: AbortSignal }} event
   */
  async function holdTurn({ agent, signal }) {
    if (!ctx.get("headlessStartup") && !parentOf(agent)) return;
    let hasMail = Boolean(agent.inbox?.hasPending);
    const stopListening = ctx.on("agent/inbox/inserted", (event) => {
      hasMail ||= event.agent === agent;
      changes.emit("change");
    });
    while (!hasMail && !signal.aborted && !pipe.isLost && !tasksOf(agent).every(isIgnored)) {
      const [message] = takeNotices(agent);
      if (message) agent.steer(message);
      else await once(changes, "change", { signal }).catch(() => {});
    }
    stopListening();
  }

  /** Waits for the person, if they were asked what the agent is about to answer. @param {ToolCall} call */
  async function isPersonsToAnswer({ arguments: input, signal }) {
    const asking = tasks.get(input?.id ?? input?.task_id)?.asked.get(answeredBy(input));
    if (asking && !signal.aborted) await Promise.race([asking.ended, once(signal, "abort")]);
    return asking && asking.state !== "left to the agent";
  }

  pipe.on("task/news", update);
  for (const event of ["up", "drained"]) pipe.on(event, () => tasks.forEach(announce));
  pipe.on("down", () => changes.emit("change"));

  ctx.on("tools/result", pipe.guard(noteResult));
  ctx.on("agent/turn-stopping", pipe.guard(holdTurn));
  ctx.on("agent/status", ({ agent }) => void setImmediate(pipe.guard(() => wake(agent))));

  ctx.on("agent/pre-step", async ({ agent }, next) => {
    const decision = await next();
    if (decision.kind !== "enter") return decision;
    return { ...decision, messages: [...decision.messages, ...((await pipe.guard(takeNotices)(agent)) ?? [])] };
  });

  ctx.on("tools/pre-execute", async (call, next) => {
    if (call.name !== prefix + replying || !(await pipe.guard(isPersonsToAnswer)(call))) return next();
    return { kind: "deny", reason: "This request was put to the user, and needs no answer from you." };
  });

  ctx.on(
    "agent/disposed",
    pipe.guard(({ agent }) => {
      const heir = parentOf(agent);
      for (const task of tasksOf(agent)) {
        if (heir) follow(task.id, heir);
        else forget(task);
      }
    }),
  );
  ctx.effect(() => () => {
    tasks.forEach(forget);
    changes.emit("change");
  });
}
