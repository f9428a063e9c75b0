//! The results of all policies for one input, and the decision that follows from them.

use std::collections::BTreeSet;

use crate::text::head;
use crate::{
    Code, Decider, Decision, DecisionRecord, EvaluationPhase, Layer, Objection, PolicyResult, Result, Subject,
    SubjectResults, find_decisive_result,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PolicyEvaluation {
    /// Its number in the policy log.
    pub number: u64,
    pub phase: EvaluationPhase,
    pub findings: Vec<SubjectResults>,
}

impl PolicyEvaluation {
    /// The strictest decision over all subjects. If every policy abstains, a request is asked and the rest is allowed.
    pub fn decision(&self) -> Decision {
        let default = if self.phase == EvaluationPhase::Request { Decision::Ask } else { Decision::Allow };
        self.findings.iter().map(|finding| get_decision(finding).unwrap_or(default)).max().unwrap_or(default)
    }

    pub fn subjects(&self) -> impl Iterator<Item = &Subject> {
        self.findings.iter().map(|finding| &finding.subject)
    }

    /// The subjects that got `decision`, each with the result that decided it.
    pub fn select(&self, decision: Decision) -> impl Iterator<Item = (&Subject, &PolicyResult)> {
        let decided = self
            .findings
            .iter()
            .filter_map(|finding| Some((&finding.subject, find_decisive_result(&finding.results)?)));
        decided.filter(move |(_, result)| result.verdict.decision == decision)
    }

    pub fn list_objections(&self, decision: Decision) -> impl Iterator<Item = Objection> {
        self.select(decision).map(|(subject, PolicyResult { identity, verdict })| Objection {
            action: head(&subject.to_string(), 300).into(),
            policy: identity.policy.clone(),
            rule: verdict.rule.clone(),
            reason: verdict.reason.clone(),
        })
    }

    /// The first three objections, as a sentence.
    pub fn explain(&self, decision: Decision) -> String {
        let mut objections = self.list_objections(decision).map(|objection| objection.to_string());
        let shown = objections.by_ref().take(3).collect::<Vec<_>>().join("; ");
        match objections.count() {
            0 => shown,
            omitted_count => format!("{shown}; and {omitted_count} more"),
        }
    }

    /// Drops the changes that a rule asks about, if their paths are in `allowed_files`.
    pub fn without_approved_changes(mut self, allowed_files: &BTreeSet<String>) -> Self {
        self.findings.retain(|finding| {
            let is_allowed =
                matches!(&finding.subject, Subject::Change(change) if allowed_files.contains(&change.path));
            !is_allowed || get_decision(finding) != Some(Decision::Ask)
        });
        self
    }

    /// The organisation asks, so no agent may answer.
    pub fn needs_person(&self) -> bool {
        self.select(Decision::Ask).any(|(_, result)| result.identity.layer == Layer::Organisation)
    }

    pub fn all_abstain(&self) -> bool {
        self.findings.iter().all(all_abstain)
    }

    /// Only a denial keeps a task out of the queue. An ask becomes a pending request when the attempt starts.
    pub fn check_admitted(&self) -> Result<()> {
        if self.decision() == Decision::Deny {
            return Err(Code::PolicyDenied.with_message(format!("refused to {}", self.explain(Decision::Deny))));
        }
        Ok(())
    }

    /// The record omits changed files on which every policy abstained.
    pub fn into_record(mut self, decision: Decision, by: Decider) -> DecisionRecord {
        self.findings.retain(|finding| self.phase != EvaluationPhase::Diff || !all_abstain(finding));
        DecisionRecord { phase: self.phase, findings: self.findings, decision, by }
    }
}

fn get_decision(finding: &SubjectResults) -> Option<Decision> {
    find_decisive_result(&finding.results).map(|result| result.verdict.decision)
}

fn all_abstain(finding: &SubjectResults) -> bool {
    finding.results.iter().all(|result| result.verdict.decision == Decision::Abstain)
}
