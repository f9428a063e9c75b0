//! Results that fit a model's context: the verdict first, everything cut marked, and the rest one `task_show` away.

use std::collections::BTreeMap;
use std::fmt::Write;

use reeve_model::text::{head, name, tail};
use reeve_model::{Report, WorkspaceMode, WorkspaceState, WorktreeState, shortlist};
use rmcp::model::CallToolResult;
use serde_json::{Value, json};

use super::tools::build_reply;
use crate::view;

/// For text and structure together, with room for the envelope under 8,000 bytes.
const MAX_REPLY_BYTES: usize = 7800;
/// The sizes tried, largest first. At size `n` a list has `n` entries, and texts are in proportion.
const SIZES: [usize; 9] = [48, 32, 24, 16, 12, 8, 4, 2, 1];

/// The first that fits, or else the last.
fn fitting(candidates: impl IntoIterator<Item = CallToolResult>) -> CallToolResult {
    let mut last = None;
    for candidate in candidates {
        if json!(last.insert(candidate)).to_string().len() <= MAX_REPLY_BYTES {
            break;
        }
    }
    last.expect("there is a candidate")
}

pub fn one(task: &Report) -> CallToolResult {
    fitting(
        SIZES.into_iter().map(|size| Brief::new(task, size)).map(|brief| build_reply(brief.text(), brief.structure())),
    )
}

/// Tasks that need attention in full, as many as fit, and of the others only the status.
pub fn several(tasks: &[Report]) -> CallToolResult {
    let ready = tasks.iter().filter(|task| task.needs_attention()).count();
    let fewer = (0..ready).rev().map(|detailed| (1, detailed));
    fitting(SIZES.map(|size| (size, ready)).into_iter().chain(fewer).map(|(size, mut detailed)| {
        let (mut text, mut structures) = (String::new(), Vec::new());
        for task in tasks {
            if task.needs_attention() && detailed > 0 {
                let brief = Brief::new(task, size);
                detailed -= 1;
                text += &(brief.text() + "\n");
                structures.push(brief.structure());
            } else if task.needs_attention() {
                let _ = writeln!(text, "{} {}; see task_show", task.id, name(&task.status));
                structures.push(json!({"id": task.id, "status": task.status, "omitted": "all"}));
            } else {
                let note = task.notes.first().map(|note| head(note, 200));
                let _ = writeln!(
                    text,
                    "{} is still {}. {}",
                    task.id,
                    name(&task.status),
                    view::line(note.as_deref().unwrap_or_default())
                );
                structures.push(json!({"id": task.id, "status": task.status, "notes": Vec::from_iter(note)}));
            }
        }
        text += if ready == 0 { "Call task_wait again." } else { "" };
        build_reply(text.trim_end().into(), json!({"tasks": structures}))
    }))
}

/// As much of a list as fits.
pub fn list<T: serde::Serialize>(key: &str, items: &[T], line: impl Fn(&T) -> String) -> CallToolResult {
    let lengths = std::iter::successors(Some(items.len()), |&length| (length > 0).then_some(length * 3 / 4));
    fitting(lengths.map(|length| {
        let (shown, omitted) = (&items[..length], items.len() - length);
        let mut text: String = shown.iter().map(|item| format!("{}\n", view::line(&line(item)))).collect();
        if omitted > 0 {
            let _ = write!(text, "{omitted} more; `reeve {key}` lists all");
        } else if items.is_empty() {
            text = format!("There are no {key} to choose from.");
        }
        build_reply(text, json!({key: shown, "omitted": omitted}))
    }))
}

struct Brief {
    task: Report,
    /// For each field that was cut, how many entries or bytes are missing.
    omitted: BTreeMap<&'static str, usize>,
}

impl Brief {
    fn new(whole: &Report, size: usize) -> Self {
        let mut omitted = BTreeMap::new();
        let mut task =
            Report { prompt: String::new(), reply: None, changes: shortlist(&whole.changes, size), ..whole.clone() };
        let few = size.div_ceil(4);
        task.checks.sort_by_key(|check| check.exit_code == Some(0));
        task.pending.iter_mut().for_each(|pending| pending.edits.clear());
        let mut record = json!(task);
        for field in ["pending", "checks", "violations", "denied", "notes", "ignored_changes", "commits"] {
            omitted.insert(
                field,
                record[field].as_array_mut().map_or_default(|list| list.drain(few.min(list.len())..).count()),
            );
        }
        for field in
            ["error", "pending", "changes", "checks", "violations", "denied", "notes", "ignored_changes", "commits"]
        {
            // What a request is for must not seem whole when it is not, so a cut one counts as left out too.
            let was_cut = shorten(&mut record[field], size, false);
            *omitted.entry(field).or_default() += usize::from(was_cut && field == "pending");
        }
        task = serde_json::from_value(record).expect("only free text and lists are shorter");

        let reply = whole.reply.as_deref().unwrap_or_default();
        task.reply = whole.reply.as_deref().map(|reply| head(reply, 64 * size).into());
        omitted.insert("reply", reply.len().saturating_sub(64 * size));
        task.prompt = head(&whole.prompt, 8 * size).into();
        omitted.insert("changes", whole.changes.len() - task.changes.len());
        let output_bytes = task.output.as_ref().map_or_default(|output| output.to_string().len());
        omitted.insert("output", task.output.take_if(|_| output_bytes > 64 * size).map_or_default(|_| output_bytes));
        omitted.retain(|_, missing| *missing > 0);
        Self { task, omitted }
    }

