//! Loose reading of agents' JSON, and the shapes that their protocols share.

use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::adapter::{McpServer, Pair};

/// Agents add and omit fields freely, so it pays to read loosely. What is too deep to parse reads as
/// null, which no rule allows.
pub fn value(raw: &RawValue) -> Value {
    serde_json::from_str(raw.get()).unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or_default(Vec::as_slice)
}

pub fn string(value: &Value) -> Option<String> {
    value.as_str().map(Into::into)
}

/// An entry of `mcpServers`, as ACP and others take it.
pub fn mcp_server(server: &McpServer) -> Value {
    let pairs = |pairs: &[Pair]| -> Vec<_> {
        pairs.iter().map(|pair| json!({"name": pair.name, "value": pair.value})).collect()
    };
    match server {
        McpServer::Stdio(server) => {
            json!({"name": server.name, "command": server.command, "args": server.args, "env": pairs(&server.env)})
        }
        McpServer::Http(server) => {
            json!({"type": "http", "name": server.name, "url": server.url, "headers": pairs(&server.headers)})
        }
    }
}
