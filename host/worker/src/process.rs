//! A supervised process: when it ends, or is ended, so does everything that it started.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::task::JoinSet;

use crate::monitor::ProcessTree;

const TAIL_BYTES: usize = 16 << 10;
/// Pipes close with the tree. This only bounds the wait if a process has escaped it.
pub(crate) const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub struct Exit {
    /// None if a signal ended it.
    pub code: Option<i32>,
    /// The end of its stderr, with its stdout unless that carried frames.
    pub tail: String,
}

/// Dropping it ends the tree too, but does not wait for that.
pub struct Process {
    tree: ProcessTree,
    tail: Arc<Mutex<VecDeque<u8>>>,
    readers: JoinSet<()>,
}

impl Process {
    pub(crate) fn new(tree: ProcessTree) -> Self {
        Self { tree, tail: Arc::default(), readers: JoinSet::new() }
    }

    pub(crate) fn capture_tail(&mut self, mut pipe: impl AsyncRead + Send + Unpin + 'static) {
        let tail = self.tail.clone();
        self.readers.spawn(async move {
            let mut buffer = Vec::with_capacity(TAIL_BYTES);
            while let Ok(1..) = pipe.read_buf(&mut buffer).await {
                let mut tail = tail.lock().unwrap();
                tail.extend(buffer.drain(..));
                let excess = tail.len().saturating_sub(TAIL_BYTES);
                tail.drain(..excess);
            }
        });
    }

    /// Resolves when the program has exited and its tree is gone. Cancel-safe, and may be called again.
    pub async fn wait(&mut self) -> Exit {
        let code = self.tree.wait().await;
        let _ = tokio::time::timeout(DRAIN_TIMEOUT, async { while self.readers.join_next().await.is_some() {} }).await;
        Exit { code, tail: self.read_tail() }
    }

    /// Asks the tree to end and, after a short grace, forces it. [`Self::wait`] tells when it has.
    pub fn terminate(&mut self) {
        self.tree.terminate();
    }

    fn read_tail(&self) -> String {
        String::from_utf8_lossy(self.tail.lock().unwrap().make_contiguous()).trim().into()
    }
}
