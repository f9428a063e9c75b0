//! The outcome of one check.

use serde::Serialize;

/// A check's detail, as it passed or failed.
pub type CheckOutcome = Result<String, String>;

#[derive(Serialize)]
pub struct TestResult {
    pub name: String,
    pub passed: bool,
    /// What was tested or, after a failure, the cause.
    pub detail: String,
}

impl TestResult {
    pub(super) fn new(name: String, outcome: CheckOutcome) -> Self {
        Self { name, passed: outcome.is_ok(), detail: outcome.unwrap_or_else(|problem| problem) }
    }
}
