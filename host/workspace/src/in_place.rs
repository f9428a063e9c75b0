//! Finds and attributes the changes of a task whose worker writes a directory of the user's.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::path::PathBuf;

use bstr::{BString, ByteSlice};
use reeve_model::{
    ChangeKind, ChangeSource, Committed, IgnoredChange, SnapshotRange, Task, Timestamp, TrackingState, system_time,
};
use reeve_platform::FileFingerprint;

use crate::committed::{describe_committed, retain_commit_only};
use crate::control_files::digest_control_files;
use crate::ecosystems::is_generated_directory;
use crate::git::Git;
use crate::listing::{join_name, to_name};
use crate::ranges::add_range;
use crate::subtree::Subtree;
use crate::{Attribution, Patterns, Repository, SnapshotStore, Workspace};

pub struct InPlaceTracker<'a> {
    snapshots: &'a SnapshotStore,
    task: &'a mut Task,
    directory: PathBuf,
}

impl<'a> InPlaceTracker<'a> {
    pub fn new(snapshots: &'a SnapshotStore, task: &'a mut Task) -> Self {
        Self { snapshots, directory: task.directory(), task }
    }

    pub fn start(&mut self, state: &mut TrackingState) -> io::Result<()> {
        if state.source != ChangeSource::Checks && !self.refresh(&state.watched_patterns)? {
            let earlier = self.task.last_snapshot.as_ref();
            self.task.last_snapshot =
                Some(self.snapshots.capture_baseline(earlier, &self.directory, &state.watched_patterns)?);
        }
        (state.head, state.control_files) = (self.read_head(), digest_control_files(&self.directory));
        Ok(())
    }

    /// `ended_at` is when the tracked processes ended, if that was some time ago.
    pub fn finish(
        &mut self,
        state: TrackingState,
        ended_at: Option<Timestamp>,
        attribution: Option<&Attribution>,
    ) -> io::Result<()> {
        let Some((mut range, ignored)) = self.capture_range(&state.watched_patterns)? else { return Ok(()) };
        let protected = Patterns::new(&self.directory, &state.watched_patterns)?;
        if state.is_read_only {
            range.before = range.after.clone();
        } else {
            self.record_commits(state.head)?;
            self.record_ignored_changes(&ignored, &protected, state.since)?;
            self.record_control_files(state.control_files);
        }
        if state.source != ChangeSource::Worker {
            // The checks' output is not the worker's work, unless they reformat its files. They run its code, though, so
            // their changes to protected paths count.
            let changed: HashSet<_> = self.task.changes.iter().map(|change| change.path.as_str()).collect();
            range = self.snapshots.filter_range(&range, |path| changed.contains(path) || protected.matches(path))?;
        }
        let is_workers =
            |path: &str| self.has_own_worktree() || attribution.is_some_and(|attribution| attribution.is_workers(path));
        self.snapshots.annotate_range(&self.directory, &mut range, (state.since, ended_at), is_workers)?;
        if state.source == ChangeSource::Worker || range.before != range.after {
            add_range(self.snapshots, self.task, range)
        } else {
            Ok(())
        }
    }

    /// Finishes the tracking of an ended attempt whose second snapshot failed. Then it adds the user's edits in a worktree
    /// that Reeve created, since they would otherwise be deleted with that. Returns whether it looked for those.
    pub fn refresh(&mut self, watched_patterns: &[String]) -> io::Result<bool> {
        if let Some(state) = self.task.tracking.take() {
            self.finish(state, self.task.attempts.iter().rev().find_map(|attempt| attempt.ended_at), None)?;
        }
        if !self.has_own_worktree() || !self.directory.exists() {
            return Ok(false);
        }
        let Some((mut range, _)) = self.capture_range(watched_patterns)? else { return Ok(false) };
        if range.before != range.after {
            self.snapshots.annotate_range(&self.directory, &mut range, (0, None), |_| true)?;
            add_range(self.snapshots, self.task, range)?;
        }
        Ok(true)
    }

    fn has_own_worktree(&self) -> bool {
        Workspace::for_local_attempts(self.task).find_own_worktree().is_some()
    }

    /// The range from the last snapshot until now, and the topmost ignored paths. None if there is no last snapshot.
    fn capture_range(&mut self, watched_patterns: &[String]) -> io::Result<Option<(SnapshotRange, BTreeSet<BString>)>> {
        let Some(before) = self.task.last_snapshot.clone() else { return Ok(None) };
        let (after, ignored) = self.snapshots.capture_result(&before, &self.directory, watched_patterns)?;
        self.task.last_snapshot = Some(after.clone());
        Ok(Some((SnapshotRange::new(before, after), ignored)))
    }

    fn read_head(&self) -> Option<String> {
        Repository::find(&self.directory)?.read_head()
    }

