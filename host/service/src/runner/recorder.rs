//! Owns a running task. Every transition of its attempts is a method here, which also logs, stores or publishes it.

use std::io;
use std::sync::Arc;

use reeve_model::text::{count, head};
use reeve_model::{
    ApprovalHistory, Attempt, Check, Code, Confinement, Content, Decider, Decision, Event, Evidence, Guard, Objection,
    PolicyEvaluation, Result, SecretRedactor, SessionInfo, Status, Stop, Task, Usage, Violation, WorkspaceMode,
};
use reeve_platform::now;
use reeve_policy::PolicyLog;
use reeve_store::LogBatch;
use reeve_workspace::{ChangeTracker, IsolatedTracker, WorkspaceHandle};

use super::approval::ApprovalEffect;
use super::event_writer::EventWriter;
use super::reply::CollectedReply;
use crate::context::ServiceContext;
use crate::plan::{AttemptPlan, LoadedAttempt};
use crate::registry::ReportPublisher;

/// The decision log has all refusals.
const MAX_LISTED_REFUSALS: usize = 50;

pub struct TaskRecorder {
    pub events: EventWriter,
    /// The policies have accepted the task's changes as they are now.
    pub has_passed_review: bool,
    context: Arc<ServiceContext>,
    task: Task,
    workspace: WorkspaceHandle,
    redactor: SecretRedactor,
    policy_log: PolicyLog,
    publisher: ReportPublisher,
    has_blocked_write_note: bool,
}

impl TaskRecorder {
    pub fn new(context: Arc<ServiceContext>, task: Task, publisher: ReportPublisher) -> Self {
        let (events, redactor, policy_log) = Default::default();
        let workspace = context.create_workspace_handle();
        Self {
            events,
            has_passed_review: false,
            context,
            task,
            workspace,
            redactor,
            policy_log,
            publisher,
            has_blocked_write_note: false,
        }
    }

    pub fn task(&self) -> &Task {
        &self.task
    }

    pub fn redactor(&self) -> &SecretRedactor {
        &self.redactor
    }

    pub fn approval_history(&mut self) -> &mut ApprovalHistory {
        &mut self.task.approvals
    }

    pub fn set_block_reason(&mut self, reason: Option<String>) {
        self.task.attempt_mut().block_reason = reason;
        self.publish();
    }

    /// It is not stored until [`Self::save`].
    pub fn start_attempt(&mut self) {
        self.task.attempt_mut().start(now());
        (self.has_blocked_write_note, self.has_passed_review) = (false, false);
    }

    /// Sets what the logs are redacted with, and where the policies record their evaluations.
    pub fn set_logging(&mut self, redactor: SecretRedactor, policy_log: PolicyLog) {
        (self.redactor, self.policy_log) = (redactor, policy_log);
    }

    pub fn record_plan(&mut self, LoadedAttempt { plan, policies, .. }: &LoadedAttempt) {
        let (attempt, confinement) = (self.task.attempt_number(), plan.confinement());
        self.task.unreadable = policies.list_patterns(&[Guard::Hidden]);
        self.task.attempt_mut().confinement = confinement;
        self.task.attempt_mut().remote = plan.profile.get_remote_location();
        tracing::info!(attempt, agent = plan.agent, ?confinement, "started");
        self.events.set_limit(plan.config.max_log_mib.get());
        self.events.push(Event::Started {
            attempt,
            agent: plan.agent.clone(),
            project: self.task.spec().workspace.clone(),
            directory: plan
                .remote
                .as_ref()
                .map_or(plan.launch.directory.clone(), |remote| remote.location.cwd.clone().into()),
            confinement,
        });
        if let Some(remote) = &plan.remote {
            self.add_note(format!(
                "`{}` runs at {}, so Reeve can neither see its changes nor confine it; rules judge only what it asks for \
                 or reports",
                plan.agent, remote.location.server
            ));
        }
        if plan.profile.asks == Some(false) {
            self.add_note(format!("`{}` cannot ask, so requests were not judged before it acted", plan.agent));
        }
        self.publish();
    }

