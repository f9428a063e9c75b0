//! Finds the files that policies' protections name.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use bstr::{BString, ByteSlice};
use globset::{Glob, GlobBuilder, GlobSet};
use reeve_model::text::head;

use crate::Repository;

/// What tools install and generate is not what a rule on `tests` or `*.pem` means. Where git ignores these directories,
/// only a pattern that names one reaches into it.
pub const TOOL_DIRECTORIES: [&str; 4] = ["node_modules", "bower_components", "site-packages", "__pycache__"];

/// The most directories in a path, for snapshots and for patterns.
pub const MAX_DEPTH: usize = 1024;

/// The patterns as a tree of their components, in lower case, so that a search goes only where a match can lie and
/// compiles only the globs that it meets.
pub struct Patterns {
    directory: PathBuf,
    tree: Node,
    roots: BTreeSet<PathBuf>,
    skipped_directories: Vec<&'static str>,
}

/// What may follow some components.
#[derive(Default)]
struct Node {
    is_match: bool,
    /// Each next component's index in `next`.
    indexes: HashMap<String, usize>,
    next: Vec<(Glob, Node)>,
    compiled: OnceLock<Option<GlobSet>>,
    /// What follows a `**`.
    recursive: Option<Box<Node>>,
    /// This is such a node, and so it still applies after any further component.
    is_recursive: bool,
}

