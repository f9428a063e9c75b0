//! The twelve tools of dsh-zcode-bridge, mapped onto the service. docs/zcode-bridge.md lists the differences.
//!
//! Only caches are kept here. What the contract needs beyond a task's own record travels with the task as its memo.

mod bridge;
mod cursor;
mod desktop;
mod doctor;
mod error;
mod events;
mod interaction;
mod job;
mod models;
mod outcome;
mod prompt;
mod reply;
mod settings;
mod submit;
mod timeline;
mod types;

use reeve_model::text::{head, name};
use rmcp::model::{CallToolResult, Tool};
use serde::Deserialize;
use serde_json::Value;

use super::tools::{Tools, build_refusal, build_reply, call_typed};
pub use bridge::Bridge;
use error::{Error, Refusal, Result};

/// No output schema requires a key, because clients check an error's structure against it too.
const TOOL_LIST: &str = include_str!("tools.json");

#[derive(Deserialize)]
struct Named {
    task_id: String,
}

impl Tools for Bridge {
    const INSTRUCTIONS: &str = "These tools hand bounded coding tasks to ZCode. Submit with zcode_task. Then call \
        zcode_events with wait_for \"attention\", wait_ms 25000 and the last next_seq until the task ends or asks \
        something; never sleep in a shell. Answer requests with zcode_interaction_reply, and allow a permission only if \
        the user has authorised that action. Read zcode_result at the end. `completed` means that the worker is done, \
        not that the work is right: summary, files_changed and tests are its claims, while changes, checks and \
        violations are what Reeve found. Review the diff before you accept it, and send corrections, or the decision \
        that `waiting_for_master` asks for, with zcode_continue. To isolate a task, make a git worktree yourself and \
        pass it as worktree_path.";

    fn list_tools() -> Vec<Tool> {
        serde_json::from_str(TOOL_LIST).expect("the tools are valid")
    }

    async fn call(&self, tool: &str, arguments: Value) -> Option<CallToolResult> {
        let tools: Vec<Value> = serde_json::from_str(TOOL_LIST).expect("the tools are valid");
        let schema = &tools.iter().find(|listed| listed["name"] == tool)?["inputSchema"];
        let result = async {
            validate(schema, &arguments)?;
            self.desktop.catch_up();
            dispatch_call(self, tool, arguments).await
        };
        Some(match result.await {
            Ok(structure) => build_reply(format!("{structure:#}"), structure),
            Err(Refusal { error, message }) => build_refusal(&name(&error), &message),
        })
    }
}

async fn dispatch_call(bridge: &Bridge, tool: &str, arguments: Value) -> Result<Value> {
    let job = async |Named { task_id }| bridge.load_job(&task_id).await;
    match tool {
        "zcode_doctor" => Ok(doctor::examine(&bridge.client).await),
        "zcode_model_catalog" => call_typed(arguments, |place| models::catalogue(&bridge.client, place)).await,
        "zcode_default_model" => models::default(),
        "zcode_set_default_model" => call_typed(arguments, async |choice| models::set_default(Some(choice))).await,
        "zcode_clear_default_model" => models::set_default(None),
        "zcode_task" => call_typed(arguments, |request| submit::submit_task(bridge, request)).await,
        "zcode_status" => Ok(outcome::build_status_record(&call_typed(arguments, job).await?)),
        "zcode_events" => call_typed(arguments, |query| events::read_events(bridge, query)).await,
        "zcode_interaction_reply" => call_typed(arguments, |response| reply::answer_request(bridge, response)).await,
        "zcode_result" => outcome::build_result(&call_typed(arguments, job).await?),
        "zcode_continue" => call_typed(arguments, |feedback| submit::continue_task(bridge, feedback)).await,
        "zcode_cancel" => submit::cancel_task(bridge, call_typed(arguments, job).await?).await,
        _ => unreachable!("{tool} is listed but not served"),
    }
}

/// The published schema is the one statement of each input's fields and limits.
fn validate(schema: &Value, arguments: &Value) -> Result<()> {
    let validator = jsonschema::validator_for(schema).expect("the schemas are valid");
    let described = |error: jsonschema::ValidationError| {
        let place = error.instance_path().as_str();
        let place = if place.is_empty() { String::new() } else { format!("at `{place}`: ") };
        place + &head(&error.masked().to_string(), 200)
    };
    let problems: Vec<_> = validator.iter_errors(arguments).take(8).map(described).collect();
    if problems.is_empty() { Ok(()) } else { Err(Error::TaskInvalid.with_message(problems.join("; "))) }
}
