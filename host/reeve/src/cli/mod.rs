//! The command-line front end.

mod admin;
mod args;
mod ask;
mod context;
mod demo;
mod exit;
mod follow;
mod input;
mod output;
mod plugin;
mod progress;
mod report;
mod setup;
mod show;
mod tasks;

use clap::{CommandFactory, Parser};
use reeve_api::{Client, Home, Result};
use reeve_model::Caller;

use crate::mcp::{self, ToolSet};
use crate::view;
use args::{Cli, Command, Setup};
use context::Context;
use exit::get_failure_exit_code;

pub async fn main() -> i32 {
    let Cli { command, json } = Cli::parse();
    run(command, json).await.unwrap_or_else(|failure| {
        if json {
            let _ = output::json(&serde_json::json!({"error": failure}));
        }
        output::err(&format!(
            "{} {}\n",
            console::style("error:").for_stderr().red().bold(),
            view::text(&failure.message)
        ));
        get_failure_exit_code(&failure)
    })
}

async fn run(command: Command, json: bool) -> Result<i32> {
    let context = Context { client: Client::new(Home::find()?, Caller::User), json };
    match command {
        Command::Run(run) => tasks::run_task(&context, *run).await,
        Command::Continue { id, text, timeout, detach } => {
            tasks::continue_task(&context, &id, text, timeout, detach).await
        }
        Command::Wait { ids, timeout } => tasks::wait_for_tasks(&context, ids, timeout).await,
        Command::List { limit } => tasks::list_tasks(&context, limit).await,
        Command::Show(show) => show::show_task(&context, show).await,
        Command::Watch { id } => tasks::watch_tasks(&context, id).await,
        Command::Reply { id, request, answer } => tasks::reply_to_request(&context, &id, &request, answer).await,
        Command::Cancel { id, force } => Ok(context.print_state(&context.client.cancel(&id, force).await?)),
        Command::Revert { id, paths, undo: false } => tasks::revert_task(&context, &id, paths).await,
        Command::Revert { id, .. } => tasks::undo_revert(&context, &id).await,
        Command::Apply { id, include, force } => {
            tasks::apply_task(&context, &id, reeve_api::ApplyOptions { include, force }).await
        }
        Command::Discard { id } => tasks::discard_task(&context, &id).await,
        Command::Prune { older_than } => tasks::prune_tasks(&context, older_than).await,
        Command::Agents => admin::list_agents(&context).await,
        Command::Models { agent, refresh } => admin::list_models(&context, agent, refresh).await,
        Command::Policy(policy) => admin::run_policy_command(&context, policy).await,
        Command::Plugin(plugin) => plugin::run_command(&context, plugin).await,
        Command::Doctor { agent } => admin::run_doctor(&context, agent.as_deref()).await,
        Command::Demo { watch: false } => demo::run_demo(&context).await,
        Command::Demo { watch: true } => demo::run_watch_demo(&context).await,
        Command::Setup(Setup::Watch) => setup::set_up_watching(&context).await,
        Command::Setup(Setup::Dsh(options)) => setup::set_up_dsh(&context, options),
        Command::Setup(Setup::Other(client)) => setup::print(client),
        Command::DshPipe { tools } => crate::dsh::serve_pipe(context.client, tools).await.map(|()| 0),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "reeve", &mut script);
            let _ = output::out(script);
            Ok(0)
        }
        Command::Service(service) => admin::run_service_command(&context, service).await,
        Command::Acp { agent, approval } => crate::acp::serve(context.client, agent, approval).await.map(|()| 0),
        Command::Mcp { tools } => {
            let client = Client::new(context.client.home, Caller::Agent);
            match tools {
                ToolSet::Tasks => mcp::serve(mcp::Tasks(client)).await.map(|()| 0),
                ToolSet::Zcode => mcp::serve(mcp::Bridge::new(client)).await.map(|()| 0),
            }
        }
    }
}
