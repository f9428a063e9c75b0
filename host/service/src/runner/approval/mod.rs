//! From a policy evaluation to a reply for the worker.

mod broker;
mod remedy;
#[cfg(test)]
mod tests;

pub use broker::{AnswerError, ApprovalBroker, ApprovalConfig, ApprovalEffect, ApprovalOutcome};
