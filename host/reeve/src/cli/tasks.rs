//! The commands about tasks.

use std::time::{Duration, Instant};

use reeve_api::{ApplyOptions, Delivery, Events, Result};
use reeve_model::text::{count, head, name};
use reeve_model::{Answer, Report, Status, Summary, Transfer, WorkspaceState, system_time};
use reeve_platform::StopSignals;

use super::args::{self, Run};
use super::context::Context;
use super::exit::{FAILED, NEEDS_ANSWER, TIMED_OUT, get_task_exit_code};
use super::progress::Text;
use super::{ask, follow, input, output, report};
use crate::view;

pub async fn run_task(context: &Context, mut run: Run) -> Result<i32> {
    let (id, detach) = (run.id.take(), run.detach);
    let spec = input::build_run_spec(run)?;
    let text = if spec.fallbacks.is_empty() { Text::Streamed } else { Text::LastAttempt };
    // From before the task exists, so that no signal can leave it running unseen.
    let signals = StopSignals::new()?;
    let task = context.client.submit(id, spec, !detach && !ask::is_possible()).await?;
    if !detach {
        return follow_in_foreground(context, &task, text, signals).await;
    }
    context.print(&task, |task| format!("{}\n", task.id));
    Ok(0)
}

pub async fn continue_task(
    context: &Context,
    id: &str,
    text: args::Text,
    timeout: Option<Duration>,
    detach: bool,
) -> Result<i32> {
    let (text, signals) = (input::read_prompt(text)?, StopSignals::new()?);
    let continued = context.client.continue_task(id, text, timeout, !detach && !ask::is_possible()).await?;
    if continued.delivery == Delivery::NewAttempt && !detach {
        return follow_in_foreground(context, &continued.task, Text::Streamed, signals).await;
    }
    context.print(&continued, |_| format!("{id}: the instruction {}\n", view::delivery(continued.delivery)));
    Ok(0)
}

async fn follow_in_foreground(context: &Context, task: &Report, text: Text, signals: StopSignals) -> Result<i32> {
    output::err(&format!("{}\n", console::style(format!("task {}", task.id)).for_stderr().dim()));
    follow::follow_task(context, task, text, Some(signals)).await
}

/// Prints each task as it ends. The exit code is that of the first that did not complete.
pub async fn wait_for_tasks(context: &Context, mut ids: Vec<String>, timeout: Option<Duration>) -> Result<i32> {
    let (started, mut code) = (Instant::now(), 0);
    while !ids.is_empty() {
        let tasks = context.client.wait(ids, timeout.map(|timeout| timeout.saturating_sub(started.elapsed()))).await?;
        let timed_out = !tasks.iter().any(Report::needs_attention);
        for task in tasks.iter().filter(|task| timed_out || task.needs_attention()) {
            context.print(task, report::whole);
            code = if code == 0 { get_task_exit_code(task) } else { code };
        }
        if timed_out || tasks.iter().any(|task| !task.pending.is_empty()) {
            return Ok(if timed_out { TIMED_OUT } else { NEEDS_ANSWER });
        }
        ids = tasks.into_iter().filter(|task| !task.status.has_ended()).map(|task| task.id).collect();
    }
    Ok(code)
}

pub async fn list_tasks(context: &Context, limit: u32) -> Result<i32> {
    let header = ["ID", "STATUS", "AGENT", "AGE", "FILES", "PROJECT", "PROMPT"].map(String::from);
    context.print(&context.client.list(limit).await?, |tasks| match tasks.is_empty() {
        true => "There are no tasks.\n".into(),
        false => output::table([header].into_iter().chain(tasks.iter().map(row))),
    });
    Ok(0)
}

pub async fn watch_tasks(context: &Context, id: Option<String>) -> Result<i32> {
    let Some(id) = id else {
        let sink = |task| if context.json { output::json(&task) } else { output::out(output::table([row(&task)])) };
        return context.client.stream_updates(sink).await.map(|()| 0);
    };
    let task = context.client.show(&id, None).await?;
    if !context.json {
        return follow::follow_task(context, &task, Text::Streamed, None).await;
    }
    let sink = |chunk: &[u8]| output::json_lines(&String::from_utf8_lossy(chunk));
    Ok(context
        .client
        .stream_events(&id, Events::Following { from_attempt: task.attempt }, sink)
        .await?
        .as_ref()
        .map_or_default(get_task_exit_code))
}

