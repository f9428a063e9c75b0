//! Bounds the updates that wait to be written, which the SDK would queue without limit.

use tokio::io::AsyncWrite;
use tokio::sync::watch;
use tokio_util::io::InspectWriter;

const MAX_UPDATES: usize = 1000;

/// About how many updates the SDK has yet to write.
#[derive(Clone, Default)]
pub struct Backlog(watch::Sender<usize>);

impl Backlog {
    pub fn add(&self) {
        self.0.send_modify(|updates| *updates += 1);
    }

    /// Waits for an editor that has fallen behind.
    pub async fn room(&self) {
        let _ = self.0.subscribe().wait_for(|updates| *updates < MAX_UPDATES).await;
    }

    /// Counts the lines that the SDK writes to `output`.
    pub fn track(self, output: impl AsyncWrite) -> impl AsyncWrite {
        let count = move |bytes: &[u8]| {
            let written = bytes.iter().filter(|byte| **byte == b'\n').count();
            self.0.send_modify(|updates| *updates = updates.saturating_sub(written));
        };
        InspectWriter::new(output, count)
    }
}
