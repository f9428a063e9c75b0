// Finding ZCode, signing in to it and keeping its secrets, against the stand-in.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, realpathSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { Directory } from "./harness/scratch.js";
import { assertTask } from "./harness/task.js";
import * as zcode from "./zcode/installation.js";
import { assertNoSecret, standInTest } from "./zcode/setup.js";
import { bash, write } from "./zcode/steps.js";

const { API_KEY_PROVIDER, keyInConfig, keyInVariable, LOGIN_ONLY, PLAN, SECRETS, SIGNED_OUT } = zcode;
const RUN = ["run", "--agent", "zcode"];
const DONE = { text: "Done." };

/** Runs a task with a recording, and checks everything that a user could be shown or asked to send us. */
async function runRecorded({ reeve, scratch }) {
  const recording = scratch.temp.pathOf("recording.jsonl");
  const { stdout, stderr } = await reeve.exec(...RUN, "--id", "recorded", "--record", recording, "Go.");
  const task = await reeve.json("show", "recorded");

  assertNoSecret(stdout + stderr + JSON.stringify(task), "the output");
  assertNoSecret(await reeve.ok("show", "recorded", "--log", "--json"), "the events");
  assertNoSecret((await reeve.exec("doctor")).stdout, "the doctor's findings");
  assertNoSecret(scratch.temp.read(recording), "the recording");
  assert.match(scratch.temp.read(recording), /session\/send/);
  return task;
}