    /// Stores the result, which is published only after that. Returns whether a fallback's attempt has been queued.
    pub async fn end_attempt(&mut self, outcome: Result<(), Stop>) -> bool {
        let number = self.task.attempt_number();
        let attempt = self.task.attempt_mut();
        attempt.end(outcome, now());
        attempt.error = self.redactor.redact_record(attempt.error.take());
        let (status, error, follow_ups) =
            (attempt.status, attempt.error.clone(), std::mem::take(&mut attempt.follow_ups));
        tracing::info!(
            attempt = number,
            ?status,
            error = error.as_ref().map(|error| format!("{:?}", error.message)),
            "ended"
        );
        self.events.push(Event::Ended { attempt: number, status, error });

        if let Some(agent) = self.task.find_fallback().map(String::from) {
            let Attempt { prompt, unattended, environment, .. } = self.task.attempt().clone();
            let next = self.task.queue_attempt(prompt);
            (next.agent, next.follow_ups, next.unattended, next.environment) =
                (agent, follow_ups, unattended, environment);
        } else if !follow_ups.is_empty() {
            let instructions = count(follow_ups.len(), "further instruction");
            self.add_result_note(format!("{instructions} never reached the worker; send again any that still apply"));
        }
        if let Err(error) = self.save_with_logs(number).await {
            tracing::error!("cannot store the result: {error}");
            self.task.attempts.truncate(number as usize);
            let attempt = self.task.attempt_mut();
            (attempt.status, attempt.error) = (Status::Failed, Some(error));
            self.context.tasks.defer_save(self.task.clone()).await;
        }
        !self.task.status().has_ended()
    }

    /// Adds a note to the result, and tells watchers now.
    pub fn add_note(&mut self, message: String) {
        let message = self.redactor.redact(&message);
        if self.task.attempt_mut().add_note(message.clone()) {
            self.events.push(Event::notice(message));
        }
    }

    /// Adds a note to the result only.
    pub fn add_result_note(&mut self, message: String) {
        self.task.attempt_mut().add_note(self.redactor.redact(&message));
    }

    /// Names the setting to change, if a program's `output` shows that the sandbox blocked a write outside the directory.
    pub fn note_blocked_write(&mut self, plan: &AttemptPlan, output: &str) {
        let system_error = match plan.confinement() {
            Confinement::Bubblewrap => "read-only file system",
            Confinement::SandboxExec => "operation not permitted",
            Confinement::None => return,
        };
        // Inside the directory a rule has blocked it. Programs may name those files by relative paths.
        let is_outside = |line: &str| {
            line.split([' ', '\'', '"', '`', '‘']).any(|word| word.starts_with('/'))
                && !line.contains(&plan.setup.directory)
        };
        if !self.has_blocked_write_note
            && let Some(line) =
                output.lines().find(|line| line.to_lowercase().contains(system_error) && is_outside(line))
        {
            self.has_blocked_write_note = true;
            let (line, file) = (head(line.trim(), 300), plan.config.path.display());
            self.add_note(format!(
                "confinement stopped a write ({line}); if it should be allowed, add the directory to `writable` in {file}"
            ));
        }
    }

    /// The more severe of two outcomes. A failure that it supersedes is kept as a note.
    pub fn combine_outcomes(&mut self, first: Result<(), Stop>, later: Result<(), Stop>) -> Result<(), Stop> {
        let (Err(first), Err(later)) = (&first, later.clone()) else { return first.and(later) };
        let selected = first.clone().select_most_severe(later);
        if let Stop::Failed(failure) = first
            && *first != selected
        {
            self.add_note(failure.message.clone());
        }
        Err(selected)
    }

    pub fn record_approval_effect(&mut self, effect: ApprovalEffect) {
        match effect {
            ApprovalEffect::Opened(request) => {
                self.task.attempt_mut().pending.push(request.clone());
                self.events.push(Event::Request(request));
                self.publish();
            }
            ApprovalEffect::Closed { id, granted } => {
                self.task.attempt_mut().pending.retain(|request| request.id != id);
                self.events.push(Event::Settled { request: id, granted });
                self.publish();
            }
            ApprovalEffect::Decided { evaluation, decision, by } => self.record_decision(evaluation, decision, by),
            ApprovalEffect::Refused(objection) => {
                let (objection, refusals) =
                    (self.redactor.redact_record(objection), &mut self.task.attempt_mut().denied);
                match refusals.len() {
                    _ if refusals.contains(&objection) => {}
                    ..MAX_LISTED_REFUSALS => refusals.push(objection),
                    _ => self.add_note(format!(
                        "only {MAX_LISTED_REFUSALS} refusals are listed; the decision log has them all"
                    )),
                }
            }
            ApprovalEffect::Note(message) => self.add_note(message),
        }
    }

    pub fn record_decision(&mut self, evaluation: PolicyEvaluation, decision: Decision, by: Decider) {
        self.policy_log.record_decision(&evaluation, decision, by);
        self.events.push(Event::Decision(evaluation.into_record(decision, by)));
    }

    pub fn add_violations(&mut self, objections: impl IntoIterator<Item = Objection>, seen_in: Evidence) {
        let violations =
            objections.into_iter().map(|objection| self.redactor.redact_record(Violation { objection, seen_in }));
        self.task.attempt_mut().violations.extend(violations);
    }

    pub fn set_session(&mut self, session: Option<SessionInfo>) {
        self.task.attempt_mut().session = session;
    }

    /// It applies only to the attempt's first session.
    pub fn take_requires_resume(&mut self) -> bool {
        std::mem::take(&mut self.task.attempt_mut().requires_resume)
    }

