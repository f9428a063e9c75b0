//! Private workspaces. Everything here blocks.
//!
//! A workspace is a copy of the project's files that are not ignored, and of its small ignored ones. Large ignored
//! directories show through from the project, when the copy is mounted over it as an overlay's upper layer. A task's
//! `storage` directory holds:
//!
//! - `copy`: the copy, which comes from the pool and returns there
//! - `ignored`: the ignored files that the worker wrote, while they are out of the copy
//! - `git`: the private git directories of pending work, while there is no copy
//! - `borrowed`: the way to the user's git objects
//! - `state`: all else that is known about the workspace

mod contents;
mod copy;
mod files;
mod git_directory;
mod history;
mod ignored;
mod import;
mod inventory;
mod layout;
mod overlay;
mod pool;
mod record;
mod recorder;
mod repositories;
mod scan;
mod tracker;
mod update;
mod workspace;

pub use pool::WorkspacePool;
pub use tracker::IsolatedTracker;
pub use workspace::{OverlayProbe, PrivateWorkspace, WorkspaceOptions};
