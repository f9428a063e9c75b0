//! Does the I/O for a [`TurnStateMachine`]: calls the adapter, waits for the worker, and performs the effects.

use std::collections::VecDeque;
use std::time::Instant;

use reeve_api::Delivery;
use reeve_model::session::{Input, Reply, Setup};
use reeve_model::text::{head, tail};
use reeve_model::{
    Approval, Attempt, Code, Content, Decider, Decision, Edit, EvaluationPhase, Event, Evidence, PendingRequest,
    PolicyEvaluation, PolicyScope, Result, Stop, WorkspaceMode,
};
use reeve_workspace::Attribution;

use super::admission::admit_model;
use super::approval::ApprovalOutcome;
use super::claims::ClaimCollector;
use super::control::{RunControl, Signal};
use super::prompt;
use super::reply::ReplyCollector;
use super::review::check_violations;
use super::turn::{AdapterBatch, TurnConfig, TurnEffect, TurnStateMachine};
use crate::plan::LoadedAttempt;
use crate::registry::FollowUpRequest;
use crate::session::AdapterSession;

const MAX_EDIT_BYTES: usize = 256 << 10;
const MAX_DETAIL_BYTES: usize = 2000;
const CONTEXT_LOST: &str =
    "the worker could not resume its session, so its context was lost; it was told the earlier prompts and results";
const STREAM_GAPS: &str =
    "a stream from the worker broke and was reopened, so some of what it said or reported may be missing";

pub struct SessionStart {
    pub session: AdapterSession,
    /// None if the session is open already.
    pub setup: Option<Setup>,
    pub reuses_worker: bool,
}

pub struct SessionEnd {
    pub outcome: Result<(), Stop>,
    /// Set if the worker is still running, for an editor's next turn.
    pub reusable: Option<AdapterSession>,
    pub attribution: Option<Attribution>,
}

pub struct SessionRunner<'a> {
    control: &'a mut RunControl,
    attempt: &'a LoadedAttempt,
    session: AdapterSession,
    machine: TurnStateMachine,
    instruction: String,
    /// Passed to the adapter, which has yet to say whether they joined the turn.
    steering: VecDeque<FollowUpRequest>,
    reply: ReplyCollector,
    claims: ClaimCollector,
}

impl<'a> SessionRunner<'a> {
    pub fn new(
        control: &'a mut RunControl,
        attempt: &'a LoadedAttempt,
        start: SessionStart,
        instruction: String,
    ) -> Self {
        let (SessionStart { session, setup, reuses_worker }, plan) = (start, &attempt.plan);
        let config = TurnConfig {
            agent: plan.agent.clone(),
            stall_timeout: plan.config.stall_timeout,
            is_remote: plan.remote.is_some(),
            can_steer: session.capabilities.steer,
            reuses_worker,
        };
        let (machine, reply) =
            (TurnStateMachine::new(config, setup, Instant::now()), ReplyCollector::new(control.recorder.task().spec()));
        let task = control.recorder.task();
        let is_in_place = task.get_workspace_mode(task.attempt()) == WorkspaceMode::InPlace;
        let claims = ClaimCollector::new(is_in_place.then(|| Attribution::new(&plan.launch.directory)));
        Self { control, attempt, session, machine, instruction, steering: VecDeque::new(), reply, claims }
    }

    pub async fn run(mut self) -> SessionEnd {
        // After an error, the adapter or the store may be unusable, so the worker is ended without them.
        if let Err(stop) = self.run_machine().await {
            self.machine.abort(stop, Instant::now());
        }
        self.control.update_approvals(|approvals, _, _| approvals.withdraw_all());
        // A worker that Reeve stopped may have been about to request permission.
        if !self.control.is_stopping() {
            for evaluation in self.machine.take_denied_calls() {
                self.report_unapproved_call(evaluation);
            }
        }
        let Self { control, attempt, session, mut machine, steering, reply, claims, .. } = self;
        let recorder = &mut control.recorder;
        let mut outcome = Ok(());
        for stop in machine.take_stops() {
            outcome = recorder.combine_outcomes(outcome, Err(stop));
        }
        recorder.record_reply(reply.finish(recorder.redactor(), outcome.is_ok()));
        if session.has_gaps() {
            recorder.add_note(STREAM_GAPS.into());
        }
        let reusable = if machine.is_worker_reusable() {
            Some(session)
        } else {
            let stderr = session.shut_down().await;
            if let Err(Stop::Failed(_)) = outcome {
                recorder.note_blocked_write(&attempt.plan, &stderr);
            }
            None
        };
        for follow_up in steering {
            if let Err(failure) = control.queue_follow_up(follow_up).await {
                outcome = Err(failure.into());
            }
        }
        SessionEnd { outcome, reusable, attribution: claims.attribution }
    }

