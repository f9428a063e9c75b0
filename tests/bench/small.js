// Times each command and tool once, on a small task.

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { connectWatcher } from "../agents/harness/watcher.js";
import { connectEditor, prompt } from "./editor.js";
import { markdown, number } from "./table.js";
import { Trial } from "./trial.js";
import { measureMilliseconds } from "./environment.js";

/** @typedef {[name: string, call: () => unknown][]} Calls */

const PLAIN_COMMANDS =
  "list, agents, models, doctor, demo, policy test, plugin list, setup claude, setup watch, prune, service status, " +
  "service stop, service start";

/** @param {string} frontEnd @param {Calls} calls */
async function row(frontEnd, calls) {
  const figures = [];
  for (const [name, call] of calls) figures.push(`\`${name}\` ${number(await measureMilliseconds(call))}`);
  return [frontEnd, figures.join(", ")];
}

/** @param {Trial} trial @returns {Calls} */
function commands({ reeve }) {
  const lines = [
    ["run", "chunks 1"],
    ["run --worktree", "--id=w", "files 1"],
    ["apply", "w"],
    ["run --worktree", "--id=d", "files 2"],
    ["discard", "d"],
    ["continue", "t", "chunks 1"],
    ["run --detach", "--id=h", "holds 0"],
    ["reply", "h", "r1", "deny"],
    ["wait", "h"],
    ["cancel", "h"],
    ...["show", "watch", "revert"].map((name) => [name, "t"]),
    ["policy check", "ls"],
    ["plugin inspect", "acp"],
    ["plugin test", "acp", `${import.meta.dirname}/../recordings/acp/codex-requests.jsonl`],
    ["plugin new", "policy", "mine"],
    ["plugin install", `${import.meta.dirname}/../.built/tickets.wasm`],
    ["plugin remove", "tickets"],
    ["completions", "bash"],
    ["setup dsh --tarball", "../bundle.tgz"],
    ...PLAIN_COMMANDS.split(", ").map((name) => [name]),
  ];
  return lines.flatMap(([name, ...args]) => {
    /** @type {Calls} */
    const call = [[name, () => reeve.ok(...name.split(" "), ...args)]];
    return name === "reply" ? [["wait, for a request", () => reeve.exec("wait", "h")], ...call] : call;
  });
}

/**
 * @param {(tool: string, args: Record<string, unknown>) => unknown} call
 * @param {[string, Record<string, unknown>?][]} tools
 * @returns {Calls}
 */
const toolCalls = (call, tools) => tools.map(([tool, args = {}]) => [tool, () => call(tool, args)]);

/** @param {Trial} trial */
async function watchDemo({ scratch, context }) {
  scratch.home.write({ ".dsh-mcp-bridge/config.json": JSON.stringify({ port: 0 }) });
  const demo = spawn("reeve", ["demo", "--watch"], scratch.spawnOptions);
  context.after(() => demo.kill());
  let configuration = "";
  for await (const line of createInterface(demo.stdout)) {
    configuration += line;
    if (line === "}") break;
  }
  return connectWatcher(context, configuration);
}

export async function timeSmallCalls() {
  const trial = new Trial();
  const [workspace, id] = [trial.scratch.workspace.path, "m"];
  const rows = [
    await row("An empty compile cache", [["run", () => trial.reeve.ok("run", "--id=t", "chunks 1")]]),
    await row("CLI", commands(trial)),
  ];
  const [mcp, bridge] = [await trial.mcp(), await trial.bridge()];
  const tasks = toolCalls(mcp.call, [
    ["task_start", { id, workspace, prompt: "holds 0", worktree: true }],
    ["task_wait", { ids: [id] }],
    ["task_reply", { id, request: "r1", answer: "deny" }],
    ["task_continue", { id, prompt: "chunks 1" }],
    ["task_cancel", { id }],
    ["task_show", { id }],
    ["task_apply", { id, force: true }],
    ["agents"],
  ]);
  rows.push(await row("`tasks` tools", tasks));
  const zcode = toolCalls(bridge.about, [
    ["zcode_task", bridge.task({ objective: "holds 0 now" })],
    ["zcode_events", { wait_ms: 5000, wait_for: "attention" }],
    ["zcode_status"],
    ["zcode_interaction_reply", { request_id: "1:r1", decision: "deny" }],
    ["zcode_events", { wait_ms: 5000, wait_for: "attention" }],
    ["zcode_result"],
    ["zcode_continue", { feedback: "chunks 1 now" }],
    ["zcode_cancel"],
  ]);
  const settings = toolCalls(bridge.call, [
    ["zcode_doctor"],
    ["zcode_set_default_model", { provider_id: "a", model_id: "b" }],
    ["zcode_default_model"],
    ["zcode_clear_default_model"],
  ]);
  rows.push(await row("`zcode` tools", [...zcode, ...settings]));
  const acp = toolCalls(connectEditor(trial).request, [
    ["initialize", { protocolVersion: 1 }],
    ["session/new"],
    ["session/set_mode", { modeId: "ask_before_edits" }],
    ["session/prompt", prompt("chunks 1")],
    ["session/set_config_option", { configId: "mode", value: "auto" }],
    ...["list", "load", "resume", "close"].map((name) => /** @type {[string]} */ ([`session/${name}`])),
  ]);
  rows.push(await row("`reeve acp`", acp));
  const http = toolCalls((await watchDemo(trial)).call, [
    ["get_status"],
    ["set_intent", { text: "Fix it." }],
    ["get_intent"],
    ["lock_acquire", { owner: "bench" }],
    ["lock_status"],
    ["lock_release", { owner: "bench" }],
    ["inject_alert", { message: "Look." }],
    ["review_request", { title: "Look", targets: ["a.txt"], standards: ["Tidy"] }],
  ]);
  rows.push(await row("`dsh_*` tools, over HTTP", http));
  await trial.close();
  return markdown(["Through", "Milliseconds"], rows);
}
