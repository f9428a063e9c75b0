//! Compares a copy with its inventory, after processes have run in it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::SystemTime;
use std::{fs, io, mem};

use bstr::BString;
use itertools::Itertools;
use reeve_platform::{grant_owner_access, overlay};

use super::inventory::{DirectoryEntry, FileEntry, FileKind, Inventory};
use crate::Patterns;
use crate::listing::{FileState, Listing, is_within, list_parents, split_name, to_path};
use crate::subtree::Subtree;

pub struct ScanRules<'a> {
    /// What counts as ignored, whatever the rules in the copy say now.
    pub ignored: &'a BTreeSet<BString>,
    /// What snapshots include even if git ignores it.
    pub watched: &'a Patterns,
    /// The directories whose `.git` Reeve made.
    pub repositories: &'a [BString],
}

/// What a scan found besides the listed files.
#[derive(Default)]
pub struct Findings {
    /// The topmost ignored paths.
    pub ignored: BTreeSet<BString>,
    /// Ignored files and whole directories that are new or changed. They are not in the inventory.
    pub written: Vec<BString>,
    /// Ignored files and directories of the inventory that are gone.
    pub missing: Vec<BString>,
    /// Whiteouts, and opaque directories among the ignored ones.
    pub masked: Vec<BString>,
    /// Whiteouts, sockets and named pipes.
    pub special: Vec<BString>,
    /// The listed files that were written, added or removed.
    pub touched: Vec<BString>,
    /// The topmost ignored paths in which a file that the setup installed is changed or gone.
    pub damaged: BTreeSet<BString>,
    /// The permissions of what not everybody may read.
    pub private: BTreeMap<BString, u32>,
}

/// It makes `inventory` exact for all but `Findings::written` and `Findings::special`.
pub struct CopyScan<'a> {
    files: &'a Path,
    inventory: &'a mut Inventory,
    /// What is left of the inventory's ignored files and directories, as they are found.
    unseen: Inventory,
    started_at: SystemTime,
    findings: Findings,
}

impl<'a> CopyScan<'a> {
    pub fn run(files: &'a Path, inventory: &'a mut Inventory, rules: &ScanRules) -> io::Result<Findings> {
        let started_at = SystemTime::now();
        let (mut listing, ignored) = list_copy(files, inventory, rules)?;
        let listed = inventory.files.iter().filter(|(_, file)| file.kind == FileKind::Listed);
        listing.add_sorted(files, listed.map(|(name, _)| name));

        let Listing { files: listed, other, .. } = listing;
        let findings = Findings {
            ignored,
            private: other.private.into_iter().collect(),
            special: other.special,
            ..Findings::default()
        };
        let unseen = Inventory { files: BTreeMap::new(), directories: mem::take(&mut inventory.directories) };
        let mut scan = Self { files, inventory, unseen, started_at, findings };
        scan.compare_listed(listed);
        let root = (BString::default(), FileState::new(&files.symlink_metadata()?, started_at));
        for (name, state) in other.directories.into_iter().chain([root]) {
            scan.add_directory(name, state)?;
        }
        let is_foreign = |name: &BString| !rules.repositories.iter().any(|known| known == split_name(name).0);
        scan.findings.ignored.extend(other.git_entries.into_iter().filter(is_foreign));
        for name in scan.findings.ignored.clone() {
            scan.compare_ignored(&name)?;
        }
        Ok(scan.finish(rules))
    }

    fn compare_listed(&mut self, listed: BTreeMap<BString, FileState>) {
        let mut entries = Vec::with_capacity(listed.len());
        for pair in mem::take(&mut self.inventory.files).into_iter().merge_join_by(listed, |a, b| a.0.cmp(&b.0)) {
            match pair.left_and_right() {
                (Some((name, old)), Some((_, state)))
                    if old.kind == FileKind::Listed && old.state.digest == state.digest =>
                {
                    entries.push((name, FileEntry { state, is_stored: old.is_stored && old.state.is_settled, ..old }));
                }
                (_, Some((name, state))) => {
                    self.findings.touched.push(name.clone());
                    entries.push((name, FileEntry::new(FileKind::Listed, state)));
                }
                (Some((name, old)), None) if old.kind == FileKind::Listed => self.findings.touched.push(name),
                (old, None) => self.unseen.files.extend(old),
            }
        }
        self.inventory.files = entries.into_iter().collect();
    }

