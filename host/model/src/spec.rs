//! What callers ask for.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Approval, Code, Failure};

/// A task's request, which never changes. Each absent value comes from the configuration when an attempt starts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spec {
    pub prompt: String,
    pub workspace: PathBuf,
    pub agent: Option<String>,
    pub fallbacks: Vec<String>,
    pub model: Option<String>,
    pub reasoning: Option<String>,
    /// The agent's own mode and options, and further arguments for its program. They can loosen, so only a user sets them.
    pub mode: Option<String>,
    pub options: BTreeMap<String, String>,
    pub args: Vec<String>,
    pub approval: Option<Approval>,
    /// The user chose `approval` in a front end's settings, so it may be looser than the configuration's.
    #[serde(rename = "approval_is_users")]
    pub approval_from_user: bool,
    pub allow: Vec<String>,
    pub forbid: Vec<String>,
    pub checks: Vec<String>,
    /// How many times a failing check goes back to the worker.
    pub fix: u32,
    /// A check that fails or is refused is reported, and does not fail the attempt.
    pub advisory_checks: bool,
    pub placement: Placement,
    /// Patterns for ignored paths whose changes count as ordinary ones.
    pub include: Vec<String>,
    /// A shell command that prepares the workspace, before the worker and before the checks.
    pub setup: Option<String>,
    /// The changes are applied however the attempt ends, unless they break a rule.
    pub applies_after_any_ending: bool,
    #[serde(with = "humantime_serde")]
    pub timeout: Option<Duration>,
    pub output_schema: Option<Value>,
    /// Names of further variables to pass to the worker.
    pub env: Vec<String>,
    /// The real path of a file to which the adapter's traffic is added.
    pub record: Option<PathBuf>,
    /// The task is queued while this many tasks run that also have a limit.
    #[serde(rename = "cap")]
    pub concurrency_limit: Option<usize>,
    /// If the agent cannot start, the attempt fails instead of the call that queues it.
    #[serde(rename = "fail_late")]
    pub defer_start_errors: bool,
    /// The caller's own data, which Reeve stores and reports but never reads.
    #[serde(rename = "memo")]
    pub metadata: Option<Value>,
}

/// The options that a later call may replace for a task's further attempts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AttemptOptions {
    pub model: Option<String>,
    pub reasoning: Option<String>,
    pub approval: Option<Approval>,
    #[serde(with = "humantime_serde")]
    pub timeout: Option<Duration>,
}

/// A further attempt with new options, which later attempts inherit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Revision {
    /// The number of the attempt that it follows, which must be the last and must have ended.
    pub after: u32,
    pub prompt: String,
    pub options: AttemptOptions,
    /// See [`crate::Attempt::requires_resume`].
    pub requires_resume: bool,
    pub metadata: Option<Value>,
}

/// One block of a prompt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Text(String),
    Image { media_type: String, base64: String },
    Document { uri: String, text: Option<String> },
}

pub const MAX_PROMPT_BYTES: usize = 16 << 20;

pub fn check_prompt(prompt: &[u8]) -> Result<(), Failure> {
    if prompt.len() > MAX_PROMPT_BYTES {
        let limit = MAX_PROMPT_BYTES >> 20;
        Err(Code::BadRequest
            .with_message(format!("the prompt is over the limit of {limit} MiB; name a file in it instead")))
    } else if prompt.trim_ascii().is_empty() {
        Err(Code::BadRequest.with_message("the prompt is empty"))
    } else {
        Ok(())
    }
}

/// Where the worker runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Placement {
    /// In a private workspace, whose changes are applied when the attempt completes. With no sandbox, in place.
    #[default]
    Isolated,
    InPlace,
    /// In a private workspace, whose changes wait for `apply`.
    NewWorktree,
    /// One that the caller prepared, and that Reeve therefore never removes.
    Worktree(PathBuf),
}
