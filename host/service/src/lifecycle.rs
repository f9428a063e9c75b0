//! When the service exits: on request, when it is idle, or when it has drained for an upgrade.

use std::sync::atomic::{AtomicBool, Ordering};

use reeve_model::{Code, Result};
use tokio::sync::watch;

#[derive(Default)]
pub struct Lifecycle {
    activity_count: watch::Sender<usize>,
    is_stopping: watch::Sender<bool>,
    is_draining: AtomicBool,
}

/// The service is not idle while one of these exists.
pub struct ActivityGuard(watch::Sender<usize>);

impl Drop for ActivityGuard {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

impl Lifecycle {
    pub fn begin_activity(&self) -> ActivityGuard {
        self.activity_count.send_modify(|count| *count += 1);
        ActivityGuard(self.activity_count.clone())
    }

    pub fn watch_activity_count(&self) -> watch::Receiver<usize> {
        self.activity_count.subscribe()
    }

    pub fn request_stop(&self) {
        self.is_stopping.send_replace(true);
    }

    pub async fn wait_for_stop(&self) {
        let _ = self.is_stopping.subscribe().wait_for(|is_stopping| *is_stopping).await;
    }

    /// False if it was draining already.
    pub fn begin_drain(&self) -> bool {
        !self.is_draining.swap(true, Ordering::SeqCst)
    }

    pub fn is_draining(&self) -> bool {
        self.is_draining.load(Ordering::SeqCst)
    }

    /// Clients of its own version could otherwise keep a draining service busy indefinitely.
    pub fn check_accepts_attempts(&self) -> Result<()> {
        if self.is_draining() {
            let message = "the service is making way for a newer Reeve; restart this program with that one";
            return Err(Code::ServiceUnavailable.with_message(message));
        }
        Ok(())
    }
}
