// Prompts that begin like one of the agent's own commands. A task's prompt is text for the model; an editor's is not.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Acpx } from "./editor/acpx.js";
import { codex } from "./harness/codex.js";
import { setUp } from "./harness/setup.js";
import { assertTask } from "./harness/task.js";
import { claude, deepagents, dsh, gemini, opencode } from "./harness/workers.js";

const LOGIN_FILE = ".codex/auth.json";
const LOGIN = JSON.stringify({ OPENAI_API_KEY: "scripted" });
const loggedInCodex = { ...codex, homeFiles: (modelUrl) => ({ ...codex.homeFiles(modelUrl), [LOGIN_FILE]: LOGIN }) };

const AGENT_COMMANDS = [
  [loggedInCodex, "/logout"],
  [loggedInCodex, "/status"],
  [claude, "/context"],
  [gemini, "/about"],
  [gemini, "$about"],
  [opencode, "/compact"],
  // The pinned releases of these two have no commands over ACP.
  [deepagents, "/help"],
  [dsh, "/compact"],
];

for (const [agent, command] of AGENT_COMMANDS) {
  test(`${agent.profile}'s model gets a prompt that begins with ${command}`, async (t) => {
    const { reeve, model, scratch } = await setUp(t, agent);
    const assertSentAsText = async (args, prompt) => {
      const requestIndex = model.requests.length;
      model.script({ text: "Done." });

      const task = await reeve.json(...args, prompt);

      if (agent === loggedInCodex) assert.equal(scratch.home.read(LOGIN_FILE), LOGIN);
      assertTask(task, { status: "completed", reply: "Done." });
      const input = model.newInputs[requestIndex];
      assert.ok(input?.includes(prompt), `Expected ${JSON.stringify(prompt)} in the model's request: ${input}`);
    };

    await t.test("as the first prompt", () =>
      assertSentAsText(["run", "--id=t"], `${command} returns 500. Find out why.`),
    );
    await t.test("as a continuation", () => assertSentAsText(["continue", "t"], `${command} still fails; fix it.`));
  });
}

for (const [agent, command, expectedReply] of [
  [loggedInCodex, "/status", /Model:.*gpt-5\.5/],
  [claude, "/context", /Context Usage/],
  [gemini, "$about", /Version: \d/],
]) {
  test(`${agent.profile} runs an editor's ${command} as a command, in the first turn and the next`, async (t) => {
    const { model, scratch } = await setUp(t, agent);
    const acpx = new Acpx(scratch, agent.profile);
    await acpx.ok("sessions", "new");

    assert.match(await acpx.ok("--format", "quiet", "prompt", command), expectedReply);
    assert.match(await acpx.ok("--format", "quiet", "prompt", command), expectedReply);

    assert.deepEqual(model.requests, []);
    await acpx.ok("sessions", "close");
  });
}
