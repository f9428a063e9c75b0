//! A task's result, for a person.

use std::fmt::Write;

use console::Style;
use reeve_model::text::{count, name};
use reeve_model::{Change, ChangeKind, Report, Status, WorkspaceMode, WorkspaceState, WorktreeState};

use super::output::table;
use crate::view;

const BAR_WIDTH: u32 = 30;

/// The whole task, for stdout.
pub fn whole(task: &Report) -> String {
    let reply = task.reply.as_deref().map_or_default(|reply| format!("{}\n\n", view::text(reply.trim_end())));
    let output = task.output.as_ref().map_or_default(|output| format!("output: {}\n", view::line(&output.to_string())));
    let pending: String = task.pending.iter().map(|pending| super::ask::describe(pending, &Style::new())).collect();
    let answer =
        task.pending.first().map(|first| format!("answer with `reeve reply {} {} allow|deny`\n", task.id, first.id));
    let notes: String = task.notes.iter().map(|note| format!("note: {}\n", view::line(note))).collect();
    let checks: String = task.checks.iter().map(|check| format!("check {}\n", view::check(check))).collect();
    [reply, output, pending, answer.unwrap_or_default(), notes, checks, findings(task, &Style::new(), usize::MAX)]
        .concat()
}

/// What Reeve itself found, ending with the verdict. `plain` says which stream this is for.
pub fn findings(task: &Report, plain: &Style, most: usize) -> String {
    let (id, mut out) = (&task.id, diffstat(&task.changes, plain, most));
    let ignored = task.ignored_changes.iter().filter(|change| !change.is_cache()).take(most);
    let lines = ignored
        .map(|change| format!("ignored: {change}"))
        .chain(task.commits.iter().take(most).map(|commit| format!("commit {commit}")));
    out.extend(lines.map(|line| format!(" {}\n", view::line(&line))));
    for denied in task.denied.iter().take(most) {
        let _ = writeln!(out, "{} {}", plain.clone().yellow().apply_to("refused:"), view::line(&denied.to_string()));
    }
    for violation in task.violations.iter().take(most) {
        let _ = writeln!(out, "{} {}", plain.clone().red().apply_to("violation:"), view::violation(violation));
    }
    let colour = match task.status {
        Status::Completed => plain.clone().green(),
        Status::Failed => plain.clone().red(),
        _ => plain.clone().yellow(),
    };
    let mut facts = vec![view::line(&task.agent).into_owned()];
    facts.extend((task.attempt > 1).then(|| format!("attempt {}", task.attempt)));
    facts.extend(
        task.started_at
            .zip(task.ended_at)
            .map(|(start, end)| format!("{:.1}s", end.saturating_sub(start) as f64 / 1000.0)),
    );
    facts.extend(task.usage.as_ref().map(view::usage));
    if !task.unseen.is_empty() {
        facts.push(format!("confinement {} (not seen: {})", name(&task.confinement), task.unseen.join(", ")));
    }
    let _ = writeln!(out, "{id} {} · {}", colour.bold().apply_to(name(&task.status)), facts.join(" · "));
    if let Some(error) = &task.error {
        let _ = writeln!(out, "{}: {}", plain.clone().red().apply_to(name(&error.code)), view::text(&error.message));
    }
    out.extend(describe_workspace(task).iter().map(|line| format!("{}\n", view::line(line))));
    out
}

/// Where the work is, and what the user can do with it.
fn describe_workspace(task: &Report) -> Vec<String> {
    let (id, is_held) = (&task.id, task.worktree == Some(WorktreeState::Open));
    let location = if is_held {
        format!("the work is in {}", task.directory.display())
    } else {
        "its latest work is not in the project".into()
    };
    let state = match task.workspace_state {
        _ if task.workspace_mode == WorkspaceMode::InPlace && task.worktree.is_none() => None,
        Some(WorkspaceState::Applied) => Some(format!("applied to the project; `reeve revert {id}` undoes that")),
        Some(WorkspaceState::Discarded) => Some("its pending work was discarded".into()),
        Some(WorkspaceState::Pending) if !task.violations.is_empty() => {
            Some(format!("{location}; `reeve continue {id} PROMPT` or `reeve discard {id}`"))
        }
        Some(WorkspaceState::Pending) if task.needs_force => Some(format!(
            "{location}; `reeve continue {id} PROMPT`, `reeve apply {id} --force` or `reeve discard {id}`"
        )),
        Some(WorkspaceState::Pending) if !is_held && task.changes.is_empty() && task.commits.is_empty() => None,
        Some(state) if is_held || state == WorkspaceState::Pending => {
            Some(format!("{location}; `reeve apply {id}` or `reeve discard {id}`"))
        }
        _ => None,
    };
    state.into_iter().chain(task.describe_include_command()).collect()
}

fn diffstat(changes: &[Change], plain: &Style, most: usize) -> String {
    if changes.is_empty() {
        return String::new();
    }
    let lines = |change: &Change| (change.added.unwrap_or(0), change.removed.unwrap_or(0));
    let widest = changes
        .iter()
        .map(lines)
        .map(|(added, removed)| added.saturating_add(removed))
        .max()
        .unwrap_or(0)
        .max(BAR_WIDTH);
    let bar = |sign: &str, lines: u32| {
        sign.repeat((u64::from(lines) * u64::from(BAR_WIDTH)).div_ceil(widest.into()) as usize)
    };
    let row = |change: &Change| {
        let (added, removed) = lines(change);
        let path = change.old_path.as_ref().map_or(change.path.clone(), |old| format!("{old} -> {}", change.path));
        let letter = match change.kind {
            ChangeKind::Added => "A",
            ChangeKind::Modified => "M",
            ChangeKind::Deleted => "D",
            ChangeKind::Renamed => "R",
        };
        let size = change.added.map_or("binary".into(), |_| added.saturating_add(removed).to_string());
        let bars = format!(
            "{}{}",
            plain.clone().green().apply_to(bar("+", added)),
            plain.clone().red().apply_to(bar("-", removed))
        );
        let doubt = if change.unattributed { " (unattributed)" } else { "" };
        [format!(" {letter} {}{doubt}", view::line(&path)), format!("| {size}"), bars]
    };
    let shown = reeve_model::shortlist(changes, most);
    let more = if shown.len() < changes.len() {
        format!(" … and {} more\n", changes.len() - shown.len())
    } else {
        String::new()
    };
    let (added, removed) =
        changes.iter().map(lines).fold((0, 0), |sum, (a, r)| (sum.0 + u64::from(a), sum.1 + u64::from(r)));
    format!("{}{more} {} changed, +{added} -{removed}\n", table(shown.iter().map(row)), count(changes.len(), "file"))
}
