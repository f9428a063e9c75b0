//! Both ends of watching: a fake dsh on the real pipe, and a minimal HTTP client.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use super::{Peer, TestEnvironment, Value, json};

pub const SESSION: &str = "one";

/// Sends the messages that the dsh bundle sends.
pub struct Dsh {
    pipe: Peer,
    unread_messages: Vec<Value>,
    pub session: Value,
    /// The endpoint's URL under `Ok`, or the problem under `Err`.
    pub opened: Value,
}

impl Dsh {
    /// Attaches with an idle session in the project, and asks for any free port.
    pub fn attach(env: &TestEnvironment) -> Self {
        let pipe = Peer::start(env.command(&["dsh-pipe", "--tools", "tasks"]).env("SOME_KEY", "hunter2-hunter2"));
        let session = json!({"id": SESSION, "cwd": env.project});
        let mut dsh = Self { pipe, unread_messages: vec![], session, opened: json!({}) };
        dsh.send_hook("agent/created", json!({}));
        dsh.opened = dsh.request("settings", json!({"port": 0}));
        dsh
    }

    /// Returns once the service has processed the event.
    pub fn send_hook(&mut self, hook: &str, data: Value) {
        self.request("event", json!({"hook": hook, "session": self.session, "data": data}).to_string().into());
    }

    pub fn send_session_event(&mut self, kind: &str, data: Value) {
        self.send_hook("session/event", json!({"type": kind, "data": data}));
    }

    /// "pass", or the verdict's kind and reason.
    pub fn request_tool_call(&mut self, name: &str, arguments: Value) -> String {
        let event = json!({"hook": "tools/pre-execute", "session": self.session, "data": {"name": name}, "arguments": arguments});
        let verdict = self.request("event", event.to_string().into());
        [&verdict["kind"], &verdict["reason"]].iter().filter_map(|part| part.as_str()).collect::<Vec<_>>().join(": ")
    }

    pub fn write(&mut self, path: &str) -> String {
        self.request_tool_call("write", json!({"file_path": path, "content": "x"}))
    }

    pub fn bash(&mut self, command: &str) -> String {
        self.request_tool_call("bash", json!({"command": command}))
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.pipe.send(json!({"method": method, "params": params, "id": 1}));
        self.next("reply")
    }

    /// The oldest unread message with this `method`.
    pub fn next(&mut self, method: &str) -> Value {
        loop {
            if let Some(index) = self.unread_messages.iter().position(|message| message["method"] == method) {
                return self.unread_messages.remove(index)["params"].take();
            }
            self.unread_messages.push(self.pipe.receive());
        }
    }
}

impl Drop for Dsh {
    fn drop(&mut self) {
        let _ = self.pipe.process.kill();
    }
}

/// An MCP session with the endpoint.
pub struct Watcher {
    address: String,
    headers: Vec<(&'static str, String)>,
}

pub struct Response {
    pub status: u16,
    session: Option<String>,
    body: BufReader<TcpStream>,
}

impl Watcher {
    /// With the token that `reeve setup watch` prints.
    pub fn connect(env: &TestEnvironment, dsh: &Dsh) -> Self {
        let url = dsh.opened["Ok"].as_str().unwrap_or_else(|| panic!("{}", dsh.opened));
        let address = url.trim_start_matches("http://").trim_end_matches("/mcp").to_owned();
        let configuration = env.json(&["setup", "watch"]);
        let token = configuration["mcpServers"]["dsh"]["headers"]["Authorization"].as_str().unwrap_or_default();
        let headers = vec![
            ("host", address.clone()),
            ("authorization", token.into()),
            ("accept", "application/json, text/event-stream".into()),
            ("content-type", "application/json".into()),
        ];
        let mut watcher = Self { address, headers };
        let response =
            watcher.send("POST", &[], &json!({"jsonrpc": "2.0", "id": 1, "method": "initialize"}).to_string());
        watcher.headers.push(("mcp-session-id", response.session.expect("a session")));
        watcher
    }

    /// Each of `changes` replaces a header, or with an empty value removes it.
    pub fn send(&self, method: &str, changes: &[(&str, &str)], body: &str) -> Response {
        let kept = self.headers.iter().filter(|(name, _)| changes.iter().all(|(changed, _)| changed != name));
        let headers = kept.map(|(name, value)| (*name, value.as_str())).chain(changes.iter().copied());
        let headers: String = headers
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| format!("{name}: {value}\r\n"))
            .collect();
        // HTTP/1.0 has no chunked encoding to decode.
        let request = format!("{method} /mcp HTTP/1.0\r\n{headers}content-length: {}\r\n\r\n{body}", body.len());
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        let mut body = BufReader::new(stream);
        let head: Vec<_> = (&mut body).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let session = head.iter().find_map(|line| line.strip_prefix("mcp-session-id: ")).map(String::from);
        Response { status: head[0].split(' ').nth(1).unwrap().parse().unwrap(), session, body }
    }

    pub fn listen(&self) -> Response {
        self.send("GET", &[], "")
    }

    /// The tool's JSON, or the text of its error.
    pub fn call(&self, tool: &str, arguments: Value) -> Value {
        let params = json!({"name": format!("dsh_{tool}"), "arguments": arguments});
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        let result = &self.send("POST", &[], &request.to_string()).message()["result"];
        let text = result["content"][0]["text"].as_str().unwrap();
        if result["isError"] == true { text.into() } else { serde_json::from_str(text).unwrap() }
    }
}

impl Response {
    pub fn text(mut self) -> String {
        let mut text = String::new();
        self.body.read_to_string(&mut text).unwrap();
        text
    }

    pub fn message(&mut self) -> Value {
        let data = (&mut self.body).lines().find_map(|line| line.unwrap().strip_prefix("data: ").map(String::from));
        serde_json::from_str(&data.expect("the stream ended")).unwrap()
    }

    /// Skips to the next notification of this name.
    pub fn notification(&mut self, name: &str) -> Value {
        let method = format!("notifications/dsh/{name}");
        std::iter::repeat_with(|| self.message()).find(|message| message["method"] == method).unwrap()
    }
}
