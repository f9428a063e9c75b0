//! Takes a task's private workspace through its life: opened, sealed for each step, and closed.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use bstr::{BString, ByteSlice};
use reeve_model::text::list_first;
use reeve_model::{ChangeSource, Isolation, RefUpdate, SnapshotRange, Task, TrackingState};
use reeve_platform::now;

use super::contents::{MAX_COPIED_BYTES, ProjectContents};
use super::import::TaskFiles;
use super::layout::Layout;
use super::pool::WorkspacePool;
use super::recorder::{ChangeRecorder, MAX_NAMES_IN_NOTE};
use super::repositories::RepositorySet;
use super::workspace::{PrivateWorkspace, WorkspaceOptions};
use crate::listing::join_name;
use crate::snapshot::ChangeSet;
use crate::{Patterns, SnapshotStore, WorkspacePaths};

pub struct IsolatedTracker<'a> {
    snapshots: &'a SnapshotStore,
    pool: &'a WorkspacePool,
    task: &'a mut Task,
    workspace: &'a mut PrivateWorkspace,
}

impl<'a> IsolatedTracker<'a> {
    /// None unless the task is isolated. `workspace` is loaded if it is empty.
    pub(crate) fn new(
        snapshots: &'a SnapshotStore,
        pool: &'a Arc<WorkspacePool>,
        task: &'a mut Task,
        workspace: &'a mut Option<PrivateWorkspace>,
    ) -> Option<Self> {
        let isolation = task.isolation.as_ref()?;
        let load = || PrivateWorkspace::load(Layout::new(isolation, &task.spec().workspace), pool.clone());
        let workspace = workspace.get_or_insert_with(load);
        Some(Self { snapshots, pool, task, workspace })
    }

    /// Gives the task a copy of the project, with its pending work if it has any.
    pub fn open(&mut self, options: WorkspaceOptions) -> io::Result<()> {
        self.refresh()?;
        if !self.isolation().is_held || !self.isolation().is_open {
            self.release_copy()?;
        }
        self.workspace.set_options(options);
        let contents = if self.isolation().is_open { self.workspace.update_copy(false)? } else { self.create_copy()? };
        self.workspace.lend_objects(&contents)?;
        self.task.last_snapshot = Some(self.workspace.capture(self.snapshots)?);
        self.isolation().is_open = true;
        self.note_omitted(&contents);
        Ok(())
    }

    fn create_copy(&mut self) -> io::Result<ProjectContents> {
        let contents = self.workspace.create_copy()?;
        let has_pending_work = self.isolation().has_pending_work();
        if let Some(last) = self.task.last_snapshot.clone().filter(|_| has_pending_work) {
            let current = self.workspace.capture(self.snapshots)?;
            self.workspace.state.repositories.unpark(&self.workspace.layout)?;
            self.recorder().write_range(SnapshotRange::new(current, last))?;
            return self.workspace.update_copy(false);
        }
        self.isolation().before_setup = None;
        RepositorySet::delete_parked(&self.workspace.layout, self.pool)?;
        self.workspace.state.repositories = RepositorySet::create(&self.workspace.layout, &contents.repositories)?;
        let range_count = self.task.list_ranges().len();
        (self.isolation().copied_at, self.isolation().settled_range_count) = (Some(now()), range_count);
        Ok(contents)
    }

    /// Before a further step: the ignored files become the project's again.
    pub fn reset_ignored_files(&mut self) -> io::Result<()> {
        let contents = self.workspace.update_copy(false)?;
        self.note_omitted(&contents);
        Ok(())
    }

    fn note_omitted(&mut self, contents: &ProjectContents) {
        if !contents.omitted.is_empty() {
            let names = list_first(
                contents.omitted.iter().map(|name| self.workspace.layout.describe_name(name)),
                MAX_NAMES_IN_NOTE,
            );
            let limit = MAX_COPIED_BYTES >> 30;
            self.task.attempt_mut().add_note(format!(
                "the workspace lacks {names}: ignored files have to be copied here, and at most {limit} GiB are. Use \
                 `setup` to build them, or run the task with --in-place"
            ));
        }
    }

    /// Whether the setup has yet to run, or some of its output has since been changed.
    pub fn needs_setup(&self) -> bool {
        !self.workspace.state.is_set_up
    }

    pub fn mark_set_up(&mut self) {
        self.workspace.state.is_set_up = true;
    }

    /// The ignored paths that the user has changed under the last step. Later steps get a copy of them.
    pub fn freeze_changed_paths(&mut self) -> Vec<String> {
        self.workspace.freeze_changed_paths()
    }

