//! One task's private workspace. It knows files, and nothing of attempts.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;
use std::{fs, io};

use bstr::{BString, ByteSlice};
use reeve_model::{ChangeSource, IgnoredChange, Isolation, Snapshot};
use reeve_platform::{FileFingerprint, remove_tree, replace_file};
use serde::{Deserialize, Serialize};

use super::contents::{ContentRules, ProjectContents};
use super::copy::ProjectCopy;
use super::ignored::IgnoredChanges;
use super::inventory::{FileEntry, FileKind};
use super::layout::Layout;
use super::overlay::Overlay;
use super::pool::WorkspacePool;
use super::record::{encode_record, read_record, write_record};
use super::repositories::{LendingRules, RepositorySet};
use super::scan::ScanRules;
use super::update::{CopyUpdate, UpdateScope};
use crate::listing::{FileState, is_in_git_directory, is_within, join_name, range_inside, to_path};
use crate::subtree::Subtree;
use crate::{Patterns, ProjectView, SnapshotStore, WorkspacePaths};

/// Whether an overlay can be mounted on the first path, with an upper layer inside the second.
pub type OverlayProbe = Arc<dyn Fn(&Path, &Path) -> bool + Send + Sync>;

/// Patterns are relative to the task's directory, or absolute in the user's project.
#[derive(Default, Serialize, Deserialize)]
pub struct WorkspaceOptions {
    /// What the worker may not read.
    pub hidden: Vec<String>,
    /// What snapshots include even if git ignores it.
    pub watched: Vec<String>,
    /// The sandbox shows the copy at the project's path.
    pub is_mounted: bool,
    /// The copy starts without ignored files, and the project stays readable, for a setup command that fetches them.
    pub omits_ignored: bool,
    #[serde(skip)]
    pub probe_overlay: Option<OverlayProbe>,
}

/// Names are relative to the root of the copy.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
    options: WorkspaceOptions,
    /// The topmost paths that are ignored or hidden in the starting state.
    ignored: BTreeSet<BString>,
    overlay: Overlay,
    /// The copy has whiteouts, and may have been mounted.
    is_sealed: bool,
    /// Paths that are copied although they could show through, because the user has been changing them.
    frozen: BTreeSet<BString>,
    /// The ignored paths that the setup has removed.
    setup_deleted: BTreeSet<BString>,
    /// The setup's output is complete.
    pub is_set_up: bool,
    pub has_outside_edits: bool,
    pub has_stash: bool,
    pub changes: IgnoredChanges,
    pub repositories: RepositorySet,
}

/// What [`PrivateWorkspace::scan`] found.
pub(super) struct ScanResult {
    /// The changes to git's own files that were undone.
    pub undone: Vec<String>,
    /// The listed files that were written, relative to the root.
    pub touched: Vec<BString>,
    pub private: BTreeMap<BString, u32>,
}

pub struct PrivateWorkspace {
    pub(super) layout: Layout,
    pub(super) state: State,
    pool: Arc<WorkspacePool>,
    /// Loaded when it is first needed.
    copy: Option<ProjectCopy>,
    /// The inventory is exact: nothing has been able to write the copy since it was last scanned or updated.
    pub(super) is_exact: bool,
    /// The copy was made by another handle, so the machine may have restarted since.
    pub(super) is_inherited: bool,
    /// When the copy's ignored files were last updated from the project.
    updated_at: SystemTime,
}

impl PrivateWorkspace {
    pub(super) fn load(layout: Layout, pool: Arc<WorkspacePool>) -> Self {
        let mut state: State = read_record(&layout.storage.join("state")).unwrap_or_default();
        state.changes.directory = layout.storage.join(Isolation::IGNORED_FILES);
        Self { layout, state, pool, copy: None, is_exact: false, is_inherited: true, updated_at: SystemTime::now() }
    }

    pub(super) fn has_copy(&self) -> bool {
        self.layout.files.is_dir()
    }

    pub(super) fn set_options(&mut self, options: WorkspaceOptions) {
        self.state.options = options;
    }

