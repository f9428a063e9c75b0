use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use proptest::prelude::*;
use proptest::sample::select;
use reeve_model::session::Reply;
use reeve_model::*;

use super::broker::MAX_PENDING;
use super::*;

const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);

struct Simulation {
    broker: ApprovalBroker,
    history: ApprovalHistory,
    now: Instant,
    evaluation_count: u64,
}

impl Simulation {
    fn new(is_unattended: bool) -> Self {
        let config = ApprovalConfig { is_unattended, answer_timeout: ANSWER_TIMEOUT, ..ApprovalConfig::default() };
        Self {
            broker: ApprovalBroker::new(config),
            history: ApprovalHistory::default(),
            now: Instant::now(),
            evaluation_count: 0,
        }
    }

    fn request(&mut self, command: &str, layer: Layer, decision: Decision) -> ApprovalOutcome {
        let words = command.split(' ').map(String::from).collect();
        let subject =
            Subject::Action(Part::Command(SimpleCommand { text: command.into(), words, ..SimpleCommand::default() }));
        let identity = PolicyIdentity { policy: "rules".into(), digest: String::new(), layer, role: Role::Binding };
        let results = vec![PolicyResult {
            identity,
            verdict: Verdict { decision, rule: "rule".into(), reason: "reason".into() },
        }];
        self.evaluation_count += 1;
        let findings = vec![SubjectResults { subject, results }];
        let evaluation = PolicyEvaluation { number: self.evaluation_count, phase: EvaluationPhase::Request, findings };
        self.broker.handle_request(evaluation, PendingRequest::default(), &mut self.history, self.now)
    }

    fn answer(&mut self, id: &str, answer: Answer, caller: Caller) -> Result<Reply, AnswerError> {
        self.broker.handle_answer(id, answer, caller, &mut self.history)
    }

    fn drain_effects(&mut self) -> Vec<ApprovalEffect> {
        std::iter::from_fn(|| self.broker.poll_effect()).collect()
    }
}

fn pending(id: &str) -> ApprovalOutcome {
    ApprovalOutcome::Pending(id.into())
}

#[test]
fn first_answer_wins() {
    let mut simulation = Simulation::new(false);
    assert_eq!(simulation.request("git push", Layer::User, Decision::Ask), pending("r1"));
    assert_eq!(simulation.answer("r1", Answer::Allow, Caller::Agent), Ok(Reply::Allow));
    assert_eq!(simulation.answer("r1", Answer::Deny(None), Caller::User), Err(AnswerError::NotPending));
}

#[test]
fn allowed_prefix_covers_later_asks_except_the_organisations() {
    let mut simulation = Simulation::new(false);
    simulation.request("cargo test a", Layer::User, Decision::Ask);
    simulation.answer("r1", Answer::AllowPrefix, Caller::User).unwrap();
    assert_eq!(simulation.request("cargo test b", Layer::User, Decision::Ask), ApprovalOutcome::Replied(Reply::Allow));
    assert_eq!(simulation.request("cargo publish", Layer::User, Decision::Ask), pending("r2"));
    assert_eq!(simulation.request("cargo test b", Layer::Organisation, Decision::Ask), pending("r3"));
}

#[test]
fn request_expires_at_answer_timeout() {
    let mut simulation = Simulation::new(false);
    simulation.request("git push", Layer::User, Decision::Ask);
    let deadline = simulation.now + ANSWER_TIMEOUT;
    assert_eq!(simulation.broker.poll_timeout(), Some(deadline));
    assert_eq!(simulation.broker.check_expired(deadline - Duration::from_millis(1)), None);
    assert_eq!(simulation.broker.check_expired(deadline).unwrap().code, Code::Unanswered);
}

