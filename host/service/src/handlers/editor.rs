//! An editor's calls.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use reeve_api::{Choices, ClientInfo, IpcCodec, Opened, Thread};
use reeve_config::Environment;
use reeve_model::session::McpServer;
use reeve_model::{
    Approval, AttemptOptions, Code, Content, MAX_PROMPT_BYTES, Placement, Report, Result, Spec, Stop, Task,
    check_prompt,
};

use super::directories::resolve_project;
use super::query::load_ended_task;
use super::submit::{create_task, enqueue_attempt};
use crate::context::ServiceContext;
use crate::registry::TaskCommand;

pub async fn open_thread(
    context: &ServiceContext,
    id: Option<String>,
    workspace: PathBuf,
    agent: Option<String>,
    client: &Environment,
) -> Result<Opened> {
    let config = context.load_config()?;
    let stored = if let Some(id) = &id { Some(context.tasks.load_task(id).await?) } else { None };
    if let Some(task) = &stored
        && dunce::canonicalize(&workspace).ok() != Some(task.directory())
    {
        return Err(Code::BadRequest.with_message(format!(
            "task {} works in {}; open it there",
            task.id,
            task.directory().display()
        )));
    }
    let id = id.unwrap_or_else(|| format!("s-{:012x}", fastrand::u64(..1 << 48)));
    let agent =
        stored.as_ref().map(|task| task.attempt().agent.clone()).or(agent).unwrap_or(config.default_agent.clone());
    let profile = config.get_profile(&agent)?;
    let spec = Spec { workspace, ..stored.as_ref().map_or_default(|task| task.spec().clone()) };
    let workspace = resolve_project(context, &spec, Some(&agent), client)?;
    let options = stored.as_ref().map_or_default(Task::options);
    let choices = Choices {
        // A person is there to answer. A stricter mode in the user's configuration still applies.
        approval: options.approval.unwrap_or(config.approval.unwrap_or_default().min(Approval::AskBeforeEdits)),
        model: options.model.or(profile.model.clone()),
        reasoning: options.reasoning.or(profile.reasoning.clone()),
    };
    let prompts = stored.into_iter().flat_map(|task| task.attempts).map(|attempt| attempt.prompt).collect();
    Ok(Opened { thread: Thread { id, workspace, agent, is_remote: profile.url.is_some() }, choices, prompts })
}

/// Sends one chunk once the attachment is in effect, and returns when it has ended.
pub async fn serve_attachment(
    context: &ServiceContext,
    id: &str,
    servers: Vec<McpServer>,
    codec: &mut IpcCodec<'_>,
) -> Result<()> {
    let (attachment, mut is_closing) = context.idle_workers.attach(id, servers).await;
    let _ = codec.send_chunk(b"attached").await;
    let cancels_turn = tokio::select! {
        () = codec.wait_for_close() => true,
        _ = is_closing.changed() => true,
        // The service stops a running turn itself, with its own reason.
        () = context.lifecycle.wait_for_stop() => false,
    };
    {
        // After this, the attachment can queue no turn.
        let _locked = context.tasks.lock_task(id).await;
        attachment.is_closing.send_replace(true);
    }
    let last_turn = attachment.last_turn.load(Ordering::Relaxed);
    if let Some(handle) =
        context.runs.get_handle(id).filter(|handle| cancels_turn && handle.report.borrow().attempt == last_turn)
    {
        handle.send(TaskCommand::Stop { stop: Stop::Cancelled, force: false });
        handle.wait_for_exit().await;
    }
    if let Some(mut worker) = attachment.take_idle_worker() {
        match context.scheduler.try_lease(&worker.directory) {
            Some(_lease) => worker.shut_down_and_report(&context.tasks).await,
            None => worker.shut_down().await,
        }
    }
    context.idle_workers.detach(id);
    Ok(())
}

pub async fn save_choices(context: &ServiceContext, id: &str, choices: Choices) -> Result<()> {
    let locked = context.tasks.lock_task(id).await;
    let Ok(mut task) = load_ended_task(context, &locked).await else { return Ok(()) };
    apply_choices(&mut task, choices);
    locked.save(&task).await
}

pub async fn submit_turn(
    context: &Arc<ServiceContext>,
    Thread { id, workspace, agent, .. }: Thread,
    choices: Choices,
    content: Vec<Content>,
    client: &ClientInfo,
) -> Result<Report> {
    let spec = Spec {
        prompt: summarise_content(&content)?,
        workspace,
        agent: Some(agent.clone()),
        placement: Placement::InPlace,
        ..Spec::default()
    };
    let spec = Spec { workspace: resolve_project(context, &spec, Some(&agent), &client.environment)?, ..spec };
    let locked = context.tasks.lock_task(&id).await;
    let detached =
        || Code::Conflict.with_message(format!("task {id} has been opened elsewhere; send the prompt again"));
    let attachment = context.idle_workers.find_attachment(&id).ok_or_else(detached)?;
    let config = context.load_config()?;
    let mut task = if locked.find().await?.is_some() {
        let mut task = load_ended_task(context, &locked).await?;
        task.queue_attempt(spec.prompt).agent = agent;
        task
    } else {
        create_task(&id, spec, client.caller, &config)
    };
    apply_choices(&mut task, choices);
    task.attempt_mut().content = content;
    let report = enqueue_attempt(context, &locked, task, config, &client.environment).await?;
    attachment.last_turn.store(report.attempt, Ordering::Relaxed);
    Ok(report)
}

fn apply_choices(task: &mut Task, Choices { approval, model, reasoning }: Choices) {
    task.overrides = Some(AttemptOptions { approval: Some(approval), model, reasoning, ..task.options() });
}

/// The prompt for policies and the task's history: the text, with a placeholder for each other block.
fn summarise_content(content: &[Content]) -> Result<String> {
    let (mut parts, mut total_bytes) = (Vec::new(), 0);
    for block in content {
        let (part, omitted_bytes) = match block {
            Content::Text(text) => (text.clone(), 0),
            Content::Image { media_type, base64 } => (format!("[{media_type}]"), base64.len()),
            Content::Document { uri, text } => (format!("[{uri}]"), text.as_ref().map_or_default(String::len)),
        };
        total_bytes += part.len() + omitted_bytes;
        parts.push(part);
    }
    if total_bytes > MAX_PROMPT_BYTES {
        let limit = MAX_PROMPT_BYTES >> 20;
        return Err(
            Code::BadRequest.with_message(format!("the prompt and its attachments are over the limit of {limit} MiB"))
        );
    }
    let prompt = parts.join(" ");
    check_prompt(prompt.as_bytes()).map(|()| prompt)
}
