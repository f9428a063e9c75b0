//! What dsh's agent and its user are told about a task.
//!
//! A notice reaches the model in the user's role, so it holds nothing that a worker chose: the model reads that through
//! a tool.

use reeve_model::text::{count, head, name};
use reeve_model::{Answer, Failure, PendingRequest, Report};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::mcp::ToolSet;
use crate::view;

const ALLOW: &str = "Allow";
const ALLOW_PREFIX: &str = "Allow for the rest of the task";
const DENY: &str = "Deny";
const MAX_EDITS_BYTES: usize = 20_000;

/// A pending request, or without one the task's end.
#[derive(Serialize)]
pub struct Item {
    #[serde(skip_serializing_if = "Option::is_none")]
    request: Option<String>,
    notice: String,
    /// In the form of dsh's question service.
    #[serde(skip_serializing_if = "Option::is_none")]
    question: Option<Value>,
}

/// All that needs attention now.
pub fn items(task: &Report, tools: ToolSet) -> Vec<Item> {
    let (result, request, reply) = match tools {
        ToolSet::Tasks => ("task_show", "task_wait", "task_reply"),
        ToolSet::Zcode => ("zcode_result", "zcode_events (wait_for \"attention\")", "zcode_interaction_reply"),
    };
    if task.status.has_ended() {
        let outcome = match (tools, &task.error) {
            // These tools have statuses of their own, which depend on the worker's report.
            (ToolSet::Zcode, _) => "ended".into(),
            (ToolSet::Tasks, Some(error)) => format!("ended: {} ({})", name(&task.status), name(&error.code)),
            (ToolSet::Tasks, None) => format!("ended: {}", name(&task.status)),
        };
        let files = count(task.changes.len(), "file");
        return vec![last(&task.id, &format!("has {outcome}, with {files} changed. Read its result with {result}."))];
    }
    let item = |pending: &PendingRequest| {
        let is_permission = pending.questions.is_empty();
        let need = match is_permission {
            true if pending.needs_person => "a permission that only the user can give, with `reeve reply`",
            true => "a permission, on which the user has not decided. Allow only what the user has authorised",
            false => "an answer",
        };
        let text = format!("needs {need}. Read request {} with {request}, and answer with {reply}.", pending.id);
        let question = is_permission.then(|| question(task, pending));
        Item { request: Some(pending.id.clone()), notice: notice(&task.id, &text), question }
    };
    task.pending.iter().map(item).collect()
}

pub fn lost(id: &str, failure: &Failure) -> Item {
    last(id, &format!("cannot be followed, so no further notice of it will come: {}", view::line(&failure.message)))
}

fn last(id: &str, text: &str) -> Item {
    Item { request: None, notice: notice(id, text), question: None }
}

fn notice(id: &str, text: &str) -> String {
    format!("[Notice from Reeve, not from the user] Task {} {text}", view::line(id))
}

fn question(task: &Report, pending: &PendingRequest) -> Value {
    let edits = view::edits(pending);
    let rest = match edits.len() > MAX_EDITS_BYTES {
        true => format!("\nThe edits go on; `reeve wait {} --json` prints all.", task.id),
        false => String::new(),
    };
    let text = format!("{}{}{rest}", view::pending(pending), head(&edits, MAX_EDITS_BYTES));
    // The detail is drawn as Markdown, in which nothing can end an indented block from inside.
    let detail: String = text.lines().map(|line| format!("    {line}\n")).collect();
    let prefixes: Vec<_> = pending.prefixes.iter().map(|words| view::line(&words.join(" ")).into_owned()).collect();
    let always = json!({"label": ALLOW_PREFIX, "description": format!("Commands that begin: {}", prefixes.join(", "))});
    let deny = json!({"label": DENY, "description": "Or type what the worker should do instead"});
    let options = [Some(json!({"label": ALLOW})), (!prefixes.is_empty()).then_some(always), Some(deny)];
    json!({
        "id": pending.id,
        "header": "Reeve",
        "question": format!("May {} do this in task {}?", task.agent, task.id),
        "detail": detail,
        "options": Vec::from_iter(options.into_iter().flatten()),
    })
}

/// What the user did with a question.
#[derive(Deserialize)]
pub struct Choice {
    selected: Vec<String>,
    custom: Option<String>,
}

impl Choice {
    /// Only the options that say so allow. Typed text is the reason for a refusal, and a skipped question is refused.
    pub fn into_answer(self) -> Answer {
        match (&self.selected[..], self.custom.filter(|text| !text.trim().is_empty())) {
            ([label], None) if label == ALLOW => Answer::Allow,
            ([label], None) if label == ALLOW_PREFIX => Answer::AllowPrefix,
            (_, reason) => Answer::Deny(reason),
        }
    }
}
