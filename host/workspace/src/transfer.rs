//! A task's apply and revert. Each is planned, stored with the task, and then executed, so that a service that dies in
//! between leaves the next one enough to finish it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};
use reeve_model::text::list_first;
use reeve_model::{FileWrite, RefUpdate, RevertExtent, Task, Transfer, TransferKind, WorktreeState, WriteSet};

use crate::ecosystems::describe_install_commands;
use crate::git::{self, Git};
use crate::patterns::select_names;
use crate::ref_updates::{import_ref, revert_ref};
use crate::refs::shorten_ref;
use crate::snapshot::{ChangeSet, ConflictRule, TransferPlan};
use crate::{ChangeTracker, Workspace, worktree};

/// Each `plan_*` method returns what it leaves alone. If there is anything to do, it sets the task's `journal.planned`.
pub struct TaskTransfer<'a>(pub &'a mut ChangeTracker);

impl TaskTransfer<'_> {
    /// With no pending work, it undoes the reverts in the project. Plans nothing if any file conflicts. With `tolerates_lost_commits`, commits that cannot be imported are no error.
    pub fn plan_apply(&mut self, tolerates_lost_commits: bool) -> io::Result<Transfer> {
        let (task, project) = (&self.0.task, self.0.task.spec().workspace.clone());
        let is_pending = task
            .isolation
            .as_ref()
            .is_some_and(|isolation| isolation.has_pending_work() || isolation.is_open && !isolation.is_applied);
        if !is_pending && task.journal.list_reverts().any(|entry| entry.directory == project) {
            return self.plan_undo(&project);
        }
        let changes = self.0.snapshots.load_change_set(&task.list_pending_ranges())?;
        let applied = ChangeSet::from_journal(list_entries(task, &project))?;
        let pending_paths = changes.files.keys().cloned().collect();

        let TransferPlan { mut writes, conflicts } =
            self.0.snapshots.plan_transfer(&project, changes, ConflictRule::Merge)?;
        if !conflicts.is_empty() {
            return Ok(Transfer { conflicts, ..Transfer::default() });
        }
        let mut notes = Vec::new();
        match self.0.as_isolated().map(|mut tracker| tracker.prepare_import(pending_paths, &applied)) {
            Some(Ok((updates, import_notes))) => (writes.refs, notes) = (updates, import_notes),
            Some(Err(error)) if tolerates_lost_commits => {
                notes.push(format!("the worker's commits were not imported: {error}"))
            }
            Some(Err(error)) => {
                let advice = "`reeve apply --force` applies the files without them";
                return Err(io::Error::other(format!("the worker's commits cannot be imported ({error}); {advice}")));
            }
            None => {}
        }
        notes.extend(describe_discarded_work(&writes));
        notes.extend(describe_install_commands(&self.0.task.changes).filter(|_| !writes.files.is_empty()));
        self.0.task.journal.planned = Some(writes);
        Ok(Transfer { notes, ..Transfer::default() })
    }

    /// Restores each changed file that is the task's alone. With `paths`, it restores those instead,
    /// whoever has changed them.
    pub fn plan_revert(&mut self, directory: &Path, paths: &[String]) -> io::Result<Transfer> {
        let task = &self.0.task;
        let is_journalled = task.journal.has_apply() && directory == task.spec().workspace;
        let (changes, mut refs) = if is_journalled {
            (ChangeSet::from_journal(list_entries(task, directory))?, reverse_refs(list_entries(task, directory)))
        } else {
            (self.0.snapshots.load_change_set(&task.list_pending_ranges())?, Vec::new())
        };
        let (mut changes, mut rule, mut is_whole) = (changes.reverse(), ConflictRule::Skip, true);
        if !paths.is_empty() {
            // A file that has been reverted already is no mistake.
            let listed = task.changes.iter().flat_map(|change| change.old_path.iter().chain([&change.path]));
            let names = listed.map(|path| BString::from(&**path)).chain(changes.files.keys().cloned()).collect();
            let (selected, file_count) = (select_names(paths, &names)?, changes.files.len());
            changes.files.retain(|path, _| selected.contains(path));
            (rule, is_whole) = (ConflictRule::Overwrite, changes.files.len() == file_count);
            refs.retain(|_| is_whole);
        }
        let TransferPlan { writes, conflicts } = self.0.snapshots.plan_transfer(directory, changes, rule)?;
        let kind =
            if is_whole && conflicts.is_empty() { TransferKind::FullRevert } else { TransferKind::PartialRevert };
        self.0.task.journal.planned = Some(WriteSet { kind, refs, ..writes }).filter(|writes| !writes.is_empty());
        let not_restored = if is_whole { self.list_unrestorable(directory) } else { Vec::new() };
        Ok(Transfer { conflicts, not_restored, ..Transfer::default() })
    }

    /// What a revert of the files in `directory` leaves of the task's work.
    fn list_unrestorable(&mut self, directory: &Path) -> Vec<String> {
        match &self.0.task.isolation {
            Some(isolation) if directory == isolation.get_copy_directory() => {
                let remains = [
                    (isolation.has_pending_refs, "the commits in the workspace"),
                    (isolation.is_applied, "what was applied earlier; revert the task once more"),
                ];
                remains.into_iter().filter(|(does_remain, _)| *does_remain).map(|(_, what)| what.into()).collect()
            }
            None if directory == self.0.task.directory() => self.0.as_in_place().list_unrestorable(),
            _ => Vec::new(),
        }
    }

    /// Brings back what the latest reverts have overwritten. Plans nothing if any file conflicts.
    pub fn plan_undo(&mut self, directory: &Path) -> io::Result<Transfer> {
        let reverts = || self.0.task.journal.list_reverts().filter(|entry| entry.directory == directory);
        let (changes, refs) = (ChangeSet::from_journal(reverts())?.reverse(), reverse_refs(reverts()));
        let TransferPlan { writes, conflicts } =
            self.0.snapshots.plan_transfer(directory, changes, ConflictRule::Merge)?;
        self.0.task.journal.planned =
            conflicts.is_empty().then_some(WriteSet { kind: TransferKind::UndoRevert, refs, ..writes });
        Ok(Transfer { conflicts, ..Transfer::default() })
    }

    /// Writes what has been planned, and records that in the task. It is safe to repeat after an interruption.
    pub fn execute(&mut self) -> io::Result<Transfer> {
        let Some(mut writes) = self.0.task.journal.planned.take() else { return Ok(Transfer::default()) };
        let mut transfer = self.0.snapshots.execute_transfer(&writes)?;
        if transfer.conflicts.is_empty() {
            writes.refs = self.update_refs(&writes, &mut transfer);
            self.record_entry(writes);
        }
        Ok(transfer)
    }

    /// Returns the updates that were made.
    fn update_refs(&self, writes: &WriteSet, transfer: &mut Transfer) -> Vec<RefUpdate> {
        let (task, mut done) = (&self.0.task, Vec::new());
        for update in &writes.refs {
            let describe = |update: &RefUpdate| match update.repository.strip_prefix(&task.spec().workspace) {
                Ok(inner) if !inner.as_os_str().is_empty() => {
                    format!("{} in {}", shorten_ref(&update.name), inner.display())
                }
                _ => shorten_ref(&update.name).to_owned(),
            };
            if writes.kind.is_revert() {
                match revert_ref(update) {
                    Ok(()) => {
                        let verb = if update.new.is_some() { "moved back" } else { "deleted" };
                        transfer.notes.push(format!("{} was {verb}", describe(update)));
                        done.push(update.clone());
                    }
                    Err(error) => transfer.not_restored.push(format!("{}, because {error}", describe(update))),
                }
                continue;
            }
            match import_ref(update, &task.id) {
                Ok(imported) => {
                    let id = imported.new.as_deref().and_then(|id| id.get(..12)).unwrap_or_default();
                    let verb = if imported.is_head { "fast-forwarded to" } else { "created at" };
                    transfer.notes.push(format!("{} was {verb} {id}", describe(&imported)));
                    done.push(imported);
                }
                Err(error) => transfer.notes.push(format!("{} was not imported: {error}", describe(update))),
            }
        }
        done
    }

    fn record_entry(&mut self, writes: WriteSet) {
        let (task, kind) = (&mut self.0.task, writes.kind);
        let reverted = match kind {
            TransferKind::FullRevert => Some(RevertExtent::Full),
            TransferKind::PartialRevert => Some(RevertExtent::Partial),
            TransferKind::Apply | TransferKind::UndoRevert => None,
        };
        task.attempt_mut().reverted = reverted;
        task.journal.entries.push(writes);
        if kind == TransferKind::UndoRevert {
            task.journal.undone_count = task.journal.entries.len();
        }
        let (range_count, commit_count) = (task.list_ranges().len(), task.commits.len());
        if let Some(isolation) = task.isolation.as_mut().filter(|_| kind == TransferKind::Apply) {
            (isolation.settled_range_count, isolation.settled_commit_count) = (range_count, commit_count);
            isolation.has_imported_refs = isolation.has_pending_refs;
            (isolation.has_pending_files, isolation.has_pending_refs, isolation.is_applied) = (false, false, true);
            task.committed = None;
        }
        if let Some(worktree) = &mut task.worktree {
            if kind == TransferKind::Apply {
                (worktree.state, task.tracking) = (WorktreeState::Applied, None);
            }
            worktree.reverted = worktree.state == WorktreeState::Applied && kind == TransferKind::FullRevert;
        }
    }

    /// Frees what an applied or discarded task no longer needs. Returns a directory that stays, because it has edits
    /// outside the task's directory.
    pub fn close_workspace(&mut self, is_discard: bool) -> io::Result<Option<PathBuf>> {
        if let Some(mut tracker) = self.0.as_isolated() {
            if is_discard { tracker.delete() } else { tracker.close() }?;
        }
        let task = &self.0.task;
        let workspace = Workspace::for_local_attempts(task);
        match (&workspace, workspace.find_own_worktree()) {
            (Workspace::Isolated { isolation, .. }, _)
                if isolation.is_open && isolation.is_applied && !isolation.has_pending_work() =>
            {
                Ok(Some(isolation.storage.join(reeve_model::Isolation::FILES)))
            }
            (Workspace::Worktree { project, worktree }, Some(root)) if worktree.state != WorktreeState::Open => {
                let ready_at = worktree.ready_at.unwrap_or(0);
                if !is_discard
                    && worktree::is_edited_outside(project, root, &worktree.directory, ready_at).unwrap_or(true)
                {
                    return Ok(Some(root.into()));
                }
                self.0.snapshots.delete_index(&worktree.directory);
                worktree::unregister(root)?;
                self.0.pool.trash.add(root).map(|()| None)
            }
            _ => Ok(None),
        }
    }
}

