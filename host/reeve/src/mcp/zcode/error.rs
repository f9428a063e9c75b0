//! The error codes of the bridge's contract.

use reeve_model::{Code, Failure};
use serde::Serialize;

/// The variables by which the `zcode` profile finds the provider configuration.
const PROVIDER_VARIABLES: [&str; 3] =
    ["ZCODE_BUILTIN_PROVIDER_CONFIG_FILE", "ZCODE_HOME", "ZCODE_PERSONAL_PROVIDER_CONFIG_FILE"];

pub type Result<T, E = Refusal> = std::result::Result<T, E>;

#[derive(Debug)]
pub struct Refusal {
    pub error: Error,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Error {
    TaskInvalid,
    TaskIdConflict,
    TaskNotFound,
    TaskNotFinished,
    TaskState,
    ContinueOperationConflict,
    CancelFailed,
    BridgeBusy,
    RuntimeNotFound,
    ProviderConfigMissing,
    ProviderConfigInvalid,
    ZcodeNonzeroExit,
}

impl Error {
    pub fn with_message(self, message: impl Into<String>) -> Refusal {
        Refusal { error: self, message: message.into() }
    }

    /// For a fault on the runtime's side.
    pub fn of_runtime(failure: &Failure) -> Self {
        let is_provider_missing =
            failure.missing_variable.as_deref().is_some_and(|name| PROVIDER_VARIABLES.contains(&name));
        match failure.code {
            Code::NotInstalled if is_provider_missing => Self::ProviderConfigMissing,
            Code::NotInstalled => Self::RuntimeNotFound,
            Code::LoginNeeded => Self::ProviderConfigMissing,
            Code::BadConfig => Self::ProviderConfigInvalid,
            _ => Self::ZcodeNonzeroExit,
        }
    }
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        let error = match failure.code {
            Code::BadRequest | Code::PolicyDenied => Error::TaskInvalid,
            Code::NotFound => Error::TaskNotFound,
            Code::Conflict => Error::TaskState,
            Code::ServiceUnavailable | Code::Internal => Error::BridgeBusy,
            _ => Error::of_runtime(&failure),
        };
        error.with_message(failure.message)
    }
}
