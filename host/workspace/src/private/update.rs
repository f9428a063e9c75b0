//! Brings a copy up to date with the project, in time that depends on what has changed.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::SystemTime;
use std::{fs, mem};

use bstr::{BString, ByteSlice};
use itertools::Itertools;
use rayon::prelude::*;
use reeve_platform::{SpaceMonitor, grant_owner_access, overlay, remove_tree, set_modified};

use super::contents::ProjectContents;
use super::files::copy_entry;
use super::inventory::{DirectoryEntry, FileEntry, FileKind, Inventory, is_current};
use crate::Patterns;
use crate::ecosystems::may_name_project;
use crate::listing::{FileState, find_enclosing, is_within, join_name, list_parents, to_path};

/// The least that a file or directory takes on most disks.
const BLOCK_BYTES: u64 = 4096;
/// A larger file in a virtual environment's `bin` is a program, and no script.
const MAX_SCRIPT_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub enum UpdateScope<'a> {
    /// The copy becomes the project as it is now.
    Everything,
    /// The listed files and those that the setup installed stay, and `deleted` are the paths that the setup removed.
    /// Each listed file that differs from the project's gets the current time, so that no build output seems newer.
    IgnoredFiles { deleted: &'a BTreeSet<BString> },
}

/// `inventory` must be exact.
pub struct CopyUpdate<'a> {
    pub project: &'a Path,
    pub files: &'a Path,
    pub inventory: &'a mut Inventory,
    pub contents: &'a ProjectContents,
    pub scope: UpdateScope<'a>,
    pub hidden: &'a Patterns,
    /// The worker sees the copy at a path of its own, so virtual environments must name that.
    pub relocates: bool,
}

