//! Moves the user's refs, each only from the commit that was expected.

use std::{fs, io};

use reeve_model::RefUpdate;

use crate::Repository;
use crate::git::Git;
use crate::refs::{Refs, shorten_ref};

/// The branch for commits of the task that can go nowhere else.
pub fn build_side_branch(task_id: &str) -> String {
    // An id can have dots where a ref cannot.
    let is_valid = !task_id.contains("..") && !task_id.ends_with('.') && !task_id.ends_with(".lock");
    format!("refs/heads/reeve/{}", if is_valid { task_id.into() } else { task_id.replace('.', "-") })
}

/// Makes `update`, or else puts its commit on a branch of the task's. Returns the update that was made. It is safe to
/// repeat.
pub fn import_ref(update: &RefUpdate, task_id: &str) -> io::Result<RefUpdate> {
    let refs = open_repository(update).and_then(|repository| Refs::read(&repository.own, &repository.common))?;
    let mut stem = build_side_branch(task_id);
    // A branch that is named `reeve` excludes every name under it.
    if refs.get_id("refs/heads/reeve").is_some() {
        stem = stem.replace("reeve/", "reeve-");
    }
    let mut names = std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}-{number}")));
    update_ref(update).map(|()| update.clone()).or_else(|error| {
        let is_free = |name: &String| refs.get_id(name).is_none_or(|id| Some(id) == update.new.as_deref());
        let name = names.find(is_free).filter(|_| !update.name.starts_with("refs/tags/")).ok_or(error)?;
        let fallback = RefUpdate { name, old: None, is_head: false, ..update.clone() };
        update_ref(&fallback).map(|()| fallback)
    })
}

/// Makes `update`, which takes an import back, unless the imported commit has been pushed.
pub fn revert_ref(update: &RefUpdate) -> io::Result<()> {
    let is_new_branch = update.new.is_none() && !update.is_head && update.name.starts_with("refs/heads/");
    // A new branch may be at an old commit, so only its own remote branch shows that it was pushed.
    let remotes =
        if is_new_branch { format!("refs/remotes/*/{}", shorten_ref(&update.name)) } else { "refs/remotes".into() };
    if let Some(imported) = &update.old {
        let query = ["for-each-ref", "--count=1", "--contains", imported, &remotes];
        if !Git::at(&update.repository).args(query).run()?.is_empty() {
            return Err(io::Error::other("it has been pushed"));
        }
    }
    update_ref(update)
}

fn update_ref(update: &RefUpdate) -> io::Result<()> {
    let RefUpdate { repository: root, name, old, new, is_head } = update;
    let repository = open_repository(update)?;
    let refs = Refs::read(&repository.own, &repository.common)?;
    let is_checked_out = refs.get_head_name() == name;
    match refs.get_id(name) {
        current if current == new.as_deref() => return Ok(()),
        current if current != old.as_deref() => return Err(io::Error::other("it has moved")),
        _ if is_checked_out && !is_head || !is_checked_out && is_checked_out_elsewhere(&repository, name) => {
            return Err(io::Error::other("it is checked out"));
        }
        _ => {}
    }
    // A merge of two trees keeps what the user has staged, and `-i` keeps git from looking at the files.
    let move_index = |from: &Option<String>, to: &Option<String>| {
        let [from, to] = [from, to].map(|commit| Git::at(root).resolve_tree(commit.as_deref()));
        Git::for_working_tree(root)?.args(["read-tree", "-m", "-i", &from?, &to?]).run().map(drop)
    };
    if is_checked_out {
        move_index(old, new)?;
    }
    let git = Git::at(root).with_user_config().args(["update-ref", "--no-deref", "-m", "reeve"]);
    let git = match new {
        Some(new) => git.args([name, new]),
        None => git.args(["-d", name]),
    };
    let outcome = git.args([old.as_deref().unwrap_or_default()]).run().map(drop);
    if outcome.is_err() && is_checked_out {
        move_index(new, old)?;
    }
    outcome
}

fn open_repository(update: &RefUpdate) -> io::Result<Repository> {
    let missing = || io::Error::other(format!("{} is no longer a git repository", update.repository.display()));
    Repository::open_root(&update.repository).ok_or_else(missing)
}

fn is_checked_out_elsewhere(repository: &Repository, name: &str) -> bool {
    let linked = repository.common.join("worktrees").read_dir().into_iter().flatten().flatten();
    let mut directories = linked.map(|entry| entry.path()).chain([repository.common.clone()]);
    directories.any(|own| fs::read_to_string(own.join("HEAD")).is_ok_and(|head| head.trim() == format!("ref: {name}")))
}
