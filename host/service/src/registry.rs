//! The tasks that have a runner. Everything else sends a runner commands, and reads the reports that it publishes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use reeve_api::Delivery;
use reeve_config::Environment;
use reeve_model::{Answer, Caller, Code, Failure, Report, Result, Stop, Summary, Task};
use tokio::sync::{broadcast, mpsc, oneshot, watch};

/// A subscriber that falls further behind misses the oldest updates.
const UPDATE_CAPACITY: usize = 1024;

pub enum TaskCommand {
    /// With `force`, the worker gets no time to shut down.
    Stop {
        stop: Stop,
        force: bool,
    },
    Answer {
        request: String,
        answer: Answer,
        caller: Caller,
        result: oneshot::Sender<Result<()>>,
    },
    FollowUp(FollowUpRequest),
    /// A client's environment, for a recovered task that lacks its secrets.
    SupplyEnvironment(Environment),
}

/// A further instruction for a task that has not ended.
pub struct FollowUpRequest {
    pub text: String,
    pub delivery: oneshot::Sender<Delivery>,
}

#[derive(Clone)]
pub struct TaskHandle {
    commands: mpsc::UnboundedSender<TaskCommand>,
    /// Also marked as changed whenever events have been stored.
    pub report: watch::Receiver<Arc<Report>>,
}

impl TaskHandle {
    /// If the runner has exited, the command is dropped, and any channel in it closes.
    pub fn send(&self, command: TaskCommand) {
        let _ = self.commands.send(command);
    }

    pub async fn wait_for_exit(&self) {
        self.commands.closed().await;
    }

    /// Fails if the runner exited before the task ended, which means that the service is stopping.
    pub fn get_report(&self) -> Result<Report> {
        let has_exited = self.commands.is_closed();
        let report = Report::clone(&self.report.borrow());
        if has_exited && !report.status.has_ended() {
            let message =
                format!("the service was stopped; task {} is still queued, and runs when it next starts", report.id);
            return Err(Code::ServiceUnavailable.with_message(message));
        }
        Ok(report)
    }
}

/// A runner's side of its [`TaskHandle`].
pub struct ReportPublisher {
    report: watch::Sender<Arc<Report>>,
    updates: broadcast::Sender<Summary>,
}

impl ReportPublisher {
    pub fn publish(&self, task: &Task) {
        let get_state = |report: &Report| (report.status, report.attempt, report.pending.len());
        let report = Arc::new(Report::for_task(task));
        if get_state(&report) != get_state(&self.report.send_replace(report.clone())) {
            let _ = self.updates.send(Summary::for_task(task));
        }
    }

    pub fn notify_events_stored(&self) {
        self.report.send_modify(|_| ());
    }
}

pub struct RunRegistry {
    handles: Mutex<HashMap<String, TaskHandle>>,
    updates: broadcast::Sender<Summary>,
}

impl Default for RunRegistry {
    fn default() -> Self {
        Self { handles: Mutex::default(), updates: broadcast::Sender::new(UPDATE_CAPACITY) }
    }
}

impl RunRegistry {
    pub fn register(&self, task: &Task) -> (ReportPublisher, mpsc::UnboundedReceiver<TaskCommand>) {
        let (commands, receiver) = mpsc::unbounded_channel();
        let (publisher, report) = watch::channel(Arc::new(Report::for_task(task)));
        self.handles.lock().unwrap().insert(task.id.clone(), TaskHandle { commands, report });
        let _ = self.updates.send(Summary::for_task(task));
        (ReportPublisher { report: publisher, updates: self.updates.clone() }, receiver)
    }

    pub fn unregister(&self, id: &str) {
        self.handles.lock().unwrap().remove(id);
    }

    /// None means that the store has the task's latest state.
    pub fn get_handle(&self, id: &str) -> Option<TaskHandle> {
        self.handles.lock().unwrap().get(id).cloned()
    }

    pub fn list_handles(&self) -> Vec<TaskHandle> {
        self.handles.lock().unwrap().values().cloned().collect()
    }

    pub fn subscribe_to_updates(&self) -> broadcast::Receiver<Summary> {
        self.updates.subscribe()
    }
}

pub fn build_not_pending_error(report: &Report, request: &str) -> Failure {
    let ids: Vec<_> = report.pending.iter().map(|pending| pending.id.as_str()).collect();
    let ids = if ids.is_empty() { "none".into() } else { ids.join(", ") };
    Code::NotFound.with_message(format!(
        "task {} has no pending request {request:?}; it may have been answered already. Pending now: {ids}",
        report.id
    ))
}
