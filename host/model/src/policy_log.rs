//! The policy log: every input that a task's policies were given, in order, so that its decisions can be replayed.
//!
//! The event log has only the decisions that a reader needs.

use serde::{Deserialize, Serialize};

use crate::{
    Decider, Decision, EvaluationPhase, PolicyContext, PolicyIdentity, SnapshotRange, Subject, Timestamp, Verdict,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum PolicyLogEntry {
    /// New instances were created. The entries that follow refer to them.
    Configuration { at: Timestamp, context: Box<PolicyContext>, is_remote: bool, policies: Vec<ConfiguredPolicy> },
    Evaluation {
        at: Timestamp,
        /// Counts from 1 in each configuration.
        number: u64,
        #[serde(rename = "occasion")]
        phase: EvaluationPhase,
        scope: PolicyScope,
        /// Each with one verdict for each policy in `scope`, in the configuration's order.
        subjects: Vec<(Subject, Vec<Verdict>)>,
        /// For a diff, the snapshots from which the changed lines were read.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        ranges: Vec<SnapshotRange>,
    },
    /// The final decision on an evaluation, which may be an answer.
    Decision { at: Timestamp, evaluation: u64, decision: Decision, by: Decider },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ConfiguredPolicy {
    #[serde(flatten)]
    pub identity: PolicyIdentity,
    /// JSON, as the policy was given it.
    pub settings: String,
    /// How many directories above the context's `directory` and `project` its own are.
    pub levels_up: usize,
}

/// Which policies evaluate an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PolicyScope {
    All,
    /// Without the approval mode, which applies neither to reported tool calls nor to the user's own commands.
    RulesOnly,
}
