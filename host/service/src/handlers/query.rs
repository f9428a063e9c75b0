//! Calls that read tasks. Those that wait are woken when a runner publishes.

use std::time::Duration;

use reeve_api::IpcCodec;
use reeve_config::Environment;
use reeve_model::{Caller, Code, EventPage, Report, Result, Summary, Task};
use reeve_platform::run_blocking;
use reeve_workspace::{Patch, Patterns};
use tokio::io::AsyncReadExt;
use tokio::task::JoinSet;

use crate::context::ServiceContext;
use crate::registry::{TaskCommand, TaskHandle};
use crate::tasks::LockedTask;

const PATCH_CHUNK_BYTES: usize = 64 << 10;

/// It is a conflict if the task has not ended.
pub async fn load_ended_task(context: &ServiceContext, locked: &LockedTask<'_>) -> Result<Task> {
    let task = locked.load().await?;
    if context.runs.get_handle(&task.id).is_some() || !task.status().has_ended() {
        return Err(
            Code::Conflict.with_message(format!("task {} has not ended; wait for it or cancel it first", task.id))
        );
    }
    Ok(task)
}

pub async fn get_report(context: &ServiceContext, id: &str, attempt: Option<u32>) -> Result<Report> {
    match (context.runs.get_handle(id), attempt) {
        (Some(handle), None) => Ok(Report::clone(&handle.report.borrow())),
        (None, None) => Ok(Report::for_task(&context.tasks.load_task(id).await?)),
        (_, Some(number)) => Report::for_attempt(&context.tasks.load_task(id).await?, number),
    }
}

pub async fn list_tasks(context: &ServiceContext, limit: u32) -> Result<Vec<Summary>> {
    let mut summaries = context.tasks.list_summaries(limit).await?;
    for summary in &mut summaries {
        if let Some(handle) = context.runs.get_handle(&summary.id) {
            let report = handle.report.borrow();
            (summary.status, summary.pending_requests) = (report.status, report.pending.len());
        }
    }
    Ok(summaries)
}

pub async fn stream_updates(context: &ServiceContext, codec: &mut IpcCodec<'_>) -> Result<()> {
    let mut updates = context.runs.subscribe_to_updates();
    let mut summaries = list_tasks(context, 0).await?;
    loop {
        while let Some(summary) = summaries.pop() {
            codec.send_chunk(serde_json::json!(summary).to_string().as_bytes()).await?;
        }
        summaries = tokio::select! {
            update = updates.recv() => update.into_iter().collect(),
            () = context.lifecycle.wait_for_stop() => return Ok(()),
        };
    }
}

/// Returns all the tasks as soon as one needs attention, or `timeout` has passed.
pub async fn wait_for_tasks(
    context: &ServiceContext,
    ids: &[String],
    timeout: Option<Duration>,
    client: &Environment,
) -> Result<Vec<Report>> {
    let handles: Vec<_> = ids.iter().map(|id| subscribe_to_task(context, id, client)).collect();
    if handles.iter().all(Option::is_some) {
        let mut waits = JoinSet::new();
        for mut handle in handles.iter().flatten().cloned() {
            waits.spawn(async move { drop(handle.report.wait_for(|report| report.needs_attention()).await) });
        }
        let _ = tokio::time::timeout(timeout.unwrap_or(Duration::MAX), waits.join_next()).await;
    }
    let mut reports = Vec::new();
    for (id, handle) in ids.iter().zip(handles) {
        reports.push(match handle {
            Some(handle) => handle.get_report()?,
            None => get_report(context, id, None).await?,
        });
    }
    Ok(reports)
}

/// Sends the stored events, and with `follow` the rest as they are stored. A slow client only falls behind.
pub async fn stream_events(
    context: &ServiceContext,
    id: &str,
    attempts: (u32, u32),
    follow: bool,
    client: &Environment,
    codec: &mut IpcCodec<'_>,
) -> Result<Report> {
    let (mut handle, mut position) = (follow.then(|| subscribe_to_task(context, id, client)).flatten(), 0);
    loop {
        let page = wait_for_events(context, id, attempts, position, handle.as_mut()).await?;
        if page.lines.is_empty() {
            return if let Some(handle) = handle { handle.get_report() } else { get_report(context, id, None).await };
        }
        codec.send_chunk(page.lines.as_bytes()).await?;
        position = page.position;
    }
}

