//! The rules as the host passes them.

use reeve_sdk::policy::Decision;
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Settings {
    pub rules: Vec<WrittenRule>,
}

/// An unknown key is an error, since ignoring it could leave a rule broader or narrower than its author meant.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WrittenRule {
    pub name: String,
    pub decision: WrittenDecision,
    pub reason: Option<String>,
    pub command: Vec<String>,
    pub read: Vec<String>,
    pub write: Vec<String>,
    pub fetch: Vec<String>,
    pub tool: Vec<String>,
    pub agent: Vec<String>,
    pub model: Vec<String>,
    pub must_match: Vec<String>,
    pub must_not_match: Vec<String>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WrittenDecision {
    Allow,
    Ask,
    Deny,
}

impl From<WrittenDecision> for Decision {
    fn from(written: WrittenDecision) -> Self {
        match written {
            WrittenDecision::Allow => Self::Allow,
            WrittenDecision::Ask => Self::Ask,
            WrittenDecision::Deny => Self::Deny,
        }
    }
}
