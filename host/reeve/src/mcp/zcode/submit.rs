//! The tools that start and stop attempts.

use std::path::PathBuf;
use std::time::Duration;

use reeve_model::{AttemptOptions, Code, Placement, Revision, Spec, Timestamp};
use reeve_platform::now;
use reeve_workspace::Repository;
use serde_json::{Value, json};

use super::bridge::Bridge;
use super::error::{Error, Result};
use super::job::{Job, Memo};
use super::settings::Settings;
use super::types::{AGENT, Choice, Feedback, Request, resolve_directory};
use super::{outcome, prompt};
use crate::view::iso;

pub async fn submit_task(bridge: &Bridge, request: Request) -> Result<Value> {
    let request = resolved(request)?;
    if let Some(receipt) = find_first_receipt(bridge, &request).await? {
        return Ok(receipt);
    }
    let settings = Settings::load()?;
    let Revision { prompt, options: AttemptOptions { model, reasoning, approval, timeout }, metadata, .. } =
        attempt(&settings, &request, prompt::task(&request)?, None)?;
    let (workspace, placement) = place(&request);
    let given = |list: &[String]| list.iter().filter(|item| !item.trim().is_empty()).cloned().collect();
    let spec = Spec {
        prompt,
        workspace,
        placement,
        agent: Some(AGENT.into()),
        model,
        reasoning,
        approval,
        approval_from_user: true,
        allow: given(&request.allowed_paths),
        forbid: given(&request.forbidden_paths),
        checks: given(&request.test_commands),
        advisory_checks: true,
        applies_after_any_ending: true,
        timeout,
        output_schema: Some(serde_json::from_str(include_str!("report.json")).expect("the schema is JSON")),
        concurrency_limit: settings.max_workers(),
        defer_start_errors: true,
        metadata,
        ..Spec::default()
    };
    match bridge.client.submit(Some(request.task_id.clone()), spec, false).await {
        Ok(task) => {
            let job = Job::new(task)?;
            bridge.desktop.adopt(&job);
            Ok(receipt(&job.task.id, job.task.created_at))
        }
        // Another server was quicker.
        Err(failure) if failure.code == Code::Conflict => {
            find_first_receipt(bridge, &request).await?.ok_or(failure.into())
        }
        Err(failure) => Err(failure.into()),
    }
}

/// None if the id is free. Requests are compared, not specs, since the settings may have changed.
async fn find_first_receipt(bridge: &Bridge, request: &Request) -> Result<Option<Value>> {
    let id = &request.task_id;
    match bridge.client.show(id, None).await.map(Job::new) {
        Ok(Ok(job)) if job.memo.request == *request => Ok(Some(receipt(id, job.task.created_at))),
        Ok(_) => Err(Error::TaskIdConflict.with_message(format!("the id {id} belongs to a different task"))),
        Err(failure) if failure.code == Code::NotFound => Ok(None),
        Err(failure) => Err(failure.into()),
    }
}

pub async fn continue_task(bridge: &Bridge, feedback: Feedback) -> Result<Value> {
    let id = &feedback.task_id;
    let history = bridge.load_history(bridge.load_job(id).await?).await?;
    if let Some(receipt) = earlier_receipt(&history, &feedback)? {
        return Ok(receipt);
    }
    let last = history.last().expect("a task has an attempt");
    if !last.task.status.has_ended() {
        return Err(Error::TaskState
            .with_message(format!("task {id} is {}; wait for it or cancel it", outcome::get_status(last))));
    }
    let request = &last.memo.request;
    if resolved(request.clone())? != *request {
        return Err(Error::TaskInvalid.with_message("the task's directories now lead somewhere else; start a new task"));
    }
    let (settings, at) = (Settings::load()?, now());
    let next = attempt(&settings, request, prompt::continuation(last, &feedback)?, Some((feedback.clone(), at)))?;
    // Only the session that did the work can report on it.
    let next = Revision { after: last.task.attempt, requires_resume: outcome::lacks_report(last), ..next };
    match bridge.client.revise(id, next).await {
        Ok(task) => {
            bridge.desktop.adopt(&Job::new(task)?);
            Ok(receipt(id, at))
        }
        Err(failure) => {
            earlier_receipt(&bridge.load_history(bridge.load_job(id).await?).await?, &feedback)?.ok_or(failure.into())
        }
    }
}

pub async fn cancel_task(bridge: &Bridge, job: Job) -> Result<Value> {
    let id = &job.task.id;
    if job.task.status.has_ended() {
        return Err(
            Error::TaskState.with_message(format!("task {id} has ended already, as {}", outcome::get_status(&job)))
        );
    }
    bridge.client.cancel(id, false).await.map_err(|failure| Error::CancelFailed.with_message(failure.message))?;
    Ok(outcome::build_status_record(&bridge.load_job(id).await?))
}

/// Every attempt is queued first, which also makes a repeated receipt the same as the original.
fn receipt(id: &str, created_at: Timestamp) -> Value {
    json!({"task_id": id, "status": "queued", "created_at": iso(created_at)})
}

fn earlier_receipt(history: &[Job], feedback: &Feedback) -> Result<Option<Value>> {
    let Some(operation) = &feedback.operation_id else { return Ok(None) };
    let mut earlier = history.iter().filter_map(|job| job.memo.feedback.as_ref());
    match earlier.find(|(earlier, _)| earlier.operation_id == feedback.operation_id) {
        Some((earlier, at)) if earlier == feedback => Ok(Some(receipt(&feedback.task_id, *at))),
        Some(_) => {
            Err(Error::ContinueOperationConflict
                .with_message(format!("operation {operation:?} was used with other input")))
        }
        None => Ok(None),
    }
}

/// An attempt's options, from the settings as they are now.
fn attempt(
    settings: &Settings,
    request: &Request,
    prompt: String,
    feedback: Option<(Feedback, Timestamp)>,
) -> Result<Revision> {
    let (mode, model) = (settings.mode()?, settings.model_for(request.model.as_ref())?);
    Ok(Revision {
        after: 0,
        prompt,
        options: AttemptOptions {
            model: model.as_ref().map(Choice::id),
            reasoning: model.as_ref().and_then(|model| model.reasoning_level.clone()),
            approval: mode.approval,
            timeout: request.timeout_ms.or(settings.timeout_ms()).map(Duration::from_millis),
        },
        requires_resume: false,
        metadata: Some(json!(Memo { request: request.clone(), feedback, execution_mode: mode.name.into(), model })),
    })
}

/// The one spelling of a request, by which repeats are recognised.
fn resolved(request: Request) -> Result<Request> {
    let real = |path: &PathBuf| resolve_directory(path).map_err(|problem| Error::TaskInvalid.with_message(problem));
    Ok(Request {
        workspace: real(&request.workspace)?,
        worktree_path: request.worktree_path.as_ref().map(real).transpose()?,
        model: request.model.map(Choice::trimmed),
        ..request
    })
}

/// A worktree of the project runs under the project's rules. Any other directory is a workspace in its own right, or
/// naming an empty project would shed that directory's rules.
fn place(request: &Request) -> (PathBuf, Placement) {
    let Request { workspace, worktree_path: Some(given), .. } = request else {
        return (request.workspace.clone(), Placement::Isolated);
    };
    if Repository::find_in_worktree(workspace, given).as_ref() == Some(given) {
        return (workspace.clone(), Placement::Worktree(given.clone()));
    }
    (given.clone(), Placement::Isolated)
}
