//! Decides what a workspace gets of the project: what is copied, what shows through, and what is left out.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::io;
use std::path::Path;
use std::time::SystemTime;

use bstr::BString;
use rayon::prelude::*;

use super::inventory::FileKind;
use crate::Patterns;
use crate::listing::{FileState, Listing, is_within, list_parents, range_inside, split_name, to_name, to_path};
use crate::subtree::Subtree;

/// An ignored path within these limits is copied, even where it could show through. The copy is stable, and leaves its
/// parent free to be renamed.
const SMALL: Size = Size { entry_count: 256, byte_count: 64 << 20 };
/// For all of those together.
const MAX_SMALL_BYTES: u64 = 256 << 20;
/// For all ignored paths together, where they cannot show through.
pub const MAX_COPIED_BYTES: u64 = 4 << 30;

#[derive(Clone, Copy)]
struct Size {
    entry_count: usize,
    byte_count: u64,
}

pub struct ContentRules<'a> {
    /// What the worker may not read.
    pub hidden: &'a Patterns,
    /// What snapshots include even if git ignores it.
    pub watched: &'a Patterns,
    pub omits_ignored: bool,
    /// Asked for each large ignored path.
    pub can_show: &'a dyn Fn(&BString) -> bool,
}

/// Names are relative to the project's root.
#[derive(Default)]
pub struct ProjectContents {
    /// What to copy.
    pub files: BTreeMap<BString, (FileKind, FileState)>,
    pub directories: BTreeMap<BString, FileState>,
    /// The topmost ignored paths.
    pub ignored: BTreeSet<BString>,
    /// Those of them that show through.
    pub shown: BTreeSet<BString>,
    /// Those of them that are too large to copy.
    pub omitted: Vec<BString>,
    /// The topmost paths that the worker may not read.
    pub hidden: BTreeSet<BString>,
    /// The directories that have a `.git`.
    pub repositories: Vec<BString>,
}

impl ProjectContents {
    pub fn read(root: &Path, rules: &ContentRules) -> io::Result<Self> {
        let started_at = SystemTime::now();
        let mut listing = Listing::scan(root, &BTreeSet::new())?;
        let ignored = listing.ignored.clone();
        for path in rules.watched.find_paths() {
            listing.include(root, &path)?;
        }
        let mut contents = Self {
            files: listing.files.into_iter().map(|(name, state)| (name, (FileKind::Listed, state))).collect(),
            directories: listing.other.directories.into_iter().collect(),
            hidden: rules.hidden.find_paths().iter().filter_map(|path| to_name(root, path)).collect(),
            repositories: listing.other.git_entries.iter().map(|name| split_name(name).0.into()).collect(),
            ignored,
            ..Self::default()
        };
        if !rules.omits_ignored {
            contents.add_ignored(root, rules, started_at);
        }
        contents.remove_hidden();
        contents.add_parents(root, started_at)?;
        contents.repositories.sort();
        Ok(contents)
    }

    fn add_ignored(&mut self, root: &Path, rules: &ContentRules, started_at: SystemTime) {
        let readable: Vec<_> = self.ignored.iter().filter(|name| !is_within(&self.hidden, name)).cloned().collect();
        let small: Vec<_> = readable.par_iter().map(|name| read_within(root, name, SMALL)).collect();
        let mut copied_bytes = 0;
        for (name, small) in readable.into_iter().zip(small) {
            let small = small.filter(|(_, byte_count)| copied_bytes + byte_count <= MAX_SMALL_BYTES);
            if small.is_none() && (rules.can_show)(&name) {
                self.shown.insert(name);
                continue;
            }
            let limit = Size { entry_count: usize::MAX, byte_count: MAX_COPIED_BYTES.saturating_sub(copied_bytes) };
            let Some((entries, byte_count)) = small.or_else(|| read_within(root, &name, limit)) else {
                self.omitted.push(name);
                continue;
            };
            copied_bytes += byte_count;
            for (name, metadata) in entries {
                let state = FileState::new(&metadata, started_at);
                if metadata.is_dir() {
                    self.directories.insert(name, state);
                } else if metadata.is_file() || metadata.is_symlink() {
                    self.files.entry(name).or_insert((FileKind::Ignored, state));
                }
            }
        }
    }

    fn remove_hidden(&mut self) {
        for name in &self.hidden {
            self.files.remove(name);
            self.directories.remove(name);
            self.files.extract_if(range_inside(name), |_, _| true).for_each(drop);
            self.directories.extract_if(range_inside(name), |_, _| true).for_each(drop);
        }
        self.repositories.retain(|name| !is_within(&self.hidden, name));
    }

    /// Adds the root, and the ignored directories above listed files.
    fn add_parents(&mut self, root: &Path, started_at: SystemTime) -> io::Result<()> {
        let in_ignored = self.ignored.iter().flat_map(|name| self.files.range(range_inside(name)));
        let listed = in_ignored.filter(|(_, (kind, _))| *kind == FileKind::Listed);
        let parents: BTreeSet<_> = listed.flat_map(|(name, _)| list_parents(name)).chain([&b""[..]]).collect();
        for name in parents {
            let metadata = to_path(root, name).metadata()?;
            self.directories.entry(name.into()).or_insert(FileState::new(&metadata, started_at));
        }
        Ok(())
    }
}

/// All that is under `name`, and its size in bytes. None as soon as it is over `limit`.
fn read_within(root: &Path, name: &[u8], limit: Size) -> Option<(Vec<(BString, Metadata)>, u64)> {
    let (mut entries, mut byte_count) = (Vec::new(), 0);
    for (name, metadata) in Subtree::new(root, name) {
        byte_count += metadata.len();
        if entries.len() >= limit.entry_count || byte_count > limit.byte_count {
            return None;
        }
        entries.push((name, metadata));
    }
    Some((entries, byte_count))
}
