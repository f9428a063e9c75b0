//! The decisions in a task's event log.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Change, Decision, Part, PolicyResult};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DecisionRecord {
    #[serde(rename = "occasion")]
    pub phase: EvaluationPhase,
    pub findings: Vec<SubjectResults>,
    pub decision: Decision,
    pub by: Decider,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EvaluationPhase {
    /// Before the task starts.
    Admission,
    /// The worker requests permission.
    Request,
    /// The worker reports a tool call for which it requested no permission.
    Report,
    /// The task's changes are reviewed.
    Diff,
    /// One of the task's checks is about to run.
    Check,
}

/// Every policy's result for one subject.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SubjectResults {
    pub subject: Subject,
    #[serde(rename = "opinions")]
    pub results: Vec<PolicyResult>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Task { agent: String, model: Option<String> },
    Action(Part),
    Change(Change),
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Task { agent, model: None } => write!(f, "start {agent}"),
            Self::Task { agent, model: Some(model) } => write!(f, "start {agent} with {model}"),
            Self::Action(part) => part.fmt(f),
            Self::Change(change) => change.fmt(f),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decider {
    Policy,
    User,
    Agent,
    /// An earlier answer in this task covered it.
    EarlierAnswer,
    /// Nobody could answer, or the request ended first.
    Nobody,
}