#[test]
fn unattended_ask_is_refused_and_fails_the_attempt() {
    let mut simulation = Simulation::new(true);
    std::assert_matches!(
        simulation.request("git push", Layer::User, Decision::Ask),
        ApprovalOutcome::Replied(Reply::Deny(_))
    );
    assert_eq!(simulation.broker.take_approval_needed().unwrap().code, Code::ApprovalNeeded);
}

#[test]
fn request_over_pending_limit_is_refused() {
    let mut simulation = Simulation::new(false);
    for number in 1..=MAX_PENDING {
        assert_eq!(simulation.request("git push", Layer::User, Decision::Ask), pending(&format!("r{number}")));
    }
    std::assert_matches!(
        simulation.request("git push", Layer::User, Decision::Ask),
        ApprovalOutcome::Replied(Reply::Deny(_))
    );
}

#[derive(Clone, Debug)]
enum Step {
    Request(&'static str, Layer, Decision),
    Answer(u32, Answer, Caller),
    Withdraw(u32),
    Advance(u64),
    Close,
}

fn any_step() -> impl Strategy<Value = Step> {
    let command = select(vec!["git push", "git push -f", "make"]);
    let decision = select(vec![Decision::Allow, Decision::Ask, Decision::Ask, Decision::Deny]);
    let answer = select(vec![Answer::Allow, Answer::AllowPrefix, Answer::Deny(None), Answer::Text(vec!["yes".into()])]);
    prop_oneof![
        8 => (command, select(vec![Layer::User, Layer::Organisation]), decision).prop_map(|(c, l, d)| Step::Request(c, l, d)),
        8 => (1..6u32, answer, select(vec![Caller::User, Caller::Agent])).prop_map(|(n, a, c)| Step::Answer(n, a, c)),
        2 => (1..6u32).prop_map(Step::Withdraw),
        2 => (0..50u64).prop_map(Step::Advance),
        1 => Just(Step::Close),
    ]
}

proptest! {
    #[test]
    fn each_request_is_decided_once_and_never_beyond_its_policies(is_unattended: bool, steps in prop::collection::vec(any_step(), 0..30)) {
        let mut simulation = Simulation::new(is_unattended);
        let (mut open_ids, mut decided) = (BTreeSet::new(), Vec::new());
        for step in steps.into_iter().chain([Step::Close]) {
            match step {
                Step::Request(command, layer, decision) => drop(simulation.request(command, layer, decision)),
                Step::Answer(number, answer, caller) => drop(simulation.answer(&format!("r{number}"), answer, caller)),
                Step::Withdraw(number) => simulation.broker.withdraw(&format!("r{number}")),
                Step::Advance(seconds) => simulation.now += Duration::from_secs(seconds),
                Step::Close => simulation.broker.close(),
            }
            for effect in simulation.drain_effects() {
                match effect {
                    ApprovalEffect::Opened(request) => {
                        prop_assert!(!is_unattended && !simulation.broker.is_closed() && open_ids.insert(request.id));
                    }
                    ApprovalEffect::Closed { id, .. } => prop_assert!(open_ids.remove(&id)),
                    ApprovalEffect::Decided { evaluation, decision, by } => {
                        let may_allow = match evaluation.decision() {
                            Decision::Ask if evaluation.needs_person() => by == Decider::User,
                            Decision::Ask => matches!(by, Decider::User | Decider::Agent | Decider::EarlierAnswer),
                            by_policy => by_policy == Decision::Allow,
                        };
                        prop_assert!(decision == Decision::Deny || may_allow);
                        decided.push(evaluation.number);
                    }
                    ApprovalEffect::Refused(_) | ApprovalEffect::Note(_) => {}
                }
            }
            let timeout = simulation.broker.poll_timeout();
            prop_assert_eq!(timeout.is_some(), !open_ids.is_empty());
            prop_assert!(timeout.is_none_or(|timeout| timeout <= simulation.now + ANSWER_TIMEOUT));
        }
        decided.sort();
        prop_assert_eq!(decided, Vec::from_iter(1..=simulation.evaluation_count));
    }
}
