//! A session's connections to the editor and to the service, which its turns and its dialogs share.

use std::path::Path;

use agent_client_protocol::v1::{ConnectionTo, schema as acp};
use reeve_api::{Client, Thread};

use super::output::Backlog;

pub type Connection = ConnectionTo<agent_client_protocol::Client>;

/// What the editor can show beyond the protocol's baseline.
#[derive(Clone, Copy, Default)]
pub struct EditorCapabilities {
    pub forms: bool,
    pub notices: bool,
}

pub struct Channel {
    pub client: Client,
    pub thread: Thread,
    pub connection: Connection,
    pub editor_capabilities: EditorCapabilities,
    pub backlog: Backlog,
}

impl Channel {
    pub fn id(&self) -> acp::SessionId {
        self.thread.id.clone().into()
    }

    /// Where the worker's relative paths start. Those of another machine are shown as they came.
    pub fn root(&self) -> &Path {
        if self.thread.is_remote { Path::new("") } else { &self.thread.workspace }
    }

    /// It fails only when the editor has gone, and then this process is about to exit.
    pub fn send(&self, update: acp::SessionUpdate) {
        if self.connection.send_notification(acp::SessionNotification::new(self.id(), update)).is_ok() {
            self.backlog.add();
        }
    }
}
