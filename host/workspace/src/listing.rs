//! Which files of a directory are the project's: those that git tracks or would, in nested repositories too. Git's
//! own listing stops at a nested repository, and does not apply outside one.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::io::{self, ErrorKind};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bstr::{BString, ByteSlice, ByteVec};
use rayon::prelude::*;
use reeve_model::text::head;
use reeve_platform::FileFingerprint;
use serde::{Deserialize, Serialize};

use crate::Repository;
use crate::git::{self, Git};
use crate::ignore_rules::IgnoreRules;
use crate::patterns::{MAX_DEPTH, TOOL_DIRECTORIES};

/// A [`FileFingerprint`] in a form that can be stored.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct FileState {
    pub digest: u64,
    /// Any later change of the file changes its digest.
    pub is_settled: bool,
}

impl FileState {
    pub fn new(metadata: &Metadata, read_at: SystemTime) -> Self {
        let fingerprint = FileFingerprint::new(metadata);
        Self { digest: fingerprint.to_digest(), is_settled: fingerprint.is_settled(read_at) }
    }

    pub fn to_cache_key(self) -> Option<u64> {
        self.is_settled.then_some(self.digest)
    }
}

/// Paths are relative, with `/` between components, as git has them.
pub struct Listing {
    pub files: BTreeMap<BString, FileState>,
    /// The topmost files and directories that were left out.
    pub ignored: BTreeSet<BString>,
    pub other: OtherEntries,
    started_at: SystemTime,
}

/// In no particular order.
#[derive(Default)]
pub struct OtherEntries {
    pub directories: Vec<(BString, FileState)>,
    /// The files and directories that not everybody may read, with their permissions.
    pub private: Vec<(BString, u32)>,
    /// Devices, sockets and named pipes.
    pub special: Vec<BString>,
    /// The entries that are named `.git`.
    pub git_entries: Vec<BString>,
    /// The directories among `ignored` that the user may not list.
    pub unreadable: Vec<BString>,
}

impl OtherEntries {
    fn extend(&mut self, other: Self) {
        self.directories.extend(other.directories);
        self.private.extend(other.private);
        self.special.extend(other.special);
        self.git_entries.extend(other.git_entries);
        self.unreadable.extend(other.unreadable);
    }
}

impl Listing {
    /// Whatever is in `skip` counts as ignored, whatever the rules say now.
    pub fn scan(directory: &Path, skip: &BTreeSet<BString>) -> io::Result<Self> {
        let started_at = SystemTime::now();
        let walk = Walk { started_at, skip, applies_rules: true };
        let rules = Repository::find(directory).and_then(|repository| IgnoreRules::inherit(&repository, directory));
        let WalkResult { files, ignored, other, mut repositories, .. } =
            walk.visit_tree(directory, BString::default(), rules.clone().unwrap_or_default())?;
        repositories.extend(rules.map(|_| BString::default()));
        let mut listing =
            Self { files: files.into_iter().collect(), ignored: ignored.into_iter().collect(), other, started_at };
        let tracked: Vec<_> =
            repositories.par_iter().flat_map_iter(|name| listing.find_tracked_ignored(directory, name, skip)).collect();
        for name in &tracked {
            listing.add(directory, name);
        }
        Ok(listing)
    }

    /// The files that lie in what was ignored, and that the repository at `name` tracks all the same.
    fn find_tracked_ignored(&self, directory: &Path, name: &BString, skip: &BTreeSet<BString>) -> Vec<BString> {
        let prefix_length = join_name(name, b"").len();
        let ignored: Vec<_> = self.ignored.range(range_inside(name)).filter(|path| !skip.contains(*path)).collect();
        if ignored.is_empty() {
            return Vec::new();
        }
        let git = Git::at(&to_path(directory, name)).args(["--literal-pathspecs", "ls-files", "-z"]);
        // A repository that git cannot read tracks none.
        let tracked = git.limit_to_paths(ignored.iter().map(|path| &path[prefix_length..])).run().unwrap_or_default();
        let names = git::split_fields(&tracked).map(|file| join_name(name, file));
        names.filter(|file| is_within(&self.ignored, file) && !is_within(skip, file)).collect()
    }

