//! PendingRequest requests in the shape in which ZCode makes them.

use reeve_model::text::head;
use reeve_model::{Action, Edit, PendingRequest, Question};
use serde_json::{Value, json};

use super::job::Job;
use crate::json::present;

const USER_INPUT: &str = "interaction/requestUserInput";
/// For each text in a request. A larger one is cut and flagged, not refused.
const MAX_INPUT_BYTES: usize = 12_000;
/// An input with more is cut as one text, so that it stays bounded.
const MAX_INPUT_FIELDS: usize = 4;

pub fn public_id(attempt: u32, request: &str) -> String {
    format!("{attempt}:{request}")
}

fn is_plan(pending: &PendingRequest) -> bool {
    matches!(pending.actions[..], [Action::Plan { .. }])
}

pub fn method(pending: &PendingRequest) -> &'static str {
    match is_plan(pending) || !pending.questions.is_empty() {
        true => USER_INPUT,
        false => "interaction/requestPermission",
    }
}

/// The words for yes and no.
pub fn decisions(method: &str) -> (&'static str, &'static str) {
    if method == USER_INPUT { ("accept", "decline") } else { ("allow", "deny") }
}

/// The name and the input of the ZCode tool that does this.
pub fn tool(title: &str, actions: &[Action], edits: &[Edit]) -> (String, Value) {
    // Several tools come to the same action, and then only the title tells them apart.
    let titled = title.split([' ', ':']).next().unwrap_or_default();
    let among = |names: &[&'static str]| *names.iter().find(|name| **name == titled).unwrap_or(&names[0]);
    let (name, input) = match (actions.first(), edits.first()) {
        (Some(Action::Write { path }), Some(Edit { old_text: Some(old), new_text, .. })) => {
            (among(&["Edit", "Write"]), json!({"file_path": path, "old_string": old, "new_string": new_text}))
        }
        (Some(Action::Write { path }), edit) => {
            (among(&["Write", "Edit"]), json!({"file_path": path, "content": edit.map(|edit| &edit.new_text)}))
        }
        (Some(Action::Read { path }), _) => (among(&["Read", "Glob", "Grep"]), json!({"file_path": path})),
        (Some(Action::Command { line, .. }), _) => ("Bash", json!({"command": line})),
        (Some(Action::Fetch { url }), _) => ("WebFetch", json!({"url": url})),
        (Some(Action::Plan { text, .. }), _) => ("ExitPlanMode", json!({"plan": text})),
        (Some(Action::Tool { name, input }), _) => (&**name, serde_json::from_str(input).unwrap_or(json!(input))),
        (other, _) => (if titled.is_empty() { "tool" } else { titled }, json!(other)),
    };
    (name.into(), present(input))
}

/// The `details` of an `interaction_requested` event.
pub fn describe(attempt: u32, session: Option<&str>, pending: &PendingRequest) -> Value {
    let (mut name, mut input) = tool(&pending.title, &pending.actions, &pending.edits);
    let (mut options, mut schema, mut questions) = (Value::Null, Value::Null, Value::Null);
    if !pending.questions.is_empty() {
        let question = |question: &Question| {
            let options: Value =
                question.choices.iter().map(|choice| json!({"value": choice, "label": choice})).collect();
            json!({"question": question.text, "options": options})
        };
        name = "AskUserQuestion".into();
        (schema, questions) = (json!({"toolName": name}), pending.questions.iter().map(question).collect());
    } else if is_plan(pending) {
        schema = json!({"interaction": "plan_approval"});
    } else {
        options = ["allow_once", "deny"].map(|kind| json!({"optionId": kind, "kind": kind, "name": kind})).into();
    }
    // One call can do several things, and nobody should allow it having seen only the first.
    let mut actions = json!((pending.actions.len() > 1).then_some(&pending.actions));
    let texts = match &mut input {
        Value::Object(fields) if fields.len() <= MAX_INPUT_FIELDS => fields.values_mut().collect(),
        whole => vec![whole],
    };
    let truncated = texts.into_iter().chain([&mut actions]).fold(false, |cut, text| cut | shorten(text));
    present(json!({
        "request_id": public_id(attempt, &pending.id),
        "method": method(pending),
        "session_id": session,
        "tool_call_id": pending.tool_call,
        "toolName": name,
        "reason": head(pending.reason.as_ref().unwrap_or(&pending.title), MAX_INPUT_BYTES),
        "input": input,
        "options": options,
        "schema": schema,
        "questions": questions,
        "actions": actions,
        "truncated": truncated.then_some(true),
        "needs_person": pending.needs_person.then_some(true),
    }))
}

/// Makes a value that is too long into the start of its text. Returns whether it did.
fn shorten(value: &mut Value) -> bool {
    let text = value.as_str().map_or_else(|| value.to_string(), String::from);
    let is_long = text.len() > MAX_INPUT_BYTES;
    if is_long {
        *value = head(&text, MAX_INPUT_BYTES).into();
    }
    is_long
}

pub fn describe_pending_requests(job: &Job) -> Vec<Value> {
    job.task.pending.iter().map(|pending| describe(job.task.attempt, job.session_id(), pending)).collect()
}
