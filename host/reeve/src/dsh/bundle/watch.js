// Lets Reeve watch dsh: forwards its events, and does as the service says. What an event means is decided there.

import { setTimeout as sleep } from "node:timers/promises";
import { notice } from "./harness.js";

/** @import { Agent, Context, Events, ToolCall, ToolDecision } from "./dsh.js" */
/** @import { Pipe } from "./pipe.js" */

/**
 * @typedef {object} Standing
 * @property {string} context For the model, at every step.
 * @property {{ reason: string, until: number | null, except: string[] }[]} holds What to refuse while the service is away.
 */

/** The service may have to compile its components first. */
const VERDICT_TIMEOUT_MS = 30_000;
const RECONNECTION_WAIT_MS = 3000;
/** Of each string in an event that is only shown. */
const MAX_SHOWN = 100_000;
const SKIPPED = "Another plugin of dsh allowed this call before Reeve could apply its lock or rules, so it is refused.";

/**
 * @param {Context} ctx
 * @param {Pipe} pipe
 * @param {object} settings The endpoint's, from the bundle's row.
 */
export function watch(ctx, pipe, settings) {
  /** @type {Standing | undefined} */
  let standing;
  /** Settles when the service has said how things stand. @type {PromiseWithResolvers<void>} */
  let briefed = Promise.withResolvers();
  /** Settles when there first is a standing. @type {PromiseWithResolvers<void>} */
  const known = Promise.withResolvers();
  const briefly = (/** @type {Promise<void>} */ news) => (pipe.isLost ? undefined : within(RECONNECTION_WAIT_MS, news));
  let [isBriefed, wasBriefed] = [false, false];

  // Each child reads this from disk before it connects.
  pipe.on("recalled", (recalled) => {
    standing = recalled;
    known.resolve();
  });
  pipe.on("standing", (told) => {
    [standing, isBriefed, wasBriefed] = [told, true, true];
    briefed.resolve();
  });
  pipe.on("down", () => {
    if (isBriefed) [briefed, isBriefed] = [Promise.withResolvers(), false];
  });
  pipe.on("up", async () => {
    for (const agent of ctx.agents.roots()) pipe.send("event", event("agent/status", agent, { status: agent.status }));
    const opened = await pipe.request("settings", settings, VERDICT_TIMEOUT_MS);
    if (opened?.Err) ctx.logger.warn("reeve: nobody can watch dsh: %s", opened.Err);
  });
  pipe.on("letter", ({ id, session, text, own_turn: ownTurn }) => {
    ctx.agents.get(session)?.[ownTurn ? "followup" : "steer"]({ ...notice(text), id });
  });

  // Outside text goes through a variable, since a template has no way to escape its braces.
  ctx.systemPrompt.variable("reeve_floor", () => standing?.context ?? "");
  ctx.systemPrompt.context({ name: "reeve:floor", order: 150, text: "{{reeve_floor}}" });
  ctx.on("system-prompt/assemble", async (_assembly, _context, next) => {
    if (standing) return next();
    await briefly(known.promise);
    const assembly = await next();
    const told = /** @type {Standing | undefined} */ (standing);
    return { ...assembly, variables: { ...assembly.variables, reeve_floor: told?.context ?? "" } };
  });

  const holdOn = (/** @type {ToolCall} */ { name }) =>
    standing?.holds.find(({ until, except }) => Date.now() < (until ?? Infinity) && !except.includes(name));

  /** @type {(call: ToolCall) => Promise<ToolDecision | { kind: "pass" }>} */
  const judge = async (call) => {
    const ask = () =>
      pipe.request(
        "event",
        event("tools/pre-execute", call.agent, { name: call.name }, call.arguments),
        VERDICT_TIMEOUT_MS,
      );
    let verdict = isBriefed || !wasBriefed ? await ask() : undefined;
    if (!verdict && !isBriefed) {
      await briefly(briefed.promise);
      if (isBriefed) verdict = await ask();
    }
    if (verdict) return verdict;
    if (pipe.isUp)
      return { kind: "deny", reason: "Reeve gave no verdict on this call: it took too long, or is over 16 MiB." };
    const hold = holdOn(call);
    return hold ? { kind: "deny", reason: hold.reason } : { kind: "pass" };
  };
  // First in line, since a listener that allows a call skips those after it.
  ctx.on("tools/pre-execute", gate, { prepend: true });
  // A plugin that loads later can still get ahead, and this it cannot skip.
  const judged = new WeakSet();
  ctx.tools.guard((call) => (judged.has(call) || !holdOn(call) ? undefined : SKIPPED));

  /** @type {Events["tools/pre-execute"]} */
  async function gate(call, next) {
    judged.add(call);
    const verdict = await judge(call);
    if (verdict.kind === "deny") return verdict;
    // A question must not stand in for another listener's refusal.
    const others = await next();
    return verdict.kind === "ask" && others.kind !== "deny" ? verdict : others;
  }

  forwardEvents(ctx, pipe);
}

