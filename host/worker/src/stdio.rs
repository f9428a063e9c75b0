//! Frames to and from a local worker, one on each line of its standard streams.

use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncReadExt, AsyncWrite};
use tokio::process::{ChildStdin, ChildStdout};

use crate::frames::{Frame, MAX_FRAME_BYTES, Splitter};
use crate::process::{DRAIN_TIMEOUT, Exit, Process};

/// What a pipe holds.
const READ_BYTES: usize = 64 << 10;

pub struct StdioTransport {
    pub process: Process,
    input: Input,
    stdout: Option<ChildStdout>,
    buffer: Vec<u8>,
    splitter: Splitter,
    exit: Option<Exit>,
}

/// Writing never waits for the worker, which may itself be waiting for us to read.
struct Input {
    stdin: Option<ChildStdin>,
    unsent: VecDeque<u8>,
    closing: bool,
}

impl StdioTransport {
    pub(crate) fn new(process: Process, stdin: ChildStdin, stdout: ChildStdout) -> Self {
        Self {
            process,
            input: Input { stdin: Some(stdin), unsent: VecDeque::new(), closing: false },
            stdout: Some(stdout),
            buffer: Vec::with_capacity(READ_BYTES),
            splitter: Splitter::new(MAX_FRAME_BYTES),
            exit: None,
        }
    }

    /// Queues a frame. It is written during [`Self::receive`].
    pub fn send(&mut self, frame: &[u8]) -> io::Result<()> {
        if self.input.unsent.len() > MAX_FRAME_BYTES {
            return Err(io::Error::other("it has stopped reading its input"));
        }
        self.input.unsent.extend(frame);
        self.input.unsent.push_back(b'\n');
        Ok(())
    }

    pub fn close_input(&mut self) {
        self.input.closing = true;
    }

    /// The next frames; or, once all have been taken and the tree is gone, how the worker exited. Cancel-safe.
    pub async fn receive(&mut self) -> Result<Vec<Frame>, Exit> {
        let mut frames = Vec::new();
        while frames.is_empty() {
            let Some(stdout) = &mut self.stdout else { return Err(self.process.wait().await) };
            self.buffer.clear();
            let read = tokio::select! {
                biased;
                () = std::future::poll_fn(|context| self.input.pump(context)) => unreachable!("pumping never ends"),
                read = stdout.read_buf(&mut self.buffer) => read.unwrap_or(0),
                exit = self.process.wait(), if self.exit.is_none() => {
                    self.exit = Some(exit);
                    continue;
                }
                () = async { tokio::time::sleep(DRAIN_TIMEOUT).await }, if self.exit.is_some() => 0,
            };
            self.splitter.feed(&self.buffer, &mut frames);
            if read == 0 {
                self.splitter.end_line(&mut frames);
                self.stdout = None;
            }
        }
        Ok(frames)
    }
}

impl Input {
    /// Writes whatever the pipe takes, and is always pending.
    fn pump(&mut self, context: &mut Context) -> Poll<()> {
        while let Some(stdin) = self.stdin.as_mut().filter(|_| !self.unsent.is_empty()) {
            match std::task::ready!(Pin::new(stdin).poll_write(context, self.unsent.as_slices().0)) {
                Ok(written @ 1..) => drop(self.unsent.drain(..written)),
                // The worker has closed its end; its exit will say why.
                _ => self.stdin = None,
            }
        }
        self.unsent.clear();
        self.unsent.shrink_to(READ_BYTES);
        if self.closing {
            self.stdin = None;
        }
        Poll::Pending
    }
}
