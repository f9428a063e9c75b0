//! `reeve plugin install`, `list`, `inspect` and `remove`.

use std::path::Path;

use reeve_api::Result;
use reeve_model::text::name;
use reeve_plugins::{Grant, PluginInfo, PluginRegistry};
use serde_json::json;

use crate::builtins::BUILTINS;
use crate::cli::context::Context;
use crate::cli::output::table;
use crate::view;

pub fn open_plugins(context: &Context) -> Result<PluginRegistry> {
    PluginRegistry::open(&context.client.home, BUILTINS)
}

pub async fn install_plugin(context: &Context, file: &Path, name: Option<String>) -> Result<i32> {
    context.print(&open_plugins(context)?.install(file, name).await?, |PluginInfo { name, world, sha256, .. }| {
        let usage = match *world {
            "adapter" => format!("[agents.{name}]\nadapter = \"{name}\"\ncommand = [\"PROGRAM\"]"),
            "policy" => format!("[[policies]]\nname = \"{name}\""),
            _ => format!("[replace]\nBUILT_IN = \"{name}\""),
        };
        let config = context.client.home.config.display();
        format!("Installed the {world} `{name}`, sha256 {sha256}.\nTo use it, put in {config}:\n\n{usage}\n")
    });
    Ok(0)
}

pub async fn list_plugins(context: &Context) -> Result<i32> {
    context.print(&open_plugins(context)?.list().await?, |plugins| {
        let rows = plugins.iter().map(|plugin| {
            let state = plugin.sha256.as_deref().map(|sha256| &sha256[..12]).or(plugin.problem.as_deref());
            [&plugin.name, plugin.world.unwrap_or("-"), &name(&plugin.origin), state.unwrap_or_default()]
                .map(|cell| view::line(cell).into())
        });
        table([["NAME", "WORLD", "ORIGIN", "SHA256"].map(String::from)].into_iter().chain(rows))
    });
    Ok(0)
}

pub async fn inspect_plugin(context: &Context, reference: &str) -> Result<i32> {
    context.print(&open_plugins(context)?.inspect(reference).await?, |plugin| {
        let path = plugin.path.as_ref().map_or_default(|path| format!(" {}", path.display()));
        let grants = plugin.grants.iter().filter(|grant| !grant.reads.is_empty()).flat_map(described).collect();
        let fields = [
            ("name", vec![plugin.name.clone()]),
            ("world", vec![plugin.world.into()]),
            ("version", vec![format!("reeve:plugin@{}", plugin.version)]),
            ("origin", vec![name(&plugin.origin) + &path]),
            ("sha256", vec![plugin.sha256.clone()]),
            ("size", vec![format!("{} KiB", plugin.bytes.div_ceil(1024))]),
            ("grants", grants),
            ("imports", plugin.imports.clone()),
        ];
        table(fields.into_iter().flat_map(|(label, values)| {
            let values = if values.is_empty() { vec!["none".into()] } else { values };
            let labels = std::iter::once(label).chain(std::iter::repeat(""));
            labels.zip(values).map(|(label, value)| [label.into(), view::line(&value).into()])
        }))
    });
    Ok(0)
}

pub fn remove_plugin(context: &Context, name: &str) -> Result<i32> {
    open_plugins(context)?.remove(name)?;
    context.print(&json!({"removed": name}), |_| format!("Removed `{name}`.\n"));
    Ok(0)
}

fn described(Grant { agent, reads }: &Grant) -> impl Iterator<Item = String> {
    reads.iter().map(move |directory| format!("reads {} for the agent `{agent}`", directory.display()))
}
