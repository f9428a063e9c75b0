//! The lines that a range added and removed, for the policies that ask to see them.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read};

use bstr::ByteSlice;
use reeve_model::{Line, Lines, SnapshotRange};

use super::diff::list_changes;
use super::objects::ObjectStore;

/// By [`Line::weight`], for all files together.
const MAX_TOTAL_WEIGHT: usize = 16 * Lines::MAX_WEIGHT;

/// By path, for each of the range's changes whose lines are all within the bounds.
pub fn read_lines(store: &ObjectStore, range: &SnapshotRange) -> io::Result<HashMap<String, Lines>> {
    let changes = list_changes(store, range)?;
    // As text, or one NUL would hide a whole file.
    let patch = ["diff-tree", "-r", "-M", "--unified=0", "--text", &range.before.0, &range.after.0];
    let mut git = store.git().args(patch).discard_stderr().spawn()?;
    let files = parse_patch(BufReader::new(git.stdout.take().expect("stdout is piped")));
    let (status, files) = (git.wait()?, files?);
    if !status.success() || files.len() != changes.len() {
        return Err(io::Error::other(format!("git printed an incomplete patch ({status})")));
    }
    Ok(changes.into_iter().zip(files).filter_map(|(change, lines)| Some((change.path, lines?))).collect())
}

/// The lines of each file in a patch without context, in its order. None for a file that is past a bound.
fn parse_patch(mut patch: impl BufRead) -> io::Result<Vec<Option<Lines>>> {
    let mut files: Vec<Option<Lines>> = Vec::new();
    let (mut row, mut header) = (Vec::new(), Vec::new());
    // The weights of the earlier files and of this one, and within a hunk the next old and new line numbers.
    let (mut kept, mut weight, mut numbers) = (0, 0, None);
    loop {
        row.clear();
        if patch.by_ref().take(Lines::MAX_WEIGHT as u64).read_until(b'\n', &mut row)? == 0 {
            return Ok(files);
        }
        if row.pop_if(|end| *end == b'\n').is_none() {
            // What was read of it is past the bound already.
            patch.skip_until(b'\n')?;
        }
        if row.starts_with(b"diff --git ") {
            numbers = None;
            // A file that became a link, or the reverse, is printed as a deletion and an addition.
            if row != header {
                header.clone_from(&row);
                kept += std::mem::take(&mut weight);
                files.push(Some(Lines::default()));
            }
        } else if row.starts_with(b"@@ ") {
            numbers = Some(parse_hunk_header(&row).ok_or_else(|| io::Error::other("git printed an unreadable hunk"))?);
        } else if let (Some((old, new)), Some(file)) = (&mut numbers, files.last_mut()) {
            let (list, next) = match (row.first(), file.as_mut()) {
                (Some(b'+'), Some(lines)) => (&mut lines.added, new),
                (Some(b'-'), Some(lines)) => (&mut lines.removed, old),
                _ => continue,
            };
            let line = Line { number: *next, text: row[1..].to_str_lossy().into() };
            (*next, weight) = (next.saturating_add(1), weight + line.weight());
            list.push(line);
            if weight > Lines::MAX_WEIGHT.min(MAX_TOTAL_WEIGHT - kept) {
                (*file, weight) = (None, 0);
            }
        }
    }
}

/// `@@ -OLD[,COUNT] +NEW[,COUNT] @@`
fn parse_hunk_header(row: &[u8]) -> Option<(u32, u32)> {
    let mut starts =
        row.split_str(" ").skip(1).map(|range| range.get(1..)?.to_str().ok()?.split(',').next()?.parse().ok());
    starts.next()?.zip(starts.next()?)
}
