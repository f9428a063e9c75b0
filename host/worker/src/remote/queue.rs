//! A queue of frames that is bounded by their bytes.

use std::sync::Arc;

use reeve_model::session::Frame;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

/// What even an empty frame takes up.
const OVERHEAD_BYTES: usize = 128;

#[derive(Clone)]
pub struct Sender {
    frames: mpsc::UnboundedSender<(Frame, OwnedSemaphorePermit)>,
    room: Arc<Semaphore>,
    capacity: usize,
}

pub struct Receiver(mpsc::UnboundedReceiver<(Frame, OwnedSemaphorePermit)>);

/// A frame that is larger than `capacity` fits when the queue is empty.
pub fn new(capacity: usize) -> (Sender, Receiver) {
    let (frames, receiver) = mpsc::unbounded_channel();
    (Sender { frames, room: Arc::new(Semaphore::new(capacity)), capacity }, Receiver(receiver))
}

impl Sender {
    /// Waits for room.
    pub async fn send(&self, frame: Frame) {
        let room = self.room.clone().acquire_many_owned(self.size(&frame)).await.expect("it is never closed");
        let _ = self.frames.send((frame, room));
    }

    /// False if there is no room.
    pub fn try_send(&self, frame: Frame) -> bool {
        let room = self.room.clone().try_acquire_many_owned(self.size(&frame));
        room.map(|room| drop(self.frames.send((frame, room)))).is_ok()
    }

    fn size(&self, frame: &Frame) -> u32 {
        (frame.data.len() + OVERHEAD_BYTES).min(self.capacity) as u32
    }
}

impl Receiver {
    /// None once the senders are gone and the queue is empty. Cancel-safe.
    pub async fn take(&mut self) -> Option<Frame> {
        self.0.recv().await.map(|(frame, _)| frame)
    }

    /// As [`Self::take`], with all that waits.
    pub async fn take_all(&mut self) -> Option<Vec<Frame>> {
        let mut waiting = Vec::new();
        self.0.recv_many(&mut waiting, usize::MAX).await;
        (!waiting.is_empty()).then(|| waiting.into_iter().map(|(frame, _)| frame).collect())
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_full_queue_holds_its_sender_back_and_a_huge_frame_goes_alone() {
        let frame = |bytes| Frame::from(vec![0; bytes]);
        let (sender, mut receiver) = new(1000);
        assert!(sender.try_send(frame(300)) && sender.try_send(frame(300)));
        assert!(!sender.try_send(frame(300)));
        assert!(sender.send(frame(5000)).now_or_never().is_none());
        assert_eq!(receiver.take_all().await.unwrap().len(), 2);
        assert!(sender.try_send(frame(5000)) && !sender.try_send(frame(0)));
    }
}
