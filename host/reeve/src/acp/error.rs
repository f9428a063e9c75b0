//! Converts failures to JSON-RPC errors.

use agent_client_protocol::{Error, ErrorCode};
use reeve_model::{Code, Failure};
use serde_json::json;

pub type Result<T, E = Error> = std::result::Result<T, E>;

pub fn convert_failure(failure: Failure) -> Error {
    let code = match failure.code {
        Code::BadRequest | Code::BadOption => ErrorCode::INVALID_PARAMS,
        Code::NotFound => ErrorCode::RESOURCE_NOT_FOUND,
        Code::LoginNeeded => ErrorCode::AUTH_REQUIRED,
        _ => ErrorCode::INTERNAL_ERROR,
    };
    Error::new(code, crate::view::text(&failure.message)).data(json!({"code": failure.code}))
}

pub fn invalid_params(message: impl Into<String>) -> Error {
    convert_failure(Code::BadRequest.with_message(message.into()))
}
