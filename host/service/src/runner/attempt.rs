//! The steps of one attempt: admission, workspace, worker, review and checks.

use std::sync::Arc;

use reeve_model::session::{McpServer, Setup};
use reeve_model::text::{count, head};
use reeve_model::{ChangeSource, Check, Code, Failure, Result, Stop, Task};
use reeve_workspace::Workspace;

use super::admission::admit_attempt;
use super::approval::ApprovalConfig;
use super::checks::CheckRunner;
use super::control::RunControl;
use super::prompt;
use super::reuse::{review_idle_changes, select_mcp_servers};
use super::review::{review_step, start_tracking};
use super::session::{SessionEnd, SessionRunner, SessionStart};
use crate::context::ServiceContext;
use crate::plan::{ConfinedLaunch, LoadedAttempt};
use crate::session::{AdapterSession, EditorAttachment, IdleWorker, LaunchFingerprint};

pub struct AttemptRunner<'a> {
    context: &'a ServiceContext,
    control: &'a mut RunControl,
    attempt: &'a LoadedAttempt,
    /// Set if the attempt is an editor's turn.
    editor: Option<Arc<EditorAttachment>>,
    mcp_servers: Vec<McpServer>,
}

impl<'a> AttemptRunner<'a> {
    /// Records the plan, and starts the attempt's timeout.
    pub fn start(context: &'a ServiceContext, control: &'a mut RunControl, attempt: &'a LoadedAttempt) -> Self {
        let (plan, task) = (&attempt.plan, control.recorder.task());
        let editor = context.idle_workers.find_attachment(&task.id).filter(|_| !task.attempt().content.is_empty());
        let redactor = plan.add_secrets(editor.as_ref().map_or_default(|editor| editor.redactor.clone()));
        let approvals = ApprovalConfig {
            mode: plan.approval,
            is_unattended: task.attempt().unattended,
            answer_timeout: plan.config.answer_timeout,
            config_path: plan.config.path.clone(),
            redactor: redactor.clone(),
        };
        control.start_limits(approvals, plan.timeout);
        control.recorder.set_logging(redactor, attempt.policy_log.clone());
        control.recorder.record_plan(attempt);
        let servers = editor.as_ref().map_or_default(|editor| &editor.servers[..]);
        let mcp_servers = select_mcp_servers(&mut control.recorder, servers, plan.remote.as_ref());
        Self { context, control, attempt, editor, mcp_servers }
    }

    pub async fn run(mut self) -> Result<(), Stop> {
        admit_attempt(self.control, self.attempt).await?;
        self.open_workspace().await?;
        self.check_runner().run_setup().await?;
        let task = self.control.recorder.task();
        self.attempt.plan.check_program(self.attempt.plan.launch.directory.clone())?;

        let (mut instruction, mut fixes_left) = (task.attempt().prompt.clone(), task.spec().fix);
        loop {
            self.run_worker(instruction).await?;
            self.control.handle_queued_commands().await?;
            let has_follow_up = !self.control.recorder.task().attempt().follow_ups.is_empty();
            let failed_check = if has_follow_up { None } else { self.check_runner().run_checks().await? };
            self.control.handle_queued_commands().await?;
            let follow_up = self.control.recorder.take_follow_up();
            let task = self.control.recorder.task();
            instruction = match (follow_up, failed_check) {
                (Some(follow_up), _) => follow_up,
                (None, Some(check)) if fixes_left > 0 && !check.could_not_start() => {
                    fixes_left -= 1;
                    prompt::build_fix_instruction(&check, task)
                }
                (None, Some(check)) if !task.spec().advisory_checks => {
                    return Err(describe_failed_check(&check, task).into());
                }
                (None, _) => return Ok(()),
            };
            if self.control.recorder.update_isolated(|mut tracker| tracker.reset_ignored_files()).await?.is_some() {
                self.check_runner().run_setup().await?;
            }
        }
    }

