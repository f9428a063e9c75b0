//! The phases of a session with a worker, from its start until its process tree has ended or is kept for reuse.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use reeve_model::session::{Input, Output, Reply, Setup};
use reeve_model::{Action, Code, Content, Event, Failure, PendingRequest, PolicyEvaluation, Stop, ToolCall};

use super::unapproved::UnapprovedCallTracker;
use crate::runner::approval::ApprovalOutcome;
use crate::runner::timeout::add_timeout;

/// For a cancelled turn to end, and again for the adapter to close its session.
pub const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);
/// For the worker to exit once its input is closed. Its last text is still read meanwhile.
const EXIT_TIMEOUT: Duration = Duration::from_millis(300);
/// For the last text of a worker that will be reused.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(50);

pub struct TurnConfig {
    pub agent: String,
    pub stall_timeout: Duration,
    pub is_remote: bool,
    pub can_steer: bool,
    /// After a completed turn, the worker is kept for an editor's next one.
    pub reuses_worker: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Opening,
    Turn,
    Cancelling,
    /// Replaces `Closing` for a worker that will be reused.
    Draining,
    /// Final: the worker is kept.
    Idle,
    Closing,
    /// Final once the worker has exited.
    Terminating,
}

/// The result of one call of the adapter.
pub struct AdapterBatch {
    pub outputs: Vec<Output>,
    pub has_worker: bool,
    /// Set if the call reported the worker's exit, and the adapter started no other.
    pub crash: Option<Failure>,
}

/// What the caller must do. Some effects name the method that takes their result.
#[derive(Debug)]
pub enum TurnEffect {
    Record(Event),
    /// [`TurnStateMachine::start_turn`] or [`TurnStateMachine::close_session`].
    SessionReady {
        resumed: bool,
    },
    /// [`TurnStateMachine::finish_turn`].
    TurnCompleted {
        reply: Option<String>,
    },
    /// [`TurnStateMachine::handle_approval`].
    RequestPermission {
        adapter_id: u32,
        request: PendingRequest,
    },
    /// [`TurnStateMachine::handle_approval`].
    AskQuestions {
        adapter_id: u32,
        request: PendingRequest,
    },
    /// [`TurnStateMachine::handle_tool_evaluation`].
    EvaluateToolCall(ToolCall),
    /// [`TurnStateMachine::close_session`].
    AdapterFailed(Failure),
    /// A tool call ran without permission.
    ReportUnapprovedCall(PolicyEvaluation),
    WithdrawRequest(String),
    WithdrawAllRequests,
    /// Whether the oldest unanswered steering text joined the turn.
    Steered(bool),
    /// The worker did not end its cancelled turn in time.
    MarkForced,
    TerminateWorker,
}

/// It does no I/O and reads no clock. The caller repeats these steps until [`Self::is_finished`]:
///
/// 1. Perform each effect from [`Self::poll_effect`].
/// 2. Pass [`Self::take_inputs`] to the adapter. If there are none, wait for the worker, a command or
///    [`Self::poll_timeout`].
/// 3. Report what happened with a `handle_*` method.
pub struct TurnStateMachine {
    config: TurnConfig,
    phase: Phase,
    /// When the worker counts as stalled, or the phase times out.
    deadline: Instant,
    has_worker: bool,
    stops: Vec<Stop>,
    /// The adapter's id for each pending request.
    adapter_ids: HashMap<String, u32>,
    unapproved_calls: UnapprovedCallTracker,
    inputs: Vec<Input>,
    /// Each is processed only once the effects of the previous one have been performed.
    outputs: VecDeque<Output>,
    /// To be processed after `outputs`, with whether the session was active when the worker exited.
    crash: Option<(Failure, bool)>,
    effects: VecDeque<TurnEffect>,
}

impl TurnStateMachine {
    /// Without `setup`, the session is open already.
    pub fn new(config: TurnConfig, setup: Option<Setup>, now: Instant) -> Self {
        Self {
            phase: Phase::Opening,
            deadline: add_timeout(now, config.stall_timeout),
            has_worker: setup.is_none(),
            stops: Vec::new(),
            adapter_ids: HashMap::new(),
            unapproved_calls: UnapprovedCallTracker::default(),
            effects: setup.is_none().then_some(TurnEffect::SessionReady { resumed: true }).into_iter().collect(),
            inputs: setup.map(|setup| Input::Start(setup.into())).into_iter().collect(),
            outputs: VecDeque::new(),
            crash: None,
            config,
        }
    }

    pub fn is_finished(&self) -> bool {
        self.is_worker_reusable() || self.phase == Phase::Terminating && !self.has_worker
    }

    pub fn is_worker_reusable(&self) -> bool {
        self.phase == Phase::Idle
    }

    pub fn is_in_turn(&self) -> bool {
        self.phase == Phase::Turn
    }

    /// Every reason why the session did not complete, in order.
    pub fn take_stops(&mut self) -> Vec<Stop> {
        std::mem::take(&mut self.stops)
    }