    /// Makes a copy of the project as it is now, without git directories.
    pub(super) fn create_copy(&mut self) -> io::Result<ProjectContents> {
        fs::create_dir_all(&self.layout.storage)?;
        self.is_inherited = false;
        let directory = self.layout.storage.join("copy");
        let needs_scan = self.pool.acquire(&self.layout.root, &directory)?;
        let copy = self.copy.insert(ProjectCopy::open(directory)?);
        if needs_scan {
            let ignored = copy.inventory.files.iter().filter(|(_, file)| file.kind != FileKind::Listed);
            let ignored = ignored.map(|(name, _)| name.clone()).collect();
            let watched = Patterns::new(&copy.files, [""; 0])?;
            let findings = copy.scan(&ScanRules { ignored: &ignored, watched: &watched, repositories: &[] })?;
            for name in findings.special.iter().chain(&findings.written) {
                self.pool.trash.add(&to_path(&copy.files, name))?;
            }
        }
        let state = &mut self.state;
        (state.is_sealed, state.is_set_up, state.has_outside_edits) = (false, false, false);
        state.setup_deleted.clear();
        let contents = self.update_copy(true)?;
        fs::create_dir_all(self.layout.get_copy_directory())?;
        Ok(contents)
    }

    /// With `replaces_everything` unset, only the ignored files are updated. The inventory must be exact.
    pub(super) fn update_copy(&mut self, replaces_everything: bool) -> io::Result<ProjectContents> {
        self.updated_at = SystemTime::now();
        let (layout, state) = (&self.layout, &mut self.state);
        let (options, project) = (&state.options, layout.get_project_directory());
        let (hidden, watched) = (Patterns::new(&project, &options.hidden)?, Patterns::new(&project, &options.watched)?);
        let has_overlay =
            LazyCell::new(|| options.probe_overlay.as_ref().is_some_and(|probe| probe(&layout.root, &layout.storage)));
        let can_show = |name: &BString| !state.frozen.contains(name) && *has_overlay;
        let rules = ContentRules {
            hidden: &hidden,
            watched: &watched,
            omits_ignored: options.omits_ignored,
            can_show: &can_show,
        };
        let contents = ProjectContents::read(&layout.root, &rules)?;

        let scope = match replaces_everything {
            true => UpdateScope::Everything,
            false => UpdateScope::IgnoredFiles { deleted: &state.setup_deleted },
        };
        let ProjectCopy { files, inventory, .. } = load_copy(&mut self.copy, layout)?;
        let relocates = !options.is_mounted;
        CopyUpdate { project: &layout.root, files, inventory, contents: &contents, scope, hidden: &hidden, relocates }
            .run()?;

        let listed = contents
            .shown
            .iter()
            .flat_map(|name| contents.files.range(range_inside(name)).chain(contents.files.get_key_value(name)));
        let withheld = listed.map(|(name, _)| name).chain(&contents.hidden).cloned().collect();
        state.overlay = Overlay { shown: contents.shown.clone(), withheld };
        if replaces_everything {
            state.ignored.clear();
        }
        state.ignored.extend(contents.ignored.iter().chain(&contents.hidden).cloned());
        self.is_exact = true;
        Ok(contents)
    }

    pub(super) fn lend_objects(&mut self, contents: &ProjectContents) -> io::Result<()> {
        let WorkspaceOptions { hidden: hidden_patterns, is_mounted, .. } = &self.state.options;
        let rules =
            LendingRules { pool: &self.pool, hidden_patterns, hidden: &contents.hidden, is_mounted: *is_mounted };
        self.state.repositories.lend_objects(&self.layout, &rules)
    }

    pub(super) fn capture(&mut self, snapshots: &SnapshotStore) -> io::Result<Snapshot> {
        load_copy(&mut self.copy, &self.layout)?.capture(snapshots, &self.layout.subdirectory)
    }

    /// Stores what a later service needs to find the changes of processes that are about to run.
    pub(super) fn save(&mut self) -> io::Result<()> {
        load_copy(&mut self.copy, &self.layout)?.save()?;
        write_record(&self.layout.storage.join("state"), &self.state)
    }

    /// Makes the copy ready for the processes of `source`. Only a worker gets its earlier ignored changes.
    pub(super) fn seal(&mut self, source: ChangeSource) -> io::Result<()> {
        let (layout, state, is_worker) = (&self.layout, &mut self.state, source == ChangeSource::Worker);
        self.is_exact = false;
        if is_worker {
            state.changes.restore(&layout.files, &load_copy(&mut self.copy, layout)?.inventory)?;
        } else {
            state.repositories.pin_refs(layout);
        }
        if !state.overlay.shown.is_empty() {
            let deleted = state.setup_deleted.iter().chain(state.changes.deleted.iter().filter(|_| is_worker));
            let last_components = state.options.hidden.iter().filter_map(|pattern| pattern.rsplit('/').next());
            let hidden_names: Vec<_> = (last_components.filter(|name| !name.contains(['*', '?', '['])))
                .filter(|name| !["", ".", ".."].contains(name))
                .collect();
            state.overlay.seal(&layout.files, &layout.root, deleted, &hidden_names)?;
            fs::create_dir_all(load_copy(&mut self.copy, layout)?.get_work_directory())?;
            state.is_sealed = true;
        }
        write_record(&layout.storage.join("state"), state)
    }