    fn add_directory(&mut self, name: BString, state: FileState) -> io::Result<()> {
        let old = self.unseen.directories.remove(&name).unwrap_or_default();
        let source = old.source.filter(|_| old.digest == state.digest);
        if source.is_none() {
            let path = to_path(self.files, &name);
            grant_owner_access(&path, &path.symlink_metadata()?)?;
        }
        self.inventory.directories.insert(name, DirectoryEntry { digest: state.digest, source, ..old });
        Ok(())
    }

    fn compare_ignored(&mut self, top: &BString) -> io::Result<()> {
        // The walk yields all that is in a directory directly after it.
        let mut written_prefix: Option<Vec<u8>> = None;
        for (name, metadata) in Subtree::new(self.files, top) {
            let (path, state) = (to_path(self.files, &name), FileState::new(&metadata, self.started_at));
            let is_in_written = written_prefix.as_ref().is_some_and(|prefix| name.starts_with(prefix));
            if metadata.is_dir() {
                grant_owner_access(&path, &metadata)?;
                self.findings.masked.extend(overlay::is_opaque(&path).then(|| name.clone()));
                if self.unseen.directories.contains_key(&name) || self.inventory.has_listed_file_in(&name) {
                    self.add_directory(name, state)?;
                } else if !is_in_written {
                    written_prefix = Some([&name[..], b"/"].concat());
                    self.findings.written.push(name);
                }
            } else if !metadata.is_file() && !metadata.is_symlink() {
                self.findings.masked.extend(overlay::is_whiteout(&metadata).then(|| name.clone()));
                self.findings.special.push(name);
            } else if !is_in_written && !self.inventory.files.contains_key(&name) {
                match self.unseen.files.remove(&name) {
                    Some(old) if old.state.digest == state.digest => drop(self.inventory.files.insert(name, old)),
                    old => {
                        self.findings
                            .damaged
                            .extend(old.filter(|old| old.kind == FileKind::Installed).map(|_| top.clone()));
                        self.findings.written.push(name);
                    }
                }
            }
        }
        Ok(())
    }

    fn finish(mut self, rules: &ScanRules) -> Findings {
        for (name, file) in self.unseen.files {
            if file.kind == FileKind::Installed {
                let top = list_parents(&name).chain([&name[..]]).find(|path| is_within(rules.ignored, path));
                self.findings.damaged.extend(top.map(BString::from));
            }
            self.findings.missing.push(name);
        }
        self.findings.missing.extend(self.unseen.directories.into_keys().filter(|name| is_within(rules.ignored, name)));
        self.findings
    }
}

/// Also returns the topmost ignored paths.
fn list_copy(files: &Path, inventory: &Inventory, rules: &ScanRules) -> io::Result<(Listing, BTreeSet<BString>)> {
    grant_owner_access(files, &fs::metadata(files)?)?;
    let (mut skip, mut unlocked) = (rules.ignored.clone(), BTreeSet::new());
    loop {
        let mut listing = Listing::scan(files, &skip)?;
        for name in &listing.other.unreadable {
            let path = to_path(files, name);
            grant_owner_access(&path, &path.symlink_metadata()?)?;
            if !unlocked.insert(name.clone()) {
                return Err(io::Error::other(format!("{name} cannot be listed")));
            }
        }
        // A submodule or a worktree that was checked out here is no file of the project.
        let git_files = listing.other.git_entries.iter().filter(|name| to_path(files, name).is_file());
        let checkouts: Vec<_> = (git_files.map(|name| split_name(name).0))
            .filter(|directory| !directory.is_empty() && !inventory.has_listed_file_in(directory))
            .map(BString::from)
            .collect();
        if listing.other.unreadable.is_empty() && checkouts.is_empty() {
            let ignored = listing.ignored.clone();
            for path in rules.watched.find_paths() {
                listing.include(files, &path)?;
            }
            return Ok((listing, ignored));
        }
        skip.extend(checkouts);
    }
}