    fn structure(&self) -> Value {
        let mut structure = json!(self.task);
        let fields = structure.as_object_mut().expect("a report is an object");
        fields.retain(|key, _| match key.as_str() {
            "project" | "session" | "created_at" | "started_at" | "ended_at" | "mismatch" | "memo" => false,
            "directory" | "worktree" => self.task.worktree.is_some(),
            _ => true,
        });
        fields.extend((!self.omitted.is_empty()).then(|| ("omitted".into(), json!(self.omitted))));
        structure
    }

    fn text(&self) -> String {
        let task = &self.task;
        let state =
            if task.pending.is_empty() { name(&task.status) } else { "needs an answer through task_reply".into() };
        let mut out = format!("{} {state} (agent {}, attempt {})\n", task.id, task.agent, task.attempt);
        if let Some(error) = &task.error {
            let _ = writeln!(out, "error {}: {}", name(&error.code), view::line(&error.message));
        }
        out.extend(task.pending.iter().map(view::pending));
        let mut section = |title: &str, lines: Vec<String>| {
            if !lines.is_empty() {
                let _ = writeln!(out, "{title}:\n  {}", lines.join("\n  "));
            }
        };
        section(
            if task.workspace_mode == WorkspaceMode::Isolated {
                "violations"
            } else {
                "violations, detected afterwards and not undone"
            },
            task.violations.iter().map(view::violation).collect(),
        );
        section("checks", task.checks.iter().map(view::check).collect());
        let none = match task.remote {
            Some(_) => Some("unknown: the worker is on another machine".into()),
            None => (task.changes.is_empty() && task.status.has_ended()).then(|| "none".into()),
        };
        section("changes, as Reeve found them", task.changes.iter().map(view::change).chain(none).collect());
        let ignored = task.ignored_changes.iter().filter(|change| !change.is_cache());
        section("changes to ignored paths", ignored.map(|change| view::line(&change.to_string()).into()).collect());
        section("commits", task.commits.iter().map(|commit| view::line(&commit.to_string()).into()).collect());
        section("refused", task.denied.iter().map(|denied| view::line(&denied.to_string()).into()).collect());
        section("notes", task.notes.iter().map(|note| view::line(note).into()).collect());
        if !task.unseen.is_empty() {
            let _ = writeln!(out, "confinement: {}; not seen: {}", name(&task.confinement), task.unseen.join(", "));
        }
        out.extend(task.usage.as_ref().map(|usage| format!("usage: {}\n", view::usage(usage))));
        match task.workspace_state {
            Some(_) if task.worktree == Some(WorktreeState::Open) => {
                let _ = writeln!(out, "not yet in the project; use task_apply. Worktree: {}", task.directory.display());
            }
            Some(WorkspaceState::Pending) => out += "not in the project; use task_continue or task_apply\n",
            Some(WorkspaceState::Applied) if task.workspace_mode == WorkspaceMode::Isolated => {
                out += "applied to the project\n"
            }
            _ => {}
        }
        out.extend(task.describe_include_command().map(|advice| format!("for the user: {}\n", view::line(&advice))));
        out.extend(task.output.as_ref().map(|output| format!("the worker's output: {output}\n")));
        out.extend(task.reply.as_deref().map(|reply| format!("the worker's reply:\n{}", view::block(reply))));
        for (&field, missing) in &self.omitted {
            let part = if ["reply", "changes", "pending"].contains(&field) { field } else { "json" };
            let unit = if ["reply", "output"].contains(&field) { " bytes" } else { "" };
            let _ = writeln!(out, "left out of {field}: {missing}{unit}; task_show with part \"{part}\" has all");
        }
        out
    }
}

/// Cuts every long text and list in a value. Returns whether it cut any.
fn shorten(value: &mut Value, size: usize, keep_end: bool) -> bool {
    let limit = 120 + 24 * size;
    match value {
        Value::String(text) if text.len() > limit => {
            *text = if keep_end { tail(text, limit) } else { head(text, limit) }.into();
            true
        }
        Value::Array(items) => {
            let dropped = items.drain((size + 4).min(items.len())..).count() > 0;
            items.iter_mut().fold(dropped, |cut, item| cut | shorten(item, size, false))
        }
        Value::Object(fields) => {
            fields.iter_mut().fold(false, |cut, (key, field)| cut | shorten(field, size, key == "output"))
        }
        _ => false,
    }
}
