//! The entry point for all that a task does to its workspace.
//!
//! Tracking starts before a worker, the setup or the checks run, and finishes when their processes have ended. Each time
//! can add a snapshot range to the attempt.

use std::io;
use std::sync::{Arc, Mutex};

use reeve_model::{ChangeSource, Task, Timestamp, TrackingState};
use reeve_platform::{now, run_blocking};

use crate::in_place::InPlaceTracker;
use crate::parallel::run_in_pool;
use crate::private::{IsolatedTracker, PrivateWorkspace};
use crate::{Attribution, SnapshotStore, Workspace, WorkspacePaths, WorkspacePool};

/// Serves one task. It keeps that task's private workspace in memory between steps.
pub struct WorkspaceHandle {
    snapshots: Arc<SnapshotStore>,
    pool: Arc<WorkspacePool>,
    private: Arc<Mutex<Option<PrivateWorkspace>>>,
}

impl WorkspaceHandle {
    pub fn new(snapshots: Arc<SnapshotStore>, pool: Arc<WorkspacePool>) -> Self {
        Self { snapshots, pool, private: Arc::default() }
    }

    /// Runs a blocking `step`. If it fails, `task` is unchanged and the step can be repeated.
    pub async fn update<T: Send + 'static>(
        &self,
        task: &mut Task,
        step: impl FnOnce(&mut ChangeTracker) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let (slot, private) = (self.private.clone(), self.private.lock().unwrap().take());
        let mut tracker =
            ChangeTracker { snapshots: self.snapshots.clone(), pool: self.pool.clone(), task: task.clone(), private };
        let run_step = move || {
            let result = run_in_pool(|| step(&mut tracker))?;
            *slot.lock().unwrap() = tracker.private;
            Ok((result, tracker.task))
        };
        let result;
        (result, *task) = run_blocking(run_step).await?;
        Ok(result)
    }
}

pub struct ChangeTracker {
    pub(crate) snapshots: Arc<SnapshotStore>,
    pub(crate) pool: Arc<WorkspacePool>,
    pub(crate) task: Task,
    private: Option<PrivateWorkspace>,
}

impl ChangeTracker {
    /// None unless the task has a private workspace.
    pub fn as_isolated(&mut self) -> Option<IsolatedTracker<'_>> {
        IsolatedTracker::new(&self.snapshots, &self.pool, &mut self.task, &mut self.private)
    }

    pub(crate) fn as_in_place(&mut self) -> InPlaceTracker<'_> {
        InPlaceTracker::new(&self.snapshots, &mut self.task)
    }

    /// Files that match `watched_patterns` are tracked even if git ignores them. With `is_read_only`, the sandbox keeps
    /// the processes from writing the directory.
    pub fn start(&mut self, source: ChangeSource, watched_patterns: Vec<String>, is_read_only: bool) -> io::Result<()> {
        if Workspace::for_task(&self.task).is_remote() {
            return Ok(());
        }
        let mut state =
            TrackingState { source, since: 0, watched_patterns, head: None, control_files: None, is_read_only };
        match self.as_isolated() {
            Some(mut tracker) => tracker.start()?,
            None => self.as_in_place().start(&mut state)?,
        }
        self.task.tracking = Some(TrackingState { since: now(), ..state });
        Ok(())
    }

    /// Makes the workspace ready for the processes of `source`, once their tracking state has been stored.
    pub fn prepare_launch(&mut self, source: ChangeSource, allows_edits: bool) -> io::Result<WorkspacePaths> {
        let workspace = Workspace::for_task(&self.task);
        match self.as_isolated().filter(|_| !workspace.is_remote()) {
            Some(mut tracker) => tracker.seal(source, allows_edits),
            None => Ok(workspace.list_sandbox_paths(allows_edits)),
        }
    }

    /// `ended_at` is when the tracked processes ended, if that was some time ago.
    pub fn finish(&mut self, ended_at: Option<Timestamp>, attribution: Option<&Attribution>) -> io::Result<()> {
        let Some(state) = self.task.tracking.take() else { return Ok(()) };
        match self.as_isolated() {
            Some(mut tracker) => tracker.finish(&state),
            None => self.as_in_place().finish(state, ended_at, attribution),
        }
    }

    /// Finishes the tracking of an ended attempt whose second snapshot failed.
    pub fn finish_interrupted(&mut self) -> io::Result<()> {
        self.finish(self.task.attempts.iter().rev().find_map(|attempt| attempt.ended_at), None)
    }

    /// For an ended task: finishes any interrupted tracking, and adds the user's edits in a directory that Reeve holds.
    pub fn refresh(&mut self, watched_patterns: &[String]) -> io::Result<()> {
        match self.as_isolated() {
            Some(mut tracker) => tracker.refresh(),
            None => self.as_in_place().refresh(watched_patterns).map(drop),
        }
    }
}