    pub(super) fn list_sandbox_paths(&mut self, allows_edits: bool) -> io::Result<WorkspacePaths> {
        let (layout, state) = (&self.layout, &self.state);
        let mut paths = WorkspacePaths::new(layout.get_copy_directory());
        if allows_edits {
            paths.writable.push(layout.get_copy_directory());
            paths.writable.extend((!layout.subdirectory.is_empty()).then(|| layout.files.join(".git")));
        }
        if !allows_edits || !layout.subdirectory.is_empty() {
            paths.read_only.push(layout.files.clone());
        }
        for (directory, has_hidden_objects) in state.repositories.list_originals(layout) {
            if has_hidden_objects { &mut paths.hidden } else { &mut paths.read_only }.push(directory);
        }
        paths.borrowed = state.repositories.list_borrowed();
        if state.options.is_mounted {
            let shown = state.overlay.shown.iter().map(|name| to_path(&layout.files, name)).collect();
            let work_directory = load_copy(&mut self.copy, layout)?.get_work_directory();
            paths.view =
                Some(ProjectView { root: layout.root.clone(), files: layout.files.clone(), work_directory, shown });
        } else if !state.options.omits_ignored {
            // So that no check tests the wrong tree.
            paths.read_only.retain(|path| !path.starts_with(&layout.root));
            paths.hidden.push(layout.root.clone());
        }
        Ok(paths)
    }

    /// Makes the inventory exact again. The ignored files that `source` wrote are kept aside if it is the worker, join
    /// the starting state if it is the setup, and are otherwise deleted.
    pub(super) fn scan(&mut self, source: ChangeSource) -> io::Result<ScanResult> {
        let (layout, state) = (&self.layout, &mut self.state);
        let copy = load_copy(&mut self.copy, layout)?;
        let mut masked =
            if state.is_sealed { state.overlay.list_removed(&layout.files, &layout.root) } else { Vec::new() };
        let undone = state.repositories.reset(layout)?;
        let watched = Patterns::relocate(&state.options.watched, &layout.root, &layout.files);
        let watched = Patterns::new(&layout.get_copy_directory(), watched)?;
        let mut findings = copy.scan(&ScanRules {
            ignored: &state.ignored,
            watched: &watched,
            repositories: &state.repositories.list_names(),
        })?;
        masked.append(&mut findings.masked);
        masked.retain(|name| {
            state.is_sealed && is_within(&state.overlay.shown, name) && !state.overlay.withheld.contains(name)
        });
        let deleted: Vec<_> =
            masked.into_iter().filter(|name| !state.setup_deleted.contains(name)).chain(findings.missing).collect();

        match source {
            ChangeSource::Worker => {
                state.changes.record(&findings.written, deleted.iter(), [&state.ignored, &findings.ignored])
            }
            ChangeSource::Setup => state.setup_deleted.extend(deleted),
            ChangeSource::Checks => {}
        }
        state.has_outside_edits |=
            source == ChangeSource::Worker && findings.touched.iter().any(|name| layout.to_task_name(name).is_none());
        if std::mem::take(&mut state.is_sealed) || !findings.written.is_empty() {
            // The whiteouts and the positions of the files are the only other record of these changes.
            write_record(&layout.storage.join("state"), state)?;
        }
        findings.special.iter().try_for_each(|name| remove_tree(&to_path(&layout.files, name)))?;
        match source {
            ChangeSource::Worker => state.changes.take_files(&layout.files, &findings.written)?,
            ChangeSource::Checks => {
                findings.written.iter().try_for_each(|name| self.pool.trash.add(&to_path(&layout.files, name)))?
            }
            ChangeSource::Setup => {
                copy.adopt(&findings.written);
                state.ignored.extend(findings.ignored);
            }
        }
        // An installer may not notice that one of its files is missing, so it starts again.
        for top in findings.damaged.iter().filter(|_| source != ChangeSource::Setup) {
            let is_installed = |_: &BString, file: &mut FileEntry| file.kind == FileKind::Installed;
            for (name, _) in copy.inventory.files.extract_if(range_inside(top), is_installed) {
                remove_tree(&to_path(&layout.files, &name))?;
            }
            state.setup_deleted.retain(|name| name != top && !name.starts_with(&[&top[..], b"/"].concat()));
            state.is_set_up = false;
        }
        for name in findings.special.iter().chain(&findings.written) {
            copy.inventory.invalidate_parent(name);
        }
        self.is_exact = true;
        Ok(ScanResult { undone, touched: findings.touched, private: findings.private })
    }

