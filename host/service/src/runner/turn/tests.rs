use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use proptest::prelude::*;
use proptest::sample::select;
use reeve_model::session::{Input, Output, Reply, Setup};
use reeve_model::*;

use super::machine::SHUTDOWN_TIMEOUT;
use super::unapproved::REQUEST_GRACE_PERIOD;
use super::*;
use crate::runner::approval::ApprovalOutcome;

const STALL_TIMEOUT: Duration = Duration::from_secs(600);

/// Plays the session runner, in simulated time. Every request is asked, and every reported tool call is denied.
struct Simulation {
    machine: TurnStateMachine,
    now: Instant,
    has_worker: bool,
    /// The names of the inputs that the adapter was given.
    sent: Vec<&'static str>,
    pending: BTreeSet<String>,
    request_count: u32,
    is_turn_completed: bool,
    is_terminated: bool,
    is_forced: bool,
}

impl Simulation {
    fn new(is_remote: bool, reuses_worker: bool) -> Self {
        let config = TurnConfig {
            agent: "agent".into(),
            stall_timeout: STALL_TIMEOUT,
            is_remote,
            can_steer: true,
            reuses_worker,
        };
        let now = Instant::now();
        let mut simulation = Self {
            machine: TurnStateMachine::new(config, Some(Setup::default()), now),
            now,
            has_worker: true,
            sent: Vec::new(),
            pending: BTreeSet::new(),
            request_count: 0,
            is_turn_completed: false,
            is_terminated: false,
            is_forced: false,
        };
        simulation.receive(Vec::new());
        simulation
    }

    fn in_turn() -> Self {
        let mut simulation = Self::new(false, false);
        simulation.receive(vec![Output::Ready { resumed: false }]);
        simulation
    }

    fn receive(&mut self, outputs: Vec<Output>) {
        self.machine.handle_batch(AdapterBatch { outputs, has_worker: self.has_worker, crash: None }, self.now);
        self.perform_effects();
    }

    fn exit_worker(&mut self) {
        self.has_worker = false;
        let crash = Some(Code::Crashed.with_message("exited"));
        self.machine.handle_batch(AdapterBatch { outputs: Vec::new(), has_worker: false, crash }, self.now);
        self.perform_effects();
    }

    fn stop(&mut self, force: bool) {
        if force {
            self.machine.abort(Stop::Cancelled, self.now)
        } else {
            self.machine.shut_down(Stop::Cancelled, self.now)
        }
        self.perform_effects();
    }

    fn advance_time(&mut self, duration: Duration) {
        let end = self.now + duration;
        while let Some(timeout) = self.machine.poll_timeout().filter(|&timeout| timeout <= end && !self.is_over()) {
            self.now = self.now.max(timeout);
            self.machine.handle_timeout(self.now);
            self.perform_effects();
        }
        self.now = end;
    }

    fn is_over(&self) -> bool {
        self.is_terminated || self.machine.is_finished()
    }

    fn perform_effects(&mut self) {
        while let Some(effect) = self.machine.poll_effect(self.now) {
            match effect {
                TurnEffect::SessionReady { .. } => self.machine.start_turn(Vec::new(), self.now),
                TurnEffect::TurnCompleted { .. } if self.machine.is_in_turn() => {
                    self.is_turn_completed = true;
                    self.machine.finish_turn(None, self.now);
                }
                TurnEffect::RequestPermission { adapter_id, .. } | TurnEffect::AskQuestions { adapter_id, .. } => {
                    self.pending.insert(adapter_id.to_string());
                    self.machine.handle_approval(adapter_id, ApprovalOutcome::Pending(adapter_id.to_string()));
                }
                TurnEffect::EvaluateToolCall(call) => {
                    self.machine.handle_tool_evaluation(call, create_denial(), self.now)
                }
                TurnEffect::AdapterFailed(failure) => self.machine.close_session(Some(failure), self.now),
                TurnEffect::ReportUnapprovedCall(_) => {
                    self.machine.abort(Code::PolicyViolation.with_message("").into(), self.now)
                }
                TurnEffect::WithdrawRequest(id) => assert!(self.pending.remove(&id)),
                TurnEffect::WithdrawAllRequests => self.pending.clear(),
                TurnEffect::MarkForced => self.is_forced = true,
                TurnEffect::TerminateWorker => self.is_terminated = true,
                TurnEffect::Record(_) | TurnEffect::Steered(_) | TurnEffect::TurnCompleted { .. } => {}
            }
        }
        self.sent.extend(self.machine.take_inputs().iter().map(|input| match input {
            Input::Start(_) => "start",
            Input::Prompt(_) => "prompt",
            Input::Steer(_) => "steer",
            Input::Answer { .. } => "answer",
            Input::Cancel => "cancel",
            Input::Close => "close",
            _ => unreachable!("only the transport gives other inputs"),
        }));
    }

