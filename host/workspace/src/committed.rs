//! Finds what a worker changed in git's history alone.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::Path;

use bstr::{BString, ByteSlice};
use itertools::Itertools;
use reeve_model::{Change, ChangeKind};

use crate::git::{self, Git, RawChange};
use crate::listing::to_path;

/// Keeps those of the `committed` versions that the working tree at `root` does not have, as git sees its files. A
/// worker that commits a change and then undoes it in the files leaves no other trace.
pub fn retain_commit_only(root: &Path, committed: &mut Vec<RawChange>) -> io::Result<()> {
    let is_file = |path: &[u8]| to_path(root, path).symlink_metadata().is_ok_and(|metadata| !metadata.is_dir());
    // A submodule's own files are in the snapshots.
    committed.retain(|change| !change.is_submodule() && (change.new.is_some() || is_file(&change.path)));
    let latest: HashMap<_, _> =
        committed.iter().filter_map(|change| Some((change.path.clone(), change.new.clone()?))).collect();
    if latest.is_empty() {
        return Ok(());
    }

    let scratch = tempfile::tempdir()?;
    let index = scratch.path().join("index");
    let git = || {
        io::Result::Ok(Git::for_working_tree(root)?.env("GIT_INDEX_FILE", &index).args(["-c", "core.splitIndex=false"]))
    };
    let entries = latest.iter().map(|(path, (mode, id))| [format!("{mode} {id}\t").as_bytes(), path].concat());
    git()?.args(["update-index", "-z", "--index-info"]).run_with_input(&git::join_fields(entries))?;
    git()?.args(["update-index", "-q", "--refresh"]).run()?;
    let mut differing: BTreeSet<BString> =
        git::split_fields(&git()?.args(["diff-files", "-z", "--name-only"]).run()?).map(Into::into).collect();

    // No filter is run, so a filtered file cannot be compared.
    let attributes =
        git()?.args(["check-attr", "-z", "--stdin", "filter"]).run_with_input(&git::join_fields(&differing))?;
    for (path, _, value) in git::split_fields(&attributes).tuples() {
        if !matches!(value, b"unspecified" | b"unset") && is_file(path) {
            differing.remove(path.as_bstr());
        }
    }
    committed.retain(|change| {
        differing.contains(&change.path) || change.new.as_ref() != latest.get(&change.path) || change.new.is_none()
    });
    Ok(())
}

/// `path` is relative to the task's directory.
pub fn describe_committed(path: String, change: &RawChange) -> Change {
    let kind = match (&change.old_id, &change.new) {
        (None, _) => ChangeKind::Added,
        (_, None) => ChangeKind::Deleted,
        _ => ChangeKind::Modified,
    };
    Change::new(path, kind)
}
