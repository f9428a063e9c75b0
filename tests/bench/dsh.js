// The time that watching adds to a tool call of real dsh.

import assert from "node:assert/strict";
import { Dsh } from "../agents/harness/dsh.js";
import { Reeve } from "../agents/harness/reeve.js";
import { Scratch } from "../agents/harness/scratch.js";
import { median } from "./measure.js";

const RUNS = 5;
const CALLS = 1000;

/**
 * Gives a function that runs dsh once, for the median of its calls.
 * @param {boolean} watched
 */
async function prepare(watched) {
  const scratch = new Scratch({ "greeting.txt": "hello\n", "secret.txt": "hush\n" }, { shareComponentCache: false });
  scratch.reeveHome.write({ "config.toml": '[[rules]]\ndecision = "deny"\nread = "secret.txt"\n' });
  const config = { calls: CALLS, results: scratch.temp.pathOf("results.json") };
  const row = { id: "stopwatch", name: `${import.meta.dirname}/dsh-stopwatch.js`, config };
  scratch.temp.write({ "patch.yml": JSON.stringify([{ insert: [row] }]) });
  const dsh = await Dsh.start(scratch);
  if (watched) await dsh.install("headless");

  return {
    async time() {
      dsh.model.script({ text: "Done." });
      const { code, stderr } = await dsh.exec(
        "--profile",
        "headless",
        "--patch",
        scratch.temp.pathOf("patch.yml"),
        "Go.",
      );
      assert.equal(code, 0, stderr);
      const { secretRefused, failures, times } = JSON.parse(scratch.temp.read("results.json"));
      assert.deepEqual([secretRefused, failures], [watched, 0], "the rule did not decide the calls");
      return median(times);
    },
    close: () => dsh.close().then(() => new Reeve(scratch).stopService()),
  };
}

/** @returns {Promise<import("./table.js").Bound>} */
export async function measureDshCalls() {
  const [watched, alone] = [await prepare(true), await prepare(false)];
  const added = [];
  for (let run = 0; run < RUNS; run++) added.push((await watched.time()) - (await alone.time()));
  await Promise.all([watched.close(), alone.close()]);
  return { work: "Added to a dsh tool call", unit: "ms", most: 1, reeve: added };
}
