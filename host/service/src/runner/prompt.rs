//! The text that Reeve adds to a caller's prompts, and its own prompts.

use std::fmt::Write;

use reeve_model::text::{head, list_first, tail};
use reeve_model::{Check, Spec, Status, Task};

const MAX_HISTORY_TEXT_BYTES: usize = 16 << 10;
const MAX_HISTORY_FILES: usize = 100;

/// The first characters by which agents recognise their own commands, such as `/logout`.
const COMMAND_PREFIXES: [char; 3] = ['/', '$', '!'];

/// Puts a line before an instruction that an agent could run as a command, so that its model gets the text. No protocol
/// has an escape for this. Agents trim a prompt first, some of them also its control characters or byte-order mark.
pub fn escape_command(instruction: &str) -> String {
    let trimmed = instruction.trim_start_matches(|c: char| c.is_whitespace() || c.is_control() || c == '\u{feff}');
    format!("{}{instruction}", if trimmed.starts_with(COMMAND_PREFIXES) { "Task:\n" } else { "" })
}

/// An instruction, followed by the limits and the schema that the task names.
pub fn compose_prompt(instruction: &str, spec: &Spec) -> String {
    let mut text = escape_command(instruction);
    if !spec.allow.is_empty() {
        let _ = write!(text, "\n\nChange only files that match: {}", spec.allow.join(", "));
    }
    if !spec.forbid.is_empty() {
        let _ = write!(text, "\n\nDo not change files that match: {}", spec.forbid.join(", "));
    }
    if let Some(schema) = &spec.output_schema {
        let _ = write!(text, "\n\nEnd your last message with one JSON value that matches this JSON Schema:\n{schema}");
    }
    text
}

/// The earlier prompts, replies and changes, for a new session. Empty for the task's first.
pub fn summarise_history(task: &Task) -> String {
    let current = task.attempt();
    let has_worked = !current.ranges.is_empty();
    let mut text = String::new();
    let mut last_prompt = None;
    for attempt in &task.attempts[..task.attempts.len() - usize::from(!has_worked)] {
        // A fallback has the same prompt as the attempt that it replaces.
        if (has_worked || attempt.prompt != current.prompt)
            && last_prompt.replace(&attempt.prompt) != Some(&attempt.prompt)
        {
            let _ = write!(
                text,
                "\n\nAn earlier instruction in this task:\n{}",
                head(&attempt.prompt, MAX_HISTORY_TEXT_BYTES)
            );
        }
        let is_relevant = attempt.status != Status::Failed || attempt.agent == current.agent;
        if let Some(reply) = attempt.reply.as_ref().filter(|_| is_relevant) {
            let _ = write!(text, "\n\nThe reply to it:\n{}", tail(reply, MAX_HISTORY_TEXT_BYTES));
        }
    }
    if !task.changes.is_empty() {
        text += "\n\nEarlier work on this task left these changes, which may be unfinished:";
        for change in task.changes.iter().take(MAX_HISTORY_FILES) {
            let _ = write!(text, "\n- {change}");
        }
        if task.changes.len() > MAX_HISTORY_FILES {
            let _ = write!(text, "\n- and {} more", task.changes.len() - MAX_HISTORY_FILES);
        }
    }
    text
}

pub fn build_fix_instruction(check: &Check, task: &Task) -> String {
    let Check { command, exit_code, output } = check;
    let exit_description = exit_code.map_or("did not finish".into(), |code| format!("exited with code {code}"));
    let output = output.as_deref().unwrap_or_default();
    let withheld = describe_withheld_changes(task).map_or_default(|text| format!(" {text}."));
    format!(
        "The check `{command}` {exit_description}.{withheld} Fix the cause without weakening the check. Its output \
         ends:\n\n{output}"
    )
}

/// Why a check can fail although it passed for the worker.
pub fn describe_withheld_changes(task: &Task) -> Option<String> {
    let changes = task.ignored_changes.iter().filter(|change| !change.is_cache() && task.isolation.is_some());
    let paths = list_first(changes.map(|change| &change.path), 10);
    (!paths.is_empty())
        .then(|| format!("The worker changed ignored paths, and checks run without those changes: {paths}"))
}

pub fn build_repair_instruction(problem: &str) -> String {
    format!(
        "Your last message lacks the JSON that was asked for: {problem}. Change no files, and reply with the JSON alone."
    )
}
