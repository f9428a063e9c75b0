//! WebSocket: one frame in each text message, and all channels on the one socket.

use std::time::Duration;

use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use reeve_model::Result;
use reeve_model::session::Frame;
use reqwest::header::{
    CONNECTION, HeaderValue, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_PROTOCOL, SEC_WEBSOCKET_VERSION,
    UPGRADE,
};
use reqwest::{StatusCode, Upgraded};
use tokio::time::{MissedTickBehavior, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Bytes, Error, Message};

use super::port::{CLOSE_TIMEOUT, LINGER, Port, run_until_closed, send_request};
use super::{Endpoint, errors, queue};
use crate::MAX_FRAME_BYTES;

/// Often enough to keep a proxy from closing the socket of a worker that thinks for long.
const PING_INTERVAL: Duration = Duration::from_secs(15);
/// With not even a pong for this long, the server is taken to be gone.
const SILENCE_LIMIT: Duration = Duration::from_secs(60);

type Socket = WebSocketStream<Upgraded>;

pub async fn run(endpoint: Endpoint, Port { mut outgoing, incoming, mut closed, .. }: Port) -> Result<()> {
    let (mut sink, mut stream) = tokio::select! {
        socket = connect(&endpoint) => socket?.split(),
        _ = &mut closed => return Ok(()),
    };
    let exchange = async {
        tokio::select! {
            biased;
            ended = read(&mut stream, &incoming) => ended,
            () = write(&mut sink, &mut outgoing) => Ok(()),
        }
    };
    let ended = run_until_closed(closed, exchange).await;
    let leave = async {
        let _ = sink.send(Message::Close(Some(CloseFrame { code: CloseCode::Normal, reason: "".into() }))).await;
        if ended.is_ok() {
            let _ = read(&mut stream, &incoming).await;
        }
    };
    let _ = timeout(CLOSE_TIMEOUT, leave).await;
    ended
}

/// The HTTP client makes the handshake, so that both transports have one rule for TLS, proxies and redirects.
/// Tungstenite's own would also refuse a server that selects no subprotocol.
async fn connect(endpoint: &Endpoint) -> Result<Socket> {
    let key = generate_key();
    let mut offer = HeaderValue::from_str(&endpoint.subprotocols.join(", ")).expect("they are tokens");
    offer.set_sensitive(true);
    let request = (endpoint.client().await?.get(endpoint.url.clone()))
        .header(CONNECTION, "Upgrade")
        .header(UPGRADE, "websocket")
        .header(SEC_WEBSOCKET_VERSION, "13")
        .header(SEC_WEBSOCKET_KEY, &key)
        .header(SEC_WEBSOCKET_PROTOCOL, offer);
    let response = send_request(request).await.map_err(errors::unreachable)?;
    if response.status() != StatusCode::SWITCHING_PROTOCOLS {
        return Err(errors::refused(response.status(), errors::unreachable));
    }
    let header = |name| response.headers().get(name);
    let is_websocket = header(UPGRADE).is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket"))
        && header(SEC_WEBSOCKET_ACCEPT).is_some_and(|accept| *accept == derive_accept_key(key.as_bytes()));
    if !is_websocket {
        return Err(errors::broken("its answer is not a WebSocket handshake"));
    }
    if header(SEC_WEBSOCKET_PROTOCOL).is_some_and(|chosen| !endpoint.subprotocols.iter().any(|ours| chosen == ours)) {
        return Err(errors::broken("it selected a subprotocol that was not offered"));
    }
    let upgraded = response.upgrade().await.map_err(|error| errors::unreachable(errors::cause(error)))?;
    let limits =
        WebSocketConfig::default().max_message_size(Some(MAX_FRAME_BYTES)).max_frame_size(Some(MAX_FRAME_BYTES));
    Ok(WebSocketStream::from_raw_socket(upgraded, Role::Client, Some(limits)).await)
}

/// Ends only with the connection. The time spent waiting for the adapter does not count as the server's silence.
async fn read(stream: &mut SplitStream<Socket>, incoming: &queue::Sender) -> Result<()> {
    let silent = |_| errors::lost(format!("the server answered no ping for {}s", SILENCE_LIMIT.as_secs()));
    loop {
        match timeout(SILENCE_LIMIT, stream.next()).await.map_err(silent)? {
            Some(Ok(Message::Text(text))) => incoming.send(Frame::from(Vec::from(Bytes::from(text)))).await,
            // Its reason is the server's own text, which could repeat a credential.
            Some(Ok(Message::Close(Some(close)))) => {
                return Err(errors::lost(format!("the server closed it with code {}", close.code)));
            }
            Some(Ok(Message::Close(None))) | None => return Err(errors::lost("the server closed it")),
            Some(Ok(_)) => {}
            Some(Err(Error::Capacity(_))) => return Err(errors::oversized()),
            Some(Err(Error::Utf8(_))) => return Err(errors::broken("it sent text that is not UTF-8")),
            Some(Err(error)) => return Err(errors::lost(error.to_string())),
        }
    }
}

/// Ends when there is no more to send. If the socket fails, it is for the reader to say why, after its last frames.
async fn write(sink: &mut SplitSink<Socket, Message>, outgoing: &mut queue::Receiver) {
    let mut pings = tokio::time::interval(PING_INTERVAL);
    pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        let message = tokio::select! {
            biased;
            frame = outgoing.take() => match frame.map(|frame| String::from_utf8(frame.data)) {
                Some(Ok(text)) => Message::text(text),
                Some(Err(not_text)) => Message::binary(not_text.into_bytes()),
                None => return tokio::time::sleep(LINGER).await,
            },
            _ = pings.tick() => Message::Ping(Bytes::new()),
        };
        let _ = sink.send(message).await;
    }
}
