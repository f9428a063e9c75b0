//! What both remote transports use: their end of a connection, and its timeouts.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use reeve_model::Result;
use tokio::sync::oneshot;

use super::{errors, queue};

/// For the response to a request that the server can answer without its agent.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(30);
/// For sending the last frames once the connection is to close, and again for the closing handshake.
pub const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);
/// For text that follows the end of a turn. A server discards what it has not sent when the connection closes.
pub const LINGER: Duration = Duration::from_millis(100);

pub struct Port {
    pub outgoing: queue::Receiver,
    pub incoming: queue::Sender,
    pub closed: oneshot::Receiver<()>,
    pub has_gaps: Arc<AtomicBool>,
}

/// Awaits `work`, but for at most [`CLOSE_TIMEOUT`] after `closed` resolves.
pub async fn run_until_closed(closed: oneshot::Receiver<()>, work: impl Future<Output = Result<()>>) -> Result<()> {
    let timeout = async {
        let _ = closed.await;
        tokio::time::sleep(CLOSE_TIMEOUT).await;
    };
    tokio::select! {
        result = work => result,
        () = timeout => Ok(()),
    }
}

/// Returns the head of the response, whatever its status.
pub async fn send_request(request: reqwest::RequestBuilder) -> Result<reqwest::Response, String> {
    let response = tokio::time::timeout(RESPONSE_TIMEOUT, request.send()).await;
    response
        .map_err(|_| format!("the server did not answer in {}s", RESPONSE_TIMEOUT.as_secs()))?
        .map_err(errors::cause)
}
