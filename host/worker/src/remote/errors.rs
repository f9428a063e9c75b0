//! Why a connection failed or ended. A message never holds the URL, a header or anything of a response but its status.

use std::error::Error;

use reeve_model::{Code, Failure};
use reqwest::StatusCode;

use crate::MAX_FRAME_BYTES;

pub fn unreachable(cause: impl AsRef<str>) -> Failure {
    let cause = cause.as_ref();
    let advice = [
        ("certificate", "check its `url`, and name the server's authority in `ca_file` if that is a private one"),
        ("InvalidContentType", "the server does not speak TLS; check the scheme and the port of its `url`"),
        ("closed before message completed", "if the server speaks TLS, its `url` begins with wss:// or https://"),
    ];
    let advice = advice.iter().find(|(sign, _)| cause.contains(sign));
    let advice = advice.map_or("check its `url`, and that the server runs", |(_, advice)| advice);
    Code::ConnectionFailed.with_message(format!("cannot be reached: {cause}; {advice}"))
}

pub fn lost(cause: impl AsRef<str>) -> Failure {
    Code::ConnectionLost.with_message(format!(
        "lost its connection: {}. It may have gone on working; continue the task to resume its session",
        cause.as_ref()
    ))
}

pub fn oversized() -> Failure {
    broken(&format!("it sent a message of more than {} MiB", MAX_FRAME_BYTES >> 20))
}

pub fn broken(how: &str) -> Failure {
    Code::ProtocolError.with_message(format!("broke the protocol: {how}"))
}

/// What an unwanted status means, where it means the same at any time. `otherwise` is for the rest.
pub fn refused(status: StatusCode, otherwise: impl FnOnce(String) -> Failure) -> Failure {
    match status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Code::LoginNeeded.with_message(format!(
            "refused our credentials (HTTP {status}); check its `headers`, in which a variable is written ${{NAME}}"
        )),
        StatusCode::PAYLOAD_TOO_LARGE => Code::ProtocolError
            .with_message(format!("refused a message for its size (HTTP {status}); name a file in the prompt instead")),
        _ if status.is_redirection() => Code::ConnectionFailed.with_message(format!(
            "answered with a redirect (HTTP {status}), which Reeve never follows; set its `url` to the final address"
        )),
        _ => otherwise(format!("the server answered HTTP {status}")),
    }
}

/// The innermost cause, which is the one that says something: a refusal, a name or a certificate.
pub fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    causes.last().map_or_default(ToString::to_string)
}
