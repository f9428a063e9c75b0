//! ACP's Streamable HTTP. Each frame is a POST. The first opens the connection and is answered in its body; all else
//! comes on event streams, one for the connection and one for each channel, which the server knows as a session.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use reeve_model::session::Frame;
use reeve_model::{Failure, Result};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, Url};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use super::event_stream::Events;
use super::port::{CLOSE_TIMEOUT, LINGER, Port, run_until_closed, send_request};
use super::{Endpoint, errors, queue};
use crate::MAX_FRAME_BYTES;
use crate::process::DRAIN_TIMEOUT;

const CONNECTION_ID: &str = "acp-connection-id";
const SESSION_ID: &str = "acp-session-id";
const EVENT_STREAM: &str = "text/event-stream";

/// Before each try at reopening a stream. The server may need a moment to see that the old one is gone.
const REOPEN_DELAYS_MS: [u64; 7] = [0, 100, 200, 400, 800, 1600, 3200];
/// A stream that lasts this long has worked, and its tries count afresh.
const STEADY: Duration = Duration::from_secs(1);

pub async fn run(endpoint: Endpoint, Port { mut outgoing, incoming, closed, has_gaps }: Port) -> Result<()> {
    let mut server = Server { client: endpoint.client().await?, url: endpoint.url, connection: None };
    let mut streams = JoinSet::new();
    let exchange = async {
        let Some(first) = outgoing.take().await else { return Ok(()) };
        let response = server.post(first, errors::unreachable).await?;
        server.connection = response.headers().get(CONNECTION_ID).cloned();
        if server.connection.is_none() {
            return Err(errors::broken("its answer has no Acp-Connection-Id, so it is no ACP server; check its `url`"));
        }
        deliver_body(response, &incoming).await?;

        let (failures, mut failed) = mpsc::unbounded_channel();
        let mut exchange =
            Exchange { server: &server, incoming, has_gaps, streams: &mut streams, channels: HashSet::new(), failures };
        let failure = tokio::select! {
            sent = exchange.send_all(&mut outgoing) => match sent {
                Ok(()) => return Ok(()),
                Err(failure) => failure,
            },
            Some(failure) = failed.recv() => failure,
        };
        // Another stream may still hold the worker's last frames.
        let _ = timeout(DRAIN_TIMEOUT, async { while streams.join_next().await.is_some() {} }).await;
        Err(failure)
    };
    let ended = run_until_closed(closed, exchange).await;
    streams.shutdown().await;
    // A server keeps the connection, and its agent, until it is told.
    if server.connection.is_some() {
        let _ = timeout(2 * CLOSE_TIMEOUT, server.request(Method::DELETE, None).send()).await;
    }
    ended
}

#[derive(Clone)]
struct Server {
    client: Client,
    url: Url,
    connection: Option<HeaderValue>,
}

/// Why a stream did not open.
enum Unopened {
    Status(StatusCode),
    Cause(String),
}

impl Server {
    fn request(&self, method: Method, channel: Option<&str>) -> RequestBuilder {
        let request = self.client.request(method, self.url.clone());
        let request = self.connection.iter().fold(request, |request, id| request.header(CONNECTION_ID, id));
        channel.into_iter().fold(request, |request, channel| request.header(SESSION_ID, channel))
    }

    /// It is never tried again, since the worker may have had it. Nor has it a time limit: the answer can wait on the
    /// agent, whose silence the session sees.
    async fn post(&self, frame: Frame, failed: fn(String) -> Failure) -> Result<Response> {
        let request = self.request(Method::POST, frame.channel.as_deref()).header(CONTENT_TYPE, "application/json");
        let response = request.body(frame.data).send().await.map_err(|error| failed(errors::cause(error)))?;
        if response.status().is_success() { Ok(response) } else { Err(errors::refused(response.status(), failed)) }
    }

