// Real codex-acp fixes bugs in projects as users have them: with installed dependencies and warm builds, which git
// ignores. This file runs both as root and as an ordinary user.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, readdirSync } from "node:fs";
import { test } from "node:test";
import { codex, command, replaceLine } from "./harness/codex.js";
import { Directory } from "./harness/scratch.js";
import { setUp } from "./harness/setup.js";
import { assertTask } from "./harness/task.js";

const TESTS = `${import.meta.dirname}/..`;
const MODULES = Array.from({ length: 40 }, (_, index) => `part${index}`);

const PROJECTS = [
  {
    name: "node",
    files: {
      ".gitignore": "node_modules\n",
      "package.json": '{ "type": "module" }\n',
      "answer.js": 'import { z } from "zod";\nexport const answer = z.number().parse(41);\n',
      "answer.test.js":
        'import assert from "node:assert";\nimport { test } from "node:test";\nimport { answer } from "./answer.js";\n' +
        'test("answer", () => assert.equal(answer, 42));\n',
    },
    install: (project) => cpSync(`${TESTS}/node_modules/zod`, project.pathOf("node_modules/zod"), { recursive: true }),
    ignored: "node_modules",
    source: ["answer.js", "export const answer = z.number().parse(41);"],
    checks: ["node --test"],
  },
  {
    name: "python",
    files: {
      ".gitignore": ".venv\n__pycache__\n*.egg-info\n",
      "pyproject.toml": '[build-system]\nrequires = ["setuptools"]\n[project]\nname = "answer"\nversion = "1"\n',
      "src/answer/__init__.py": "ANSWER = 41\n",
      "tests/test_answer.py":
        "import unittest\nfrom answer import ANSWER\n\nclass Answer(unittest.TestCase):\n" +
        "    def test_answer(self):\n        self.assertEqual(ANSWER, 42)\n",
    },
    install: `/usr/bin/python3 -m venv .venv && .venv/bin/pip install -q --no-index --find-links ${TESTS}/.wheels -e .`,
    ignored: ".venv",
    source: ["src/answer/__init__.py", "ANSWER = 41"],
    checks: [".venv/bin/python -m unittest discover tests"],
  },
  {
    name: "rust",
    files: {
      ".gitignore": "/target\n",
      "Cargo.toml": '[package]\nname = "answer"\nedition = "2024"\n[dependencies]\nhelper.path = "helper"\n',
      "src/lib.rs":
        "pub const ANSWER: u32 = 41;\n#[test]\nfn answer() {\n    assert_eq!(helper::part0::add(ANSWER), 42);\n}\n",
      "helper/Cargo.toml": '[package]\nname = "helper"\nedition = "2024"\n',
      "helper/src/lib.rs": MODULES.map(
        (name, index) => `pub mod ${name} {\n    pub fn add(n: u32) -> u32 { n + ${index} }\n}\n`,
      ).join(""),
    },
    install: "cargo test --no-run && cargo build && cargo check --all-targets && cargo doc",
    ignored: "target",
    source: ["src/lib.rs", "pub const ANSWER: u32 = 41;"],
    checks: ["cargo test --no-run --verbose 2>&1 | grep -E 'Fresh|Compiling'", "cargo test"],
  },
];

test("three projects at once: their real tests decide, and only what changed is rebuilt", async (t) => {
  const { reeve, model, scratch } = await setUp(t, codex);
  scratch.env.PATH = `${TESTS}/.rust/bin:${scratch.env.PATH}`;
  const createProject = ({ name, files, install, ignored }) => {
    const project = new Directory(scratch.home.pathOf(name));
    const runShell = (line) => execFileSync("sh", ["-ec", line], { ...scratch.spawnOptions, cwd: project.path });
    project.write(files);
    if (typeof install === "string") runShell(`(${install}) 2>&1`);
    else install(project);
    runShell("git init -q; git add -A; git commit -qm Start");
    // With fewer entries it would be copied, and the overlay would go untested.
    assert.ok(readdirSync(project.pathOf(ignored), { recursive: true }).length > 256, `${ignored} is small`);
    const describeIgnored = () => String(runShell(`find ${ignored} -type f -printf '%p %T@\\n' | sort`));
    return { project, runShell, describeIgnored, ignoredBefore: describeIgnored() };
  };
  const projects = PROJECTS.map((project) => ({ ...project, ...createProject(project) }));

  // No worker gets an answer until all three have asked.
  const allRunning = model.waitForRequests(projects.length);
  for (const { name, source, checks } of projects) {
    const [path, line] = source;
    const edit = (from, to) => replaceLine(path, line.replace("41", from), line.replace("41", to));
    model.scriptFor(
      `Fix the ${name} project.`,
      allRunning.then(() => edit("41", "40")),
      { text: "Fixed." },
      edit("40", "42"),
      command(checks.at(-1)),
      { text: "Fixed for good." },
    );
  }
  const runTask = ({ name, project, checks }) => {
    const options = ["--id", name, "--dir", project.path, ...checks.flatMap((check) => ["--check", check])];
    return reeve.json("run", ...options, `Fix the ${name} project.`);
  };

  for (const task of await Promise.all(projects.map(runTask))) {
    assertTask(task, { status: "failed", error: { code: "check_failed" }, workspace_state: "pending" });
    assert.match(task.checks.at(-1).output, /\b40\b/);
  }
  for (const { runShell } of projects) assert.equal(String(runShell("git status --short")), "");

  const tasks = await Promise.all(projects.map(({ name }) => reeve.json("continue", name, "Try again.")));
  for (const [index, { source, runShell, checks, describeIgnored, ignoredBefore }] of projects.entries()) {
    const changes = [{ path: source[0], kind: "modified" }];
    assertTask(tasks[index], { status: "completed", confinement: "bubblewrap", workspace_state: "applied", changes });
    assert.equal(describeIgnored(), ignoredBefore);
    runShell(`(${checks.at(-1)}) 2>&1`);
  }
  assert.match(tasks[2].checks[0].output, /^Fresh helper .*\n\s*Compiling answer [^\n]*$/);
});
