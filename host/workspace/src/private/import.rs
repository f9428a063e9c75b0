//! What a worker has committed in a private git directory, and where in the user's repository that goes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::Path;

use bstr::{BString, ByteSlice};
use itertools::Itertools;
use reeve_model::{Commit, RefUpdate};
use sha2::{Digest, Sha256};

use super::git_directory::is_in_operation;
use crate::Repository;
use crate::git::{self, Git, RawChange};
use crate::listing::{is_within, split_name, to_path};
use crate::ref_updates::build_side_branch;
use crate::refs::{HEAD, Refs, STASH, shorten_ref};
use crate::snapshot::copy_and_hash;
use crate::subtree::Subtree;

/// The files that the task has changed, relative to the repository's root.
#[derive(Default)]
pub struct TaskFiles {
    /// Those that are about to be applied.
    pub pending: BTreeSet<BString>,
    /// Those that the project has as an earlier apply left them, each with its id from before that.
    pub applied: BTreeMap<BString, Option<String>>,
}

/// The git directory must have been sanitised.
pub struct CommittedWork<'a> {
    git_directory: &'a Path,
    base: &'a Refs,
    current: Refs,
}

impl<'a> CommittedWork<'a> {
    pub fn read(git_directory: &'a Path, base: &'a Refs) -> io::Result<Self> {
        Ok(Self { git_directory, base, current: Refs::read(git_directory, git_directory)? })
    }

    /// The branches and tags that are new or have moved, and a detached `HEAD` that has. The checked-out one is first.
    pub fn list_moved(&self) -> Vec<(&str, &str)> {
        let get_base = |name: &'_ str| self.base.get_id(if name == HEAD { self.base.get_head_name() } else { name });
        let moved = self.current.list_direct().filter(|&(name, id)| is_importable(name) && get_base(name) != Some(id));
        moved.sorted_by_key(|(name, _)| *name != self.current.get_head_name()).collect()
    }

    pub fn has_stash(&self) -> bool {
        self.current.get_id(STASH).is_some()
    }

    /// Names what the worker did that is never imported.
    pub fn list_dropped(&self) -> Vec<String> {
        let deleted = self.base.list_direct().filter(|(name, _)| *name != HEAD && is_importable(name));
        let deleted = deleted.filter(|(name, _)| !self.current.0.contains_key(*name));
        let stash = self.has_stash().then(|| "its stash".into());
        deleted.map(|(name, _)| format!("the deletion of {}", shorten_ref(name))).chain(stash).collect()
    }

    /// The new commits that `tips` reach, oldest first.
    pub fn list_commits(&self, tips: &[(&str, &str)]) -> io::Result<Vec<Commit>> {
        let options =
            ["--reverse", "--topo-order", "--no-commit-header", "--format=%H %s", "--ignore-missing", "--stdin"];
        let output = self.git().args(["rev-list"]).args(options).run_with_input(&self.list_revisions(tips))?;
        let parse_line = |line: &[u8]| {
            let (id, subject) = line.split_once_str(" ")?;
            Some(Commit {
                id: id.to_str_lossy().into(),
                subject: reeve_model::text::head(&subject.to_str_lossy(), 200).into(),
            })
        };
        Ok(output.lines().filter_map(parse_line).collect())
    }

    /// Each version of a file that `commits` introduce.
    pub fn list_changes(&self, commits: &[Commit]) -> io::Result<Vec<RawChange>> {
        let options = ["diff-tree", "--stdin", "--no-commit-id", "--root", "--diff-merges=first-parent"];
        self.git().args(options).run_raw_diff(&git::join_lines(commits.iter().map(|commit| &commit.id)))
    }

    /// Copies the new objects into the user's repository, and decides which of its refs to set. Also returns notes.
    pub fn prepare_import(
        &self,
        user: &Repository,
        task_id: &str,
        files: &TaskFiles,
    ) -> io::Result<(Vec<RefUpdate>, Vec<String>)> {
        let (moved, mut updates, mut notes) = (self.list_moved(), Vec::new(), Vec::new());
        self.copy_objects(&moved, user)?;
        for tip @ (name, id) in moved {
            let create = |name: &str| RefUpdate {
                repository: user.root.clone(),
                name: name.into(),
                old: None,
                new: Some(id.into()),
                is_head: false,
            };
            let (old, short_name) = (self.base.get_id(name), shorten_ref(name));
            let is_base_head = name == self.base.get_head_name();
            if old.is_none() && name != HEAD && !is_base_head {
                updates.push(create(name));
                continue;
            }
            let commits = if name.starts_with("refs/tags/") { Vec::new() } else { self.list_commits(&[tip])? };
            let is_descendant =
                old.is_none_or(|old| self.git().args(["merge-base", "--is-ancestor", old, id]).run().is_ok());
            let obstacle = match () {
                () if !is_descendant => Some("they rewrite its history"),
                () if !is_base_head || name != self.current.get_head_name() => {
                    Some("it is not what you have checked out")
                }
                () => self.find_obstacle(user, &commits, id, files)?,
            };
            match obstacle {
                None => updates.push(RefUpdate { old: old.map(Into::into), is_head: true, ..create(name) }),
                Some(_) if commits.is_empty() && name == HEAD => {}
                Some(_) if commits.is_empty() => {
                    notes.push(format!("the worker moved {short_name}, and yours is unchanged"))
                }
                Some(obstacle) => {
                    notes.push(format!("the worker's commits are not added to {short_name}, because {obstacle}"));
                    updates.push(create(&build_side_branch(task_id)));
                }
            }
        }
        let commits = self.list_commits(&self.list_moved())?;
        if self.list_changes(&commits)?.iter().any(|change| change.is_submodule() && change.old_id.is_none()) {
            notes.push("the worker's commits add a submodule; `git submodule update --init` checks it out".into());
        }
        Ok((updates, notes))
    }

