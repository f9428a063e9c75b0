//! A connection carries one call: the server's hello, the request, any number of chunks, and the result.
//! The client sends chunks only in a pipe.

use std::io;

use interprocess::local_socket::tokio::Stream;
use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

const CHUNK: u8 = b'c';
const JSON: u8 = b'j';
/// Enough for the largest prompt, with every byte of it escaped.
const MAX_CALL_BYTES: u32 = 128 << 20;

pub enum Packet {
    /// A part of a streamed response.
    Chunk(Vec<u8>),
    Json(Vec<u8>),
}

pub struct IpcCodec<'a>(BufReader<&'a Stream>);

impl<'a> IpcCodec<'a> {
    pub fn new(stream: &'a Stream) -> Self {
        Self(BufReader::new(stream))
    }

    /// A second codec on the same connection, for writing while this one reads.
    pub fn split(&self) -> Self {
        Self::new(self.0.get_ref())
    }

    pub async fn send_json(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.write_packet(JSON, &serde_json::to_vec(message)?).await
    }

    pub async fn send_chunk(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.write_packet(CHUNK, bytes).await
    }

    async fn write_packet(&mut self, kind: u8, body: &[u8]) -> io::Result<()> {
        let length = u32::try_from(body.len()).map_err(io::Error::other)?;
        self.0.write_all(&[&[kind][..], &length.to_be_bytes(), body].concat()).await
    }

    pub(crate) async fn receive(&mut self) -> io::Result<Packet> {
        self.receive_up_to(u32::MAX).await
    }

    /// For packets that may come from a client.
    pub(crate) async fn receive_bounded(&mut self) -> io::Result<Packet> {
        self.receive_up_to(MAX_CALL_BYTES).await
    }

    async fn receive_up_to(&mut self, max_bytes: u32) -> io::Result<Packet> {
        let (kind, length) = (self.0.read_u8().await?, self.0.read_u32().await?);
        if length > max_bytes {
            return Err(io::Error::other(format!("the call is over the limit of {} MiB", max_bytes >> 20)));
        }
        let mut body = vec![0; length as usize];
        self.0.read_exact(&mut body).await?;
        Ok(if kind == CHUNK { Packet::Chunk(body) } else { Packet::Json(body) })
    }

    pub async fn receive_json<T: serde::de::DeserializeOwned>(&mut self) -> io::Result<T> {
        match self.receive_bounded().await? {
            Packet::Json(body) => Ok(serde_json::from_slice(&body)?),
            Packet::Chunk(_) => Err(io::ErrorKind::InvalidData.into()),
        }
    }

    /// Resolves when the peer closes the connection. The peer must have nothing more to send.
    pub async fn wait_for_close(&mut self) {
        let _ = self.0.fill_buf().await;
    }
}
