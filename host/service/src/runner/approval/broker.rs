//! Decides a request: at once if the policies settle it, or else by the first answer. It does no I/O and reads no clock.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use reeve_model::session::Reply;
use reeve_model::text::head;
use reeve_model::{
    Answer, Approval, ApprovalHistory, Caller, Code, Decider, Decision, EvaluationPhase, Failure, Objection, Part,
    PendingRequest, PolicyEvaluation, Role, SecretRedactor, Subject,
};

use super::remedy::{describe_remedy, get_command_prefix};
use crate::runner::timeout::add_timeout;

pub const MAX_PENDING: usize = 64;
/// Of a request's JSON. Nobody can review more, and a truncated request must not be approved.
const MAX_REQUEST_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct ApprovalConfig {
    pub mode: Approval,
    pub is_unattended: bool,
    pub answer_timeout: Duration,
    /// The file that a remedy names.
    pub config_path: PathBuf,
    pub redactor: SecretRedactor,
}

#[derive(Debug, PartialEq)]
pub enum ApprovalOutcome {
    Replied(Reply),
    /// The request's id. The reply comes from [`ApprovalBroker::handle_answer`].
    Pending(String),
}

#[derive(Debug, PartialEq)]
pub enum ApprovalEffect {
    Opened(PendingRequest),
    /// `granted` is None if the request was withdrawn.
    Closed {
        id: String,
        granted: Option<bool>,
    },
    Decided {
        evaluation: PolicyEvaluation,
        decision: Decision,
        by: Decider,
    },
    Refused(Objection),
    Note(String),
}

#[derive(Debug, PartialEq)]
pub enum AnswerError {
    NotPending,
    Invalid(String),
}

struct PendingApproval {
    request: PendingRequest,
    expires_at: Instant,
    /// None for questions.
    evaluation: Option<PolicyEvaluation>,
}

/// After each call that takes `&mut self`, the caller drains [`Self::poll_effect`].
#[derive(Default)]
pub struct ApprovalBroker {
    config: ApprovalConfig,
    /// Oldest first.
    pending: Vec<PendingApproval>,
    is_closed: bool,
    /// For the first request that was refused only because the attempt is unattended.
    approval_needed: Option<Failure>,
    effects: VecDeque<ApprovalEffect>,
}

impl ApprovalBroker {
    pub fn new(config: ApprovalConfig) -> Self {
        Self { config, ..Self::default() }
    }

    pub fn handle_request(
        &mut self,
        evaluation: PolicyEvaluation,
        request: PendingRequest,
        history: &mut ApprovalHistory,
        now: Instant,
    ) -> ApprovalOutcome {
        let by = match evaluation.decision() {
            Decision::Allow | Decision::Abstain => Decider::Policy,
            Decision::Deny => {
                return ApprovalOutcome::Replied(self.refuse(evaluation, Decision::Deny, Decider::Policy, None));
            }
            Decision::Ask if is_covered_by_history(&evaluation, history) => Decider::EarlierAnswer,
            Decision::Ask if self.is_unattended_plan(&evaluation) => Decider::Nobody,
            Decision::Ask => return self.ask(evaluation, request, history, now),
        };
        self.effects.push_back(ApprovalEffect::Decided { evaluation, decision: Decision::Allow, by });
        ApprovalOutcome::Replied(Reply::Allow)
    }

    /// No policy answers a question.
    pub fn handle_question(
        &mut self,
        request: PendingRequest,
        history: &mut ApprovalHistory,
        now: Instant,
    ) -> ApprovalOutcome {
        let Err(reason) = self.check_can_ask(&request) else { return self.open_request(request, None, history, now) };
        let note = format!("the worker asked a question that nobody could answer: {}", head(&request.title, 300));
        self.effects.push_back(ApprovalEffect::Note(note));
        ApprovalOutcome::Replied(Reply::Deny(reason.into()))
    }

    /// For what only the user can allow, whatever the policies say.
    pub fn handle_confirmation(
        &mut self,
        request: PendingRequest,
        history: &mut ApprovalHistory,
        now: Instant,
    ) -> ApprovalOutcome {
        match self.check_can_ask(&request) {
            Ok(()) => self.open_request(PendingRequest { needs_person: true, ..request }, None, history, now),
            Err(reason) => ApprovalOutcome::Replied(Reply::Deny(reason.into())),
        }
    }