pub async fn reply_to_request(context: &Context, id: &str, request: &str, words: Vec<String>) -> Result<i32> {
    Ok(context.print_state(&context.client.reply(id, request, Answer::from_words(words)).await?))
}

pub async fn revert_task(context: &Context, id: &str, paths: Vec<String>) -> Result<i32> {
    let transfer = context.client.revert(id, paths).await?;
    let code = print_transfer(context, &transfer, "reverted", "left alone, since it may hold somebody else's work");
    print_saved_note(context, &transfer, &format!("reeve revert {id} --undo"));
    if !transfer.conflicts.is_empty() {
        output::err(&format!(
            "To revert a file all the same, name it: `reeve revert {id} PATH`, or `reeve revert {id} .` for all.\n"
        ));
    }
    Ok(code)
}

pub async fn undo_revert(context: &Context, id: &str) -> Result<i32> {
    let transfer = context.client.undo_revert(id).await?;
    Ok(print_transfer(context, &transfer, "restored", "has conflicting edits, so nothing was changed"))
}

pub async fn apply_task(context: &Context, id: &str, options: ApplyOptions) -> Result<i32> {
    let transfer = context.client.apply(id, options).await?;
    let code = print_transfer(context, &transfer, "applied", "conflicts with the project's version");
    print_saved_note(context, &transfer, &format!("reeve revert {id}"));
    if let Some(kept) = &transfer.kept {
        output::err(&format!("{}; `reeve discard {id}` removes it.\n", view::kept(kept)));
    }
    if code != 0 {
        output::err(&format!(
            "Nothing was changed. Merge by hand from `reeve show {id} --diff`, or undo your edit and apply again.\n"
        ));
    }
    Ok(code)
}

fn print_saved_note(context: &Context, transfer: &Transfer, command: &str) {
    if !transfer.written.is_empty() && !context.json {
        output::err(&format!("What was overwritten is saved; `{command}` brings it back.\n"));
    }
}

fn print_transfer(context: &Context, transfer: &Transfer, done: &str, conflict: &str) -> i32 {
    context.print(transfer, |Transfer { written, conflicts, not_restored, .. }| {
        let written = written.iter().map(|path| format!("{done} {}\n", view::line(path)));
        let conflicts = conflicts.iter().map(|path| format!("{}: {conflict}\n", view::line(path)));
        let not_restored = not_restored.iter().map(|what| format!("not restored: {}\n", view::line(what)));
        let lines: String = written.chain(conflicts).chain(not_restored).collect();
        if lines.is_empty() { "There was no file to change.\n".into() } else { lines }
    });
    for note in transfer.notes.iter().filter(|_| !context.json) {
        output::err(&format!("note: {}\n", view::line(note)));
    }
    if transfer.conflicts.is_empty() && transfer.not_restored.is_empty() { 0 } else { FAILED }
}

pub async fn discard_task(context: &Context, id: &str) -> Result<i32> {
    context.print(&context.client.discard(id).await?, |_| format!("{id} discarded\n"));
    Ok(0)
}

pub async fn prune_tasks(context: &Context, older_than: Duration) -> Result<i32> {
    context.print(&context.client.prune(older_than).await?, |pruned| {
        let kept =
            if pruned.snapshots_swept { "" } else { "; their snapshots stay until a prune when no task is running" };
        format!("deleted {}{kept}\n", count(pruned.tasks, "task"))
    });
    Ok(0)
}

fn row(task: &Summary) -> [String; 7] {
    let status = match &task.error {
        _ if task.pending_requests > 0 => "needs an answer".into(),
        Some(code) => format!("failed: {code}"),
        None => name(&task.status),
    };
    let status = match task.workspace_state {
        Some(WorkspaceState::Pending) => status + ", to apply",
        Some(WorkspaceState::Applied) if task.status == Status::Completed => status,
        Some(WorkspaceState::Unchanged) | None => status,
        Some(state) => format!("{status}, {}", name(&state)),
    };
    let seconds = system_time(task.created_at).elapsed().unwrap_or_default().as_secs();
    let (size, unit) =
        [(86400, "d"), (3600, "h"), (60, "m")].into_iter().find(|(size, _)| seconds >= *size).unwrap_or((1, "s"));
    let project = task.project.file_name().unwrap_or_default().to_string_lossy();
    let cells = [
        &*task.id,
        &status,
        &task.agent,
        &format!("{}{unit}", seconds / size),
        &task.changed_files.to_string(),
        &project,
        &head(&task.title, 60),
    ];
    cells.map(|cell| view::line(cell).into())
}
