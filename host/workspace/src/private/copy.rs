//! A copy of the project with its inventory.

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bstr::BString;
use reeve_model::Snapshot;
use reeve_platform::grant_owner_access;

use super::inventory::{DirectoryEntry, FileEntry, FileKind, Inventory};
use super::record::{read_record, write_record};
use super::scan::{CopyScan, Findings, ScanRules};
use crate::SnapshotStore;
use crate::listing::{FileState, join_name, range_inside, to_path};
use crate::subtree::Subtree;

pub struct ProjectCopy {
    directory: PathBuf,
    /// The root of the copied tree.
    pub files: PathBuf,
    pub inventory: Inventory,
    /// The snapshot store has been seen to hold the blobs that the inventory names.
    has_verified_blobs: bool,
}

impl ProjectCopy {
    /// Without a readable inventory, every file in it counts as new.
    pub fn open(directory: PathBuf) -> io::Result<Self> {
        let (files, inventory) =
            (directory.join("files"), read_record(&directory.join("inventory")).unwrap_or_default());
        std::fs::create_dir_all(&files)?;
        Ok(Self { directory, files, inventory, has_verified_blobs: false })
    }

    /// The empty directory that an overlay needs beside its upper layer.
    pub fn get_work_directory(&self) -> PathBuf {
        self.directory.join("work")
    }

    pub fn save(&self) -> io::Result<()> {
        write_record(&self.directory.join("inventory"), &self.inventory)
    }

    pub fn scan(&mut self, rules: &ScanRules) -> io::Result<Findings> {
        CopyScan::run(&self.files, &mut self.inventory, rules)
    }

    /// Adds what the setup has written to the starting state.
    pub fn adopt(&mut self, written: &[BString]) {
        for (name, metadata) in written.iter().flat_map(|name| Subtree::new(&self.files, name)) {
            if metadata.is_dir() {
                self.inventory.directories.insert(name, DirectoryEntry::default());
            } else {
                let state = FileState::new(&metadata, SystemTime::now());
                self.inventory.files.insert(name, FileEntry::new(FileKind::Installed, state));
            }
        }
        self.inventory.directories.values_mut().for_each(|directory| directory.is_initial = true);
    }

    /// Takes a snapshot of the listed files in `subdirectory`. It reads only those that may have changed.
    pub fn capture(&mut self, snapshots: &SnapshotStore, subdirectory: &[u8]) -> io::Result<Snapshot> {
        let (directory, prefix_length) = (to_path(&self.files, subdirectory), join_name(subdirectory, b"").len());
        std::fs::create_dir_all(&directory)?;
        let inside = self.inventory.files.range_mut(range_inside(subdirectory));
        let mut listed: Vec<_> = inside
            .filter(|(_, file)| file.kind == FileKind::Listed)
            .map(|(name, file)| (&name[prefix_length..], file))
            .collect();
        for (name, _) in listed.iter().filter(|(_, file)| !file.is_stored && file.source.is_none()) {
            unlock_file(&to_path(&directory, name))?;
        }
        let mut blobs: Vec<_> =
            listed.iter().map(|(name, file)| (*name, file.blob.filter(|_| file.is_stored))).collect();
        let snapshot = snapshots.capture_listed(&directory, &mut blobs, !self.has_verified_blobs)?;
        for ((_, file), (_, blob)) in listed.iter_mut().zip(blobs) {
            // It was written so soon after it was copied that its fingerprint is the same.
            file.source.take_if(|_| file.blob.is_some() && file.blob != blob);
            (file.blob, file.is_stored) = (blob, blob.is_some());
        }
        self.has_verified_blobs = true;
        Ok(snapshot)
    }
}

fn unlock_file(path: &Path) -> io::Result<()> {
    let metadata = path.symlink_metadata()?;
    if metadata.is_file() { grant_owner_access(path, &metadata) } else { Ok(()) }
}
