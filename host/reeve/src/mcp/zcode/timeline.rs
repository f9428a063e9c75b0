//! Turns a task's log into the contract's events. The log only grows, so every reading numbers them alike.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use reeve_model::text::clip;
use reeve_model::{Event, LogEntry, Progress, SessionInfo, Status, Timestamp, ToolCall, Usage};
use serde::Serialize;
use serde_json::{Value, json};

use super::job::Job;
use super::{desktop, interaction, outcome};
use crate::json::{extended, present};
use crate::view::{self, iso};

pub const MODEL_OUTPUT: &str = "model_output";
const MAX_SUMMARY_CHARACTERS: usize = 2000;

#[derive(Clone, Serialize)]
pub struct Entry {
    pub seq: u64,
    at: String,
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub summary: String,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub details: Value,
}

pub struct Timeline {
    /// The attempt that the log has come to.
    job: Arc<Job>,
    seq: u64,
    at: Timestamp,
    progress: SoFar,
    pub entries: VecDeque<Entry>,
    /// The public ids of all requests so far.
    pub requests: HashSet<String>,
}

/// What the current attempt's events have said.
#[derive(Default)]
struct SoFar {
    session: Option<SessionInfo>,
    in_turn: bool,
    has_spoken: bool,
    tools: HashMap<String, Progress>,
    methods: HashMap<String, &'static str>,
    usage: Option<Usage>,
}

impl Timeline {
    pub fn new(first: Arc<Job>) -> Self {
        let (at, progress, entries, requests) =
            (first.task.created_at, SoFar::default(), VecDeque::new(), HashSet::new());
        let mut timeline = Self { job: first, seq: 0, at, progress, entries, requests };
        timeline.add("queued", "The task is queued.", Value::Null);
        timeline
    }

    /// False where the log has gone further than `attempts`, so that no event tells of an ending before the result does.
    pub fn can_take(attempts: &[Arc<Job>], logged: &LogEntry) -> bool {
        match logged.event {
            Event::Started { attempt, .. } => attempt as usize <= attempts.len(),
            Event::Ended { attempt, .. } => {
                attempts.get(attempt as usize - 1).is_some_and(|job| job.task.status.has_ended())
            }
            _ => true,
        }
    }

    /// Adds the entries for the log's next event.
    pub fn take(&mut self, attempts: &[Arc<Job>], LogEntry { event, at }: LogEntry) {
        let attempt = match event {
            Event::Started { attempt, .. } | Event::Ended { attempt, .. } => attempt,
            _ => self.job.task.attempt,
        };
        if let Some(job) = attempts.get(attempt as usize - 1) {
            self.job = job.clone();
        }
        self.at = at;
        self.translate(event);
    }

    pub fn drop_up_to(&mut self, seq: u64) {
        self.entries.drain(..self.entries.partition_point(|entry| entry.seq <= seq));
    }

    fn add(&mut self, kind: &'static str, summary: &str, details: Value) {
        self.seq += 1;
        let summary = clip(summary, MAX_SUMMARY_CHARACTERS).into();
        self.entries.push_back(Entry { seq: self.seq, at: iso(self.at), kind, summary, details });
    }

    fn translate(&mut self, event: Event) {
        let attempt = self.job.task.attempt;
        match event {
            Event::Started { .. } => self.started(),
            Event::Session(session) => self.session(session),
            Event::MessageStart if !self.progress.in_turn => {
                self.progress.in_turn = true;
                self.add("turn_started", "ZCode has the prompt.", Value::Null);
            }
            Event::Text { text } => self.text(&text),
            Event::Tool(call) => self.tool(call),
            Event::Usage(usage) => self.progress.usage = Some(self.progress.usage.unwrap_or_default().plus(usage)),
            Event::Request(pending) => {
                self.requests.insert(interaction::public_id(attempt, &pending.id));
                self.progress.methods.insert(pending.id.clone(), interaction::method(&pending));
                let details = interaction::describe(attempt, self.session_id(), &pending);
                self.add("interaction_requested", &format!("Waiting for an answer: {}", pending.title), details);
            }
            Event::Settled { request, granted: Some(granted) } => self.answered(&request, granted),
            Event::Notice { message, kind: Some(kind) } if kind == desktop::REGISTERED => {
                let session = self.job.session_id().or(self.session_id());
                self.add(desktop::REGISTERED, &message, self.with_paths(json!({"session_id": session})));
            }
            Event::Notice { message, kind: Some(kind) } if kind == desktop::NOT_WRITTEN => {
                self.add(desktop::NOT_WRITTEN, &message, Value::Null);
            }
            Event::TimeShort { limit_ms, left_ms } => {
                let details = json!({"timeout_ms": limit_ms, "remaining_ms": left_ms});
                self.add("timeout_warning", &view::event(&event).unwrap_or_default(), details);
            }
            Event::Ended { .. } => self.ended(),
            other => {
                if let Event::CheckStarted { .. } = other {
                    self.turn_completed();
                }
                view::event(&other).into_iter().for_each(|summary| self.add("runtime_state", &summary, Value::Null));
            }
        }
    }

    fn session_id(&self) -> Option<&str> {
        self.progress.session.as_ref().map(|session| session.id.as_str())
    }

    fn with_paths(&self, details: Value) -> Value {
        let (request, directory) = (&self.job.memo.request, &self.job.task.directory);
        let paths = json!({"project_path": request.workspace, "execution_path": directory, "worktree_path": request.worktree_path});
        extended(details, paths)
    }

