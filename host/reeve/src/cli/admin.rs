//! The commands about agents, rules and the service.

use console::style;
use reeve_api::{Diagnostics, Result, ServiceStatus};
use reeve_model::session::Health;
use reeve_model::text::{count, name};
use reeve_model::{Action, Decision};
use serde_json::json;

use super::args::{Policy, PolicySubject, Service};
use super::context::Context;
use super::exit::{FAILED, NEEDS_ANSWER};
use super::input::build_scope_spec;
use super::output::table;
use crate::view;

pub async fn list_agents(context: &Context) -> Result<i32> {
    context.print(&Diagnostics::new(&context.client).list_agents().await?, |agents| {
        table(agents.iter().map(|agent| {
            let name = format!("{}{}", agent.name, if agent.default { " (default)" } else { "" });
            let state = match agent.problem {
                None if agent.remote.is_some() => "remote",
                None => "installed",
                Some(_) if agent.installed => "not set up",
                Some(_) => "not installed",
            };
            // The row has the name and the state already.
            let detail = &agent.install_problem.clone().unwrap_or_else(|| view::agent(agent));
            [&name, state, detail].map(|cell| view::line(cell).into())
        }))
    });
    Ok(0)
}

pub async fn list_models(context: &Context, agent: Option<String>, refresh: bool) -> Result<i32> {
    context.print(&context.client.list_models(agent, refresh).await?.models, |models| {
        let rows = models.iter().map(|model| {
            let id = format!("{}{}", model.id, if model.default { " (default)" } else { "" });
            [&id, &model.name, &model.reasoning_levels.join(", ")].map(|cell| view::line(cell).into())
        });
        match models.is_empty() {
            true => "The agent offers no choice of model. If it should, see `reeve doctor --agent NAME`.\n".into(),
            false => table([["MODEL", "NAME", "REASONING"].map(String::from)].into_iter().chain(rows)),
        }
    });
    Ok(0)
}

pub async fn run_policy_command(context: &Context, policy: Policy) -> Result<i32> {
    let (subject, scope) = match policy {
        Policy::Check { subject, scope } => (subject, scope),
        Policy::Test { scope } => {
            let ruling = context.client.explain(build_scope_spec(scope)?, None).await?;
            let policies: Vec<_> =
                ruling.findings.iter().flat_map(|finding| &finding.results).map(|o| &o.identity).collect();
            context.print(&json!({"policies": policies}), |_| {
                let rows = policies
                    .iter()
                    .map(|judge| [view::line(&judge.policy).into(), name(&judge.layer), judge.digest.clone()]);
                format!("{}Every policy loads, and every rule's examples hold.\n", table(rows))
            });
            return Ok(0);
        }
    };
    let PolicySubject { command, read, write, fetch, tool } = subject;
    let action = (command.map(|line| Action::Command { line, directory: None }))
        .or(read.map(|path| Action::Read { path }))
        .or(write.map(|path| Action::Write { path }))
        .or(fetch.map(|url| Action::Fetch { url }))
        .or(tool.map(|name| Action::Tool { name, input: "{}".into() }));
    let ruling = context.client.explain(build_scope_spec(scope)?, action).await?;
    context.print(&ruling, |ruling| view::ruling(ruling) + "\n");
    Ok(match ruling.decision {
        Decision::Allow => 0,
        Decision::Abstain | Decision::Ask => NEEDS_ANSWER,
        Decision::Deny => FAILED,
    })
}

pub async fn run_doctor(context: &Context, agent: Option<&str>) -> Result<i32> {
    let diagnostics = Diagnostics::new(&context.client);
    let mut findings = diagnostics.check_installation().await;
    findings.extend(diagnostics.check_agents(agent).await?);
    context.print(&findings, |findings| {
        table(findings.iter().map(|finding| {
            let mark = match finding.health {
                Health::Ok => style("ok").green(),
                Health::Warning => style("warning").yellow(),
                Health::Problem => style("problem").red(),
            };
            let detail = finding.detail.replace('\n', " ");
            [mark.to_string(), view::line(&finding.subject).into(), view::line(&detail).into()]
        }))
    });
    Ok(if findings.iter().any(|finding| finding.health == Health::Problem) { FAILED } else { 0 })
}

pub async fn run_service_command(context: &Context, command: Service) -> Result<i32> {
    let status = match command {
        Service::Start { in_sandbox } => Some(context.client.start(in_sandbox).await?),
        Service::Status => context.client.get_status().await?,
        Service::Stop => {
            let interrupted = context.client.stop().await?.map(|last| last.running_tasks);
            context.print(&json!({"running": false, "interrupted_tasks": interrupted.unwrap_or(0)}), |_| {
                match interrupted {
                    None => "not running\n".into(),
                    Some(0) => "stopped\n".into(),
                    Some(tasks) => {
                        format!("stopped; it interrupted {}, which can be continued\n", count(tasks, "task"))
                    }
                }
            });
            return Ok(0);
        }
    };
    let mut data = status.as_ref().map_or(json!({"pid": null}), |status| json!(status));
    data["running"] = status.is_some().into();
    context.print(&data, |_| match &status {
        Some(ServiceStatus { pid, version, retiring, running_tasks, queued_tasks, log, .. }) => format!(
            "running as process {pid}, version {version}{}\ntasks: {running_tasks} running, {queued_tasks} \
             queued\nlog: {}\n",
            if *retiring { ", which makes way for a newer one when its tasks are done" } else { "" },
            log.display()
        ),
        None => "not running\n".into(),
    });
    Ok(if status.is_some() { 0 } else { FAILED })
}
