//! The net changes that a transfer is to make, from a task's snapshots or from its journal.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::Path;

use bstr::{BString, ByteSlice, ByteVec};
use cap_std::fs::Dir;
use reeve_model::{FileWrite, SnapshotRange, StoredFile, WriteSet};

use crate::listing::list_parents;
use crate::snapshot::blob::{Blob, BlobSource};
use crate::snapshot::diff::compute_net_changes;
use crate::snapshot::index::intersect_modes;
use crate::snapshot::objects::ObjectStore;

#[derive(Clone, Copy)]
pub struct FileVersion {
    pub blob: Blob,
    /// The exact permission bits, if they are known.
    pub permissions: Option<u32>,
}

/// None means that the file is absent.
#[derive(Clone, Copy)]
pub struct FileChange {
    pub from: Option<FileVersion>,
    pub to: Option<FileVersion>,
    /// Somebody else has changed the file too, or may have.
    pub is_shared: bool,
}

#[derive(Default)]
pub struct ChangeSet {
    pub files: BTreeMap<BString, FileChange>,
    /// See the fields of [`WriteSet`].
    pub private: BTreeMap<BString, u32>,
    pub directories_before: BTreeMap<BString, u32>,
    pub directories_after: BTreeMap<BString, u32>,
}

impl ChangeSet {
    pub(in crate::snapshot) fn from_ranges(store: &ObjectStore, ranges: &[SnapshotRange]) -> io::Result<Self> {
        let to_version = |blob| FileVersion { blob, permissions: None };
        let files = compute_net_changes(store, ranges)?.into_iter().map(|(path, net)| {
            (path, FileChange { from: net.old.map(to_version), to: net.new.map(to_version), is_shared: net.shared })
        });
        let modes = ranges.iter().flat_map(|range| &range.private).map(|(name, &mode)| (name.as_str().into(), mode));
        Ok(Self { files: files.collect(), private: intersect_modes(modes), ..Self::default() })
    }

    /// The net effect of `entries`, which are in the order in which they were written.
    pub fn from_journal<'a>(entries: impl IntoIterator<Item = &'a WriteSet>) -> io::Result<Self> {
        let (mut net, mut seen_directories) = (Self::default(), HashSet::new());
        for entry in entries {
            let mut next = Self::from_write_set(entry)?;
            next.directories_before.retain(|directory, _| !seen_directories.contains(directory));
            seen_directories.extend(next.files.keys().flat_map(|name| list_parents(name)).map(BString::from));
            net = net.followed_by(next);
        }
        Ok(net)
    }

    pub fn from_write_set(writes: &WriteSet) -> io::Result<Self> {
        let parse_version = |file: &StoredFile| {
            io::Result::Ok(FileVersion {
                blob: Blob { mode: file.mode, id: file.id.parse()? },
                permissions: file.permissions,
            })
        };
        let parse_write = |FileWrite { path, before, after }: &FileWrite| {
            let [from, to] = [before, after].map(|file| file.as_ref().map(parse_version).transpose());
            io::Result::Ok((decode_path(path), FileChange { from: from?, to: to?, is_shared: false }))
        };
        let parse_modes =
            |modes: &BTreeMap<String, u32>| modes.iter().map(|(path, &mode)| (decode_path(path), mode)).collect();
        Ok(Self {
            files: writes.files.iter().map(parse_write).collect::<io::Result<_>>()?,
            private: parse_modes(&writes.private),
            directories_before: parse_modes(&writes.directories_before),
            directories_after: parse_modes(&writes.directories_after),
        })
    }

    pub fn to_write_set(&self) -> WriteSet {
        let store_version =
            |FileVersion { blob, permissions }| StoredFile { id: blob.id.to_string(), mode: blob.mode, permissions };
        let store_change = |(path, change): (&BString, &FileChange)| FileWrite {
            path: encode_path(path),
            before: change.from.map(store_version),
            after: change.to.map(store_version),
        };
        let store_modes =
            |modes: &BTreeMap<BString, u32>| modes.iter().map(|(path, &mode)| (encode_path(path), mode)).collect();
        WriteSet {
            files: self.files.iter().map(store_change).collect(),
            private: store_modes(&self.private),
            directories_before: store_modes(&self.directories_before),
            directories_after: store_modes(&self.directories_after),
            ..WriteSet::default()
        }
    }

    /// The files that `directory` has as these changes leave them, each with its earlier id.
    pub fn list_intact_files(&self, directory: &Path) -> io::Result<BTreeMap<BString, Option<String>>> {
        let (root, mut intact) = (Dir::open_ambient_dir(directory, cap_std::ambient_authority())?, BTreeMap::new());
        for (path, change) in self.files.iter().filter(|(_, change)| !change.is_shared) {
            if BlobSource::open(&root, path)?.map(BlobSource::hash).transpose()?.flatten() == get_blob(change.to) {
                intact.insert(path.clone(), change.from.map(|version| version.blob.id.to_string()));
            }
        }
        Ok(intact)
    }

    pub fn reverse(mut self) -> Self {
        for change in self.files.values_mut() {
            (change.from, change.to) = (change.to, change.from);
        }
        Self { directories_before: self.directories_after, directories_after: self.directories_before, ..self }
    }

    pub fn followed_by(mut self, next: Self) -> Self {
        for (path, step) in next.files {
            let net = self.files.entry(path.clone()).or_insert(FileChange { to: step.from, ..step });
            net.is_shared |= get_blob(net.to) != get_blob(step.from);
            net.to = step.to;
            if get_blob(net.from) == get_blob(net.to) {
                self.files.remove(&path);
            }
        }
        self.private.extend(next.private);
        self.directories_before.extend(next.directories_before);
        self
    }
}

pub fn get_blob(version: Option<FileVersion>) -> Option<Blob> {
    version.map(|version| version.blob)
}

fn encode_path(path: &[u8]) -> String {
    path.escape_bytes().to_string()
}

fn decode_path(path: &str) -> BString {
    Vec::unescape_bytes(path).into()
}