pub async fn read_event_page(
    context: &ServiceContext,
    id: &str,
    after: i64,
    wait: bool,
    client: &Environment,
) -> Result<EventPage> {
    let mut handle = wait.then(|| subscribe_to_task(context, id, client)).flatten();
    let page = wait_for_events(context, id, (1, u32::MAX), after, handle.as_mut()).await?;
    handle.filter(|_| page.lines.is_empty()).map(|handle| handle.get_report()).transpose()?;
    Ok(page)
}

pub async fn stream_patch(
    context: &ServiceContext,
    id: &str,
    attempt: Option<u32>,
    paths: &[String],
    with_binary: bool,
    caller: Caller,
    codec: &mut IpcCodec<'_>,
) -> Result<()> {
    // Held until the patch is open, which keeps `prune` from deleting its objects.
    let locked = context.tasks.lock_task(id).await;
    let task = locked.load().await?;
    task.check_changes_known()?;
    let ranges = attempt
        .map_or(Ok(task.list_ranges()), |number| task.get_attempt(number).map(|attempt| attempt.ranges.clone()))?;
    let (filter, snapshots) = (build_path_filter(&task, paths, caller)?, context.snapshots.clone());
    let patch = run_blocking(move || snapshots.open_patch(&ranges, filter, with_binary)).await?;
    let Some(Patch { command, range: _pinned }) = patch else { return Ok(()) };
    drop(locked);
    let mut git = tokio::process::Command::from(command).kill_on_drop(true).spawn()?;
    let (mut stdout, mut chunk) = (git.stdout.take().expect("stdout is piped"), Vec::with_capacity(PATCH_CHUNK_BYTES));
    while stdout.read_buf(&mut chunk).await? > 0 {
        codec.send_chunk(&chunk).await?;
        chunk.clear();
    }
    let status = git.wait().await?;
    if status.success() {
        return Ok(());
    }
    Err(Code::Internal.with_message(format!("git could not make the patch ({status}); run `reeve doctor`")))
}

/// None if the patch has every path.
fn build_path_filter(task: &Task, paths: &[String], caller: Caller) -> Result<Option<impl Fn(&str) -> bool + use<>>> {
    // An orchestrating agent may not read what its worker may not.
    let hidden = if caller == Caller::Agent { &task.unreadable[..] } else { &[] };
    if paths.is_empty() && hidden.is_empty() {
        return Ok(None);
    }
    let directory = task.directory();
    let selected =
        Patterns::new(&directory, Patterns::convert_arguments(paths, &[&directory, &task.spec().workspace]))?;
    let (hidden, selects_all) = (Patterns::new(&directory, hidden)?, paths.is_empty());
    Ok(Some(move |path: &str| (selects_all || selected.matches(path)) && !hidden.matches(path)))
}

/// A client that waits for a recovered task also supplies the secrets that the task lacks.
fn subscribe_to_task(context: &ServiceContext, id: &str, client: &Environment) -> Option<TaskHandle> {
    let handle = context.runs.get_handle(id)?;
    if handle.report.borrow().started_at.is_none() {
        handle.send(TaskCommand::SupplyEnvironment(client.clone()));
    }
    Some(handle)
}

/// The page after `position`. With a `handle`, it is empty only once the runner has exited.
async fn wait_for_events(
    context: &ServiceContext,
    id: &str,
    attempts: (u32, u32),
    position: i64,
    mut handle: Option<&mut TaskHandle>,
) -> Result<EventPage> {
    loop {
        let page = context.tasks.store.read_events(id, attempts, position).await?;
        let Some(running) = handle.as_mut().filter(|_| page.lines.is_empty()) else { return Ok(page) };
        if running.report.changed().await.is_err() {
            running.wait_for_exit().await;
            handle = None;
        }
    }
}
