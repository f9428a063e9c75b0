//! Turns the files that a command names into parts.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use reeve_model::Part;

use super::reader::Reader;
use crate::access::Access;
use crate::path::{self, LastLink};
use crate::word::Word;

pub(super) fn push_accesses_here(reader: &mut Reader, text: &str, files: &[(Access, Word)]) {
    if !files.is_empty() {
        push_accesses(reader, text, reader.scope.directory.clone().as_deref(), files);
    }
}

/// Adds a part for each file. Those that cannot be named become the opaque commands `<` and `>`.
pub(super) fn push_accesses(reader: &mut Reader, text: &str, directory: Option<&Path>, files: &[(Access, Word)]) {
    let mut unnamed = Vec::new();
    for (access, word) in files.iter().filter(|(_, word)| !word.known().is_some_and(path::is_device)) {
        if reader.is_exhausted() {
            return;
        }
        let path = Path::new(&word.text);
        let base = word.known().and_then(|_| base_for(path, directory));
        let file = |part, base, last| reader.resolver.resolve_file_from(part, base, path, last);
        let may_be = |base: &Path, kind: fn(&Metadata) -> bool| {
            reader.scope.is_remote
                || reader.scope.view.locate(&base.join(path)).metadata().as_ref().map_or_else(path::is_too_long, kind)
        };
        match (access, base) {
            _ if word.known() == Some("") => {}
            (Access::Fetch, _) => match word.known() {
                Some(url) => reader.parts.extend(reader.resolver.resolve_url(url)),
                None => reader.parts.push(Part::Fetch { url: format!("{}...", word.text), host: None }),
            },
            (Access::List, Some(base)) if !may_be(base, Metadata::is_dir) => {}
            (Access::Consult, Some(base)) if !may_be(base, Metadata::is_file) => {}
            (Access::Consult, None) => {}
            (Access::Read | Access::List | Access::Consult, Some(base)) => {
                reader.parts.extend(file(Part::Read, base, LastLink::Follow))
            }
            (Access::Recall, Some(base)) => {
                let is_from_here = path.starts_with(".") || path.starts_with("..");
                let top = find_repository_root(reader, base).filter(|_| !is_from_here);
                let base = top.as_deref().unwrap_or(base);
                reader.parts.extend(reader.resolver.resolve_file_from(Part::Read, base, path, LastLink::Follow));
            }
            (Access::Write, Some(base)) => reader.parts.extend(file(Part::Write, base, LastLink::Follow)),
            (Access::Replace, Some(base)) => reader.parts.extend(file(Part::Write, base, LastLink::Keep)),
            (Access::Delete, Some(base)) => reader.parts.extend(file(Part::Delete, base, LastLink::Keep)),
            (Access::Read | Access::List | Access::Recall, None) => unnamed.push("<"),
            (Access::Write | Access::Replace | Access::Delete, None) => unnamed.push(">"),
        }
    }
    for operator in ["<", ">"].into_iter().filter(|operator| unnamed.contains(operator)) {
        reader.push_command(text, vec![operator.into()], true);
    }
}

/// The top of the repository that holds `directory`. On another machine it is taken to be the task's directory.
fn find_repository_root(reader: &Reader, directory: &Path) -> Option<PathBuf> {
    if reader.scope.is_remote {
        return Some(reader.resolver.directory.clone());
    }
    dunce::canonicalize(directory).ok()?.ancestors().find(|top| top.join(".git").exists()).map(Path::to_owned)
}

/// What `path` is to be joined to. None if it is relative to an unknown directory.
pub(super) fn base_for<'a>(path: &Path, directory: Option<&'a Path>) -> Option<&'a Path> {
    directory.or(path.is_absolute().then_some(Path::new("")))
}
