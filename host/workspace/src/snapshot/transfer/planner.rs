//! Works out which files a transfer writes. It changes nothing in the directory.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::io;

use bstr::{BString, ByteSlice, ByteVec};
use cap_std::fs::Dir;
use reeve_platform::get_permission_bits;

use super::change_set::{ChangeSet, FileChange, FileVersion, get_blob};
use crate::listing::{join_name, list_parents};
use crate::snapshot::blob::{Blob, BlobSource};
use crate::snapshot::merge::Merger;
use crate::snapshot::objects::{ObjectStore, ObjectWriter};

/// What to do with a file that somebody else has changed.
#[derive(Clone, Copy, PartialEq)]
pub enum ConflictRule {
    Skip,
    /// Merge it if possible, and otherwise skip it.
    Merge,
    Overwrite,
}

pub struct Plan {
    /// From the files as they are now. The store has every blob.
    pub edits: ChangeSet,
    pub conflicts: Vec<String>,
}

/// What is at a path once the planned deletions are done.
enum PathState {
    Absent,
    Present(Blob),
    /// Something that the task did not make is where the file or its directory would be.
    Obstructed,
    /// The file shrank while it was read.
    Changing,
}

pub struct Planner<'a> {
    directory: &'a Dir,
    writer: ObjectWriter<'a>,
    rule: ConflictRule,
    merger: Merger<'a>,
    deleted: HashSet<BString>,
    deleted_lowercase: HashSet<Vec<u8>>,
    /// The names in each directory that has been listed.
    listings: HashMap<BString, HashSet<OsString>>,
}

impl<'a> Planner<'a> {
    pub fn new(store: &'a ObjectStore, directory: &'a Dir, rule: ConflictRule) -> io::Result<Self> {
        Ok(Self {
            directory,
            writer: ObjectWriter::new(store)?,
            rule,
            merger: Merger::new(store),
            deleted: HashSet::new(),
            deleted_lowercase: HashSet::new(),
            listings: HashMap::new(),
        })
    }

    pub fn plan(mut self, mut changes: ChangeSet) -> io::Result<Plan> {
        let mut steps = Vec::from_iter(std::mem::take(&mut changes.files));
        // Deletions first: they can clear the way where a file becomes a directory, or a directory a file.
        steps.sort_by_key(|(_, change)| change.to.is_some());
        changes.directories_before.clear();
        let mut plan = Plan { edits: changes, conflicts: Vec::new() };
        for (path, change) in steps {
            let described = format!("cannot read {path}");
            self.plan_step(path, change, &mut plan)
                .map_err(|error| io::Error::new(error.kind(), format!("{described}: {error}; nothing was changed")))?;
        }
        plan.conflicts.sort();
        self.writer.commit().map(|()| plan)
    }

    fn plan_step(&mut self, path: BString, change: FileChange, plan: &mut Plan) -> io::Result<()> {
        let (from, to, overwrites) = (get_blob(change.from), change.to, self.rule == ConflictRule::Overwrite);
        let edit = match (self.get_state(&path)?, from, to) {
            (PathState::Absent | PathState::Obstructed, _, None) => return Ok(()),
            (PathState::Present(current), _, Some(to)) if current == to.blob => return Ok(()),
            _ if change.is_shared && self.rule == ConflictRule::Skip => None,
            (PathState::Absent, _, _) if from.is_none() || overwrites => Some((None, to)),
            (PathState::Present(current), _, _) if from == Some(current) || overwrites => Some((Some(current), to)),
            (PathState::Present(current), Some(base), Some(theirs)) if self.rule == ConflictRule::Merge => {
                let merged = self.merge_file(&path, [base, theirs.blob])?;
                merged.map(|blob| (Some(current), Some(FileVersion { blob, permissions: None })))
            }
            _ => None,
        };
        let (from, to) = match edit {
            Some((None, to)) => (None, to),
            Some((Some(blob), to)) if self.save_original(&path, blob)? => {
                let permissions = self.directory.symlink_metadata(path.to_path_lossy())?.permissions();
                (Some(FileVersion { blob, permissions: get_permission_bits(&permissions) }), to)
            }
            _ => {
                plan.conflicts.push(path.to_string());
                return Ok(());
            }
        };
        if to.is_none() {
            self.deleted_lowercase.insert(path.to_lowercase());
            self.deleted.insert(path.clone());
        }
        self.record_parents(&path, &mut plan.edits);
        if from.is_none() {
            self.record_replaced_directories(&path, &mut plan.edits);
        }
        plan.edits.files.insert(path, FileChange { from, to, is_shared: false });
        Ok(())
    }

