//! The `tasks` tools.

use std::time::Duration;

use reeve_api::{ApplyOptions, Client, Diagnostics, Events, Result};
use reeve_model::text::{count, name};
use reeve_model::{Answer, Code, Placement, Spec};
use rmcp::model::{CallToolResult, Tool, ToolAnnotations};
use serde_json::{Value, json};

use super::arguments::{Agents, Apply, Cancel, Continue, Part, Reply, Show, Start, Wait};
use super::brief;
use super::page::Page;
use super::schema::describe_tool;
use super::tools::{MAX_WAIT_SECONDS, Tools, build_refusal, build_reply, call_typed};
use crate::view;

/// Under the minute after which several clients give a call up.
const DEFAULT_WAIT_SECONDS: f64 = 50.0;
const MAX_WAITED_TASKS: usize = 64;
const LISTED: u32 = 20;

pub struct Tasks(pub Client);

impl Tools for Tasks {
    const INSTRUCTIONS: &str = "Reeve hands coding tasks to worker agents and reports what really changed. A task is \
        two calls: task_start, then task_wait. Answer pending requests with task_reply. Trust changes, checks and \
        violations, which Reeve found itself, over the worker's reply.";

    fn list_tools() -> Vec<Tool> {
        let read_only = || ToolAnnotations::new().read_only(true).open_world(false);
        let mutating = || ToolAnnotations::new().read_only(false);
        vec![
            describe_tool::<Start>("task_start", mutating().destructive(true).idempotent(false).open_world(true)),
            describe_tool::<Wait>("task_wait", read_only()),
            describe_tool::<Reply>("task_reply", mutating().destructive(true).idempotent(true).open_world(true)),
            describe_tool::<Continue>("task_continue", mutating().destructive(true).idempotent(false).open_world(true)),
            describe_tool::<Cancel>("task_cancel", mutating().destructive(false).idempotent(true).open_world(false)),
            describe_tool::<Show>("task_show", read_only()),
            describe_tool::<Apply>("task_apply", mutating().destructive(true).idempotent(true).open_world(false)),
            describe_tool::<Agents>("agents", read_only()),
        ]
    }

    async fn call(&self, tool: &str, mut arguments: Value) -> Option<CallToolResult> {
        // Models also send an empty string for what they mean to leave out.
        arguments.as_object_mut().into_iter().for_each(|arguments| arguments.retain(|_, value| *value != ""));
        let result = call(&self.0, tool, arguments).await?;
        Some(result.unwrap_or_else(|failure| build_refusal(&name(&failure.code), &failure.message)))
    }
}

async fn call(client: &Client, tool: &str, arguments: Value) -> Option<Result<CallToolResult>> {
    Some(match tool {
        "task_start" => call_typed(arguments, |arguments| start(client, arguments)).await,
        "task_wait" => call_typed(arguments, |arguments| wait(client, arguments)).await,
        "task_reply" => call_typed(arguments, |arguments| answer(client, arguments)).await,
        "task_continue" => call_typed(arguments, |arguments| continue_task(client, arguments)).await,
        "task_cancel" => call_typed(arguments, |arguments| cancel(client, arguments)).await,
        "task_show" => call_typed(arguments, |arguments| show(client, arguments)).await,
        "task_apply" => call_typed(arguments, |arguments| apply(client, arguments)).await,
        "agents" => call_typed(arguments, |arguments| agents(client, arguments)).await,
        _ => return None,
    })
}

async fn start(client: &Client, start: Start) -> Result<CallToolResult> {
    let placement = match start.worktree_path {
        Some(path) => Placement::Worktree(path),
        None if start.worktree => Placement::NewWorktree,
        None => Placement::Isolated,
    };
    let spec = Spec {
        prompt: start.prompt,
        workspace: start.workspace,
        agent: start.agent,
        fallbacks: start.fallbacks,
        model: start.model,
        reasoning: start.reasoning,
        approval: start.approval,
        allow: start.allow,
        forbid: start.forbid,
        checks: start.checks,
        fix: start.fix,
        placement,
        setup: start.setup,
        include: start.include,
        timeout: start.timeout_s.map(Duration::from_secs),
        output_schema: start.output_schema,
        // No `env`: which variables a worker gets is for the user's configuration to say, not for an agent.
        ..Spec::default()
    };
    let task = client.submit(start.id, spec, false).await?;
    let text = format!("Task {} is {} for {}. Call task_wait with this id.", task.id, name(&task.status), task.agent);
    Ok(build_reply(text, json!({"id": task.id, "status": task.status, "agent": task.agent})))
}

async fn wait(client: &Client, Wait { ids, timeout_s }: Wait) -> Result<CallToolResult> {
    if !(1..=MAX_WAITED_TASKS).contains(&ids.len()) {
        return Err(Code::BadRequest.with_message(format!("give 1 to {MAX_WAITED_TASKS} ids")));
    }
    let timeout =
        Duration::from_secs_f64(timeout_s.unwrap_or(DEFAULT_WAIT_SECONDS).clamp(0.0, MAX_WAIT_SECONDS as f64));
    Ok(brief::several(&client.wait(ids, Some(timeout)).await?))
}

async fn answer(client: &Client, Reply { id, request, answer, reason, answers }: Reply) -> Result<CallToolResult> {
    let answer = match (answers, Answer::from_words(answer.into_iter().collect())) {
        (Some(answers), Answer::Text(_)) => Answer::Text(answers),
        (_, Answer::Deny(_)) => Answer::Deny(reason),
        (_, answer) => answer,
    };
    let task = client.reply(&id, &request, answer).await?;
    Ok(build_reply(
        format!("Request {request} is answered. Call task_wait for {id}."),
        json!({"id": id, "status": task.status}),
    ))
}

