//! Patterns for paths and commands, as people and models write them.
//!
//! Each has two readings. A refusal is read broadly, so that no other spelling escapes it. An allowance is read
//! narrowly, so that it grants nothing that its author did not see.

mod command;
mod path;

pub use command::{Fit, begins_with, matches_word, resembles};
pub use path::{PathPattern, Target, beneath, changed_paths};

/// What a pattern is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    /// Case matters, and only where a path really leads counts.
    Allow,
    /// For a deny or an ask. Case is ignored, and every link on a path's way counts.
    Refuse,
}