    fn record_parents(&self, path: &[u8], edits: &mut ChangeSet) {
        for parent in list_parents(path) {
            if !edits.directories_before.contains_key(parent.as_bstr()) {
                let metadata = self.directory.symlink_metadata(parent.to_path_lossy()).ok();
                let Some(metadata) = metadata.filter(|metadata| metadata.is_dir()) else { return };
                let bits = get_permission_bits(&metadata.permissions()).unwrap_or_default();
                edits.directories_before.insert(parent.into(), bits);
            }
        }
    }

    /// A new file can take the place of a tree of empty directories.
    fn record_replaced_directories(&self, path: &[u8], edits: &mut ChangeSet) {
        let mut unvisited = vec![BString::from(path)];
        while let Some(name) = unvisited.pop() {
            self.record_parents(&join_name(&name, b""), edits);
            if edits.directories_before.contains_key(&name) {
                let entries = self.directory.read_dir(name.to_path_lossy()).into_iter().flatten().flatten();
                unvisited.extend(entries.map(|entry| join_name(&name, &Vec::from_os_str_lossy(&entry.file_name()))));
            }
        }
    }

    fn merge_file(&mut self, path: &[u8], change: [Blob; 2]) -> io::Result<Option<Blob>> {
        match BlobSource::open(self.directory, path)? {
            Some(BlobSource::File { file, mode }) => self.merger.merge_file(&self.writer, file, mode, change),
            _ => Ok(None),
        }
    }

    /// Stores a file for a rollback. False if it is no longer `expected`.
    fn save_original(&self, path: &[u8], expected: Blob) -> io::Result<bool> {
        if self.writer.contains(expected.id) {
            return Ok(true);
        }
        let source = BlobSource::open(self.directory, path)?;
        Ok(source.map(|source| source.store(&self.writer)).transpose()? == Some(expected))
    }

    fn get_state(&mut self, path: &[u8]) -> io::Result<PathState> {
        // Where case does not matter, a file that only changes case would seem to be there already.
        if self.deleted_lowercase.contains(&path.to_lowercase()) && !self.exists_in_exact_case(path) {
            return Ok(PathState::Absent);
        }
        let get_metadata = |path: &[u8]| match self.directory.symlink_metadata(path.to_path_lossy()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            found => found.map(Some),
        };
        for parent in list_parents(path) {
            match get_metadata(parent)? {
                Some(metadata) if metadata.is_dir() => {}
                Some(_) if !self.deleted.contains(parent.as_bstr()) => return Ok(PathState::Obstructed),
                _ => return Ok(PathState::Absent),
            }
        }
        if let Some(source) = BlobSource::open(self.directory, path)? {
            return Ok(source.hash()?.map_or(PathState::Changing, PathState::Present));
        }
        Ok(match get_metadata(path)? {
            Some(metadata) if !metadata.is_dir() || self.keeps_any_file(path)? => PathState::Obstructed,
            _ => PathState::Absent,
        })
    }

    /// Whether a directory has a file, at any depth, that is not going to be deleted.
    fn keeps_any_file(&self, path: &[u8]) -> io::Result<bool> {
        let mut unvisited = vec![path.to_vec()];
        while let Some(parent) = unvisited.pop() {
            for entry in self.directory.read_dir(parent.to_path_lossy())? {
                let entry = entry?;
                let child = [&parent[..], b"/", &Vec::from_os_str_lossy(&entry.file_name())].concat();
                if entry.file_type()?.is_dir() {
                    unvisited.push(child);
                } else if !self.deleted.contains(child.as_bstr()) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn exists_in_exact_case(&mut self, path: &[u8]) -> bool {
        list_parents(path).chain([path]).all(|prefix| {
            let (parent, name) = prefix.rsplit_once_str("/").unwrap_or((b".", prefix));
            let names = self.listings.entry(parent.into()).or_insert_with(|| {
                let entries = self.directory.read_dir(parent.to_path_lossy()).into_iter().flatten().flatten();
                entries.map(|entry| entry.file_name()).collect()
            });
            names.contains(&*name.to_os_str_lossy())
        })
    }
}
