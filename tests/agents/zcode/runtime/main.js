// The stand-in for ZCode's runtime: its command line. It follows ZCode's published source and was never compared with a
// running ZCode, so a client that passes agrees with that reading and no more.

import { parseArgs } from "node:util";
import { runPrompt } from "./prompt.js";
import { Providers } from "./providers.js";
import { rig } from "./rig.js";
import { MODES } from "./schemas.js";
import { AppServer } from "./server.js";

const TEXT = /** @type {const} */ ({ type: "string" });
const FLAG = /** @type {const} */ ({ type: "boolean" });
const OPTIONS = {
  cwd: TEXT,
  "disallowed-tools": TEXT,
  mode: TEXT,
  "no-color": FLAG,
  "output-format": TEXT,
  prompt: TEXT,
  resume: TEXT,
  stdio: FLAG,
  surface: TEXT,
  verbose: FLAG,
  version: FLAG,
};

/** @param {string} script The `zcode.cjs` that was started. */
export async function main(script) {
  try {
    await dispatch(script);
  } catch (error) {
    console.error(`Error: ${/** @type {Error} */ (error).message}`);
    process.exit(1);
  }
}

/** @param {string} script */
async function dispatch(script) {
  const { values, positionals } = parseCommandLine();
  rig.note("start", { script, args: process.argv.slice(2) });
  if (values.version) return console.log("0.17.1");
  if (values.mode && !MODES.includes(values.mode)) throw rig.violation(`unknown mode ${values.mode}`);

  if (values.prompt !== undefined) return runPrompt({ ...values, prompt: values.prompt }, new Providers(script));
  if (!["app-server", "agent-server"].includes(positionals[0])) throw rig.violation("no headless command was given");
  if (values.mode ?? values["disallowed-tools"]) rig.violation("app-server ignores --mode and --disallowed-tools");
  new AppServer(new Providers(script)).serve();
}

function parseCommandLine() {
  const since4 = rig.settings.version === "4.0.0" ? { "agent-always-background": TEXT } : {};
  try {
    return parseArgs({ options: /** @type {typeof OPTIONS} */ ({ ...OPTIONS, ...since4 }), allowPositionals: true });
  } catch (error) {
    throw rig.violation(/** @type {Error} */ (error).message);
  }
}
