//! The scripted worker: an ACP agent with no model, which plays a script. It serves the demo and the tests.

mod script;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::{fs, path};

use serde_json::{Value, json};

use script::{Script, Step};

/// The binary's first argument when it is to be this worker. The second, if any, is a script's path.
pub const COMMAND: &str = "scripted-worker";
const SESSION: &str = "scripted";

struct Worker<'a> {
    script: &'a Script,
    requests: u32,
    cancelled: bool,
}

pub fn work(script: Option<&OsString>) -> io::Result<i32> {
    let script = script.map_or(Ok(include_str!("demo.json").into()), fs::read_to_string)?;
    let mut worker = Worker { script: &serde_json::from_str(&script)?, requests: 0, cancelled: false };
    match worker.serve_until(|_| false) {
        Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => Err(error),
        _ => Ok(0),
    }
}

fn send(mut message: Value) -> io::Result<()> {
    message["jsonrpc"] = "2.0".into();
    io::stdout().write_all(format!("{message}\n").as_bytes())
}

fn update(update: Value) -> io::Result<()> {
    send(json!({"method": "session/update", "params": {"sessionId": SESSION, "update": update}}))
}

fn shell(line: &str) -> Command {
    let mut command = reeve_platform::build_command_line(&reeve_platform::build_shell_command(line));
    command.stdin(Stdio::null());
    command
}

impl Worker<'_> {
    /// Serves what comes until a message is the one wanted, and returns that.
    fn serve_until(&mut self, wanted: impl Fn(&Value) -> bool) -> io::Result<Value> {
        loop {
            let mut line = String::new();
            if io::stdin().read_line(&mut line)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            if let Some(log) = &self.script.log {
                fs::File::options().create(true).append(true).open(log)?.write_all(line.as_bytes())?;
            }
            let message: Value = serde_json::from_str(&line)?;
            self.cancelled =
                self.cancelled && message["method"] != "session/prompt" || message["method"] == "session/cancel";
            if let (Some(method), false) = (message["method"].as_str(), message["id"].is_null()) {
                self.react(method, &message)?;
            }
            if wanted(&message) {
                return Ok(message);
            }
        }
    }

    fn react(&mut self, method: &str, request: &Value) -> io::Result<()> {
        let (params, mut id) = (request["params"].to_string(), Some(&request["id"]));
        let reaction =
            self.script.reactions.iter().find(|reaction| reaction.method == method && params.contains(&reaction.when));
        for step in reaction.iter().flat_map(|reaction| &reaction.steps) {
            match step {
                _ if self.cancelled && method == "session/prompt" => {}
                Step::Respond(result) => send(json!({"id": id.take(), "result": result}))?,
                Step::Fail(error) => send(json!({"id": id.take(), "error": error}))?,
                Step::Say(text) => {
                    update(json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}))?
                }
                Step::Update(body) => update(body.clone())?,
                Step::Edit { path, old, new } => self.edit(&path::absolute(path)?, old.as_deref(), new)?,
                Step::Run(line) => self.run(line)?,
                Step::Shell(line) => drop(shell(line).status()?),
                Step::Request { method, params } => drop(self.request(method, params.clone())?),
                Step::Await(awaited) => drop(self.serve_until(|message| message["method"] == *awaited)?),
                Step::Exit(code) => std::process::exit(*code),
            }
        }
        let usual = match method {
            "initialize" => json!({"protocolVersion": 1, "agentCapabilities": {"sessionCapabilities": {"resume": {}}}}),
            "session/new" => json!({"sessionId": SESSION}),
            "session/prompt" => json!({"stopReason": if self.cancelled { "cancelled" } else { "end_turn" }}),
            _ => json!({}),
        };
        id.map_or(Ok(()), |id| send(json!({"id": id, "result": self.script.results.get(method).unwrap_or(&usual)})))
    }

    fn request(&mut self, method: &str, params: Value) -> io::Result<Value> {
        self.requests += 1;
        let id = format!("q{}", self.requests);
        send(json!({"id": id, "method": method, "params": params}))?;
        self.serve_until(|message| message["id"] == id)
    }

    fn edit(&mut self, path: &Path, old: Option<&str>, new: &str) -> io::Result<()> {
        let name = path.trim_prefix(std::env::current_dir()?).display();
        let diff = json!({"type": "diff", "path": path, "oldText": old, "newText": new});
        self.use_tool(json!({"kind": "edit", "title": format!("Edit {name}"), "content": [diff]}), || {
            let content =
                old.map_or(Ok(new.into()), |old| fs::read_to_string(path).map(|text| text.replacen(old, new, 1)))?;
            path.parent().map(fs::create_dir_all).transpose()?;
            fs::write(path, content)
        })
    }

    fn run(&mut self, line: &str) -> io::Result<()> {
        self.use_tool(json!({"kind": "execute", "title": line, "rawInput": {"command": line}}), || {
            let output = shell(line).output()?;
            output
                .status
                .success()
                .then_some(())
                .ok_or_else(|| io::Error::other(String::from_utf8_lossy(&output.stderr)))
        })
    }

    fn use_tool(&mut self, mut call: Value, act: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        let id = format!("call-{}", self.requests);
        (call["toolCallId"], call["sessionUpdate"]) = (json!(id), json!("tool_call"));
        update(call)?;
        let options = ["allow_once", "reject_once"].map(|kind| json!({"optionId": kind, "name": kind, "kind": kind}));
        let params = json!({"sessionId": SESSION, "toolCall": {"toolCallId": id}, "options": options});
        let set = |status: &str, text: String| {
            let content = [json!({"type": "content", "content": {"type": "text", "text": text}})];
            update(json!({"sessionUpdate": "tool_call_update", "toolCallId": id, "status": status, "content": content}))
        };
        if self.request("session/request_permission", params)?["result"]["outcome"]["optionId"] != "allow_once" {
            return set("failed", String::new());
        }
        set("in_progress", String::new())?;
        act().map_or_else(|error| set("failed", error.to_string()), |()| set("completed", String::new()))
    }
}
