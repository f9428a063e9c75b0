//! Resolves the paths and URLs of an action into parts.

use std::path::{Path, PathBuf};

use reeve_model::{Part, ResolvedPath};

use crate::path::{self, LastLink};
use crate::view::FileView;
use crate::{fetch, remote};

#[derive(Clone, Debug)]
pub(crate) struct Resolver {
    pub directory: PathBuf,
    pub home: Option<PathBuf>,
    /// The files are on another machine, so the local file system is never read.
    pub is_remote: bool,
    pub view: FileView,
}

impl Resolver {
    pub fn resolve_file(&self, part: fn(ResolvedPath) -> Part, path: &str, last: LastLink) -> Vec<Part> {
        self.resolve_file_from(part, &self.directory, &path::expand_home(path, self.home.as_deref()), last)
    }

    pub fn resolve_file_from(
        &self,
        part: fn(ResolvedPath) -> Part,
        base: &Path,
        path: &Path,
        last: LastLink,
    ) -> Vec<Part> {
        let (path, is_resolved) = match self.is_remote {
            true => (remote::locate(&self.directory, base, path), true),
            false => path::locate(&self.view, &self.directory, base, path, last),
        };
        let unresolved =
            (!is_resolved).then(|| Part::Unknown { description: "a path that is too long to follow".into() });
        [part(path)].into_iter().chain(unresolved).collect()
    }

    pub fn resolve_url(&self, url: &str) -> Vec<Part> {
        match fetch::local_file(url) {
            Some(file) => self.resolve_file_from(Part::Read, &self.directory, &file, LastLink::Follow),
            None => vec![Part::Fetch { url: url.into(), host: fetch::host(url) }],
        }
    }
}