    fn request_permission(&mut self) -> Output {
        self.request_count += 1;
        let (title, tool_call) = (String::new(), Some("call".into()));
        Output::Permission { request: self.request_count, title, tool_call, actions: list_actions(), edits: Vec::new() }
    }

    fn take_failure_codes(&mut self) -> Vec<Option<Code>> {
        let get_code = |stop| if let Stop::Failed(failure) = stop { Some(failure.code) } else { None };
        self.machine.take_stops().into_iter().map(get_code).collect()
    }
}

fn list_actions() -> Vec<Action> {
    vec![Action::Fetch { url: "https://example.org".into() }]
}

fn report_call(status: Progress) -> Output {
    let (id, title) = ("call".into(), String::new());
    Output::Event(Event::Tool(ToolCall { id, title, status, actions: list_actions(), edits: Vec::new(), output: None }))
}

fn create_denial() -> PolicyEvaluation {
    let identity =
        PolicyIdentity { policy: "rules".into(), digest: String::new(), layer: Layer::User, role: Role::Binding };
    let verdict = Verdict { decision: Decision::Deny, rule: String::new(), reason: String::new() };
    let subject = Subject::Action(Part::Unknown { description: String::new() });
    let findings = vec![SubjectResults { subject, results: vec![PolicyResult { identity, verdict }] }];
    PolicyEvaluation { number: 1, phase: EvaluationPhase::Report, findings }
}

#[test]
fn completed_turn_closes_session() {
    let mut simulation = Simulation::in_turn();
    simulation.receive(vec![Output::TurnCompleted { reply: None }]);
    simulation.exit_worker();
    assert!(simulation.machine.is_finished());
    assert_eq!((simulation.take_failure_codes(), simulation.sent), (vec![], vec!["start", "prompt", "close"]));
}

#[test]
fn reused_worker_is_not_closed() {
    let mut simulation = Simulation::new(false, true);
    simulation.receive(vec![Output::Ready { resumed: false }, Output::TurnCompleted { reply: None }]);
    simulation.advance_time(SHUTDOWN_TIMEOUT);
    assert!(simulation.machine.is_worker_reusable() && !simulation.is_terminated);
    assert_eq!(simulation.sent, ["start", "prompt"]);
}

#[test]
fn exit_during_turn_is_a_crash() {
    let mut simulation = Simulation::in_turn();
    simulation.exit_worker();
    assert_eq!(simulation.take_failure_codes(), [Some(Code::Crashed)]);
}

#[test]
fn silent_worker_is_cancelled_then_forced() {
    let mut simulation = Simulation::in_turn();
    simulation.advance_time(STALL_TIMEOUT);
    assert_eq!((simulation.sent.last(), simulation.is_terminated), (Some(&"cancel"), false));
    simulation.advance_time(SHUTDOWN_TIMEOUT);
    assert!(simulation.is_forced && simulation.is_terminated);
    assert_eq!(simulation.take_failure_codes(), [Some(Code::Stalled)]);
}

#[test]
fn pending_request_suspends_stall_timeout() {
    let mut simulation = Simulation::in_turn();
    let request = simulation.request_permission();
    simulation.receive(vec![request]);
    simulation.advance_time(STALL_TIMEOUT * 3);
    assert!(simulation.machine.is_in_turn());
}

#[test]
fn abort_cancels_only_a_remote_turn() {
    for is_remote in [false, true] {
        let mut simulation = Simulation::new(is_remote, false);
        simulation.receive(vec![Output::Ready { resumed: false }]);
        simulation.stop(true);
        assert_eq!((simulation.sent.contains(&"cancel"), simulation.is_terminated), (is_remote, true));
    }
}

#[test]
fn denied_running_call_is_a_violation_unless_requested_in_time() {
    for is_requested in [false, true] {
        let mut simulation = Simulation::in_turn();
        simulation.receive(vec![report_call(Progress::Running)]);
        simulation.advance_time(REQUEST_GRACE_PERIOD / 2);
        let request = simulation.request_permission();
        simulation.receive(Vec::from_iter(is_requested.then_some(request)));
        simulation.advance_time(REQUEST_GRACE_PERIOD);
        assert_eq!(
            simulation.take_failure_codes(),
            Vec::from_iter((!is_requested).then_some(Some(Code::PolicyViolation)))
        );
    }
}

