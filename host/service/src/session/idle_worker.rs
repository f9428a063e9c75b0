//! A worker between two of an editor's turns.
//!
//! It stays in its sandbox but holds no lease, while the user edits. Changes in that time cannot be attributed to
//! either, so they are reported but kept out of the task's changes, which `revert` would undo.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use reeve_model::session::{Output, Setup};
use reeve_model::text::count;
use reeve_model::{Event, SecretRedactor, Snapshot, SnapshotRange, Task};
use reeve_platform::run_blocking;
use reeve_worker::Launch;
use reeve_workspace::{SnapshotStore, Workspace};
use sha2::{Digest, Sha256};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::AdapterSession;
use crate::plan::LoadedAttempt;
use crate::tasks::TaskRepository;

const MAX_LISTED_FILES: usize = 20;

/// A digest of all that is fixed when a worker starts. The worker is reused only for a turn with the same one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct LaunchFingerprint([u8; 32]);

impl LaunchFingerprint {
    pub fn new(attempt: &LoadedAttempt, launch: &Launch) -> Self {
        let setup = Setup { now: 0, ..attempt.plan.setup.clone() };
        let mounts = launch.sandbox.as_ref().map(|sandbox| sandbox.policy.compute_mount_fingerprints());
        let inputs =
            serde_json::json!([attempt.plan.profile, attempt.adapter.digest, setup, launch.environment, mounts]);
        Self(Sha256::digest(inputs.to_string()).into())
    }
}

/// Dropping it ends the worker too, but does not wait for that.
pub struct IdleWorker {
    /// The path that its task leases.
    pub directory: PathBuf,
    pub fingerprint: LaunchFingerprint,
    task_id: String,
    redactor: SecretRedactor,
    snapshots: Arc<SnapshotStore>,
    /// From the end of its last turn. None for a remote worker.
    last_snapshot: Option<Snapshot>,
    watched_patterns: Vec<String>,
    /// Dropping it makes `idle_task` return the session.
    resume: Option<oneshot::Sender<()>>,
    idle_task: JoinHandle<Option<AdapterSession>>,
}

impl IdleWorker {
    pub fn new(
        session: AdapterSession,
        fingerprint: LaunchFingerprint,
        task: &Task,
        snapshots: Arc<SnapshotStore>,
        watched_patterns: Vec<String>,
    ) -> Self {
        let (workspace, (resume, resumed)) = (Workspace::for_task(task), oneshot::channel());
        Self {
            directory: workspace.lease_path(),
            fingerprint,
            task_id: task.id.clone(),
            redactor: session.redactor.clone(),
            snapshots,
            last_snapshot: task.last_snapshot.clone().filter(|_| !workspace.is_remote()),
            watched_patterns,
            resume: Some(resume),
            idle_task: tokio::spawn(serve_while_idle(session, resumed)),
        }
    }

    /// The paths that differ between the end of its last turn and `current`.
    pub async fn list_changed_paths(&self, current: Option<Snapshot>) -> io::Result<Vec<String>> {
        let Some((last, current)) = self.last_snapshot.clone().zip(current) else { return Ok(Vec::new()) };
        let snapshots = self.snapshots.clone();
        let changes = run_blocking(move || snapshots.list_changes(&[SnapshotRange::new(last, current)])).await?;
        Ok(changes.into_iter().map(|change| change.path).collect())
    }

    /// None if the worker has ended. Call it at most once.
    pub async fn take_session(&mut self) -> Option<AdapterSession> {
        self.resume = None;
        (&mut self.idle_task).await.ok().flatten()
    }

    pub async fn shut_down(&mut self) {
        if let Some(session) = self.take_session().await {
            session.shut_down().await;
        }
    }

    /// Also adds the changes since its last turn to the task's log. The caller holds the directory's lease.
    pub async fn shut_down_and_report(mut self, tasks: &TaskRepository) {
        // First, since its processes can write until they have ended.
        self.shut_down().await;
        let Some(last) = self.last_snapshot.clone() else { return };
        let (snapshots, directory, patterns) =
            (self.snapshots.clone(), self.directory.clone(), self.watched_patterns.clone());
        let changed_paths =
            match run_blocking(move || snapshots.capture_baseline(Some(&last), &directory, &patterns)).await {
                Ok(current) => self.list_changed_paths(Some(current)).await,
                Err(error) => Err(error),
            };
        if let Some(message) = describe_idle_changes(&changed_paths) {
            let _ = tasks.append_event(&self.task_id, Event::notice(self.redactor.redact(&message))).await;
        }
    }
}

/// None if nothing has changed.
pub fn describe_idle_changes(changed_paths: &io::Result<Vec<String>>) -> Option<String> {
    let paths = match changed_paths {
        Ok(paths) if paths.is_empty() => return None,
        Ok(paths) => paths,
        Err(error) => return Some(format!("what changed outside a turn is unknown: {error}")),
    };
    let ellipsis = if paths.len() > MAX_LISTED_FILES { ", …" } else { "" };
    Some(format!(
        "{} changed outside a turn, by you or by something that the worker left running, and not counted as the \
         task's: {}{ellipsis}",
        count(paths.len(), "file"),
        paths[..paths.len().min(MAX_LISTED_FILES)].join(", ")
    ))
}

/// Serves the adapter until `resumed` resolves. No policy evaluates an idle worker, so one that acts or asks is ended.
async fn serve_while_idle(mut session: AdapterSession, mut resumed: oneshot::Receiver<()>) -> Option<AdapterSession> {
    let is_activity = |output: &Output| {
        matches!(
            output,
            Output::Event(Event::Tool(_)) | Output::Permission { .. } | Output::Questions { .. } | Output::Failed(_)
        )
    };
    while session.has_worker() {
        let inputs = tokio::select! {
            biased;
            _ = &mut resumed => return Some(session),
            inputs = session.receive_inputs() => inputs,
        };
        if !session.call_adapter(inputs).await.is_ok_and(|outputs| !outputs.iter().any(is_activity)) {
            break;
        }
    }
    session.shut_down().await;
    None
}
