//! Where a directory's git repository keeps its files.

use std::fs;
use std::path::{Path, PathBuf};

use crate::git::{self, Git};

#[derive(Debug)]
pub struct Repository {
    /// The root of the working tree.
    pub root: PathBuf,
    /// This working tree's own git directory.
    pub(crate) own: PathBuf,
    /// The one that it shares with the repository's other working trees.
    pub common: PathBuf,
    /// False if `.git` leads to a directory that does not link back, as with `--separate-git-dir`. A worker
    /// that runs in place can make such a link, so that directory is never made writable.
    pub(crate) is_verified: bool,
}

impl Repository {
    /// The repository that `directory` is in.
    pub fn find(directory: &Path) -> Option<Self> {
        directory.ancestors().find_map(Self::open_root)
    }

    /// The counterpart of `directory` in the worktree that contains `other`. None unless that is another worktree of the
    /// same repository.
    pub fn find_in_worktree(directory: &Path, other: &Path) -> Option<PathBuf> {
        let (own, other) = Self::find(directory).zip(Self::find(other).filter(|other| other.is_verified))?;
        let relative = directory.strip_prefix(&own.root).ok()?;
        (own.common == other.common && own.root != other.root).then(|| other.root.join(relative))
    }

    pub fn init(directory: &Path) -> std::io::Result<()> {
        Git::at(directory).args(["init", "--quiet"]).run().map(drop)
    }

    /// The commit that is checked out. None before the first.
    pub fn read_head(&self) -> Option<String> {
        // Asking git takes a hundred times as long, and is needed only for a branch that has no file of its own.
        let read = |path: PathBuf| path.is_file().then(|| fs::read_to_string(path).ok())?;
        let head = read(self.own.join("HEAD"))?;
        let target =
            head.strip_prefix("ref: ").map_or(Some(head.clone()), |branch| read(self.common.join(branch.trim())));
        let id = target
            .map(|id| id.trim().to_owned())
            .filter(|id| !id.is_empty() && id.bytes().all(|b| b.is_ascii_hexdigit()));
        id.or_else(|| {
            Git::at(&self.root).args(["rev-parse", "--verify", "HEAD^{commit}"]).run().ok().map(git::decode_line)
        })
    }

    pub(crate) fn open_root(root: &Path) -> Option<Self> {
        let dot_git = root.join(".git");
        let kind = dot_git.symlink_metadata().ok()?.file_type();
        let (own, common, is_verified) = if kind.is_dir() {
            (dot_git.clone(), dot_git, true)
        } else if dot_git.is_dir() {
            let own = dunce::canonicalize(dot_git).ok()?;
            (own.clone(), own, false)
        } else {
            let own = read_linked_path(&dot_git, "gitdir: ")?;
            let is_submodule = root.ancestors().skip(1).any(|above| own.starts_with(above.join(".git/modules")));
            let owner = own.parent().filter(|parent| parent.ends_with("worktrees")).and_then(Path::parent);
            match owner {
                Some(common) => {
                    (own.clone(), common.to_owned(), read_linked_path(&own.join("gitdir"), "") == Some(dot_git))
                }
                None => (own.clone(), own, is_submodule),
            }
        };
        own.join("HEAD").is_file().then(|| Self { root: root.into(), own, common, is_verified })
    }

    /// The paths by which a worker could make git run a program for the user later.
    pub(crate) fn list_control_paths(&self) -> Vec<PathBuf> {
        let mut paths = Vec::from_iter(Some(self.root.join(".git")).filter(|link| *link != self.own));
        for directory in self.list_git_directories() {
            paths
                .extend(["hooks", "config", "config.worktree", "commondir", "gitdir"].map(|name| directory.join(name)));
        }
        paths
    }

    /// Its own and those of its submodules.
    fn list_git_directories(&self) -> Vec<PathBuf> {
        let (mut found, mut candidates) = (vec![self.own.clone(), self.common.clone()], vec![self.own.join("modules")]);
        while let Some(candidate) = candidates.pop() {
            if candidate.join("HEAD").is_file() {
                candidates.push(candidate.join("modules"));
                found.push(candidate);
            } else {
                let entries = candidate.read_dir().into_iter().flatten().flatten();
                candidates.extend(entries.filter(|e| e.file_type().is_ok_and(|kind| kind.is_dir())).map(|e| e.path()));
            }
        }
        found
    }
}

/// The root of the directory's repository, or else the directory. A repository that contains the user's `home`, as one of
/// dotfiles does, is not a project.
pub fn find_project_root(directory: &Path, home: Option<&Path>) -> PathBuf {
    let root = Repository::find(directory).map(|repository| repository.root);
    root.filter(|root| !home.is_some_and(|home| home.starts_with(root))).unwrap_or(directory.into())
}

/// The path that a one-line file names.
fn read_linked_path(file: &Path, prefix: &str) -> Option<PathBuf> {
    let text = file.is_file().then(|| fs::read_to_string(file))?.ok()?;
    dunce::canonicalize(file.parent()?.join(text.strip_prefix(prefix)?.trim_end())).ok()
}
