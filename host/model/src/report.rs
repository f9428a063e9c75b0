//! A task as callers see it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::text::{first_line, name};
use crate::{
    Attempt, Change, Check, Commit, Confinement, Failure, IgnoredChange, Mismatch, Objection, PendingRequest,
    RemoteLocation, RevertExtent, SessionInfo, Status, Task, Timestamp, Usage, Violation, WorkspaceMode,
    WorkspaceState, WorktreeState, describe_include_command,
};

/// `reply` and `output` are the worker's claims. Everything else is Reeve's own finding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub id: String,
    pub status: Status,
    pub agent: String,
    pub attempt: u32,
    /// The task's first prompt. In the report of one attempt, that attempt's.
    pub prompt: String,
    pub error: Option<Failure>,
    pub pending: Vec<PendingRequest>,
    pub reply: Option<String>,
    pub output: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mismatch: Option<Mismatch>,
    pub changes: Vec<Change>,
    pub ignored_changes: Vec<IgnoredChange>,
    pub commits: Vec<Commit>,
    pub workspace_mode: WorkspaceMode,
    pub workspace_state: Option<WorkspaceState>,
    /// The task has ended, and `apply` takes its work only with `--force`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_force: bool,
    pub checks: Vec<Check>,
    pub violations: Vec<Violation>,
    pub denied: Vec<Objection>,
    pub confinement: Confinement,
    /// What this confinement neither prevents nor detects.
    pub unseen: Vec<String>,
    /// If this is set, `changes` has none of this attempt's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remote: Option<RemoteLocation>,
    pub usage: Option<Usage>,
    pub notes: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub forced: bool,
    pub project: PathBuf,
    pub directory: PathBuf,
    pub worktree: Option<WorktreeState>,
    pub session: Option<SessionInfo>,
    pub created_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "memo")]
    pub metadata: Option<Value>,
}

impl Report {
    /// The latest attempt, with the changes and usage of all.
    pub fn for_task(task: &Task) -> Self {
        Self {
            prompt: task.spec().prompt.clone(),
            changes: task.changes.clone(),
            usage: task.attempts.iter().filter_map(|attempt| attempt.usage).reduce(Usage::plus),
            ..Self::new(task, task.attempt_number(), task.attempt())
        }
    }

    pub fn for_attempt(task: &Task, number: u32) -> Result<Self, Failure> {
        Ok(Self::new(task, number, task.get_attempt(number)?))
    }

    fn new(task: &Task, number: u32, attempt: &Attempt) -> Self {
        let unseen = match attempt {
            Attempt { started_at: None, .. } => Vec::new(),
            Attempt { remote: Some(_), .. } => vec!["changes", "network", "reads", "writes"],
            _ => attempt.confinement.capabilities().list_unseen_effects(),
        };
        let revert_note = attempt.reverted.map(|extent| match extent {
            RevertExtent::Full => "these changes have been reverted".into(),
            RevertExtent::Partial => "some of these changes have been reverted".into(),
        });
        Self {
            id: task.id.clone(),
            status: attempt.status,
            agent: attempt.agent.clone(),
            attempt: number,
            prompt: attempt.prompt.clone(),
            ignored_changes: task.ignored_changes.clone(),
            commits: task.commits.clone(),
            needs_force: task.status().has_ended()
                && !task.attempt().has_completed_work()
                && (task.isolation.is_some() || task.worktree.is_some()),
            workspace_mode: task.get_workspace_mode(attempt),
            workspace_state: task.get_workspace_state(),
            error: attempt.error.clone(),
            pending: attempt.pending.clone(),
            reply: attempt.reply.clone(),
            output: attempt.output.clone(),
            changes: attempt.changes.clone(),
            mismatch: attempt.mismatch.clone(),
            checks: attempt.checks.clone(),
            violations: attempt.violations.clone(),
            denied: attempt.denied.clone(),
            confinement: attempt.confinement,
            unseen: unseen.iter().map(|&what| what.into()).collect(),
            remote: attempt.remote.clone(),
            usage: attempt.usage,
            notes: attempt.block_reason.iter().chain(&attempt.notes).cloned().chain(revert_note).collect(),
            forced: attempt.forced,
            project: task.spec().workspace.clone(),
            directory: task.directory(),
            worktree: task.get_worktree_state(),
            session: attempt.session.clone(),
            metadata: attempt.metadata.clone(),
            created_at: task.created_at,
            started_at: attempt.started_at,
            ended_at: attempt.ended_at,
        }
    }

    /// See [`describe_include_command`].
    pub fn describe_include_command(&self) -> Option<String> {
        let has_kept_changes = self.workspace_mode == WorkspaceMode::Isolated
            && self.workspace_state.is_some_and(|state| state != WorkspaceState::Discarded);
        describe_include_command(&self.id, &self.ignored_changes, self.needs_force).filter(|_| has_kept_changes)
    }

    /// Something is up to the caller: the task has ended, or waits for an answer.
    pub fn needs_attention(&self) -> bool {
        self.status.has_ended() || !self.pending.is_empty()
    }
}

/// One line of the task list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    pub id: String,
    pub status: Status,
    pub agent: String,
    pub attempt: u32,
    pub project: PathBuf,
    pub title: String,
    pub created_at: Timestamp,
    pub changed_files: usize,
    pub pending_requests: usize,
    /// The error's code, if it failed.
    pub error: Option<String>,
    pub workspace_state: Option<WorkspaceState>,
    pub worktree: Option<WorktreeState>,
}

impl Summary {
    pub fn for_task(task: &Task) -> Self {
        let attempt = task.attempt();
        Self {
            id: task.id.clone(),
            status: attempt.status,
            agent: attempt.agent.clone(),
            attempt: task.attempt_number(),
            project: task.spec().workspace.clone(),
            title: first_line(&task.spec().prompt, 100).into(),
            created_at: task.created_at,
            changed_files: task.changes.len(),
            pending_requests: attempt.pending.len(),
            error: attempt.error.as_ref().map(|error| name(&error.code)),
            workspace_state: task.get_workspace_state(),
            worktree: task.get_worktree_state(),
        }
    }
}
