//! Calls that revert, apply or discard an ended task's changes.

use std::fs;

use reeve_api::{ApplyOptions, ClientInfo};
use reeve_model::{Caller, Code, Isolation, Report, Result, Task, Transfer, WorkspaceState, WorktreeState};
use reeve_workspace::{ChangeTracker, TaskTransfer, Workspace, to_relative_paths};

use super::query::load_ended_task;
use super::task_editor::{TaskEditor, describe_unmatched_path};
use crate::context::ServiceContext;
use crate::runner::describe_unknown_changes;
use crate::tasks::LockedTask;
use crate::transfers::TransferLease;

pub async fn revert_task(context: &ServiceContext, id: &str, paths: Vec<String>) -> Result<Transfer> {
    let locked = context.tasks.lock_task(id).await;
    let mut editor = TaskEditor::new(context, &locked, load_settled_task(context, &locked).await?);
    editor.task.check_changes_known()?;
    let find_directory = |task: &Task| Workspace::for_local_attempts(task).find_changed_directory();
    let Some(directory) = find_directory(&editor.task) else {
        let is_pending = editor.task.get_workspace_state() == Some(WorkspaceState::Pending);
        let note = format!("none of the task's work is in the project; `reeve discard {id}` deletes it");
        return Ok(Transfer { notes: Vec::from_iter(is_pending.then_some(note)), ..Transfer::default() });
    };
    let _lease = TransferLease::acquire(context, &directory).await?;
    let paths = to_relative_paths(&paths, &[&directory, &editor.task.spec().workspace]);
    let transfer = async {
        editor.update(ChangeTracker::finish_interrupted).await.map_err(describe_unknown_changes)?;
        let planned = editor
            .update(move |tracker| TaskTransfer(tracker).plan_revert(&directory, &paths))
            .await
            .map_err(|error| describe_unmatched_path(error, id, "change"))?;
        editor.execute(planned).await
    };
    let transfer = transfer.await;
    editor.close(transfer, false).await
}

pub async fn undo_revert(context: &ServiceContext, id: &str) -> Result<Transfer> {
    let locked = context.tasks.lock_task(id).await;
    let mut editor = TaskEditor::new(context, &locked, load_settled_task(context, &locked).await?);
    let directory = editor.task.journal.list_reverts().next_back().map(|revert| revert.directory.clone());
    let directory = directory.ok_or_else(|| Code::Conflict.with_message(format!("task {id} has no revert to undo")))?;
    let _lease = TransferLease::acquire(context, &directory).await?;
    let planned = editor.update(move |tracker| TaskTransfer(tracker).plan_undo(&directory)).await?;
    let transfer = editor.execute(planned).await;
    editor.close(transfer, false).await
}

pub async fn apply_task(
    context: &ServiceContext,
    id: &str,
    options: ApplyOptions,
    client: &ClientInfo,
) -> Result<Transfer> {
    let locked = context.tasks.lock_task(id).await;
    let mut editor = TaskEditor::new(context, &locked, load_settled_task(context, &locked).await?);
    if !check_can_apply(&editor.task, &options, client.caller)? {
        return Ok(Transfer::default());
    }
    let _lease = TransferLease::acquire(context, &editor.task.spec().workspace).await?;
    let includes_ignored = !options.include.is_empty();
    let transfer = editor.apply(options, &client.environment).await;
    let mut transfer = editor.close(transfer, false).await?;
    if transfer.conflicts.is_empty() {
        transfer.notes.extend(editor.task.describe_include_command());
    } else if let Some(isolation) = editor.task.isolation.as_ref().filter(|_| includes_ignored) {
        let directory =
            isolation.storage.join(if isolation.is_open { Isolation::FILES } else { Isolation::IGNORED_FILES });
        transfer.notes.push(format!("the worker's ignored files are in {}", directory.display()));
    }
    Ok(transfer)
}

