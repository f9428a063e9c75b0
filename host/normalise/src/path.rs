//! Follows a path as the operating system would, whether or not it exists.

use std::borrow::Cow;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use reeve_model::ResolvedPath;

use crate::view::FileView;

/// More than any supported system follows, so a path that needs more cannot be opened.
const MAX_LINKS: usize = 64;
/// Linux looks up no longer path. Not trying keeps a huge one cheap.
const MAX_LENGTH: usize = 4096;

/// What becomes of a link at the very end of a path.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LastLink {
    Follow,
    /// Deleting or replacing a link leaves its target alone.
    Keep,
}

/// The absolute `path` with links resolved as far as it exists, spelled as [`ResolvedPath::absolute`] is.
pub fn resolve(path: &Path) -> String {
    spell(&follow(&FileView::default(), Path::new(""), path, LastLink::Follow).0)
}

/// Resolves `path`, which is relative to `base` unless it is absolute, for a task in the canonical `directory`. Also
/// tells whether that is sure, as [`follow`] does.
pub(crate) fn locate(
    view: &FileView,
    directory: &Path,
    base: &Path,
    path: &Path,
    last: LastLink,
) -> (ResolvedPath, bool) {
    // Here this would lead to the service's working directory, not the worker's.
    let path = path.trim_prefix("/proc/self/cwd");
    let (target, aliases, is_sure) = follow(view, directory, &base.join(path), last);
    let relative = target.strip_prefix(directory).ok().map(spell);
    (ResolvedPath { absolute: spell(&target), relative, aliases }, is_sure)
}

/// Where `path` leads, how it was spelled at each link on the way, and whether that is sure: the system follows links
/// to places whose full names are too long to look up. `canonical` is known to hold no links.
fn follow(view: &FileView, canonical: &Path, path: &Path, last: LastLink) -> (PathBuf, Vec<String>, bool) {
    let names_contents = matches!(path.as_os_str().as_encoded_bytes(), [.., b'/'] | [.., b'/', b'.']);
    let keep_last = last == LastLink::Keep && !names_contents;
    // Windows drops `..` before it looks at any link. Trailing slashes go, or each step below would pass over them.
    let mut pending = if cfg!(windows) { without_dots(dunce::simplified(path)) } else { path.components().collect() };
    let mut reached = PathBuf::new();
    let mut aliases = Vec::new();
    let mut links = 0;
    let mut is_sure = true;

    'restart: loop {
        let mut components = pending.components();
        while let Some(component) = components.next() {
            step(&mut reached, component);
            let rest = components.as_path();
            let is_kept = keep_last && rest.as_os_str().is_empty();
            is_sure &= reached.as_os_str().len() <= MAX_LENGTH;
            let may_be_link = matches!(component, Component::Normal(_)) && reached.as_os_str().len() <= MAX_LENGTH;
            if !may_be_link || is_kept || canonical.starts_with(&reached) {
                continue;
            }
            match fs::read_link(view.locate(&reached)) {
                Ok(target) if links < MAX_LINKS => {
                    links += 1;
                    let alias = without_dots(&reached.join(rest));
                    if alias.starts_with(&reached) && !aliases.contains(&spell(&alias)) {
                        aliases.push(spell(&alias));
                    }
                    reached.pop();
                    pending = dunce::simplified(&target).join(rest);
                    continue 'restart;
                }
                // Only the file system knows what a short name such as `PROGRA~1` stands for.
                Err(_) if cfg!(windows) => reached = dunce::canonicalize(&reached).unwrap_or(reached),
                Err(error) => is_sure &= !is_too_long(&error),
                Ok(_) => {}
            }
        }
        return (reached, aliases, is_sure);
    }
}

/// On Windows this kind of error is also for a name with a character such as `*`.
pub(crate) fn is_too_long(error: &io::Error) -> bool {
    cfg!(unix) && error.kind() == io::ErrorKind::InvalidFilename
}

/// `path` with `.` and `..` worked out by their spelling alone.
pub(crate) fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    path.components().for_each(|component| step(&mut plain, component));
    plain
}

fn step(path: &mut PathBuf, component: Component) {
    match component {
        Component::CurDir => {}
        Component::ParentDir => _ = path.pop(),
        _ => path.push(component),
    }
}

pub(crate) fn spell(path: &Path) -> String {
    let text = path.to_string_lossy();
    if cfg!(windows) { text.replace('\\', "/") } else { text.into_owned() }
}

/// Agents' file tools take `~/` for the home directory, as a shell does.
pub(crate) fn expand_home<'a>(path: &'a str, home: Option<&Path>) -> Cow<'a, Path> {
    let path = Path::new(path);
    match (path.strip_prefix("~"), home) {
        (Ok(rest), Some(home)) => home.join(rest).into(),
        _ => path.into(),
    }
}

/// Whether `path` names a stream or a sink rather than a file.
pub(crate) fn is_device(path: &str) -> bool {
    path.strip_prefix("/dev/").is_some_and(|name| {
        matches!(name, "null" | "zero" | "random" | "urandom" | "tty" | "stdin" | "stdout" | "stderr")
            || name.strip_prefix("fd/").is_some_and(|number| number.parse::<u32>().is_ok())
    })
}
