//! What a task in a private workspace has done, and how much of that has reached the project.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::text::{count, name};
use crate::{ChangeKind, Snapshot, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkspaceMode {
    Isolated,
    InPlace,
    Remote,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkspaceState {
    Pending,
    Applied,
    Discarded,
    Reverted,
    /// There is nothing to apply.
    Unchanged,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Isolation {
    /// The task's own directory in Reeve's home. It has the copy of the project while that is needed, and the work that
    /// no snapshot holds.
    pub storage: PathBuf,
    /// The task's directory, relative to the root of the copy.
    pub subdirectory: PathBuf,
    /// The changes wait for `apply`, and the copy stays until then, for the user to open.
    pub is_held: bool,
    /// `storage` has a copy of the project.
    pub is_open: bool,
    /// Some of its work has been applied.
    pub is_applied: bool,
    pub is_discarded: bool,
    /// When the pending work's starting state was copied from the project.
    pub copied_at: Option<Timestamp>,
    /// That starting state, if the setup has changed files in it that git does not ignore.
    pub before_setup: Option<Snapshot>,
    /// How many of the task's ranges precede the pending work.
    pub settled_range_count: usize,
    /// How many of the task's commits do.
    pub settled_commit_count: usize,
    pub has_pending_files: bool,
    pub has_pending_refs: bool,
    /// The refs in the copy have been imported, and have yet to become the base of its next commits.
    pub has_imported_refs: bool,
    /// Patterns for the ignored paths that the user has included, with the task or with a later `apply`.
    pub include: Vec<String>,
}

impl Isolation {
    /// Where the copy of the project is, relative to `storage`.
    pub const FILES: &str = "copy/files";
    /// Where the worker's ignored files are while they are not in the copy.
    pub const IGNORED_FILES: &str = "ignored";

    /// The user's directory that is copied, for the task's directory `project`.
    pub fn get_root<'a>(&self, project: &'a Path) -> &'a Path {
        project.ancestors().nth(self.subdirectory.iter().count()).unwrap_or(project)
    }

    /// The task's directory in the copy, as this machine sees it outside the sandbox.
    pub fn get_copy_directory(&self) -> PathBuf {
        self.storage.join(Self::FILES).join(&self.subdirectory).components().collect()
    }

    pub fn has_pending_work(&self) -> bool {
        self.has_pending_files || self.has_pending_refs
    }
}

/// The changes under one path that git ignores.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IgnoredChange {
    pub path: String,
    pub kind: ChangeKind,
    /// None if Reeve has not counted them, as can happen in place.
    pub file_count: Option<usize>,
    /// The files were too large to keep.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dropped: bool,
}

impl IgnoredChange {
    /// Whether it is only what a tool writes to run faster, which no task is meant to deliver.
    pub fn is_cache(&self) -> bool {
        const CACHES: [&str; 6] =
            ["__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".cache", ".eslintcache"];
        self.path.split('/').any(|name| CACHES.contains(&name))
    }

    /// Whether `apply --include` has anything worth applying.
    pub fn can_be_included(&self) -> bool {
        !self.dropped && !self.is_cache() && !self.path.split('/').any(|name| name.eq_ignore_ascii_case(".git"))
    }
}

impl fmt::Display for IgnoredChange {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let dropped = if self.dropped { ", too large to keep" } else { "" };
        write!(f, "{} {}", name(&self.kind), self.path)?;
        self.file_count.map_or(Ok(()), |file_count| write!(f, " ({}{dropped})", count(file_count, "file")))
    }
}

/// Says how to apply the ignored changes of a task in a private workspace. None if there are none to apply.
pub fn describe_include_command(task_id: &str, changes: &[IgnoredChange], needs_force: bool) -> Option<String> {
    const MAX_PATHS: usize = 10;
    let quote_path = |change: &IgnoredChange| {
        // An argument that begins with a dash would be an option.
        let path = if change.path.starts_with('-') { format!("./{}", change.path) } else { change.path.clone() };
        shlex::try_quote(&path).map(|path| format!(" --include {path}")).ok()
    };
    let options: String =
        changes.iter().filter(|change| change.can_be_included()).filter_map(quote_path).take(MAX_PATHS).collect();
    let force = if needs_force { " --force" } else { "" };
    (!options.is_empty()).then(|| {
        format!(
            "changes to ignored paths are kept, and not applied; to apply them, run `reeve apply {task_id}{force}{options}`"
        )
    })
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Commit {
    pub id: String,
    pub subject: String,
}

impl fmt::Display for Commit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.id.get(..12).unwrap_or(&self.id), self.subject)
    }
}