    fn check_runner(&mut self) -> CheckRunner<'_> {
        CheckRunner { context: self.context, control: self.control, attempt: self.attempt }
    }

    async fn open_workspace(&mut self) -> Result<(), Stop> {
        let Workspace::Isolated { project, isolation } = Workspace::for_task(self.control.recorder.task()) else {
            return Ok(());
        };
        let options = self.attempt.plan.build_workspace_options(&self.attempt.policies, &isolation, &project);
        let opened = self.control.recorder.update_isolated(|mut tracker| tracker.open(options)).await;
        opened.map_err(|error| Code::SetupFailed.with_message(format!("the workspace could not be made: {error}")))?;
        self.control.handle_queued_commands().await
    }

    /// Runs one session, and reviews its changes however it ended.
    async fn run_worker(&mut self, instruction: String) -> Result<(), Stop> {
        let LoadedAttempt { plan, policies, .. } = self.attempt;
        let idle_worker = self.take_idle_worker().await;
        // Storing the tracking state also marks the attempt as started, before anything has run.
        let workspace = start_tracking(&mut self.control.recorder, self.attempt, ChangeSource::Worker).await?;
        let launch = plan.confine_launch(policies, workspace).await;
        let fingerprint = launch.as_ref().ok().filter(|_| self.editor.is_some());
        let fingerprint = fingerprint.map(|confined| LaunchFingerprint::new(self.attempt, &confined.launch));
        let start = async { self.open_session(launch?, idle_worker, fingerprint).await }.await;
        let SessionEnd { outcome, reusable, attribution } = match start {
            Ok(start) => SessionRunner::new(self.control, self.attempt, start, instruction).run().await,
            Err(failure) => SessionEnd { outcome: Err(failure.into()), reusable: None, attribution: None },
        };
        let approval_needed = self.control.check_approval_needed();
        let outcome = self.control.recorder.combine_outcomes(outcome, approval_needed);
        let outcome = review_step(self.context, self.control, policies, outcome, attribution).await;

        match (reusable, self.editor.as_ref().zip(fingerprint)) {
            (Some(session), Some((editor, fingerprint))) if outcome.is_ok() => {
                let (task, snapshots) = (self.control.recorder.task(), self.context.snapshots.clone());
                let worker = IdleWorker::new(session, fingerprint, task, snapshots, policies.list_watched_patterns());
                *editor.idle_worker.lock().unwrap() = Some(worker);
            }
            (Some(session), _) => drop(session.shut_down().await),
            (None, _) => {}
        }
        outcome
    }

    /// An attempt that is no editor's turn first evicts the idle workers, so that its diff has only its own changes.
    async fn take_idle_worker(&mut self) -> Option<IdleWorker> {
        if self.editor.is_none() {
            let directory = Workspace::for_task(self.control.recorder.task()).lease_path();
            self.context.idle_workers.evict_idle_workers(&directory, &self.context.tasks).await;
        }
        self.editor.as_ref()?.take_idle_worker()
    }

    /// The idle worker's session if it has the same `fingerprint`, or else a new one.
    async fn open_session(
        &mut self,
        ConfinedLaunch { launch, unprotected_count }: ConfinedLaunch,
        idle_worker: Option<IdleWorker>,
        fingerprint: Option<LaunchFingerprint>,
    ) -> Result<SessionStart> {
        let (recorder, reuses_worker) = (&mut self.control.recorder, self.editor.is_some());
        if unprotected_count > 0 {
            let paths = count(unprotected_count, "protected path");
            recorder.add_note(format!("{paths} could not be made read-only; the final diff covers them"));
        }
        if let Some(mut worker) = idle_worker {
            if !review_idle_changes(recorder, &self.attempt.policies, &worker).await
                || Some(worker.fingerprint) != fingerprint
            {
                worker.shut_down().await;
            } else if let Some(session) = worker.take_session().await {
                recorder.set_session(recorder.task().find_session().cloned());
                return Ok(SessionStart { session, setup: None, reuses_worker });
            }
        }
        let session =
            AdapterSession::new(self.attempt, launch, self.context.supervisor.clone(), recorder.redactor().clone())
                .await?;
        let resume =
            recorder.task().find_session().filter(|_| session.capabilities.resume).map(|session| session.id.clone());
        let setup = Setup { resume, mcp_servers: self.mcp_servers.clone(), ..self.attempt.plan.setup.clone() };
        Ok(SessionStart { session, setup: Some(setup), reuses_worker })
    }
}

fn describe_failed_check(check: &Check, task: &Task) -> Failure {
    let command = head(&check.command, 200);
    let message = match check.could_not_start() {
        true => format!(
            "the check `{command}` could not start, since a command was not found; its output is under `checks`"
        ),
        false => {
            format!("the check `{command}` failed; its output is under `checks`. Continue the task to have it fixed")
        }
    };
    Code::CheckFailed
        .with_message(message + &prompt::describe_withheld_changes(task).map_or_default(|text| format!(". {text}")))
}
