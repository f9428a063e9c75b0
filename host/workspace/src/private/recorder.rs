//! Records in a task what has changed in its private workspace: files, ignored paths and commits.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::path::Path;

use bstr::{BString, ByteSlice};
use reeve_model::text::list_first;
use reeve_model::{ChangeSource, Committed, Isolation, SnapshotRange, Task, system_time};
use reeve_platform::FileFingerprint;

use super::workspace::{PrivateWorkspace, ScanResult};
use crate::listing::{list_parents, to_path};
use crate::patterns::select_names;
use crate::ranges::add_range;
use crate::snapshot::ConflictRule;
use crate::{Patterns, SnapshotStore};

pub const MAX_NAMES_IN_NOTE: usize = 20;

pub struct ChangeRecorder<'a> {
    pub snapshots: &'a SnapshotStore,
    pub task: &'a mut Task,
    pub workspace: &'a mut PrivateWorkspace,
}

impl ChangeRecorder<'_> {
    /// With `has_run` unset, no process of the task has run since the last step.
    pub fn record_step(
        &mut self,
        source: ChangeSource,
        protected_patterns: &[String],
        has_run: bool,
    ) -> io::Result<()> {
        // A service can die after it has given up the copy, and before it has stored that.
        self.isolation().is_open &= self.workspace.has_copy();
        let Some(before) = self.task.last_snapshot.clone().filter(|_| self.isolation().is_open) else { return Ok(()) };
        let scan = self.workspace.scan(source)?;
        let mut range = SnapshotRange::new(before, self.workspace.capture(self.snapshots)?);
        match source {
            ChangeSource::Setup if !self.isolation().has_pending_work() => {
                if range.before != range.after {
                    self.isolation().before_setup.get_or_insert(range.before);
                }
                self.task.last_snapshot = Some(range.after);
                let range_count = self.task.list_ranges().len();
                self.isolation().settled_range_count = range_count;
                return Ok(());
            }
            ChangeSource::Worker => {
                let truncated = self.list_truncated_files(&scan);
                if self.workspace.is_inherited && !truncated.is_empty() {
                    (range, _) = self.restrict_range(range, |path| !truncated.contains(path))?;
                }
                self.include_setup_edits(&mut range)?;
            }
            ChangeSource::Checks | ChangeSource::Setup => {
                range = self.restrict_to_listed(range, source, protected_patterns)?
            }
        }
        self.task.last_snapshot = Some(range.after.clone());
        if range.before != range.after || source == ChangeSource::Worker && has_run {
            self.record_private_modes(&mut range, &scan);
            self.add_range(range)?;
        }
        if source == ChangeSource::Worker {
            self.task.ignored_changes = self.workspace.summarise_ignored_changes();
            self.note_created_repositories();
            self.record_commits(scan.undone)?;
        }
        Ok(())
    }

    /// The project lacks what the setup wrote. So a file that the worker then changes counts from the project's version.
    fn include_setup_edits(&mut self, range: &mut SnapshotRange) -> io::Result<()> {
        let Some(original) = self.isolation().before_setup.clone() else { return Ok(()) };
        let list_paths = |ranges: &[SnapshotRange]| self.snapshots.load_change_set(ranges).map(|changes| changes.files);
        let (changed, earlier) =
            (list_paths(std::slice::from_ref(range))?, list_paths(&self.task.list_pending_ranges())?);
        let is_first_change = |path: &str| {
            changed.contains_key(path.as_bytes().as_bstr()) && !earlier.contains_key(path.as_bytes().as_bstr())
        };
        range.before =
            self.snapshots.filter_range(&SnapshotRange::new(range.before.clone(), original), is_first_change)?.after;
        Ok(())
    }

    /// Copies are not synced, so a power cut can leave some empty. No process of the task has written those.
    fn list_truncated_files(&mut self, scan: &ScanResult) -> HashSet<String> {
        let (copied_at, layout) = (system_time(self.isolation().copied_at.unwrap_or(0)), &self.workspace.layout);
        let is_truncated = |name: &&BString| {
            let metadata = to_path(&layout.files, name).symlink_metadata();
            metadata.is_ok_and(|file| file.len() == 0 && FileFingerprint::new(&file).is_settled(copied_at))
        };
        scan.touched.iter().filter(is_truncated).map(|name| layout.describe_name(name)).collect()
    }

    /// A formatter's edits to the worker's files join the changes. These commands run the worker's code, so their changes
    /// to protected paths count too.
    fn restrict_to_listed(
        &mut self,
        range: SnapshotRange,
        source: ChangeSource,
        protected_patterns: &[String],
    ) -> io::Result<SnapshotRange> {
        let (project, layout) = (self.workspace.layout.get_project_directory(), &self.workspace.layout);
        let protected = Patterns::new(&project, Patterns::relocate(protected_patterns, &layout.files, &layout.root))?;
        let listed = self.list_changed_paths();
        let (range, undone) = self.restrict_range(range, |path| listed.contains(path) || protected.matches(path))?;
        if !undone.is_empty() && source == ChangeSource::Checks {
            let names = list_first(undone, MAX_NAMES_IN_NOTE);
            self.task.attempt_mut().add_note(format!("the checks also changed {names}, which is not applied"));
        }
        Ok(range)
    }

    /// Undoes in the copy the changes that do not pass `filter`, and names them.
    fn restrict_range(
        &mut self,
        range: SnapshotRange,
        filter: impl Fn(&str) -> bool,
    ) -> io::Result<(SnapshotRange, Vec<String>)> {
        let restricted = self.snapshots.filter_range(&range, filter)?;
        let undone = self.write_range(SnapshotRange::new(range.after, restricted.after.clone()))?;
        Ok((restricted, undone))
    }

    /// Makes the changes of `range` in the copy, and names them.
    pub fn write_range(&mut self, range: SnapshotRange) -> io::Result<Vec<String>> {
        if range.before == range.after {
            return Ok(Vec::new());
        }
        let mut changes = self.snapshots.load_change_set(&[range])?;
        let paths: Vec<_> = changes.files.keys().cloned().collect();
        let modes = self.task.list_ranges().into_iter().flat_map(|range| range.private);
        changes.private.extend(modes.map(|(name, mode)| (name.into(), mode)));
        let plan = self.snapshots.plan_transfer(
            &self.workspace.layout.get_copy_directory(),
            changes,
            ConflictRule::Overwrite,
        )?;
        let transfer = self.snapshots.execute_transfer(&plan.writes)?;
        if let Some(path) = plan.conflicts.iter().chain(&transfer.conflicts).next() {
            return Err(io::Error::other(format!(
                "an ignored path of the project is in the place of the task's {path}"
            )));
        }
        self.workspace.rescan(paths)?;
        Ok(transfer.written)
    }

    fn record_private_modes(&self, range: &mut SnapshotRange, scan: &ScanResult) {
        for name in scan.touched.iter().flat_map(|name| list_parents(name).chain([&name[..]])) {
            let entry = self.workspace.layout.to_task_name(name).zip(scan.private.get(name.as_bstr()));
            range.private.extend(entry.map(|(name, &mode)| (name.to_str_lossy().into(), mode)));
        }
    }

    fn add_range(&mut self, range: SnapshotRange) -> io::Result<()> {
        add_range(self.snapshots, self.task, range)?;
        let pending = self.task.list_pending_ranges();
        let is_unchanged = match pending == self.task.list_ranges() {
            true => self.task.changes.is_empty(),
            false => self.snapshots.list_changes(&pending)?.is_empty(),
        };
        self.isolation().has_pending_files = !is_unchanged;
        Ok(())
    }

    /// A git directory has settings and hooks that would run for the user, so it is never applied.
    fn note_created_repositories(&mut self) {
        let kept = to_path(&self.workspace.state.changes.directory, &self.workspace.layout.subdirectory);
        let created = self
            .task
            .ignored_changes
            .iter()
            .map(|change| &change.path)
            .filter(|path| Path::new(path).ends_with(".git"));
        let describe = |path: &String| {
            format!(
                "the worker created the git repository {path}, which is not applied. To get its commits, run `git init` \
                 there, and `git fetch` from {}",
                kept.join(path).display()
            )
        };
        for note in
            created.filter(|path| kept.join(path).is_dir()).map(describe).take(MAX_NAMES_IN_NOTE).collect::<Vec<_>>()
        {
            self.task.attempt_mut().add_note(note);
        }
    }

    fn record_commits(&mut self, mut dropped: Vec<String>) -> io::Result<()> {
        let listed = self.list_changed_paths();
        let mut review =
            self.workspace.state.repositories.review_commits(&self.workspace.layout, |path| listed.contains(path))?;
        let settled_count = self.isolation().settled_commit_count;
        self.task.commits.truncate(settled_count);
        self.task.commits.append(&mut review.commits);
        self.workspace.state.has_stash = review.has_stash;
        self.isolation().has_pending_refs = review.has_moved_refs;
        let changes = review.commit_only_changes;
        self.task.committed = (!changes.is_empty()).then_some(Committed { since: None, changes });
        dropped.append(&mut review.dropped);
        if !dropped.is_empty() {
            let names = list_first(dropped, MAX_NAMES_IN_NOTE);
            self.task.attempt_mut().add_note(format!("your repository does not get this from the worker: {names}"));
        }
        Ok(())
    }

    pub fn list_changed_paths(&self) -> HashSet<String> {
        self.task.changes.iter().flat_map(|change| change.old_path.iter().chain([&change.path])).cloned().collect()
    }

    /// Makes the ignored changes at the relative `paths` ordinary ones. See [`select_names`].
    pub fn include_ignored_changes(&mut self, paths: &[String]) -> io::Result<()> {
        let [written, deleted] = self.workspace.list_includable_files()?;
        let selected = select_names(paths, &(&written | &deleted))?;
        let [written, deleted] = [&written & &selected, &deleted & &selected];
        let Some(last) = self.task.last_snapshot.clone().filter(|_| !selected.is_empty()) else { return Ok(()) };
        let (copied_at, layout) = (system_time(self.isolation().copied_at.unwrap_or(0)), &self.workspace.layout);
        let (project, kept) =
            (layout.get_project_directory(), to_path(&self.workspace.state.changes.directory, &layout.subdirectory));
        // The worker started from the project's version, unless the user has changed it since. Then it is a conflict.
        let is_original = |name: &&BString| {
            to_path(&project, name)
                .symlink_metadata()
                .is_ok_and(|file| !FileFingerprint::new(&file).has_changed_since(copied_at))
        };
        let originals: BTreeSet<_> = written.iter().chain(&deleted).filter(is_original).cloned().collect();
        std::fs::create_dir_all(&kept)?;
        let mut range = SnapshotRange::new(
            self.snapshots.extend_snapshot(&last, &project, &originals)?,
            self.snapshots.extend_snapshot(&last, &kept, &written)?,
        );
        for name in written.iter().flat_map(|name| list_parents(name).chain([&name[..]])) {
            let mode = reeve_platform::get_private_mode(&to_path(&kept, name).symlink_metadata()?);
            range.private.extend(mode.map(|mode| (name.to_str_lossy().into(), mode)));
        }
        self.task.last_snapshot = Some(range.after.clone());
        // By name where the path selected by name, since the pattern is matched again at each later step.
        let to_pattern = |path: &String| match selected.iter().any(|name| name.to_path_lossy().starts_with(path)) {
            true => Patterns::escape(path),
            false => path.clone(),
        };
        self.isolation().include.extend(paths.iter().map(to_pattern));
        self.add_range(range)
    }

    fn isolation(&mut self) -> &mut Isolation {
        self.task.isolation.as_mut().expect("the task is isolated")
    }
}