    /// The denied tool calls that are still in their grace period.
    pub fn take_denied_calls(&mut self) -> Vec<PolicyEvaluation> {
        self.unapproved_calls.take_denied()
    }

    pub fn take_inputs(&mut self) -> Vec<Input> {
        std::mem::take(&mut self.inputs)
    }

    pub fn poll_effect(&mut self, now: Instant) -> Option<TurnEffect> {
        while self.effects.is_empty() {
            match self.outputs.pop_front() {
                Some(output) => self.process_output(output, now),
                None => match self.crash.take()? {
                    (crash, true) => self.abort(crash.into(), now),
                    (_, false) => self.enter_phase(Phase::Terminating, now),
                },
            }
        }
        self.effects.pop_front()
    }

    /// A worker that waits for an answer is not stalled.
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.unapproved_calls
            .poll_timeout()
            .into_iter()
            .chain(self.adapter_ids.is_empty().then_some(self.deadline))
            .min()
    }

    /// It may be called early.
    pub fn handle_timeout(&mut self, now: Instant) {
        self.effects.extend(self.unapproved_calls.take_expired(now).into_iter().map(TurnEffect::ReportUnapprovedCall));
        if !self.adapter_ids.is_empty() || now < self.deadline {
            return;
        }
        match self.phase {
            Phase::Opening | Phase::Turn => {
                let (agent, timeout) = (&self.config.agent, humantime::format_duration(self.config.stall_timeout));
                let message =
                    format!("`{agent}` sent nothing for {timeout}; continue the task, or raise `stall_timeout`");
                self.shut_down(Code::Stalled.with_message(message).into(), now);
            }
            Phase::Draining | Phase::Idle => self.enter_phase(Phase::Idle, now),
            Phase::Cancelling => {
                self.effects.push_back(TurnEffect::MarkForced);
                self.enter_phase(Phase::Terminating, now);
            }
            Phase::Closing | Phase::Terminating => self.enter_phase(Phase::Terminating, now),
        }
    }

    pub fn handle_batch(&mut self, AdapterBatch { outputs, has_worker, crash }: AdapterBatch, now: Instant) {
        if self.is_active() {
            self.deadline = add_timeout(now, self.config.stall_timeout);
        }
        // Some protocols complete a turn by exiting, and start a new worker for the next.
        let has_progressed =
            outputs.iter().any(|output| matches!(output, Output::TurnCompleted { .. } | Output::Ready { .. }));
        self.crash = crash.filter(|_| !has_progressed).map(|crash| (crash, self.is_active()));
        self.has_worker = has_worker;
        self.outputs = outputs.into();
    }

    pub fn handle_approval(&mut self, adapter_id: u32, outcome: ApprovalOutcome) {
        match outcome {
            ApprovalOutcome::Replied(reply) => self.inputs.push(Input::Answer { request: adapter_id, reply }),
            ApprovalOutcome::Pending(id) => drop(self.adapter_ids.insert(id, adapter_id)),
        }
    }

    pub fn handle_answer(&mut self, id: &str, reply: Reply) {
        self.inputs.extend(self.adapter_ids.remove(id).map(|request| Input::Answer { request, reply }));
    }

    pub fn handle_tool_evaluation(&mut self, call: ToolCall, evaluation: PolicyEvaluation, now: Instant) {
        self.report_tool_call(call, Some(evaluation), now);
    }

    /// False if `text` cannot join a running turn. Otherwise a [`TurnEffect::Steered`] may follow.
    pub fn try_steer(&mut self, text: String) -> bool {
        let can_steer = self.is_in_turn() && self.config.can_steer;
        self.inputs.extend(can_steer.then_some(Input::Steer(text)));
        can_steer
    }

    pub fn start_turn(&mut self, content: Vec<Content>, now: Instant) {
        self.effects.push_back(TurnEffect::Record(Event::MessageStart));
        self.inputs.push(Input::Prompt(content));
        self.enter_phase(Phase::Turn, now);
    }

    /// Starts a further turn with `next_prompt`, or else ends the session.
    pub fn finish_turn(&mut self, next_prompt: Option<String>, now: Instant) {
        match next_prompt {
            Some(text) => self.start_turn(vec![Content::Text(text)], now),
            None if self.config.reuses_worker && self.has_worker => self.enter_phase(Phase::Draining, now),
            None => self.close_session(None, now),
        }
    }

    /// `failure` counts only if there is no earlier reason to stop.
    pub fn close_session(&mut self, failure: Option<Failure>, now: Instant) {
        if matches!(self.phase, Phase::Opening | Phase::Turn | Phase::Cancelling | Phase::Draining) {
            self.stops.extend(failure.filter(|_| self.stops.is_empty()).map(Stop::Failed));
            self.enter_phase(if self.has_worker { Phase::Closing } else { Phase::Terminating }, now);
        }
    }

    /// Stops gracefully, so that the agent keeps its session for a later attempt.
    pub fn shut_down(&mut self, stop: Stop, now: Instant) {
        self.stops.push(stop);
        match self.phase {
            Phase::Opening => self.enter_phase(Phase::Terminating, now),
            Phase::Turn => self.enter_phase(Phase::Cancelling, now),
            Phase::Draining | Phase::Idle => self.enter_phase(Phase::Closing, now),
            Phase::Cancelling | Phase::Closing | Phase::Terminating => {}
        }
    }

    /// Stops at once.
    pub fn abort(&mut self, stop: Stop, now: Instant) {
        self.stops.push(stop);
        // Closing the connection may not stop a remote worker.
        if self.is_in_turn() && self.config.is_remote && self.has_worker {
            self.inputs.push(Input::Cancel);
        }
        self.enter_phase(Phase::Terminating, now);
    }

    fn is_active(&self) -> bool {
        matches!(self.phase, Phase::Opening | Phase::Turn)
    }

    fn enter_phase(&mut self, phase: Phase, now: Instant) {
        self.phase = phase;
        let timeout = match phase {
            Phase::Opening | Phase::Turn => self.config.stall_timeout,
            Phase::Draining => DRAIN_TIMEOUT,
            _ => SHUTDOWN_TIMEOUT,
        };
        self.deadline = add_timeout(now, timeout);
        if phase != Phase::Turn {
            self.withdraw_requests();
        }
        match phase {
            Phase::Cancelling => self.inputs.push(Input::Cancel),
            Phase::Closing => self.inputs.push(Input::Close),
            Phase::Terminating => self.effects.push_back(TurnEffect::TerminateWorker),
            Phase::Opening | Phase::Turn | Phase::Draining | Phase::Idle => {}
        }
    }

    fn withdraw_requests(&mut self) {
        self.adapter_ids.clear();
        self.effects.push_back(TurnEffect::WithdrawAllRequests);
    }

    fn process_output(&mut self, output: Output, now: Instant) {
        let effect = match output {
            // While it stops, an agent reports as failed the calls for which it could not request permission.
            Output::Event(Event::Tool(call)) if self.stops.is_empty() && self.unapproved_calls.is_unapproved(&call) => {
                if !self.unapproved_calls.needs_evaluation(&call) {
                    return self.report_tool_call(call, None, now);
                }
                TurnEffect::EvaluateToolCall(call)
            }
            Output::Event(event) => TurnEffect::Record(event),
            Output::Ready { resumed } if self.phase == Phase::Opening => TurnEffect::SessionReady { resumed },
            Output::Permission { request: adapter_id, title, tool_call, mut actions, edits } => {
                self.unapproved_calls.handle_request(tool_call.clone(), &actions);
                if !self.is_active() {
                    return self
                        .handle_approval(adapter_id, ApprovalOutcome::Replied(Reply::Deny("the task is over".into())));
                }
                if actions.is_empty() {
                    actions.push(Action::Unknown { description: title.clone() });
                }
                let request = PendingRequest { title, tool_call, actions, edits, ..PendingRequest::default() };
                TurnEffect::RequestPermission { adapter_id, request }
            }
            Output::Questions { request: adapter_id, title, questions } => {
                if !self.is_active() {
                    return self
                        .handle_approval(adapter_id, ApprovalOutcome::Replied(Reply::Deny("the task is over".into())));
                }
                TurnEffect::AskQuestions {
                    adapter_id,
                    request: PendingRequest { title, questions, ..PendingRequest::default() },
                }
            }
            Output::Withdraw(adapter_id) => {
                let withdrawn = self.adapter_ids.extract_if(|_, id| *id == adapter_id);
                return self.effects.extend(withdrawn.map(|(id, _)| TurnEffect::WithdrawRequest(id)));
            }
            Output::Steered(has_joined) => TurnEffect::Steered(has_joined),
            Output::TurnCompleted { reply } if self.is_in_turn() => {
                self.withdraw_requests();
                self.effects
                    .extend(self.unapproved_calls.take_denied().into_iter().map(TurnEffect::ReportUnapprovedCall));
                TurnEffect::TurnCompleted { reply }
            }
            Output::TurnCompleted { .. } | Output::TurnCancelled => {
                let failure = Code::AgentError.with_message("the worker cancelled its own turn; continue the task");
                return self.close_session(Some(failure), now);
            }
            Output::Failed(failure) => TurnEffect::AdapterFailed(failure),
            Output::CloseInput if self.phase == Phase::Closing => {
                self.deadline = now + EXIT_TIMEOUT;
                return;
            }
            _ => return,
        };
        self.effects.push_back(effect);
    }

    fn report_tool_call(&mut self, call: ToolCall, evaluation: Option<PolicyEvaluation>, now: Instant) {
        self.effects
            .extend(self.unapproved_calls.handle_report(&call, evaluation, now).map(TurnEffect::ReportUnapprovedCall));
        self.effects.push_back(TurnEffect::Record(Event::Tool(call)));
    }
}
