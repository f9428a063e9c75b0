//! A confined process's access to files. Any path that the policy does not name is read-only.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use reeve_platform::FileFingerprint;
use reeve_platform::overlay::is_whiteout;

/// Each path is a mount, and each mount is slower than the one before.
const MAX_READ_ONLY_PATHS: usize = 256;

/// Ordered by strictness.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Writable,
    ReadOnly,
    Hidden,
}

#[derive(Clone, Debug, Default)]
pub struct SandboxPolicy {
    /// By canonical path.
    access: BTreeMap<PathBuf, Access>,
    /// For the paths at which the process sees other files than this machine has there.
    mounts: BTreeMap<PathBuf, Mount>,
}

#[derive(Clone, Debug)]
pub enum Mount {
    Bind {
        source: PathBuf,
    },
    /// `upper` covers the directory that is at the path. Only a writable overlay uses `work_directory`.
    Overlay {
        upper: PathBuf,
        work_directory: PathBuf,
    },
}

impl SandboxPolicy {
    /// A directory comes before its contents, so a later entry overrides an earlier one.
    pub fn iter(&self) -> impl Iterator<Item = (&Path, Access)> {
        self.access.iter().map(|(path, &access)| (path.as_path(), access))
    }

    pub fn get_mount(&self, path: &Path) -> Option<&Mount> {
        self.mounts.get(path)
    }

    /// Makes directories readable at exactly these paths, even through links or inside a hidden directory.
    pub fn expose_directories(&mut self, paths: &[PathBuf]) {
        for (path, source) in paths.iter().filter_map(|path| Some((path, dunce::canonicalize(path).ok()?))) {
            self.access.insert(path.clone(), Access::ReadOnly);
            self.mounts.insert(path.clone(), Mount::Bind { source });
        }
    }

    /// Shows the directory `source` in the place of `target`, with the access that was set inside `source`.
    pub fn relocate(&mut self, source: &Path, target: &Path, create_mount: impl Fn(&Path) -> Mount) {
        self.access.retain(|path, _| !path.starts_with(target));
        let moved: Vec<_> = self.access.extract_if(.., |path, _| path.starts_with(source)).collect();
        // A whiteout stands for a file that is absent.
        let is_present = |path: &Path| path.symlink_metadata().is_ok_and(|metadata| !is_whiteout(&metadata));
        for (path, access) in moved.into_iter().filter(|(path, _)| is_present(path)) {
            let relocated: PathBuf = target.iter().chain(path.iter().skip(source.iter().count())).collect();
            self.mounts.insert(relocated.clone(), create_mount(&path));
            self.access.insert(relocated, access);
        }
    }

    /// Of two settings for one path, the stricter applies. A missing path is skipped, since a mount would create it.
    pub fn set_access(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>, access: Access) {
        for path in paths.into_iter().filter_map(|path| dunce::canonicalize(path).ok()) {
            self.access.entry(path).and_modify(|current| *current = access.max(*current)).or_insert(access);
        }
    }

    /// Restricts paths with all their contents, whatever access was set inside them. Returns how many of `read_only`
    /// were over the limit and are left writable.
    pub fn protect_paths(&mut self, mut read_only: Vec<PathBuf>, hidden: Vec<PathBuf>) -> usize {
        read_only.sort_by_key(|path| path.components().count());
        let unprotected_count = read_only.split_off(read_only.len().min(MAX_READ_ONLY_PATHS)).len();
        for (paths, access) in [(read_only, Access::ReadOnly), (hidden, Access::Hidden)] {
            for path in paths.iter().filter_map(|path| dunce::canonicalize(path).ok()) {
                self.access.retain(|other, current| !other.starts_with(&path) || *current > access);
                // A mount inside a hidden directory would expose that path.
                if path.ancestors().find_map(|ancestor| self.access.get(ancestor)) != Some(&Access::Hidden) {
                    self.access.insert(path, access);
                }
            }
        }
        unprotected_count
    }

    /// One for each path, with its access. A running sandbox stays bound to the files that it started with, so it no
    /// longer enforces this policy once a fingerprint has changed.
    pub fn compute_mount_fingerprints(&self) -> Vec<String> {
        let compute = |(path, access): (&Path, Access)| {
            let file = FileFingerprint::read(path);
            let content = file.filter(|_| access != Access::Writable && path.is_file());
            format!("{:?}", (path, access, file.map(|file| file.identity), content))
        };
        self.iter().map(compute).collect()
    }
}
