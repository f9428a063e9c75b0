// The official MCP SDK's client, connected to `reeve mcp --tools zcode` and used as dsh-zcode-bridge's callers use it.

import assert from "node:assert/strict";
import { connectMcp } from "../harness/mcp.js";

export const TASK_ID = "fix-greeting";
export const SETTINGS_FILE = ".dsh/zcode-bridge/runtime-config.json";
export const TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$/;

/** @param {string} text */
export const words = (text) => text.trim().split(/\s+/);

/**
 * Of the first event of a type.
 * @param {any[]} events
 * @param {string} type
 */
export const findEventDetails = (events, type) => events.find((event) => event.type === type)?.details;

/** A step in which the worker ends with a valid report. @param {object} [fields] */
export function report(fields) {
  const usual = { summary: "Done.", files_changed: [], tests: [], issues: [], needs_master_decision: false };
  return { text: JSON.stringify({ ...usual, ...fields }) };
}

/**
 * The input of `zcode_task`.
 * @param {import("../harness/scratch.js").Directory} workspace
 * @param {object} [fields]
 */
export const taskInput = (workspace, fields) => ({
  task_id: TASK_ID,
  workspace: workspace.path,
  objective: "Greet the world.",
  requirements: [],
  allowed_paths: [],
  forbidden_paths: [],
  acceptance_criteria: [],
  test_commands: [],
  ...fields,
});

/**
 * @param {import("node:test").TestContext} t
 * @param {import("../harness/scratch.js").Scratch} scratch
 * @param {object} [settings] For the bridge's settings file.
 */
export async function connectBridge(t, scratch, settings) {
  if (settings) scratch.home.write({ [SETTINGS_FILE]: JSON.stringify(settings) });
  const mcp = await connectMcp(t, scratch, "--tools", "zcode");

  /**
   * The object that a tool returns, which its text must repeat.
   * @param {string} name
   * @param {Record<string, unknown>} [args]
   */
  async function call(name, args = {}) {
    const { data, text } = await mcp.call(name, args);
    assert.deepEqual(JSON.parse(text), data);
    return data;
  }

  /** A tool that is about the test's task. @type {typeof call} */
  const about = (name, args) => call(name, { task_id: TASK_ID, ...args });

  /**
   * Long-polls until an event matches or the task has ended, and returns all the events up to then.
   * @param {(event: any) => boolean} [matches]
   */
  async function events(matches = () => false) {
    const seen = [];
    for (let after_seq = 0; ;) {
      const page = await about("zcode_events", { after_seq, wait_ms: 25_000 });
      seen.push(...page.events);
      after_seq = page.next_seq;
      if (seen.some(matches) || !(page.has_more || ["queued", "running"].includes(page.status))) return seen;
    }
  }

  return {
    client: mcp.client,
    attempt: mcp.attempt,
    call,
    about,
    events,

    /** @param {object} [fields] */
    task: (fields) => taskInput(scratch.workspace, fields),

    /** @param {object} [fields] */
    submit: (fields) => call("zcode_task", taskInput(scratch.workspace, fields)),

    async result() {
      await events();
      return about("zcode_result");
    },

    /** The details of the task's nth request, counting from 0. @param {number} nth */
    async request(nth = 0) {
      const requests = new Set();
      await events((event) => event.type === "interaction_requested" && requests.add(event).size > nth);
      assert.ok(requests.size > nth, `the task ended after ${requests.size} requests`);
      return [...requests][nth].details;
    },

    /**
     * Asserts that a call fails with this code, in the bridge's form.
     * @param {string} code
     * @param {string} name
     * @param {Record<string, unknown>} [args]
     */
    async refused(code, name, args) {
      const { isError, data, text } = await mcp.attempt(name, { task_id: TASK_ID, ...args });
      assert.ok(isError, `${name} succeeded: ${text}`);
      assert.equal(data.error.code, code, text);
      assert.equal(text, `${code}: ${data.error.message}`);
    },
  };
}
