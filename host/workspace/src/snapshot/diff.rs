//! What differs between snapshots.

use std::collections::BTreeMap;
use std::io;

use bstr::{BString, ByteSlice};
use reeve_model::{Change, ChangeKind, SnapshotRange};

use super::blob::Blob;
use super::objects::{ObjectStore, ObjectWriter, explain_git_error};
use super::tree::{read_tree, write_tree};
use crate::git;
use crate::listing::list_parents;

/// One file's net change over a number of ranges. None means that the file is absent.
pub struct NetChange {
    pub old: Option<Blob>,
    pub new: Option<Blob>,
    /// Somebody else has changed it too, or may have.
    pub shared: bool,
}

fn build_parse_error() -> io::Error {
    io::Error::other("git printed a diff that Reeve cannot read")
}

/// Renames are found, and lines counted.
pub fn list_changes(store: &ObjectStore, range: &SnapshotRange) -> io::Result<Vec<Change>> {
    let output = run_diff(store, range, &["-M", "--raw", "--numstat"])?;
    parse_changes(&output).ok_or_else(build_parse_error)
}

/// One range with the net changes of several, and nothing that happened between them. None if there are none.
pub fn combine_ranges(store: &ObjectStore, ranges: &[SnapshotRange]) -> io::Result<Option<SnapshotRange>> {
    if ranges.len() <= 1 {
        return Ok(ranges.first().cloned());
    }
    let (net, writer) = (compute_net_changes(store, ranges)?, ObjectWriter::new(store)?);
    let before = write_tree(&writer, net.iter().filter_map(|(path, net)| Some((path, net.old?))))?;
    let after = write_tree(&writer, net.iter().filter_map(|(path, net)| Some((path, net.new?))))?;
    writer.commit().map(|()| Some(SnapshotRange::new(before, after)))
}

/// The range as if only the paths that pass `filter` had changed.
pub fn filter_range(
    store: &ObjectStore,
    range: &SnapshotRange,
    filter: impl Fn(&str) -> bool,
) -> io::Result<SnapshotRange> {
    let mut changes = diff_files(store, range)?;
    changes.retain(|path, _| filter(&path.to_str_lossy()));
    if changes.is_empty() {
        return Ok(SnapshotRange::new(range.before.clone(), range.before.clone()));
    }
    let mut files = read_tree(store, &range.before)?;
    for (path, net) in changes {
        files.remove(&path);
        if let Some(blob) = net.new {
            for parent in list_parents(&path) {
                files.remove(parent.as_bstr());
            }
            files.insert(path, blob);
        }
    }
    let writer = ObjectWriter::new(store)?;
    let after = write_tree(&writer, files.iter().map(|(path, blob)| (path, *blob)))?;
    writer.commit().map(|()| SnapshotRange::new(range.before.clone(), after))
}

pub fn compute_net_changes(store: &ObjectStore, ranges: &[SnapshotRange]) -> io::Result<BTreeMap<BString, NetChange>> {
    let mut files = BTreeMap::<BString, NetChange>::new();
    for (index, range) in ranges.iter().enumerate() {
        if !files.is_empty() {
            // A file that was restored between two ranges is no longer changed.
            let gap = SnapshotRange::new(ranges[index - 1].after.clone(), range.before.clone());
            let gap_changes = diff_files(store, &gap)?;
            files.retain(|path, net| gap_changes.get(path).is_none_or(|other| other.new != net.old));
        }
        for (path, step) in diff_files(store, range)? {
            let is_doubtful = range.doubtful.contains(&*path.to_str_lossy());
            let net = files.entry(path).or_insert(NetChange { new: step.old, ..step });
            net.shared |= net.new != step.old || is_doubtful;
            net.new = step.new;
        }
    }
    files.retain(|_, net| net.old != net.new);
    Ok(files)
}

pub fn diff_files(store: &ObjectStore, range: &SnapshotRange) -> io::Result<BTreeMap<BString, NetChange>> {
    parse_files(&run_diff(store, range, &["--no-renames", "--raw"])?)
}

fn run_diff(
    store: &ObjectStore,
    SnapshotRange { before, after, .. }: &SnapshotRange,
    format: &[&str],
) -> io::Result<Vec<u8>> {
    if before == after {
        return Ok(Vec::new());
    }
    store
        .git()
        .args(["diff-tree", "-r", "-z"])
        .args(format)
        .args([&before.0, &after.0])
        .run()
        .map_err(explain_git_error)
}

/// Reads a raw diff without renames.
fn parse_files(output: &[u8]) -> io::Result<BTreeMap<BString, NetChange>> {
    let fields: Vec<_> = git::split_fields(output).collect();
    let file = |entry: &[&[u8]]| {
        let (old, new, _) = parse_header(entry[0])?;
        Some(((*entry.get(1)?).into(), NetChange { old, new, shared: false }))
    };
    fields.chunks(2).map(file).collect::<Option<_>>().ok_or_else(build_parse_error)
}

/// `:OLD-MODE NEW-MODE OLD-ID NEW-ID STATUS`
fn parse_header(header: &[u8]) -> Option<(Option<Blob>, Option<Blob>, ChangeKind)> {
    let fields: Vec<_> = header.to_str().ok()?.strip_prefix(':')?.split(' ').collect();
    let [old_mode, new_mode, old_id, new_id, status] = fields[..] else { return None };
    let parse_blob = |mode, id| Blob::parse(mode, id).map(|blob| (blob.mode != 0).then_some(blob));
    let kind = match status.as_bytes().first()? {
        b'A' => ChangeKind::Added,
        b'D' => ChangeKind::Deleted,
        b'R' => ChangeKind::Renamed,
        _ => ChangeKind::Modified,
    };
    Some((parse_blob(old_mode, old_id)?, parse_blob(new_mode, new_id)?, kind))
}

/// First comes a header and the paths of every change, then the counts of lines in the same order.
fn parse_changes(output: &[u8]) -> Option<Vec<Change>> {
    let (mut fields, mut changes) = (git::split_fields(output).peekable(), Vec::new());
    while let Some(header) = fields.next_if(|field| field.starts_with(b":")) {
        let (_, _, kind) = parse_header(header)?;
        let mut path = || fields.next().map(|path| path.to_str_lossy().into_owned());
        let old_path = if kind == ChangeKind::Renamed { Some(path()?) } else { None };
        changes.push(Change { old_path, ..Change::new(path()?, kind) });
    }
    for change in &mut changes {
        let mut counts = fields.next()?.split_str("\t").map(|count| count.to_str().ok()?.parse().ok());
        (change.added, change.removed) = (counts.next()?, counts.next()?);
        if change.kind == ChangeKind::Renamed {
            fields.nth(1)?;
        }
    }
    Some(changes)
}