/**
 * Agents and sessions are live objects, so only chosen fields go.
 * @param {Context} ctx
 * @param {Pipe} pipe
 */
function forwardEvents(ctx, pipe) {
  const forward = pipe.guard((/** @type {Parameters<typeof event>} */ ...[hook, agent, data, input]) =>
    pipe.send("event", event(hook, agent, data, input, MAX_SHOWN)),
  );
  ctx.on("agent/created", ({ agent }) => forward("agent/created", agent, {}));
  ctx.on("agent/disposed", ({ agent }) => forward("agent/disposed", agent, {}));
  ctx.on("agent/status", ({ agent, status }) => forward("agent/status", agent, { status }));
  ctx.on("agent/error", ({ agent, turn, error }) => forward("agent/error", agent, { turn, message: error?.message }));
  ctx.on("agent/inbox/discarded", ({ agent, message }) => forward("agent/inbox/discarded", agent, { id: message.id }));
  ctx.on("tools/result", ({ agent, name, arguments: input }, { isError, error, value }) =>
    forward("tools/result", agent, { name, isError, message: error?.message, path: value?.path }, input),
  );
  /** @type {Events["session/event"]} */
  const forwardChosen = (session, { type, data }) => {
    const send = (/** @type {object} */ data) => forward("session/event", { session }, { type, data });
    if (type === "turn/end") send(data);
    if (type === "user/message") send({ id: data.id });
    if (type === "assistant/message") {
      send({
        message: { content: data.message?.content?.filter((/** @type {any} */ block) => block.type === "text") },
      });
    }
  };
  ctx.on("session/event", pipe.guard(forwardChosen));
  // dsh wants the iterable itself, not a promise of it.
  ctx.on("llm/stream", async function* ({ purpose, sessionId }, next) {
    const agent = purpose || !sessionId ? undefined : ctx.agents.get(sessionId);
    for await (const chunk of next()) {
      if (agent && chunk.text) forward("llm/stream", agent, { type: chunk.type, text: chunk.text });
      yield chunk;
    }
  });
}

/**
 * An event as the `harness` component reads it. It travels as text, which the service passes on unread.
 * @param {string} hook
 * @param {Pick<Agent, "session"> | undefined} agent
 * @param {object} data
 * @param {unknown} [input] A tool call's arguments.
 */
function event(hook, agent, data, input, longest = Infinity) {
  const { id, cwd = process.cwd(), origin } = agent?.session.header ?? {};
  return JSON.stringify({ hook, session: { id, cwd, origin }, data, arguments: input }, (_key, value) =>
    typeof value === "string" ? value.slice(0, longest).toWellFormed() : value,
  );
}

/**
 * Waits for a promise, but no longer than this.
 * @param {number} ms
 * @param {Promise<void>} promise
 */
function within(ms, promise) {
  const timer = new AbortController();
  const timeout = sleep(ms, undefined, { signal: timer.signal }).catch(() => {});
  return Promise.race([promise, timeout]).finally(() => timer.abort());
}
