//! Keeps ZCode Desktop's task index up to date, so that its sidebar lists these tasks' sessions.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Once};
use std::time::Duration;

use reeve_api::{Client, Diagnostics, Events};
use reeve_model::{Event, Report, Status};
use rusqlite::{Connection, OpenFlags, named_params};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::error::Result;
use super::job::Job;
use super::outcome;
use super::types::AGENT;
use crate::json::extended;
use crate::view;

// The kinds of the notices in a task's log, which are also the timeline's event types.
pub const REGISTERED: &str = "desktop_task_registered";
pub const NOT_WRITTEN: &str = "desktop_task_index_warning";

const BUSY_TIMEOUT: Duration = Duration::from_secs(3);
/// How many of the newest tasks a new server looks at.
const CAUGHT_UP: u32 = 100;

/// Naming every column makes an index of another shape fail instead of taking half a row.
const INSERT: &str = "
    INSERT OR IGNORE INTO tasks (
        workspace_key, workspace_path, workspace_identity, unread_at, task_id, title, task_status, provider, mode, model,
        created_at, updated_at, pinned, archived, deleted, title_overridden, searchable_text, meta_json)
    SELECT meta ->> 'workspaceKey', meta ->> 'workspacePath', NULL, NULL, meta ->> 'taskId', meta ->> 'title',
        meta ->> 'status', meta ->> 'provider', meta ->> 'mode', meta ->> 'model', meta ->> 'createdAt',
        meta ->> 'updatedAt', 0, 0, 0, 0, meta ->> 'traceId', meta
    FROM (SELECT :meta AS meta)";

/// Only our own row, and only forwards in time, so that any server may repeat it. A null in a patch removes its key.
const UPDATE: &str = "
    UPDATE tasks SET task_status = :meta ->> 'status', updated_at = :meta ->> 'updatedAt', meta_json = json_patch(
        meta_json, json_object('status', :meta ->> 'status', 'updatedAt', :meta ->> 'updatedAt'))
    WHERE workspace_key = :meta ->> 'workspaceKey' AND task_id = :meta ->> 'taskId'
        AND meta_json ->> 'traceId' = :meta ->> 'traceId' AND meta_json ->> 'taskId' = task_id
        AND updated_at < :meta ->> 'updatedAt'";

/// By task and attempt. A channel closes when its tracker is done.
type Trackers = HashMap<(String, u32), watch::Receiver<()>>;

#[derive(Clone)]
pub struct Desktop {
    client: Client,
    trackers: Arc<Mutex<Trackers>>,
    caught_up: Arc<Once>,
}

impl Desktop {
    pub fn new(client: Client) -> Self {
        Self { client, trackers: Arc::default(), caught_up: Once::new().into() }
    }

    /// Tracks an attempt that this server started. It alone warns, so that a task's log has each warning once.
    pub fn adopt(&self, job: &Job) {
        self.track(job, true);
    }

    /// Tracks an attempt, and if it has ended waits until the index says so.
    pub async fn keep_up_with(&self, job: &Job) {
        let mut tracker = self.track(job, false);
        if job.task.status.has_ended() {
            let _ = tokio::time::timeout(BUSY_TIMEOUT * 2, tracker.changed()).await;
        }
    }

    /// Once, in the background: enters what happened while no server was there to see it.
    pub fn catch_up(&self) {
        let desktop = self.clone();
        let catch_up = async move {
            for task in desktop.client.list(CAUGHT_UP).await?.iter().filter(|task| task.agent == AGENT) {
                if let Ok(job) = Job::new(desktop.client.show(&task.id, None).await?) {
                    desktop.keep_up_with(&job).await;
                }
            }
            Result::<()>::Ok(())
        };
        self.caught_up.call_once(|| {
            if index(&self.client).is_ok_and(|index| index.exists()) {
                tokio::spawn(catch_up);
            }
        });
    }