    async fn run_machine(&mut self) -> Result<(), Stop> {
        loop {
            while let Some(effect) = self.machine.poll_effect(Instant::now()) {
                self.perform_effect(effect).await?;
            }
            if self.machine.is_finished() {
                return Ok(());
            }
            let mut inputs = self.machine.take_inputs();
            if inputs.is_empty() {
                tokio::select! {
                    biased;
                    input = self.control.wait_for_input(self.machine.poll_timeout()) => {
                        let signal = self.control.handle_input(input).await?;
                        self.handle_signal(signal).await?;
                        continue;
                    }
                    received = self.session.receive_inputs() => inputs = received,
                }
            }
            let has_exited = matches!(inputs.last(), Some(Input::Exited(_)));
            let outputs = self.session.call_adapter(inputs).await?;
            let crash = has_exited.then(|| self.session.find_crash()).flatten();
            self.machine
                .handle_batch(AdapterBatch { outputs, has_worker: self.session.has_worker(), crash }, Instant::now());
        }
    }

    async fn handle_signal(&mut self, signal: Option<Signal>) -> Result<()> {
        match signal {
            Some(Signal::Stop { stop, force: true }) => self.machine.abort(stop, Instant::now()),
            Some(Signal::Stop { stop, force: false }) => self.machine.shut_down(stop, Instant::now()),
            Some(Signal::Resolved(resolved)) => {
                self.claims.handle_answer(&resolved.id, &resolved.reply);
                self.machine.handle_answer(&resolved.id, resolved.reply);
            }
            Some(Signal::FollowUp(follow_up)) => {
                if self.machine.try_steer(prompt::escape_command(&follow_up.text)) {
                    self.steering.push_back(follow_up);
                } else {
                    self.control.queue_follow_up(follow_up).await?;
                }
            }
            Some(Signal::Environment(_)) | None => self.machine.handle_timeout(Instant::now()),
        }
        Ok(())
    }

    async fn perform_effect(&mut self, effect: TurnEffect) -> Result<(), Stop> {
        let LoadedAttempt { plan, policies, .. } = self.attempt;
        match effect {
            TurnEffect::Record(event) => self.record_event(event).await?,
            TurnEffect::SessionReady { resumed } => self.start_first_turn(resumed).await?,
            TurnEffect::TurnCompleted { reply } => self.finish_turn(reply),
            TurnEffect::RequestPermission { adapter_id, request } => self.request_permission(adapter_id, request).await,
            TurnEffect::AskQuestions { adapter_id, request } => {
                let outcome = self
                    .control
                    .update_approvals(|approvals, history, now| approvals.handle_question(request, history, now));
                self.machine.handle_approval(adapter_id, outcome);
            }
            TurnEffect::EvaluateToolCall(call) => {
                let evaluation =
                    policies.evaluate_actions(EvaluationPhase::Report, PolicyScope::RulesOnly, &call.actions).await;
                self.claims.handle_report(&call, &evaluation);
                self.machine.handle_tool_evaluation(call, evaluation, Instant::now());
            }
            TurnEffect::AdapterFailed(failure) => {
                self.machine.close_session(Some(plan.add_advice(failure)), Instant::now())
            }
            TurnEffect::ReportUnapprovedCall(evaluation) => self.report_unapproved_call(evaluation),
            TurnEffect::WithdrawRequest(id) => self.control.update_approvals(|approvals, _, _| approvals.withdraw(&id)),
            TurnEffect::WithdrawAllRequests => {
                self.control.update_approvals(|approvals, _, _| approvals.withdraw_all())
            }
            TurnEffect::Steered(has_joined) => match self.steering.pop_front() {
                Some(follow_up) if has_joined => drop(follow_up.delivery.send(Delivery::Steered)),
                Some(follow_up) => self.control.queue_follow_up(follow_up).await?,
                None => {}
            },
            TurnEffect::MarkForced => self.control.recorder.mark_forced(),
            TurnEffect::TerminateWorker => self.session.terminate(),
        }
        Ok(())
    }

    async fn record_event(&mut self, mut event: Event) -> Result<()> {
        let recorder = &mut self.control.recorder;
        match &mut event {
            Event::MessageStart => self.reply.end_message(),
            Event::Text { text } => self.reply.push_text(text),
            Event::Usage(usage) => recorder.add_usage(*usage),
            Event::Notice { message, .. } => *message = head(message, MAX_DETAIL_BYTES).into(),
            Event::Tool(call) => {
                self.claims.handle_progress(call);
                call.title = head(&call.title, MAX_DETAIL_BYTES).into();
                call.edits.iter_mut().for_each(limit_edit);
                if let Some(output) = &mut call.output {
                    recorder.note_blocked_write(&self.attempt.plan, output);
                    *output = tail(output, MAX_DETAIL_BYTES).into();
                }
            }
            Event::Session(session) => {
                recorder.set_session(Some(session.clone()));
                recorder.events.push(event);
                // The session must be resumable even if the service dies.
                return recorder.save().await;
            }
            _ => {}
        }
        recorder.events.push(event);
        Ok(())
    }

