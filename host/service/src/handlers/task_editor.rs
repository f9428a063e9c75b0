//! The steps of a transfer for a task that has no runner. Each stores the task where a crash could otherwise lose work.

use std::io::ErrorKind;

use reeve_api::ApplyOptions;
use reeve_config::Environment;
use reeve_model::{
    Code, Decider, Decision, Evidence, Failure, Result, SecretRedactor, Status, Task, Transfer, WorkspaceState,
};
use reeve_policy::{PolicyEngine, PolicyLog};
use reeve_store::LogBatch;
use reeve_workspace::{ChangeTracker, TaskTransfer, WorkspaceHandle, read_changed_lines, to_relative_paths};

use crate::context::ServiceContext;
use crate::runner::describe_unknown_changes;
use crate::tasks::LockedTask;

pub struct TaskEditor<'a> {
    context: &'a ServiceContext,
    locked: &'a LockedTask<'a>,
    workspace: WorkspaceHandle,
    pub task: Task,
}

impl<'a> TaskEditor<'a> {
    pub fn new(context: &'a ServiceContext, locked: &'a LockedTask<'a>, task: Task) -> Self {
        Self { context, locked, workspace: context.create_workspace_handle(), task }
    }

    pub async fn update<T: Send + 'static>(
        &mut self,
        step: impl FnOnce(&mut ChangeTracker) -> std::io::Result<T> + Send + 'static,
    ) -> std::io::Result<T> {
        self.workspace.update(&mut self.task, step).await
    }

    /// The rules may have changed since the last attempt, and the user may have edited the workspace, so all of the
    /// changes are evaluated again.
    pub async fn apply(
        &mut self,
        ApplyOptions { include, force }: ApplyOptions,
        client: &Environment,
    ) -> Result<Transfer> {
        let (builder, policy_log) =
            (self.context.begin_plan(&self.task, self.context.load_config()?, client)?, PolicyLog::default());
        let plan = builder.build_plan().await?;
        let policies = builder.load_policies(&plan, Some(policy_log.clone())).await?;
        let watched_patterns = policies.list_watched_patterns();
        self.update(move |tracker| tracker.refresh(&watched_patterns)).await.map_err(describe_unknown_changes)?;

        // What is included becomes part of the task only if it is applied.
        let (refreshed, redactor) = (self.task.clone(), plan.add_secrets(SecretRedactor::default()));
        let transfer = async {
            self.include_ignored_changes(include).await?;
            self.review_changes(&policies, &policy_log, &redactor).await?;
            if !force {
                check_is_complete(&self.task)?;
            }
            let planned = self.update(move |tracker| TaskTransfer(tracker).plan_apply(force)).await?;
            self.execute(planned).await
        };
        let transfer = transfer.await;
        if !transfer.as_ref().is_ok_and(|transfer| transfer.conflicts.is_empty()) {
            self.task = refreshed;
        }
        transfer
    }

    async fn include_ignored_changes(&mut self, paths: Vec<String>) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let paths = to_relative_paths(&paths, &[&self.task.directory(), &self.task.spec().workspace]);
        let include = move |tracker: &mut ChangeTracker| match tracker.as_isolated() {
            Some(mut isolated) => isolated.include_ignored_changes(&paths),
            None => Err(std::io::Error::new(ErrorKind::InvalidInput, paths.join(", "))),
        };
        self.update(include)
            .await
            .map_err(|error| describe_unmatched_path(error, &self.task.id, "applicable ignored change"))
    }

    async fn review_changes(
        &self,
        policies: &PolicyEngine,
        policy_log: &PolicyLog,
        redactor: &SecretRedactor,
    ) -> Result<()> {
        let task = &self.task;
        let evaluation = policies.evaluate_changes(task, read_changed_lines(&self.context.snapshots, task)).await;
        let last_with_changes = task.attempts.iter().rfind(|attempt| !attempt.ranges.is_empty());
        let tool_call_violations = (last_with_changes.iter().flat_map(|attempt| &attempt.violations))
            .filter(|violation| violation.seen_in == Evidence::ToolCall)
            .map(|violation| violation.objection.clone());
        let objection =
            evaluation.list_objections(evaluation.decision().max(Decision::Ask)).chain(tool_call_violations).next();

        policy_log.record_decision(
            &evaluation,
            if objection.is_some() { Decision::Deny } else { Decision::Allow },
            Decider::Policy,
        );
        let batch = LogBatch {
            attempt: task.attempt_number(),
            policy_log: policy_log.take_lines(redactor),
            ..LogBatch::default()
        };
        self.context.tasks.store.append_logs(task.id.clone(), batch).await?;
        objection.map_or(Ok(()), |objection| {
            Err(Code::PolicyViolation.with_message(format!(
                "task {} broke a rule, so nothing was applied: {objection}. Continue the task to have it corrected, or discard it",
                task.id
            )))
        })
    }

    /// Stores the planned transfer, if there is one, and then makes it.
    pub async fn execute(&mut self, planned: Transfer) -> Result<Transfer> {
        if self.task.journal.planned.is_none() {
            return Ok(planned);
        }
        let executed = async {
            self.locked.save(&self.task).await?;
            Result::<_>::Ok(self.update(|tracker| TaskTransfer(tracker).execute()).await?)
        };
        let executed = executed.await;
        // After a failure, the files are as they were.
        self.task.journal.planned = None;
        Ok(planned.merge(executed?))
    }

    /// Finishes the transfer that the task has stored. A marker of format version 1 stands for an apply with no plan.
    pub async fn resume(&mut self) -> Result<()> {
        let is_unplanned = self.task.journal.planned.is_none()
            && self.task.worktree.as_ref().is_some_and(|worktree| worktree.can_be_applied());
        let finish = move |tracker: &mut ChangeTracker| {
            let planned = if is_unplanned { TaskTransfer(tracker).plan_apply(false)? } else { Transfer::default() };
            TaskTransfer(tracker).execute().map(|executed| planned.merge(executed))
        };
        let problem = match self.update(finish).await {
            Ok(Transfer { conflicts, .. }) => conflicts.first().map(|path| format!("{path} has changed since")),
            Err(error) => Some(error.to_string()),
        };
        self.task.journal.planned = None;
        if let Some(problem) = problem {
            let note =
                format!("an apply or a revert was interrupted, and the project may have a part of it: {problem}");
            self.task.attempt_mut().add_note(note);
        }
        match self.task.status().has_ended() {
            true => self.close(Ok(Transfer::default()), false).await.map(drop),
            false => self.locked.save(&self.task).await,
        }
    }

    /// Stores the task, and frees what it no longer needs, whatever the outcome of the `transfer`.
    pub async fn close(&mut self, transfer: Result<Transfer>, is_discard: bool) -> Result<Transfer> {
        // If this fails, the stored plan stays, and the next call finishes it.
        if !is_discard && let Err(failure) = self.locked.save(&self.task).await {
            return Err(transfer.err().unwrap_or(failure));
        }
        let before = self.task.clone();
        let kept = self.update(move |tracker| TaskTransfer(tracker).close_workspace(is_discard)).await;
        self.context.empty_trash();
        if self.task != before {
            self.locked.save(&self.task).await?;
        }
        let transfer = transfer?;
        Ok(Transfer { kept: kept?, ..transfer })
    }
}

pub fn describe_unmatched_path(error: std::io::Error, id: &str, subject: &str) -> Failure {
    match error.kind() {
        ErrorKind::InvalidInput => Code::NotFound.with_message(format!(
            "task {id} has no {subject} that matches {error}. Paths start at the task's directory, and `reeve show {id}` lists them"
        )),
        _ => error.into(),
    }
}

/// Work that was applied once, and then reverted, can be applied again however its attempt ended.
fn check_is_complete(task: &Task) -> Result<()> {
    let is_pending = task.get_workspace_state() == Some(WorkspaceState::Pending);
    if is_pending && !task.attempt().has_completed_work() {
        let (id, status) = (&task.id, if task.status() == Status::Cancelled { "was cancelled" } else { "failed" });
        let message =
            format!("task {id} {status}, so its work may be unfinished; continue it, or apply it with `--force`");
        return Err(Code::Conflict.with_message(message));
    }
    Ok(())
}
