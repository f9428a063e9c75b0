//! The copies that no task is using.

use std::collections::HashSet;
use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fs, io};

use sha2::{Digest, Sha256};

use crate::trash::Trash;

/// For all projects together. The one that was used least recently goes first.
const MAX_IDLE_COPIES: usize = 8;

pub struct WorkspacePool {
    /// Each copy is named `PROJECT-TIME`, by a digest of its project's path and by when it was returned.
    directory: PathBuf,
    pub trash: Trash,
    /// The copies whose inventories this process knows to be exact. Any other may have lost data in a power cut.
    verified: Mutex<HashSet<PathBuf>>,
}

impl WorkspacePool {
    /// `task_directory` holds the tasks' own directories, on the same file system as `directory`.
    pub fn new(directory: PathBuf, task_directory: PathBuf) -> Self {
        Self { directory, trash: Trash::new(task_directory), verified: Mutex::default() }
    }

    /// Moves the latest copy of `project` to `target`, if there is one. Returns whether `target` needs a scan.
    pub(super) fn acquire(&self, project: &Path, target: &Path) -> io::Result<bool> {
        let (mut verified, key) = (self.verified.lock().unwrap(), compute_key(project));
        let Some((_, path)) = self.list_copies().into_iter().rfind(|(name, _)| *name == key) else { return Ok(false) };
        fs::rename(&path, target)?;
        Ok(!verified.remove(&path))
    }

    pub(super) fn release(&self, project: &Path, copy: &Path, is_verified: bool) -> io::Result<()> {
        let mut verified = self.verified.lock().unwrap();
        let name = format!("{}-{:016x}{:04x}", compute_key(project), reeve_platform::now(), fastrand::u16(..));
        fs::create_dir_all(&self.directory)?;
        fs::rename(copy, self.directory.join(&name))?;
        verified.extend(is_verified.then(|| self.directory.join(name)));
        for (_, path) in self.list_copies().iter().rev().skip(MAX_IDLE_COPIES) {
            verified.remove(path);
            self.trash.add(path)?;
        }
        Ok(())
    }

    /// A file for what the search with these parameters has found in a repository's history.
    pub(super) fn get_history_cache(&self, parameters: impl Debug) -> PathBuf {
        self.directory.join("history").join(compute_key(parameters))
    }

    /// Moves all that it holds to the trash.
    pub fn clear(&self) -> io::Result<()> {
        let mut verified = self.verified.lock().unwrap();
        verified.clear();
        self.trash.add(&self.directory)
    }

    /// Oldest first, each with its project's key.
    fn list_copies(&self) -> Vec<(String, PathBuf)> {
        let parse_entry = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let (key, time) = name.split_once('-')?;
            Some((time.to_owned(), (key.to_owned(), entry.path())))
        };
        let mut copies: Vec<_> =
            self.directory.read_dir().into_iter().flatten().flatten().filter_map(parse_entry).collect();
        copies.sort();
        copies.into_iter().map(|(_, copy)| copy).collect()
    }
}

fn compute_key(value: impl Debug) -> String {
    hex::encode(&Sha256::digest(format!("{value:?}"))[..16])
}
