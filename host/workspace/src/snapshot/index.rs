//! What the store keeps about one directory besides its snapshots.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use bstr::{BString, ByteSlice};
use reeve_platform::replace_file;
use sha2::{Digest, Sha256};

use super::objects::{ObjectStore, describe_damage, list_directory};
use crate::git;

/// The extensions of its files.
const MANIFEST: &str = "files";
const IGNORED: &str = "ignored";
const PRIVATE: &str = "private";

pub struct DirectoryIndex {
    /// Without an extension.
    path: PathBuf,
}

impl DirectoryIndex {
    pub fn new(store: &ObjectStore, directory: &Path) -> Self {
        let key = Sha256::digest(directory.as_os_str().as_encoded_bytes());
        Self { path: store.git_directory.join("indexes").join(hex::encode(&key[..16])) }
    }

    /// Deletes the files of all directories that are only caches, and that may name deleted objects.
    pub fn delete_caches(store: &ObjectStore) -> io::Result<()> {
        for path in list_directory(&store.git_directory.join("indexes"))? {
            if path.extension().is_none_or(|extension| extension != IGNORED && extension != PRIVATE) {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }

    pub fn delete(&self) {
        for extension in [MANIFEST, IGNORED, PRIVATE] {
            let _ = fs::remove_file(self.path.with_extension(extension));
        }
    }

    pub fn manifest_path(&self) -> PathBuf {
        self.path.with_extension(MANIFEST)
    }

    /// The topmost paths that the last baseline snapshot left out.
    pub fn read_ignored(&self) -> io::Result<BTreeSet<BString>> {
        let path = self.path.with_extension(IGNORED);
        match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Err(describe_damage(format!("{} is missing", path.display())))
            }
            content => Ok(git::split_fields(&content?).map(Into::into).collect()),
        }
    }

    pub fn write_ignored(&self, ignored: &BTreeSet<BString>) -> io::Result<()> {
        if self.read_ignored().is_ok_and(|stored| stored == *ignored) {
            return Ok(());
        }
        replace_file(&self.path.with_extension(IGNORED), git::join_fields(ignored))
    }

    /// The modes of the paths that not everybody may read. Git stores only the executable bit, so without these a
    /// restored secret would be readable by all.
    pub fn read_private_modes(&self) -> BTreeMap<BString, u32> {
        let content = fs::read(self.path.with_extension(PRIVATE)).unwrap_or_default();
        let parse_entry = |field: &[u8]| {
            let (mode, name) = field.split_once_str(" ")?;
            Some((name.into(), u32::from_str_radix(mode.to_str().ok()?, 8).ok()?))
        };
        intersect_modes(git::split_fields(&content).filter_map(parse_entry))
    }

    pub fn write_private_modes(&self, modes: impl IntoIterator<Item = (BString, u32)>) -> io::Result<()> {
        let modes = intersect_modes(modes.into_iter());
        if modes == self.read_private_modes() {
            return Ok(());
        }
        let entries = modes.iter().map(|(name, mode)| [format!("{mode:o} ").as_bytes(), name].concat());
        replace_file(&self.path.with_extension(PRIVATE), git::join_fields(entries))
    }
}

/// For each path, the permission bits that all its modes have.
pub fn intersect_modes(modes: impl Iterator<Item = (BString, u32)>) -> BTreeMap<BString, u32> {
    modes.fold(BTreeMap::new(), |mut by_path, (name, mode)| {
        *by_path.entry(name).or_insert(mode) &= mode;
        by_path
    })
}
