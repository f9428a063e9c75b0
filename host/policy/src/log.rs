//! A buffer of policy log entries that are yet to be stored.

use std::sync::{Arc, Mutex};

use reeve_model::{Decider, Decision, PolicyEvaluation, PolicyLogEntry, SecretRedactor};
use reeve_platform::now;

/// Clones share the buffer.
#[derive(Clone, Default)]
pub struct PolicyLog(Arc<Mutex<Vec<PolicyLogEntry>>>);

impl PolicyLog {
    pub(crate) fn push(&self, entry: PolicyLogEntry) {
        self.0.lock().unwrap().push(entry);
    }

    pub fn record_decision(&self, evaluation: &PolicyEvaluation, decision: Decision, by: Decider) {
        self.push(PolicyLogEntry::Decision { at: now(), evaluation: evaluation.number, decision, by });
    }

    /// Empties the buffer, and returns its entries as redacted JSON Lines.
    pub fn take_lines(&self, redactor: &SecretRedactor) -> String {
        let entries = std::mem::take(&mut *self.0.lock().unwrap());
        entries.into_iter().map(|entry| redactor.serialize_record(entry) + "\n").collect()
    }
}
