//! Resolves an action's paths and parses its command, once for all policies.
//!
//! Nothing is run or changed here, though links are followed and globs expanded on the real file system. Whatever
//! cannot be told is marked opaque, never left out.

mod access;
mod fetch;
mod path;
mod programs;
pub mod remote;
mod resolver;
mod shell;
mod view;
mod word;

use std::path::Path;

use reeve_model::{Action, Part};

use path::LastLink;
pub use path::resolve;
use resolver::Resolver;
pub use view::FileView;

/// Reads the actions of a worker in one directory.
#[derive(Clone, Debug)]
pub struct Normaliser {
    resolver: Resolver,
}

impl Normaliser {
    /// `directory` is the execution directory, already canonical. `home` is what `~` stands for.
    pub fn new(directory: &Path, home: Option<&Path>) -> Self {
        Self {
            resolver: Resolver {
                directory: dunce::simplified(directory).to_owned(),
                home: home.map(Path::to_owned),
                is_remote: false,
                view: FileView::default(),
            },
        }
    }

    /// `directory` is as [`remote::directory`] gives it.
    pub fn remote(directory: &Path) -> Self {
        Self {
            resolver: Resolver {
                directory: directory.into(),
                home: Some(remote::HOME.into()),
                is_remote: true,
                view: FileView::default(),
            },
        }
    }

    pub fn with_view(mut self, view: FileView) -> Self {
        self.resolver.view = view;
        self
    }

    /// Never empty. A read, a write and a delete give one part each, then an unknown one if the path is too long to
    /// follow.
    pub fn normalise(&self, action: &Action) -> Vec<Part> {
        let resolver = &self.resolver;
        match action {
            Action::Read { path } => resolver.resolve_file(Part::Read, path, LastLink::Follow),
            Action::Write { path } => resolver.resolve_file(Part::Write, path, LastLink::Follow),
            Action::Delete { path } => resolver.resolve_file(Part::Delete, path, LastLink::Keep),
            Action::Move { source, destination } => [
                resolver.resolve_file(Part::Read, source, LastLink::Follow),
                resolver.resolve_file(Part::Delete, source, LastLink::Keep),
                resolver.resolve_file(Part::Write, destination, LastLink::Follow),
            ]
            .concat(),
            Action::Command { line, directory } => {
                let directory = path::expand_home(directory.as_deref().unwrap_or_default(), resolver.home.as_deref());
                let directory = if resolver.is_remote {
                    remote::portable(&resolver.directory, &directory).into()
                } else {
                    directory
                };
                shell::read(resolver, line, resolver.directory.join(directory).components().collect())
            }
            Action::Fetch { url } => resolver.resolve_url(url),
            Action::Tool { name, input } => vec![Part::Tool { name: name.clone(), input: input.clone() }],
            Action::Plan { text, progress } => vec![Part::Plan { text: text.clone(), progress: *progress }],
            Action::Unknown { description } => vec![Part::Unknown { description: description.clone() }],
        }
    }
}

#[cfg(test)]
mod tests;
