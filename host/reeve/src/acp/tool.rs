//! A tool call as an editor shows it: its kind, the files that it touches, and its diffs.

use std::path::Path;

use agent_client_protocol::v1::schema as acp;
use reeve_model::{Action, Edit};
use serde_json::json;

use crate::view;

/// What is not known is left out, so that it does not replace what the editor was told before.
pub fn fields(
    title: &str,
    actions: &[Action],
    edits: &[Edit],
    text: Option<String>,
    directory: &Path,
) -> acp::ToolCallUpdateFields {
    let diff =
        |edit: &Edit| acp::Diff::new(directory.join(&edit.path), edit.new_text.clone()).old_text(edit.old_text.clone());
    let content: Vec<acp::ToolCallContent> =
        edits.iter().map(|edit| diff(edit).into()).chain(text.map(Into::into)).collect();
    let locations: Vec<_> =
        actions.iter().flat_map(paths).map(|path| acp::ToolCallLocation::new(directory.join(path))).collect();
    // A call that does several things is not passed off as a mere read, which some clients approve unasked.
    let principal = actions.iter().find(|action| !matches!(action, Action::Read { .. })).or(actions.first());
    acp::ToolCallUpdateFields::new()
        .title(view::line(title).into_owned())
        .kind(principal.map(kind))
        .raw_input(principal.and_then(input))
        .locations((!locations.is_empty()).then_some(locations))
        .content((!content.is_empty()).then_some(content))
}

/// Markdown that shows the text as it is.
pub fn verbatim(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(3.max(longest + 1));
    format!("{fence}\n{}\n{fence}", view::text(text.trim_end()))
}

fn kind(action: &Action) -> acp::ToolKind {
    match action {
        Action::Read { .. } => acp::ToolKind::Read,
        Action::Write { .. } => acp::ToolKind::Edit,
        Action::Delete { .. } => acp::ToolKind::Delete,
        Action::Move { .. } => acp::ToolKind::Move,
        Action::Command { .. } => acp::ToolKind::Execute,
        Action::Fetch { .. } => acp::ToolKind::Fetch,
        Action::Plan { .. } => acp::ToolKind::SwitchMode,
        Action::Tool { .. } | Action::Unknown { .. } => acp::ToolKind::Other,
    }
}

fn input(action: &Action) -> Option<serde_json::Value> {
    match action {
        Action::Command { line, directory: None } => Some(json!({"command": line})),
        Action::Command { line, directory } => Some(json!({"command": line, "cwd": directory})),
        Action::Fetch { url } => Some(json!({"url": url})),
        Action::Plan { text, .. } => Some(json!({"plan": text})),
        Action::Tool { input, .. } => serde_json::from_str(input).ok(),
        _ => None,
    }
}

fn paths(action: &Action) -> Vec<&str> {
    match action {
        Action::Read { path } | Action::Write { path } | Action::Delete { path } => vec![path],
        Action::Move { source, destination } => vec![source, destination],
        _ => Vec::new(),
    }
}

/// The text of the new plan that these actions propose, if they do.
pub fn proposal(actions: &[Action]) -> Option<&str> {
    actions.iter().find_map(|action| match action {
        Action::Plan { text, progress: false } => Some(text.as_str()),
        _ => None,
    })
}