pub async fn discard_task(context: &ServiceContext, id: &str) -> Result<Report> {
    context.disk_reserve.release_if_disk_is_full();
    let locked = context.tasks.lock_task(id).await;
    let mut task = load_settled_task(context, &locked).await?;
    check_has_workspace(&task)?;
    let is_applied = task.get_workspace_state() == Some(WorkspaceState::Applied)
        || task
            .worktree
            .as_ref()
            .is_some_and(|worktree| worktree.state == WorktreeState::Applied && !worktree.reverted);
    // `apply` keeps a directory that has edits outside the task's.
    let has_directory = task.isolation.as_ref().is_some_and(|isolation| isolation.is_open)
        || Workspace::for_local_attempts(&task).find_own_worktree().is_some();
    if is_applied && !has_directory {
        return Err(Code::Conflict.with_message(format!("task {id} has been applied; `reeve revert {id}` undoes that")));
    }
    if !is_applied {
        task.mark_discarded();
        locked.save(&task).await?;
    }
    let mut editor = TaskEditor::new(context, &locked, task);
    editor.close(Ok(Transfer::default()), true).await.map(|_| Report::for_task(&editor.task))
}

/// An ended task, after any transfer of it that was interrupted has been finished.
pub async fn load_settled_task(context: &ServiceContext, locked: &LockedTask<'_>) -> Result<Task> {
    let mut editor = TaskEditor::new(context, locked, load_ended_task(context, locked).await?);
    if let Some(planned) = &editor.task.journal.planned {
        let _lease = TransferLease::acquire(context, &planned.directory).await?;
        editor.resume().await?;
    }
    Ok(editor.task)
}

/// Completes each transfer during which an earlier service died. It must run before any task can see the project.
pub async fn finish_interrupted_transfers(context: &ServiceContext) -> Result<()> {
    let markers = context.home.list_apply_markers();
    let marked = markers.iter().map(|marker| fs::read_to_string(marker).unwrap_or_default());
    for id in context.tasks.store.list_interrupted_transfers().await?.into_iter().chain(marked) {
        let locked = context.tasks.lock_task(&id).await;
        if let Err(failure) = async { TaskEditor::new(context, &locked, locked.load().await?).resume().await }.await {
            tracing::error!(id, "cannot finish an interrupted transfer: {failure}");
        }
    }
    markers.iter().for_each(|marker| drop(fs::remove_file(marker)));
    Ok(())
}

fn check_has_workspace(task: &Task) -> Result<()> {
    if task.isolation.is_none() && task.worktree.is_none() {
        let id = &task.id;
        let message =
            format!("task {id} ran in place, so its changes are in the project; `reeve revert {id}` undoes them");
        return Err(Code::BadRequest.with_message(message));
    }
    Ok(())
}

/// False if all of the task's work is in the project already.
fn check_can_apply(task: &Task, options: &ApplyOptions, caller: Caller) -> Result<bool> {
    check_has_workspace(task)?;
    let (id, has_reverts) = (&task.id, task.journal.list_reverts().next().is_some());
    let is_pending = match (&task.isolation, &task.worktree) {
        _ if task.get_workspace_state() == Some(WorkspaceState::Discarded) => {
            return Err(
                Code::Conflict.with_message(format!("task {id} has been discarded, so it has nothing to apply"))
            );
        }
        (Some(isolation), _) => isolation.has_pending_work() || isolation.is_open || !options.include.is_empty(),
        (_, worktree) => worktree.as_ref().is_some_and(|worktree| worktree.state == WorktreeState::Open),
    };
    let problem = match task.describe_include_command() {
        _ if !options.include.is_empty() && caller == Caller::Agent => {
            format!("only the user can apply ignored files; ask them to run `reeve apply {id} --include PATH`")
        }
        Some(advice) if !is_pending && task.get_workspace_state() == Some(WorkspaceState::Pending) => advice,
        _ => return Ok(is_pending || has_reverts || task.worktree.as_ref().is_some_and(|worktree| worktree.reverted)),
    };
    Err(Code::Conflict.with_message(problem))
}