    /// Why the user's checked-out branch cannot be fast-forwarded to `tip`, which `commits` lead to.
    fn find_obstacle(
        &self,
        user: &Repository,
        commits: &[Commit],
        tip: &str,
        files: &TaskFiles,
    ) -> io::Result<Option<&'static str>> {
        let (refs, name) = (Refs::read(&user.own, &user.common)?, self.base.get_head_name());
        if refs.get_head_name() != name || refs.get_id(name) != self.base.get_id(name) {
            return Ok(Some("your HEAD has moved"));
        }
        if is_in_operation(&user.own) {
            return Ok(Some("you have a merge or a rebase in progress"));
        }
        let base = self.git().resolve_tree(self.base.get_id(name))?;
        let net = self.git().args(["diff-tree", &base, tip]).run_raw_diff(b"")?;
        let is_applied = |change: &&RawChange| files.applied.get(&change.path) == Some(&change.old_id);
        let applied: BTreeSet<_> = net.iter().filter(is_applied).map(|change| &change.path).collect();
        let is_workers = |change: &RawChange| {
            change.is_submodule() || files.pending.contains(&change.path) || applied.contains(&change.path)
        };

        let touched: BTreeSet<_> =
            self.list_changes(commits)?.iter().chain(&net).map(|change| change.path.clone()).collect();
        let (staged, edited) = list_uncommitted(&user.root, &touched)?;
        let is_users = |path: &BString| staged.contains(path) || is_within(&edited, path) && !applied.contains(path);
        let is_pure = net.iter().all(is_workers) && !touched.iter().any(is_users);
        Ok((!is_pure).then_some("they also hold your uncommitted edits, or changes that are not being applied"))
    }

    /// Git computes each object's id again, and checks its form and its links.
    fn copy_objects(&self, tips: &[(&str, &str)], user: &Repository) -> io::Result<()> {
        let mut pack = tempfile::tempfile_in(self.git_directory)?;
        let mut writer = self.git().args(["pack-objects", "--quiet", "--revs", "--local", "--non-empty", "--stdout"]);
        writer.0.stdout(pack.try_clone()?);
        writer.run_with_input(&self.list_revisions(tips))?;
        if pack.metadata()?.len() > 0 {
            pack.rewind()?;
            let mut reader = Git::at(&user.root).args(["index-pack", "--stdin", "--strict"]);
            reader.0.stdin(pack);
            reader.run()?;
        }
        self.copy_large_files(user)
    }

    /// Git LFS keeps contents beside the objects, each named by its SHA-256.
    fn copy_large_files(&self, user: &Repository) -> io::Result<()> {
        for (name, _) in Subtree::new(self.git_directory, b"lfs/objects").list_files() {
            let id = split_name(&name).1.to_str_lossy();
            let (Some(first), Some(second)) = (id.get(..2), id.get(2..4)) else { continue };
            let target = user.common.join("lfs/objects").join(first).join(second).join(&*id);
            if id.bytes().all(|byte| byte.is_ascii_hexdigit()) && !target.exists() {
                fs::create_dir_all(target.with_file_name(""))?;
                let (copy, mut hasher) = (tempfile::NamedTempFile::new_in(target.with_file_name(""))?, Sha256::new());
                copy_and_hash(File::open(to_path(self.git_directory, &name))?, &copy, &mut hasher)?;
                if hex::encode(hasher.finalize()) == id {
                    copy.persist(target)?;
                }
            }
        }
        Ok(())
    }

    fn list_revisions(&self, tips: &[(&str, &str)]) -> Vec<u8> {
        let exclusions = self.base.list_direct().map(|(_, id)| format!("^{id}"));
        git::join_lines(tips.iter().map(|(_, id)| id.to_string()).chain(exclusions))
    }

    fn git(&self) -> Git {
        Git::at(self.git_directory).env("GIT_DIR", self.git_directory)
    }
}

fn is_importable(name: &str) -> bool {
    name == HEAD || name.starts_with("refs/heads/") || name.starts_with("refs/tags/")
}

/// Among `paths`, those that the user has staged, and those that are edited, untracked or ignored.
fn list_uncommitted(root: &Path, paths: &BTreeSet<BString>) -> io::Result<(BTreeSet<BString>, BTreeSet<BString>)> {
    let options =
        ["--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching", "--ignore-submodules=all"];
    let status = Git::for_working_tree(root)?
        .args(["--literal-pathspecs", "status"])
        .args(options)
        .limit_to_paths(paths.iter().map(|path| &path[..]))
        .run()?;
    let entries = git::split_fields(&status)
        .filter_map(|entry| Some((entry[0], BString::from(entry.get(3..)?.trim_suffix(b"/")))));
    Ok(entries.partition_map(|(index_state, path)| match index_state {
        b' ' | b'?' | b'!' => itertools::Either::Right(path),
        _ => itertools::Either::Left(path),
    }))
}
