//! A call that stays open, with messages in both directions. An observed agent connects by it.

use std::io;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::codec::{IpcCodec, Packet};

/// In each direction. When it is full, the sender waits.
const CAPACITY: usize = 256;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Message {
    pub method: String,
    #[serde(default)]
    pub params: Value,
    /// Of a request, and of its reply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<u64>,
}

impl Message {
    pub fn new(method: &str, params: impl Serialize) -> Self {
        Self { method: method.into(), params: json!(params), id: None }
    }

    pub fn reply(id: u64, result: impl Serialize) -> Self {
        Self { id: Some(id), ..Self::new("reply", result) }
    }
}

/// One end of a pair of channels.
pub struct Pipe {
    pub incoming: mpsc::Receiver<Message>,
    pub outgoing: mpsc::Sender<Message>,
}

impl Pipe {
    pub fn create_pair() -> (Self, Self) {
        let ((to_left, left), (to_right, right)) = (mpsc::channel(CAPACITY), mpsc::channel(CAPACITY));
        (Self { incoming: left, outgoing: to_right }, Self { incoming: right, outgoing: to_left })
    }

    /// Relays between this end and a connection until either closes. Returns the call's result, if that ended it.
    pub async fn relay(mut self, reader: &mut IpcCodec<'_>) -> io::Result<Option<Vec<u8>>> {
        let mut writer = reader.split();
        let write = async {
            while let Some(message) = self.incoming.recv().await {
                writer.send_chunk(&serde_json::to_vec(&message)?).await?;
            }
            Ok(None)
        };
        let read = async {
            loop {
                match reader.receive_bounded().await? {
                    Packet::Chunk(message) => drop(self.outgoing.send(serde_json::from_slice(&message)?).await),
                    Packet::Json(result) => return Ok(Some(result)),
                }
            }
        };
        tokio::select! {
            biased;
            read = read => read,
            written = write => written,
        }
    }
}
