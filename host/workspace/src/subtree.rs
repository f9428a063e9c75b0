//! Walks everything under a path, whatever git's rules say.

use std::fs::Metadata;
use std::path::Path;

use bstr::{BString, ByteVec};

use crate::listing::{join_name, to_path};

/// Yields a path and all that it holds, each directory before it is read. It follows no link, and skips what cannot be
/// read.
pub struct Subtree<'a> {
    root: &'a Path,
    unvisited: Vec<(BString, Metadata)>,
    /// The directory that was yielded last, if its entries are yet to be added to `unvisited`.
    unread: Option<BString>,
}

impl<'a> Subtree<'a> {
    /// Names are relative to `root`.
    pub fn new(root: &'a Path, name: &[u8]) -> Self {
        let first = to_path(root, name).symlink_metadata().map(|metadata| (name.into(), metadata));
        Self { root, unvisited: first.into_iter().collect(), unread: None }
    }

    /// Without the directories.
    pub fn list_files(self) -> impl Iterator<Item = (BString, Metadata)> {
        self.filter(|(_, metadata)| !metadata.is_dir())
    }
}

impl Iterator for Subtree<'_> {
    type Item = (BString, Metadata);

    fn next(&mut self) -> Option<Self::Item> {
        if let Some(directory) = self.unread.take() {
            for entry in to_path(self.root, &directory).read_dir().into_iter().flatten().flatten() {
                let name = join_name(&directory, &Vec::from_os_str_lossy(&entry.file_name()));
                self.unvisited.extend(entry.metadata().map(|metadata| (name, metadata)));
            }
        }
        let (name, metadata) = self.unvisited.pop()?;
        self.unread = metadata.is_dir().then(|| name.clone());
        Some((name, metadata))
    }
}