async fn continue_task(client: &Client, Continue { id, prompt, timeout_s }: Continue) -> Result<CallToolResult> {
    let reeve_api::Continued { delivery, task } =
        client.continue_task(&id, prompt, timeout_s.map(Duration::from_secs), false).await?;
    let text = format!("The instruction {}. Call task_wait for {id}.", view::delivery(delivery));
    Ok(build_reply(text, json!({"id": id, "status": task.status, "attempt": task.attempt, "delivery": delivery})))
}

async fn cancel(client: &Client, Cancel { id }: Cancel) -> Result<CallToolResult> {
    Ok(brief::one(&client.cancel(&id, false).await?))
}

async fn show(client: &Client, Show { id, part, paths, attempt, offset, limit }: Show) -> Result<CallToolResult> {
    let mut page = Page::new(offset, limit);
    let Some(id) = id else {
        let line = |task: &reeve_model::Summary| {
            let line =
                format!("{} {} {} {}: {}", task.id, name(&task.status), task.agent, task.project.display(), task.title);
            format!("{}\n", view::line(&line))
        };
        let _ = page.take(client.list(LISTED).await?.iter().map(line).collect::<String>().as_bytes());
        return Ok(page.into_reply());
    };
    let task = || client.show(&id, attempt);
    let text = match part.unwrap_or(if paths.is_empty() { Part::Result } else { Part::Diff }) {
        Part::Result => return Ok(brief::one(&task().await?)),
        Part::Reply => task().await?.reply.unwrap_or_default(),
        Part::Changes => task().await?.changes.iter().map(|change| view::change(change) + "\n").collect(),
        Part::Pending => {
            task().await?.pending.iter().map(|pending| view::edits(pending) + &view::pending(pending)).collect()
        }
        Part::Json => json!(task().await?).to_string(),
        Part::Diff => {
            client.stream_patch(&id, attempt, paths, false, |chunk| page.take(chunk)).await.map(|()| String::new())?
        }
        part @ (Part::Log | Part::Decisions) => {
            let mut log = view::Log::new(part == Part::Decisions);
            client
                .stream_events(&id, Events::Stored { attempt }, |chunk| page.take(log.render(chunk).as_bytes()))
                .await?;
            String::new()
        }
    };
    let _ = page.take(text.as_bytes());
    Ok(page.into_reply())
}

async fn apply(client: &Client, Apply { id, discard, force }: Apply) -> Result<CallToolResult> {
    if discard {
        let task = client.discard(&id).await?;
        return Ok(build_reply(
            format!("Task {id} is discarded."),
            json!({"id": id, "worktree": task.worktree, "workspace_state": task.workspace_state}),
        ));
    }
    let transfer = client.apply(&id, ApplyOptions { force, ..ApplyOptions::default() }).await?;
    if !transfer.conflicts.is_empty() {
        let (files, names) =
            (count(transfer.conflicts.len(), "file"), view::line(&transfer.conflicts.join(", ")).into_owned());
        return Err(Code::Conflict.with_message(format!(
            "nothing was applied, because the project has conflicting edits in {files}. Merge by hand from \
             task_show's diff, or discard the task and start it again. The files: {names}"
        )));
    }
    let (files, kept) = (transfer.written.len(), transfer.kept.as_deref().map_or_default(view::kept));
    let notes: String = transfer.notes.iter().map(|note| format!("\nnote: {}", view::line(note))).collect();
    Ok(build_reply(
        format!("Task {id} is applied: {} changed. {kept}{notes}", count(files, "file")).trim_end().into(),
        json!({"id": id, "worktree": "applied", "workspace_state": "applied", "files": files, "kept": transfer.kept}),
    ))
}

async fn agents(client: &Client, Agents { agent }: Agents) -> Result<CallToolResult> {
    let default = |is: bool| if is { " (default)" } else { "" };
    if agent.is_some() {
        let models = client.list_models(agent, false).await?.models;
        let line = |model: &reeve_model::session::Model| {
            format!("{}{}; reasoning: {}", model.id, default(model.default), model.reasoning_levels.join(", "))
        };
        return Ok(brief::list("models", &models, line));
    }
    let line = |agent: &reeve_api::AgentInfo| {
        let detail = crate::view::agent(agent);
        format!("{}{}: {}", agent.name, default(agent.default), if detail.is_empty() { "installed" } else { &detail })
    };
    Ok(brief::list("agents", &Diagnostics::new(client).list_agents().await?, line))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The error for an unknown argument lists those that the tool does take.
    #[tokio::test]
    async fn each_tool_takes_the_arguments_that_its_schema_names() {
        let client = Client::new(reeve_api::Home::at("unused".as_ref()), reeve_model::Caller::Agent);
        for tool in Tasks::list_tools() {
            let failure = call(&client, &tool.name, json!({"?": 1})).await.unwrap().unwrap_err();
            let mut taken: Vec<_> =
                failure.message.split('`').skip(3).step_by(2).filter(|name| *name != "text").collect();
            taken.sort();
            let mut described: Vec<_> = tool.input_schema["properties"].as_object().unwrap().keys().collect();
            described.sort();
            assert_eq!(taken, described, "{}", tool.name);
        }
    }

    /// A type that needs `$ref`, `anyOf` or `oneOf` would lose its constraints when its schema is flattened.
    #[test]
    fn every_argument_has_one_type() {
        for tool in Tasks::list_tools() {
            for (name, schema) in tool.input_schema["properties"].as_object().unwrap() {
                let value_schema = schema.get("items").unwrap_or(schema);
                assert!(value_schema["type"].is_string(), "{}.{name}: {schema}", tool.name);
            }
        }
    }
}