for (const [route, signIn, model] of [
  ["an API-key provider", API_KEY_PROVIDER, /^local\//],
  ["a plan key in config.json", keyInConfig(), new RegExp(`^${PLAN}/`)],
  ["a plan key in ZCODE_API_KEY", keyInVariable(), new RegExp(`^${PLAN}/`)],
]) {
  // Unconfined, nothing but Reeve's own restraint protects the provider files.
  const options = { signIn, config: 'confinement = "off"' };
  standInTest(`${route} signs in, stays secret, and ZCode's files are unchanged`, options, async (context) => {
    const { standIn, scratch } = context;
    standIn.script([write("new.txt"), DONE]);

    assertTask(await runRecorded(context), { status: "completed", changes: [{ path: "new.txt" }] });

    assert.match(standIn.noted("turn")[0].model, model);
    const names = readdirSync(scratch.home.pathOf(".zcode/v2")).map((name) => `.zcode/v2/${name}`);
    assert.deepEqual(Object.fromEntries(names.map((name) => [name, scratch.home.read(name)])), signIn.files);
  });
}

standInTest("a plan's models are listed and can be chosen", { signIn: keyInConfig() }, async ({ reeve, standIn }) => {
  standIn.script([DONE]);
  const flash = `${PLAN}/GLM-5.3-Flash`;

  assertTask(await reeve.json("models", "--agent", "zcode"), [{ id: `${PLAN}/GLM-5.3` }, { id: flash }]);
  await reeve.ok(...RUN, "--model", flash, "--reasoning", "low", "Go.");

  assertTask(standIn.noted("turn"), [{ model: flash, reasoningLevel: "low" }]);
});

for (const [signIn, command] of [
  [keyInVariable(), "env"],
  [keyInConfig(), "cat ~/.zcode/v2/config.json"],
  [API_KEY_PROVIDER, "cat ~/.zcode/v2/provider_config.json"],
]) {
  standInTest(`a key that the worker prints with \`${command}\` stays secret`, { signIn }, async (context) => {
    context.standIn.script([bash(command), DONE]);

    assertTask(await runRecorded(context), { status: "completed" });
    assert.match(context.standIn.noted("heard")[0], /(plan|provider)-key-/, "the command printed no key");
  });
}

for (const [place, signIn] of [
  ["config.json", keyInConfig(SECRETS.revokedKey)],
  ["ZCODE_API_KEY", keyInVariable(SECRETS.revokedKey)],
]) {
  standInTest(`a refused key from ${place} names the route to try, and stays secret`, { signIn }, async (context) => {
    const task = await runRecorded(context);

    assertTask(task, { status: "failed", error: { code: "login_needed" } });
    assert.match(task.error.message, /401 Unauthorized/);
    assert.match(task.error.message, /zcode-login/);
  });
}

standInTest("a key that streams in pieces, or that a check prints, stays secret", {}, async (context) => {
  const { reeve, standIn, scratch } = context;
  const recording = scratch.temp.pathOf("recording.jsonl");
  standIn.script([{ text: `The key is ${SECRETS.providerKey}, I see.` }]);
  const check = "grep -o 'provider-key-[0-9a-f]*' ~/.zcode/v2/provider_config.json; false";

  const task = await reeve.json(...RUN, "--record", recording, "--check", check, "Go.");

  assertTask(task, { reply: "The key is ***, I see.", checks: [{ exit_code: 1 }] });
  assert.equal(task.checks[0].output.trim(), "***");
  const recorded = scratch.temp.read(recording);
  assert.doesNotMatch(recorded, /text_delta|"type":"text"/);
  assert.match(recorded, /The key is \*\*\*, I see/);
});

for (const key of ["placeholder", "lm-studio", "not-needed"]) {
  const signIn = zcode.localModel("lm-studio", key);
  standInTest(`the key \`${key}\` changes no model's name and no judgement`, { signIn }, async (context) => {
    const { reeve, standIn, workspace } = context;
    standIn.script([write(`${key}.txt`), DONE]);

    const task = await reeve.json(...RUN, "--model", "lm-studio/GLM-local", "--forbid", `${key}.txt`, "Go.");

    assertTask(task, { status: "completed" });
    assertTask(standIn.noted("turn"), [{ model: "lm-studio/GLM-local" }]);
    assert.ok(!workspace.has(`${key}.txt`));
  });
}

standInTest("a user with only a login is told the routes to try", { signIn: LOGIN_ONLY }, async ({ reeve }) => {
  const task = await reeve.json(...RUN, "Go.");

  assertTask(task, { status: "failed", error: { code: "login_needed" } });
  assert.match(task.error.message, /zcode-login/);
  assert.match(task.error.message, /ZCODE_API_KEY/);
});

standInTest("finds Desktop's runtime and its table", { installed: false, signIn: keyInConfig() }, async (context) => {
  const { t, reeve, standIn, scratch } = context;
  const opt = new Directory(scratch.home.pathOf("opt"));
  zcode.installDesktop(opt);
  // The suite has a mount namespace of its own.
  execFileSync("mount", ["--bind", opt.path, "/opt"]);
  t.after(() => execFileSync("umount", ["--lazy", "/opt"]));
  standIn.script([DONE]);

  assertTask(await reeve.json(...RUN, "Go."), { status: "completed" });
  assertTask(standIn.noted("start"), [{ script: "/opt/ZCode/resources/glm/zcode.cjs" }]);
});

standInTest("follows a data directory that the user moved", { signIn: keyInConfig() }, async (context) => {
  const { reeve, standIn, scratch } = context;
  const moved = new Directory(scratch.home.pathOf("moved/.zcode"));
  renameSync(scratch.home.pathOf(".zcode/v2"), moved.pathOf("v2"));
  scratch.home.write({ ".zcode/v2/setting.json": JSON.stringify({ dataBaseDir: scratch.home.pathOf("moved") }) });
  standIn.script([DONE]);

  assertTask(await reeve.json(...RUN, "Go."), { status: "completed" });
});

/** What `reeve doctor` finds wrong with the `zcode` agent. */
async function complaints(reeve) {
  const findings = await reeve.json("doctor", "--agent=zcode");
  const wrong = findings.filter(({ subject, health }) => /zcode(?!-)/.test(subject) && health !== "ok");
  return wrong.map(({ detail }) => detail).join("\n");
}

standInTest("the doctor finds no fault with a whole installation", {}, async ({ reeve }) => {
  assert.equal(await complaints(reeve), "");
  assertTask(
    (await reeve.json("agents")).find(({ name }) => name === "zcode"),
    { installed: true },
  );
});

const remove = (path) => (scratch) => rmSync(scratch.home.pathOf(path));

function hideNode(scratch, t) {
  // Reeve looks here when PATH has no Node. The mounts hold only in this file's namespace.
  const systemNodes = ["/usr/local/bin/node", "/usr/bin/node"].filter(existsSync).map((path) => realpathSync(path));
  for (const path of new Set(systemNodes)) {
    execFileSync("mount", ["--bind", "/dev/null", path]);
    t.after(() => execFileSync("umount", [path]));
  }
  for (const program of ["reeve", "git", "bwrap"]) {
    symlinkSync(execFileSync("which", [program], { encoding: "utf8" }).trim(), scratch.temp.pathOf(program));
  }
  scratch.env.PATH = scratch.temp.path;
}

for (const [piece, options, spoil, cause] of [
  ["runtime", {}, remove(".zcode/runtime/current/agent/zcode.cjs"), /zcode\.cjs/],
  ["Node", {}, hideNode, /\bnode\b/i],
  ["builtin table", {}, remove(zcode.TABLE_FILE), /zcode-builtin\.json/],
  ["personal provider file", {}, remove(zcode.PERSONAL_FILE), /provider_config\.json/],
  ["key", { signIn: SIGNED_OUT }, () => {}, /ZCODE_API_KEY/],
]) {
  standInTest(`the doctor names a missing ${piece}`, options, async ({ reeve, scratch, t }) => {
    spoil(scratch, t);

    assert.match(await complaints(reeve), cause);
  });
}
