//! Tool calls. An agent describes one piece by piece, over several updates and perhaps a permission request.

use std::collections::{BTreeMap, BTreeSet};

use reeve_sdk::adapter::{Edit, Event, Outbox, Progress, ToolCall};
use reeve_sdk::json::{items, string};
use reeve_sdk::{Action, CommandLine, PlanProposal, Relocation, ToolUse};
use serde_json::{Value, json};

const OUTPUT_BYTES: usize = 4096;
pub const PATH_KEYS: [&str; 4] = ["file_path", "filePath", "filepath", "path"];

/// The calls that have not finished.
#[derive(Default)]
pub struct Tools(BTreeMap<String, Tool>);

#[derive(Clone, Default)]
pub struct Tool {
    /// The fields of the protocol's tool call, each as last given.
    fields: Value,
    output: String,
    reported: Option<ToolCall>,
    asked: bool,
    /// What it was known to do when its request was refused.
    refused: Option<Vec<Action>>,
}

impl Tools {
    pub fn update(&mut self, update: &Value, out: &mut Outbox) {
        let id = string(&update["toolCallId"]).unwrap_or_default();
        let tool = self.0.entry(id.clone()).or_default();
        tool.merge(update);
        let status = match progress(&tool.fields["status"]) {
            // Some agents call it completed when it is merely over.
            Progress::Completed if tool.refused == Some(tool.actions()) => Progress::Failed,
            status => status,
        };
        let finished = matches!(status, Progress::Completed | Progress::Failed);
        let output = finished.then(|| tool.take_output()).filter(|output| !output.is_empty());
        let call = ToolCall {
            id: id.clone(),
            title: tool.title(),
            status,
            actions: tool.actions(),
            edits: tool.edits(),
            output,
        };
        if tool.reported.as_ref() != Some(&call) {
            out.event(Event::Tool(tool.reported.insert(call).clone()));
        }
        if finished {
            self.0.remove(&id);
        }
    }

    /// The call that a permission request is about, with its id. The request's own fields outrank earlier ones, and
    /// if it names another kind of call, its id is taken to be wrong.
    pub fn requested(&mut self, call: &Value) -> (Option<String>, Tool) {
        let mut request = Tool::default();
        request.merge(call);
        let agrees = |known: &Tool| known.kind().zip(request.kind()).is_none_or(|(known, named)| known == named);
        let named = string(&call["toolCallId"]);
        let (id, mut tool) = match named.as_ref().and_then(|id| self.0.get(id)) {
            Some(known) if known.reported.is_some() && agrees(known) => (named, known.clone()),
            _ => match self.0.iter().find(|(_, known)| !known.asked && agrees(known) && known.is_like(&request)) {
                // Two edits of one file look alike, so only the request can say what its edit is.
                Some((id, like)) => {
                    let fields = json!({"kind": like.fields["kind"], "name": like.fields["name"]});
                    (Some(id.clone()), Tool { fields, ..Tool::default() })
                }
                None => (named, Tool::default()),
            },
        };
        tool.merge(call);
        if let Some(id) = &id {
            // Only the title is kept for the updates to come: another request under this id must speak for itself.
            let known = self.0.entry(id.clone()).or_default();
            known.merge(&json!({"title": call["title"]}));
            (known.asked, known.refused) = (true, None);
        }
        (id, tool)
    }

    pub fn refuse(&mut self, id: &str) {
        if let Some(tool) = self.0.get_mut(id) {
            tool.refused = Some(tool.actions());
        }
    }
}

pub fn progress(status: &Value) -> Progress {
    match status.as_str() {
        Some("in_progress") => Progress::Running,
        Some("completed") => Progress::Completed,
        Some("failed") => Progress::Failed,
        _ => Progress::Pending,
    }
}

impl Tool {
    fn merge(&mut self, update: &Value) {
        // Agents fill in what they have nothing to say about, and that must not wipe out what they said before.
        let blanks = [("kind", json!("other")), ("locations", json!([])), ("rawInput", json!({}))];
        for key in ["title", "name", "kind", "status", "locations", "rawInput"] {
            let is_blank = update[key].is_null() || blanks.iter().any(|blank| blank.0 == key && blank.1 == update[key]);
            if !is_blank || self.fields[key].is_null() {
                self.fields[key] = update[key].clone();
            }
        }
        let content = items(&update["content"]);
        if content.iter().any(|item| item["type"] == "diff") {
            self.fields["diffs"] = content.iter().filter(|item| item["type"] == "diff").cloned().collect();
        }
        // Content replaces what came before, and a terminal's output adds to it.
        let texts: Vec<_> = content.iter().filter_map(|item| item["content"]["text"].as_str()).collect();
        if !texts.is_empty() {
            self.output = texts.join("\n");
        }
        self.output += update["_meta"]["terminal_output_delta"]["data"].as_str().unwrap_or_default();
        if self.output.len() > OUTPUT_BYTES {
            self.output =
                format!("…{}", &self.output[self.output.ceil_char_boundary(self.output.len() - OUTPUT_BYTES)..]);
        }
    }

