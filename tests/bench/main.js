// Measures Reeve's overhead beside acpx and a minimal Node MCP server. docs/performance.md describes the method.

import assert from "node:assert/strict";
import { cpus, loadavg, release } from "node:os";
import { waitForExit } from "../agents/harness/processes.js";
import { measureDshCalls } from "./dsh.js";
import { chunkText, startMcpServer, timeChunks, timeCommand, timePermissions } from "./measure.js";
import { measureLoad, measureNews } from "./service.js";
import { boundsTable, figure, table } from "./table.js";
import { compareLargeRepository } from "./workspaces.js";
import { AGENT, TestEnvironment } from "./environment.js";

const RUNS = { start: 15, flood: 5, permissions: 9 };
const CHUNKS = 100_000;
const REQUESTS = 1000;

const CLIENTS = {
  reeve: ["reeve", "run", "--agent", "instant"],
  peer: ["acpx", "--agent", AGENT.join(" "), "--approve-all", "--format", "quiet", "exec"],
};
/** What a user could assemble. A pipe stands in for the ACP client, so no stack with a real one is faster. */
const STACK = `
  git worktree add --quiet --detach ../stack
  cd ../stack
  echo '{"id": 1, "method": "session/prompt", "params": {"prompt": [{"text": "chunks 1"}]}}' |
    bwrap --ro-bind / / --bind "$PWD" "$PWD" --dev /dev --proc /proc --unshare-pid ${AGENT.join(" ")}
  git add --all
  git diff --cached
  git worktree remove .`;
const MCP_SERVERS = { reeve: ["reeve", "mcp"], peer: ["node", `${import.meta.dirname}/node-mcp-server.js`] };

const { scratch, reeve } = new TestEnvironment();

/**
 * Measures the two sides in turn, so that a busy moment costs both. The first round only warms the caches.
 * @template Figure
 * @param {number} runs
 * @param {{ reeve: string[], peer: string[] }} commands
 * @param {(command: string[]) => Figure | Promise<Figure>} measure
 */
async function sideBySide(runs, commands, measure) {
  const [ours, theirs] = /** @type {Figure[][]} */ ([[], []]);
  for (let round = 0; round <= runs; round++) {
    ours.push(await measure(commands.reeve));
    theirs.push(await measure(commands.peer));
  }
  return { reeve: ours.slice(1), peer: theirs.slice(1) };
}

/** @param {string[]} client */
async function timeTaskWithoutService(client) {
  if (client === CLIENTS.reeve) {
    const service = await reeve.servicePid();
    await reeve.stopService();
    await waitForExit(service);
  }
  return timeChunks(scratch, client, 1);
}

/** The part of each side's time that is the agent's own. @param {number} chunks */
function timeAgentAlone(chunks) {
  const prompt = JSON.stringify({
    id: 1,
    method: "session/prompt",
    params: { prompt: [{ text: `chunks ${chunks}` }] },
  });
  return figure(
    Array.from({ length: RUNS.start }, () => timeCommand(scratch, AGENT, prompt).ms),
    "ms",
  );
}

/** Figures are worth nothing if Reeve got them by leaving out confinement, storage or the decision log. */
async function assertDefaultsHold() {
  const { id, confinement } = await reeve.json(...CLIENTS.reeve.slice(1), `chunks ${CHUNKS}`);
  assert.equal(confinement, "bubblewrap", "the benchmark needs a working bubblewrap");
  await reeve.stopService();
  const stored = (await reeve.jsonLines("watch", id)).filter(({ type }) => type === "text").map(({ text }) => text);
  assert.ok(stored.join("") === chunkText(CHUNKS), "Reeve did not store every chunk");

  const asking = await reeve.json(...CLIENTS.reeve.slice(1), `edits ${REQUESTS}`);
  const decisions = await reeve.jsonLines("show", asking.id, "--decisions");
  assert.equal(decisions.filter(({ occasion }) => occasion === "request").length, REQUESTS, "decisions went unlogged");
}

/** @returns {Promise<import("./table.js").Row[]>} */
async function compareClients() {
  const warm = await sideBySide(RUNS.start, CLIENTS, (client) => timeChunks(scratch, client, 1));
  const stack = await sideBySide(RUNS.start, { ...CLIENTS, peer: ["sh", "-ec", STACK] }, (client) =>
    client === CLIENTS.reeve ? timeChunks(scratch, client, 1) : timeCommand(scratch, client).ms,
  );
  const cold = await sideBySide(RUNS.start, CLIENTS, timeTaskWithoutService);
  const flood = await sideBySide(RUNS.flood, CLIENTS, (client) => timeChunks(scratch, client, CHUNKS));
  const permissions = (/** @type {"edits" | "commands"} */ job) =>
    sideBySide(RUNS.permissions, CLIENTS, (client) => timePermissions(scratch, client, job, REQUESTS));
  return [
    { work: "One task, service running", unit: "ms", target: 25, ...warm },
    { work: "One task; a git worktree, bubblewrap and `git diff`", unit: "ms", target: 3, ...stack },
    { work: "One task, service not running", unit: "ms", target: 10, ...cold },
    { work: `${CHUNKS.toLocaleString("en")} text chunks`, unit: "ms", target: 10, ...flood },
    { work: "Permission round trip, an edit", unit: "ms", target: 1, ...(await permissions("edits")) },
    { work: "Permission round trip, a command", unit: "ms", target: 1, ...(await permissions("commands")) },
  ];
}

/** @returns {Promise<import("./table.js").Row[]>} */
async function compareMcpServers() {
  const starts = await sideBySide(RUNS.start, MCP_SERVERS, (server) => startMcpServer(scratch, server));
  const only = (/** @type {"ms" | "mib"} */ key) => ({
    reeve: starts.reeve.map((run) => run[key]),
    peer: starts.peer.map((run) => run[key]),
  });
  return [
    { work: "Spawn to MCP `initialize` reply", unit: "ms", target: 25, ...only("ms") },
    { work: "MCP server's memory", unit: "MiB", target: 5, ...only("mib") },
  ];
}

console.error("Measuring, for a few minutes. Keep the machine otherwise idle.");
const load = loadavg()[0];
await assertDefaultsHold();
const rows = [...(await compareClients()), ...(await compareMcpServers())];
await reeve.stopService();
const bounds = [...(await measureNews()), ...(await measureLoad()), await measureDshCalls()];
rows.push(...(await compareLargeRepository()));

const version = (/** @type {string} */ program) => timeCommand(scratch, [program, "--version"]).stdout.trim();
console.log(`${table(rows)}

${boundsTable(bounds)}

The agent alone: ${timeAgentAlone(1)} for one task, ${timeAgentAlone(CHUNKS)} for the chunks.

Machine: ${cpus().length} cores of ${cpus()[0].model}, Linux ${release()}, load average ${load.toFixed(1)} at the start.
Versions: ${version("reeve")}, acpx ${version("acpx")}, Node ${process.versions.node}, ${version("python3")}, ${version("bwrap")}.`);
