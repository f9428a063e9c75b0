//! Calls that prune old tasks, and verify the snapshots of the others.

use std::path::{Path, PathBuf};
use std::time::Duration;

use reeve_api::Pruned;
use reeve_model::{Result, Snapshot, Task, WorkspaceState, WorktreeState};
use reeve_platform::{now, run_blocking};
use reeve_workspace::Workspace;

use crate::context::ServiceContext;

/// How many tasks are locked and deleted at a time.
const BATCH_SIZE: usize = 200;

/// Each step is durable before the next begins, and a later call finishes an interrupted one.
pub async fn prune_tasks(context: &ServiceContext, older_than: Duration) -> Result<Pruned> {
    context.disk_reserve.release_if_disk_is_full();
    let cutoff = now().saturating_sub(older_than.as_millis().try_into().unwrap_or(u64::MAX));
    let is_expired = move |task: &Task| {
        task.status().has_ended() && task.attempt().ended_at <= Some(cutoff) && !has_unsettled_work(task)
    };
    let get_storage =
        |task: &Task| task.isolation.as_ref().map(|isolation| isolation.storage.clone()).filter(|path| path.exists());
    let expired =
        context.tasks.store.map_tasks(move |task| is_expired(&task).then(|| (get_storage(&task), task.id))).await?;
    let mut task_count = 0;
    for batch in expired.chunks(BATCH_SIZE) {
        // A call that has loaded one of them could otherwise store it again, without its snapshots.
        let mut locks = Vec::new();
        for (storage, id) in batch {
            let locked = locks.push_mut(context.tasks.lock_task(id).await);
            if let Some(storage) = storage.clone()
                && locked.find().await?.as_ref().is_some_and(is_expired)
            {
                let pool = context.workspace_pool.clone();
                run_blocking(move || pool.trash.add(&storage)).await?;
            }
        }
        task_count +=
            context.tasks.store.delete_tasks(batch.iter().map(|(_, id)| id.clone()).collect(), is_expired).await?;
    }
    let pool = context.workspace_pool.clone();
    run_blocking(move || pool.clear().and_then(|()| pool.trash.empty())).await?;
    // Either may need the space that the other frees, so neither failure skips the other.
    let shrunk = context.tasks.store.shrink().await;
    let snapshots_swept = delete_unused_snapshots(context).await?;
    if shrunk.is_err() {
        context.tasks.store.shrink().await?;
    }
    context.disk_reserve.restore();
    Ok(Pruned { tasks: task_count, snapshots_swept })
}

/// Work that was neither applied nor discarded, or a directory that the user may be editing.
fn has_unsettled_work(task: &Task) -> bool {
    task.get_workspace_state() == Some(WorkspaceState::Pending)
        || task.get_worktree_state() == Some(WorktreeState::Open)
        || task.journal.planned.is_some()
        || task.isolation.as_ref().is_some_and(|isolation| isolation.is_open && !isolation.is_discarded)
        || Workspace::for_local_attempts(task).find_own_worktree().is_some()
}

/// False if a task is running, whose snapshots may not be in the database yet.
async fn delete_unused_snapshots(context: &ServiceContext) -> Result<bool> {
    let _no_transfer = context.transfer_locks.lock("").await;
    let Some(_no_task) = context.scheduler.try_lease(Path::new("")) else { return Ok(false) };
    let (roots, snapshots) = (list_referenced_snapshots(context).await?, context.snapshots.clone());
    run_blocking(move || snapshots.delete_unreferenced(roots)).await?;
    Ok(true)
}

pub async fn find_damaged_snapshots(context: &ServiceContext) -> Result<Vec<PathBuf>> {
    // It overlaps only the lock of a deletion, which could make these snapshots seem to be missing.
    let _no_deletion = context.transfer_locks.lock("verification").await;
    let (roots, snapshots) = (list_referenced_snapshots(context).await?, context.snapshots.clone());
    Ok(run_blocking(move || snapshots.find_damaged_files(&roots)).await?)
}

async fn list_referenced_snapshots(context: &ServiceContext) -> Result<Vec<Snapshot>> {
    let list_snapshots = |task: Task| {
        task.list_ranges()
            .into_iter()
            .flat_map(|range| [range.before, range.after])
            .chain(task.journal.list_objects())
            .chain(task.isolation.as_ref().and_then(|isolation| isolation.before_setup.clone()))
            .chain(task.last_snapshot.clone())
            .collect::<Vec<_>>()
    };
    // First, since a task leaves this list only once it is in the database.
    let mut snapshots: Vec<_> = context.tasks.list_unsaved().await.into_iter().flat_map(list_snapshots).collect();
    snapshots.extend(context.tasks.store.map_tasks(list_snapshots).await?);
    Ok(snapshots)
}
