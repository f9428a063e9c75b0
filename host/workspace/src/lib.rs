//! Where a worker runs, and what it changed there: private workspaces, snapshots, diffs, apply and revert.
//!
//! The caller must have exclusive use of a directory to take a snapshot of it or to write changes into it.

mod attribution;
mod committed;
mod control_files;
mod ecosystems;
mod git;
mod ignore_rules;
mod in_place;
mod listing;
mod parallel;
mod patterns;
mod private;
mod ranges;
mod ref_updates;
mod refs;
mod repository;
mod snapshot;
mod subtree;
mod tracker;
mod transfer;
mod trash;
mod workspace;
mod worktree;

pub use attribution::Attribution;
pub use ecosystems::{describe_install_commands, list_install_commands};
pub use git::get_git_version;
pub use patterns::{Patterns, to_relative_paths};
pub use private::{IsolatedTracker, OverlayProbe, WorkspaceOptions, WorkspacePool};
pub use ranges::{list_outstanding_changes, read_changed_lines};
pub use repository::{Repository, find_project_root};
pub use snapshot::{Patch, SnapshotStore};
pub use tracker::{ChangeTracker, WorkspaceHandle};
pub use transfer::TaskTransfer;
pub use workspace::{ProjectView, Workspace, WorkspacePaths, find_copy_root};
