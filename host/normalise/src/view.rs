//! Where this machine has the files that a worker sees.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

/// By default, the worker sees each file where it is.
#[derive(Clone, Debug, Default)]
pub struct FileView {
    /// A directory, and the copy that the worker sees in its place.
    mount: Option<(PathBuf, PathBuf)>,
}

impl FileView {
    /// What `copy` lacks is looked up in `directory`, as an overlay would do.
    pub fn with_copy(directory: PathBuf, copy: PathBuf) -> Self {
        Self { mount: Some((directory, copy)) }
    }

    pub(crate) fn locate<'a>(&self, path: &'a Path) -> Cow<'a, Path> {
        let in_copy =
            self.mount.as_ref().and_then(|(directory, copy)| Some(copy.join(path.strip_prefix(directory).ok()?)));
        in_copy.filter(|path| path.symlink_metadata().is_ok()).map_or(path.into(), Into::into)
    }
}
