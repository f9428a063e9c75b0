//! Names ZCode's failures, and keeps its own words for them.

use reeve_sdk::adapter::{Failure, FailureKind};
use reeve_sdk::rpc;
use serde_json::Value;

pub type Outcome = Result<(), Failure>;

/// Beside the words that all providers use. ZCode's own services answer in Chinese too.
const QUOTA: &[&str] = &["insufficient balance", "余额不足", "额度", "使用上限", "频率过高"];
const LOGIN: &[&str] = &[
    // What it says when no provider is usable, and when a login has expired.
    "select a model before continuing",
    "model creation failed",
    "zcode login",
    "not signed in",
    "sign in",
    "login required",
    "api key",
    "token expired",
    "未登录",
    "请登录",
    "身份验证",
    "鉴权",
    "令牌已过期",
];
const STDERR_LINES: usize = 8;

pub fn from_text(message: String) -> Failure {
    let lowercase = message.to_lowercase();
    let has = |phrases: &[&str]| phrases.iter().any(|phrase| has_phrase(&lowercase, phrase));
    let kind = match FailureKind::of(&message) {
        _ if has(QUOTA) => FailureKind::Quota,
        FailureKind::Agent if has(LOGIN) => FailureKind::LoginNeeded,
        kind => kind,
    };
    Failure::new(kind, message)
}

/// As whole words, except in Chinese, which marks none.
fn has_phrase(text: &str, phrase: &str) -> bool {
    let is_letter = |c: char| c.is_ascii_alphanumeric();
    let is_whole =
        |start: usize| !text[..start].ends_with(is_letter) && !text[start + phrase.len()..].starts_with(is_letter);
    text.match_indices(phrase).any(|(start, _)| !phrase.is_ascii() || is_whole(start))
}

/// Its last lines, apart from stack frames, in which any number or word can occur.
pub fn from_stderr(stderr: &str) -> Failure {
    let lines: Vec<_> = stderr.lines().filter(|line| !line.trim_start().starts_with("at ")).collect();
    from_text(lines[lines.len().saturating_sub(STDERR_LINES)..].join("\n"))
}

pub fn from_rpc(error: &rpc::Error) -> Failure {
    from_text(match &error.data {
        Value::Null => format!("{} ({})", error.message, error.code),
        data => format!("{} ({}: {data})", error.message, error.code),
    })
}

/// For the `error` of a turn or of a tool call.
pub fn describe(error: &Value) -> String {
    let mut parts: Vec<&str> = error.as_str().into_iter().collect();
    for part in ["message", "underlyingErrorMessage", "detail"].iter().filter_map(|key| error[key].as_str()) {
        if !parts.iter().any(|said| said.contains(part)) {
            parts.push(part);
        }
    }
    let said = if parts.is_empty() { "it gave no reason".into() } else { parts.join(": ") };
    match &error["code"] {
        Value::String(code) => format!("{said} ({code})"),
        Value::Number(code) => format!("{said} ({code})"),
        _ => said,
    }
}

pub fn bad_option(message: impl Into<String>) -> Failure {
    Failure::new(FailureKind::BadOption, message)
}

pub fn protocol_error(message: impl Into<String>) -> Failure {
    Failure::new(FailureKind::Protocol, message)
}
