// The stand-in's tools, which really act, and what each needs in each of ZCode's modes.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { text } from "node:stream/consumers";

/** @typedef {import("./tool-call.js").Call} Call */

const READ_ONLY_COMMAND = /^(ls|cat|pwd)( [\w ./-]*)?$/;

/** As in ZCode, where a path is makes no difference. @param {Call} call */
export function needs({ turn: { session }, toolName, input }) {
  if (toolName === "AskUserQuestion") return "answers";
  if (toolName === "ExitPlanMode") return "approval";

  const { mode } = session.stored;
  const edits = toolName === "Write" || toolName === "Edit";
  const runs = toolName === "Bash" && !READ_ONLY_COMMAND.test(input.command);
  if (!edits && !runs) return "nothing";
  if (session.planning || mode === "plan" || mode === "auto") return "anotherMode";
  return mode === "build" || (mode === "edit" && runs) ? "permission" : "nothing";
}

/** @param {Call} call */
const directoryOf = ({ turn }) => turn.session.stored.workspace.workspacePath;

/** @param {Call} call */
const fileOf = (call) => resolve(directoryOf(call), call.input.file_path);

/** A command that fails is a result like any other. @param {Call} call */
async function shell(call) {
  const child = spawn("sh", ["-c", `exec 2>&1; ${call.input.command}`], {
    cwd: directoryOf(call),
    stdio: ["ignore", "pipe", "ignore"],
    signal: call.turn.signal,
  });
  const [output, [code]] = await Promise.all([text(child.stdout), once(child, "exit")]);
  return code === 0 ? output : `Exit code ${code}\n${output}`;
}

/** @type {Record<string, (call: Call) => string | Promise<string>>} */
export const TOOLS = {
  Read: (call) => readFileSync(fileOf(call), "utf8"),

  Write(call) {
    mkdirSync(dirname(fileOf(call)), { recursive: true });
    writeFileSync(fileOf(call), call.input.content);
    return "Written.";
  },

  Edit(call) {
    const before = readFileSync(fileOf(call), "utf8");
    if (!before.includes(call.input.old_string)) throw new Error("The string to replace was not found.");
    writeFileSync(fileOf(call), before.replace(call.input.old_string, call.input.new_string));
    return "Edited.";
  },

  Bash(call) {
    const { turn, toolCallId, input } = call;
    if (!input.run_in_background) return shell(call);
    const task = { taskId: `task_${toolCallId}`, toolCallId };
    turn.background.push({ ...task, run: () => shell(call) });
    turn.emit("session.updated", { ...task, status: "running" });
    return "Running in the background.";
  },

  EnterPlanMode({ turn }) {
    turn.session.planning = true;
    return "Planning.";
  },

  ExitPlanMode({ turn }) {
    turn.session.planning = false;
    return "Plan approved.";
  },
};
