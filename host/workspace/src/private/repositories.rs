//! The private git directories of a workspace: one for the project, and one for each submodule or nested repository.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::{fs, io};

use bstr::{BString, ByteSlice};
use cap_std::fs::Dir;
use reeve_model::{Change, Commit, RefUpdate};
use reeve_platform::remove_tree;
use serde::{Deserialize, Serialize};

use super::files::{create_parents, is_real_directory};
use super::git_directory::{PrivateRepository, is_in_operation};
use super::history::HiddenObjects;
use super::import::{CommittedWork, TaskFiles};
use super::layout::Layout;
use super::pool::WorkspacePool;
use crate::committed::{describe_committed, retain_commit_only};
use crate::git::{self, Git};
use crate::listing::{join_name, to_path};
use crate::refs::Refs;
use crate::{Patterns, Repository};

/// How the user's objects reach the worker.
pub struct LendingRules<'a> {
    pub pool: &'a WorkspacePool,
    pub hidden_patterns: &'a [String],
    /// The existing paths that match those, relative to the root.
    pub hidden: &'a BTreeSet<BString>,
    /// The copy covers the project, so the project's git directories need another path.
    pub is_mounted: bool,
}

#[derive(Default)]
pub struct CommitReview {
    pub has_moved_refs: bool,
    pub has_stash: bool,
    pub commits: Vec<Commit>,
    /// What the commits change, and the files do not show.
    pub commit_only_changes: Vec<Change>,
    /// What the worker did that is never imported.
    pub dropped: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct RepositorySet {
    repositories: Vec<PrivateRepository>,
    /// The refs from before a step that may not move them.
    pinned: Vec<Option<Refs>>,
}

impl RepositorySet {
    /// `names` are directories of the copy.
    pub fn create(layout: &Layout, names: &[BString]) -> io::Result<Self> {
        let mut repositories = Vec::new();
        for name in names {
            if let Some(user) = Repository::open_root(&to_path(&layout.root, name)) {
                let repository = repositories.push_mut(PrivateRepository::new(name.clone(), &user)?);
                repository.create(&user, &to_path(&layout.files, name).join(".git"))?;
            }
        }
        Ok(Self { repositories, pinned: Vec::new() })
    }

    pub fn list_names(&self) -> Vec<BString> {
        self.repositories.iter().map(|repository| repository.name.clone()).collect()
    }

    /// Gives each git directory the user's objects and settings.
    pub fn lend_objects(&mut self, layout: &Layout, rules: &LendingRules) -> io::Result<()> {
        let (borrowed, hidden) =
            (layout.storage.join("borrowed"), Patterns::new(&layout.get_project_directory(), rules.hidden_patterns)?);
        rules.pool.trash.add(&borrowed)?;
        fs::create_dir(&borrowed)?;
        for (index, repository) in self.repositories.iter_mut().enumerate() {
            let user = Repository::open_root(&to_path(&layout.root, &repository.name));
            let Some((user, git_directory)) = user.zip(find_in_copy(layout, repository)) else { continue };
            let mut withheld = HiddenObjects::default();
            if hidden.can_match_in(&user.root) {
                let prefix = join_name(&repository.name, b"");
                let existing: Vec<_> =
                    rules.hidden.iter().filter_map(|name| name.strip_prefix(&prefix[..])).map(BString::from).collect();
                let cache =
                    rules.pool.get_history_cache((&user.root, layout.get_project_directory(), rules.hidden_patterns));
                withheld = HiddenObjects::find(&user, &hidden, &existing, &cache)?;
            }
            (repository.lender, repository.is_filtered) =
                (borrowed.join(index.to_string()), !withheld.blobs.is_empty());
            if repository.is_filtered {
                withheld.write_filtered_objects(&user, &repository.base, &repository.lender.join("objects"))?;
            } else if rules.is_mounted {
                let directory = Dir::open_ambient_dir(&borrowed, cap_std::ambient_authority())?;
                reeve_platform::create_symlink(&directory, &user.common, index.to_string().as_ref())?;
            } else {
                repository.lender = user.common.clone();
            }
            repository.write_settings(&user, &git_directory)?;
            // Otherwise git would take each for deleted. It fails for one that the worker has removed from the index.
            if let paths @ [_, ..] = &withheld.tracked_paths[..] {
                let git = Git::for_working_tree(&git_directory.with_file_name(""))?;
                let _ = git
                    .args(["update-index", "-z", "--skip-worktree", "--stdin"])
                    .run_with_input(&git::join_fields(paths));
            }
        }
        Ok(())
    }