    /// Adds a file, or all that a directory holds, ignored or not.
    pub fn include(&mut self, directory: &Path, path: &Path) -> io::Result<()> {
        let Some(name) = to_name(directory, path) else { return Ok(()) };
        self.add(directory, &name);
        if !self.files.contains_key(&name) && path.is_dir() {
            let walk = Walk { started_at: self.started_at, skip: &BTreeSet::new(), applies_rules: false };
            let found = walk.visit_tree(path, name, IgnoreRules::default())?;
            self.files.extend(found.files);
            self.ignored.extend(found.ignored);
            self.other.private.extend(found.other.private);
        }
        Ok(())
    }

    /// Adds a path if it is a file or link that git could add: one reached through no link.
    pub fn add(&mut self, directory: &Path, name: &[u8]) {
        let metadata = |name: &[u8]| directory.join(name.to_path_lossy()).symlink_metadata().ok();
        if !self.files.contains_key(name.as_bstr())
            && let Some(file) = metadata(name).filter(|file| file.is_file() || file.is_symlink())
            && list_parents(name).all(|parent| metadata(parent).is_some_and(|parent| parent.is_dir()))
            && !is_in_other_case(&directory.join(name.to_path_lossy()))
        {
            self.files.insert(name.into(), FileState::new(&file, self.started_at));
            self.other.private.extend(reeve_platform::get_private_mode(&file).map(|mode| (name.into(), mode)));
        }
    }

    /// As [`Self::add`] for each of `names`, which are sorted. It takes one pass over those that are listed already.
    pub fn add_sorted<'a>(&mut self, directory: &Path, names: impl Iterator<Item = &'a BString>) {
        let mut listed = self.files.keys().peekable();
        let is_unlisted = |name: &&BString| {
            while listed.next_if(|other| other < name).is_some() {}
            listed.next_if_eq(name).is_none()
        };
        for name in names.filter(is_unlisted).collect::<Vec<_>>() {
            self.add(directory, name);
        }
    }
}

/// Whether `name` or one of its parents is in `paths`.
pub fn is_within(paths: &BTreeSet<BString>, name: &[u8]) -> bool {
    find_enclosing(paths, name).is_some()
}

/// The topmost of `name` and its parents that is in `paths`.
pub fn find_enclosing<'a>(paths: &'a BTreeSet<BString>, name: &[u8]) -> Option<&'a BString> {
    paths.first()?;
    list_parents(name).chain([name]).find_map(|prefix| paths.get(prefix.as_bstr()))
}

/// The range of the names that are inside the directory `name`.
pub fn range_inside(name: &[u8]) -> (Bound<BString>, Bound<BString>) {
    match name {
        [] => (Bound::Unbounded, Bound::Unbounded),
        // `0` follows `/`.
        _ => (Bound::Included([name, b"/"].concat().into()), Bound::Excluded([name, b"0"].concat().into())),
    }
}

/// Where case does not matter, a file that was renamed from `Foo` to `foo` is still found by its old name.
fn is_in_other_case(path: &Path) -> bool {
    let lower = |path: &Path| path.to_string_lossy().to_lowercase();
    dunce::canonicalize(path).is_ok_and(|real| real != path && lower(&real) == lower(path) && !path.is_symlink())
}

/// `a`, `a/b` for `a/b/c`.
pub fn list_parents(name: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    memchr::memchr_iter(b'/', name).map(|slash| &name[..slash])
}

/// The directory, which is empty for the root, and the last component.
pub fn split_name(name: &[u8]) -> (&[u8], &[u8]) {
    name.rsplit_once_str("/").unwrap_or((b"", name))
}

pub fn is_in_git_directory(name: &[u8]) -> bool {
    name.split_str("/").any(|component| component.eq_ignore_ascii_case(b".git"))
}

pub fn join_name(parent: &[u8], name: &[u8]) -> BString {
    if parent.is_empty() { name.into() } else { [parent, b"/", name].concat().into() }
}

/// None unless `path` is in `root`.
pub fn to_name(root: &Path, path: &Path) -> Option<BString> {
    Some(bstr::join("/", path.strip_prefix(root).ok()?.iter().map(Vec::from_os_str_lossy)).into())
}

pub fn to_path(root: &Path, name: &[u8]) -> PathBuf {
    if name.is_empty() { root.into() } else { root.join(name.to_path_lossy()) }
}

struct Walk<'a> {
    started_at: SystemTime,
    skip: &'a BTreeSet<BString>,
    applies_rules: bool,
}

