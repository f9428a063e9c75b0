//! Names an agent's failures.

use reeve_sdk::adapter::{Failure, FailureKind};
use reeve_sdk::rpc;
use serde_json::Value;

pub type Outcome = Result<(), Failure>;

pub const AUTHENTICATION_REQUIRED: i64 = -32000;

pub fn from_rpc(error: rpc::Error) -> Failure {
    let message = describe(&error);
    if error.code == AUTHENTICATION_REQUIRED && FailureKind::of(&message) != FailureKind::Quota {
        Failure::new(FailureKind::LoginNeeded, message)
    } else {
        from_text(message)
    }
}

pub fn describe(error: &rpc::Error) -> String {
    let detail = ["details", "message"].iter().map(|key| &error.data[key]).find(|detail| detail.is_string());
    match detail.unwrap_or(&error.data) {
        Value::Null => error.message.clone(),
        Value::String(detail) => format!("{}: {detail}", error.message),
        data => format!("{}: {data}", error.message),
    }
}

/// The protocol has no code for most failures of a model, so their text is all there is to go by.
pub fn from_text(message: String) -> Failure {
    Failure::new(FailureKind::of(&message), message)
}

pub fn protocol_error(message: impl Into<String>) -> Failure {
    Failure::new(FailureKind::Protocol, message)
}
