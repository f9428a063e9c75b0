//! Why a task or a call failed.

use serde::{Deserialize, Serialize};

/// The names that callers act on. docs/tasks.md explains each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    BadRequest,
    BadConfig,
    NotFound,
    Conflict,
    ServiceUnavailable,
    Internal,

    NotInstalled,
    BadOption,
    LoginNeeded,
    Quota,
    Refusal,
    TokenLimit,
    AgentError,
    ProtocolError,
    Crashed,
    Stalled,
    ConnectionFailed,
    ConnectionLost,
    PluginFailed,

    Timeout,
    WorkerLost,
    SetupFailed,
    CheckFailed,
    ApplyConflict,

    PolicyDenied,
    PolicyViolation,
    ApprovalNeeded,
    Unanswered,
    Blocked,
}

impl Code {
    /// Whether the failure is specific to the agent. A timeout or a violation would apply to a fallback too.
    pub fn allows_fallback(self) -> bool {
        use Code::*;
        match self {
            NotInstalled | BadOption | LoginNeeded | Quota | Refusal | TokenLimit | AgentError | ProtocolError
            | Crashed | Stalled | ConnectionFailed | ConnectionLost | PluginFailed | CheckFailed => true,
            BadRequest | BadConfig | NotFound | Conflict | ServiceUnavailable | Internal | Timeout | WorkerLost
            | SetupFailed | ApplyConflict | PolicyDenied | PolicyViolation | ApprovalNeeded | Unanswered | Blocked => {
                false
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub code: Code,
    /// Names the cause and says what to do next.
    pub message: String,
    /// The agent's own, when it crashed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// With `not_installed`, the variable that would give the path of the file that was not found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing_variable: Option<String>,
}

pub type Result<T, E = Failure> = std::result::Result<T, E>;

impl Code {
    pub fn with_message(self, message: impl Into<String>) -> Failure {
        Failure { code: self, message: message.into(), exit_code: None, missing_variable: None }
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Code::Internal.with_message(error.to_string())
    }
}
