//! What Reeve found to have changed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
    Renamed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub path: String,
    pub kind: ChangeKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old_path: Option<String>,
    /// Counts of lines; none for a binary file.
    pub added: Option<u32>,
    pub removed: Option<u32>,
    /// The task ran in place, and Reeve cannot tell that its worker made this change.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unattributed: bool,
}

impl Change {
    /// With no counts of lines.
    pub fn new(path: String, kind: ChangeKind) -> Self {
        Self { path, kind, old_path: None, added: None, removed: None, unattributed: false }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.kind, &self.old_path) {
            (_, Some(old)) => write!(f, "renamed {old} -> {}", self.path),
            (ChangeKind::Added, _) => write!(f, "added {}", self.path),
            (ChangeKind::Deleted, _) => write!(f, "deleted {}", self.path),
            (ChangeKind::Modified | ChangeKind::Renamed, _) => write!(f, "modified {}", self.path),
        }
    }
}

/// All that a change added and removed. It is shown to policies, and never stored.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lines {
    pub added: Vec<Line>,
    pub removed: Vec<Line>,
}

impl Lines {
    /// The most that is shown of one file, and that a policy gets in one call.
    pub const MAX_WEIGHT: usize = 1 << 20;

    pub fn weight(&self) -> usize {
        self.added.iter().chain(&self.removed).map(Line::weight).sum()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    pub number: u32,
    pub text: String,
}

impl Line {
    /// About the bytes that it takes to hold, so that a bound holds for empty lines too.
    pub fn weight(&self) -> usize {
        self.text.len() + 32
    }
}

/// At most `most` changes. If some must be left out, deletions come first, so that removed tests are seen.
pub fn shortlist(changes: &[Change], most: usize) -> Vec<Change> {
    let comes_first = |change: &&Change| change.kind == ChangeKind::Deleted && changes.len() > most;
    let rest = changes.iter().filter(|change| !comes_first(change));
    changes.iter().filter(comes_first).chain(rest).take(most).cloned().collect()
}

/// Names the state of a directory in Reeve's snapshot store.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot(pub String);

/// The snapshots from before and after one run of a worker, or of the checks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SnapshotRange {
    pub before: Snapshot,
    pub after: Snapshot,
    /// Changed files that may hold somebody else's work, and that a revert leaves alone unless they are named.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub doubtful: BTreeSet<String>,
    /// The permissions of the changed files, and of their directories, that not everybody may read.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub private: BTreeMap<String, u32>,
}

impl SnapshotRange {
    pub fn new(before: Snapshot, after: Snapshot) -> Self {
        Self { before, after, doubtful: BTreeSet::new(), private: BTreeMap::new() }
    }
}

/// Stored while processes may be writing in a task's directory, so that their changes can be listed after a crash.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TrackingState {
    #[serde(rename = "holder")]
    pub source: ChangeSource,
    pub since: Timestamp,
    /// The patterns that snapshots cover even where git ignores them.
    #[serde(rename = "watched")]
    pub watched_patterns: Vec<String>,
    /// The commit that was checked out.
    pub head: Option<String>,
    /// A digest of each of git's hooks and settings. None outside a repository.
    pub control_files: Option<BTreeMap<String, String>>,
    /// The sandbox keeps the processes from writing the directory, so no change there is theirs.
    #[serde(default)]
    pub is_read_only: bool,
}

/// Changes that a task has committed, and that its directory does not show.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Committed {
    /// The commit that they follow, unless they are the repository's first.
    pub since: Option<String>,
    pub changes: Vec<Change>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeSource {
    Worker,
    Checks,
    Setup,
}

/// The result of an apply or a revert.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transfer {
    pub written: Vec<String>,
    /// Left alone, because somebody else has changed them too.
    pub conflicts: Vec<String>,
    /// What else keeps a revert from restoring the starting state.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_restored: Vec<String>,
    /// What became of commits, and what the user may want to do next.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// A worktree that was not removed, because it has edits outside the task's directory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept: Option<PathBuf>,
}

impl Transfer {
    /// Combines what a plan has left out with what its execution has done.
    pub fn merge(mut self, executed: Self) -> Self {
        self.written.extend(executed.written);
        self.conflicts.extend(executed.conflicts);
        self.not_restored.extend(executed.not_restored);
        self.notes.extend(executed.notes);
        self
    }
}
