//! The logic of a session with a worker, without I/O or a clock.

mod machine;
#[cfg(test)]
mod tests;
mod unapproved;

pub use machine::{AdapterBatch, TurnConfig, TurnEffect, TurnStateMachine};
