//! Writes a transfer's files: all of them, or after a failure none.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use bstr::{BString, ByteSlice};
use cap_std::fs::Dir;
use reeve_platform::{is_executable, restrict_permissions, set_executable, set_permission_bits};

use super::change_set::{ChangeSet, FileVersion};
use crate::listing::{join_name, list_parents};
use crate::snapshot::blob::{EXECUTABLE, SYMLINK};
use crate::snapshot::objects::{BlobReader, ObjectStore};

const TEMPORARY_NAME: &str = ".reeve-writing";

pub struct Executor<'a> {
    directory: &'a Dir,
    reader: BlobReader<'a>,
    edits: &'a ChangeSet,
    /// The directories that must exist at the end, with their permissions.
    kept_directories: &'a BTreeMap<BString, u32>,
}

impl<'a> Executor<'a> {
    pub fn new(store: &'a ObjectStore, directory: &'a Dir, edits: &'a ChangeSet) -> Self {
        Self { directory, reader: BlobReader::new(store), edits, kept_directories: &edits.directories_after }
    }

    pub fn execute(mut self) -> io::Result<()> {
        let mut steps = Vec::from_iter(&self.edits.files);
        steps.sort_by_key(|(_, change)| change.to.is_some());
        for (index, (path, change)) in steps.iter().enumerate() {
            let Err(error) = self.set_file(path, change.to) else { continue };
            self.kept_directories = &self.edits.directories_before;
            // In reverse order, the disk need hold no more than it did on the way here.
            let failed = steps[..index].iter().rev().filter(|(path, change)| self.set_file(path, change.from).is_err());
            let outcome = match failed.count() {
                0 => "nothing was changed".into(),
                count => format!("{count} of the files before it could not be restored; fix that and try again"),
            };
            return Err(io::Error::new(error.kind(), format!("{path} cannot be written ({error}), so {outcome}")));
        }
        // The empty directories whose place a file had taken. Like git, a transfer does not fail for those.
        for name in self.kept_directories.keys().map(|name| join_name(name, b"")) {
            if list_parents(&name).any(|path| self.edits.files.contains_key(path.as_bstr())) {
                let _ = self.create_parents(&name);
            }
        }
        Ok(())
    }

    /// Writes a file, or without a version deletes it.
    fn set_file(&mut self, name: &BString, version: Option<FileVersion>) -> io::Result<()> {
        let (directory, path) = (self.directory, name.to_path_lossy());
        let outcome = match version {
            Some(version) => self.create_parents(name).and_then(|()| self.write_file(name, version)),
            None => directory.remove_file(&path),
        };
        if outcome.is_err() {
            let _ = directory.remove_file(path.with_file_name(TEMPORARY_NAME));
        }
        if outcome.is_err() || version.is_none() {
            // Git knows no empty directories, so those that this leaves go too.
            let parents = list_parents(name).rev();
            let mut parents = parents.take_while(|parent| !self.kept_directories.contains_key(parent.as_bstr()));
            let _ = parents.try_for_each(|parent| directory.remove_dir(parent.to_path_lossy()));
        }
        outcome
    }

    fn create_parents(&self, name: &[u8]) -> io::Result<()> {
        for parent in list_parents(name).filter(|parent| !self.directory.exists(parent.to_path_lossy())) {
            let (path, parent) = (parent.to_path_lossy(), parent.as_bstr());
            self.directory.create_dir(&path)?;
            let default = || self.directory.metadata(&path).map(|metadata| metadata.permissions());
            let permissions = match (self.kept_directories.get(parent), self.edits.private.get(parent)) {
                (Some(bits), _) => set_permission_bits(default()?, bits | 0o700),
                // The mode may be that of a file which had this name.
                (_, Some(mode)) => restrict_permissions(default()?, mode | 0o700),
                _ => continue,
            };
            self.directory.set_permissions(&path, permissions)?;
        }
        Ok(())
    }

    /// Replaces a file in one step. It keeps its permissions, unless its executable bit changes.
    fn write_file(&mut self, name: &BString, FileVersion { blob, permissions }: FileVersion) -> io::Result<()> {
        let (directory, path) = (self.directory, name.to_path_lossy());
        let existing = directory.symlink_metadata(&path).ok();
        let temporary = Path::with_file_name(&path, TEMPORARY_NAME);
        let _ = directory.remove_file(&temporary);
        if blob.mode == SYMLINK {
            let mut target = Vec::new();
            self.reader.copy_blob(blob.id, &mut target)?;
            reeve_platform::create_symlink(directory, &target.to_path_lossy(), &temporary)?;
        } else {
            let (file, executable) = (directory.create(&temporary)?, blob.mode == EXECUTABLE);
            let default = file.metadata()?.permissions();
            let permissions = match (existing.as_ref().filter(|old| old.is_file()), permissions) {
                (Some(old), bits) if bits.is_none() || is_executable(old) == executable => old.permissions(),
                (_, Some(bits)) => set_permission_bits(default, bits),
                _ => restrict_permissions(default, self.edits.private.get(name).copied().unwrap_or(u32::MAX)),
            };
            file.set_permissions(set_executable(permissions, executable))?;
            self.reader.copy_blob(blob.id, file)?;
        }
        if existing.is_some_and(|metadata| metadata.is_dir()) {
            directory.remove_dir_all(&path)?;
        }
        directory.rename(&temporary, directory, &path)
    }
}
