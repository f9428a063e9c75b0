//! Tool calls. ZCode gives a call's name and input once, and after that only its id.

use std::collections::BTreeMap;

use reeve_sdk::adapter::{Edit, Event, Outbox, Permission, PlanEntry, Progress, ToolCall};
use reeve_sdk::json::{items, string};
use reeve_sdk::{Action, CommandLine, PlanProposal, ToolUse};
use serde_json::Value;

use crate::errors;

const OUTPUT_BYTES: usize = 4096;
/// What these return is the content of files, which has no place in a log.
const READERS: [&str; 3] = ["Read", "Grep", "Glob"];

#[derive(Default)]
pub struct Tools {
    unfinished: BTreeMap<String, Tool>,
    /// A command may have moved the session to another directory, against which ZCode resolves relative paths.
    has_moved: bool,
}

#[derive(Default)]
struct Tool {
    name: String,
    input: Value,
    started: bool,
    reported: Option<ToolCall>,
}

impl Tools {
    pub fn update(&mut self, update: &Value, is_ours: bool, out: &mut Outbox) {
        let Some(id) = update["toolCallId"].as_str() else { return };
        let (status, output) = match update["kind"].as_str().unwrap_or_default() {
            "tool_call" | "scheduled" => (Progress::Pending, None),
            "started" => (Progress::Running, None),
            "result" => {
                let content = update["result"]["content"].as_str().unwrap_or_default();
                // `success` is true even of a command that failed.
                let is_command = self.unfinished.get(id).is_some_and(|tool| tool.name == "Bash");
                let failed = update["result"]["success"] == false || is_command && content.starts_with("Exit code ");
                (if failed { Progress::Failed } else { Progress::Completed }, Some(tail(content)))
            }
            "error" if self.unfinished.contains_key(id) => (Progress::Failed, Some(errors::describe(&update["error"]))),
            _ => return,
        };
        let tool = self.merge(id, update);
        tool.started |= matches!(update["kind"].as_str(), Some("started" | "result"));
        if is_ours && tool.name == "TodoWrite" && status == Progress::Completed {
            out.event(Event::Plan(items(&tool.input["todos"]).iter().map(plan_entry).collect()));
        }
        let status = if tool.started && status == Progress::Pending { Progress::Running } else { status };
        self.report(id, status, output, out);
    }

    pub fn denied(&mut self, resolution: &Value, out: &mut Outbox) {
        let id = resolution["toolCallId"].as_str().unwrap_or_default();
        self.report(id, Progress::Failed, string(&resolution["reason"]), out);
    }

    /// A title, and what to judge. Only the request's own input counts, since a hook may have rewritten the call's.
    pub fn requested(&mut self, request: &Value) -> (String, Permission) {
        let (name, input) = (string(&request["toolName"]).unwrap_or_default(), request["input"].clone());
        let (tool, tool_call) = (Tool { name, input, ..Tool::default() }, string(&request["toolCallId"]));
        tool_call.iter().for_each(|id| _ = self.merge(id, request));
        let edits = tool.edit().into_iter().collect();
        (tool.title(), Permission { tool_call, actions: tool.actions(self.has_moved), edits })
    }

    fn merge(&mut self, id: &str, fields: &Value) -> &mut Tool {
        let tool = self.unfinished.entry(id.into()).or_default();
        if let Some(name) = string(&fields["toolName"]) {
            tool.name = name;
        }
        if !fields["input"].is_null() {
            tool.input = fields["input"].clone();
        }
        tool
    }

    fn report(&mut self, id: &str, status: Progress, output: Option<String>, out: &mut Outbox) {
        let Some(tool) = self.unfinished.get_mut(id) else { return };
        let is_content = status == Progress::Completed && READERS.contains(&tool.name.as_str());
        let output = output.filter(|output| !output.is_empty() && !is_content);
        // A call that was turned down before it started has done nothing that could break a rule.
        let is_void = status == Progress::Failed && !tool.started;
        let actions = if is_void { Vec::new() } else { tool.actions(self.has_moved) };
        let edits = tool.edit().into_iter().collect();
        let call = ToolCall { id: id.into(), title: tool.title(), status, actions, edits, output };
        if tool.reported.as_ref() != Some(&call) {
            out.event(Event::Tool(tool.reported.insert(call).clone()));
        }
        let mut words = tool.text("command").unwrap_or_default().split(|c: char| !c.is_alphanumeric());
        self.has_moved |= tool.started && words.any(|word| matches!(word, "cd" | "pushd"));
        if matches!(status, Progress::Completed | Progress::Failed) {
            self.unfinished.remove(id);
        }
    }
}

impl Tool {
    fn text(&self, key: &str) -> Option<&str> {
        self.input[key].as_str()
    }

    fn title(&self) -> String {
        let name = if self.name.is_empty() { "an unnamed tool" } else { &self.name };
        let subject =
            ["command", "file_path", "url", "pattern", "query", "description"].iter().find_map(|key| self.text(key));
        subject.map_or(name.into(), |subject| format!("{name} {subject}"))
    }

    /// Whatever cannot be made out is unknown, never harmless.
    fn actions(&self, has_moved: bool) -> Vec<Action> {
        let owned = |key| self.text(key).map(String::from);
        let action = match self.name.as_str() {
            "Write" | "Edit" => owned("file_path").map(Action::Write),
            "Read" => owned("file_path").map(Action::Read),
            "Grep" | "Glob" if self.text("path").is_some() => owned("path").map(Action::Read),
            "Bash" => owned("command").map(|line| Action::Command(CommandLine { line, directory: None })),
            "WebFetch" => owned("url").map(Action::Fetch),
            "ExitPlanMode" => Some(self.plan()),
            "AskUserQuestion" | "EnterPlanMode" | "TodoRead" | "TodoWrite" => return Vec::new(),
            "" => None,
            name => Some(Action::Tool(ToolUse { name: name.into(), input: self.input.to_string() })),
        };
        let unknown = Action::Unknown(self.title());
        match action {
            // Not commands: each would then be asked about, for the rest of any session that has used `cd`.
            Some(Action::Write(path)) if has_moved && is_relative(&path) => vec![Action::Write(path), unknown],
            Some(Action::Read(path)) if has_moved && is_relative(&path) => vec![Action::Read(path), unknown],
            action => vec![action.unwrap_or(unknown)],
        }
    }

    fn plan(&self) -> Action {
        Action::Plan(PlanProposal { text: self.text("plan").unwrap_or_default().into(), progress: false })
    }

    fn edit(&self) -> Option<Edit> {
        let (old_text, new_text) = match self.name.as_str() {
            "Write" => (None, self.text("content")?),
            "Edit" => (self.text("old_string"), self.text("new_string")?),
            _ => return None,
        };
        Some(Edit {
            path: self.text("file_path")?.into(),
            old_text: old_text.map(Into::into),
            new_text: new_text.into(),
        })
    }
}

/// On any platform: a guest does not know the host's.
fn is_relative(path: &str) -> bool {
    !matches!(path.as_bytes(), [b'/' | b'\\', ..] | [_, b':', b'/' | b'\\', ..])
}

fn plan_entry(todo: &Value) -> PlanEntry {
    let status = match todo["status"].as_str() {
        Some("in_progress") => Progress::Running,
        Some("completed") => Progress::Completed,
        _ => Progress::Pending,
    };
    PlanEntry { text: string(&todo["content"]).unwrap_or_default(), status }
}

fn tail(output: &str) -> String {
    output[output.ceil_char_boundary(output.len().saturating_sub(OUTPUT_BYTES))..].into()
}
