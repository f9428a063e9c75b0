//! Explains a decision without running anything.

use reeve_api::ClientInfo;
use reeve_model::{Action, Decider, DecisionRecord, EvaluationPhase, PolicyScope, Result, Spec};

use super::directories::{plan_workspace, resolve_any_directory, resolve_worker_directory};
use super::submit::create_task;
use crate::context::ServiceContext;

/// How the policies would decide `action` in such a task, or without one the task itself. Loading them also runs the
/// rules' examples.
pub async fn explain_decision(
    context: &ServiceContext,
    spec: Spec,
    action: Option<Action>,
    client: &ClientInfo,
) -> Result<DecisionRecord> {
    // No worker runs in the directory, so any is valid.
    let workspace = resolve_worker_directory(&context.home, &spec.workspace, &client.environment);
    let workspace = workspace.or_else(|refusal| resolve_any_directory(&spec.workspace).ok_or(refusal))?;
    let config = context.load_config()?;
    let mut task = create_task("", Spec { workspace, ..spec }, client.caller, &config);
    plan_workspace(context, &mut task, config.clone(), &client.environment).await?;
    let builder = context.begin_plan(&task, config, &client.environment)?;
    let plan = builder.build_plan().await?;
    let policies = builder.load_policies(&plan, None).await?;

    let mut evaluation = policies.evaluate_task(&plan.agent, plan.setup.model.as_deref()).await;
    match action {
        None => policies.check_health()?,
        Some(action) if evaluation.check_admitted().is_ok() => {
            evaluation = policies.evaluate_actions(EvaluationPhase::Request, PolicyScope::All, &[action]).await;
        }
        Some(_) => {}
    }
    let decision = evaluation.decision();
    Ok(evaluation.into_record(decision, Decider::Policy))
}
