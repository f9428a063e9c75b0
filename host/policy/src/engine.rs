//! Evaluates a task, its actions and its changes with every policy of a set.

use std::sync::OnceLock;

use reeve_config::{Environment, UserConfig};
use reeve_model::{
    Action, Code, ConfiguredPolicy, Decision, EvaluationPhase, Guard, Lines, PolicyEvaluation, PolicyLogEntry,
    PolicyResult, PolicyScope, Protection, Result, Role, SnapshotRange, Subject, SubjectResults, Task, Verdict,
};
use reeve_normalise::Normaliser;
use reeve_platform::now;
use reeve_plugins::PluginRegistry;
use reeve_wasm::World;
use tokio::sync::Mutex;

use crate::instance::{PolicyInput, PolicyInstance};
use crate::{PolicyLog, PolicySet};

/// Every method takes `&self`, so any part of an attempt can share the engine and call it at any time. Evaluations run
/// one after another, because a policy can keep state.
pub struct PolicyEngine {
    normaliser: Normaliser,
    protections: Vec<Protection>,
    state: Mutex<EngineState>,
    /// The first error of a policy that is enforced.
    error: OnceLock<reeve_wasm::Error>,
    log: Option<PolicyLog>,
}

struct EngineState {
    instances: Vec<PolicyInstance>,
    evaluation_count: u64,
}

impl PolicyEngine {
    /// With a `log`, the engine records its configuration and every evaluation.
    pub async fn load(
        set: &PolicySet,
        plugins: &PluginRegistry,
        config: &UserConfig,
        client: &Environment,
        log: Option<PolicyLog>,
    ) -> Result<Self> {
        let (mut instances, mut policies) = (Vec::new(), Vec::new());
        for binding in &set.bindings {
            let (reference, pinned) = ((&*binding.component, &*binding.base), binding.sha256.as_deref());
            let component = plugins.load_configured(config, client, reference, World::Policy, pinned).await;
            let identity = instances.push_mut(PolicyInstance::new(set, binding, component).await?).identity.clone();
            policies.push(ConfiguredPolicy {
                identity,
                settings: binding.settings.clone(),
                levels_up: binding.levels_up,
            });
        }
        if let Some(log) = &log {
            let (context, is_remote) = (set.context.clone().into(), set.is_remote);
            log.push(PolicyLogEntry::Configuration { at: now(), context, is_remote, policies });
        }
        let enforced = || instances.iter().filter(|instance| instance.identity.role != Role::Observing);
        Ok(Self {
            normaliser: set.create_normaliser(&set.context),
            protections: enforced().flat_map(PolicyInstance::list_protections).collect(),
            error: enforced().find_map(PolicyInstance::error).cloned().map_or_default(OnceLock::from),
            state: Mutex::new(EngineState { instances, evaluation_count: 0 }),
            log,
        })
    }

    /// The patterns of the files that policies protect with one of `guards`.
    pub fn list_patterns(&self, guards: &[Guard]) -> Vec<String> {
        let selected = self.protections.iter().filter(|protection| guards.contains(&protection.guard));
        selected.map(|protection| protection.pattern.clone()).collect()
    }

    /// The patterns that snapshots must include even where git ignores them.
    pub fn list_watched_patterns(&self) -> Vec<String> {
        self.list_patterns(&[Guard::Watch, Guard::ReadOnly])
    }

    /// Fails once an enforced policy has failed, since that policy then denies everything.
    pub fn check_health(&self) -> Result<()> {
        self.error.get().map_or(Ok(()), |error| {
            Err(Code::PolicyDenied.with_message(format!("{error}; a policy that fails denies, so repair or remove it")))
        })
    }

    pub async fn evaluate_task(&self, agent: &str, model: Option<&str>) -> PolicyEvaluation {
        let subject = Subject::Task { agent: agent.into(), model: model.map(Into::into) };
        let (state, input) = (&mut *self.state.lock().await, PolicyInput::Task { model });
        self.evaluate(state, EvaluationPhase::Admission, PolicyScope::All, input, vec![subject], Vec::new()).await
    }

    pub async fn evaluate_actions(
        &self,
        phase: EvaluationPhase,
        scope: PolicyScope,
        actions: &[Action],
    ) -> PolicyEvaluation {
        let parts: Vec<_> = actions.iter().flat_map(|action| self.normaliser.normalise(action)).collect();
        let subjects = parts.iter().cloned().map(Subject::Action).collect();
        let state = &mut *self.state.lock().await;
        self.evaluate(state, phase, scope, PolicyInput::Parts(&parts), subjects, Vec::new()).await
    }

    /// Evaluates the task's outstanding changes, and omits the questions about files that were approved already.
    /// `lines` is awaited only if a policy needs them.
    pub async fn evaluate_changes(
        &self,
        task: &Task,
        lines: impl Future<Output = Vec<Option<Lines>>>,
    ) -> PolicyEvaluation {
        let changes = reeve_workspace::list_outstanding_changes(task);
        let (state, mut needs_lines) = (&mut *self.state.lock().await, false);
        for instance in &mut state.instances {
            needs_lines |= instance.begin_review(&changes).await;
        }
        let lines = if needs_lines { lines.await } else { Vec::new() };
        let subjects = changes.iter().cloned().map(Subject::Change).collect();
        let input = PolicyInput::Changes { changes: &changes, lines: &lines };
        let evaluation =
            self.evaluate(state, EvaluationPhase::Diff, PolicyScope::All, input, subjects, task.list_ranges());
        evaluation.await.without_approved_changes(&task.approvals.allowed_files)
    }

    async fn evaluate(
        &self,
        state: &mut EngineState,
        phase: EvaluationPhase,
        scope: PolicyScope,
        input: PolicyInput<'_>,
        subjects: Vec<Subject>,
        ranges: Vec<SnapshotRange>,
    ) -> PolicyEvaluation {
        let mut findings: Vec<_> =
            subjects.into_iter().map(|subject| SubjectResults { subject, results: Vec::new() }).collect();
        for instance in &mut state.instances {
            if scope == PolicyScope::RulesOnly && instance.identity.role == Role::Fallback {
                continue;
            }
            let verdicts = instance.evaluate(&input).await.unwrap_or_else(|error| {
                let verdict =
                    Verdict { decision: Decision::Deny, rule: "policy-failed".into(), reason: error.to_string() };
                if instance.identity.role != Role::Observing {
                    let _ = self.error.set(error);
                }
                vec![verdict; findings.len()]
            });
            for (finding, verdict) in findings.iter_mut().zip(verdicts) {
                finding.results.push(PolicyResult { identity: instance.identity.clone(), verdict });
            }
        }
        state.evaluation_count += 1;
        let number = state.evaluation_count;
        if let Some(log) = &self.log {
            let list_verdicts =
                |finding: &SubjectResults| finding.results.iter().map(|result| result.verdict.clone()).collect();
            let subjects = findings.iter().map(|finding| (finding.subject.clone(), list_verdicts(finding))).collect();
            log.push(PolicyLogEntry::Evaluation { at: now(), number, phase, scope, subjects, ranges });
        }
        PolicyEvaluation { number, phase, findings }
    }
}
