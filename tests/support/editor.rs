//! A minimal ACP client, which drives `reeve acp`.

use super::{Peer, TestEnvironment, Value, json};

pub struct Editor {
    pub peer: Peer,
    requests: u32,
    pub session: Value,
    /// The updates received since the last request was sent.
    pub updates: Vec<Value>,
}

impl Editor {
    pub fn connect(env: &TestEnvironment, capabilities: Value) -> Self {
        Self::start(env, &["acp"], capabilities)
    }

    pub fn start(env: &TestEnvironment, arguments: &[&str], capabilities: Value) -> Self {
        let peer = Peer::start(&mut env.command(arguments));
        let mut editor = Self { peer, requests: 0, session: Value::Null, updates: Vec::new() };
        let handshake = editor.call("initialize", json!({"protocolVersion": 1, "clientCapabilities": capabilities}));
        assert_eq!(handshake["result"]["agentInfo"]["name"], "reeve");
        editor
    }

    pub fn open(env: &TestEnvironment) -> Self {
        let mut editor = Self::connect(env, json!({}));
        editor.new_session(env, json!([]));
        editor
    }

    pub fn new_session(&mut self, env: &TestEnvironment, servers: Value) -> Value {
        let opened = self.call("session/new", json!({"cwd": env.project, "mcpServers": servers}))["result"].take();
        self.session = opened["sessionId"].clone();
        opened
    }

    pub fn id(&self) -> &str {
        self.session.as_str().unwrap()
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        self.peer.send(message);
    }

    /// The next message that is not an update.
    pub fn next(&mut self) -> Value {
        loop {
            let mut message = self.peer.receive();
            if message["method"] != "session/update" {
                return message;
            }
            self.updates.push(message["params"]["update"].take());
        }
    }

    /// Returns the response, or a request that comes before it.
    pub fn call(&mut self, method: &str, mut params: Value) -> Value {
        (self.requests, self.updates, params["sessionId"]) = (self.requests + 1, Vec::new(), self.session.clone());
        self.send(json!({"id": self.requests, "method": method, "params": params}));
        self.next()
    }

    pub fn prompt(&mut self, text: &str) -> Value {
        self.call("session/prompt", json!({"prompt": [{"type": "text", "text": text}]}))
    }

    #[track_caller]
    pub fn turn(&mut self, text: &str) {
        assert_stop_reason(&self.prompt(text), "end_turn");
    }

    pub fn respond(&mut self, request: &Value, result: Value) -> Value {
        self.send(json!({"id": request["id"], "result": result}));
        self.next()
    }

    #[track_caller]
    pub fn select(&mut self, request: &Value, option: &str) -> Value {
        assert_eq!(request["method"], "session/request_permission", "{request:#}");
        self.respond(request, json!({"outcome": {"outcome": "selected", "optionId": option}}))
    }

    pub fn filter_updates(&self, kind: &str) -> Vec<&Value> {
        self.updates.iter().filter(|update| update["sessionUpdate"] == kind).collect()
    }

    pub fn text(&self, kind: &str) -> String {
        self.filter_updates(kind).iter().map(|update| update["content"]["text"].as_str().unwrap()).collect()
    }
}

#[track_caller]
pub fn assert_stop_reason(response: &Value, reason: &str) {
    assert_eq!(response["result"]["stopReason"], reason, "{response:#}");
}