/// Names the files whose only copy of the user's uncommitted work `writes` replaces: untracked ones that are deleted, and
/// edited ones that go back to what git has. A worker's `git clean`, `reset --hard` or `stash` does that.
fn describe_discarded_work(writes: &WriteSet) -> Option<String> {
    let replaced: Vec<_> = writes.files.iter().filter(|write| write.before.is_some()).collect();
    replaced.first()?;
    let git = Git::at(&writes.directory).args(["--literal-pathspecs", "ls-files", "-z", "--stage"]);
    let output = git.limit_to_paths(replaced.iter().map(|write| write.path.as_bytes())).run().ok()?;
    // `MODE ID STAGE\tPATH`
    let entries = git::split_fields(&output).filter_map(|entry| entry.to_str().ok()?.split_once('\t'));
    let staged: HashMap<_, _> = entries.filter_map(|(header, path)| Some((path, header.split(' ').nth(1)?))).collect();
    let moved: HashSet<_> = writes.files.iter().filter_map(|write| Some(&write.after.as_ref()?.id)).collect();
    let is_discarded = |write: &&FileWrite| {
        let (before, staged) = (write.before.as_ref().map(|file| &file.id), staged.get(&*write.path).copied());
        staged == write.after.as_ref().map(|file| &*file.id) && !before.is_some_and(|id| moved.contains(id))
    };
    let names = list_first(replaced.into_iter().filter(is_discarded).map(|write| &write.path), 20);
    (!names.is_empty())
        .then(|| format!("the task removed your uncommitted work in {names}; `reeve revert` brings it back"))
}

fn list_entries<'a>(task: &'a Task, directory: &'a Path) -> impl Iterator<Item = &'a WriteSet> {
    task.journal.entries.iter().filter(move |entry| entry.directory == directory)
}

/// The updates that undo the net effect of `entries` on refs.
fn reverse_refs<'a>(entries: impl Iterator<Item = &'a WriteSet>) -> Vec<RefUpdate> {
    let mut net = BTreeMap::<_, RefUpdate>::new();
    for update in entries.flat_map(|entry| &entry.refs) {
        let key = (&update.repository, &update.name);
        match net.get_mut(&key).filter(|earlier| earlier.new == update.old) {
            Some(earlier) => earlier.new.clone_from(&update.new),
            None => drop(net.insert(key, update.clone())),
        }
    }
    net.into_values().filter(|update| update.old != update.new).map(RefUpdate::reverse).collect()
}
