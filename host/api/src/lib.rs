//! The one API under every front end: requests, responses, their encoding, and the [`Client`] that sends them.
//!
//! It links neither wasmtime nor SQLite, and knows nothing of MCP, ACP or terminals.

mod client;
mod codec;
mod connector;
mod diagnostics;
mod editor;
mod messages;
pub mod observation;
mod offline;
mod pipe;
mod startup;
mod version;

pub use client::{Client, Events};
pub use codec::IpcCodec;
pub use diagnostics::{AgentInfo, Diagnostics};
pub use editor::{Attachment, Choices, EditorCall, Opened, Thread};
pub use messages::{
    ApplyOptions, Call, Catalogue, ClientInfo, Continued, Delivery, Pruned, Request, ServerHello, ServiceStatus,
};
pub use offline::{OfflinePolicy, SharedState};
pub use pipe::{Message, Pipe};
pub use reeve_config::Home;
pub use reeve_model::Result;
pub use startup::{SERVICE_COMMAND, spawn_service};
pub use version::VERSION;
