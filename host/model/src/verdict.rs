//! What policies answer, and how their answers combine.

use std::fmt;
use std::str::FromStr;

use serde::de::value::{Error, StrDeserializer};
use serde::{Deserialize, Serialize};

/// The approval modes, strictest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Approval {
    Deny,
    ReadOnly,
    AskBeforeEdits,
    #[default]
    Auto,
    Allow,
}

impl FromStr for Approval {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::deserialize(StrDeserializer::new(&name.replace('_', "-")))
    }
}

/// Ordered by strictness, so that combining is `max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Abstain,
    Allow,
    Ask,
    Deny,
}

impl Decision {
    /// Orders the parts of one action, which is allowed only if each part is: an abstention outranks an allow.
    pub fn part_rank(self) -> (Self, bool) {
        (self.max(Self::Allow), self == Self::Abstain)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    pub decision: Decision,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub rule: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
}

/// Who put a policy in force.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Layer {
    Organisation,
    User,
    Project,
    Task,
}

impl Layer {
    /// The others can only tighten.
    pub fn may_allow(self) -> bool {
        matches!(self, Self::Organisation | Self::User)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Binding,
    /// Its allow or ask counts only when all others abstain. Its deny always does.
    Fallback,
    /// Recorded, never obeyed.
    Observing,
}

/// A policy in force for an attempt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PolicyIdentity {
    pub policy: String,
    /// The component's SHA-256.
    pub digest: String,
    pub layer: Layer,
    pub role: Role,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PolicyResult {
    #[serde(flatten)]
    pub identity: PolicyIdentity,
    #[serde(flatten)]
    pub verdict: Verdict,
}

/// The strictest of the results that count, and the organisation's among equals. None if every policy abstains.
pub fn find_decisive_result(results: &[PolicyResult]) -> Option<&PolicyResult> {
    let counts = |result: &&PolicyResult| match (result.identity.role, result.verdict.decision) {
        (Role::Observing, _) | (_, Decision::Abstain) => false,
        (Role::Fallback, decision) => decision == Decision::Deny,
        (Role::Binding, Decision::Allow) => result.identity.layer.may_allow(),
        (Role::Binding, Decision::Ask | Decision::Deny) => true,
    };
    let falls_back =
        |result: &&PolicyResult| result.identity.role == Role::Fallback && result.verdict.decision != Decision::Abstain;
    let strictest = results.iter().filter(counts).max_by_key(|result| result.precedence());
    strictest.or_else(|| results.iter().find(falls_back))
}

impl PolicyResult {
    fn precedence(&self) -> impl Ord + use<> {
        (self.verdict.decision, self.identity.layer == Layer::Organisation)
    }
}

/// Something that a rule refused, or would have refused had the worker asked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Objection {
    pub action: String,
    pub policy: String,
    pub rule: String,
    pub reason: String,
}

impl fmt::Display for Objection {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { action, policy, rule, reason } = self;
        write!(f, "{action}: {} [{policy}: {rule}]", reason.trim_end_matches('.'))
    }
}

/// Files that confinement guards and that snapshots cover even if git ignores them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Protection {
    pub pattern: String,
    pub guard: Guard,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Guard {
    Watch,
    ReadOnly,
    Hidden,
}

/// What a policy is told about the attempt. The WIT documents each field.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PolicyContext {
    pub agent: String,
    /// It is stored with the attempt already, and can be large.
    #[serde(skip)]
    pub prompt: String,
    pub directory: String,
    pub project: String,
    pub home: Option<String>,
    pub approval: Approval,
    pub confined: bool,
    pub allow: Vec<String>,
    pub forbid: Vec<String>,
    pub checks: Vec<String>,
    pub scratch: Vec<String>,
    pub private: Vec<String>,
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::{Decision::*, Layer::*, Role::*, *};

    fn create_result(layer: Layer, role: Role, decision: Decision) -> PolicyResult {
        let identity = PolicyIdentity { policy: String::new(), digest: String::new(), layer, role };
        PolicyResult { identity, verdict: Verdict { decision, rule: String::new(), reason: String::new() } }
    }

    fn decide(results: &[PolicyResult]) -> Decision {
        find_decisive_result(results).map_or(Abstain, |result| result.verdict.decision)
    }

    fn any_decision() -> impl Strategy<Value = Decision> {
        select(&[Abstain, Allow, Ask, Deny][..])
    }

    /// Any policies, and the approval mode's answer.
    fn any_results() -> impl Strategy<Value = Vec<PolicyResult>> {
        let one = (select(&[Organisation, User, Project, Task][..]), select(&[Binding, Observing][..]), any_decision());
        (prop::collection::vec(one, 0..6), select(&[Allow, Ask, Deny][..])).prop_map(|(others, mode)| {
            others.into_iter().chain([(Task, Fallback, mode)]).map(|(l, r, d)| create_result(l, r, d)).collect()
        })
    }

    #[test]
    fn user_allow_overrides_fallback_ask_but_not_deny() {
        assert_eq!(decide(&[create_result(User, Binding, Allow), create_result(Task, Fallback, Ask)]), Allow);
        assert_eq!(decide(&[create_result(User, Binding, Allow), create_result(Task, Fallback, Deny)]), Deny);
    }

    #[test]
    fn organisation_wins_among_equal_decisions() {
        let results = [create_result(Organisation, Binding, Ask), create_result(User, Binding, Ask)];
        assert_eq!(find_decisive_result(&results), Some(&results[0]));
    }

    proptest! {
        #[test]
        fn no_layer_overrides_anothers_ask_or_deny(results in any_results()) {
            for result in results.iter().filter(|o| o.identity.role == Binding && o.verdict.decision >= Ask) {
                prop_assert!(decide(&results) >= result.verdict.decision);
            }
        }

        #[test]
        fn the_project_and_the_task_never_loosen(
            mut results in any_results(), layer in select(&[Project, Task][..]), added in any_decision(),
        ) {
            let before = decide(&results);
            results.insert(0, create_result(layer, Binding, added));
            prop_assert!(decide(&results) >= before);
        }

        #[test]
        fn an_observer_changes_nothing(mut results in any_results(), added in any_decision()) {
            let before = decide(&results);
            results.insert(0, create_result(Organisation, Observing, added));
            prop_assert_eq!(decide(&results), before);
        }
    }
}
