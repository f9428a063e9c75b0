//! What `apply` and `revert` have written for a task. Everything that they overwrote is in the snapshot store.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Snapshot;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Journal {
    /// Oldest first.
    pub entries: Vec<WriteSet>,
    /// How many of the entries precede the reverts that can be undone.
    pub undone_count: usize,
    /// Stored before its first write, so that an interrupted transfer can be finished.
    pub planned: Option<WriteSet>,
}

impl Journal {
    pub fn has_apply(&self) -> bool {
        self.entries.iter().any(|entry| entry.kind == TransferKind::Apply)
    }

    /// The reverts that have not been undone.
    pub fn list_reverts(&self) -> impl DoubleEndedIterator<Item = &WriteSet> + Clone {
        self.entries[self.undone_count..].iter().filter(|entry| entry.kind.is_revert())
    }

    /// The objects in the snapshot store that it refers to.
    pub fn list_objects(&self) -> impl Iterator<Item = Snapshot> {
        let sets = self.entries.iter().chain(&self.planned);
        let files = sets.flat_map(|set| &set.files).flat_map(|write| write.before.iter().chain(&write.after));
        files.map(|file| Snapshot(file.id.clone()))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TransferKind {
    #[default]
    Apply,
    /// It leaves none of the task's files changed.
    FullRevert,
    PartialRevert,
    UndoRevert,
}

impl TransferKind {
    pub fn is_revert(self) -> bool {
        matches!(self, Self::FullRevert | Self::PartialRevert)
    }
}

/// The writes of one transfer. Paths are relative, with bytes that are not UTF-8 escaped.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct WriteSet {
    pub kind: TransferKind,
    pub directory: PathBuf,
    pub files: Vec<FileWrite>,
    /// The permissions of the directories above `files` that existed before.
    pub directories_before: BTreeMap<String, u32>,
    /// The directories that must exist afterwards, with their permissions.
    pub directories_after: BTreeMap<String, u32>,
    /// The permissions for new files and directories, where the default would be too open.
    pub private: BTreeMap<String, u32>,
    pub refs: Vec<RefUpdate>,
}

impl WriteSet {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.refs.is_empty()
    }
}

/// None means that the file is absent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileWrite {
    pub path: String,
    pub before: Option<StoredFile>,
    pub after: Option<StoredFile>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredFile {
    pub id: String,
    /// Git's mode.
    pub mode: u32,
    /// The exact permission bits, for a file that the user had.
    pub permissions: Option<u32>,
}

/// A change to a branch, a tag or a detached `HEAD` of the user's. None means that the ref is absent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RefUpdate {
    /// The root of the working tree.
    pub repository: PathBuf,
    pub name: String,
    pub old: Option<String>,
    pub new: Option<String>,
    /// The ref is the one that is checked out, so the index moves with it.
    pub is_head: bool,
}

impl RefUpdate {
    pub fn reverse(self) -> Self {
        Self { old: self.new, new: self.old, ..self }
    }
}
