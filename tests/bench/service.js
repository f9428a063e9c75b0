// The service's own targets: memory, how soon it passes news on, what an orchestrator reads, and load.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { DatabaseSync } from "node:sqlite";
import { median } from "./measure.js";
import { AGENT, readMemoryMib, measureMilliseconds, TestEnvironment } from "./environment.js";

/** @import { Bound } from "./table.js" */

const RUNS = 15;
const TASKS = 256;
const HISTORY = 100_000;

const now = () => performance.timeOrigin + performance.now();

/** @template T @param {(run: number) => Promise<T>} measure */
async function repeat(measure, runs = RUNS) {
  const figures = [];
  for (let run = 0; run < runs; run++) figures.push(await measure(run));
  return figures;
}

/** @returns {Promise<Bound[]>} */
export async function measureNews() {
  const environment = await new TestEnvironment().warm();
  const mcp = await environment.mcp();
  const runs = await repeat(async () => {
    const [first, second] = [await mcp.start({ prompt: "holds 100" }), await mcp.start({ prompt: "chunks 1" })];
    const [request] = (await mcp.wait(first)).task.pending;
    const asked = now() - Number(JSON.stringify(request).match(/\d{13}\.\d+/)?.[0]);
    await mcp.call("task_reply", { id: first, request: request.id, answer: "allow" });
    const told = await mcp.wait(first).then(now);
    await mcp.wait(second);
    const [{ ended_at }, { started_at }] = [
      await environment.reeve.json("show", first),
      await environment.reeve.json("show", second),
    ];
    return { asked, ended: told - ended_at, next: started_at - ended_at };
  });

  const kilobytes = (/** @type {unknown} */ value) => [Buffer.byteLength(JSON.stringify(value)) / 1000];
  const result = async (/** @type {string} */ prompt) => kilobytes((await mcp.wait(await mcp.start({ prompt }))).text);
  const bounds = [
    { work: "A worker's request reaches a waiting caller", unit: "ms", most: 5, reeve: runs.map((run) => run.asked) },
    { work: "An ending reaches a waiting caller", unit: "ms", most: 5, reeve: runs.map((run) => run.ended) },
    { work: "The next queued task starts", unit: "ms", most: 5, reeve: runs.map((run) => run.next) },
    { work: "`tools/list`", unit: "KB", most: 6, reeve: kilobytes(await mcp.client.listTools()) },
    { work: "The result of a task that changed 5 files", unit: "KB", most: 2, reeve: await result("files 5") },
    { work: "The result of one that changed 5,000", unit: "KB", most: 8, reeve: await result("files 5000") },
    { work: "The result of one that said 800 KB", unit: "KB", most: 8, reeve: await result("chunks 100000") },
  ];
  await environment.close();
  return bounds;
}

/** acpx's memory while its agent works. @param {TestEnvironment} environment */
async function peerMemory({ scratch }) {
  const peer = spawn("acpx", ["--agent", AGENT.join(" "), "exec", "holds 60000"], scratch.spawnOptions);
  for await (const output of peer.stdout.iterator({ destroyOnReturn: false })) if (/Holding/.test(output)) break;
  const mib = readMemoryMib(peer.pid ?? 0);
  peer.kill();
  await once(peer, "exit");
  return [mib];
}

/** Copies the last task until there are `HISTORY`. The service is stopped. @param {TestEnvironment} environment */
function generateHistory({ scratch }) {
  using database = new DatabaseSync(scratch.reeveHome.pathOf("tasks.db"));
  const last = Number(database.prepare("SELECT max(key) AS key FROM tasks").get()?.key);
  database.exec(`
    WITH RECURSIVE copies(n) AS (SELECT ${last + 1} UNION ALL SELECT n + 1 FROM copies WHERE n < ${HISTORY})
    INSERT INTO tasks SELECT n, 'old' || n, ended, json_set(summary, '$.id', 'old' || n), json_set(record, '$.id', 'old' || n)
      FROM copies, tasks WHERE key = ${last};
    INSERT INTO attempts SELECT key, number, attempts.record FROM tasks, attempts WHERE key > ${last} AND task = ${last};
    INSERT INTO events (task, attempt, lines) SELECT key, attempt, lines FROM tasks, events WHERE key > ${last} AND task = ${last}`);
}

/** @returns {Promise<Bound[]>} */
export async function measureLoad() {
  const environment = await new TestEnvironment({ config: `max_parallel = ${TASKS + 1}` }).warm();
  const { reeve, scratch } = environment;
  const mcp = await environment.mcp();
  const place = (/** @type {string} */ name) => {
    scratch.home.write({ [`${name}/a.txt`]: name });
    return scratch.home.pathOf(name);
  };
  const hold = async (/** @type {number} */ n) => {
    const id = await mcp.start({ prompt: "holds 0", workspace: place(`held${n}`) });
    assert.equal((await mcp.wait(id)).task.pending.length, 1);
    return id;
  };
  const known = await mcp.start({ prompt: "chunks 1" });
  await mcp.wait(known);
  const calls = [["run", "chunks 1"], ["show", known], ["show", known, "--log"], ["list"], ["service", "status"]];
  const timeCalls = () =>
    repeat(async (n) => median(await repeat(() => measureMilliseconds(() => reeve.ok(...calls[n])))), calls.length);

  const pid = await reeve.servicePid();
  const [idle, alone] = [readMemoryMib(pid), await timeCalls()];
  const slowest = async () => [Math.max(...(await timeCalls()).map((ms, n) => ms / alone[n]))];
  const held = await repeat(hold, TASKS);
  const [each, crowded] = [(readMemoryMib(pid) - idle) / TASKS, await slowest()];
  for (const id of held) await mcp.call("task_cancel", { id });
  await reeve.ok("run", "chunks 1");
  await reeve.stopService();
  generateHistory(environment);
  await reeve.ok("run", "chunks 1");
  const [aged, peer] = [await slowest(), await peerMemory(environment)];
  await environment.close();
  return [
    { work: "The service's memory for each running task", unit: "MiB", most: 2, reeve: [each], peer },
    { work: "The idle service's memory", unit: "MiB", most: 25, reeve: [idle] },
    { work: `The most that a call slows with ${TASKS} tasks running`, unit: "times", most: 2, reeve: crowded },
    { work: "The same with 100,000 tasks of history", unit: "times", most: 2, reeve: aged },
  ];
}
