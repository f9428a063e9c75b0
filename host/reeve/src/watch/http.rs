//! MCP's Streamable HTTP.
//!
//! It is written out here, and not left to rmcp, because existing clients skip the handshake's second half, repeat
//! request ids, and cannot take a priming event or a replay.

use std::convert::Infallible;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::middleware::{self, Next};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router, routing};
use futures_util::{StreamExt, stream};
use reeve_api::observation::ObservationApi;
use reeve_model::text::head;
use serde_json::{Value, json};
use subtle::ConstantTimeEq;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::shared::Shared;
use super::tools::{self, Tools};

const SESSION: &str = "mcp-session-id";
const VERSION: &str = "mcp-protocol-version";
/// Newest first.
const VERSIONS: [&str; 5] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05", "2024-10-07"];
const MAX_BODY_BYTES: usize = 1 << 20;
const MAX_BATCH: usize = 100;

/// Serves until it is dropped.
pub struct Server {
    pub url: String,
    _stop_connections: DropGuard,
    accepting: JoinHandle<std::io::Result<()>>,
}

/// Returns when the port is free, since the next server may want it.
impl Drop for Server {
    fn drop(&mut self) {
        self.accepting.abort();
        let _ = tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(&mut self.accepting));
    }
}

#[derive(Clone)]
struct App {
    observation: Arc<dyn ObservationApi>,
    shared: Arc<Shared>,
    is_loopback: bool,
}

/// An HTTP status, with a JSON-RPC error for its body.
struct Refusal(StatusCode, i32, &'static str);

pub fn url(address: SocketAddr) -> String {
    format!("http://{address}/mcp")
}

impl Server {
    pub(super) fn start(observation: Arc<dyn ObservationApi>, shared: Arc<Shared>) -> Result<Self, String> {
        let wanted = shared.settings().address()?;
        let bind = || {
            let listener = std::net::TcpListener::bind(wanted)?;
            listener.set_nonblocking(true)?;
            std::io::Result::Ok((listener.local_addr()?, tokio::net::TcpListener::from_std(listener)?))
        };
        let (address, listener) = bind().map_err(|error| {
            format!(
                "{wanted} cannot be opened: {error}; stop what has it (dsh-as-mcp-server, perhaps) or set `port` in \
                 ~/.dsh-mcp-bridge/config.json, then restart dsh"
            )
        })?;
        let app = App { observation, shared, is_loopback: address.ip().is_loopback() };
        let router = Router::new()
            .fallback_service(routing::post(post).get(get).delete(delete).with_state(app.clone()))
            .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
            .layer(middleware::from_fn_with_state(app, guard));
        let stop = CancellationToken::new();
        let listener = axum::serve::ListenerExt::tap_io(listener, |stream| drop(stream.set_nodelay(true)));
        let accepting = tokio::spawn(
            axum::serve(listener, router).with_graceful_shutdown(stop.clone().cancelled_owned()).into_future(),
        );
        Ok(Self { url: url(address), _stop_connections: stop.drop_guard(), accepting })
    }
}

/// Comes before a byte of the body is read.
async fn guard(State(app): State<App>, request: Request, next: Next) -> Response {
    let (headers, token) = (request.headers(), &app.shared.settings().token);
    // Off loopback the names of this machine are not known, and there is always a token.
    let is_foreign_host = app.is_loopback && !text(headers, "host").is_some_and(is_local);
    let is_foreign_origin = headers.contains_key("origin") && !text(headers, "origin").is_some_and(is_local);
    if is_foreign_host || is_foreign_origin {
        return Refusal(StatusCode::FORBIDDEN, -32000, "the Host or Origin is not this machine").into_response();
    }
    let given = text(headers, "authorization").and_then(|value| value.split_once(' '));
    let given = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map_or_default(|(_, given)| given);
    let is_open = token.is_empty() && app.is_loopback;
    if !is_open && (given.is_empty() || !bool::from(given.as_bytes().ct_eq(token.as_bytes()))) {
        let help = "send `Authorization: Bearer TOKEN`; `reeve setup watch` prints a client configuration with it";
        let body = Json(json!({"error": "unauthorized", "help": help}));
        return (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], body).into_response();
    }
    next.run(request).await
}

/// Whether a Host or an Origin names loopback.
fn is_local(place: &str) -> bool {
    let uri = place.parse::<Uri>().ok().filter(|_| !place.contains('@'));
    uri.as_ref().and_then(Uri::host).is_some_and(|host| {
        host.eq_ignore_ascii_case("localhost")
            || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
    })
}

