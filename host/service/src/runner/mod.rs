//! Runs a task, from when it is queued until it has ended.
//!
//! [`TaskRunner`] waits for the lease and runs each attempt with an `AttemptRunner`, which runs each session with a
//! `SessionRunner`. All three wait through a `RunControl`, and change the task only through its `TaskRecorder`.
//! `turn` and `approval` hold the decisions: they do no I/O and read no clock.

mod admission;
mod approval;
mod attempt;
mod checks;
mod claims;
mod commands;
mod control;
mod delivery;
mod event_writer;
mod output_schema;
mod prompt;
mod recorder;
mod reply;
mod reuse;
mod review;
mod session;
mod task;
mod timeout;
mod timer;
mod turn;

pub use output_schema::OutputSchema;
pub use review::describe_unknown_changes;
pub use task::TaskRunner;
