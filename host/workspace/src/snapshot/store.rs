//! Takes snapshots, and is the entry point for everything that reads them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, RwLock, Weak};

use bstr::{BString, ByteSlice};
use reeve_model::{Change, Lines, Snapshot, SnapshotRange, Timestamp, Transfer, WriteSet, system_time};

use super::capture::{Capture, ListedFile, capture_files, store_files};
use super::index::DirectoryIndex;
use super::manifest::Manifest;
use super::objects::{ObjectStore, collect_garbage, find_reachable_objects};
use super::transfer::{ChangeSet, ConflictRule, TransferPlan};
use super::tree::read_tree;
use super::{diff, lines, transfer};
use crate::Patterns;
use crate::listing::{Listing, list_parents};
use crate::parallel::run_in_pool;

pub struct SnapshotStore {
    pub(super) objects: ObjectStore,
    /// Exclusive for [`Self::delete_unreferenced`]. Shared by those who use the store without a directory's lease.
    collection_lock: RwLock<()>,
    /// The ranges of the patches that are being read.
    pinned_ranges: Mutex<Vec<Weak<SnapshotRange>>>,
}

/// A command that prints a patch. Its objects are kept until this is dropped.
pub struct Patch {
    pub command: Command,
    pub range: Arc<SnapshotRange>,
}

impl SnapshotStore {
    pub fn open(git_directory: PathBuf) -> io::Result<Self> {
        let objects = ObjectStore::open(git_directory)?;
        Ok(Self { objects, collection_lock: RwLock::default(), pinned_ranges: Mutex::default() })
    }

    /// Takes the snapshot from before a worker runs. It includes ignored files that match `watched_patterns`, or that an
    /// `earlier` snapshot of the same task has.
    pub fn capture_baseline(
        &self,
        earlier: Option<&Snapshot>,
        directory: &Path,
        watched_patterns: &[String],
    ) -> io::Result<Snapshot> {
        let (capture, mut listing) = self.capture_directory(directory, earlier, watched_patterns, &BTreeSet::new())?;
        listing.ignored.extend(capture.unreadable);
        let index = DirectoryIndex::new(&self.objects, directory);
        index.write_ignored(&listing.ignored)?;
        index.write_private_modes(listing.other.private)?;
        Ok(capture.manifest.snapshot)
    }

    /// Takes the snapshot from after a worker has run. It includes and ignores the same paths as `last`, however the
    /// worker changed the ignore rules. Otherwise an existing file could count as added, and be deleted by a revert.
    /// Also returns the topmost paths that it leaves out.
    pub fn capture_result(
        &self,
        last: &Snapshot,
        directory: &Path,
        watched_patterns: &[String],
    ) -> io::Result<(Snapshot, BTreeSet<BString>)> {
        let index = DirectoryIndex::new(&self.objects, directory);
        let (capture, listing) =
            self.capture_directory(directory, Some(last), watched_patterns, &index.read_ignored()?)?;
        if !capture.unreadable.is_empty() {
            let included = read_tree(&self.objects, last)?;
            if let Some(name) = capture.unreadable.iter().find(|name| included.contains_key(*name)) {
                return Err(io::Error::other(format!("{name} is no longer readable")));
            }
        }
        index.write_private_modes(index.read_private_modes().into_iter().chain(listing.other.private))?;
        Ok((capture.manifest.snapshot, listing.ignored))
    }

    /// The returned listing has no `files`.
    fn capture_directory(
        &self,
        directory: &Path,
        included: Option<&Snapshot>,
        watched_patterns: &[String],
        skip: &BTreeSet<BString>,
    ) -> io::Result<(Capture, Listing)> {
        if !directory.is_dir() {
            return Err(io::Error::other(format!("{} no longer exists", directory.display())));
        }
        self.objects.repair_layout()?;
        run_in_pool(|| {
            let manifest_path = DirectoryIndex::new(&self.objects, directory).manifest_path();
            let (cached, listing) = rayon::join(|| Manifest::read(&manifest_path), || Listing::scan(directory, skip));
            let mut listing = listing?;
            for path in Patterns::new(directory, watched_patterns)?.find_paths() {
                listing.include(directory, &path)?;
            }
            match (included, &cached) {
                (Some(snapshot), Some(cached)) if cached.snapshot == *snapshot => {
                    listing.add_sorted(directory, cached.entries.iter().map(|entry| &entry.name));
                }
                (Some(snapshot), _) => {
                    self.repair()?;
                    listing.add_sorted(directory, read_tree(&self.objects, snapshot)?.keys());
                }
                (None, _) => {}
            }
            let cached_entries = cached.as_ref().map_or_default(|cached| &cached.entries[..]);
            let files = std::mem::take(&mut listing.files).into_iter().map(|(name, file)| (name, file.to_cache_key()));
            let capture = capture_files(&self.objects, directory, files, cached_entries)?;
            if cached.as_ref() != Some(&capture.manifest) {
                capture.manifest.write(&manifest_path)?;
            }
            Ok((capture, listing))
        })
    }

