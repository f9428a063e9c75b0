//! `reeve setup`: the bundle for dsh, and for other MCP clients what to put in their configuration.

use flate2::Compression;
use reeve_api::{Home, Result};
use reeve_model::Code;
use serde_json::json;

use super::args::{DshSetup, McpClient};
use super::context::Context;
use super::output;
use crate::dsh::{self, Package};
use crate::mcp::TOOL_TIMEOUT_SECONDS;

pub async fn set_up_watching(context: &Context) -> Result<i32> {
    let serving = context.client.get_status().await?.and_then(|status| status.watching);
    print_watching(&context.client.home, serving).map(|()| 0)
}

pub fn set_up_dsh(context: &Context, DshSetup { profile, tarball, directory, tools }: DshSetup) -> Result<i32> {
    let package = Package::new(tools)?;
    let Some(target) = tarball.as_ref().or(directory.as_ref()) else {
        if !dsh::has_profile(&profile) {
            output::err(&format!("warning: dsh has no profile {profile:?}, and will make an empty one\n"));
        }
        dsh::install(&context.client.home, &package.tarball(Compression::fast())?, &profile)?;
        output::err(&format!("Reeve is installed in dsh's profile `{profile}`. Restart dsh if it is running.\n"));
        if let Err(failure) = print_watching(&context.client.home, None) {
            output::err(&format!("Nobody can watch dsh: {}\n", crate::view::text(&failure.message)));
        }
        return Ok(0);
    };
    let path = std::path::absolute(target)?;
    let written = match tarball {
        Some(_) => std::fs::write(&path, package.tarball(Compression::default())?),
        None => package.unpack(&path),
    };
    written.map_err(|error| Code::BadRequest.with_message(format!("{} cannot be written: {error}", path.display())))?;
    context.print(&json!({"path": path.to_string_lossy()}), |_| format!("{}\n", path.display()));
    Ok(0)
}

pub fn print_watching(home: &Home, serving: Option<String>) -> Result<()> {
    let (configuration, warnings) =
        crate::watch::client_configuration(home, serving).map_err(|why| Code::BadConfig.with_message(why))?;
    warnings.iter().for_each(|warning| output::err(&format!("warning: {warning}\n")));
    output::err("To watch and steer dsh from another MCP client, add this to that client's configuration:\n");
    let _ = output::out(format!("{configuration:#}\n"));
    Ok(())
}

/// Stdout holds the configuration alone.
pub fn print(client: McpClient) -> Result<i32> {
    let command = json!(std::env::current_exe()?.to_string_lossy());
    // A client may start its servers without this shell's variables.
    let home =
        std::env::var_os("REEVE_HOME").map(std::path::absolute).transpose()?.map(|home| json!(home.to_string_lossy()));
    let mut server = json!({"type": "stdio", "command": command, "args": ["mcp"]});
    if let Some(home) = &home {
        server["env"] = json!({"REEVE_HOME": home});
    }
    let (place, configuration) = match client {
        McpClient::Claude => {
            server["timeout"] = json!(TOOL_TIMEOUT_SECONDS * 1000);
            (".mcp.json in your project", format!("{:#}", json!({"mcpServers": {"reeve": server}})))
        }
        McpClient::Codex => {
            let env = home.map_or_default(|home| format!("\nenv = {{ REEVE_HOME = {home} }}"));
            let table = format!(
                "[mcp_servers.reeve]\ncommand = {command}\nargs = [\"mcp\"]\ntool_timeout_sec = \
                 {TOOL_TIMEOUT_SECONDS}{env}"
            );
            ("~/.codex/config.toml", table)
        }
        McpClient::Cursor => ("~/.cursor/mcp.json", format!("{:#}", json!({"mcpServers": {"reeve": server}}))),
        McpClient::Vscode => {
            (".vscode/mcp.json in your project", format!("{:#}", json!({"servers": {"reeve": server}})))
        }
    };
    output::err(&format!("Add this to {place}:\n"));
    let _ = output::out(configuration + "\n");
    Ok(0)
}
