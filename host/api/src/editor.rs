//! Tasks that a person drives turn by turn, as in an editor.
//!
//! Each turn is an ordinary attempt, with its own lease, snapshots and diff. An editor adds an [`Attachment`]: a
//! connection that supplies MCP servers, and during which the worker is reused between turns.

use std::path::PathBuf;
use std::time::Duration;

use interprocess::local_socket::tokio::Stream;
use reeve_model::session::McpServer;
use reeve_model::{Approval, Content};
use serde::{Deserialize, Serialize};

use crate::IpcCodec;

#[derive(Clone, Serialize, Deserialize)]
pub enum EditorCall {
    Open { id: Option<String>, workspace: PathBuf, agent: Option<String> },
    Attach { id: String, servers: Vec<McpServer> },
    Choose { id: String, choices: Choices },
    Turn { thread: Thread, choices: Choices, content: Vec<Content> },
}

/// Identifies a task, which is stored only with its first turn.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Thread {
    pub id: String,
    pub workspace: PathBuf,
    pub agent: String,
    pub is_remote: bool,
}

/// The options that can change from one turn to the next.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Choices {
    pub approval: Approval,
    pub model: Option<String>,
    pub reasoning: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Opened {
    pub thread: Thread,
    pub choices: Choices,
    /// One for each attempt so far.
    pub prompts: Vec<String>,
}

/// When it is dropped, or this process dies, its turn is cancelled and its worker ends.
pub struct Attachment(pub(crate) Stream);

impl Attachment {
    /// The service has stopped, or a later attachment has replaced this one.
    pub async fn is_lost(&self) -> bool {
        tokio::time::timeout(Duration::ZERO, IpcCodec::new(&self.0).wait_for_close()).await.is_ok()
    }
}