    /// Takes a snapshot of files that the caller has listed, each of which must be readable. See [`store_files`].
    pub(crate) fn capture_listed(
        &self,
        directory: &Path,
        files: &mut [ListedFile],
        verifies: bool,
    ) -> io::Result<Snapshot> {
        self.objects.repair_layout()?;
        let (snapshot, unreadable) = store_files(&self.objects, directory, files, verifies)?;
        unreadable.first().map_or(Ok(snapshot), |name| Err(io::Error::other(format!("{name} cannot be read"))))
    }

    /// `base`, with each of `names` as `directory` has it now, or without it.
    pub(crate) fn extend_snapshot(
        &self,
        base: &Snapshot,
        directory: &Path,
        names: &BTreeSet<BString>,
    ) -> io::Result<Snapshot> {
        let stored = read_tree(&self.objects, base)?;
        let mut files: BTreeMap<_, _> = stored.iter().map(|(name, &blob)| (&name[..], Some(blob))).collect();
        files.extend(names.iter().map(|name| (&name[..], None)));
        self.capture_listed(directory, &mut Vec::from_iter(files), false)
    }

    /// The topmost paths that the last baseline snapshot of `directory` left out.
    pub(crate) fn read_ignored(&self, directory: &Path) -> io::Result<BTreeSet<BString>> {
        DirectoryIndex::new(&self.objects, directory).read_ignored()
    }

    /// Sets `doubtful` and `private` in a range that has just been captured. Its writers started at `started_at`.
    /// `ended_at` is when they ended, if that was some time before the capture.
    pub(crate) fn annotate_range(
        &self,
        directory: &Path,
        range: &mut SnapshotRange,
        (started_at, ended_at): (Timestamp, Option<Timestamp>),
        is_workers: impl Fn(&str) -> bool,
    ) -> io::Result<()> {
        if range.before == range.after {
            return Ok(());
        }
        let index = DirectoryIndex::new(&self.objects, directory);
        let read_metadata = |name: &BString| directory.join(name.to_path_lossy()).symlink_metadata().ok();
        let is_ignored_file_missing = index.read_ignored()?.iter().any(|name| read_metadata(name).is_none());
        // An added file that is older than the range may be an ignored file that was moved.
        let is_doubtful = |name: &BString, change: &diff::NetChange| {
            read_metadata(name).and_then(|metadata| metadata.modified().ok()).is_some_and(|modified| {
                ended_at.is_some_and(|ended_at| modified > system_time(ended_at + 1))
                    || is_ignored_file_missing && change.old.is_none() && modified < system_time(started_at)
            })
        };
        let modes = index.read_private_modes();
        for (name, change) in diff::diff_files(&self.objects, range)? {
            range
                .doubtful
                .extend((is_doubtful(&name, &change) || !is_workers(&name.to_str_lossy())).then(|| name.to_string()));
            let find_mode = |path: &[u8]| Some((path.as_bstr().to_string(), *modes.get(path.as_bstr())?));
            range.private.extend(list_parents(&name).chain([name.as_slice()]).filter_map(find_mode));
        }
        Ok(())
    }

    /// The net changes of `ranges`, without anything that happened between them.
    pub fn list_changes(&self, ranges: &[SnapshotRange]) -> io::Result<Vec<Change>> {
        let range = diff::combine_ranges(&self.objects, ranges)?;
        range.map_or(Ok(Vec::new()), |range| diff::list_changes(&self.objects, &range))
    }

