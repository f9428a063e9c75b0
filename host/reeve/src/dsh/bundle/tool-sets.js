// How each choice of `--tools` appears in dsh.

const WAKING = `You get a notice from Reeve when a task ends or needs an answer, so never poll or sleep: go on with other
work, or end your turn. The user may be asked directly about a worker's permission requests.`;

export const TOOL_SETS = {
  tasks: {
    server: "reeve",
    /** The tools after which their caller is woken. */
    starting: ["task_start", "task_continue"],
    replying: "task_reply",
    guidance: `The mcp__reeve__* tools hand coding tasks to worker agents. Load the skill reeve-delegation before the first.
Give task_start the absolute path of the workspace. ${WAKING}
Trust the changes, checks and violations in a result, which Reeve found itself, over the worker's reply.`,
    skill: {
      name: "reeve-delegation",
      description: "Hand a coding task to a worker agent, such as Codex, Claude Code or ZCode, and review what it did.",
    },
  },
  zcode: {
    server: "zcode_bridge",
    starting: ["zcode_task", "zcode_continue"],
    replying: "zcode_interaction_reply",
    guidance: `The mcp__zcode_bridge__* tools hand coding tasks to ZCode. Load the skill zcode-delegation before the first.
Give zcode_task the absolute path of the workspace. ${WAKING}
Trust the changes, checks and violations in a result, which Reeve found itself, over the worker's report.`,
    skill: { name: "zcode-delegation", description: "Hand a bounded coding task to ZCode, and review what it did." },
  },
};
