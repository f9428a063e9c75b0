//! JSON-RPC 2.0 over frames, for adapters whose protocol uses it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::adapter::{Frame, Outbox, Output};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    Standard,
    /// The same messages without the `jsonrpc` key. They are sent as ASCII, which survives a worker that decodes each
    /// piece of its input by itself.
    Bare,
}

/// The id of a request from the worker, kept exactly as it was written.
#[derive(Clone, Debug)]
pub struct Id {
    written: Box<RawValue>,
    dialect: Dialect,
    /// That of the request, on which the response must go too.
    channel: Option<String>,
}

impl Id {
    pub fn is(&self, id: &Value) -> bool {
        serde_json::from_str(self.written.get()).is_ok_and(|own: Value| own == *id)
    }
}

#[derive(Debug, Deserialize)]
pub struct Error {
    pub code: i64,
    #[serde(default)]
    pub message: String,
    #[serde(default)]
    pub data: Value,
}

pub enum Message<'a, Call> {
    Request {
        id: Id,
        method: Cow<'a, str>,
        params: &'a RawValue,
    },
    Notification {
        method: Cow<'a, str>,
        params: &'a RawValue,
    },
    Response {
        call: Call,
        result: Result<&'a RawValue, Error>,
    },
    /// JSON that is not a message, or the response to nothing that is pending.
    Other,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    method: Option<Cow<'a, str>>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "even_if_null")]
    result: Option<&'a RawValue>,
    error: Option<Error>,
    jsonrpc: Option<serde::de::IgnoredAny>,
}

/// A message whose params name a session belongs on that session's channel.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Scope {
    session_id: Option<String>,
}

fn channel(params: &Value) -> Option<String> {
    Scope::deserialize(params).ok()?.session_id
}

/// `"result": null` is a valid response, which a plain `Option` would take for none.
fn even_if_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

/// Our end of a connection. `Call` says what a pending request was for, and comes back with its response.
pub struct Peer<Call> {
    dialect: Dialect,
    last_id: u64,
    pending: BTreeMap<u64, Call>,
}

impl<Call> Default for Peer<Call> {
    fn default() -> Self {
        Self::new(Dialect::Standard)
    }
}

impl<Call> Peer<Call> {
    pub fn new(dialect: Dialect) -> Self {
        Self { dialect, last_id: 0, pending: BTreeMap::new() }
    }

    pub fn call(&mut self, out: &mut Outbox, call: Call, method: &str, params: Value) {
        self.last_id += 1;
        self.pending.insert(self.last_id, call);
        self.dialect.send(out, None, channel(&params), json!({"id": self.last_id, "method": method, "params": params}));
    }

    pub fn receive<'a>(&mut self, frame: &'a str) -> serde_json::Result<Message<'a, Call>> {
        let Envelope { id, method, params, result, error, jsonrpc } = serde_json::from_str(frame)?;
        let params = params.unwrap_or(RawValue::NULL);
        // A JSON log line can have an `id` or an `error` too.
        if jsonrpc.is_none() && self.dialect == Dialect::Standard {
            return Ok(Message::Other);
        }
        Ok(match (id, method, error.map(Err).or(result.map(Ok))) {
            (Some(id), Some(method), _) => {
                let channel = serde_json::from_str(params.get()).ok().and_then(|scope: Scope| scope.session_id);
                Message::Request { id: Id { written: id.to_owned(), dialect: self.dialect, channel }, method, params }
            }
            (None, Some(method), _) => Message::Notification { method, params },
            (Some(id), None, Some(result)) => match id.get().parse().ok().and_then(|id| self.pending.remove(&id)) {
                Some(call) => Message::Response { call, result },
                None => Message::Other,
            },
            _ => Message::Other,
        })
    }
}

pub fn notify(out: &mut Outbox, method: &str, params: Value) {
    Dialect::Standard.send(out, None, channel(&params), json!({"method": method, "params": params}));
}

pub fn respond(out: &mut Outbox, id: &Id, result: impl Serialize) {
    id.dialect.send(out, Some(&id.written), id.channel.clone(), json!({"result": result}));
}

pub const METHOD_NOT_FOUND: i64 = -32601;

/// A worker may wait for ever on a request, so one that is not understood must be rejected, not ignored.
pub fn reject(out: &mut Outbox, id: &Id, code: i64, message: &str) {
    id.dialect.send(out, Some(&id.written), id.channel.clone(), json!({"error": {"code": code, "message": message}}));
}

impl Dialect {
    fn send(self, out: &mut Outbox, id: Option<&RawValue>, channel: Option<String>, body: Value) {
        #[derive(Serialize)]
        struct Sent<'a> {
            #[serde(skip_serializing_if = "Option::is_none")]
            jsonrpc: Option<&'a str>,
            #[serde(skip_serializing_if = "Option::is_none")]
            id: Option<&'a RawValue>,
            #[serde(flatten)]
            body: Value,
        }
        let jsonrpc = (self == Self::Standard).then_some("2.0");
        let text = serde_json::to_string(&Sent { jsonrpc, id, body }).expect("JSON values always serialise");
        let data = if self == Self::Bare { escaped(&text) } else { text }.into();
        out.push(Output::Send(Frame { data, channel, secret: false }));
    }
}

/// Outside its strings JSON is ASCII already.
fn escaped(json: &str) -> String {
    let mut ascii = String::with_capacity(json.len());
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ ..0x80) => ascii.push(byte.into()),
            _ => ascii += &format!("\\u{unit:04x}"),
        }
    }
    ascii
}
