//! The connection to a worker, which is a local process or a remote server.

use std::io;

use reeve_model::Failure;
use reeve_model::session::{Frame, Input};

use crate::remote::{Connection, Endpoint};
use crate::stdio::StdioTransport;
use crate::{Exit, frames};

pub enum Transport {
    Local(Box<StdioTransport>),
    Remote(Connection),
}

#[derive(Clone)]
pub enum TransportEnd {
    Exited(Exit),
    /// Its message lacks a subject: "cannot be reached: …".
    Disconnected(Failure),
}

impl Transport {
    /// Frames can be queued at once. [`Self::receive`] reports a failure to connect.
    pub fn connect(endpoint: &Endpoint) -> Self {
        Self::Remote(Connection::open(endpoint.clone()))
    }

    /// Queues a frame, and never waits for the worker.
    pub fn send(&mut self, frame: Frame) -> io::Result<()> {
        match self {
            Self::Local(stdio) => stdio.send(&frame.data),
            Self::Remote(connection) => connection.send(frame),
        }
    }

    pub fn close_input(&mut self) {
        match self {
            Self::Local(stdio) => stdio.close_input(),
            Self::Remote(connection) => connection.close(),
        }
    }

    /// The next frames; or, once all have been taken, how the transport ended. Cancel-safe.
    pub async fn receive(&mut self) -> Result<Vec<Input>, TransportEnd> {
        let input = |frame| match frame {
            frames::Frame::Whole(bytes) => Input::Frame(Frame::from(bytes)),
            frames::Frame::Oversized(start) => Input::Oversized(start),
        };
        Ok(match self {
            Self::Local(stdio) => stdio.receive().await.map_err(TransportEnd::Exited)?.into_iter().map(input).collect(),
            Self::Remote(connection) => {
                connection.receive().await.map_err(TransportEnd::Disconnected)?.into_iter().map(Input::Frame).collect()
            }
        })
    }

    /// Begins to end the worker's tree, or the connection.
    pub fn terminate(&mut self) {
        match self {
            Self::Local(stdio) => stdio.process.terminate(),
            Self::Remote(connection) => connection.close(),
        }
    }

    /// Returns when the worker's tree or the connection is gone.
    pub async fn shut_down(mut self) -> TransportEnd {
        self.terminate();
        match self {
            Self::Local(mut stdio) => TransportEnd::Exited(stdio.process.wait().await),
            Self::Remote(mut connection) => loop {
                if let Err(ending) = connection.receive().await {
                    break TransportEnd::Disconnected(ending);
                }
            },
        }
    }

    /// Whether frames from the worker may have been lost.
    pub fn has_gaps(&self) -> bool {
        matches!(self, Self::Remote(connection) if connection.has_gaps())
    }
}
