//! Connects to the service for one call. It starts the service if necessary, and replaces an older one.

use std::io;
use std::ops::ControlFlow;
use std::time::Duration;

use interprocess::local_socket::tokio::Stream;
use reeve_config::Home;
use reeve_model::{Code, Result};
use reeve_platform::run_blocking;
use serde::de::DeserializeOwned;

use crate::codec::{IpcCodec, Packet};
use crate::startup::{self, build_unavailable_error};
use crate::{Call, ClientInfo, Request, ServerHello, version};

const START_TIMEOUT: Duration = Duration::from_secs(30);
/// How often an idempotent call restarts a service that exits during the call.
const MAX_RETRIES: usize = 3;

pub struct Connector<'a> {
    pub home: &'a Home,
    pub client: &'a ClientInfo,
    pub may_start_in_sandbox: bool,
}

impl Connector<'_> {
    /// None if the service is not running.
    pub async fn call_if_running<T: DeserializeOwned>(&self, call: Call) -> Result<Option<T>> {
        let Some((stream, _)) = self.dial().await.map_err(build_unavailable_error)? else { return Ok(None) };
        let response = self.exchange(&stream, call.clone(), ignore_chunk).await.map_err(build_unavailable_error)??;
        if matches!(call, Call::Stop) {
            IpcCodec::new(&stream).wait_for_close().await;
        }
        Ok(response)
    }

    pub async fn call<T: DeserializeOwned>(&self, call: Call) -> Result<T> {
        Ok(self.stream(call, ignore_chunk).await?.expect("the sink never breaks"))
    }

    /// Passes the response's chunks to `sink`. None if `sink` breaks.
    pub async fn stream<T: DeserializeOwned>(
        &self,
        call: Call,
        mut sink: impl FnMut(&[u8]) -> ControlFlow<()>,
    ) -> Result<Option<T>> {
        // A retry streams the same bytes, so it skips those that were delivered.
        let (mut delivered_bytes, mut retry_count) = (0, 0);
        loop {
            let mut skip_bytes = delivered_bytes;
            let deliver_new = |chunk: &[u8]| {
                let new = &chunk[skip_bytes.min(chunk.len())..];
                skip_bytes = skip_bytes.saturating_sub(chunk.len());
                delivered_bytes += new.len();
                sink(new)
            };
            match self.exchange(&self.connect(&call).await?, call.clone(), deliver_new).await {
                Ok(result) => return result,
                Err(_) if call.is_idempotent() && retry_count < MAX_RETRIES => retry_count += 1,
                Err(error) => {
                    let message =
                        format!("the service exited during the call ({error}); `reeve list` shows what was kept");
                    return Err(Code::ServiceUnavailable.with_message(message));
                }
            }
        }
    }

    /// The outer error is the connection's, and the inner one the call's.
    pub async fn exchange<T: DeserializeOwned>(
        &self,
        stream: &Stream,
        call: Call,
        mut sink: impl FnMut(&[u8]) -> ControlFlow<()>,
    ) -> io::Result<Result<Option<T>>> {
        let mut codec = IpcCodec::new(stream);
        codec.send_json(&Request { sender: self.client.clone(), call }).await?;
        loop {
            match codec.receive().await? {
                Packet::Chunk(chunk) if sink(&chunk).is_break() => return Ok(Ok(None)),
                Packet::Chunk(_) => {}
                Packet::Json(result) => return Ok(serde_json::from_slice::<Result<T>>(&result)?.map(Some)),
            }
        }
    }

    /// A connection to a service that will serve `call`.
    pub async fn connect(&self, call: &Call) -> Result<Stream> {
        let (stream, ServerHello { version }) = self.dial_or_start().await?;
        if !version::is_older(&version)? {
            return Ok(stream);
        }
        match self.exchange(&stream, Call::Retire, ignore_chunk).await {
            Ok(Ok(Some(unfinished_count @ 1..))) if !call.is_served_by_older_version() => {
                return Err(version::build_draining_error(&version, unfinished_count));
            }
            Ok(Ok(Some(1..))) => {}
            Ok(Err(failure)) => return Err(failure),
            _ => IpcCodec::new(&stream).wait_for_close().await,
        }
        Ok(self.dial_or_start().await?.0)
    }

    async fn dial_or_start(&self) -> Result<(Stream, ServerHello)> {
        if let Some(connection) = self.dial().await.map_err(build_unavailable_error)? {
            return Ok(connection);
        }
        if !self.may_start_in_sandbox {
            startup::check_unsandboxed(&self.client.environment)?;
        }
        let started = tokio::time::timeout(START_TIMEOUT, self.start_and_dial()).await;
        started.unwrap_or_else(|elapsed| Err(elapsed.into())).map_err(build_unavailable_error)?
    }

    async fn start_and_dial(&self) -> io::Result<Result<(Stream, ServerHello)>> {
        let (home, environment) = (self.home.clone(), self.client.environment.clone());
        let (_start_lock, home) = run_blocking(move || Ok((startup::lock_startup(&home)?, home))).await?;
        if let Some(connection) = self.dial().await? {
            return Ok(Ok(connection));
        }
        if let Err(failure) = run_blocking(move || startup::start_service(&home, &environment)).await? {
            return Ok(Err(failure));
        }
        self.dial().await?.map(Ok).ok_or_else(|| io::Error::other("it exited as soon as it had started"))
    }

    /// None if no service is listening, or if it is exiting.
    async fn dial(&self) -> io::Result<Option<(Stream, ServerHello)>> {
        use io::ErrorKind::{BrokenPipe, ConnectionRefused, ConnectionReset, NotFound, UnexpectedEof};
        let connection = async {
            let stream = reeve_platform::connect(&self.home.socket()).await?;
            let hello = IpcCodec::new(&stream).receive_json().await?;
            io::Result::Ok(Some((stream, hello)))
        };
        connection.await.or_else(|error| match error.kind() {
            NotFound | ConnectionRefused | ConnectionReset | BrokenPipe | UnexpectedEof => Ok(None),
            _ => Err(error),
        })
    }
}

fn ignore_chunk(_chunk: &[u8]) -> ControlFlow<()> {
    ControlFlow::Continue(())
}
