//! Converts between a snapshot and its list of files.

use std::collections::BTreeMap;
use std::io::{self, Write};

use bstr::{BString, ByteSlice};
use reeve_model::Snapshot;

use super::blob::{Blob, DIRECTORY, REGULAR};
use super::objects::{ObjectId, ObjectKind, ObjectStore, ObjectWriter, explain_git_error};
use crate::git;

/// A directory whose entries are still being collected.
#[derive(Default)]
struct OpenTree<'a> {
    /// Its path, with a trailing `/` unless it is the root.
    prefix: &'a [u8],
    entries: Vec<(&'a [u8], Blob)>,
}

/// `files` must be sorted by path, which is also git's order in a tree. A file hides a directory of the same name.
pub fn write_tree<'a, N: AsRef<[u8]> + ?Sized + 'a>(
    writer: &ObjectWriter,
    files: impl IntoIterator<Item = (&'a N, Blob)>,
) -> io::Result<Snapshot> {
    // An explicit stack, since a recursion as deep as the tree could overflow the thread's.
    let (mut ancestors, mut current) = (Vec::new(), OpenTree::default());
    'files: for (path, blob) in files {
        let path = path.as_ref();
        while !path.starts_with(current.prefix) {
            current = current.close(writer, ancestors.pop().expect("the root's prefix is empty"))?;
        }
        while let Some((name, _)) = path[current.prefix.len()..].split_once_str("/") {
            if current.has_entry(name) {
                continue 'files;
            }
            let prefix = &path[..current.prefix.len() + name.len() + 1];
            ancestors.push(std::mem::replace(&mut current, OpenTree { prefix, entries: Vec::new() }));
        }
        current.entries.push((&path[current.prefix.len()..], blob));
    }
    while let Some(parent) = ancestors.pop() {
        current = current.close(writer, parent)?;
    }
    Ok(Snapshot(current.write(writer)?.to_string()))
}

impl OpenTree<'_> {
    fn has_entry(&self, name: &[u8]) -> bool {
        let mut candidates = self.entries.iter().rev().take_while(|(other, _)| other.starts_with(name));
        candidates.any(|(other, _)| *other == name)
    }

    /// Returns `parent`, with an entry for this tree.
    fn close(self, writer: &ObjectWriter, mut parent: Self) -> io::Result<Self> {
        let name = &self.prefix[parent.prefix.len()..self.prefix.len() - 1];
        parent.entries.push((name, Blob { mode: DIRECTORY, id: self.write(writer)? }));
        Ok(parent)
    }

    fn write(&self, writer: &ObjectWriter) -> io::Result<ObjectId> {
        let mut content = Vec::new();
        for (name, Blob { mode, id }) in &self.entries {
            match *mode {
                // Formatting it would take as long as the rest of the loop.
                REGULAR => content.extend(b"100644 "),
                mode => write!(content, "{mode:o} ")?,
            }
            content.extend_from_slice(name);
            content.push(0);
            content.extend(id.0);
        }
        writer.write_object(ObjectKind::Tree, content)
    }
}

pub fn read_tree(store: &ObjectStore, snapshot: &Snapshot) -> io::Result<BTreeMap<BString, Blob>> {
    let listing = store.git().args(["ls-tree", "-r", "-z", &snapshot.0]).run().map_err(explain_git_error)?;
    // `MODE blob ID\tPATH`
    let parse = |entry: &[u8]| {
        let (header, path) = entry.split_once_str("\t")?;
        let (mode, id) = header.to_str().ok()?.split_once(" blob ")?;
        Some((path.into(), Blob::parse(mode, id)?))
    };
    let files: Option<_> = git::split_fields(&listing).map(parse).collect();
    files.ok_or_else(|| io::Error::other(format!("git printed an unreadable listing of snapshot {}", snapshot.0)))
}