    pub fn handle_answer(
        &mut self,
        id: &str,
        answer: Answer,
        caller: Caller,
        history: &mut ApprovalHistory,
    ) -> Result<Reply, AnswerError> {
        let index = self.find_index(id).ok_or(AnswerError::NotPending)?;
        self.pending[index].request.check_answer(&answer, caller).map_err(AnswerError::Invalid)?;
        let PendingApproval { request, evaluation, .. } =
            self.close_request(index, Some(!matches!(answer, Answer::Deny(_))));
        let by = if caller == Caller::User { Decider::User } else { Decider::Agent };
        if answer == Answer::AllowPrefix {
            history.allowed_prefixes.extend(request.prefixes);
        }
        Ok(match (answer, evaluation) {
            (Answer::Text(answers), _) => Reply::Answers(answers),
            (Answer::Deny(reason), evaluation) => {
                let reason = reason.unwrap_or("the request was denied".into());
                match evaluation {
                    Some(evaluation) => self.refuse(evaluation, Decision::Ask, by, Some(&reason)),
                    None => Reply::Deny(reason),
                }
            }
            (Answer::Allow | Answer::AllowPrefix, evaluation) => {
                if let Some(evaluation) = evaluation {
                    history
                        .allowed_files
                        .extend(evaluation.select(Decision::Ask).filter_map(|(subject, _)| get_file(subject)));
                    self.effects.push_back(ApprovalEffect::Decided { evaluation, decision: Decision::Allow, by });
                }
                Reply::Allow
            }
        })
    }

    pub fn withdraw(&mut self, id: &str) {
        if let Some(evaluation) = self.find_index(id).and_then(|index| self.close_request(index, None).evaluation) {
            self.effects.push_back(ApprovalEffect::Decided {
                evaluation,
                decision: Decision::Deny,
                by: Decider::Nobody,
            });
        }
    }

    pub fn withdraw_all(&mut self) {
        while let Some(id) = self.pending.first().map(|pending| pending.request.id.clone()) {
            self.withdraw(&id);
        }
    }

    /// For an attempt that is being stopped. From now on, whatever would be asked is refused.
    pub fn close(&mut self) {
        self.is_closed = true;
        self.withdraw_all();
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    pub fn poll_effect(&mut self) -> Option<ApprovalEffect> {
        self.effects.pop_front()
    }

    /// When the oldest pending request expires. None if there is none.
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.pending.first().map(|pending| pending.expires_at)
    }

    pub fn check_expired(&self, now: Instant) -> Option<Failure> {
        let id = &self.pending.first().filter(|pending| pending.expires_at <= now)?.request.id;
        Some(
            Code::Unanswered
                .with_message(format!("nobody answered request {id} in time; continue the task when somebody can")),
        )
    }

    pub fn take_approval_needed(&mut self) -> Option<Failure> {
        self.approval_needed.take()
    }

    /// Under `auto` with nobody to ask, a plan that only the approval mode asks about is allowed.
    fn is_unattended_plan(&self, evaluation: &PolicyEvaluation) -> bool {
        self.config.is_unattended
            && self.config.mode == Approval::Auto
            && evaluation.select(Decision::Ask).all(|(subject, result)| {
                matches!(subject, Subject::Action(Part::Plan { .. })) && result.identity.role == Role::Fallback
            })
    }