#[test]
fn turn_cannot_complete_over_denied_running_call() {
    let mut simulation = Simulation::in_turn();
    simulation.receive(vec![report_call(Progress::Running), Output::TurnCompleted { reply: None }]);
    assert_eq!(simulation.take_failure_codes(), [Some(Code::PolicyViolation)]);
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Ready,
    Complete,
    CancelTurn,
    Fail,
    CloseInput,
    Permission,
    Question,
    Withdraw,
    Tool(Progress),
    Answer,
    Steer,
    Stop { force: bool },
    Exit,
    Advance(Duration),
}

fn any_step() -> impl Strategy<Value = Step> {
    use Step::*;
    let ordinary = vec![
        Ready,
        Ready,
        Complete,
        CloseInput,
        Permission,
        Question,
        Withdraw,
        Answer,
        Steer,
        Tool(Progress::Running),
    ];
    let ending = vec![CancelTurn, Fail, Tool(Progress::Completed), Stop { force: false }, Stop { force: true }, Exit];
    let durations = vec![Duration::from_millis(100), SHUTDOWN_TIMEOUT, STALL_TIMEOUT];
    prop_oneof![6 => select(ordinary), 1 => select(ending), 2 => select(durations).prop_map(Advance)]
}

proptest! {
    #[test]
    fn any_session_keeps_its_invariants_and_stops_in_bounded_time(
        is_remote: bool, reuses_worker: bool, steps in prop::collection::vec(any_step(), 0..25),
    ) {
        let (mut simulation, mut stopped_at) = (Simulation::new(is_remote, reuses_worker), None);
        for step in steps {
            if simulation.machine.is_finished() {
                break;
            }
            let output = match step {
                Step::Ready => Some(Output::Ready { resumed: false }),
                Step::Complete => Some(Output::TurnCompleted { reply: None }),
                Step::CancelTurn => Some(Output::TurnCancelled),
                Step::Fail => Some(Output::Failed(Code::Quota.with_message(""))),
                Step::CloseInput => Some(Output::CloseInput),
                Step::Permission => Some(simulation.request_permission()),
                Step::Question => Some(Output::Questions { request: 0, title: String::new(), questions: Vec::new() }),
                Step::Withdraw => Some(Output::Withdraw(simulation.request_count)),
                Step::Tool(status) => Some(report_call(status)),
                _ => None,
            };
            match (step, output) {
                (_, Some(output)) => simulation.receive(vec![output]),
                (Step::Answer, _) if let Some(id) = simulation.pending.pop_first() => {
                    simulation.machine.handle_answer(&id, Reply::Allow);
                    simulation.receive(Vec::new());
                }
                (Step::Steer, _) if simulation.machine.try_steer(String::new()) => simulation.receive(Vec::new()),
                (Step::Stop { force }, _) => {
                    simulation.stop(force);
                    stopped_at.get_or_insert(simulation.sent.len());
                }
                (Step::Exit, _) => simulation.exit_worker(),
                (Step::Advance(duration), _) => simulation.advance_time(duration),
                _ => {}
            }
            // It can always make progress: by a timeout, or by an answer.
            prop_assert!(simulation.machine.poll_timeout().is_some() || !simulation.pending.is_empty());
            prop_assert!(stopped_at.is_none() || simulation.pending.is_empty());
        }
        let was_finished = simulation.machine.is_finished();
        if !was_finished {
            simulation.stop(false);
            simulation.advance_time(SHUTDOWN_TIMEOUT * 2);
            prop_assert!(simulation.is_terminated);
        }
        let count_sent = |name| simulation.sent.iter().filter(|sent| **sent == name).count();
        prop_assert!(["start", "prompt", "cancel", "close"].into_iter().all(|name| count_sent(name) <= 1));
        let after_stop = &simulation.sent[stopped_at.unwrap_or(simulation.sent.len())..];
        prop_assert!(!after_stop.contains(&"prompt") && !after_stop.contains(&"steer"));
        // A session succeeds only by a completed turn, and only then is its worker kept.
        let is_success = simulation.machine.take_stops().is_empty();
        prop_assert!(!is_success || was_finished && simulation.is_turn_completed && stopped_at.is_none());
        prop_assert!(!simulation.machine.is_worker_reusable() || is_success && reuses_worker && !simulation.is_terminated);
    }
}
