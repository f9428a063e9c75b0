//! Starts, connects to and ends workers: local process trees and remote servers. It knows no agent's protocol.

mod frames;
mod launch;
mod monitor;
mod process;
mod remote;
mod stdio;
mod supervisor;
mod transport;

pub use frames::MAX_FRAME_BYTES;
pub use launch::{Launch, MissingProgram};
pub use monitor::{MONITOR_COMMAND, monitor_process};
pub use process::{Exit, Process};
pub use remote::{Endpoint, RemoteAgent};
pub use supervisor::ProcessSupervisor;
pub use transport::{Transport, TransportEnd};