    fn ask(
        &mut self,
        evaluation: PolicyEvaluation,
        request: PendingRequest,
        history: &mut ApprovalHistory,
        now: Instant,
    ) -> ApprovalOutcome {
        let (explanation, remedy) =
            (evaluation.explain(Decision::Ask), describe_remedy(&evaluation, &self.config.config_path));
        if let Err(reason) = self.check_can_ask(&request) {
            if self.config.is_unattended && evaluation.phase != EvaluationPhase::Diff {
                self.approval_needed.get_or_insert(Code::ApprovalNeeded.with_message(format!(
                    "nobody could approve the request to {explanation}. Continue the task at a terminal or with --detach, \
                     or {remedy}"
                )));
            }
            return ApprovalOutcome::Replied(self.refuse(evaluation, Decision::Ask, Decider::Nobody, Some(reason)));
        }
        let needs_person = evaluation.needs_person();
        let prefixes = evaluation.select(Decision::Ask).map(|(subject, _)| get_command_prefix(subject).map(Vec::from));
        let prefixes = prefixes.collect::<Option<_>>().filter(|_| !needs_person).unwrap_or_default();
        let request =
            PendingRequest { reason: Some(explanation), remedy: Some(remedy), prefixes, needs_person, ..request };
        self.open_request(request, Some(evaluation), history, now)
    }

    /// The error is the reason for the worker.
    fn check_can_ask(&self, request: &PendingRequest) -> Result<(), &'static str> {
        if self.config.is_unattended || self.is_closed {
            Err("nobody is there to answer, so do without it")
        } else if self.pending.len() >= MAX_PENDING {
            Err("too many requests are waiting for an answer already")
        } else if serde_json::to_vec(request).is_ok_and(|json| json.len() > MAX_REQUEST_BYTES) {
            Err("the request is over the limit of 4 MiB; ask for less at a time")
        } else {
            Ok(())
        }
    }

    fn open_request(
        &mut self,
        request: PendingRequest,
        evaluation: Option<PolicyEvaluation>,
        history: &mut ApprovalHistory,
        now: Instant,
    ) -> ApprovalOutcome {
        history.request_count += 1;
        let id = format!("r{}", history.request_count);
        let request = self.config.redactor.redact_secrets_in(PendingRequest { id: id.clone(), ..request });
        self.effects.push_back(ApprovalEffect::Opened(request.clone()));
        self.pending.push(PendingApproval {
            request,
            expires_at: add_timeout(now, self.config.answer_timeout),
            evaluation,
        });
        ApprovalOutcome::Pending(id)
    }

    fn find_index(&self, id: &str) -> Option<usize> {
        self.pending.iter().position(|pending| pending.request.id == id)
    }

    fn close_request(&mut self, index: usize, granted: Option<bool>) -> PendingApproval {
        let pending = self.pending.remove(index);
        self.effects.push_back(ApprovalEffect::Closed { id: pending.request.id.clone(), granted });
        pending
    }

    /// Refuses the subjects that got `decision`. `reason` replaces the policies' own.
    fn refuse(&mut self, evaluation: PolicyEvaluation, decision: Decision, by: Decider, reason: Option<&str>) -> Reply {
        // A change in the diff has happened already, so it is a violation and not a refusal.
        for objection in evaluation.list_objections(decision).filter(|_| evaluation.phase != EvaluationPhase::Diff) {
            let reason = reason.map_or(objection.reason, Into::into);
            self.effects.push_back(ApprovalEffect::Refused(Objection { reason, ..objection }));
        }
        let explanation = evaluation.explain(decision);
        self.effects.push_back(ApprovalEffect::Decided { evaluation, decision: Decision::Deny, by });
        Reply::Deny(reason.map_or(explanation.clone(), |reason| format!("{reason} (the request was to {explanation})")))
    }
}

/// Whether every subject that is asked about is a command with a prefix that an earlier answer allowed.
fn is_covered_by_history(evaluation: &PolicyEvaluation, history: &ApprovalHistory) -> bool {
    let mut asked = evaluation.select(Decision::Ask).map(|(subject, _)| subject).peekable();
    let has_allowed_prefix = |subject: &Subject| match subject {
        Subject::Action(Part::Command(command)) if command.prefix().is_some() => {
            history.allowed_prefixes.iter().any(|prefix| command.words.starts_with(prefix))
        }
        _ => false,
    };
    asked.peek().is_some() && !evaluation.needs_person() && asked.all(has_allowed_prefix)
}

fn get_file(subject: &Subject) -> Option<String> {
    match subject {
        Subject::Action(Part::Write(path) | Part::Delete(path)) => path.relative.clone(),
        Subject::Change(change) => Some(change.path.clone()),
        _ => None,
    }
}
