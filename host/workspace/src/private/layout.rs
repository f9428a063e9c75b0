//! The paths of a private workspace.

use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};
use reeve_model::Isolation;

use crate::listing::{join_name, to_name, to_path};

pub struct Layout {
    pub storage: PathBuf,
    /// The user's directory that is copied.
    pub root: PathBuf,
    /// The root of the copy.
    pub files: PathBuf,
    /// The task's directory, relative to both.
    pub subdirectory: BString,
}

impl Layout {
    /// `project` is the task's directory.
    pub fn new(isolation: &Isolation, project: &Path) -> Self {
        let root = isolation.get_root(project);
        let subdirectory = to_name(root, project).unwrap_or_default();
        let storage = isolation.storage.clone();
        Self { files: storage.join(Isolation::FILES).components().collect(), storage, root: root.into(), subdirectory }
    }

    pub fn get_project_directory(&self) -> PathBuf {
        to_path(&self.root, &self.subdirectory)
    }

    pub fn get_copy_directory(&self) -> PathBuf {
        to_path(&self.files, &self.subdirectory)
    }

    /// From a name relative to the root. None if it is outside the task's directory.
    pub fn to_task_name<'a>(&self, name: &'a [u8]) -> Option<&'a [u8]> {
        name.strip_prefix(&join_name(&self.subdirectory, b"")[..])
    }

    pub fn describe_name(&self, name: &[u8]) -> String {
        self.to_task_name(name)
            .map_or_else(|| to_path(&self.root, name).display().to_string(), |name| name.to_str_lossy().into())
    }
}
