//! The git worktrees that Reeve created in format version 1. Everything here blocks.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use bstr::ByteSlice;
use reeve_model::{Timestamp, system_time};

use crate::Repository;
use crate::listing::Listing;
use crate::parallel::run_in_pool;

/// Whether any file outside `directory`, which no snapshot covers, has been written or removed since the worktree was
/// made from `project`.
pub fn is_edited_outside(project: &Path, root: &Path, directory: &Path, since: Timestamp) -> io::Result<bool> {
    if root == directory || !root.exists() {
        return Ok(false);
    }
    // A timestamp stands for the whole of its millisecond, in which the last files may have been copied.
    let since = system_time(since + 1);
    let is_new = |path: &Path| path.symlink_metadata().and_then(|file| file.modified()).is_ok_and(|at| at > since);
    let list_outside = |top: &Path| {
        let names = run_in_pool(|| Listing::scan(top, &BTreeSet::new()))?.files.into_keys();
        let names = names.map(|name| name.to_path_lossy().into_owned());
        io::Result::Ok(names.filter(|name| !root.join(name).starts_with(directory)))
    };
    let source = find_repository(project)?.root;
    let is_removed = |name: PathBuf| root.join(&name).symlink_metadata().is_err() && !is_new(&source.join(name));
    Ok(list_outside(root)?.any(|name| is_new(&root.join(name))) || list_outside(&source)?.any(is_removed))
}

/// Removes the repository's record of a worktree.
pub fn unregister(root: &Path) -> io::Result<()> {
    let linked =
        Repository::open_root(root).filter(|repository| repository.is_verified && repository.own != repository.common);
    linked.map_or(Ok(()), |repository| fs::remove_dir_all(repository.own))
}

fn find_repository(project: &Path) -> io::Result<Repository> {
    Repository::find(project)
        .ok_or_else(|| io::Error::other(format!("{} is not in a git repository", project.display())))
}
