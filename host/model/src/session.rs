//! What passes between the service and an adapter. The WIT documents each case.
//!
//! Inputs and outputs are serialised only for recordings, so what may be a secret is left out.

use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Action, Content, Edit, Event, Failure, Question};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Capabilities {
    pub resume: bool,
    pub steer: bool,
    pub models: bool,
    pub options: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    Start(Box<Setup>),
    ListModels(Box<Setup>),
    Prompt(Vec<Content>),
    Steer(String),
    Frame(Frame),
    Oversized(#[serde(serialize_with = "as_text", deserialize_with = "from_text")] Vec<u8>),
    Answer { request: u32, reply: Reply },
    Cancel,
    Close,
    Timer(u32),
    Stderr(String),
    Exited(Option<i32>),
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Output {
    Launch(Vec<(String, String)>),
    Send(Frame),
    #[serde(rename = "secret")]
    SendSecret(#[serde(skip)] Frame),
    SecretInput(u32),
    Conceal(#[serde(skip)] String),
    CloseInput,
    Ready {
        resumed: bool,
    },
    Models(Vec<Model>),
    Event(Event),
    Permission {
        request: u32,
        title: String,
        tool_call: Option<String>,
        actions: Vec<Action>,
        edits: Vec<Edit>,
    },
    Questions {
        request: u32,
        title: String,
        questions: Vec<Question>,
    },
    Withdraw(u32),
    Steered(bool),
    SetTimer {
        id: u32,
        after: Duration,
    },
    TurnCompleted {
        reply: Option<String>,
    },
    TurnCancelled,
    Failed(Failure),
}

/// A recording has its data alone, and so is the same whichever link carried it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Frame {
    #[serde(serialize_with = "as_text", deserialize_with = "from_text")]
    pub data: Vec<u8>,
    #[serde(skip)]
    pub channel: Option<String>,
}

impl From<Vec<u8>> for Frame {
    fn from(data: Vec<u8>) -> Self {
        Self { data, channel: None }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Setup {
    pub directory: String,
    pub project: String,
    pub resume: Option<String>,
    pub mode: Option<String>,
    pub model: Option<String>,
    pub reasoning: Option<String>,
    pub options: Vec<(String, String)>,
    #[serde(skip)]
    pub mcp_servers: Vec<McpServer>,
    pub settings: String,
    #[serde(serialize_with = "only_names", deserialize_with = "from_names")]
    pub variables: Vec<(String, String)>,
    pub now: u64,
}

/// Its `env` or `headers` may hold secrets, so it passes from a client to the worker and is never stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum McpServer {
    Stdio { name: String, command: String, args: Vec<String>, env: Vec<(String, String)> },
    Http { name: String, url: String, headers: Vec<(String, String)> },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Allow,
    Deny(String),
    Answers(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Model {
    pub id: String,
    pub name: String,
    pub reasoning_levels: Vec<String>,
    pub default: bool,
}

/// Ordered by severity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Ok,
    Warning,
    /// No task can run until it is put right.
    Problem,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Diagnosis {
    pub subject: String,
    pub health: Health,
    pub detail: String,
}

fn as_text<S: Serializer>(frame: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&String::from_utf8_lossy(frame))
}

fn from_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    String::deserialize(deserializer).map(String::into_bytes)
}

fn from_names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<(String, String)>, D::Error> {
    Ok(Vec::deserialize(deserializer)?.into_iter().map(|name| (name, String::new())).collect())
}

fn only_names<S: Serializer>(variables: &[(String, String)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(variables.iter().map(|(name, _)| name))
}
