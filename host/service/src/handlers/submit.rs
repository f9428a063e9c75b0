//! Calls that queue a new task, or a further attempt.

use std::sync::Arc;
use std::time::Duration;

use reeve_api::{ClientInfo, Continued, Delivery};
use reeve_config::{Environment, UserConfig, matches_variable};
use reeve_model::text::name;
use reeve_model::{AttemptOptions, Caller, Code, Report, Result, Revision, Spec, Task, WorktreeState, check_prompt};
use reeve_platform::now;
use tokio::sync::oneshot;

use super::changes::load_settled_task;
use super::directories::{plan_workspace, resolve_project};
use super::query::get_report;
use crate::context::ServiceContext;
use crate::plan::{LoadedAttempt, check_remote_options};
use crate::registry::{FollowUpRequest, TaskCommand};
use crate::runner::{OutputSchema, TaskRunner};
use crate::tasks::LockedTask;

const MAX_ID_BYTES: usize = 64;

pub async fn submit_task(
    context: &Arc<ServiceContext>,
    id: Option<String>,
    spec: Spec,
    unattended: bool,
    client: &ClientInfo,
) -> Result<Report> {
    id.as_deref().map(check_id).transpose()?;
    check_prompt(spec.prompt.as_bytes())?;
    let spec = Spec { workspace: resolve_project(context, &spec, spec.agent.as_ref(), &client.environment)?, ..spec };
    loop {
        let candidate = id.clone().unwrap_or_else(|| format!("t-{:06x}", fastrand::u32(..1 << 24)));
        let locked = context.tasks.lock_task(&candidate).await;
        match locked.find().await? {
            None => {
                let config = context.load_config()?;
                let mut task = create_task(&candidate, spec, client.caller, &config);
                task.attempt_mut().unattended = unattended;
                plan_workspace(context, &mut task, config.clone(), &client.environment).await?;
                return enqueue_attempt(context, &locked, task, config, &client.environment).await;
            }
            Some(_) if id.is_none() => {}
            Some(existing) if *existing.spec() == spec => return get_report(context, &candidate, None).await,
            Some(_) => {
                return Err(Code::Conflict
                    .with_message(format!("the id {candidate} belongs to a different task; choose another")));
            }
        }
    }
}

pub async fn continue_task(
    context: &Arc<ServiceContext>,
    id: &str,
    text: String,
    timeout: Option<Duration>,
    unattended: bool,
    client: &ClientInfo,
) -> Result<Continued> {
    check_prompt(text.as_bytes())?;
    if client.caller == Caller::Agent {
        check_agent_may_continue(context, id).await?;
    }
    loop {
        let locked = context.tasks.lock_task(id).await;
        let Some(handle) = context.runs.get_handle(id) else {
            let mut task = load_settled_task(context, &locked).await?;
            if timeout.is_some() {
                task.overrides = Some(AttemptOptions { timeout, ..task.options() });
            }
            task.queue_attempt(text).unattended = unattended;
            let task = enqueue_further_attempt(context, &locked, task, &client.environment).await?;
            return Ok(Continued { delivery: Delivery::NewAttempt, task });
        };
        drop(locked);
        let (delivery, delivered) = oneshot::channel();
        handle.send(TaskCommand::FollowUp(FollowUpRequest { text: text.clone(), delivery }));
        // The channel closes if the runner exits first.
        if let Ok(delivery) = delivered.await {
            return Ok(Continued { delivery, task: get_report(context, id, None).await? });
        }
    }
}

pub async fn revise_task(
    context: &Arc<ServiceContext>,
    id: &str,
    revision: Revision,
    client: &Environment,
) -> Result<Report> {
    let Revision { after, prompt, options, requires_resume, metadata } = revision;
    check_prompt(prompt.as_bytes())?;
    let locked = context.tasks.lock_task(id).await;
    let mut task = load_settled_task(context, &locked).await?;
    if task.attempt_number() != after {
        return Err(Code::Conflict.with_message(format!("task {id} has been continued since attempt {after}")));
    }
    task.overrides = Some(options);
    let attempt = task.queue_attempt(prompt);
    (attempt.requires_resume, attempt.metadata) = (requires_resume, metadata);
    enqueue_further_attempt(context, &locked, task, client).await
}

/// The task is neither validated nor stored yet.
pub fn create_task(id: &str, spec: Spec, caller: Caller, config: &UserConfig) -> Task {
    let agent = spec.agent.clone().unwrap_or(config.default_agent.clone());
    Task::new(id.into(), spec, caller, agent, now())
}