    /// After Reeve itself has written `names` in the task's directory. They are listed files, whatever git's rules say.
    pub(super) fn rescan(&mut self, names: Vec<BString>) -> io::Result<()> {
        let inventory = &mut load_copy(&mut self.copy, &self.layout)?.inventory;
        let entry = FileEntry::new(FileKind::Listed, FileState::default());
        inventory.files.extend(names.iter().map(|name| (join_name(&self.layout.subdirectory, name), entry)));
        self.scan(ChangeSource::Checks).map(drop)
    }

    /// Finds the shown paths that the user has changed since the last update. From now on they are copied.
    pub(super) fn freeze_changed_paths(&mut self) -> Vec<String> {
        let has_changed = |name: &&BString| {
            Subtree::new(&self.layout.root, name)
                .any(|(_, file)| FileFingerprint::new(&file).has_changed_since(self.updated_at))
        };
        let changed: Vec<_> = self.state.overlay.shown.iter().filter(has_changed).cloned().collect();
        self.state.frozen.extend(changed.iter().cloned());
        changed.iter().map(|name| self.layout.describe_name(name)).collect()
    }

    pub(super) fn summarise_ignored_changes(&self) -> Vec<IgnoredChange> {
        self.state.changes.summarise(&self.layout.root, |name| self.layout.describe_name(name))
    }

    /// The ignored files that can be applied, relative to the task's directory: those written, and those deleted.
    pub(super) fn list_includable_files(&self) -> io::Result<[BTreeSet<BString>; 2]> {
        let hidden = Patterns::new(&self.layout.get_project_directory(), &self.state.options.hidden)?;
        let is_includable = |name: &&[u8]| !hidden.matches(name.to_path_lossy()) && !is_in_git_directory(name);
        let select = |names: BTreeSet<BString>| {
            names
                .iter()
                .filter_map(|name| self.layout.to_task_name(name))
                .filter(is_includable)
                .map(BString::from)
                .collect()
        };
        Ok(<[_; 2]>::from(self.state.changes.list_files(&self.layout.root)).map(select))
    }

    /// Leaves the copy for the user to open, with the worker's ignored files in it.
    pub(super) fn hold(&mut self) -> io::Result<()> {
        self.is_exact = false;
        let copy = load_copy(&mut self.copy, &self.layout)?;
        copy.save()?;
        replace_file(&self.layout.storage.join("state"), encode_record(&self.state)?)?;
        self.state.changes.restore(&self.layout.files, &copy.inventory)
    }

    /// Gives up the copy. It joins the pool if its inventory is exact, and `is_trusted` says that the user cannot have
    /// it open.
    pub(super) fn release_copy(&mut self, is_trusted: bool) -> io::Result<()> {
        let (directory, copy) = (self.layout.storage.join("copy"), self.copy.take());
        self.state.repositories.park(&self.layout)?;
        let Some(copy) = copy.filter(|_| std::mem::take(&mut self.is_exact)) else {
            return self.pool.trash.add(&directory);
        };
        self.pool.trash.add(&copy.get_work_directory())?;
        // On a full disk, the space is of more use than the copy.
        copy.save()
            .and_then(|()| self.pool.release(&self.layout.root, &directory, is_trusted))
            .or_else(|_| self.pool.trash.add(&directory))
    }

    /// For a workspace without a copy. It keeps the ignored changes, and with `keeps_git` the git directories.
    pub(super) fn store_work(&mut self, keeps_git: bool) -> io::Result<()> {
        if !keeps_git {
            self.state.repositories = RepositorySet::default();
            RepositorySet::delete_parked(&self.layout, &self.pool)?;
        }
        replace_file(&self.layout.storage.join("state"), encode_record(&self.state)?)
    }

    pub(super) fn delete(&mut self) -> io::Result<()> {
        self.state = State::default();
        self.state.changes.directory = self.layout.storage.join(Isolation::IGNORED_FILES);
        self.pool.trash.add(&self.layout.storage)
    }
}

fn load_copy<'a>(copy: &'a mut Option<ProjectCopy>, layout: &Layout) -> io::Result<&'a mut ProjectCopy> {
    match copy {
        Some(copy) => Ok(copy),
        None => Ok(copy.insert(ProjectCopy::open(layout.storage.join("copy"))?)),
    }
}
