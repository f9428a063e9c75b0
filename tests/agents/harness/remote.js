// Another machine, on loopback: the server of examples/remote-worker.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, symlinkSync } from "node:fs";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { Directory } from "./scratch.js";

export const EXAMPLE = new Directory(`${import.meta.dirname}/../../../examples/remote-worker`);
export const TOKEN = "s3cret-t0ken-0123456789";

/** A copy of the example, as after `npm install` and `make-certificates`. @param {import("./scratch.js").Scratch} scratch */
export function installExample(scratch, name = "IP:127.0.0.1") {
  const copy = new Directory(mkdtempSync(scratch.temp.pathOf("server-")));
  for (const file of ["package.json", "server.js", "make-certificates"])
    cpSync(EXAMPLE.pathOf(file), copy.pathOf(file));
  symlinkSync(`${import.meta.dirname}/../../node_modules`, copy.pathOf("node_modules"));
  execFileSync("./make-certificates", [name], { cwd: copy.path, stdio: "pipe" });
  return copy;
}

/**
 * Runs the example's server until the test ends.
 * @param {import("node:test").TestContext} t
 * @param {import("./scratch.js").Scratch} scratch
 * @param {string[]} agent
 * @param {{ tls?: boolean, name?: string }} [options] `name` is the one that its certificate has.
 */
export async function serve(t, scratch, agent, { tls = false, name } = {}) {
  const installed = installExample(scratch, name);
  const directory = new Directory(installed.pathOf("project"));
  const certificate = tls ? ["--cert", installed.pathOf("cert.pem"), "--key", installed.pathOf("key.pem")] : [];
  const server = spawn("node", [installed.pathOf("server.js"), "--port=0", ...certificate, "--", ...agent], {
    cwd: directory.path,
    env: { ...scratch.env, ACP_TOKEN: TOKEN },
    stdio: ["ignore", "pipe", "pipe"],
  });
  t.after(() => server.kill());
  const stderr = text(server.stderr);

  const lines = createInterface(server.stdout);
  const [listening] = await Promise.race([once(lines, "line"), once(server, "close")]);
  if (typeof listening !== "string") throw new Error(`The server did not start:\n${await stderr}`);
  let running = 0;
  lines.on("line", (line) => (running += line.endsWith("started") ? 1 : -1));
  return {
    port: Number(listening.split(" ").at(-1)),
    ca: installed.pathOf("ca.pem"),
    directory,
    /** Resolves once no connection has an agent left. */
    async agentsGone() {
      while (running > 0) await once(lines, "line");
    },
  };
}