impl CopyUpdate<'_> {
    pub fn run(mut self) -> io::Result<()> {
        let mut missing = self.remove_stale_files()?;
        self.remove_stale_directories()?;
        if let UpdateScope::IgnoredFiles { deleted } = self.scope {
            missing.retain(|name| !is_within(deleted, name) && !self.inventory.directories.contains_key(*name));
        }
        let space = SpaceMonitor::new(self.files);
        self.create_directories(&space)?;
        missing.retain(|name| {
            list_parents(name)
                .next_back()
                .is_none_or(|parent| self.inventory.directories.contains_key(parent.as_bstr()))
        });

        let copy_named = |&name: &&BString| match self.copy_file(name, &space) {
            // The user has removed it since it was listed, or may not read it.
            Err(error) if is_unavailable(&error) => remove_tree(&to_path(self.files, name)).map(|()| None),
            copied => {
                copied.map_err(|error| io::Error::new(error.kind(), format!("{name} could not be copied: {error}")))
            }
        };
        let copied = missing.par_iter().map(copy_named).collect::<io::Result<Vec<_>>>()?;
        // Nothing else writes the copy, so its files have stayed as they were until now.
        let now = SystemTime::now();
        for (name, (metadata, source)) in missing.into_iter().zip(copied).filter_map(|(name, file)| Some((name, file?)))
        {
            let entry = FileEntry::new(self.contents.files[name].0, FileState::new(&metadata, now));
            self.inventory.files.insert(name.clone(), FileEntry { source, ..entry });
            self.inventory.invalidate_parent(name);
        }
        self.copy_directory_attributes()
    }

    /// Returns the names that are to be copied.
    fn remove_stale_files<'b>(&mut self) -> io::Result<Vec<&'b BString>>
    where
        Self: 'b,
    {
        let (contents, keeps_work) = (self.contents, matches!(self.scope, UpdateScope::IgnoredFiles { .. }));
        let (mut kept, mut missing) = (Vec::with_capacity(self.inventory.files.len()), Vec::new());
        for pair in mem::take(&mut self.inventory.files).into_iter().merge_join_by(&contents.files, |a, b| a.0.cmp(b.0))
        {
            let (existing, desired) = pair.left_and_right();
            if let Some((name, mut entry)) = existing {
                let is_exact = desired.is_some_and(|(_, &(kind, state))| {
                    kind == entry.kind && is_current(entry.source, state) && !self.needs_relocation(&name)
                });
                if is_exact || keeps_work && entry.kind != FileKind::Ignored && !is_within(&contents.hidden, &name) {
                    if !is_exact && entry.kind == FileKind::Listed {
                        self.touch_file(&name, &mut entry)?;
                    }
                    kept.push((name, entry));
                    continue;
                }
                remove_tree(&to_path(self.files, &name))?;
                self.inventory.invalidate_parent(&name);
            }
            missing.extend(
                desired.filter(|(_, (kind, _))| !keeps_work || *kind == FileKind::Ignored).map(|(name, _)| name),
            );
        }
        self.inventory.files = kept.into_iter().collect();
        Ok(missing)
    }

    fn touch_file(&self, name: &[u8], entry: &mut FileEntry) -> io::Result<()> {
        let path = to_path(self.files, name);
        if !path.is_symlink() {
            set_modified(&path, SystemTime::now())?;
        }
        (entry.state, entry.source) = (FileState::new(&path.symlink_metadata()?, SystemTime::now()), None);
        Ok(())
    }

    fn remove_stale_directories(&mut self) -> io::Result<()> {
        let is_stale = |(name, entry): &(&BString, &DirectoryEntry)| match self.scope {
            UpdateScope::Everything => !self.contents.directories.contains_key(*name),
            UpdateScope::IgnoredFiles { .. } => !entry.is_initial && !name.is_empty(),
        };
        let stale: Vec<_> =
            self.inventory.directories.iter().rev().filter(is_stale).map(|(name, _)| name.clone()).collect();
        for name in stale {
            match fs::remove_dir(to_path(self.files, &name)) {
                Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => continue,
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => self.inventory.directories.remove(&name),
            };
            self.inventory.invalidate_parent(&name);
        }
        Ok(())
    }

    fn create_directories(&mut self, space: &SpaceMonitor) -> io::Result<()> {
        let contents = self.contents;
        let ignored_parents: BTreeSet<_> = contents.ignored.iter().flat_map(|name| list_parents(name)).collect();
        for name in contents.directories.keys() {
            if let Some(entry) = self.inventory.directories.get_mut(name) {
                entry.is_initial = true;
                continue;
            }
            if let UpdateScope::IgnoredFiles { deleted } = self.scope {
                let is_needed = ignored_parents.contains(&name[..]) || is_within(&contents.ignored, name);
                let mut path = list_parents(name).chain([&name[..]]);
                if !is_needed
                    || is_within(deleted, name)
                    || path.any(|name| self.inventory.files.contains_key(name.as_bstr()))
                {
                    continue;
                }
            }
            space.check_write(BLOCK_BYTES)?;
            fs::create_dir_all(to_path(self.files, name))?;
            self.inventory
                .directories
                .insert(name.clone(), DirectoryEntry { is_initial: true, ..DirectoryEntry::default() });
            self.inventory.invalidate_parent(name);
        }
        Ok(())
    }

    /// Returns the copy's metadata, and the source's state if the copy is exact. None if the worker may not read it.
    fn copy_file(&self, name: &BString, space: &SpaceMonitor) -> io::Result<Option<(fs::Metadata, Option<FileState>)>> {
        let (source, target, (kind, state)) =
            (to_path(self.project, name), to_path(self.files, name), self.contents.files[name]);
        // The search for hidden files misses one that an editor has moved away for a moment.
        if (kind == FileKind::Listed || self.contents.ignored.contains(name)) && self.hidden.matches(&source) {
            return Ok(None);
        }
        let metadata = source.symlink_metadata()?;
        space.check_write(metadata.len().next_multiple_of(BLOCK_BYTES))?;
        let mut copied = copy_entry(&source, &metadata, &target)?;
        let relocates = self.needs_relocation(name) && metadata.is_file() && metadata.len() <= MAX_SCRIPT_BYTES;
        if relocates {
            let [from, to] = [self.project, self.files].map(|path| path.as_os_str().as_encoded_bytes());
            let content = fs::read(&target)?;
            if content.contains_str(from) && !content.contains(&0) {
                fs::remove_file(&target)?;
                fs::write(&target, content.replace(from, to))?;
                fs::set_permissions(&target, metadata.permissions())?;
                copied = target.metadata()?;
            }
        }
        Ok(Some((copied, (!relocates).then_some(state))))
    }

    fn needs_relocation(&self, name: &[u8]) -> bool {
        let is_environment = |directory: &[u8]| {
            may_name_project(&name[directory.len() + 1..])
                && self.contents.files.contains_key(&join_name(directory, b"pyvenv.cfg"))
        };
        self.relocates
            && find_enclosing(&self.contents.ignored, name).is_some()
            && list_parents(name).any(is_environment)
    }

    /// Build tools compare the times of directories too.
    fn copy_directory_attributes(&mut self) -> io::Result<()> {
        let copies_times = matches!(self.scope, UpdateScope::Everything);
        for (name, entry) in &mut self.inventory.directories {
            let state = self.contents.directories.get(name).copied();
            if state.is_some_and(|state| is_current(entry.source, state)) {
                continue;
            }
            let path = to_path(self.files, name);
            overlay::clear_attributes(&path);
            entry.source = None;
            if let Some(source) = state.and_then(|_| to_path(self.project, name).metadata().ok()) {
                fs::set_permissions(&path, source.permissions())?;
                grant_owner_access(&path, &source)?;
                if copies_times {
                    set_modified(&path, source.modified()?)?;
                    entry.source = state;
                }
            }
            entry.digest = FileState::new(&path.symlink_metadata()?, SystemTime::now()).digest;
        }
        Ok(())
    }
}

fn is_unavailable(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::PermissionDenied)
}
