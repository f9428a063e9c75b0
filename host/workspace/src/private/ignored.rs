//! The worker's changes to ignored paths. Their files are moved out of the copy, so that no check sees them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use bstr::BString;
use reeve_model::{ChangeKind, IgnoredChange};
use reeve_platform::remove_tree;
use serde::{Deserialize, Serialize};

use super::files::{create_parents, is_real_directory, move_tree};
use super::inventory::{FileKind, Inventory};
use crate::ecosystems::is_generated_directory;
use crate::listing::{find_enclosing, is_within, join_name, list_parents, range_inside, split_name, to_path};
use crate::subtree::Subtree;
use crate::trash::Trash;

/// A dependency or build directory with more than this of changed files is not kept with an ended task.
const MAX_GENERATED_BYTES: u64 = 256 << 20;

/// Names are relative to the root of the copy.
#[derive(Default, Serialize, Deserialize)]
pub struct IgnoredChanges {
    /// Holds the written files, while they are out of the copy.
    #[serde(skip)]
    pub directory: PathBuf,
    /// The topmost ignored paths that have changes.
    tops: BTreeSet<BString>,
    /// Those of `tops` that the starting state lacks.
    added: BTreeSet<BString>,
    /// The paths at which the project's files are gone. The worker may have written others there.
    pub deleted: BTreeSet<BString>,
    dropped: Vec<(BString, usize)>,
}

impl IgnoredChanges {
    /// `initial` are the topmost ignored paths of the starting state, and `current` those of the copy.
    pub fn record<'a>(
        &mut self,
        written: &[BString],
        deleted: impl Iterator<Item = &'a BString>,
        [initial, current]: [&BTreeSet<BString>; 2],
    ) {
        self.deleted.extend(deleted.cloned());
        for name in written.iter().chain(&self.deleted) {
            let existing = find_enclosing(initial, name);
            let top = existing.or_else(|| find_enclosing(current, name)).unwrap_or(name);
            if self.tops.insert(top.clone()) && existing.is_none() {
                self.added.insert(top.clone());
            }
        }
    }

    /// Moves `written` out of the copy at `files`.
    pub fn take_files(&self, files: &Path, written: &[BString]) -> io::Result<()> {
        for name in written {
            fs::create_dir_all(&self.directory)?;
            if create_parents(&self.directory, name)? {
                move_tree(&to_path(files, name), &to_path(&self.directory, name))?;
            }
        }
        Ok(())
    }

    /// Makes the changes again in the copy at `files`. Its inventory is left as it is, so the next scan finds them.
    pub fn restore(&self, files: &Path, inventory: &Inventory) -> io::Result<()> {
        for name in &self.deleted {
            let inside = inventory.files.range(range_inside(name)).chain(inventory.files.get_key_value(name));
            for (name, _) in inside.filter(|(_, file)| file.kind != FileKind::Listed) {
                remove_tree(&to_path(files, name))?;
            }
            let directories = inventory.directories.range(range_inside(name)).rev();
            for (name, _) in directories.chain(inventory.directories.get_key_value(name)) {
                let _ = fs::remove_dir(to_path(files, name));
            }
        }
        for top in self.tops.iter().filter(|top| self.find_kept(top).is_some()) {
            if create_parents(files, top)? {
                move_tree(&to_path(&self.directory, top), &to_path(files, top))?;
            }
        }
        Ok(())
    }

    /// Returns whether it dropped any.
    pub fn drop_large_directories(&mut self, trash: &Trash) -> io::Result<bool> {
        let mut has_dropped = false;
        for top in self.tops.clone().into_iter().filter(|top| is_generated_directory(top)) {
            let Some(path) = self.find_kept(&top) else { continue };
            let sizes: Vec<_> = Subtree::new(&self.directory, &top).list_files().map(|(_, file)| file.len()).collect();
            if path.is_dir() && sizes.iter().sum::<u64>() > MAX_GENERATED_BYTES {
                trash.add(&path)?;
                self.deleted.retain(|name| !list_parents(name).chain([&name[..]]).any(|path| top == path));
                self.dropped.retain(|(name, _)| *name != top);
                self.dropped.push((top, sizes.len()));
                has_dropped = true;
            }
        }
        Ok(has_dropped)
    }

    /// The files that were written, and those of `project` that were deleted.
    pub fn list_files(&self, project: &Path) -> (BTreeSet<BString>, BTreeSet<BString>) {
        let kept = self.tops.iter().filter(|top| self.find_kept(top).is_some());
        let written: BTreeSet<_> =
            kept.flat_map(|top| Subtree::new(&self.directory, top).list_files()).map(|(name, _)| name).collect();
        let topmost = self.deleted.iter().filter(|name| find_enclosing(&self.deleted, name) == Some(name));
        let deleted = topmost.flat_map(|name| Subtree::new(project, name).list_files()).map(|(name, _)| name);
        let deleted = deleted.filter(|name| !written.contains(name)).collect();
        (written, deleted)
    }

    /// One entry for each topmost path. The written files must be out of the copy.
    pub fn summarise(&self, project: &Path, to_task_path: impl Fn(&[u8]) -> String) -> Vec<IgnoredChange> {
        let (written, deleted) = self.list_files(project);
        let count_in = |names: &BTreeSet<BString>, top: &BString| {
            names.range(range_inside(top)).count() + usize::from(names.contains(top))
        };
        let summarise_top = |top: &BString| {
            let (written_count, deleted_count) = (count_in(&written, top), count_in(&deleted, top));
            // What is left of a checkout whose files have been applied.
            let git_entry = join_name(top, b".git");
            let path = if written_count == 1 && written.contains(&git_entry) { &git_entry } else { top };
            let dropped = self.dropped.iter().find(|(name, _)| name == top && written_count == 0);
            let file_count = dropped.map_or(written_count + deleted_count, |(_, count)| *count);
            let kind = match written_count {
                _ if self.added.contains(top) => ChangeKind::Added,
                0 if is_within(&self.deleted, top) => ChangeKind::Deleted,
                _ => ChangeKind::Modified,
            };
            (file_count > 0).then(|| IgnoredChange {
                path: to_task_path(path),
                kind,
                file_count: Some(file_count),
                dropped: dropped.is_some(),
            })
        };
        self.tops.iter().filter_map(summarise_top).collect()
    }

    /// Forgets the changes to `names`, which have become ordinary changes.
    pub fn remove_files(&mut self, names: &BTreeSet<BString>) -> io::Result<()> {
        self.deleted.retain(|name| !names.contains(name));
        names.iter().filter_map(|name| self.find_kept(name)).try_for_each(|path| remove_tree(&path))
    }

    fn find_kept(&self, name: &[u8]) -> Option<PathBuf> {
        let path = to_path(&self.directory, name);
        (is_real_directory(&self.directory, split_name(name).0) && path.symlink_metadata().is_ok()).then_some(path)
    }
}