#[derive(Default)]
struct WalkResult {
    files: Vec<(BString, FileState)>,
    ignored: Vec<BString>,
    other: OtherEntries,
    /// The directories that are nested repositories.
    repositories: Vec<BString>,
    unvisited: Vec<Subdirectory>,
}

struct Subdirectory {
    path: PathBuf,
    name: BString,
    inherited_rules: IgnoreRules,
}

impl Walk<'_> {
    /// Goes level by level, since a recursion as deep as the tree could overflow the stack.
    fn visit_tree(&self, path: &Path, name: BString, rules: IgnoreRules) -> io::Result<WalkResult> {
        let mut found = self.visit_directory(path, &name, rules)?;
        while !found.unvisited.is_empty() {
            let level = std::mem::take(&mut found.unvisited).into_par_iter();
            for inner in level.map(|directory| self.visit_subdirectory(directory)).collect::<io::Result<Vec<_>>>()? {
                found.files.extend(inner.files);
                found.ignored.extend(inner.ignored);
                found.other.extend(inner.other);
                found.repositories.extend(inner.repositories);
                found.unvisited.extend(inner.unvisited);
            }
        }
        Ok(found)
    }

    fn visit_subdirectory(&self, Subdirectory { path, name, inherited_rules }: Subdirectory) -> io::Result<WalkResult> {
        let fail = |problem: String| {
            let name = name.to_str_lossy();
            io::Error::other(format!("cannot list {}: {problem}; have git ignore it", head(&name, 100)))
        };
        if list_parents(&name).count() >= MAX_DEPTH {
            return Err(fail(format!("it is more than {MAX_DEPTH} directories deep")));
        }
        let nested = Repository::open_root(&path).filter(|_| self.applies_rules);
        let own_rules = nested.and_then(|repository| IgnoreRules::inherit(&repository, &path));
        let repositories = own_rules.iter().map(|_| name.clone()).collect();
        match self.visit_directory(&path, &name, own_rules.unwrap_or(inherited_rules)) {
            Ok(found) => Ok(WalkResult { repositories, ..found }),
            Err(error) => match error.kind() {
                ErrorKind::PermissionDenied => {
                    let other = OtherEntries { unreadable: vec![name.clone()], ..OtherEntries::default() };
                    Ok(WalkResult { ignored: vec![name], other, ..WalkResult::default() })
                }
                // It has been removed since its parent was listed.
                ErrorKind::NotFound | ErrorKind::NotADirectory => Ok(WalkResult::default()),
                _ => Err(fail(error.to_string())),
            },
        }
    }

    fn visit_directory(&self, path: &Path, name: &[u8], mut rules: IgnoreRules) -> io::Result<WalkResult> {
        let entries = path.read_dir()?.map(|entry| entry.map(|entry| (entry.file_name(), entry)));
        let mut entries = entries.collect::<io::Result<Vec<_>>>()?;
        // Each level of the tree is then nearly sorted, which makes the sort of all files nearly linear.
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        if self.applies_rules && entries.iter().any(|(file_name, _)| file_name == ".gitignore") {
            rules.add_file(path, &path.join(".gitignore"));
        }

        let mut found = WalkResult::default();
        for (file_name, entry) in entries {
            let name = join_name(name, &Vec::from_os_str_lossy(&file_name));
            if file_name.eq_ignore_ascii_case(".git") {
                found.other.git_entries.push(name);
                continue;
            }
            if !self.applies_rules && TOOL_DIRECTORIES.iter().any(|name| file_name == *name) {
                continue;
            }
            let metadata = match entry.metadata() {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                metadata => metadata?,
            };
            if self.skip.contains(&name) || rules.is_ignored(|| entry.path(), metadata.is_dir()) {
                found.ignored.push(name);
                continue;
            }
            found.other.private.extend(reeve_platform::get_private_mode(&metadata).map(|mode| (name.clone(), mode)));
            let state = FileState::new(&metadata, self.started_at);
            if metadata.is_dir() {
                found.other.directories.push((name.clone(), state));
                found.unvisited.push(Subdirectory { path: entry.path(), name, inherited_rules: rules.clone() });
            } else if metadata.is_file() || metadata.is_symlink() {
                found.files.push((name, state));
            } else {
                found.other.special.push(name);
            }
        }
        Ok(found)
    }
}