    fn track(&self, job: &Job, warns: bool) -> watch::Receiver<()> {
        let mut trackers = self.trackers.lock().unwrap();
        let tracker = trackers.entry((job.task.id.clone(), job.task.attempt)).or_insert_with(|| {
            let (alive, tracker) = watch::channel(());
            let entry = Entry { client: self.client.clone(), project: job.memo.request.workspace.clone(), warns };
            let task = job.task.clone();
            tokio::spawn(async move { (entry.follow(task).await, alive).0 });
            tracker
        });
        tracker.clone()
    }
}

/// One attempt's row.
struct Entry {
    client: Client,
    project: PathBuf,
    warns: bool,
}

impl Entry {
    async fn follow(mut self, mut task: Report) -> Result<()> {
        if !task.status.has_ended() {
            let until_session = |lines: &[u8]| match view::events(lines).any(|e| matches!(e, Event::Session(_))) {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            };
            let following = Events::Following { from_attempt: task.attempt };
            task = match self.client.stream_events(&task.id, following, until_session).await? {
                Some(ended) => ended,
                None => self.client.show(&task.id, Some(task.attempt)).await?,
            };
        }
        if !task.status.has_ended() {
            self.write(&task).await?;
            // From an attempt that never comes, so that only the ending is sent.
            task = self.client.follow(&task.id, u32::MAX, |_| ()).await?;
        }
        self.write(&task).await
    }

    async fn write(&mut self, task: &Report) -> Result<()> {
        let Some(meta) = self.meta(task) else { return Ok(()) };
        let index = index(&self.client);
        let written = tokio::task::spawn_blocking(move || upsert(&index?, &meta)).await;
        let (kind, message) = match written.unwrap_or_else(|panic| Err(panic.to_string())) {
            Ok(true) => (REGISTERED, "the session is listed in ZCode Desktop".into()),
            Err(problem) if std::mem::take(&mut self.warns) => {
                (NOT_WRITTEN, format!("ZCode Desktop's task index was not updated: {problem}"))
            }
            _ => return Ok(()),
        };
        Ok(self.client.add_notice(&task.id, kind, message).await?)
    }

    /// The row's `meta_json`, which repeats every column that is not a constant.
    fn meta(&self, task: &Report) -> Option<Value> {
        let (session, started_at) = (task.session.as_ref()?, task.started_at?);
        let status = match task.status {
            Status::Queued | Status::Running => Some("running"),
            Status::Completed if outcome::claims(task).is_some() => Some("completed"),
            Status::Completed | Status::Failed => Some("error"),
            Status::Cancelled => None,
        };
        let meta = json!({
            "taskId": session.id,
            "traceId": task.id,
            "title": task.id,
            "titleOverridden": false,
            "workspaceKey": self.project,
            "workspacePath": task.directory,
            "createdAt": started_at,
            "updatedAt": task.ended_at.unwrap_or(started_at),
            "mode": session.mode.as_deref().unwrap_or("build"),
            "provider": "glm",
            "target": null,
        });
        Some(extended(meta, json!({"model": session.model, "status": status})))
    }
}

/// Returns whether the row is new. The file is Desktop's, so it is never created.
fn upsert(index: &Path, meta: &Value) -> Result<bool, String> {
    let write = || {
        let database = Connection::open_with_flags(index, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        database.busy_timeout(BUSY_TIMEOUT)?;
        let run = |statement| database.execute(statement, named_params! {":meta": meta.to_string()});
        let is_new = run(INSERT)? > 0;
        run(UPDATE).map(|_| is_new)
    };
    write().map_err(|error| error.to_string())
}

pub fn index(client: &Client) -> Result<PathBuf, String> {
    let base =
        Diagnostics::new(client).find_agent_path(AGENT, "ZCODE_DATA_BASE_DIR").map_err(|failure| failure.message)?;
    Ok(base.join(".zcode").join("v2").join("tasks-index.sqlite"))
}