    /// What a read returns is the file's content, which has no place in a log.
    fn take_output(&mut self) -> String {
        let is_read = self.fields["kind"] == "read" && self.fields["status"] == "completed";
        if is_read { String::new() } else { std::mem::take(&mut self.output) }
    }

    /// `other` is the protocol's default, and says nothing.
    fn kind(&self) -> Option<&str> {
        self.fields["kind"].as_str().filter(|&kind| kind != "other")
    }

    pub fn title(&self) -> String {
        string(&self.fields["title"]).unwrap_or("a tool call with no title".into())
    }

    pub fn edits(&self) -> Vec<Edit> {
        let edit = |diff: &Value| {
            Some(Edit {
                path: string(&diff["path"])?,
                old_text: string(&diff["oldText"]),
                new_text: string(&diff["newText"]).unwrap_or_default(),
            })
        };
        let input = &self.fields["rawInput"];
        match (&self.fields["diffs"], &self.paths()[..]) {
            (Value::Null, [path]) if self.fields["kind"] == "edit" => {
                let new_text = string(&input["new_string"]).or_else(|| string(&input["content"]));
                let old_text = string(&input["old_string"]);
                Vec::from_iter(new_text.map(|new_text| Edit { path: path.clone(), old_text, new_text }))
            }
            (diffs, _) => items(diffs).iter().filter_map(edit).collect(),
        }
    }

    /// Whatever cannot be made out is unknown, never harmless.
    pub fn actions(&self) -> Vec<Action> {
        let (input, paths, edits) = (&self.fields["rawInput"], self.paths(), !self.fields["diffs"].is_null());
        let each = |action: fn(String) -> Action| paths.iter().cloned().map(action).collect::<Vec<_>>();
        let unknown = || vec![Action::Unknown(self.title())];
        let tool = || {
            vec![Action::Tool(ToolUse {
                name: string(&self.fields["name"]).unwrap_or(self.title()),
                input: input.to_string(),
            })]
        };
        match (self.fields["kind"].as_str(), &paths[..], self.command()) {
            (Some("move"), [source, destination], _) => {
                vec![Action::Move(Relocation { source: source.clone(), destination: destination.clone() })]
            }
            (Some("delete"), [_, ..], _) => each(Action::Delete),
            (Some("edit" | "move"), [_, ..], _) => each(Action::Write),
            (_, _, Some(command)) => {
                [command].into_iter().chain(each(Action::Write).into_iter().filter(|_| edits)).collect()
            }
            (_, [_, ..], _) if edits => each(Action::Write),
            (Some("read" | "search"), [_, ..], _) => each(Action::Read),
            (Some("fetch"), ..) => string(&input["url"]).map_or_else(tool, |url| vec![Action::Fetch(url)]),
            (Some("switch_mode" | "plan"), ..) => {
                self.plan().map_or_else(unknown, |text| vec![Action::Plan(PlanProposal { text, progress: false })])
            }
            (Some("think"), ..) => Vec::new(),
            (Some("search" | "other"), [], _) => tool(),
            _ => [each(Action::Read), unknown()].concat(),
        }
    }

    fn plan(&self) -> Option<String> {
        let input = &self.fields["rawInput"];
        let step = |todo: &Value| Some(format!("- {}\n", todo["content"].as_str()?));
        string(&input["plan"]).or_else(|| input["todos"].as_array()?.iter().map(step).collect())
    }

    /// Whether a request that came under an id of its own is for this call.
    fn is_like(&self, request: &Self) -> bool {
        let same = |key: &str| !request.fields[key].is_null() && self.fields[key] == request.fields[key];
        same("rawInput") && request.fields["rawInput"] != json!({})
            || same("title") && !request.paths().is_empty() && self.paths() == request.paths()
    }

    fn paths(&self) -> Vec<String> {
        let listed =
            items(&self.fields["locations"]).iter().chain(items(&self.fields["diffs"])).map(|item| &item["path"]);
        let mut seen = BTreeSet::new();
        let all = listed.chain(PATH_KEYS.iter().map(|key| &self.fields["rawInput"][key])).filter_map(Value::as_str);
        all.filter(|path| seen.insert(*path)).map(Into::into).collect()
    }

    fn command(&self) -> Option<Action> {
        let input = &self.fields["rawInput"];
        let line = match ["command", "cmd"].iter().map(|key| &input[key]).find(|command| !command.is_null())? {
            Value::Array(words) => {
                shlex::try_join(words.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?).ok()?
            }
            line => string(line)?,
        };
        Some(Action::Command(CommandLine {
            line,
            directory: ["cwd", "workdir"].iter().find_map(|key| string(&input[key])),
        }))
    }
}
