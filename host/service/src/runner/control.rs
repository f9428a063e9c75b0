//! Serves a running task's commands and timers, whichever step it is in.

use std::pin::pin;
use std::time::{Duration, Instant};

use reeve_api::Delivery;
use reeve_config::Environment;
use reeve_model::session::Reply;
use reeve_model::{Answer, ApprovalHistory, Caller, Code, PendingRequest, PolicyEvaluation, Report, Result, Stop};
use tokio::sync::mpsc;

use super::approval::{AnswerError, ApprovalBroker, ApprovalConfig, ApprovalOutcome};
use super::recorder::TaskRecorder;
use super::timeout::AttemptTimeout;
use super::timer::DeadlineTimer;
use crate::registry::{FollowUpRequest, TaskCommand, build_not_pending_error};

pub enum ControlInput {
    Command(TaskCommand),
    /// It may come early.
    Timer,
}

/// What the current step has to handle itself.
pub enum Signal {
    Stop { stop: Stop, force: bool },
    Resolved(ResolvedApproval),
    FollowUp(FollowUpRequest),
    Environment(Environment),
}

pub struct ResolvedApproval {
    pub id: String,
    pub reply: Reply,
}

pub struct RunControl {
    /// Dropped before `commands`, so that the final report is published before a handle sees the runner exit.
    pub recorder: TaskRecorder,
    approvals: ApprovalBroker,
    timeout: AttemptTimeout,
    timer: DeadlineTimer,
    commands: mpsc::UnboundedReceiver<TaskCommand>,
}

impl RunControl {
    pub fn new(recorder: TaskRecorder, commands: mpsc::UnboundedReceiver<TaskCommand>) -> Self {
        let (approvals, timeout, timer) = Default::default();
        Self { recorder, approvals, timeout, timer, commands }
    }

    pub fn start_limits(&mut self, approvals: ApprovalConfig, timeout: Duration) {
        (self.approvals, self.timeout) =
            (ApprovalBroker::new(approvals), AttemptTimeout::start(timeout, Instant::now()));
    }

    /// Withdraws all requests, refuses any further ones, and cancels the timeout.
    pub fn begin_stop(&mut self) {
        self.timeout = AttemptTimeout::default();
        self.close_approvals();
    }

    pub fn close_approvals(&mut self) {
        self.update_approvals(|approvals, _, _| approvals.close());
    }

    pub fn is_stopping(&self) -> bool {
        self.approvals.is_closed()
    }

    /// Calls the broker, and records its effects.
    pub fn update_approvals<T>(
        &mut self,
        update: impl FnOnce(&mut ApprovalBroker, &mut ApprovalHistory, Instant) -> T,
    ) -> T {
        let now = Instant::now();
        let result = update(&mut self.approvals, self.recorder.approval_history(), now);
        self.timeout.set_paused(self.approvals.poll_timeout().is_some(), now);
        while let Some(effect) = self.approvals.poll_effect() {
            self.recorder.record_approval_effect(effect);
        }
        result
    }

    /// Outside a turn: decides a request, and waits for the answer if it needs one.
    pub async fn request_approval(
        &mut self,
        evaluation: PolicyEvaluation,
        request: PendingRequest,
    ) -> Result<Reply, Stop> {
        let outcome = self
            .update_approvals(|approvals, history, now| approvals.handle_request(evaluation, request, history, now));
        self.wait_for_reply(outcome).await
    }

    /// Outside a turn: the reply to a request that has had this `outcome`.
    pub async fn wait_for_reply(&mut self, outcome: ApprovalOutcome) -> Result<Reply, Stop> {
        let id = match outcome {
            ApprovalOutcome::Replied(reply) => return Ok(reply),
            ApprovalOutcome::Pending(id) => id,
        };
        loop {
            if let Signal::Resolved(resolved) = self.wait_for_signal().await?
                && resolved.id == id
            {
                return Ok(resolved.reply);
            }
        }
    }

    /// The same, for something without which the attempt cannot go on.
    pub async fn require_approval(
        &mut self,
        evaluation: PolicyEvaluation,
        request: PendingRequest,
    ) -> Result<(), Stop> {
        let Reply::Deny(reason) = self.request_approval(evaluation, request).await? else { return Ok(()) };
        self.check_approval_needed()?;
        Err(Code::PolicyDenied.with_message(format!("refused: {reason}")).into())
    }

    /// Fails once, if a request was refused only because the attempt is unattended.
    pub fn check_approval_needed(&mut self) -> Result<(), Stop> {
        self.approvals.take_approval_needed().map_or(Ok(()), |failure| Err(failure.into()))
    }

