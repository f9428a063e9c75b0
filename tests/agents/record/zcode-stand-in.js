// Recordings of the stand-in for ZCode. They show how the adapter treats the stand-in, and nothing of real ZCode.

import { assertTask } from "../harness/task.js";
import { LOGIN_ONLY, PERSONAL_FILE, SECRETS, TABLE_FILE } from "../zcode/installation.js";
import { assertNoSecret, standInTest } from "../zcode/setup.js";
import { ask, bash, edit, write } from "../zcode/steps.js";
import { keep, recordOption } from "./recorder.js";

const FIX_A_CHECK = ["--check=test -f notes.txt", "--fix=1", "Greet."];
const WORK = [
  [{ thought: "One edit." }, edit("greeting.txt", "hello", "hi"), bash("cat greeting.txt"), { text: "Greeted." }],
  [write("notes.txt"), { text: "Noted." }],
];

/** Keeps the provider files too, which the adapter reads, with no key in them. */
async function keepWithProviders({ t, ...context }, name) {
  const { home, temp } = context.scratch;
  assertNoSecret(temp.read("recording.jsonl"), "the recording");
  const personal = home.read(PERSONAL_FILE).replace(SECRETS.providerKey, "not-a-real-key");
  await keep(t, name, context, { [TABLE_FILE]: home.read(TABLE_FILE), [PERSONAL_FILE]: personal });
}

standInTest("edits, runs a command, and is resumed to fix a check", {}, async (context) => {
  context.standIn.script(...WORK);

  const task = await context.reeve.json("run", "--agent=zcode", recordOption(context), ...FIX_A_CHECK);

  assertTask(task, { status: "completed", reply: "Noted." });
  await keepWithProviders(context, "stand-in-edit-and-resume");
});

standInTest("asks a question, is refused an edit, and is cancelled", {}, async (context) => {
  const { reeve, standIn } = context;
  const question = ask({ "Sure?": ["Yes", "No"] });
  standIn.script([question, write("secrets/key"), question]);
  const options = ["--detach", "--agent=zcode", "--forbid=secrets", recordOption(context)];
  const { id } = await reeve.json("run", ...options, "Ask.");

  await reeve.ok("reply", id, (await reeve.json("wait", id)).pending[0].id, "Yes");
  assertTask(await reeve.json("wait", id), { pending: [{}] });
  await reeve.ok("cancel", id);

  assertTask(await reeve.json("wait", id), { status: "cancelled", denied: [{}] });
  await keepWithProviders(context, "stand-in-requests-and-cancel");
});

standInTest("works on a login, one prompt at a time", { signIn: LOGIN_ONLY }, async (context) => {
  context.standIn.script(...WORK);

  const task = await context.reeve.json("run", "--agent=zcode-login", recordOption(context), ...FIX_A_CHECK);

  assertTask(task, { status: "completed", reply: "Noted." });
  await keepWithProviders(context, "stand-in-login");
});
