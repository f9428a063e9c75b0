//! Stands in for dsh in `reeve demo --watch`. It sends what the bundle would, and touches no file.

use std::path::Path;
use std::time::Duration;

use reeve_api::{Message, Pipe, Result};
use reeve_model::Code;
use serde_json::{Value, json};
use tokio::sync::mpsc;

const SESSION: &str = "demo";
const WORD_PACE: Duration = Duration::from_millis(60);
const STEP_PACE: Duration = Duration::from_secs(1);

pub struct Script<'a> {
    incoming: mpsc::Receiver<Message>,
    outgoing: mpsc::Sender<Message>,
    workspace: &'a Path,
    /// Alerts and review requests that it has yet to answer.
    letters: Vec<Value>,
}

impl<'a> Script<'a> {
    pub fn new(Pipe { incoming, outgoing }: Pipe, workspace: &'a Path) -> Self {
        Self { incoming, outgoing, workspace, letters: Vec::new() }
    }

    /// Returns where clients can watch it.
    pub async fn attach(&mut self) -> Result<String> {
        self.post(Message::new("rehearsal", ())).await;
        self.send("agent/status", json!({"status": "running"})).await;
        let opened = self.request("settings", json!({})).await;
        let url: Result<String, String> = serde_json::from_value(opened).map_err(std::io::Error::from)?;
        url.map_err(|problem| Code::Conflict.with_message(problem))
    }

    pub async fn play(&mut self) {
        let steps = [
            (
                "The median of an even number of values is wrong. I will read the code.",
                "read",
                json!({"file_path": "stats.py"}),
            ),
            (
                "It takes the upper middle value, and should take the mean of both.",
                "edit",
                json!({"file_path": "stats.py"}),
            ),
            ("Now the tests, to see that this holds.", "bash", json!({"command": "python3 -m pytest"})),
        ];
        for (thought, name, arguments) in steps {
            self.stream("reasoning-delta", thought).await;
            self.say("").await;
            let proposal = self.event("tools/pre-execute", json!({"name": name}), &arguments);
            let verdict = self.request("event", proposal).await;
            let path = arguments["file_path"].as_str().map(|path| self.workspace.join(path).display().to_string());
            let result =
                json!({"name": name, "isError": verdict["kind"] != "pass", "message": verdict["reason"], "path": path});
            self.post(Message::new("event", self.event("tools/result", result, &arguments))).await;
            for letter in std::mem::take(&mut self.letters) {
                self.answer(&letter).await;
            }
            tokio::time::sleep(STEP_PACE).await;
        }
    }

    async fn answer(&self, letter: &Value) {
        self.send("session/event", json!({"type": "user/message", "data": {"id": letter["id"]}})).await;
        if letter["own_turn"] == true {
            let verdict = "This is a script, so it reviewed nothing. A real agent's findings would be here.";
            self.stream("text-delta", verdict).await;
            self.say(verdict).await;
            self.send("session/event", json!({"type": "turn/end", "data": {"reason": {"kind": "completed"}}})).await;
        }
    }

    async fn stream(&self, kind: &str, text: &str) {
        for word in text.split_inclusive(' ') {
            self.send("llm/stream", json!({"type": kind, "text": word})).await;
            tokio::time::sleep(WORD_PACE).await;
        }
    }

    async fn say(&self, text: &str) {
        let message = json!({"content": [{"type": "text", "text": text}]});
        self.send("session/event", json!({"type": "assistant/message", "data": {"message": message}})).await;
    }

    fn event(&self, hook: &str, data: Value, arguments: &Value) -> Value {
        let session = json!({"id": SESSION, "cwd": self.workspace.to_string_lossy()});
        json!({"hook": hook, "session": session, "data": data, "arguments": arguments}).to_string().into()
    }

    async fn send(&self, hook: &str, data: Value) {
        self.post(Message::new("event", self.event(hook, data, &Value::Null))).await;
    }

    async fn post(&self, message: Message) {
        let _ = self.outgoing.send(message).await;
    }

    async fn request(&mut self, method: &str, params: Value) -> Value {
        self.post(Message { id: Some(0), ..Message::new(method, params) }).await;
        while let Some(message) = self.incoming.recv().await {
            match message.method.as_str() {
                "reply" => return message.params,
                "letter" => self.letters.push(message.params),
                _ => {}
            }
        }
        // The pipe's own end says why.
        std::future::pending().await
    }
}