    /// The directories that hold the borrowed objects, by the paths that the git directories name.
    pub fn list_borrowed(&self) -> Vec<PathBuf> {
        let names =
            |repository: &PrivateRepository| ["objects", "lfs/objects"].map(|name| repository.lender.join(name));
        self.repositories.iter().flat_map(names).collect()
    }

    /// The user's git directories, each with whether it has objects that the worker may not read.
    pub fn list_originals(&self, layout: &Layout) -> Vec<(PathBuf, bool)> {
        let list_directories = |repository: &PrivateRepository| {
            let user = Repository::open_root(&to_path(&layout.root, &repository.name))?;
            Some([user.own, user.common].map(|directory| (directory, repository.is_filtered)))
        };
        self.repositories.iter().filter_map(list_directories).flatten().collect()
    }

    /// Until the next [`Self::reset`], which puts the refs back.
    pub fn pin_refs(&mut self, layout: &Layout) {
        let read_refs =
            |repository| find_in_copy(layout, repository).and_then(|directory| Refs::read(&directory, &directory).ok());
        self.pinned = self.repositories.iter().map(read_refs).collect();
    }

    /// Makes the git directories safe to use, after processes have run. Names the changes that this undoes.
    pub fn reset(&mut self, layout: &Layout) -> io::Result<Vec<String>> {
        let (mut undone, mut pinned) = (Vec::new(), std::mem::take(&mut self.pinned).into_iter());
        for repository in &mut self.repositories {
            let (pinned, name) = (pinned.next().flatten(), repository.name.clone());
            let describe = |file: &str| join_name(&name, file.as_bytes()).to_string();
            if !is_real_directory(&layout.files, &name) {
                continue;
            }
            let git_directory = to_path(&layout.files, &name).join(".git");
            let Some(user) = Repository::open_root(&to_path(&layout.root, &name)) else {
                remove_tree(&git_directory)?;
                continue;
            };
            if find_in_copy(layout, repository).is_some() {
                undone.extend(
                    repository.sanitise(&git_directory)?.iter().map(|file| format!("its change to {}", describe(file))),
                );
            }
            if !git_directory.join("HEAD").is_file() || find_in_copy(layout, repository).is_none() {
                undone.push(format!("the deletion of {}", describe(".git")));
                remove_tree(&git_directory)?;
                if !name.is_empty() {
                    continue;
                }
                repository.create(&user, &git_directory)?;
            }
            repository.write_settings(&user, &git_directory)?;
            if let Some(refs) =
                pinned.filter(|refs| Refs::read(&git_directory, &git_directory).ok().as_ref() != Some(refs))
            {
                remove_tree(&git_directory.join("refs"))?;
                fs::create_dir(git_directory.join("refs"))?;
                refs.write(&git_directory)?;
            }
        }
        Ok(undone)
    }

    /// `is_listed` tells whether a path from the task's directory is among its changes already.
    pub fn review_commits(&self, layout: &Layout, is_listed: impl Fn(&str) -> bool) -> io::Result<CommitReview> {
        let mut review = CommitReview::default();
        for repository in &self.repositories {
            let Some(git_directory) = find_in_copy(layout, repository) else { continue };
            let work = CommittedWork::read(&git_directory, &repository.base)?;
            review.dropped.extend(work.list_dropped());
            review.has_stash |= work.has_stash();
            let user = Repository::open_root(&to_path(&layout.root, &repository.name));
            if is_in_operation(&git_directory) && !user.is_some_and(|user| is_in_operation(&user.own)) {
                review.dropped.push("its unfinished merge or rebase".into());
            }
            let moved = work.list_moved();
            if moved.is_empty() {
                continue;
            }
            let commits = work.list_commits(&moved)?;
            let to_task_path = |path: &[u8]| {
                Some(layout.to_task_name(&join_name(&repository.name, path))?.to_str_lossy().into_owned())
            };
            let mut changes = work.list_changes(&commits)?;
            changes.retain(|change| to_task_path(&change.path).is_some_and(|path| !is_listed(&path)));
            retain_commit_only(&to_path(&layout.files, &repository.name), &mut changes)?;
            // A file that the user creates can show through, and be committed.
            let (mut written, deleted): (Vec<_>, Vec<_>) = changes.into_iter().partition(|change| change.new.is_some());
            retain_commit_only(&to_path(&layout.root, &repository.name), &mut written)?;
            let described = written
                .iter()
                .chain(&deleted)
                .filter_map(|change| Some(describe_committed(to_task_path(&change.path)?, change)));
            review.commit_only_changes.extend(described);
            review.commits.extend(commits);
            review.has_moved_refs = true;
        }
        review.commit_only_changes.sort_by(|a, b| a.path.cmp(&b.path));
        review.commit_only_changes.dedup_by(|a, b| a.path == b.path);
        Ok(review)
    }