/// Validates the task's last attempt, stores it and starts its runner. An invalid one is refused before anything is stored.
pub async fn enqueue_attempt(
    context: &Arc<ServiceContext>,
    locked: &LockedTask<'_>,
    mut task: Task,
    config: Arc<UserConfig>,
    client: &Environment,
) -> Result<Report> {
    context.lifecycle.check_accepts_attempts()?;
    check_options(&task, client)?;
    let spec = task.spec();
    let mut passed_variables = [&config.pass_env[..], &spec.env].concat();
    for agent in spec.fallbacks.iter().chain([&task.attempt().agent]) {
        let profile = config.get_profile(agent)?;
        check_remote_options(agent, profile, spec)?;
        passed_variables.extend(profile.pass_env.iter().cloned().chain(profile.list_remote_variables()));
    }
    let defers_start_errors = spec.defer_start_errors || !spec.fallbacks.is_empty();
    let loaded = match load_admitted_attempt(context, &task, config.clone(), client).await {
        Err(failure) if defers_start_errors && failure.code.allows_fallback() => None,
        loaded => Some(loaded?),
    };
    // A fallback runs under the same lease, and may be local.
    let remote = config.get_profile(&task.attempt().agent)?.get_remote_location().filter(|_| spec.fallbacks.is_empty());
    let attempt = task.attempt_mut();
    (attempt.remote, attempt.environment) = (remote, client.filter_for_storage(&passed_variables));
    locked.save(&task).await?;
    let report = Report::for_task(&task);
    TaskRunner::spawn(context, task, client.clone(), loaded);
    Ok(report)
}

async fn enqueue_further_attempt(
    context: &Arc<ServiceContext>,
    locked: &LockedTask<'_>,
    task: Task,
    client: &Environment,
) -> Result<Report> {
    let ended_state = match (&task.isolation, task.worktree.as_ref().map(|worktree| worktree.state)) {
        (Some(isolation), _) if isolation.is_discarded => Some(WorktreeState::Discarded),
        (_, state) => state.filter(|&state| state != WorktreeState::Open),
    };
    if let Some(state) = ended_state {
        return Err(Code::Conflict.with_message(format!(
            "task {} has been {}; start a new task",
            task.id,
            name(&state)
        )));
    }
    resolve_project(context, task.spec(), Some(&task.attempt().agent), client)?;
    enqueue_attempt(context, locked, task, context.load_config()?, client).await
}

async fn load_admitted_attempt(
    context: &ServiceContext,
    task: &Task,
    config: Arc<UserConfig>,
    client: &Environment,
) -> Result<LoadedAttempt> {
    let loaded = context.begin_plan(task, config, client)?.load_attempt().await?;
    loaded.policies.evaluate_task(&loaded.plan.agent, loaded.plan.setup.model.as_deref()).await.check_admitted()?;
    // A workspace that is yet to be created will have the project's files.
    loaded.plan.check_program(task.spec().workspace.clone()).map(|()| loaded)
}

/// An agent must not get a looser mode by continuing a task to which the user gave one.
async fn check_agent_may_continue(context: &ServiceContext, id: &str) -> Result<()> {
    let task = context.tasks.load_task(id).await?;
    if let Some(mode) = task.options().approval.filter(|_| !task.spec().approval_from_user)
        && mode > context.load_config()?.approval.unwrap_or_default()
    {
        let message =
            format!("the user gave task {id} the approval mode `{}`, so only the user can continue it", name(&mode));
        return Err(Code::BadRequest.with_message(message));
    }
    Ok(())
}

fn check_options(task: &Task, client: &Environment) -> Result<()> {
    let spec = task.spec();
    spec.output_schema.as_ref().map(OutputSchema::new).transpose()?;
    let is_unset = |pattern: &&String| !client.0.keys().any(|name| matches_variable(pattern, name));
    // It may be NAME=VALUE, and the value a secret.
    let unset = spec.env.iter().find(is_unset).and_then(|name| name.split('=').next());
    let is_new = task.attempt_number() == 1;
    let problem = match unset {
        Some(name) if is_new => format!("`--env` takes the name of a variable that is set, and {name} is not"),
        Some(name) => format!("task {} was started with `--env {name}`; set that variable", task.id),
        None if task.options().timeout.is_some_and(|timeout| timeout.is_zero()) => {
            "a timeout must be longer than zero".into()
        }
        None if spec.fix > 0 && spec.checks.is_empty() => "`fix` needs a check".into(),
        None if is_new && spec.checks.iter().any(|check| check.trim().is_empty()) => {
            "a check is empty, and would always pass".into()
        }
        None if spec.include.iter().any(|path| path.trim().is_empty()) => "a path to include is empty".into(),
        None => return Ok(()),
    };
    Err(Code::BadRequest.with_message(problem))
}

fn check_id(id: &str) -> Result<()> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    if id.len() <= MAX_ID_BYTES && id.starts_with(|c: char| c.is_ascii_alphanumeric()) && id.chars().all(is_allowed) {
        return Ok(());
    }
    Err(Code::BadRequest.with_message(format!(
        "an id has 1 to {MAX_ID_BYTES} letters, digits, `.`, `_` or `-`, and starts with a letter or digit"
    )))
}
