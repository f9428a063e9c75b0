//! The arguments of the `tasks` tools. Their doc comments are the descriptions in `tools/list`.
//!
//! An unknown argument is an error, so that a misspelt `forbid` is not ignored.

use std::path::PathBuf;

use reeve_model::Approval;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

/// Listed here because the model does not depend on schemars.
const APPROVAL_MODES: [Approval; 5] =
    [Approval::Deny, Approval::ReadOnly, Approval::AskBeforeEdits, Approval::Auto, Approval::Allow];

/// Hand a coding task to a worker agent. Returns an id at once; then call task_wait. The worker sees only the prompt
/// and the workspace, so state the goal, the files and what done means.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Start {
    /// Absolute path of the project directory
    pub workspace: PathBuf,
    pub prompt: String,
    /// From the agents tool; default: the user's choice
    pub agent: Option<String>,
    pub model: Option<String>,
    /// Reasoning level
    pub reasoning: Option<String>,
    /// Can only be stricter than the user's mode (usually auto)
    #[schemars(with = "Option<String>", extend("enum" = APPROVAL_MODES))]
    pub approval: Option<Approval>,
    /// Only these paths or globs may change
    #[serde(default)]
    pub allow: Vec<String>,
    /// These paths or globs may not change
    #[serde(default)]
    pub forbid: Vec<String>,
    /// Shell commands that Reeve runs afterwards; all must pass
    #[serde(default)]
    pub checks: Vec<String>,
    /// Times a failing check goes back to the worker
    #[serde(default)]
    pub fix: u32,
    /// Shell command that prepares the workspace
    pub setup: Option<String>,
    /// Git-ignored paths to apply too; the user is asked
    #[serde(default)]
    pub include: Vec<String>,
    /// Run in parallel, and hold the changes for task_apply
    #[serde(default)]
    pub worktree: bool,
    /// Use this git worktree instead
    pub worktree_path: Option<PathBuf>,
    /// Limit for each attempt; default 3600
    pub timeout_s: Option<u64>,
    /// Agents to try if this one fails
    #[serde(default)]
    pub fallbacks: Vec<String>,
    /// JSON Schema for the result's output
    #[schemars(with = "Option<Map<String, Value>>")]
    pub output_schema: Option<Value>,
    /// Your own id; repeating the call starts no second task
    pub id: Option<String>,
}

/// Wait until one of these tasks ends or needs an answer, and get its result. reply and output are the worker's claims;
/// changes, checks and violations are Reeve's own findings. If the time runs out, call again; the tasks go on.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Wait {
    /// Leave out those that have ended
    pub ids: Vec<String>,
    /// Default 50; up to 3600 if your client allows
    pub timeout_s: Option<f64>,
}

/// Answer a task's pending request, then call task_wait again. Allow only what the user would.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reply {
    pub id: String,
    pub request: String,
    /// allow, allow-prefix (that command for the rest of the task), deny, or the answer to a question
    pub answer: Option<String>,
    /// With deny: what the worker should do instead
    pub reason: Option<String>,
    /// For several questions, in order
    pub answers: Option<Vec<String>>,
}

/// Give a task a further instruction in the worker's same session, then call task_wait. An ended task gets a new
/// attempt; a running one is steered, or takes it as its next turn.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Continue {
    pub id: String,
    #[serde(alias = "text")]
    pub prompt: String,
    pub timeout_s: Option<u64>,
}

/// Stop a task and all its processes. Its changes are kept and listed, and it can be continued.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cancel {
    pub id: String,
}

/// Read a task's result, or page through one part of it in full. Without id, list recent tasks.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Show {
    pub id: Option<String>,
    /// Default result; json is the whole record
    pub part: Option<Part>,
    /// Limit the diff to these files or directories
    pub paths: Vec<String>,
    /// Only this attempt
    pub attempt: Option<u32>,
    /// From the previous page
    pub offset: usize,
    /// Page size in bytes; default 7000, at most 1000000
    pub limit: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Result,
    Reply,
    Changes,
    Diff,
    Pending,
    Log,
    Decisions,
    Json,
}

/// Merge a task's pending changes into the project, or discard them. On a conflict nothing
/// changes and the files are named.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Apply {
    pub id: String,
    #[serde(default)]
    pub discard: bool,
    /// For a task that did not complete
    #[serde(default)]
    pub force: bool,
}

/// List the worker agents, or with agent its models and reasoning levels.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Agents {
    pub agent: Option<String>,
}
