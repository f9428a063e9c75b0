//! What a script can make the scripted worker do.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Script {
    /// For each request that it receives, the first that fits is played.
    pub reactions: Vec<Reaction>,
    /// By method, in place of the usual result.
    pub results: BTreeMap<String, Value>,
    /// Every line that it receives is appended here.
    pub log: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reaction {
    #[serde(default = "prompt")]
    pub method: String,
    /// Text that the request's params must hold.
    #[serde(default)]
    pub when: String,
    pub steps: Vec<Step>,
}

fn prompt() -> String {
    "session/prompt".into()
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Step {
    Say(String),
    /// Any `session/update`.
    Update(Value),
    /// Asks, and if allowed replaces `old` in the file, or without `old` writes the whole file.
    Edit {
        path: PathBuf,
        old: Option<String>,
        new: String,
    },
    /// Asks, and if allowed runs a shell command.
    Run(String),
    /// Runs a shell command without a word. What it prints goes straight to the client.
    Shell(String),
    /// Sends any request, and waits for the response.
    Request {
        method: String,
        params: Value,
    },
    /// Waits for a message with this method.
    Await(String),
    /// Responds now, with this result; the steps that follow come after the response.
    Respond(Value),
    Fail(Value),
    Exit(i32),
}
