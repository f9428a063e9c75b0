//! Editors' attachments to tasks, each with the worker that it keeps between turns.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::Path;
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Mutex};

use reeve_model::SecretRedactor;
use reeve_model::session::McpServer;
use tokio::sync::watch;

use super::IdleWorker;
use crate::tasks::TaskRepository;

pub struct EditorAttachment {
    pub servers: Vec<McpServer>,
    /// Shared by all turns, since a reused worker still has the secrets of earlier ones.
    pub redactor: SecretRedactor,
    pub idle_worker: Mutex<Option<IdleWorker>>,
    /// The number of the last attempt that this attachment submitted.
    pub last_turn: AtomicU32,
    /// Has a receiver until the attachment has been removed.
    pub is_closing: watch::Sender<bool>,
}

impl EditorAttachment {
    pub fn take_idle_worker(&self) -> Option<IdleWorker> {
        self.idle_worker.lock().unwrap().take()
    }
}

#[derive(Default)]
pub struct IdleWorkerPool {
    /// By task id.
    attachments: Mutex<HashMap<String, Arc<EditorAttachment>>>,
}

impl IdleWorkerPool {
    /// None if the task has no attachment, or if that is closing.
    pub fn find_attachment(&self, id: &str) -> Option<Arc<EditorAttachment>> {
        self.attachments.lock().unwrap().get(id).filter(|attachment| !*attachment.is_closing.borrow()).cloned()
    }

    /// First closes any earlier attachment to the task. The caller keeps the receiver until after [`Self::detach`].
    pub async fn attach(&self, id: &str, servers: Vec<McpServer>) -> (Arc<EditorAttachment>, watch::Receiver<bool>) {
        let (is_closing, receiver) = watch::channel(false);
        let attachment = Arc::new(EditorAttachment {
            servers,
            redactor: SecretRedactor::default(),
            idle_worker: Mutex::default(),
            last_turn: AtomicU32::default(),
            is_closing,
        });
        loop {
            let earlier = match self.attachments.lock().unwrap().entry(id.into()) {
                Entry::Occupied(entry) => entry.get().clone(),
                Entry::Vacant(entry) => return (entry.insert(attachment).clone(), receiver),
            };
            earlier.is_closing.send_replace(true);
            earlier.is_closing.closed().await;
        }
    }

    pub fn detach(&self, id: &str) {
        self.attachments.lock().unwrap().remove(id);
    }

    /// Ends the idle workers that could write in `directory`, whose lease the caller holds.
    pub async fn evict_idle_workers(&self, directory: &Path, tasks: &TaskRepository) {
        let take_overlapping = |attachment: &Arc<EditorAttachment>| {
            attachment.idle_worker.lock().unwrap().take_if(|worker| reeve_model::overlap(&worker.directory, directory))
        };
        let workers: Vec<_> = self.attachments.lock().unwrap().values().filter_map(take_overlapping).collect();
        for worker in workers {
            worker.shut_down_and_report(tasks).await;
        }
    }
}