    async fn start_first_turn(&mut self, is_resumed: bool) -> Result<(), Stop> {
        if self.control.recorder.take_requires_resume() && !is_resumed {
            // Otherwise the next attempt would resume this empty session, and be told nothing of the earlier ones.
            self.control.recorder.set_session(None);
            let message = "the worker's session is lost, and this attempt needs it; continue the task in a new one";
            self.machine.close_session(Some(Code::AgentError.with_message(message)), Instant::now());
            return Ok(());
        }
        if let Some(model) =
            self.control.recorder.task().attempt().session.as_ref().and_then(|session| session.model.clone())
        {
            admit_model(self.control, self.attempt, &model).await?;
        }
        // An editor's content replaces the instruction, and Reeve's own text follows it.
        let recorder = &mut self.control.recorder;
        let mut content = recorder.take_content();
        let task = recorder.task();
        let mut text = prompt::compose_prompt(if content.is_empty() { &self.instruction } else { "" }, task.spec());
        if !is_resumed {
            text += &prompt::summarise_history(task);
            let had_session = |attempt: &Attempt| {
                let ran_remotely = attempt.remote.is_some() && attempt.session.is_some() && attempt.status.has_ended();
                attempt.agent == self.attempt.plan.agent && (ran_remotely || !attempt.ranges.is_empty())
            };
            if task.attempts.iter().any(had_session) {
                recorder.add_note(CONTEXT_LOST.into());
            }
        }
        content.extend((!text.is_empty()).then_some(Content::Text(text)));
        self.machine.start_turn(content, Instant::now());
        Ok(())
    }

    fn finish_turn(&mut self, reply: Option<String>) {
        // A violation that was reported with the end of the turn has aborted it.
        if !self.machine.is_in_turn() {
            return;
        }
        if let Some(reply) = reply {
            self.reply.end_message();
            self.reply.push_text(&reply);
        }
        let follow_up = self.control.recorder.take_follow_up();
        let spec = self.control.recorder.task().spec();
        if follow_up.is_some() {
            self.reply = ReplyCollector::new(spec);
        }
        let instruction =
            follow_up.or_else(|| self.reply.begin_repair().map(|problem| prompt::build_repair_instruction(&problem)));
        self.machine
            .finish_turn(instruction.map(|instruction| prompt::compose_prompt(&instruction, spec)), Instant::now());
    }

    async fn request_permission(&mut self, adapter_id: u32, mut request: PendingRequest) {
        let LoadedAttempt { plan, policies, .. } = self.attempt;
        let evaluation = policies.evaluate_actions(EvaluationPhase::Request, PolicyScope::All, &request.actions).await;
        request.edits.iter_mut().for_each(limit_edit);
        let (call_id, written_paths) = (request.tool_call.clone(), self.claims.list_written_paths(&evaluation));
        let outcome = self
            .control
            .update_approvals(|approvals, history, now| approvals.handle_request(evaluation, request, history, now));
        self.claims.handle_request(call_id, written_paths, &outcome);
        let failure = match &outcome {
            ApprovalOutcome::Replied(Reply::Deny(reason)) if plan.approval == Approval::Deny => Some(
                Code::PolicyDenied.with_message(format!("the worker made a request under approval `deny`: {reason}")),
            ),
            _ => policies.check_health().err(),
        };
        self.machine.handle_approval(adapter_id, outcome);
        if let Some(failure) = failure {
            self.machine.shut_down(failure.into(), Instant::now());
        }
    }

    fn report_unapproved_call(&mut self, evaluation: PolicyEvaluation) {
        let (recorder, decision) = (&mut self.control.recorder, evaluation.decision());
        let mut result = self.attempt.policies.check_health();
        if result.is_ok() && decision == Decision::Deny {
            recorder.add_violations(evaluation.list_objections(decision), Evidence::ToolCall);
            result = check_violations(recorder.task());
        }
        if let Err(failure) = result {
            self.machine.abort(failure.into(), Instant::now());
        }
        for objection in evaluation.list_objections(Decision::Ask) {
            let rule = objection.rule;
            recorder.add_note(format!(
                "without asking, the worker did what the rule `{rule}` asks about, or may have; see the decision log"
            ));
        }
        if !evaluation.all_abstain() {
            recorder.record_decision(evaluation, decision, Decider::Policy);
        }
    }
}

fn limit_edit(Edit { old_text, new_text, .. }: &mut Edit) {
    if old_text.as_ref().map_or_default(String::len) + new_text.len() > MAX_EDIT_BYTES {
        (*old_text, *new_text) = (None, "[this edit is too large to show]".into());
    }
}