    pub async fn queue_follow_up(&mut self, FollowUpRequest { text, delivery }: FollowUpRequest) -> Result<()> {
        self.recorder.queue_follow_up(text).await?;
        let _ = delivery.send(Delivery::Queued);
        Ok(())
    }

    /// Outside a turn: awaits `work`, which is dropped if the attempt is stopped.
    pub async fn run_interruptible<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Stop> {
        let mut work = pin!(work);
        loop {
            tokio::select! {
                biased;
                input = self.wait_for_input(None) => self.handle_input_outside_turn(input).await?,
                result = &mut work => return Ok(result),
            };
        }
    }

    /// Handles the commands that arrived during a step which could not be interrupted.
    pub async fn handle_queued_commands(&mut self) -> Result<(), Stop> {
        self.run_interruptible(std::future::ready(())).await
    }

    /// Outside a turn: the next answer or environment.
    pub async fn wait_for_signal(&mut self) -> Result<Signal, Stop> {
        loop {
            let input = self.wait_for_input(None).await;
            if let Some(signal) = self.handle_input_outside_turn(input).await? {
                return Ok(signal);
            }
        }
    }

    /// Waits for a command, one of its own deadlines or `deadline`. Cancel-safe. Pass the result to [`Self::handle_input`].
    pub async fn wait_for_input(&mut self, deadline: Option<Instant>) -> ControlInput {
        let deadlines =
            [deadline, self.recorder.events.flush_at(), self.timeout.poll_timeout(), self.approvals.poll_timeout()];
        tokio::select! {
            biased;
            Some(command) = self.commands.recv() => ControlInput::Command(command),
            () = self.timer.wait_until(deadlines.into_iter().flatten().min()) => ControlInput::Timer,
        }
    }

    pub async fn handle_input(&mut self, input: ControlInput) -> Result<Option<Signal>> {
        let signal = match input {
            ControlInput::Command(TaskCommand::Stop { stop, force }) => Some(Signal::Stop { stop, force }),
            ControlInput::Command(TaskCommand::FollowUp(follow_up)) => Some(Signal::FollowUp(follow_up)),
            ControlInput::Command(TaskCommand::SupplyEnvironment(environment)) => {
                Some(Signal::Environment(environment))
            }
            ControlInput::Command(TaskCommand::Answer { request: id, answer, caller, result }) => {
                let reply = self.handle_answer(&id, answer, caller);
                // The client that answered must find its answer in the log.
                self.recorder.flush_logs().await?;
                let _ = result.send(reply.as_ref().map(drop).map_err(Clone::clone));
                reply.ok().map(|reply| Signal::Resolved(ResolvedApproval { id, reply }))
            }
            ControlInput::Timer => self.handle_timer().await?,
        };
        if let Some(Signal::Stop { .. }) = signal {
            self.begin_stop();
        }
        Ok(signal)
    }

    /// A stop becomes the error, and a follow-up is queued.
    async fn handle_input_outside_turn(&mut self, input: ControlInput) -> Result<Option<Signal>, Stop> {
        match self.handle_input(input).await? {
            Some(Signal::Stop { stop, .. }) => Err(stop),
            Some(Signal::FollowUp(follow_up)) => Ok(self.queue_follow_up(follow_up).await.map(|()| None)?),
            signal => Ok(signal),
        }
    }

    fn handle_answer(&mut self, id: &str, answer: Answer, caller: Caller) -> Result<Reply> {
        self.update_approvals(|approvals, history, _| approvals.handle_answer(id, answer, caller, history)).map_err(
            |error| match error {
                AnswerError::NotPending => build_not_pending_error(&Report::for_task(self.recorder.task()), id),
                AnswerError::Invalid(problem) => Code::BadRequest.with_message(problem),
            },
        )
    }

    async fn handle_timer(&mut self) -> Result<Option<Signal>> {
        if self.recorder.events.flush_at().is_some_and(|flush_at| flush_at <= Instant::now()) {
            self.recorder.flush_logs().await?;
        }
        let now = Instant::now();
        if let Some(warning) = self.timeout.take_warning(now) {
            self.recorder.events.push(warning);
        }
        let failure = self.timeout.check_expired(now).or_else(|| self.approvals.check_expired(now));
        let failure = failure.or_else(|| self.recorder.events.take_overflow());
        Ok(failure.map(|failure| Signal::Stop { stop: failure.into(), force: false }))
    }
}
