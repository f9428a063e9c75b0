//! The service's process: its lock, log and socket, and recovery from an earlier service's death.

mod connection;
mod listener;
mod recovery;

pub use listener::serve;