impl Patterns {
    pub fn new(directory: &Path, patterns: impl IntoIterator<Item = impl AsRef<str>>) -> io::Result<Self> {
        let (mut tree, mut roots, mut skipped_directories) =
            (Node::default(), BTreeSet::new(), Vec::from(TOOL_DIRECTORIES));
        let base = globset::escape(&directory.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"));
        let repository = OnceCell::new();
        for pattern in patterns {
            // Braces are plain characters in a protection.
            let pattern = pattern.as_ref().trim_end_matches("/**").replace('{', "[{]").replace('}', "[}]");
            if pattern.matches('/').count() > MAX_DEPTH {
                let message = format!("the pattern {} has more than {MAX_DEPTH} components", head(&pattern, 100));
                return Err(io::Error::other(message));
            }
            skipped_directories.retain(|name| !pattern.trim_prefix(&base).contains(name));
            let (root, pattern) = match Path::new(&pattern).is_absolute() {
                true => {
                    (select_search_root(&pattern, repository.get_or_init(|| find_repository_root(directory))), pattern)
                }
                false => (directory.to_owned(), format!("{base}/{pattern}")),
            };
            tree.insert(&pattern.to_lowercase()).map_err(io::Error::other)?;
            roots.insert(root);
        }
        skipped_directories.push(".git");
        Ok(Self { directory: directory.into(), tree, roots, skipped_directories })
    }

    /// A pattern that matches `path` literally.
    pub fn escape(path: &str) -> String {
        // `new` escapes braces itself.
        globset::escape(path).replace("[{]", "{").replace("[}]", "}")
    }

    /// The patterns for paths that a caller has given. Each matches both literally and as a glob, from the task's
    /// directory, which has each of `aliases`.
    pub fn convert_arguments(arguments: &[String], aliases: &[&Path]) -> Vec<String> {
        let patterns = to_relative_paths(arguments, aliases).into_iter().flat_map(|path| [Self::escape(&path), path]);
        patterns.filter(|pattern| Self::is_valid(pattern)).collect()
    }

    pub fn is_valid(pattern: &str) -> bool {
        Self::new(Path::new(""), [pattern]).is_ok()
    }

    /// Whether a path from the directory matches, or lies in a directory that does.
    pub fn matches(&self, path: impl AsRef<Path>) -> bool {
        self.descend(&self.directory.join(path)).is_none()
    }

    /// `patterns`, with those that are absolute paths under `from` moved to `to`.
    pub fn relocate(patterns: &[String], from: &Path, to: &Path) -> Vec<String> {
        let [from, to] =
            [from, to].map(|path| Self::escape(&path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")));
        let relocate_pattern = |pattern: &String| match pattern.strip_prefix(&from) {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => format!("{to}{rest}"),
            _ => pattern.clone(),
        };
        patterns.iter().map(relocate_pattern).collect()
    }

    pub fn can_match_in(&self, directory: &Path) -> bool {
        self.descend(directory).is_none_or(|nodes| !nodes.is_empty())
    }

    /// The topmost existing paths that match, ignored by git or not. Links are matched, never followed.
    pub fn find_paths(&self) -> Vec<PathBuf> {
        let mut found = BTreeSet::new();
        for root in &self.roots {
            match (self.descend(root), root.symlink_metadata()) {
                (None, Ok(_)) => drop(found.insert(root.clone())),
                (Some(nodes), Ok(metadata)) if metadata.is_dir() => self.search(root, nodes, &mut found),
                _ => {}
            }
        }
        found.into_iter().collect()
    }

    /// The nodes that apply inside a path. None if it matches, or something above it does.
    fn descend(&self, path: &Path) -> Option<Vec<&Node>> {
        let path = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        let mut names = path.split('/').filter(|name| !name.is_empty());
        names.try_fold(vec![&self.tree], |nodes, name| match_component(&nodes, name))
    }

    /// Without recursion, since the tree may be deeper than the stack allows.
    fn search(&self, root: &Path, nodes: Vec<&Node>, found: &mut BTreeSet<PathBuf>) {
        let mut unvisited = vec![(root.to_owned(), nodes)];
        while let Some((directory, nodes)) = unvisited.pop() {
            for entry in directory.read_dir().into_iter().flatten().flatten() {
                let name = entry.file_name();
                let may_enter = || {
                    entry.file_type().is_ok_and(|kind| kind.is_dir())
                        && !self.skipped_directories.iter().any(|not| name == *not)
                };
                match match_component(&nodes, &name.to_string_lossy()) {
                    None => drop(found.insert(entry.path())),
                    Some(inner) if !inner.is_empty() && may_enter() => unvisited.push((entry.path(), inner)),
                    Some(_) => {}
                }
            }
        }
    }
}

/// From the task's directory, which has each of `aliases`. The directory itself is the empty path.
pub fn to_relative_paths(arguments: &[String], aliases: &[&Path]) -> Vec<String> {
    let to_relative = |path: &String| {
        let relative = aliases.iter().find_map(|root| Path::new(path).strip_prefix(root).ok()).unwrap_or(path.as_ref());
        let names = relative.components().filter(|name| *name != std::path::Component::CurDir);
        names.collect::<PathBuf>().to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
    };
    arguments.iter().map(to_relative).collect()
}

/// Those of `names` that are at or in one of the relative `paths`. A path that selects none that way is a glob. If it
/// still selects none, the error's kind is `InvalidInput`.
pub fn select_names(paths: &[String], names: &BTreeSet<BString>) -> io::Result<BTreeSet<BString>> {
    let mut selected = BTreeSet::new();
    for path in paths {
        let is_at_path = |name: &&BString| name.to_path_lossy().starts_with(path);
        let mut matching: Vec<_> = names.iter().filter(is_at_path).collect();
        if matching.is_empty()
            && let Ok(glob) = Patterns::new(Path::new("/"), [path])
        {
            matching.extend(names.iter().filter(|name| glob.matches(name.to_path_lossy())));
        }
        if matching.is_empty() && !path.is_empty() {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, path.clone()));
        }
        selected.extend(matching.into_iter().cloned());
    }
    Ok(selected)
}

/// The nodes that apply after one more component. None if that completes a match.
fn match_component<'a>(nodes: &[&'a Node], name: &str) -> Option<Vec<&'a Node>> {
    let (name, mut after) = (name.to_lowercase(), Vec::new());
    for node in nodes.iter().flat_map(|&node| std::iter::successors(Some(node), |node| node.recursive.as_deref())) {
        after.extend(node.is_recursive.then_some(node));
        // Globs too many to compile as one cover everything, and not nothing.
        let globs = node.compiled.get_or_init(|| GlobSet::new(node.next.iter().map(|(glob, _)| glob)).ok()).as_ref()?;
        after.extend(globs.matches(&name).into_iter().map(|index| &node.next[index].1));
    }
    after.sort_by_key(|&node| std::ptr::from_ref(node));
    after.dedup_by_key(|node| std::ptr::from_ref(*node));
    (!after.iter().any(|node| node.is_match)).then_some(after)
}

