//! Reads server-sent events, none of them larger than a frame may be.

use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::{Stream, StreamExt};
use reeve_model::session::Frame;
use sse_stream::{Error, SseByteStream};
use tokio_tungstenite::tungstenite::Bytes;

use reeve_model::Result;

use super::{errors, queue};

/// What one channel's streams have in common.
pub struct Events {
    pub channel: Option<String>,
    /// Where a server that numbers its events can take the stream up again.
    pub last_id: Option<String>,
    pub incoming: queue::Sender,
}

impl Events {
    /// Delivers each message until the body ends or breaks. An event that is cut short is dropped.
    pub async fn read(&mut self, body: impl Stream<Item = reqwest::Result<Bytes>>, limit: usize) -> Result<()> {
        // The parser has no limit of its own, so it is starved once an event has grown past ours.
        let unfinished = AtomicUsize::new(0);
        let body = body.take_while(|chunk| {
            let before = unfinished.fetch_add(chunk.as_ref().map_or_default(Bytes::len), Ordering::Relaxed);
            std::future::ready(before <= limit)
        });
        let mut events = pin!(SseByteStream::new(body));
        while let Some(event) = events.next().await {
            unfinished.store(0, Ordering::Relaxed);
            let event = match event {
                Ok(event) => event,
                Err(Error::Body(_)) => break,
                Err(_) => return Err(errors::broken("its event stream is not UTF-8")),
            };
            self.last_id = event.id.or(self.last_id.take());
            let is_message = event.event.as_deref().is_none_or(|kind| matches!(kind, "" | "message"));
            match event.data.filter(|data| is_message && !data.is_empty()) {
                Some(data) if data.len() > limit => return Err(errors::oversized()),
                Some(data) => self.incoming.send(Frame { data: data.into(), channel: self.channel.clone() }).await,
                None => {}
            }
        }
        if unfinished.load(Ordering::Relaxed) > limit { Err(errors::oversized()) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(chunks: impl Iterator<Item = Vec<u8>>, limit: usize) -> (Vec<String>, Result<()>) {
        let (incoming, mut received) = queue::new(1 << 20);
        let body = futures_util::stream::iter(chunks.map(|chunk| Ok(chunk.into())));
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
            let ended = Events { channel: None, last_id: None, incoming }.read(body, limit).await;
            let frames = received.take_all().await.unwrap_or_default();
            (frames.into_iter().map(|frame| String::from_utf8(frame.data).unwrap()).collect(), ended)
        })
    }

    #[test]
    fn an_endless_event_is_refused_in_one_line_or_in_many() {
        for piece in ["xxxxxxxx", "\ndata: x"] {
            let endless = std::iter::once("data: a\n\ndata: ".into()).chain(std::iter::repeat(piece.into()));
            assert_eq!(read(endless, 100), (vec!["a".into()], Err(errors::oversized())));
        }
    }

    proptest! {
        #[test]
        fn messages_do_not_depend_on_line_endings_noise_or_where_reads_end(
            messages in prop::collection::vec(("[a:中😀][a :中😀\n]{0,8}", "|:\n\n|: hi\n|id: 1\n|x: y\n|event: other\ndata: 1\n\n"), 0..8),
            ending in "\n|\r\n|\r",
            cut_short in "|data: a|data: a\n",
            read_size in 1..40usize,
        ) {
            let event = |(data, noise): &(String, String)| format!("{noise}data: {}\n\n", data.replace('\n', "\ndata: "));
            let body = (messages.iter().map(event).collect::<String>() + &cut_short).replace('\n', &ending);
            let expected = messages.into_iter().map(|(data, _)| data).collect();
            prop_assert_eq!(read(body.as_bytes().chunks(read_size).map(Vec::from), 200), (expected, Ok(())));
        }

        #[test]
        fn no_bytes_give_a_message_over_the_limit(
            body in prop::collection::vec("data:|\n|\r|.{0,12}".prop_map(String::into_bytes), 0..30),
            junk in any::<u8>(),
            limit in 1..24usize,
        ) {
            let (messages, _) = read(body.into_iter().chain([vec![junk], b"\n\n".into()]), limit);
            prop_assert!(messages.iter().all(|message| message.len() <= limit));
        }
    }
}