async fn post(State(app): State<App>, headers: HeaderMap, body: Bytes) -> Result<Response, Refusal> {
    accepts_events(&headers)?;
    if !text(&headers, "content-type").is_some_and(|kind| kind.to_lowercase().starts_with("application/json")) {
        return Err(Refusal(StatusCode::UNSUPPORTED_MEDIA_TYPE, -32000, "the content type must be application/json"));
    }
    let messages = match serde_json::from_slice(&body) {
        Ok(Value::Array(batch)) => batch,
        Ok(message) => vec![message],
        Err(_) => return Err(Refusal(StatusCode::BAD_REQUEST, -32700, "the body is not JSON")),
    };
    if !(1..=MAX_BATCH).contains(&messages.len()) || messages.iter().any(|message| message["jsonrpc"] != "2.0") {
        return Err(Refusal(StatusCode::BAD_REQUEST, -32600, "the body is not 1 to 100 JSON-RPC messages"));
    }
    let session = match &messages[..] {
        [only] if only["method"] == "initialize" => app.shared.clients.begin(),
        _ => app.session(&headers)?.into(),
    };
    // The tools write files.
    let answer = move || messages.iter().filter_map(|message| app.answer(message)).collect::<Vec<_>>();
    let answers = tokio::task::spawn_blocking(answer).await;
    let answers = answers.map_err(|_| Refusal(StatusCode::INTERNAL_SERVER_ERROR, -32603, "see the service's log"))?;
    if answers.is_empty() {
        return Ok(StatusCode::ACCEPTED.into_response());
    }
    let events = stream::iter(answers).map(|answer| event(&answer.to_string()));
    Ok(([(SESSION, session)], Sse::new(events)).into_response())
}

async fn get(State(app): State<App>, headers: HeaderMap) -> Result<Response, Refusal> {
    let session = app.session(&headers)?;
    accepts_events(&headers)?;
    let taken = Refusal(StatusCode::CONFLICT, -32000, "this session already has a stream open");
    let mut notifications = app.shared.clients.listen(session).ok_or(taken)?;
    let events = stream::poll_fn(move |context| notifications.poll_recv(context)).map(|message| event(&message));
    Ok(([(SESSION, session)], Sse::new(events).keep_alive(KeepAlive::default())).into_response())
}

async fn delete(State(app): State<App>, headers: HeaderMap) -> Result<(), Refusal> {
    app.shared.clients.end(app.session(&headers)?);
    Ok(())
}

impl App {
    fn session<'a>(&self, headers: &'a HeaderMap) -> Result<&'a str, Refusal> {
        match text(headers, SESSION) {
            None => Err(Refusal(StatusCode::BAD_REQUEST, -32000, "there is no Mcp-Session-Id; initialize first")),
            Some(id) if !self.shared.clients.touch(id) => {
                Err(Refusal(StatusCode::NOT_FOUND, -32000, "there is no such session; initialize again"))
            }
            Some(_) if text(headers, VERSION).is_some_and(|version| !VERSIONS.contains(&version)) => {
                Err(Refusal(StatusCode::BAD_REQUEST, -32000, "this MCP-Protocol-Version is not supported"))
            }
            Some(id) => Ok(id),
        }
    }

    /// None unless the message is a request.
    fn answer(&self, message: &Value) -> Option<Value> {
        let (id, method, params) = (message.get("id")?, message["method"].as_str()?, &message["params"]);
        let (tools, tool) = (Tools { observation: &*self.observation, shared: &self.shared }, params["name"].as_str());
        let result = match method {
            "initialize" => Some(json!({
                "protocolVersion": VERSIONS.iter().find(|known| params["protocolVersion"] == **known).unwrap_or(&VERSIONS[0]),
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "dsh-as-mcp-server", "title": "Reeve", "version": env!("CARGO_PKG_VERSION")},
            })),
            "ping" => Some(json!({})),
            "tools/list" => Some(json!({"tools": serde_json::from_str::<Value>(tools::LIST).expect("it is JSON")})),
            "tools/call" => tool.and_then(|tool| tools.call(tool, &params["arguments"])),
            _ => None,
        };
        Some(match result {
            Some(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            None => error(id, -32601, &format!("there is no {:?}", head(tool.unwrap_or(method), 100))),
        })
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(error(&Value::Null, self.1, self.2))).into_response()
    }
}

fn error(id: &Value, code: i32, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}

fn event(json: &str) -> Result<Event, Infallible> {
    Ok(Event::default().event("message").data(json))
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn accepts_events(headers: &HeaderMap) -> Result<(), Refusal> {
    match text(headers, "accept").is_none_or(|kinds| kinds.contains("text/event-stream") || kinds.contains("*/*")) {
        true => Ok(()),
        false => Err(Refusal(StatusCode::NOT_ACCEPTABLE, -32000, "the client must accept text/event-stream")),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_loopback_is_local() {
        for place in ["localhost:51630", "127.0.0.1", "[::1]:1", "http://LOCALHOST:3000", "https://127.0.0.2"] {
            assert!(super::is_local(place), "{place}");
        }
        for place in ["", "null", "localhost.example.org", "http://127.0.0.1.example.org", "a@localhost", "10.0.0.1"] {
            assert!(!super::is_local(place), "{place}");
        }
    }
}
