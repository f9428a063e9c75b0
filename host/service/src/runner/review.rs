//! Tracks the changes that a worker or the checks make, and has the policies evaluate them.

use std::io;

use reeve_model::session::Reply;
use reeve_model::text::count;
use reeve_model::{
    Action, Approval, ChangeSource, Code, Decision, Evidence, Failure, PendingRequest, Result, Stop, Subject, Task,
    Timestamp,
};
use reeve_policy::PolicyEngine;
use reeve_workspace::{Attribution, Patterns, WorkspacePaths, list_outstanding_changes, read_changed_lines};

use super::control::RunControl;
use super::recorder::TaskRecorder;
use crate::context::ServiceContext;
use crate::plan::LoadedAttempt;

/// Once this has returned, the source's changes are listed even if the service dies.
pub async fn start_tracking(
    recorder: &mut TaskRecorder,
    attempt: &LoadedAttempt,
    source: ChangeSource,
) -> Result<WorkspacePaths> {
    let (task, plan) = (recorder.task(), &attempt.plan);
    let (mut watched_patterns, is_isolated) = (attempt.policies.list_watched_patterns(), task.isolation.is_some());
    if !is_isolated {
        watched_patterns.extend(Patterns::convert_arguments(&task.spec().include, &[&task.spec().workspace]));
    }
    // In a private workspace, what a build writes is thrown away.
    let allows_edits = plan.approval != Approval::ReadOnly || is_isolated && source != ChangeSource::Worker;
    let is_read_only = !allows_edits && plan.confinement().capabilities().restricts_writes;
    let describe_error =
        |error| Code::SetupFailed.with_message(format!("the directory could not be recorded: {error}"));
    recorder.has_passed_review = false;
    recorder
        .update_workspace(move |tracker| tracker.start(source, watched_patterns, is_read_only))
        .await
        .map_err(describe_error)?;
    recorder.save().await?;
    recorder.update_workspace(move |tracker| tracker.prepare_launch(source, allows_edits)).await.map_err(describe_error)
}

/// The tracked processes must have ended. `ended_at` is when, if that was some time ago.
pub async fn finish_tracking(
    recorder: &mut TaskRecorder,
    ended_at: Option<Timestamp>,
    attribution: Option<Attribution>,
) -> Result<()> {
    recorder
        .update_workspace(move |tracker| tracker.finish(ended_at, attribution.as_ref()))
        .await
        .map_err(describe_unknown_changes)
}

/// Finishes tracking and reviews the changes, whatever the `outcome` of the tracked step. Returns the combined outcome.
pub async fn review_step(
    context: &ServiceContext,
    control: &mut RunControl,
    policies: &PolicyEngine,
    outcome: Result<(), Stop>,
    attribution: Option<Attribution>,
) -> Result<(), Stop> {
    if outcome.is_err() {
        control.close_approvals();
    }
    let review = async {
        finish_tracking(&mut control.recorder, None, attribution).await?;
        review_changes(context, control, policies).await
    };
    let review = review.await;
    control.recorder.combine_outcomes(outcome, review)
}

/// Evaluates the net changes of the whole task, so that no attempt can complete over an earlier violation. A change that
/// a rule asks about, and that nobody has allowed, becomes a pending request.
pub async fn review_changes(
    context: &ServiceContext,
    control: &mut RunControl,
    policies: &PolicyEngine,
) -> Result<(), Stop> {
    let task = control.recorder.task();
    if !list_outstanding_changes(task).is_empty() {
        let evaluation = policies.evaluate_changes(task, read_changed_lines(&context.snapshots, task)).await;
        let objections: Vec<_> = evaluation.list_objections(evaluation.decision()).collect();
        let writes = evaluation.select(Decision::Ask).filter_map(|(subject, _)| match subject {
            Subject::Change(change) => Some(Action::Write { path: change.path.clone() }),
            _ => None,
        });
        let title = "Keep changes that the worker made without asking".into();
        let request = PendingRequest { title, actions: writes.collect(), ..PendingRequest::default() };
        let reply = control.request_approval(evaluation, request).await;
        if reply != Ok(Reply::Allow) {
            control.recorder.add_violations(objections, Evidence::Diff);
        }
        reply?;
    }
    policies.check_health()?;
    check_violations(control.recorder.task())?;
    control.recorder.has_passed_review = true;
    Ok(())
}

pub fn check_violations(task: &Task) -> Result<()> {
    let violations = &task.attempt().violations;
    let Some(first) = violations.first().map(|violation| &violation.objection) else { return Ok(()) };
    let total = if violations.len() > 1 {
        format!(" ({} in all)", count(violations.len(), "violation"))
    } else {
        String::new()
    };
    let is_in_project = task.isolation.is_none() && task.worktree.is_none();
    let (state, undo_command) = if is_in_project { ("undone", "revert") } else { ("applied", "discard") };
    Err(Code::PolicyViolation.with_message(format!(
        "the worker broke a rule: {first}{total}. Nothing was {state}: continue the task to have it corrected, or run \
         `reeve {undo_command} {}`",
        task.id
    )))
}

pub fn describe_unknown_changes(error: io::Error) -> Failure {
    // The snapshots are damaged, so neither step below would work.
    if error.kind() == io::ErrorKind::InvalidData {
        return error.into();
    }
    Code::Internal
        .with_message(format!("Reeve cannot tell what changed: {error}. Fix that, then continue or revert the task"))
}
