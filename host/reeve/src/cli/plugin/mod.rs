//! `reeve plugin`. None of its commands needs the service.

mod manage;
mod new;
mod test;

use reeve_api::Result;

use super::args::Plugin;
use super::context::Context;

pub async fn run_command(context: &Context, command: Plugin) -> Result<i32> {
    match command {
        Plugin::Test { plugin, fixtures, update } => test::test_plugin(context, &plugin, &fixtures, update).await,
        Plugin::New { kind, name } => new::create_plugin(context, kind, &name),
        Plugin::Install { file, name } => manage::install_plugin(context, &file, name).await,
        Plugin::List => manage::list_plugins(context).await,
        Plugin::Inspect { plugin } => manage::inspect_plugin(context, &plugin).await,
        Plugin::Remove { name } => manage::remove_plugin(context, &name),
    }
}
