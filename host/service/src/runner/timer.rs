//! One timer for deadlines that change often.

use std::pin::Pin;
use std::time::Instant;

use tokio::time::Sleep;

/// Most deadlines only move later, as the stall timeout does with each frame. So the timer is reset only for an earlier
/// one, and may fire early.
#[derive(Default)]
pub struct DeadlineTimer(Option<Pin<Box<Sleep>>>);

impl DeadlineTimer {
    /// Cancel-safe.
    pub async fn wait_until(&mut self, deadline: Option<Instant>) {
        let Some(deadline) = deadline.map(Into::into) else { return std::future::pending().await };
        let sleep = self.0.get_or_insert_with(|| Box::pin(tokio::time::sleep_until(deadline)));
        if deadline < sleep.deadline() {
            sleep.as_mut().reset(deadline);
        }
        sleep.await;
        self.0 = None;
    }
}
