//! Reeve's data types: tasks, attempts, events, actions and policy results, and the pure rules among them.
//!
//! Nothing here does I/O or knows a wire protocol. The serde form of these types is what Reeve stores and what
//! `--json` prints, so a renamed field keeps its key.

mod action;
mod attempt;
mod change;
mod confinement;
mod decision;
mod evaluation;
mod event;
mod failure;
mod isolation;
mod journal;
mod policy_log;
mod queue;
mod redactor;
mod report;
mod request;
pub mod session;
pub mod sighting;
mod spec;
mod task;
pub mod text;
mod time;
mod usage;
mod verdict;

pub use action::*;
pub use attempt::*;
pub use change::*;
pub use confinement::*;
pub use decision::*;
pub use evaluation::*;
pub use event::*;
pub use failure::*;
pub use isolation::*;
pub use journal::*;
pub use policy_log::*;
pub use queue::*;
pub use redactor::*;
pub use report::*;
pub use request::*;
pub use spec::*;
pub use task::*;
pub use time::*;
pub use usage::*;
pub use verdict::*;
