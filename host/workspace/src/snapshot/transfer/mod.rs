//! Takes a task's changes out of a directory, or brings them into one, without losing anybody else's.
//!
//! A transfer is planned first, which stores every file that it will overwrite. Files are compared by id and streamed,
//! so memory does not depend on their size.

mod change_set;
mod executor;
mod planner;

use std::io;
use std::path::Path;

use cap_std::fs::Dir;
use reeve_model::{Transfer, WriteSet};

use super::objects::ObjectStore;
pub use change_set::ChangeSet;
use executor::Executor;
pub use planner::ConflictRule;
use planner::{Plan, Planner};

pub struct TransferPlan {
    pub writes: WriteSet,
    /// The files that it leaves alone.
    pub conflicts: Vec<String>,
}

pub fn plan_transfer(
    store: &ObjectStore,
    directory: &Path,
    changes: ChangeSet,
    rule: ConflictRule,
) -> io::Result<TransferPlan> {
    let root = Dir::open_ambient_dir(directory, cap_std::ambient_authority())?;
    let Plan { edits, conflicts } = Planner::new(store, &root, rule)?.plan(changes)?;
    Ok(TransferPlan { writes: WriteSet { directory: directory.into(), ..edits.to_write_set() }, conflicts })
}

/// Writes nothing if a file has changed since the plan.
pub fn execute_transfer(store: &ObjectStore, writes: &WriteSet) -> io::Result<Transfer> {
    let root = Dir::open_ambient_dir(&writes.directory, cap_std::ambient_authority())?;
    let changes = ChangeSet::from_write_set(writes)?;
    let written = changes.files.keys().map(ToString::to_string).collect();
    let Plan { edits, conflicts } = Planner::new(store, &root, ConflictRule::Skip)?.plan(changes)?;
    if !conflicts.is_empty() {
        return Ok(Transfer { conflicts, ..Transfer::default() });
    }
    Executor::new(store, &root, &edits).execute()?;
    Ok(Transfer { written, ..Transfer::default() })
}
