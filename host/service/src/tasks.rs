//! Loads, locks and saves tasks.

use std::collections::HashMap;

use reeve_model::{Code, Event, LogEntry, Result, Summary, Task};
use reeve_platform::now;
use reeve_store::{LogBatch, Store};
use tokio::sync::Mutex;

use crate::path_locks::PathLocks;
use crate::scheduler::DirectoryLease;

pub struct TaskRepository {
    pub store: Store,
    locks: PathLocks,
    /// Tasks that ended while the store could not be written, as on a full disk.
    unsaved: Mutex<HashMap<String, Task>>,
}

/// The right to change a task that has no runner, or to start its runner.
pub struct LockedTask<'a> {
    pub id: &'a str,
    repository: &'a TaskRepository,
    _lock: DirectoryLease,
}

impl TaskRepository {
    pub fn new(store: Store) -> Self {
        Self { store, locks: PathLocks::default(), unsaved: Mutex::default() }
    }

    pub async fn lock_task<'a>(&'a self, id: &'a str) -> LockedTask<'a> {
        LockedTask { id, repository: self, _lock: self.locks.lock(format!("task {id}")).await }
    }

    /// First saves an unsaved result of the task, so that it does not stay `running`.
    pub async fn load_task(&self, id: &str) -> Result<Task> {
        let mut unsaved = self.unsaved.lock().await;
        if let Some(task) = unsaved.get(id) {
            self.store.save(task.clone()).await?;
            unsaved.remove(id);
        }
        drop(unsaved);
        let not_found = || Code::NotFound.with_message(format!("there is no task {id:?}; `reeve list` shows the ids"));
        self.store.load(id).await?.ok_or_else(not_found)
    }

    /// The unfinished tasks and the `limit` newest, newest first.
    pub async fn list_summaries(&self, limit: u32) -> Result<Vec<Summary>> {
        let (summaries, unsaved) = (self.store.list(limit).await?, self.unsaved.lock().await);
        Ok(summaries.into_iter().map(|summary| unsaved.get(&summary.id).map_or(summary, Summary::for_task)).collect())
    }

    pub async fn defer_save(&self, task: Task) {
        self.unsaved.lock().await.insert(task.id.clone(), task);
    }

    pub async fn list_unsaved(&self) -> Vec<Task> {
        self.unsaved.lock().await.values().cloned().collect()
    }

    /// Appends to the log of the task's current attempt, from outside its runner.
    pub async fn append_event(&self, id: &str, event: Event) -> Result<()> {
        let attempt = self.load_task(id).await?.attempt_number();
        let events = format!("{}\n", serde_json::json!(LogEntry { event, at: now() }));
        Ok(self.store.append_logs(id.into(), LogBatch { attempt, events, ..LogBatch::default() }).await?)
    }
}

impl LockedTask<'_> {
    /// None if no task has this id.
    pub async fn find(&self) -> Result<Option<Task>> {
        Ok(self.repository.store.load(self.id).await?)
    }

    pub async fn load(&self) -> Result<Task> {
        self.repository.load_task(self.id).await
    }

    pub async fn save(&self, task: &Task) -> Result<()> {
        debug_assert_eq!(task.id, self.id, "a lock is for one task");
        Ok(self.repository.store.save(task.clone()).await?)
    }
}
