//! A private git directory: the user's refs, index, settings and hooks, with the user's objects borrowed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use bstr::{BString, ByteSlice};
use itertools::Itertools;
use reeve_platform::{grant_owner_access, remove_tree};
use serde::{Deserialize, Serialize};

use super::files::copy_entry;
use crate::Repository;
use crate::control_files::digest_control_files;
use crate::git::{OVERRIDES_FILE, OVERRIDES_INCLUDE};
use crate::listing::to_path;
use crate::refs::{Refs, STASH};
use crate::subtree::Subtree;

/// A copied file has a new inode and change time, which the index must not take for an edit. The worker has no key to
/// sign with, and its processes end with the task, so none may run in the background.
const OVERRIDES: &str = "\
[core]\n\tcheckStat = minimal\n\ttrustctime = false\n\tfsmonitor = false\n\tuntrackedCache = false
[commit]\n\tgpgSign = false\n[tag]\n\tgpgSign = false\n\tforceSignAnnotated = false
[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n";
/// These describe the layout of the user's git directory.
const LAYOUT_KEYS: [&str; 3] = ["core.worktree", "core.bare", "extensions.refstorage"];
/// While one of these exists, the user is in the middle of a merge, a rebase or the like.
const OPERATION_FILES: [&str; 6] =
    ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply", "sequencer"];
const STATE_FILES: [&str; 5] = ["index", "MERGE_MSG", "MERGE_MODE", "ORIG_HEAD", "REBASE_HEAD"];
/// What decides which programs git runs, and which directories it uses.
const CONTROL_FILES: [&str; 11] = [
    "config",
    "config.worktree",
    OVERRIDES_FILE,
    "hooks",
    "info/attributes",
    "info/grafts",
    "commondir",
    "gitdir",
    "reftable",
    "objects/info",
    "index.lock",
];

#[derive(Serialize, Deserialize)]
pub struct PrivateRepository {
    /// Its working tree, relative to the root of the copy.
    pub name: BString,
    /// The refs that it started with.
    pub base: Refs,
    /// The directory whose `objects` it borrows.
    pub lender: PathBuf,
    /// The lender is not the user's git directory, but a copy without read-denied files.
    pub is_filtered: bool,
    control_files: Option<BTreeMap<String, String>>,
}

impl PrivateRepository {
    pub fn new(name: BString, user: &Repository) -> io::Result<Self> {
        let mut base = Refs::read(&user.own, &user.common)?;
        base.0.remove(STASH);
        Ok(Self { name, base, lender: user.common.clone(), is_filtered: false, control_files: None })
    }

    /// Creates `git_directory` with all but the settings.
    pub fn create(&self, user: &Repository, git_directory: &Path) -> io::Result<()> {
        for name in ["refs/heads", "refs/tags", "objects/pack", "info"] {
            fs::create_dir_all(git_directory.join(name))?;
        }
        self.base.write(git_directory)?;
        let entries = user.own.read_dir()?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        for name in entries.filter(|name| {
            STATE_FILES.iter().chain(&OPERATION_FILES).contains(&&&**name) || name.starts_with("sharedindex.")
        }) {
            copy_tree(&user.own, git_directory, &name)?;
        }
        copy_tree(&user.own, git_directory, "info/sparse-checkout")?;
        ["info/exclude", "shallow"].iter().try_for_each(|name| copy_tree(&user.common, git_directory, name))
    }

    /// Removes from `git_directory` whatever could lead git elsewhere, or make it run a program of the worker's.
    /// Returns the settings and hooks that had changed.
    pub fn sanitise(&self, git_directory: &Path) -> io::Result<Vec<String>> {
        for (name, metadata) in Subtree::new(git_directory, b"") {
            let path = to_path(git_directory, &name);
            if metadata.is_dir() || metadata.is_file() {
                grant_owner_access(&path, &metadata)?;
            } else if !metadata.is_symlink() || !name.starts_with(b"hooks/") {
                remove_tree(&path)?;
            }
        }
        let (before, after) = (
            self.control_files.clone().unwrap_or_default(),
            digest_control_files(&git_directory.with_file_name("")).unwrap_or_default(),
        );
        let changed = before.keys().merge(after.keys()).dedup().filter(|name| before.get(*name) != after.get(*name));
        Ok(changed.cloned().collect())
    }

    /// Replaces the settings and hooks in `git_directory`, which has been sanitised, by the user's.
    pub fn write_settings(&mut self, user: &Repository, git_directory: &Path) -> io::Result<()> {
        for name in ["objects", "info"].map(|name| git_directory.join(name)).iter().filter(|path| !path.is_dir()) {
            remove_tree(name)?;
            fs::create_dir(name)?;
        }
        CONTROL_FILES.iter().try_for_each(|name| remove_tree(&git_directory.join(name)))?;
        fs::create_dir(git_directory.join("objects/info"))?;
        let objects = self.lender.join("objects").into_os_string().into_encoded_bytes();
        fs::write(git_directory.join("objects/info/alternates"), [&objects[..], b"\n"].concat())?;

        let config = fs::read(user.common.join("config")).unwrap_or_default();
        fs::write(
            git_directory.join("config"),
            [&remove_layout_keys(&config)[..], OVERRIDES_INCLUDE.as_bytes()].concat(),
        )?;
        fs::write(git_directory.join(OVERRIDES_FILE), OVERRIDES)?;
        if let Ok(config) = fs::read(user.own.join("config.worktree")) {
            fs::write(git_directory.join("config.worktree"), remove_layout_keys(&config))?;
        }
        ["hooks", "info/attributes"].iter().try_for_each(|name| copy_tree(&user.common, git_directory, name))?;
        fs::create_dir_all(git_directory.join("hooks"))?;
        self.control_files = digest_control_files(&git_directory.with_file_name(""));
        Ok(())
    }
}

pub fn is_in_operation(git_directory: &Path) -> bool {
    OPERATION_FILES.iter().any(|name| git_directory.join(name).exists())
}

/// Copies `name`, if it exists, without git's sample hooks. It may itself be a link.
fn copy_tree(from: &Path, to: &Path, name: &str) -> io::Result<()> {
    let (Ok(source), target) = (dunce::canonicalize(from.join(name)), to.join(name)) else { return Ok(()) };
    for (inner, metadata) in Subtree::new(&source, b"").filter(|(inner, _)| !inner.ends_with(b".sample")) {
        if metadata.is_dir() {
            fs::create_dir(to_path(&target, &inner))?;
        } else if let Err(error) = copy_entry(&to_path(&source, &inner), &metadata, &to_path(&target, &inner))
            && error.kind() != io::ErrorKind::NotFound
        {
            return Err(error);
        }
    }
    Ok(())
}

/// Git writes each of these keys on a line of its own.
fn remove_layout_keys(config: &[u8]) -> Vec<u8> {
    let (mut section, mut kept) = (String::new(), Vec::new());
    for line in config.lines() {
        let text = line.trim().to_str_lossy().to_lowercase();
        if let Some(header) = text.strip_prefix('[') {
            section = header.split(']').next().unwrap_or_default().into();
        }
        if !LAYOUT_KEYS.contains(&&*format!("{section}.{}", text.split('=').next().unwrap_or_default().trim())) {
            kept.extend([line, b"\n"].concat());
        }
    }
    kept
}
