//! A minimal MCP client for `reeve mcp`.

use std::process::Command;

use super::{Peer, TestEnvironment, Value, json};

pub struct Mcp {
    server: Peer,
    requests: u32,
}

impl Mcp {
    pub fn connect(env: &TestEnvironment) -> Self {
        Self::start(&mut env.command(&["mcp"]))
    }

    pub fn start(command: &mut Command) -> Self {
        let mut mcp = Self { server: Peer::start(command), requests: 0 };
        let handshake = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "0"}});
        assert_eq!(mcp.request("initialize", handshake)["serverInfo"]["name"], "reeve");
        mcp.send(json!({"method": "notifications/initialized"}));
        mcp
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        self.server.send(message);
    }

    /// The size of the last response.
    pub fn last_bytes(&self) -> usize {
        self.server.last_bytes
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.requests += 1;
        self.send(json!({"id": self.requests, "method": method, "params": params}));
        loop {
            let message = self.server.receive();
            if message["id"] == self.requests {
                return message["result"].clone();
            }
        }
    }

    pub fn call_raw(&mut self, tool: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    /// The structure and the text of a call that must succeed.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> (Value, String) {
        let result = self.call_raw(tool, arguments);
        assert_ne!(result["isError"], true, "{result:#}");
        (result["structuredContent"].clone(), result["content"][0]["text"].as_str().unwrap().into())
    }

    /// The text of a call that must fail.
    #[track_caller]
    pub fn call_expecting_error(&mut self, tool: &str, arguments: Value) -> String {
        let result = self.call_raw(tool, arguments);
        assert_eq!(result["isError"], true, "{result:#}");
        result["content"][0]["text"].as_str().unwrap().into()
    }

    pub fn wait(&mut self, id: &str) -> (Value, String) {
        let (structure, text) = self.call("task_wait", json!({"ids": [id], "timeout_s": 600}));
        (structure["tasks"][0].clone(), text)
    }

    /// Pages through a part of a task.
    pub fn read_all(&mut self, mut arguments: Value) -> String {
        let mut full_text = String::new();
        loop {
            let result = self.call_raw("task_show", arguments.clone());
            full_text += result["content"][0]["text"].as_str().unwrap();
            let footer = result["content"][1]["text"].as_str().unwrap();
            match footer.trim_end_matches(']').rsplit_once("offset ") {
                Some((_, offset)) => arguments["offset"] = json!(offset.parse::<u64>().unwrap()),
                None => return full_text,
            }
        }
    }
}
