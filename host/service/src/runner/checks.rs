//! The steps that run commands around the worker: the setup and the checks.

use reeve_model::text::list_first;
use reeve_model::{Caller, ChangeSource, Check, Code, PolicyScope, Stop};
use reeve_workspace::list_install_commands;

use super::commands::CommandRunner;
use super::control::RunControl;
use super::review::{review_step, start_tracking};
use crate::context::ServiceContext;
use crate::plan::LoadedAttempt;

pub struct CheckRunner<'a> {
    pub context: &'a ServiceContext,
    pub control: &'a mut RunControl,
    pub attempt: &'a LoadedAttempt,
}

impl CheckRunner<'_> {
    /// Before a worker starts. In a private workspace, it runs only if the output of its last run is not intact.
    pub async fn run_setup(mut self) -> Result<(), Stop> {
        let plan = &self.attempt.plan;
        if plan.workspace_setup.is_none() && plan.worktree_setup.is_none() || !self.needs_setup().await? {
            return Ok(());
        }
        let outcome = run_setup_commands(&mut self.begin_step(ChangeSource::Setup).await?, true).await;
        let outcome = outcome.and_then(|failed| {
            failed.map_or(Ok(()), |(name, Check { output, .. })| {
                let message =
                    format!("`{name}` failed; fix the cause and continue the task, or start a new one with another command:\n{}", output.unwrap_or_default());
                Err(Code::SetupFailed.with_message(message).into())
            })
        });
        review_step(self.context, self.control, &self.attempt.policies, outcome, None).await?;
        self.control
            .recorder
            .update_isolated(|mut tracker| {
                tracker.mark_set_up();
                Ok(())
            })
            .await?;
        Ok(())
    }

    /// Runs every check and reviews their changes. Returns the first that failed.
    pub async fn run_checks(mut self) -> Result<Option<Check>, Stop> {
        if self.control.recorder.task().spec().checks.is_empty() {
            return Ok(None);
        }
        loop {
            self.control.recorder.clear_checks();
            self.control.recorder.update_isolated(|mut tracker| tracker.reset_ignored_files()).await?;
            let needs_setup = self.needs_setup().await?;
            let outcome = run_check_commands(&mut self.begin_step(ChangeSource::Checks).await?, needs_setup).await;
            review_step(self.context, self.control, &self.attempt.policies, outcome, None).await?;

            let recorder = &mut self.control.recorder;
            let changed =
                recorder.update_isolated(|mut tracker| Ok(tracker.freeze_changed_paths())).await?.unwrap_or_default();
            if changed.is_empty() {
                return Ok(recorder.task().attempt().checks.iter().find(|check| !check.has_passed()).cloned());
            }
            recorder.add_note(format!(
                "your {} changed under the checks, so they ran again on a copy",
                list_first(changed, 10)
            ));
        }
    }

    async fn needs_setup(&mut self) -> Result<bool, Stop> {
        Ok(self.control.recorder.update_isolated(|tracker| Ok(tracker.needs_setup())).await?.unwrap_or(true))
    }

    async fn begin_step(&mut self, source: ChangeSource) -> Result<CommandRunner<'_>, Stop> {
        let workspace = start_tracking(&mut self.control.recorder, self.attempt, source).await?;
        Ok(CommandRunner { context: self.context, control: self.control, attempt: self.attempt, workspace })
    }
}

/// Returns the one that failed, with the name of its setting.
async fn run_setup_commands(
    runner: &mut CommandRunner<'_>,
    with_worktree_setup: bool,
) -> Result<Option<(&'static str, Check)>, Stop> {
    let plan = &runner.attempt.plan;
    if let Some(command) = plan.worktree_setup.as_ref().filter(|_| with_worktree_setup)
        && let check = runner.run_command(command).await?
        && !check.has_passed()
    {
        return Ok(Some(("worktree_setup", check)));
    }
    let Some((command, scope)) = &plan.workspace_setup else { return Ok(None) };
    runner.approve_command("Run the setup", command, *scope, false).await?;
    Ok(Some(("setup", runner.run_command(command).await?)).filter(|(_, check)| !check.has_passed()))
}

async fn run_check_commands(runner: &mut CommandRunner<'_>, needs_setup: bool) -> Result<(), Stop> {
    let task = runner.control.recorder.task();
    let (commands, is_advisory, is_isolated) =
        (task.spec().checks.clone(), task.spec().advisory_checks, task.isolation.is_some());
    // The approval mode limits what others may do without asking, and these commands are the user's own.
    let scope = if task.caller == Caller::User { PolicyScope::RulesOnly } else { PolicyScope::All };
    if is_isolated && let Some(failed) = prepare_check_layer(runner, scope, needs_setup).await? {
        runner.control.recorder.add_check(failed);
        return Ok(());
    }
    for command in commands {
        if runner.approve_command("Run a check", &command, scope, is_advisory).await? {
            let check = runner.run_command(&command).await?;
            runner.control.recorder.add_check(check);
        }
    }
    Ok(())
}

/// The checks do not get what the worker has installed, so this installs it again. Returns a command that failed.
async fn prepare_check_layer(
    runner: &mut CommandRunner<'_>,
    scope: PolicyScope,
    needs_setup: bool,
) -> Result<Option<Check>, Stop> {
    if runner.attempt.plan.workspace_setup.is_some() {
        return Ok(run_setup_commands(runner, needs_setup).await?.map(|(_, check)| check));
    }
    if let Some((_, failed)) = run_setup_commands(runner, needs_setup).await? {
        return Ok(Some(failed));
    }
    let commands: Vec<_> =
        list_install_commands(&runner.control.recorder.task().changes).map(|install| install.to_shell_line()).collect();
    for command in commands {
        if !runner.approve_command("Install what a changed lock file names", &command, scope, true).await? {
            continue;
        }
        match runner.run_command(&command).await? {
            check if check.could_not_start() => {
                runner.control.recorder.add_note(format!("`{command}` was not found, so the checks ran without it"));
            }
            check if !check.has_passed() => return Ok(Some(check)),
            _ => {}
        }
    }
    Ok(None)
}
