//! A task's snapshot ranges, and the changes that follow from them.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;

use reeve_model::{Change, ChangeKind, Lines, SnapshotRange, Task};
use reeve_platform::run_blocking;

use crate::SnapshotStore;

/// Adds `range` to the current attempt.
pub fn add_range(snapshots: &SnapshotStore, task: &mut Task, range: SnapshotRange) -> io::Result<()> {
    task.attempt_mut().ranges.push(range);
    let (attempt_ranges, task_ranges) = (&task.attempt().ranges, task.list_ranges());
    let changes = list_changes(snapshots, attempt_ranges)?;
    task.changes =
        if *attempt_ranges == task_ranges { changes.clone() } else { list_changes(snapshots, &task_ranges)? };
    task.attempt_mut().changes = changes;
    Ok(())
}

fn list_changes(snapshots: &SnapshotStore, ranges: &[SnapshotRange]) -> io::Result<Vec<Change>> {
    let mut changes = snapshots.list_changes(ranges)?;
    for change in &mut changes {
        let is_doubtful = |path| ranges.iter().any(|range| range.doubtful.contains(path));
        change.unattributed = change.old_path.iter().chain([&change.path]).any(is_doubtful);
    }
    Ok(changes)
}

/// All of the task's net changes, including those in commits and in `.git`, which no snapshot holds.
pub fn list_outstanding_changes(task: &Task) -> Vec<Change> {
    let control_files = task.changed_control_files.iter().map(|(path, original)| {
        let kind = if original.is_some() { ChangeKind::Modified } else { ChangeKind::Added };
        Change::new(path.clone(), kind)
    });
    let listed: HashSet<_> = task.changes.iter().map(|change| &change.path).collect();
    let committed =
        task.committed.iter().flat_map(|committed| &committed.changes).filter(|change| !listed.contains(&change.path));
    task.changes.iter().chain(committed).cloned().chain(control_files).collect()
}

/// The lines of the changes, in the order of [`list_outstanding_changes`]. None tells a policy that they are unknown.
pub async fn read_changed_lines(snapshots: &Arc<SnapshotStore>, task: &Task) -> Vec<Option<Lines>> {
    let (snapshots, ranges) = (snapshots.clone(), task.list_ranges());
    let result = run_blocking(move || snapshots.read_lines(&ranges)).await;
    let mut by_path =
        result.inspect_err(|error| tracing::warn!("cannot read the changed lines: {error}")).unwrap_or_default();
    task.changes.iter().map(|change| by_path.remove(&change.path)).collect()
}