    pub fn take_content(&mut self) -> Vec<Content> {
        std::mem::take(&mut self.task.attempt_mut().content)
    }

    pub async fn queue_follow_up(&mut self, text: String) -> Result<()> {
        self.task.attempt_mut().follow_ups.push(text);
        self.save().await
    }

    pub fn take_follow_up(&mut self) -> Option<String> {
        let follow_ups = &mut self.task.attempt_mut().follow_ups;
        (!follow_ups.is_empty()).then(|| follow_ups.remove(0))
    }

    pub fn add_usage(&mut self, usage: Usage) {
        let total = &mut self.task.attempt_mut().usage;
        *total = Some(total.unwrap_or_default().plus(usage));
    }

    pub fn mark_forced(&mut self) {
        self.task.attempt_mut().forced = true;
    }

    /// A session with no text leaves the reply of an earlier one.
    pub fn record_reply(&mut self, CollectedReply { text, output }: CollectedReply) {
        let attempt = self.task.attempt_mut();
        attempt.reply = text.or(attempt.reply.take());
        (attempt.output, attempt.mismatch) = match output {
            None => (None, None),
            Some(Ok(output)) => (Some(output), None),
            Some(Err(mismatch)) => {
                attempt.add_note(format!("the reply has no JSON that matches the output schema: {}", mismatch.problem));
                (None, Some(mismatch))
            }
        };
    }

    pub fn clear_checks(&mut self) {
        self.task.attempt_mut().checks.clear();
    }

    pub fn add_check(&mut self, check: Check) {
        self.task.attempt_mut().checks.push(check);
    }

    pub fn mark_accepted(&mut self) {
        self.task.attempt_mut().is_accepted = true;
    }

    /// After a transfer has failed, and left the files as they were.
    pub fn abandon_transfer(&mut self) {
        self.task.journal.planned = None;
    }

    pub fn set_included_patterns(&mut self, patterns: Vec<String>) {
        if let Some(isolation) = &mut self.task.isolation {
            isolation.include = patterns;
        }
    }

    /// Watchers are told of the notes that `step` adds.
    pub async fn update_workspace<T: Send + 'static>(
        &mut self,
        step: impl FnOnce(&mut ChangeTracker) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let note_count = self.task.attempt().notes.len();
        let result = self.workspace.update(&mut self.task, step).await?;
        for note in self.task.attempt_mut().notes.split_off(note_count) {
            self.add_note(note);
        }
        self.task.commits = self.redactor.redact_record(std::mem::take(&mut self.task.commits));
        Ok(result)
    }

    /// None unless the attempt runs in a private workspace.
    pub async fn update_isolated<T: Send + 'static>(
        &mut self,
        step: impl FnOnce(IsolatedTracker) -> io::Result<T> + Send + 'static,
    ) -> io::Result<Option<T>> {
        if self.task.get_workspace_mode(self.task.attempt()) != WorkspaceMode::Isolated {
            return Ok(None);
        }
        self.update_workspace(|tracker| tracker.as_isolated().map(step).transpose()).await
    }

    /// Stores the task and its logs durably, and publishes it.
    pub async fn save(&mut self) -> Result<()> {
        self.save_with_logs(self.task.attempt_number()).await?;
        self.publish();
        Ok(())
    }

    /// Stores the logs, and wakes the watchers.
    pub async fn flush_logs(&mut self) -> Result<()> {
        let batch = self.take_log_batch(self.task.attempt_number());
        self.context.tasks.store.append_logs(self.task.id.clone(), batch).await?;
        self.publisher.notify_events_stored();
        Ok(())
    }

    pub fn publish(&self) {
        self.publisher.publish(&self.task);
    }

    async fn save_with_logs(&mut self, attempt: u32) -> Result<()> {
        let batch = self.take_log_batch(attempt);
        Ok(self.context.tasks.store.save_with_logs(self.task.clone(), batch).await?)
    }

    fn take_log_batch(&mut self, attempt: u32) -> LogBatch {
        LogBatch {
            attempt,
            events: self.events.take_lines(&self.redactor),
            policy_log: self.policy_log.take_lines(&self.redactor),
        }
    }
}

/// It also runs after a panic, so that no client waits for a runner that no longer exists.
impl Drop for TaskRecorder {
    fn drop(&mut self) {
        self.context.runs.unregister(&self.task.id);
        if std::thread::panicking() && !self.task.status().has_ended() {
            let message = format!("Reeve failed with an internal error; see {}", self.context.home.log().display());
            self.task.attempt_mut().end(Err(Code::Internal.with_message(message).into()), now());
            let (store, task) = (self.context.tasks.store.clone(), self.task.clone());
            tokio::spawn(async move { store.save(task).await });
        }
        self.publish();
    }
}
