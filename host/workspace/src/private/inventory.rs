//! What a copy of the project holds, so that it can be updated without being read.

use std::collections::BTreeMap;

use bstr::BString;
use serde::{Deserialize, Deserializer, Serialize};

use crate::listing::{FileState, range_inside, split_name};
use crate::snapshot::Blob;

/// Names are relative to the root of the copy. `.git` directories are not included.
#[derive(Default, Serialize, Deserialize)]
pub struct Inventory {
    #[serde(deserialize_with = "deserialize_sorted")]
    pub files: BTreeMap<BString, FileEntry>,
    /// The root's name is empty.
    pub directories: BTreeMap<BString, DirectoryEntry>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum FileKind {
    /// Snapshots include it.
    Listed,
    /// A copy of an ignored file of the project.
    Ignored,
    /// An ignored file that the setup command wrote.
    Installed,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct FileEntry {
    pub kind: FileKind,
    pub state: FileState,
    /// The state of the project's file, while this is an exact copy of it.
    pub source: Option<FileState>,
    /// Its content when it was last stored.
    pub blob: Option<Blob>,
    /// `blob` is its content now.
    pub is_stored: bool,
}

impl FileEntry {
    pub fn new(kind: FileKind, state: FileState) -> Self {
        Self { kind, state, source: None, blob: None, is_stored: false }
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct DirectoryEntry {
    pub digest: u64,
    /// The state of the project's directory, while this one has its permissions and time.
    pub source: Option<FileState>,
    /// It is part of the starting state. Any other is removed once it is empty.
    pub is_initial: bool,
}

impl Inventory {
    pub fn has_listed_file_in(&self, directory: &[u8]) -> bool {
        self.files.range(range_inside(directory)).any(|(_, file)| file.kind == FileKind::Listed)
    }

    /// For a file or a directory that has been created or removed, which changes its parent's time.
    pub fn invalidate_parent(&mut self, name: &[u8]) {
        if let Some(parent) = self.directories.get_mut(bstr::BStr::new(split_name(name).0)) {
            parent.source = None;
        }
    }
}

/// A map is built much faster from all of its sorted entries than by inserting each.
fn deserialize_sorted<'de, D: Deserializer<'de>>(input: D) -> Result<BTreeMap<BString, FileEntry>, D::Error> {
    Vec::<(BString, FileEntry)>::deserialize(input).map(BTreeMap::from_iter)
}

/// Whether a copy that was made from `source` is still exact, now that the project's entry has `current`.
pub fn is_current(source: Option<FileState>, current: FileState) -> bool {
    source.and_then(FileState::to_cache_key) == Some(current.digest)
}
