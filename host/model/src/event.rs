//! What happens during a task, in order. Events are stored, and watchers read them back.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{
    Action, Check, Confinement, DecisionRecord, Edit, Failure, PendingRequest, SessionInfo, Status, Timestamp, Usage,
};

/// Consecutive events of one task, as JSON Lines.
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct EventPage {
    pub lines: String,
    /// Pass it as `after` to read the next page.
    pub position: i64,
}

/// A line of a task's log. It reads as a bare [`Event`] too.
#[derive(Debug, Serialize, Deserialize)]
pub struct LogEntry {
    #[serde(flatten)]
    pub event: Event,
    pub at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    Started {
        attempt: u32,
        agent: String,
        project: PathBuf,
        directory: PathBuf,
        confinement: Confinement,
    },
    Session(SessionInfo),
    /// The text that follows is a new message.
    MessageStart,
    Text {
        text: String,
    },
    Thought {
        text: String,
    },
    Tool(ToolCall),
    Plan {
        entries: Vec<PlanEntry>,
    },
    Usage(Usage),
    Notice {
        message: String,
        /// A name by which the client that added the notice recognises it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        kind: Option<String>,
    },
    /// The attempt will soon be out of time.
    TimeShort {
        limit_ms: u64,
        left_ms: u64,
    },
    Request(PendingRequest),
    /// A pending request was answered or withdrawn.
    Settled {
        request: String,
        /// Whether the answer gave what was asked for. None if there was no answer.
        granted: Option<bool>,
    },
    Decision(DecisionRecord),
    CheckStarted {
        command: String,
    },
    Check(Check),
    Ended {
        attempt: u32,
        status: Status,
        error: Option<Failure>,
    },
}

impl Event {
    pub fn notice(message: impl Into<String>) -> Self {
        Self::Notice { message: message.into(), kind: None }
    }

    /// What the worker said or thought, which comes in pieces.
    pub fn streamed_text(&self) -> Option<&str> {
        match self {
            Self::Text { text } | Self::Thought { text } => Some(text),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    Pending,
    Running,
    Completed,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub title: String,
    pub status: Progress,
    pub actions: Vec<Action>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edits: Vec<Edit>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlanEntry {
    pub text: String,
    pub status: Progress,
}
