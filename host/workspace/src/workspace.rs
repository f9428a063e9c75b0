//! Where a task's worker runs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use reeve_model::{Isolation, RemoteLocation, Task, Worktree, WorktreeState};

use crate::ignore_rules::IgnoreRules;
use crate::{Repository, find_project_root};

#[derive(Clone)]
pub enum Workspace {
    /// The worker writes a private copy, and its changes reach `project` only by an apply.
    Isolated { project: PathBuf, isolation: Isolation },
    /// The worker writes the user's directory.
    InPlace { directory: PathBuf },
    /// The worker writes a git worktree in place, and its changes reach `project` only by `apply`.
    Worktree { project: PathBuf, worktree: Worktree },
    /// The worker is on another machine, where Reeve cannot see its changes.
    Remote { location: RemoteLocation },
}

/// What a sandbox must allow or forbid for a workspace. Where the lists overlap, the stricter applies.
#[derive(Clone, Default)]
pub struct WorkspacePaths {
    /// The task's directory, as this machine sees it outside the sandbox.
    pub directory: PathBuf,
    pub writable: Vec<PathBuf>,
    pub read_only: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    /// Read-only directories that must be at exactly these paths, although those may lead through links.
    pub borrowed: Vec<PathBuf>,
    pub view: Option<ProjectView>,
    /// The files that the task has changed in a private workspace. No rule makes them read-only, so that the worker can
    /// correct a violation.
    pub(crate) changed: BTreeSet<PathBuf>,
}

impl WorkspacePaths {
    pub fn new(directory: PathBuf) -> Self {
        Self { directory, ..Self::default() }
    }

    pub fn has_changed_file_in(&self, path: &Path) -> bool {
        self.changed.range(path.to_owned()..).next().is_some_and(|changed| changed.starts_with(path))
    }
}

/// A copy that is to appear in the place of the project.
#[derive(Clone)]
pub struct ProjectView {
    pub root: PathBuf,
    pub files: PathBuf,
    pub work_directory: PathBuf,
    /// The paths of the copy at which the project's ignored files show through.
    pub(crate) shown: Vec<PathBuf>,
}

impl ProjectView {
    /// For a path of the copy.
    pub fn needs_overlay(&self, path: &Path) -> bool {
        self.shown.iter().any(|shown| reeve_model::overlap(shown, path)) && path.is_dir()
    }
}

impl Workspace {
    /// The workspace of the task's current attempt.
    pub fn for_task(task: &Task) -> Self {
        match &task.attempt().remote {
            Some(location) => Self::Remote { location: location.clone() },
            None => Self::for_local_attempts(task),
        }
    }

    /// The workspace of those attempts that ran on this machine.
    pub fn for_local_attempts(task: &Task) -> Self {
        let project = task.spec().workspace.clone();
        match (task.isolation.clone(), task.worktree.clone()) {
            (Some(isolation), _) => Self::Isolated { project, isolation },
            (None, Some(worktree)) => Self::Worktree { project, worktree },
            (None, None) => Self::InPlace { directory: project },
        }
    }

    pub fn is_remote(&self) -> bool {
        matches!(&self, Self::Remote { .. })
    }

    /// The path that an attempt leases. A relative one overlaps no directory of the user's.
    pub fn lease_path(&self) -> PathBuf {
        match self {
            Self::Isolated { isolation, .. } if isolation.is_held => isolation.get_copy_directory(),
            // Such tasks wait for each other, so that each starts from the result of the one before.
            Self::Isolated { project, .. } => format!("isolated/{}", project.display()).into(),
            Self::InPlace { directory } => directory.into(),
            Self::Worktree { worktree, .. } => worktree.directory.clone(),
            Self::Remote { location: RemoteLocation { server, cwd } } => format!("remote/{server}/{cwd}").into(),
        }
    }

    /// The directory that has the task's changes now, if any does.
    pub fn find_changed_directory(&self) -> Option<PathBuf> {
        match self {
            Self::Isolated { isolation, .. }
                if isolation.is_held && isolation.is_open && isolation.has_pending_files =>
            {
                Some(isolation.get_copy_directory())
            }
            Self::Isolated { project, isolation } => isolation.is_applied.then(|| project.clone()),
            Self::InPlace { directory } => Some(directory.clone()),
            Self::Worktree { project, worktree } => match worktree.state {
                WorktreeState::Open => Some(worktree.directory.clone()),
                WorktreeState::Applied => Some(project.clone()),
                WorktreeState::Planned | WorktreeState::Discarded => None,
            },
            Self::Remote { .. } => None,
        }
    }

    /// The root of a git worktree that Reeve created, while it is on disk.
    pub fn find_own_worktree(&self) -> Option<&Path> {
        let Self::Worktree { worktree, .. } = self else { return None };
        worktree.own_root.as_deref().filter(|root| root.exists())
    }

    /// For a worker that runs in place. It reads the repository's layout, so it blocks. With `allows_edits`, the worker
    /// can write its directory and commit.
    pub fn list_sandbox_paths(&self, allows_edits: bool) -> WorkspacePaths {
        let (directory, is_own_worktree) = match self {
            Self::InPlace { directory } => (directory, false),
            Self::Worktree { worktree, .. } => (&worktree.directory, worktree.own_root.is_some()),
            Self::Isolated { .. } | Self::Remote { .. } => return WorkspacePaths::default(),
        };
        let mut paths = WorkspacePaths::new(directory.clone());
        if allows_edits { &mut paths.writable } else { &mut paths.read_only }.push(directory.into());
        let Some(repository) = Repository::find(directory).filter(|repository| repository.is_verified) else {
            return paths;
        };
        // Reeve's worktrees are in its hidden home, and the directory may be only a part of one.
        if is_own_worktree && repository.root != *directory {
            paths.read_only.push(repository.root.clone());
        }
        if allows_edits {
            // In Reeve's worktree, the worker can commit only on the detached HEAD.
            let shared = if is_own_worktree { repository.common.join("objects") } else { repository.common.clone() };
            paths.writable.extend([repository.own.clone(), shared]);
            paths.read_only.extend(repository.list_control_paths());
        }
        paths
    }
}

/// The directory of which a private workspace is a copy. It is the project's root, unless git ignores `directory`.
pub fn find_copy_root(directory: &Path, home: Option<&Path>) -> PathBuf {
    let root = find_project_root(directory, home);
    let is_covered = |repository: Repository| IgnoreRules::inherit(&repository, directory).is_some();
    if root == directory || Repository::open_root(&root).is_some_and(is_covered) { root } else { directory.into() }
}
