//! Keeps the contents of read-denied files out of the git objects that a worker can read.
//!
//! Commits and trees stay as they are, so ids mean the same on both sides. Each withheld blob reads as empty.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead, Seek, Write};
use std::path::Path;

use bstr::{BString, ByteSlice};
use flate2::Compression;
use flate2::write::ZlibEncoder;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::record::{read_record, write_record};
use crate::git::{self, Git, RawChange};
use crate::listing::to_path;
use crate::refs::Refs;
use crate::subtree::Subtree;
use crate::{Patterns, Repository};

/// What earlier searches of one repository found, so that each commit is read once.
#[derive(Default, Serialize, Deserialize)]
struct SearchedHistory {
    tips: BTreeSet<String>,
    blobs: BTreeSet<String>,
}

#[derive(Default)]
pub struct HiddenObjects {
    pub blobs: BTreeSet<String>,
    /// The entries of the index that the worker may not read.
    pub tracked_paths: Vec<BString>,
}

impl HiddenObjects {
    /// `existing` are the hidden paths of the working tree, relative to its root.
    pub fn find(repository: &Repository, hidden: &Patterns, existing: &[BString], cache: &Path) -> io::Result<Self> {
        let (root, git) = (&repository.root, || Git::at(&repository.root));
        let is_hidden = |name: &[u8]| hidden.matches(to_path(root, name));
        let mut found = Self { blobs: search_commits(repository, is_hidden, cache)?, tracked_paths: Vec::new() };

        // A file that was once staged leaves a blob that no commit refers to.
        let files = existing
            .iter()
            .flat_map(|name| Subtree::new(root, name))
            .filter(|(_, file)| file.is_file() && file.len() > 0);
        let can_be_hashed = |name: &BString| !name.contains(&b'\n') && File::open(to_path(root, name)).is_ok();
        let lines = files.map(|(name, _)| name).filter(can_be_hashed).map(|name| [b"./", &name[..], b"\n"].concat());
        let files = lines.concat();
        let ids = git().args(["hash-object", "--no-filters", "--stdin-paths"]).run_with_input(&files)?;
        let stored = git().args(["cat-file", "--batch-check=%(objectname)"]).run_with_input(&ids)?;
        found.blobs.extend(
            ByteSlice::lines(&stored[..]).filter(|line| !line.ends_with(b"missing")).map(|id| id.to_str_lossy().into()),
        );

        let mut readable = Vec::new();
        // `MODE ID STAGE\tPATH`
        for entry in git::split_fields(&git().args(["ls-files", "-z", "--stage"]).run()?) {
            let Some((header, name)) = entry.split_once_str("\t") else { continue };
            let id = header.fields().nth(1).unwrap_or_default().to_str_lossy().into_owned();
            if is_hidden(name) {
                found.tracked_paths.push(name.into());
                found.blobs.insert(id);
            } else {
                readable.push(id);
            }
        }
        // The worker can read the same content at another path.
        for id in &readable {
            found.blobs.remove(id);
        }
        Ok(found)
    }

    /// Fills the new directory `objects` with what `refs` and the index reach, except the hidden blobs.
    pub fn write_filtered_objects(&self, repository: &Repository, refs: &Refs, objects: &Path) -> io::Result<()> {
        fs::create_dir_all(objects.join("pack"))?;
        let options =
            ["--objects", "--single-worktree", "--indexed-objects", "--missing=allow-any", "--ignore-missing"];
        let tips = git::join_lines(refs.list_direct().map(|(_, id)| id));
        let mut list = tempfile::tempfile_in(objects)?;
        let mut writer = io::BufWriter::new(&list);
        Git::at(&repository.root).args(["rev-list"]).args(options).args(["--stdin"]).stream_output(
            &tips,
            |output| {
                for line in output.split(b'\n') {
                    let line = line?;
                    match line.fields().next().map(|id| id.to_str_lossy()).filter(|id| self.blobs.contains(&**id)) {
                        Some(id) => write_empty_blob(objects, &id)?,
                        None => writer.write_all(&[&line[..], b"\n"].concat())?,
                    }
                }
                writer.flush()
            },
        )?;
        drop(writer);
        list.rewind()?;
        let mut pack = Git::at(&repository.root).args(["pack-objects", "--quiet", "--window=0", "--stdout"]);
        let packed = tempfile::NamedTempFile::new_in(objects)?;
        pack.0.stdin(list).stdout(packed.reopen()?);
        pack.run()?;
        let path = objects.join("pack/pack-filtered.pack");
        packed.persist(&path)?;
        Git::at(&repository.root).args(["index-pack"]).args([path]).run().map(drop)
    }
}

/// The blobs at hidden paths, in any commit that a ref or a reflog reaches.
fn search_commits(
    repository: &Repository,
    is_hidden: impl Fn(&[u8]) -> bool,
    cache: &Path,
) -> io::Result<BTreeSet<String>> {
    let mut searched: SearchedHistory = read_record(cache).unwrap_or_default();
    let refs = Refs::read(&repository.own, &repository.common)?;
    let exclusions = git::join_lines(searched.tips.iter().map(|id| format!("^{id}")));
    let options = ["--format=", "--no-show-signature", "--no-color", "--root", "--diff-merges=first-parent"];
    let log = Git::at(&repository.root).args(["log"]).args(options).args(RawChange::OPTIONS);
    log.args(["--ignore-missing", "--all", "--reflog", "--stdin"]).stream_output(&exclusions, |output| {
        output.split(0).process_results(|fields| {
            let changes = RawChange::parse_all(fields.filter(|field| !field.trim().is_empty()));
            let hidden = changes.filter(|change| !change.is_submodule() && is_hidden(&change.path));
            searched.blobs.extend(hidden.filter_map(|change| Some(change.new?.1)));
        })
    })?;
    searched.tips = refs.list_direct().map(|(_, id)| id.into()).collect();
    // It is only a cache, which another task may be writing.
    let _ = fs::create_dir_all(cache.with_file_name("")).and_then(|()| write_record(cache, &searched));
    Ok(searched.blobs)
}

/// Git needs an object for each entry of a tree, and checks a blob against its id only in a few commands.
fn write_empty_blob(objects: &Path, id: &str) -> io::Result<()> {
    let directory = objects.join(&id[..2]);
    fs::create_dir_all(&directory)?;
    let mut encoder = ZlibEncoder::new(File::create(directory.join(&id[2..]))?, Compression::fast());
    encoder.write_all(b"blob 0\0")?;
    encoder.finish().map(drop)
}
