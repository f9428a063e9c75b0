//! The last step of an attempt in a private workspace: its work is applied or kept, and its copy is given up.

use reeve_model::text::list_first;
use reeve_model::{Code, Event, Stop};
use reeve_workspace::{TaskTransfer, Workspace, describe_install_commands};

use super::control::RunControl;
use super::review::check_violations;
use crate::context::ServiceContext;
use crate::transfers::TransferLease;

/// Returns how the attempt ends.
pub async fn deliver_work(
    context: &ServiceContext,
    control: &mut RunControl,
    outcome: Result<(), Stop>,
) -> Result<(), Stop> {
    let task = control.recorder.task();
    let Workspace::Isolated { isolation, .. } = Workspace::for_task(task) else { return outcome };
    let applies_anyway = task.spec().applies_after_any_ending && !isolation.is_held;
    let mut outcome = if applies_anyway { check_violations(task).map_err(Stop::from).and(outcome) } else { outcome };
    let is_acceptable = outcome.is_ok() || applies_anyway && control.recorder.has_passed_review;
    if is_acceptable && isolation.has_pending_work() && !isolation.is_held {
        if outcome.is_ok() {
            control.recorder.mark_accepted();
        }
        if let Err(stop) = apply_work(context, control).await {
            // The failure of the apply is the one to act on. The earlier one becomes a note.
            if let Err(Stop::Failed(earlier)) = std::mem::replace(&mut outcome, Err(stop)) {
                control.recorder.add_note(earlier.message);
            }
        }
    }

    let recorder = &mut control.recorder;
    let task = recorder.task();
    let has_pending_work = task.isolation.as_ref().is_some_and(|isolation| isolation.has_pending_work());
    for note in describe_install_commands(&task.changes).filter(|_| has_pending_work).collect::<Vec<_>>() {
        recorder.add_result_note(note);
    }
    // Until the task is stored, the copy is the only record of its pending work.
    if !has_pending_work || recorder.save().await.is_ok() {
        if let Err(error) = recorder.update_isolated(|mut tracker| tracker.close()).await {
            recorder.add_note(format!("the workspace could not be closed: {error}"));
        }
        context.empty_trash();
    }
    outcome
}

async fn apply_work(context: &ServiceContext, control: &mut RunControl) -> Result<(), Stop> {
    let _lease = wait_for_project(context, control).await?;
    let recorder = &mut control.recorder;
    let mut transfer = recorder.update_workspace(|tracker| TaskTransfer(tracker).plan_apply(false)).await?;
    if transfer.conflicts.is_empty() {
        let executed = async {
            recorder.save().await?;
            reeve_model::Result::<_>::Ok(recorder.update_workspace(|tracker| TaskTransfer(tracker).execute()).await?)
        };
        transfer = transfer.merge(executed.await.inspect_err(|_| recorder.abandon_transfer())?);
    }
    if !transfer.conflicts.is_empty() {
        let (id, paths) = (&recorder.task().id, list_first(transfer.conflicts, 20));
        return Err(Code::ApplyConflict
            .with_message(format!(
                "the attempt was not applied, because the project has conflicting edits or files at {paths}. Undo those and run `reeve \
                 apply {id}`, or merge by hand from `reeve show {id} --diff`"
            ))
            .into());
    }
    transfer.notes.into_iter().for_each(|note| recorder.add_note(note));
    Ok(())
}

async fn wait_for_project(context: &ServiceContext, control: &mut RunControl) -> Result<TransferLease, Stop> {
    let project = control.recorder.task().spec().workspace.clone();
    loop {
        if let Some(lease) = TransferLease::try_acquire(context, &project).await? {
            control.recorder.set_block_reason(None);
            return Ok(lease);
        }
        let reason = match (context.scheduler.find_holder(&project), context.observation.get_lock()) {
            (Some(holder), _) => format!("waiting to apply the changes, while {holder}"),
            (None, Some(lock)) => {
                format!("waiting to apply the changes, until {:?} gives up the floor lock", lock.owner)
            }
            (None, None) => "waiting to apply the changes".into(),
        };
        control.recorder.events.push(Event::notice(reason.clone()));
        control.recorder.set_block_reason(Some(reason));
        let wait = async {
            tokio::select! {
                () = context.scheduler.wait_until_free(&project) => Ok(()),
                () = context.lifecycle.wait_for_stop() => {
                    Err(Code::WorkerLost.with_message("the service was stopped before the changes were applied; apply them"))
                }
            }
        };
        control.run_interruptible(wait).await??;
    }
}
