//! A connection to a remote worker.
//!
//! It runs as a task of its own, so it sends pings while the session is busy, and closes properly even if the session is
//! dropped.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use reeve_model::session::Frame;
use reeve_model::{Code, Failure, Result};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::port::Port;
use super::{Endpoint, errors, http, queue, websocket};
use crate::MAX_FRAME_BYTES;

/// How far reading may run ahead of the adapter. A larger frame is queued alone.
const READ_AHEAD_BYTES: usize = 1 << 20;

pub struct Connection {
    /// Dropping it ends the connection, after the frames that are queued.
    open: Option<(queue::Sender, oneshot::Sender<()>)>,
    closing: bool,
    received: queue::Receiver,
    has_gaps: Arc<AtomicBool>,
    task: JoinHandle<Result<()>>,
    failure: Option<Failure>,
}

impl Connection {
    pub(crate) fn open(endpoint: Endpoint) -> Self {
        let ((sender, outgoing), (incoming, received)) = (queue::new(MAX_FRAME_BYTES), queue::new(READ_AHEAD_BYTES));
        let ((close, closed), has_gaps) = (oneshot::channel(), Arc::<AtomicBool>::default());
        let port = Port { outgoing, incoming, closed, has_gaps: has_gaps.clone() };
        let task = tokio::spawn(async move {
            if endpoint.is_websocket { websocket::run(endpoint, port).await } else { http::run(endpoint, port).await }
        });
        Self { open: Some((sender, close)), closing: false, received, has_gaps, task, failure: None }
    }

    pub(crate) fn send(&mut self, frame: Frame) -> io::Result<()> {
        match self.open.as_ref().is_none_or(|(sender, _)| sender.try_send(frame)) {
            true => Ok(()),
            false => Err(io::Error::other("it has stopped reading its input")),
        }
    }

    /// Takes effect at the next [`Self::receive`], so a last frame can still be queued.
    pub(crate) fn close(&mut self) {
        self.closing = true;
    }

    /// The next frames; or, once all have been taken, why no more will come. Cancel-safe.
    pub(crate) async fn receive(&mut self) -> Result<Vec<Frame>> {
        self.open.take_if(|_| self.closing);
        if let Some(frames) = self.received.take_all().await {
            return Ok(frames);
        }
        let failure = match self.failure.take() {
            Some(failure) => failure,
            None => match (&mut self.task).await {
                Ok(ended) => ended.err().unwrap_or_else(|| errors::lost("its adapter closed it")),
                Err(panic) => Code::Internal.with_message(panic.to_string()),
            },
        };
        Err(self.failure.insert(failure).clone())
    }

    /// Whether a stream broke and was opened again. What the server wrote to it in between is lost.
    pub(crate) fn has_gaps(&self) -> bool {
        self.has_gaps.load(Ordering::Relaxed)
    }
}