    fn record_commits(&mut self, previous_head: Option<String>) -> io::Result<()> {
        let earlier = self.task.committed.take();
        let head = self.read_head().filter(|head| earlier.is_some() || Some(head) != previous_head.as_ref());
        let Some((head, Repository { root, .. })) = head.zip(Repository::find(&self.directory)) else { return Ok(()) };
        self.task.original_head.get_or_insert(previous_head.clone().unwrap_or_default());
        let since = earlier.map_or(previous_head, |earlier| earlier.since);
        let diff_from =
            |from| Git::at(&root).args(["diff-tree", &Git::at(&root).resolve_tree(from)?, &head]).run_raw_diff(b"");
        // The earlier commit is missing if the worker has replaced the repository.
        let mut committed = diff_from(since.as_deref()).or_else(|_: io::Error| diff_from(None))?;
        let prefix = join_name(&to_name(&root, &self.directory).unwrap_or_default(), b"");
        committed.retain(|change| change.path.starts_with(&prefix));
        retain_commit_only(&root, &mut committed)?;
        let changes: Vec<_> = committed
            .iter()
            .map(|change| describe_committed(change.path[prefix.len()..].to_str_lossy().into(), change))
            .collect();
        let note = format!("git's HEAD has moved to {}; `revert` does not undo commits", &head[..head.len().min(12)]);
        self.task.attempt_mut().add_note(note);
        self.task.committed = (!changes.is_empty()).then_some(Committed { since, changes });
        Ok(())
    }

    /// By their times, since no snapshot holds them. Of a dependency or build directory, only its own time is read.
    fn record_ignored_changes(
        &mut self,
        after: &BTreeSet<BString>,
        watched: &Patterns,
        since: Timestamp,
    ) -> io::Result<()> {
        let before = self.snapshots.read_ignored(&self.directory)?;
        for name in before.union(after).filter(|name| !watched.matches(name.to_path_lossy())) {
            let is_generated = is_generated_directory(name);
            let entries = Subtree::new(&self.directory, name).take(if is_generated { 1 } else { usize::MAX });
            let changed = entries.filter(|(name, file)| {
                FileFingerprint::new(file).has_changed_since(system_time(since))
                    && !watched.matches(name.to_path_lossy())
            });
            let is_file: Vec<_> = changed.map(|(_, metadata)| !metadata.is_dir()).collect();
            let file_count = Some(is_file.iter().filter(|&&is_file| is_file).count()).filter(|&count| count > 0);
            let kind = match (before.contains(name), Subtree::new(&self.directory, name).next()) {
                (true, None) => ChangeKind::Deleted,
                _ if is_file.is_empty() => continue,
                (true, _) => ChangeKind::Modified,
                (false, _) => ChangeKind::Added,
            };
            let change = IgnoredChange { path: name.to_string(), kind, file_count, dropped: false };
            match self.task.ignored_changes.iter_mut().find(|earlier| earlier.path == change.path) {
                Some(earlier) if earlier.kind != ChangeKind::Added => *earlier = change,
                Some(_) => {}
                None => self.task.ignored_changes.push(change),
            }
        }
        let directory = &self.directory;
        self.task.ignored_changes.retain(|change| {
            change.kind != ChangeKind::Added || directory.join(&change.path).symlink_metadata().is_ok()
        });
        Ok(())
    }

    /// A repository that the worker created or removed has no settings of the user's to compare.
    fn record_control_files(&mut self, before: Option<BTreeMap<String, String>>) {
        let Some((before, after)) = before.zip(digest_control_files(&self.directory)) else { return };
        // A confined worker cannot write `.git/config`, so a change to it is the user's.
        let is_confined = self.task.attempt().confinement.capabilities().restricts_writes;
        let is_changed =
            |name: &&String| before.get(*name) != after.get(*name) && !(is_confined && *name == ".git/config");
        for name in before.keys().chain(after.keys()).filter(is_changed) {
            self.task.changed_control_files.entry(name.clone()).or_insert(before.get(name).cloned());
        }
        self.task.changed_control_files.retain(|name, original| original.as_ref() != after.get(name));
    }

    /// What differs from the starting state, and is in no snapshot.
    pub fn list_unrestorable(&self) -> Vec<String> {
        let is_lost = |change: &&IgnoredChange| match change.kind {
            _ if change.is_cache() => false,
            ChangeKind::Deleted => !self.directory.join(&change.path).exists(),
            _ if is_generated_directory(change.path.as_bytes()) => false,
            ChangeKind::Added => self.directory.join(&change.path).exists(),
            _ => true,
        };
        let ignored =
            self.task.ignored_changes.iter().filter(is_lost).map(|change| format!("{change}, which git ignores"));
        let head =
            self.task.original_head.as_ref().filter(|original| self.read_head().unwrap_or_default() != **original);
        let head =
            head.map(|original| format!("git's HEAD, which was at {}", original.get(..12).unwrap_or("no commit")));
        let current = digest_control_files(&self.directory).unwrap_or_default();
        let control_files =
            self.task.changed_control_files.iter().filter(|(name, original)| current.get(*name) != original.as_ref());
        ignored.chain(head).chain(control_files.map(|(name, _)| name.clone())).collect()
    }
}
