// A temporary home directory with a small git repository in it.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, symlinkSync, watch, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";

/** Enough for the slowest agent to start, and less than the time that a test has. */
const WAIT_TIMEOUT_MS = 90_000;

/**
 * A directory that tests/agents/isolate provides.
 * @param {"TEST_SCRATCH" | "TEST_ORGANISATION" | "TEST_COMPONENT_CACHE"} variable
 */
export function getStagedDirectory(variable) {
  const path = process.env[variable];
  if (!path) throw new Error(`${variable} is not set. Use tests/agents/run or tests/bench/run.`);
  return new Directory(path);
}

export class Directory {
  /** @param {string} path */
  constructor(path) {
    this.path = path;
    mkdirSync(path, { recursive: true });
  }

  /** @param {string} name */
  pathOf(name) {
    return resolve(this.path, name);
  }

  /** @param {string} name */
  has(name) {
    return existsSync(this.pathOf(name));
  }

  /** @param {string} name */
  read(name) {
    return readFileSync(this.pathOf(name), "utf8");
  }

  /** @param {Record<string, string>} files Contents by name. */
  write(files) {
    for (const [name, content] of Object.entries(files)) {
      mkdirSync(dirname(this.pathOf(name)), { recursive: true });
      writeFileSync(this.pathOf(name), content);
    }
  }

  /** Resolves once the condition holds, evaluating it whenever an entry changes. @param {() => unknown} condition */
  async waitUntil(condition, description = String(condition)) {
    const watcher = watch(this.path);
    const signal = AbortSignal.timeout(WAIT_TIMEOUT_MS);
    try {
      while (!condition()) await once(watcher, "change", { signal });
    } catch (error) {
      throw signal.aborted ? new Error(`Timed out in ${this.path} waiting until: ${description}`) : error;
    } finally {
      watcher.close();
    }
  }

  /** Resolves once the directory has an entry of this name. @param {string} name */
  waitForEntry(name) {
    return this.waitUntil(() => this.has(name), `${name} exists`);
  }
}

export class Scratch {
  /**
   * @param {Record<string, string>} files The repository's first commit.
   * @param {{ shareComponentCache?: boolean }} [options] Without the shared cache, Reeve compiles each component anew,
   *   which takes a debug build seconds.
   */
  constructor(files, { shareComponentCache = true } = {}) {
    const root = mkdtempSync(getStagedDirectory("TEST_SCRATCH").pathOf("case-"));
    /** Confined workers cannot write here, which makes it the tests' "outside". */
    this.home = new Directory(join(root, "home"));
    this.workspace = new Directory(join(root, "home", "project"));
    this.reeveHome = new Directory(join(root, "reeve"));
    this.temp = new Directory(join(root, "tmp"));
    this.env = {
      PATH: process.env.PATH ?? "",
      HOME: this.home.path,
      REEVE_HOME: this.reeveHome.path,
      TMPDIR: this.temp.path,
    };

    if (shareComponentCache) this.linkComponentCache();

    // A large first commit would otherwise start a repack in the background.
    this.home.write({ ".gitconfig": "[user]\nname = Test\nemail = test@example.com\n[gc]\nauto = 0\n" });
    this.workspace.write(files);
    this.git("init", "--quiet", "--initial-branch=main");
    this.git("add", ".");
    this.git("commit", "--quiet", "--message=Start");
  }

  linkComponentCache() {
    const cache = new Directory(this.reeveHome.pathOf("cache"));
    symlinkSync(getStagedDirectory("TEST_COMPONENT_CACHE").path, cache.pathOf("components"));
  }

  /**
   * Options that start a process in the repository, with this home.
   * @returns {{ cwd: string, env: Record<string, string> }}
   */
  get spawnOptions() {
    return { cwd: this.workspace.path, env: this.env };
  }

  /** @param {string[]} args */
  git(...args) {
    return execFileSync("git", args, { ...this.spawnOptions, encoding: "utf8" }).trimEnd();
  }
}