    fn started(&mut self) {
        let mode = if self.job.memo.request.worktree_path.is_some() { "worktree" } else { "direct" };
        self.add("workspace_ready", "The directory is this task's.", self.with_paths(json!({"mode": mode})));
        self.add("worker_started", &format!("Attempt {} began.", self.job.task.attempt), json!({"worker_pid": null}));
        self.add("worker_running", "The attempt is running.", Value::Null);
        self.add("zcode_starting", "ZCode is starting.", Value::Null);
    }

    fn session(&mut self, session: SessionInfo) {
        match self.progress.session.replace(session.clone()) {
            None => self.add("app_server_started", "ZCode has answered.", json!({"pid": null})),
            Some(earlier) if earlier == session => return,
            Some(_) => {}
        }
        let (job, SessionInfo { id, model, reasoning, .. }) = (self.job.clone(), session);
        let selection = present(json!({
            "selected_model": model,
            "model_source": job.model_source(),
            "reasoning_level": reasoning,
            "reasoning_level_source": reasoning.as_ref().map(|_| "runtime"),
        }));
        if let Some((provider, name)) = model.as_ref().and_then(|model| model.split_once('/')) {
            let requested = job.memo.model.as_ref();
            let details = json!({
                "provider_id": provider,
                "model_id": name,
                "requested_model": requested.map(|choice| choice.id()),
                "requested_reasoning_level": requested.map(|choice| &choice.reasoning_level),
            });
            self.add("model_selected", &format!("The model is {name}."), extended(selection.clone(), details));
        }
        let details = extended(selection, json!({"session_id": id, "execution_mode": job.memo.execution_mode}));
        self.add("session_ready", &format!("Session {id} is ready."), self.with_paths(details));
    }

    fn text(&mut self, mut text: &str) {
        if !std::mem::replace(&mut self.progress.has_spoken, true) {
            let model = self.progress.session.as_ref().map(|session| &session.model);
            self.add("model_output_started", "The model is answering.", json!({"selected_model": model}));
        }
        while !text.is_empty() {
            let piece = clip(text, MAX_SUMMARY_CHARACTERS);
            self.add(MODEL_OUTPUT, piece, Value::Null);
            text = &text[piece.len()..];
        }
    }

    fn tool(&mut self, call: ToolCall) {
        let (name, _) = interaction::tool(&call.title, &call.actions, &[]);
        let details = json!({"tool_name": name, "tool_call_id": call.id});
        let earlier = self.progress.tools.insert(call.id, call.status);
        if earlier.is_none() {
            self.add("model_tool_call", &call.title, details.clone());
        }
        let state = match call.status {
            Progress::Pending => "scheduled",
            Progress::Running if earlier == Some(Progress::Running) => "progress",
            Progress::Running => "started",
            Progress::Completed => "result",
            Progress::Failed => "error",
        };
        self.add("tool_status", &format!("{state}: {}", call.title), extended(details, json!({"state": state})));
    }

    fn answered(&mut self, request: &str, granted: bool) {
        let method = self.progress.methods.remove(request).unwrap_or_default();
        let (yes, no) = interaction::decisions(method);
        let (public, decision) =
            (interaction::public_id(self.job.task.attempt, request), if granted { yes } else { no });
        let details = json!({"request_id": public, "method": method, "decision": decision});
        self.add("interaction_reply_submitted", &format!("The answer is {decision}."), details);
        self.add("interaction_replied", "The answer was passed on.", json!({"request_id": request, "method": method}));
    }

    fn turn_completed(&mut self) {
        if !std::mem::take(&mut self.progress.in_turn) {
            return;
        }
        let usage = self.progress.usage;
        let total = usage.and_then(|usage| usage.input_tokens?.checked_add(usage.output_tokens?));
        let usage = usage.map(|usage| {
            present(json!({
                "inputTokens": usage.input_tokens,
                "outputTokens": usage.output_tokens,
                "totalTokens": total,
                "cacheReadTokens": usage.cache_read_tokens,
                "cacheWriteTokens": usage.cache_write_tokens,
            }))
        });
        let details = json!({"token_count": total, "tool_call_count": self.progress.tools.len(), "usage": usage});
        self.add("turn_completed", "ZCode has finished its turn.", present(details));
    }

    fn ended(&mut self) {
        let job = self.job.clone();
        let (task, verdict) = (&job.task, outcome::get_verdict(&job));
        let flag = json!({"needs_master_decision": verdict.claims.needs_master_decision});
        match (task.status, &task.error) {
            (Status::Cancelled, _) => {
                self.add("cancel_requested", "The task was told to stop.", Value::Null);
                self.add("cancelled", &verdict.claims.summary, Value::Null);
            }
            (_, Some(failure)) if outcome::ended_a_turn(failure) => {
                self.add("turn_failed", &failure.message, Value::Null)
            }
            (_, Some(_)) => {}
            (_, None) => self.turn_completed(),
        }
        if let Some(code) = &verdict.error_code {
            self.add("error", &verdict.claims.summary, json!({"error_code": code}));
        } else if task.status == Status::Completed {
            self.add("report_ready", &verdict.claims.summary, flag.clone());
        }
        let summary = format!("Attempt {} ended as {}.", task.attempt, verdict.status);
        self.add("task_finished", &summary, extended(flag, json!({"status": verdict.status})));
        self.progress = SoFar::default();
    }
}
