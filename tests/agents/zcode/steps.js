// The tool calls that a test can put in a turn of the stand-in.

/**
 * @param {string} file_path
 * @param {string} [content]
 */
export const write = (file_path, content = "written\n") => ({ tool: "Write", input: { file_path, content } });

/**
 * @param {string} file_path
 * @param {string} old_string
 * @param {string} new_string
 */
export const edit = (file_path, old_string, new_string) => ({
  tool: "Edit",
  input: { file_path, old_string, new_string },
});

/** @param {string} command */
export const bash = (command) => ({ tool: "Bash", input: { command } });

/** Runs after the turn has ended, and then causes the script's next turn. @param {string} command */
export const inBackground = (command) => ({ tool: "Bash", input: { command, run_in_background: true } });

/** Makes the file `started`, and then outlasts any test. */
export const endlessCommand = bash("touch started; sleep 600");

/** @param {Record<string, string[]>} choices By question. */
export const ask = (choices) => ({
  tool: "AskUserQuestion",
  input: {
    questions: Object.entries(choices).map(([question, labels]) => ({
      question,
      header: "Choice",
      multiSelect: false,
      options: labels.map((label) => ({ label, description: `Use ${label}.` })),
    })),
  },
});

/** Enters plan mode, and asks to leave it with this plan. @param {string} plan */
export const propose = (plan) => [{ tool: "EnterPlanMode" }, { tool: "ExitPlanMode", input: { plan } }];
