//! dsh's tools, as actions.

use reeve_sdk::json::string;
use reeve_sdk::observer::{Call, CallEnd, WrittenFile};
use reeve_sdk::{Action, CommandLine, ToolUse};
use serde_json::Value;

/// The set of tools is open, so this lists what is harmless and not what is harmful.
pub const READ_ONLY: &str = "
    read read_image glob grep skill web_search web_fetch todo_write ask_user_question exit_plan_mode
    job_list job_output job_kill list_agents interrupt_agent report get_goal create_goal update_goal
    mcp__reeve__agents mcp__reeve__task_show mcp__reeve__task_wait
    mcp__zcode_bridge__zcode_status mcp__zcode_bridge__zcode_result mcp__zcode_bridge__zcode_events";

const HINT_CHARACTERS: usize = 120;

/// None if the arguments cannot be read, since no rule could then be applied to them.
pub fn call(name: &str, input: &str) -> Option<Call> {
    let arguments: Value = serde_json::from_str(input).ok()?;
    let tool = || Action::Tool(ToolUse { name: name.into(), input: input.into() });
    let text = |key: &str| string(&arguments[key]);
    let command = |key| text(key).map(|line| Action::Command(CommandLine { line, directory: text("workdir") }));
    let views = name == "str_replace_editor" && arguments["command"] == "view";
    let known = match name {
        "read" | "read_image" => text("file_path").map(Action::Read),
        "glob" | "grep" => Some(Action::Read(text("path").unwrap_or(".".into()))),
        "write" | "edit" => text("file_path").map(Action::Write),
        "str_replace_editor" => text("path").map(if views { Action::Read } else { Action::Write }),
        "bash" | "pwsh" => command("command"),
        "terminal_send" => command("text"),
        "web_fetch" => text("url").map(Action::Fetch),
        _ => None,
    };
    let actions = match known {
        // Read as a POSIX shell would, such a line can be refused by its words but not trusted by them.
        Some(action) if matches!(name, "pwsh" | "terminal_send") => vec![action, tool()],
        // A search for the files of one name is a way to read them.
        Some(Action::Read(path)) if name == "grep" => {
            let included = text("include").map(|files| format!("{path}/{files}"));
            [path].into_iter().chain(included).map(Action::Read).collect()
        }
        Some(action) => vec![action],
        None => vec![tool()],
    };
    let read_only = views || READ_ONLY.split_ascii_whitespace().any(|known| known == name);
    Some(Call { name: name.into(), hint: input.chars().take(HINT_CHARACTERS).collect(), actions, read_only })
}

pub fn end(call: Call, result: &Value) -> CallEnd {
    let error = (result["isError"] == true).then(|| string(&result["message"]).unwrap_or_default());
    let written = match &call.actions[..] {
        [Action::Write(path)] if error.is_none() => {
            Some(WrittenFile { path: string(&result["path"]).unwrap_or(path.clone()), whole: call.name == "write" })
        }
        _ => None,
    };
    CallEnd { call, error, written }
}