    /// By path, the lines of those net changes that are within the size limits.
    pub(crate) fn read_lines(&self, ranges: &[SnapshotRange]) -> io::Result<HashMap<String, Lines>> {
        let range = diff::combine_ranges(&self.objects, ranges)?;
        range.map_or(Ok(HashMap::new()), |range| lines::read_lines(&self.objects, &range))
    }

    /// `range` as if only the paths that pass `filter` had changed.
    pub(crate) fn filter_range(
        &self,
        range: &SnapshotRange,
        filter: impl Fn(&str) -> bool,
    ) -> io::Result<SnapshotRange> {
        diff::filter_range(&self.objects, range, filter)
    }

    /// The net changes of `ranges`, for a transfer.
    pub(crate) fn load_change_set(&self, ranges: &[SnapshotRange]) -> io::Result<ChangeSet> {
        self.repair()?;
        ChangeSet::from_ranges(&self.objects, ranges)
    }

    /// Works out what to write to make `changes` in `directory`, and stores each file that this would overwrite.
    pub(crate) fn plan_transfer(
        &self,
        directory: &Path,
        changes: ChangeSet,
        rule: ConflictRule,
    ) -> io::Result<TransferPlan> {
        self.repair()?;
        transfer::plan_transfer(&self.objects, directory, changes, rule)
    }

    /// Writes all of the files, or none. If it is interrupted, a second call does the rest.
    pub(crate) fn execute_transfer(&self, writes: &WriteSet) -> io::Result<Transfer> {
        transfer::execute_transfer(&self.objects, writes)
    }

    /// The net changes of `ranges` to the paths that pass `filter`. None if `ranges` is empty.
    pub fn open_patch(
        &self,
        ranges: &[SnapshotRange],
        filter: Option<impl Fn(&str) -> bool>,
        with_binary: bool,
    ) -> io::Result<Option<Patch>> {
        let _no_collection = self.collection_lock.read().unwrap();
        self.repair()?;
        let Some(range) = diff::combine_ranges(&self.objects, ranges)? else { return Ok(None) };
        let range = Arc::new(if let Some(filter) = filter { self.filter_range(&range, filter)? } else { range });
        let mut pinned_ranges = self.pinned_ranges.lock().unwrap();
        pinned_ranges.retain(|pinned| pinned.strong_count() > 0);
        pinned_ranges.push(Arc::downgrade(&range));
        let git = self.objects.git().args(["diff-tree", "-r", "-M", "-p"]).args(with_binary.then_some("--binary"));
        Ok(Some(Patch { command: git.args([&range.before.0, &range.after.0]).discard_stderr().0, range }))
    }

    /// The files of the object store that fail verification, or else the paths of the missing objects of `roots`.
    pub fn find_damaged_files(&self, roots: &[Snapshot]) -> io::Result<Vec<PathBuf>> {
        let _no_collection = self.collection_lock.read().unwrap();
        self.objects.repair_layout()?;
        let damaged = self.objects.find_damaged_files()?;
        // Git can fail on a damaged file.
        if !damaged.is_empty() {
            return Ok(damaged);
        }
        let missing = find_reachable_objects(&self.objects, roots)?.missing;
        Ok(missing.into_iter().map(|id| self.objects.loose_path(id)).collect())
    }

    /// Before old snapshots are read. A pack whose index cannot be rebuilt may not be needed.
    fn repair(&self) -> io::Result<()> {
        self.objects.repair_layout()?;
        if let Err(error) = self.objects.rebuild_pack_indexes() {
            tracing::warn!("cannot rebuild the index of a pack: {error}");
        }
        Ok(())
    }

    /// For a directory of which no further snapshot will be taken.
    pub fn delete_index(&self, directory: &Path) {
        DirectoryIndex::new(&self.objects, directory).delete();
    }

    /// Deletes all that neither `roots` nor an open patch needs. The caller holds the lease on every directory.
    pub fn delete_unreferenced(&self, mut roots: Vec<Snapshot>) -> io::Result<()> {
        let _exclusive = self.collection_lock.write().unwrap();
        for range in self.pinned_ranges.lock().unwrap().iter().filter_map(Weak::upgrade) {
            roots.extend([range.before.clone(), range.after.clone()]);
        }
        self.objects.repair_layout()?;
        DirectoryIndex::delete_caches(&self.objects)?;
        collect_garbage(&self.objects, &roots)
    }
}
