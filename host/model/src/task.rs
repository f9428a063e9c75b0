//! A task: its request, its attempts, and what they have changed.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{
    ApprovalHistory, Attempt, AttemptOptions, Caller, Change, Check, Code, Commit, Committed, IgnoredChange, Isolation,
    Journal, Result, RevertExtent, SessionInfo, Snapshot, SnapshotRange, Spec, Status, Timestamp, TrackingState,
    TransferKind, WorkspaceMode, WorkspaceState, describe_include_command,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub id: String,
    spec: Spec,
    /// Replaces the spec's options, once a later call has set any.
    pub overrides: Option<AttemptOptions>,
    pub caller: Caller,
    pub created_at: Timestamp,
    /// Set if the worker runs in a private workspace. It excludes `worktree`.
    pub isolation: Option<Isolation>,
    pub worktree: Option<Worktree>,
    #[serde(default)]
    pub journal: Journal,
    #[serde(flatten)]
    pub approvals: ApprovalHistory,
    /// The net changes of all attempts.
    pub changes: Vec<Change>,
    #[serde(default)]
    pub ignored_changes: Vec<IgnoredChange>,
    /// The worker's commits in a private workspace, oldest first.
    #[serde(default)]
    pub commits: Vec<Commit>,
    pub last_snapshot: Option<Snapshot>,
    #[serde(rename = "custody")]
    pub tracking: Option<TrackingState>,
    /// Git's hooks and settings that the task changed, each with its previous digest if it existed.
    #[serde(rename = "tampered")]
    pub changed_control_files: BTreeMap<String, Option<String>>,
    pub committed: Option<Committed>,
    /// In place, the commit that was checked out before `HEAD` first moved. Empty if there was none.
    pub original_head: Option<String>,
    /// Patterns for the files that rules forbid agents to read.
    pub unreadable: Vec<String>,
    /// Never empty. Only the last can be unfinished.
    #[serde(skip)]
    pub attempts: Vec<Attempt>,
}

/// A git worktree in which the worker runs directly.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Worktree {
    /// None for one that the caller prepared. In format version 1, the root of one that Reeve created, and removes.
    pub own_root: Option<PathBuf>,
    /// The worker's directory: the one in the worktree that corresponds to the spec's `workspace`.
    pub directory: PathBuf,
    pub state: WorktreeState,
    /// When Reeve had created it and run its setup.
    pub ready_at: Option<Timestamp>,
    /// Its changes were applied, and then all reverted.
    pub reverted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorktreeState {
    /// Not created yet.
    Planned,
    Open,
    Applied,
    Discarded,
}

impl Worktree {
    pub fn can_be_applied(&self) -> bool {
        self.state == WorktreeState::Open || self.reverted
    }
}

impl Task {
    /// A task with its first attempt queued for `agent`.
    pub fn new(id: String, spec: Spec, caller: Caller, agent: String, now: Timestamp) -> Self {
        let (prompt, metadata) = (spec.prompt.clone(), spec.metadata.clone());
        Self {
            id,
            spec,
            overrides: None,
            caller,
            created_at: now,
            isolation: None,
            worktree: None,
            journal: Journal::default(),
            ignored_changes: Vec::new(),
            commits: Vec::new(),
            approvals: ApprovalHistory::default(),
            changes: Vec::new(),
            last_snapshot: None,
            tracking: None,
            changed_control_files: BTreeMap::new(),
            committed: None,
            original_head: None,
            unreadable: Vec::new(),
            attempts: vec![Attempt { agent, prompt, metadata, ..Attempt::default() }],
        }
    }

    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// The options of the current attempt.
    pub fn options(&self) -> AttemptOptions {
        let Spec { model, reasoning, approval, timeout, .. } = &self.spec;
        self.overrides.clone().unwrap_or_else(|| AttemptOptions {
            model: model.clone(),
            reasoning: reasoning.clone(),
            approval: *approval,
            timeout: *timeout,
        })
    }

    /// The current attempt, which is the last.
    pub fn attempt(&self) -> &Attempt {
        self.attempts.last().expect("a task has an attempt")
    }

    pub fn attempt_mut(&mut self) -> &mut Attempt {
        self.attempts.last_mut().expect("a task has an attempt")
    }

    pub fn attempt_number(&self) -> u32 {
        self.attempts.len() as u32
    }

    /// `number` counts from 1.
    pub fn get_attempt(&self, number: u32) -> Result<&Attempt> {
        let attempt = number.checked_sub(1).and_then(|index| self.attempts.get(index as usize));
        attempt.ok_or_else(|| {
            let message = format!("task {} has attempts 1 to {}, not {number}", self.id, self.attempts.len());
            Code::NotFound.with_message(message)
        })
    }

    /// Queues a further attempt, with the agent and the metadata of the last.
    pub fn queue_attempt(&mut self, prompt: String) -> &mut Attempt {
        debug_assert!(self.status().has_ended(), "only the last attempt can be unfinished");
        let (agent, metadata) = (self.attempt().agent.clone(), self.attempt().metadata.clone());
        self.attempts.push_mut(Attempt { agent, prompt, metadata, ..Attempt::default() })
    }

    pub fn status(&self) -> Status {
        self.attempt().status
    }

