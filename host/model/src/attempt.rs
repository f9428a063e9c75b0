//! One attempt at a task, and the states that it goes through.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Change, Code, Confinement, Content, Failure, Objection, PendingRequest, SessionInfo, SnapshotRange, Timestamp,
    Usage,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Queued,
    Running,
    Completed,
    Failed,
    Cancelled,
}

impl Status {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attempt {
    pub agent: String,
    pub prompt: String,
    /// For an editor's turn, what the worker gets in place of `prompt`. It can be large, and goes when the attempt ends.
    pub content: Vec<Content>,
    #[serde(rename = "memo")]
    pub metadata: Option<Value>,
    /// The attempt fails unless the worker resumes the task's previous session.
    pub requires_resume: bool,
    /// Texts that came while it ran and have yet to reach the worker.
    pub follow_ups: Vec<String>,
    /// Nobody can answer its requests.
    pub unattended: bool,
    pub environment: StoredEnvironment,
    pub status: Status,
    pub error: Option<Failure>,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    pub confinement: Confinement,
    /// Its agent is on another machine, so it has no ranges, and its changes are unknown.
    pub remote: Option<RemoteLocation>,
    pub session: Option<SessionInfo>,
    /// One for each run of the worker, and for each run of the checks that changed its files.
    #[serde(rename = "spans")]
    pub ranges: Vec<SnapshotRange>,
    pub changes: Vec<Change>,
    pub reply: Option<String>,
    pub output: Option<Value>,
    pub mismatch: Option<Mismatch>,
    pub checks: Vec<Check>,
    pub violations: Vec<Violation>,
    pub denied: Vec<Objection>,
    pub notes: Vec<String>,
    /// How much of the task's changes was reverted after this attempt.
    pub reverted: Option<RevertExtent>,
    /// Its worker was told to stop, and had to be ended because it did not in time.
    pub forced: bool,
    /// It has passed every step but the apply, so a service that finishes that can end it as completed.
    pub is_accepted: bool,
    pub usage: Option<Usage>,
    /// These end with the worker, so they are not stored.
    #[serde(skip)]
    pub pending: Vec<PendingRequest>,
    /// Why it is still queued.
    #[serde(skip)]
    pub block_reason: Option<String>,
}

impl Attempt {
    pub fn start(&mut self, now: Timestamp) {
        debug_assert_eq!(self.status, Status::Queued, "an attempt runs once");
        (self.status, self.started_at, self.block_reason) = (Status::Running, Some(now), None);
    }

    pub fn end(&mut self, outcome: Result<(), Stop>, now: Timestamp) {
        debug_assert!(!self.status.has_ended(), "an attempt ends once");
        (self.status, self.error) = match outcome {
            Ok(()) => (Status::Completed, None),
            Err(Stop::Cancelled) => (Status::Cancelled, None),
            Err(Stop::Failed(failure)) => (Status::Failed, Some(failure)),
        };
        self.ended_at = Some(now);
        self.content.clear();
        self.pending.clear();
        self.block_reason = None;
    }

    /// Whether its work can be applied without `--force`.
    pub fn has_completed_work(&self) -> bool {
        self.status == Status::Completed || self.is_accepted
    }

    /// False if the attempt already has this note.
    pub fn add_note(&mut self, note: String) -> bool {
        let is_new = !self.notes.contains(&note);
        self.notes.extend(is_new.then_some(note));
        is_new
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RevertExtent {
    Full,
    Partial,
}

/// Where a remote agent works, in its profile's words. Variables are not expanded, since any may be a secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RemoteLocation {
    pub server: String,
    pub cwd: String,
}

impl std::fmt::Display for RemoteLocation {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} on {}", self.cwd, self.server)
    }
}

/// Why a reply gave no output, although the task has a schema for one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mismatch {
    pub problem: String,
    /// The JSON value that was most likely meant.
    pub candidate: Option<Value>,
}

/// As much of the submitting client's environment as may be written down.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredEnvironment {
    pub plain: BTreeMap<String, String>,
    pub secret_names: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    pub command: String,
    /// None if it was stopped, or ended by a signal.
    pub exit_code: Option<i32>,
    /// The end of what it printed. A passing check has only its last lines.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
}

impl Check {
    pub fn has_passed(&self) -> bool {
        self.exit_code == Some(0)
    }

    /// A POSIX shell exits with 127 if it finds no such command, and `cmd.exe` with 9009.
    pub fn could_not_start(&self) -> bool {
        matches!(self.exit_code, Some(127 | 9009))
    }
}

/// A rule that was broken, as opposed to a request that was refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Violation {
    #[serde(flatten)]
    pub objection: Objection,
    pub seen_in: Evidence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    /// The worker's own report, which does not show whether the action succeeded.
    ToolCall,
    Diff,
}

/// Why an attempt does not complete.
#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    Cancelled,
    Failed(Failure),
}

impl Stop {
    /// The first reason to stop stands, unless the second rules out a fallback, or may be the cause of the first.
    pub fn select_most_severe(self, later: Self) -> Self {
        let severity = |stop: &Self| match stop {
            Self::Failed(failure) if failure.code.allows_fallback() => 0,
            Self::Failed(Failure { code: Code::Blocked, .. }) => 1,
            Self::Failed(Failure { code: Code::ApprovalNeeded, .. }) => 2,
            _ => 3,
        };
        if severity(&later) > severity(&self) { later } else { self }
    }
}

impl<E: Into<Failure>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}