    /// See [`CommittedWork::prepare_import`]. The names in `files` are relative to the task's directory.
    pub fn prepare_import(
        &self,
        layout: &Layout,
        task_id: &str,
        files: &TaskFiles,
    ) -> io::Result<(Vec<RefUpdate>, Vec<String>)> {
        let (mut updates, mut notes) = (Vec::new(), Vec::new());
        for (index, repository) in self.repositories.iter().enumerate() {
            let parked = Some(get_parked_path(layout, index)).filter(|path| path.exists());
            let Some(git_directory) = parked.or_else(|| find_in_copy(layout, repository)) else { continue };
            let work = CommittedWork::read(&git_directory, &repository.base)?;
            if work.list_moved().is_empty() {
                continue;
            }
            let root = to_path(&layout.root, &repository.name);
            let missing = || io::Error::other(format!("{} is no longer a git repository", root.display()));
            let user = Repository::open_root(&root).ok_or_else(missing)?;
            let prefix = join_name(&repository.name, b"");
            let rebase =
                |name: &BString| Some(BString::from(join_name(&layout.subdirectory, name).strip_prefix(&prefix[..])?));
            let files = TaskFiles {
                pending: files.pending.iter().filter_map(rebase).collect(),
                applied: files.applied.iter().filter_map(|(name, id)| Some((rebase(name)?, id.clone()))).collect(),
            };
            let (more_updates, more_notes) = work.prepare_import(&user, task_id, &files)?;
            updates.extend(more_updates);
            notes.extend(more_notes);
        }
        Ok((updates, notes))
    }

    /// After an import, so that the same commits are not imported again.
    pub fn advance_base(&mut self, layout: &Layout) -> io::Result<()> {
        for repository in &mut self.repositories {
            if let Some(git_directory) = find_in_copy(layout, repository) {
                repository.base = Refs::read(&git_directory, &git_directory)?;
            }
        }
        Ok(())
    }

    /// Moves the git directories out of the copy.
    pub fn park(&self, layout: &Layout) -> io::Result<()> {
        for (index, repository) in self.repositories.iter().enumerate() {
            let parked = get_parked_path(layout, index);
            if let Some(git_directory) = find_in_copy(layout, repository).filter(|_| !parked.exists()) {
                fs::create_dir_all(parked.with_file_name(""))?;
                fs::rename(git_directory, parked)?;
            }
        }
        Ok(())
    }

    pub fn unpark(&self, layout: &Layout) -> io::Result<()> {
        for (index, repository) in self.repositories.iter().enumerate() {
            let (parked, name) = (get_parked_path(layout, index), join_name(&repository.name, b".git"));
            if parked.exists() && create_parents(&layout.files, &name)? {
                fs::rename(parked, to_path(&layout.files, &name))?;
            }
        }
        Ok(())
    }

    /// Deletes the parked git directories, and what they borrow.
    pub fn delete_parked(layout: &Layout, pool: &WorkspacePool) -> io::Result<()> {
        ["git", "borrowed"].iter().try_for_each(|name| pool.trash.add(&layout.storage.join(name)))
    }
}

fn find_in_copy(layout: &Layout, repository: &PrivateRepository) -> Option<PathBuf> {
    let name = join_name(&repository.name, b".git");
    is_real_directory(&layout.files, &name).then(|| to_path(&layout.files, &name))
}

fn get_parked_path(layout: &Layout, index: usize) -> PathBuf {
    layout.storage.join("git").join(index.to_string())
}