    /// The local directory in which the user finds the task's work.
    pub fn directory(&self) -> PathBuf {
        match (&self.isolation, &self.worktree) {
            (Some(isolation), _) if isolation.is_held => isolation.get_copy_directory(),
            (_, Some(worktree)) => worktree.directory.clone(),
            _ => self.spec.workspace.clone(),
        }
    }

    pub fn get_workspace_mode(&self, attempt: &Attempt) -> WorkspaceMode {
        match (&attempt.remote, &self.isolation) {
            (Some(_), _) => WorkspaceMode::Remote,
            (None, Some(_)) => WorkspaceMode::Isolated,
            (None, None) => WorkspaceMode::InPlace,
        }
    }

    /// None until the task has ended, and if its changes are unknown.
    pub fn get_workspace_state(&self) -> Option<WorkspaceState> {
        if !self.status().has_ended() || self.check_changes_known().is_err() {
            return None;
        }
        // In a private workspace, a later attempt changes the project only by an apply.
        let last_transfer = self.journal.entries.last().filter(|_| self.isolation.is_some()).map(|entry| entry.kind);
        let is_reverted =
            self.attempt().reverted == Some(RevertExtent::Full) || last_transfer == Some(TransferKind::FullRevert);
        Some(match (&self.isolation, self.worktree.as_ref().map(|worktree| worktree.state)) {
            (Some(Isolation { is_discarded: true, .. }), _) | (_, Some(WorktreeState::Discarded)) => {
                WorkspaceState::Discarded
            }
            (Some(isolation), _) if isolation.has_pending_work() || self.tracking.is_some() => WorkspaceState::Pending,
            _ if is_reverted => WorkspaceState::Reverted,
            (Some(Isolation { is_applied: true, .. }), _) => WorkspaceState::Applied,
            (Some(_), _) if self.ignored_changes.iter().any(IgnoredChange::can_be_included) => WorkspaceState::Pending,
            (Some(_), _) => WorkspaceState::Unchanged,
            _ if self.changes.is_empty() => WorkspaceState::Unchanged,
            (None, Some(WorktreeState::Open)) => WorkspaceState::Pending,
            (None, _) => WorkspaceState::Applied,
        })
    }

    /// The state of the directory that the user can open. None unless the task was started with `--worktree`.
    pub fn get_worktree_state(&self) -> Option<WorktreeState> {
        let held = self.isolation.as_ref().filter(|isolation| isolation.is_held).map(|isolation| match isolation {
            Isolation { is_discarded: true, .. } => WorktreeState::Discarded,
            Isolation { copied_at: None, .. } => WorktreeState::Planned,
            Isolation { is_open: true, .. } if !isolation.is_applied || isolation.has_pending_work() => {
                WorktreeState::Open
            }
            _ => WorktreeState::Applied,
        });
        held.or(self.worktree.as_ref().map(|worktree| worktree.state))
    }

    pub fn mark_discarded(&mut self) {
        if let Some(isolation) = &mut self.isolation {
            (isolation.is_discarded, isolation.has_pending_files, isolation.has_pending_refs) = (true, false, false);
        }
        if let Some(worktree) = &mut self.worktree {
            (worktree.state, worktree.reverted) = (WorktreeState::Discarded, false);
        }
        self.tracking = None;
    }

    /// See [`describe_include_command`].
    pub fn describe_include_command(&self) -> Option<String> {
        describe_include_command(&self.id, &self.ignored_changes, !self.attempt().has_completed_work())
            .filter(|_| self.isolation.as_ref().is_some_and(|isolation| !isolation.is_discarded))
    }

    /// Fails if every attempt was remote.
    pub fn check_changes_known(&self) -> Result<()> {
        if self.attempts.iter().all(|attempt| attempt.remote.is_some()) {
            let message = format!("task {} ran on another machine, where Reeve cannot see what changed", self.id);
            return Err(Code::BadRequest.with_message(message));
        }
        Ok(())
    }

    pub fn list_ranges(&self) -> Vec<SnapshotRange> {
        self.attempts.iter().flat_map(|attempt| attempt.ranges.clone()).collect()
    }

    /// The ranges of a private workspace that have not been applied.
    pub fn list_pending_ranges(&self) -> Vec<SnapshotRange> {
        self.list_ranges().split_off(self.isolation.as_ref().map_or(0, |isolation| isolation.settled_range_count))
    }

    /// The latest session that the current agent had for this task.
    pub fn find_session(&self) -> Option<&SessionInfo> {
        let same_agent = self.attempts.iter().rev().take_while(|attempt| attempt.agent == self.attempt().agent);
        same_agent.filter_map(|attempt| attempt.session.as_ref()).next()
    }

    /// The agent to try after the current attempt has failed.
    pub fn find_fallback(&self) -> Option<&str> {
        self.attempt().error.as_ref().filter(|error| error.code.allows_fallback())?;
        if self.attempt().checks.iter().any(Check::could_not_start) {
            return None;
        }
        let is_untried = |agent: &&String| self.attempts.iter().all(|attempt| attempt.agent != **agent);
        self.spec.fallbacks.iter().find(is_untried).map(String::as_str)
    }
}
