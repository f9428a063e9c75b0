// `--prompt`: one process for one prompt, which uses the user's login and can ask nobody.

import { rig } from "./rig.js";
import { Session } from "./session.js";
import { Turn, USAGE } from "./turn.js";
import { writeLine } from "./wire.js";

/** @type {import("./turn.js").Client} */
const NOBODY = {
  authorise: async () => {},
  decide: async () => ({ decision: "deny", action: "decline", reason: "nobody can approve this" }),
};

/**
 * @param {{ prompt: string, cwd?: string, mode?: string, resume?: string, "output-format"?: string, "disallowed-tools"?: string }} options
 * @param {import("./providers.js").Providers} providers
 */
export async function runPrompt(options, providers) {
  const { prompt, cwd = process.cwd(), mode = "yolo", resume } = options;
  if (options["output-format"] !== "stream-json") throw rig.violation("only stream-json prints events");
  if (!prompt.trim()) throw rig.violation("the prompt is empty");
  if (prompt.trimStart().startsWith("/")) throw rig.violation(`ZCode takes this prompt as a command: ${prompt}`);

  providers.useLogin();
  const session = resume
    ? Session.load(resume, { workspacePath: cwd })
    : Session.create({ workspace: { workspacePath: cwd, workspaceKey: cwd }, mode, model: providers.defaultModel });
  session.stored.mode = mode;
  session.deniedTools = options["disallowed-tools"]?.split(/[ ,]+/) ?? [];
  session.deliver = writeLine;

  /** @type {Turn[]} */
  const turns = [];
  /** @param {Parameters<Turn["play"]>[0]} cause */
  async function play(cause) {
    const turn = new Turn(session, NOBODY, new AbortController().signal);
    turns.push(turn);
    // The app-server keeps such kinds to itself.
    turn.emit("model.streaming", { kind: "start" });
    await turn.play(cause);
    if (turn.error) throw new Error(`${turn.error.message} (traceId: tr_1)`);
    await turn.finishBackground(play);
  }
  await play({ input: prompt });

  const responses = turns.map(({ response }) => response).filter(Boolean);
  writeLine({
    type: "result",
    sessionId: session.id,
    traceId: "tr_1",
    turnId: turns[0].id,
    response: responses.at(-1) ?? "",
    turnResponses: responses.length > 1 ? responses : undefined,
    // The first turn's alone.
    usage: USAGE,
    eventCount: session.events.length,
    projection: session.projection,
  });
}
