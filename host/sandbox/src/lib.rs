//! Turns a [`SandboxPolicy`] into a confined command, with the [`SandboxBackend`] that works on this machine.

mod backend;
mod bubblewrap;
mod policy;
mod seatbelt;

pub use backend::{SUPPORTS_NESTING, Sandbox, SandboxBackend, is_process_sandboxed};
pub use policy::{Access, Mount, SandboxPolicy};