    pub(crate) fn start(&mut self) -> io::Result<()> {
        self.workspace.save()
    }

    pub(crate) fn seal(&mut self, source: ChangeSource, allows_edits: bool) -> io::Result<WorkspacePaths> {
        self.workspace.seal(source)?;
        let paths = self.workspace.list_sandbox_paths(allows_edits)?;
        Ok(WorkspacePaths {
            changed: self.recorder().list_changed_paths().iter().map(|path| paths.directory.join(path)).collect(),
            ..paths
        })
    }

    pub(crate) fn finish(&mut self, state: &TrackingState) -> io::Result<()> {
        self.recorder().record_step(state.source, &state.watched_patterns, true)
    }

    /// Adds what has been changed while no step ran: the user's edits of a held copy.
    pub(crate) fn refresh(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.isolation().has_imported_refs) {
            self.workspace.state.repositories.advance_base(&self.workspace.layout)?;
        }
        if let Some(state) = self.task.tracking.take() {
            self.finish(&state)?;
        }
        if self.isolation().is_open && !self.workspace.is_exact {
            self.recorder().record_step(ChangeSource::Worker, &[], false)
        } else {
            Ok(())
        }
    }

    /// Makes the ignored changes at the relative `paths` ordinary ones.
    pub fn include_ignored_changes(&mut self, paths: &[String]) -> io::Result<()> {
        self.recorder().include_ignored_changes(paths)
    }

    /// For an apply of the files `pending`, after the project has had `applied`.
    pub(crate) fn prepare_import(
        &mut self,
        pending: BTreeSet<BString>,
        applied: &ChangeSet,
    ) -> io::Result<(Vec<RefUpdate>, Vec<String>)> {
        if !self.isolation().has_pending_refs {
            return Ok(Default::default());
        }
        let layout = &self.workspace.layout;
        let applied = applied.list_intact_files(&layout.get_project_directory())?;
        let files = TaskFiles { pending, applied };
        self.workspace.state.repositories.prepare_import(layout, &self.task.id, &files)
    }

    /// Deletes all of the task's work that no snapshot holds.
    pub(crate) fn delete(&mut self) -> io::Result<()> {
        // A copy that can be scanned is of use to the pool.
        if self.isolation().is_open && self.workspace.has_copy() {
            let _ = self.workspace.scan(ChangeSource::Checks);
        }
        self.release_copy()?;
        self.workspace.delete()
    }

    /// Frees all that the task no longer needs. A held copy stays until its work has been applied.
    pub fn close(&mut self) -> io::Result<()> {
        if self.isolation().is_discarded {
            return self.delete();
        }
        self.refresh()?;
        let isolation = self.isolation().clone();
        if !isolation.has_pending_files && !isolation.include.is_empty() {
            let included = Patterns::new(&self.workspace.layout.get_project_directory(), &isolation.include)?;
            let applied = self
                .workspace
                .list_includable_files()?
                .into_iter()
                .flatten()
                .filter(|name| included.matches(name.to_path_lossy()));
            let names = applied.map(|name| join_name(&self.workspace.layout.subdirectory, &name)).collect();
            self.workspace.state.changes.remove_files(&names)?;
            self.task.ignored_changes = self.workspace.summarise_ignored_changes();
        }
        let is_applied = isolation.is_applied && !isolation.has_pending_work();
        if isolation.is_held
            && isolation.is_open
            && (!is_applied || self.workspace.state.has_outside_edits || self.workspace.state.has_stash)
        {
            return self.workspace.hold();
        }
        self.release_copy()?;
        if self.workspace.state.changes.drop_large_directories(&self.pool.trash)? {
            self.task.ignored_changes = self.workspace.summarise_ignored_changes();
        }
        if isolation.has_pending_work() || self.task.ignored_changes.iter().any(|change| !change.is_cache()) {
            self.workspace.store_work(isolation.has_pending_work())
        } else {
            self.workspace.delete()
        }
    }

    fn release_copy(&mut self) -> io::Result<()> {
        let is_trusted = !self.isolation().is_held;
        self.isolation().is_open = false;
        self.workspace.release_copy(is_trusted)
    }

    fn recorder(&mut self) -> ChangeRecorder<'_> {
        ChangeRecorder { snapshots: self.snapshots, task: self.task, workspace: self.workspace }
    }

    fn isolation(&mut self) -> &mut Isolation {
        self.task.isolation.as_mut().expect("the task is isolated")
    }
}
