//! Turns observation events into `notifications/dsh/*`.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reeve_api::observation::ObservationEvent;
use reeve_model::sighting::{Activity, Sighting};
use reeve_platform::now;
use serde_json::{Value, json};
use tokio::task::AbortHandle;

use super::shared::Shared;
use super::{inbox, shapes};
use crate::json::merged;
use crate::view::iso;

const THROTTLE: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub struct Notifier {
    shared: Arc<Shared>,
    thinking: Arc<Mutex<HashMap<String, Thinking>>>,
}

/// What a session's model has written since the last notification.
struct Thinking {
    text: String,
    /// The part of `text` that is reasoning.
    reasoning: String,
    timer: AbortHandle,
}

impl Notifier {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        Self { shared, thinking: Arc::default() }
    }

    pub fn handle_event(&self, event: ObservationEvent) {
        let clients = &self.shared.clients;
        match event {
            ObservationEvent::Seen { sighting: Sighting { session, activity }, working, calls, problems } => {
                let notify = |name, params| clients.notify(name, merged(params, json!({"session": session.id})));
                let status = || shapes::status(working, calls);
                match activity {
                    Activity::Text(text) => self.think(&session.id, text, ""),
                    Activity::Thought(text) => self.think(&session.id, text, text),
                    Activity::Said(_) | Activity::TurnEnded { .. } => self.flush(&session.id),
                    Activity::Working | Activity::Idle | Activity::Closed => notify("status", status()),
                    Activity::Problem(_) => {
                        let newest: Vec<_> = problems.iter().take(3).map(shapes::problem).collect();
                        notify("status", merged(status(), json!({"problems": newest})));
                    }
                    Activity::Finished { call, error, written } => {
                        if let Some(file) = written {
                            let action = if file.whole { "write" } else { "edit" };
                            let at = iso(now());
                            notify(
                                "file",
                                json!({"action": action, "argHint": call.hint, "at": at, "path": file.path}),
                            );
                        }
                        let failed = error.is_some();
                        notify(
                            "tool",
                            json!({"name": call.name, "argHint": call.hint, "isError": failed, "turn": calls}),
                        );
                    }
                    Activity::Opened | Activity::Proposed(_) | Activity::Heard(_) | Activity::Missed(_) => {}
                }
            }
            ObservationEvent::Intent(intent) => clients.notify("intent", shapes::intent(intent)),
            ObservationEvent::Lock(lock) => clients.notify("lock", lock.map_or(Value::Null, shapes::lock)),
            ObservationEvent::Alerted { alert, session } => {
                clients.notify("alert-delivered", merged(shapes::alert(alert), json!({"session": session})));
            }
            ObservationEvent::Reviewed { review, session, result, failure } => {
                let status = if failure.is_some() { "failed" } else { "completed" };
                let outcome = json!({
                    "status": status, "result": result, "error": failure, "session": session, "doneAt": iso(now()),
                });
                self.finish_review(review.id.clone(), merged(shapes::manifest(review), outcome));
            }
        }
    }

    /// The result is on disk before it is announced. It is announced even if it cannot be written.
    fn finish_review(&self, id: String, done: Value) {
        let shared = self.shared.clone();
        tokio::task::spawn_blocking(move || {
            let place = match inbox::write(&shared.settings().inbox_root.join("done"), &id, &done) {
                Ok(path) => json!({"path": path.to_string_lossy()}),
                Err(error) => json!({"path": null, "writeError": error.to_string()}),
            };
            shared.clients.notify("review-done", merged(done, place));
        });
    }

    fn think(&self, session: &str, text: &str, reasoning: &str) {
        let mut all = self.thinking.lock().unwrap();
        let thinking = all.entry(session.into()).or_insert_with(|| {
            let (notifier, session) = (self.clone(), session.to_owned());
            let timer = tokio::spawn(async move {
                tokio::time::sleep(THROTTLE).await;
                notifier.flush(&session);
            });
            Thinking { text: String::new(), reasoning: String::new(), timer: timer.abort_handle() }
        });
        thinking.text += text;
        thinking.reasoning += reasoning;
    }

    fn flush(&self, session: &str) {
        // Held to the end, so that nothing overtakes this.
        let mut all = self.thinking.lock().unwrap();
        let Some(Thinking { text, reasoning, timer }) = all.remove(session) else { return };
        timer.abort();
        if !text.is_empty() {
            let params = json!({"text": text, "reasoning": reasoning, "at": iso(now()), "session": session});
            self.shared.clients.notify("thinking", params);
        }
    }
}
