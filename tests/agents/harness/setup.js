// What a test starts from: a scratch repository, and Reeve with a real agent that talks to a scripted model.

import { ScriptedModel } from "./model.js";
import { Reeve } from "./reeve.js";
import { Scratch } from "./scratch.js";

/**
 * @typedef {object} Agent
 * @property {string} profile The name of Reeve's built-in profile for it.
 * @property {import("./model.js").Api} api
 * @property {(modelUrl: string) => Record<string, string>} homeFiles Its configuration, by path in the home directory.
 * @property {(modelUrl: string) => string} [profileKeys] TOML to lay over its profile.
 * @property {string} [programs] A directory to put first on PATH.
 */

/**
 * @param {import("node:test").TestContext} t Stops the model and the service when the test ends.
 * @param {Agent} agent
 * @param {{ files?: Record<string, string>, config?: string }} [options] The repository's files, and more configuration.
 */
export async function setUp(t, agent, { files = { "greeting.txt": "hello\n" }, config = "" } = {}) {
  const scratch = new Scratch(files);
  const model = new ScriptedModel(agent.api);
  const reeve = new Reeve(scratch);
  t.after(() => reeve.stopService().finally(() => model.close()));

  const modelUrl = await model.listen();
  const profile = agent.profileKeys ? `[agents.${agent.profile}]\n${agent.profileKeys(modelUrl)}\n` : "";
  if (agent.programs) scratch.env.PATH = `${agent.programs}:${scratch.env.PATH}`;
  scratch.home.write(agent.homeFiles(modelUrl));
  scratch.reeveHome.write({ "config.toml": `default_agent = "${agent.profile}"\n${config}\n${profile}` });
  return { scratch, workspace: scratch.workspace, model, reeve };
}