    async fn open(&self, events: &Events) -> Result<Response, Unopened> {
        let request = self.request(Method::GET, events.channel.as_deref()).header(ACCEPT, EVENT_STREAM);
        let request = events.last_id.iter().fold(request, |request, id| request.header("last-event-id", id));
        let response = send_request(request).await.map_err(Unopened::Cause)?;
        let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()?.split(';').next());
        match response.status() {
            StatusCode::OK if kind.is_some_and(|kind| kind.trim().eq_ignore_ascii_case(EVENT_STREAM)) => Ok(response),
            StatusCode::OK => Err(Unopened::Cause("the server's answer is not an event stream".into())),
            status => Err(Unopened::Status(status)),
        }
    }

    /// Reads a channel's stream, and opens it again whenever it ends, for as long as the server knows the connection.
    async fn follow(&self, mut events: Events, first: Response, has_gaps: &AtomicBool) -> Failure {
        let (mut opened, mut delays) = (Ok(first), REOPEN_DELAYS_MS.iter());
        loop {
            let problem = match opened {
                Ok(stream) => {
                    let since = Instant::now();
                    if let Err(failure) = events.read(stream.bytes_stream(), MAX_FRAME_BYTES).await {
                        return failure;
                    }
                    if since.elapsed() >= STEADY {
                        delays = REOPEN_DELAYS_MS.iter();
                    }
                    Unopened::Cause("its event stream keeps ending".into())
                }
                Err(problem) => problem,
            };
            match delays.next().filter(|_| problem.may_pass()) {
                Some(&delay) => sleep(Duration::from_millis(delay)).await,
                None => return problem.into(),
            }
            opened = self.open(&events).await;
            has_gaps.fetch_or(opened.is_ok(), Ordering::Relaxed);
        }
    }
}

impl Unopened {
    fn may_pass(&self) -> bool {
        match self {
            Self::Status(status) => status.is_server_error() || matches!(status.as_u16(), 408 | 409 | 429),
            Self::Cause(_) => true,
        }
    }
}

impl From<Unopened> for Failure {
    fn from(problem: Unopened) -> Self {
        match problem {
            Unopened::Status(StatusCode::NOT_FOUND | StatusCode::GONE) => errors::lost("the server has ended it"),
            Unopened::Status(status) => errors::refused(status, errors::lost),
            Unopened::Cause(cause) => errors::lost(cause),
        }
    }
}

/// An open connection.
struct Exchange<'a> {
    server: &'a Server,
    incoming: queue::Sender,
    has_gaps: Arc<AtomicBool>,
    streams: &'a mut JoinSet<()>,
    /// Those that have a stream.
    channels: HashSet<Option<String>>,
    /// Of streams that have ended for good.
    failures: mpsc::UnboundedSender<Failure>,
}

impl Exchange<'_> {
    /// One at a time, which keeps their order.
    async fn send_all(&mut self, outgoing: &mut queue::Receiver) -> Result<()> {
        self.listen(None).await?;
        while let Some(frame) = outgoing.take().await {
            let channel = frame.channel.clone();
            // A server may know a session only once it has been asked to load it, or, if that fails, never.
            let if_known = |listening| match listening {
                Err(Unopened::Status(StatusCode::NOT_FOUND)) => Ok(()),
                listening => listening,
            };
            if_known(self.listen(channel.clone()).await)?;
            deliver_body(self.server.post(frame, errors::lost).await?, &self.incoming).await?;
            if_known(self.listen(channel).await)?;
        }
        sleep(LINGER).await;
        Ok(())
    }

    async fn listen(&mut self, channel: Option<String>) -> Result<(), Unopened> {
        if self.channels.contains(&channel) {
            return Ok(());
        }
        let events = Events { channel: channel.clone(), last_id: None, incoming: self.incoming.clone() };
        let stream = self.server.open(&events).await?;
        let (server, has_gaps, failures) = (self.server.clone(), self.has_gaps.clone(), self.failures.clone());
        self.streams.spawn(async move { drop(failures.send(server.follow(events, stream, &has_gaps).await)) });
        self.channels.insert(channel);
        Ok(())
    }
}

/// The body of a `200` is a frame. That of a `202` is at most a courtesy.
async fn deliver_body(mut response: Response, incoming: &queue::Sender) -> Result<()> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| errors::lost(errors::cause(error)))? {
        if body.len() + chunk.len() > MAX_FRAME_BYTES {
            return Err(errors::oversized());
        }
        body.extend_from_slice(&chunk);
    }
    if response.status() == StatusCode::OK && !body.is_empty() {
        incoming.send(body.into()).await;
    }
    Ok(())
}
