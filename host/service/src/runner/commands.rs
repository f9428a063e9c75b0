//! Runs the shell commands of a task's setup and checks, in the worker's sandbox.

use reeve_model::session::Reply;
use reeve_model::text::tail;
use reeve_model::{Action, Check, EvaluationPhase, Event, PendingRequest, PolicyScope, Stop};
use reeve_worker::Launch;
use reeve_workspace::WorkspacePaths;

use super::control::RunControl;
use crate::context::ServiceContext;
use crate::plan::LoadedAttempt;

const MAX_OUTPUT_BYTES: usize = 4000;
/// Enough for a test runner's summary.
const MAX_PASSING_LINES: usize = 10;
const MAX_PASSING_BYTES: usize = 1000;

pub struct CommandRunner<'a> {
    pub context: &'a ServiceContext,
    pub control: &'a mut RunControl,
    pub attempt: &'a LoadedAttempt,
    pub workspace: WorkspacePaths,
}

impl CommandRunner<'_> {
    /// Runs a shell command in the worker's directory, until its process tree has ended.
    pub async fn run_command(&mut self, command: &str) -> Result<Check, Stop> {
        let LoadedAttempt { plan, policies, .. } = self.attempt;
        self.control.recorder.events.push(Event::CheckStarted { command: command.into() });
        let mut launch = Launch {
            command: reeve_platform::build_shell_command(command),
            ..plan.confine_launch(policies, self.workspace.clone()).await?.launch
        };
        launch.environment.insert("REEVE_PROJECT".into(), plan.setup.project.clone());
        let mut process = self.context.supervisor.start_command(&launch)?;
        let waited =
            self.control.run_interruptible(tokio::time::timeout(plan.config.check_timeout, process.wait())).await;
        process.terminate();
        let exit = process.wait().await;
        let recorder = &mut self.control.recorder;
        // First, since a cut could leave a part of a secret.
        let printed = recorder.redactor().redact(&exit.tail);
        let output = tail(&printed, MAX_OUTPUT_BYTES);
        let (exit_code, output) = match (waited?, exit.code) {
            (Ok(_), Some(0)) => {
                let start = printed.rmatch_indices('\n').nth(MAX_PASSING_LINES - 1).map_or(0, |(index, _)| index + 1);
                (Some(0), (!printed.is_empty()).then(|| tail(&printed[start..], MAX_PASSING_BYTES).into()))
            }
            (Ok(_), code) => (code, Some(output.into())),
            (Err(_), _) => {
                let timeout = humantime::format_duration(plan.config.check_timeout);
                (None, Some(format!("{output}\n[stopped after {timeout}, the `check_timeout`]")))
            }
        };
        let check = recorder.redactor().redact_record(Check { command: command.into(), exit_code, output });
        if !check.has_passed() {
            recorder.note_blocked_write(plan, check.output.as_deref().unwrap_or_default());
        }
        recorder.events.push(Event::Check(check.clone()));
        Ok(check)
    }

    /// False if an `is_optional` command is refused. Any other refusal stops the attempt.
    pub async fn approve_command(
        &mut self,
        title: &str,
        command: &str,
        scope: PolicyScope,
        is_optional: bool,
    ) -> Result<bool, Stop> {
        let actions = vec![Action::Command { line: command.into(), directory: None }];
        let evaluation = self.attempt.policies.evaluate_actions(EvaluationPhase::Check, scope, &actions).await;
        let request = PendingRequest { title: title.into(), actions, ..PendingRequest::default() };
        if is_optional {
            return Ok(self.control.request_approval(evaluation, request).await? == Reply::Allow);
        }
        self.control.require_approval(evaluation, request).await.map(|()| true)
    }
}
