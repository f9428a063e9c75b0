//! Removes a tree at once, however large it is, and deletes its files later.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fs, io};

use reeve_platform::remove_tree;

/// Ends the name of an entry that is to be deleted.
const EXTENSION: &str = "rubbish";

pub struct Trash {
    /// On the same file system as all that is added.
    directory: PathBuf,
    deletion_lock: Mutex<()>,
}

impl Trash {
    pub fn new(directory: PathBuf) -> Self {
        Self { directory, deletion_lock: Mutex::default() }
    }

    /// A missing `path` is no error.
    pub fn add(&self, path: &Path) -> io::Result<()> {
        match path.symlink_metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            Ok(metadata) if !metadata.is_dir() => fs::remove_file(path),
            metadata => {
                reeve_platform::grant_owner_access(path, &metadata?)?;
                let target = self.directory.join(format!("{:016x}.{EXTENSION}", fastrand::u64(..)));
                // A full disk may have no room for the new name.
                fs::rename(path, target).or_else(|_| remove_tree(path))
            }
        }
    }

    /// Deletes as much as it can.
    pub fn empty(&self) -> io::Result<()> {
        let _guard = self.deletion_lock.lock();
        let paths = self.directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let removed = paths.filter(|path| path.extension() == Some(EXTENSION.as_ref()));
        let outcomes: Vec<_> = removed.map(|path| remove_tree(&path)).collect();
        outcomes.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn emptying_deletes_only_what_was_added() {
        let directory = tempfile::tempdir().unwrap();
        let [kept, removed] = ["kept.rubbish-0000", "removed"].map(|name| directory.path().join(name));
        for path in [&kept, &removed] {
            fs::create_dir_all(path.join("inner")).unwrap();
        }
        let trash = Trash::new(directory.path().into());
        trash.add(&removed).unwrap();
        assert!(!removed.exists());
        trash.empty().unwrap();
        let remaining: Vec<_> = directory.path().read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
        assert_eq!(remaining, [kept]);
    }
}
