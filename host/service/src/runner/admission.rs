//! Whether the policies let an attempt start with its agent and model.

use reeve_model::session::Reply;
use reeve_model::{Action, Code, Decision, PendingRequest, PolicyEvaluation, Stop};
use reeve_workspace::Patterns;

use super::control::RunControl;
use crate::plan::LoadedAttempt;

pub async fn admit_attempt(control: &mut RunControl, attempt: &LoadedAttempt) -> Result<(), Stop> {
    let evaluation = attempt.policies.evaluate_task(&attempt.plan.agent, attempt.plan.setup.model.as_deref()).await;
    require_admission(control, attempt, evaluation).await?;
    admit_included_paths(control).await
}

/// Ignored files are such as `.env` and git's hooks, so an agent's `include` is a request to the user.
async fn admit_included_paths(control: &mut RunControl) -> Result<(), Stop> {
    let task = control.recorder.task();
    let (paths, project) = (task.spec().include.clone(), task.spec().workspace.clone());
    if paths.is_empty() || task.isolation.as_ref().is_none_or(|isolation| !isolation.include.is_empty()) {
        return Ok(());
    }
    let actions = paths.iter().map(|path| Action::Write { path: path.clone() }).collect();
    let request = PendingRequest {
        title: "Apply the worker's changes to ignored paths".into(),
        actions,
        ..PendingRequest::default()
    };
    let outcome =
        control.update_approvals(|approvals, history, now| approvals.handle_confirmation(request, history, now));
    if let Reply::Deny(reason) = control.wait_for_reply(outcome).await? {
        return Err(Code::PolicyDenied
            .with_message(format!("`include` was refused: {reason}; start the task without it"))
            .into());
    }
    control.recorder.set_included_patterns(Patterns::convert_arguments(&paths, &[&project]));
    Ok(())
}

/// For the model that the agent reports. Nobody is asked again if the policies treat it as they did the planned one.
pub async fn admit_model(control: &mut RunControl, attempt: &LoadedAttempt, model: &str) -> Result<(), Stop> {
    let LoadedAttempt { plan, policies, .. } = attempt;
    if plan.setup.model.as_deref() == Some(model) {
        return Ok(());
    }
    let summarise = |evaluation: &PolicyEvaluation| {
        let asking_rules: Vec<_> = evaluation.list_objections(Decision::Ask).map(|objection| objection.rule).collect();
        (evaluation.decision(), asking_rules)
    };
    let planned = policies.evaluate_task(&plan.agent, plan.setup.model.as_deref()).await;
    let reported = policies.evaluate_task(&plan.agent, Some(model)).await;
    if summarise(&reported) == summarise(&planned) {
        Ok(())
    } else {
        require_admission(control, attempt, reported).await
    }
}

async fn require_admission(
    control: &mut RunControl,
    attempt: &LoadedAttempt,
    evaluation: PolicyEvaluation,
) -> Result<(), Stop> {
    let request = PendingRequest { title: format!("Start {}", attempt.plan.agent), ..PendingRequest::default() };
    control.require_approval(evaluation, request).await
}
