//! Codex's items, in Reeve's vocabulary. The actions of a tool call are what policies judge.

use reeve_sdk::adapter::{Event, Outbox, PlanEntry, Progress, ToolCall};
use reeve_sdk::json::{items, string};
use reeve_sdk::{Action, CommandLine, ToolUse};
use serde_json::Value;

pub fn report(item: &Value, turn: u32, is_over: bool, out: &mut Outbox) {
    let text = |key: &str| string(&item[key]).unwrap_or_default();
    let tool =
        |name: String, input: &Value| (name.clone(), vec![Action::Tool(ToolUse { name, input: input.to_string() })]);
    let (title, actions) = match text("type").as_str() {
        "agent_message" | "plan" | "reasoning" | "error" if !is_over => return,
        "agent_message" | "plan" => {
            out.event(Event::MessageStart);
            return out.text(&text("text"));
        }
        "reasoning" => return out.event(Event::Thought(text("text"))),
        "error" => return out.notice(text("message")),
        "todo_list" => return out.event(Event::Plan(items(&item["items"]).iter().map(plan_entry).collect())),
        "command_execution" => {
            (text("command"), vec![Action::Command(CommandLine { line: text("command"), directory: None })])
        }
        "file_change" => ("Edit files".into(), items(&item["changes"]).iter().map(file_change).collect()),
        "mcp_tool_call" => tool(format!("mcp.{}.{}", text("server"), text("tool")), &item["arguments"]),
        "web_search" => tool("web_search".into(), &item["action"]),
        other => (other.into(), vec![Action::Unknown(other.into())]),
    };
    let status = match item["status"].as_str() {
        Some("failed" | "declined") => Progress::Failed,
        _ if is_over => Progress::Completed,
        _ => Progress::Running,
    };
    let (id, output) = (format!("{turn}.{}", text("id")), string(&item["aggregated_output"]).filter(|_| is_over));
    out.event(Event::Tool(ToolCall { id, title, status, actions, edits: Vec::new(), output }));
}

fn file_change(change: &Value) -> Action {
    match string(&change["path"]) {
        Some(path) if change["kind"] == "delete" => Action::Delete(path),
        Some(path) => Action::Write(path),
        None => Action::Unknown(change.to_string()),
    }
}

fn plan_entry(todo: &Value) -> PlanEntry {
    let status = if todo["completed"] == true { Progress::Completed } else { Progress::Pending };
    PlanEntry { text: string(&todo["text"]).unwrap_or_default(), status }
}