impl Node {
    fn insert(&mut self, pattern: &str) -> Result<(), globset::Error> {
        let mut node = self;
        for component in pattern.split('/').filter(|component| !component.is_empty()) {
            if component == "**" {
                node = node.recursive.get_or_insert_with(|| Box::new(Self { is_recursive: true, ..Self::default() }));
                continue;
            }
            let index = *node.indexes.entry(component.into()).or_insert(node.next.len());
            if index == node.next.len() {
                node.next.push((GlobBuilder::new(component).backslash_escape(false).build()?, Self::default()));
            }
            node = &mut node.next[index].1;
        }
        node.is_match = true;
        Ok(())
    }
}

fn find_repository_root(directory: &Path) -> PathBuf {
    Repository::find(directory).map_or(directory.into(), |repository| repository.root)
}

/// Where to look for an absolute pattern: under its literal start. One that would search everything above the
/// directory's repository searches only that, as the whole disk would take too long.
fn select_search_root(pattern: &str, root: &Path) -> PathBuf {
    let is_literal = |component: &&std::ffi::OsStr| !component.to_string_lossy().contains(['*', '?', '[']);
    let literal: PathBuf = Path::new(pattern).iter().take_while(is_literal).collect();
    if pattern.contains("**") && root.starts_with(&literal) { root.into() } else { literal }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_topmost_matches_whatever_their_case() {
        let temporary = tempfile::Builder::new().prefix("[a]{b}").tempdir().unwrap();
        let directory = dunce::canonicalize(temporary.path()).unwrap();
        for file in [".ENV", "a/b/.env", "docs/x.md", "docs/deep/y.md", "{c}", "c", "node_modules/x/.env"] {
            std::fs::create_dir_all(directory.join(file).parent().unwrap()).unwrap();
            std::fs::write(directory.join(file), "").unwrap();
        }
        let check = |pattern, expected: &[&str]| {
            let expected: Vec<_> = expected.iter().map(|path| directory.join(path)).collect();
            assert_eq!(Patterns::new(&directory, [pattern]).unwrap().find_paths(), expected, "{pattern}");
        };
        check("**/.env", &[".ENV", "a/b/.env"]);
        check("node_modules/*/.env", &["node_modules/x/.env"]);
        check("docs/**", &["docs"]);
        check("docs/*.md", &["docs/x.md"]);
        check("docs/**/*.md", &["docs/deep/y.md", "docs/x.md"]);
        check("{c}", &["{c}"]);
        check("missing/**", &[]);
    }

    proptest::proptest! {
        #[test]
        fn escaped_path_matches_only_itself(path in r"[a*?\[\]{}!,-]{1,6}", other in r"[a*?\[\]{}!,-]{1,6}") {
            let patterns = Patterns::new(Path::new("/top"), [Patterns::escape(&path)]).unwrap();
            proptest::prop_assert!(patterns.matches(&path));
            proptest::prop_assert_eq!(patterns.matches(&other), other == path);
        }

        #[test]
        fn a_path_is_covered_as_one_glob_for_the_whole_pattern_would_cover_it(
            pattern in r"((\*\*|\*|[aB]\*?|\?|\*\.a|\[ab\])/){0,3}(\*|[aB]|\*\.a)", path in r"([abA](\.a)?/){0,3}[abA](\.a)?",
        ) {
            let whole = GlobBuilder::new(&pattern).literal_separator(true).case_insensitive(true).build().unwrap();
            let is_match = |above: &Path| above != Path::new("") && whole.compile_matcher().is_match(above);
            let covered = Patterns::new(Path::new("/top"), [&pattern]).unwrap().matches(&path);
            proptest::prop_assert_eq!(covered, Path::new(&path).ancestors().any(is_match));
        }
    }
}
