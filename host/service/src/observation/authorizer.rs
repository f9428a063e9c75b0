//! Authorises an observed agent's tool call by the rules, the write lock and the running tasks.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use reeve_api::observation::WriteLock;
use reeve_config::{ConfigLayers, Environment, Home, OrganisationConfig, ProjectConfig, UserConfig};
use reeve_model::sighting::Call;
use reeve_model::{
    Action, Approval, Decision, EvaluationPhase, Part, PolicyContext, PolicyEvaluation, PolicyScope, Result, Subject,
};
use reeve_normalise::resolve;
use reeve_platform::FileFingerprint;
use reeve_plugins::PluginRegistry;
use reeve_policy::{PolicyEngine, PolicySet};
use reeve_workspace::find_project_root;
use serde::Serialize;

use crate::scheduler::Scheduler;

const MAX_CACHED_ENGINES: usize = 16;

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Authorization {
    /// Reeve has no objection, so the agent's own approval mode decides.
    Pass,
    Ask {
        reason: String,
    },
    Deny {
        reason: String,
    },
}

pub struct ToolCallAuthorizer<'a> {
    home: &'a Home,
    plugins: &'a PluginRegistry,
    scheduler: &'a Scheduler,
    agent: &'static str,
    environment: &'a Environment,
    /// By the session's directory.
    engines: HashMap<PathBuf, PolicyEngine>,
    /// Of the user's and the organisation's files, when the engines were loaded.
    config_fingerprints: [Option<FileFingerprint>; 2],
}

impl<'a> ToolCallAuthorizer<'a> {
    pub fn new(
        home: &'a Home,
        plugins: &'a PluginRegistry,
        scheduler: &'a Scheduler,
        agent: &'static str,
        environment: &'a Environment,
    ) -> Self {
        Self { home, plugins, scheduler, agent, environment, engines: HashMap::new(), config_fingerprints: [None; 2] }
    }

    /// Loads new policy instances at the start of a turn, when no tool call is waiting for them.
    pub async fn reload_policies(&mut self, directory: &Path) {
        self.engines.remove(directory);
        let _ = self.get_engine(directory).await;
    }

    /// `lock` is the one that restricts this agent.
    pub async fn authorize_call(
        &mut self,
        directory: &Path,
        call: &Call,
        lock: impl FnOnce() -> Option<WriteLock>,
    ) -> Authorization {
        let scheduler = self.scheduler;
        let deny = |cause: String| Authorization::Deny { reason: format!("Reeve refused `{}`: {cause}", call.name) };
        let engine = match self.get_engine(directory).await {
            Ok(engine) => engine,
            Err(failure) => return deny(format!("its rules cannot be applied: {failure}")),
        };
        let evaluation = engine.evaluate_actions(EvaluationPhase::Report, PolicyScope::RulesOnly, &call.actions).await;
        if evaluation.decision() == Decision::Deny {
            return deny(evaluation.explain(Decision::Deny));
        }
        if let Some(lock) = lock()
            && is_under_lock(&lock, directory, call, &evaluation)
            && (lock.refused_tools.contains(&call.name) || !is_read_only(engine, call).await)
        {
            return deny(lock.describe_for_agent());
        }
        if let Some(holder) = list_written_paths(&evaluation).find_map(|path| scheduler.find_holder(path)) {
            return deny(format!("{holder}; wait for it to end, or cancel it"));
        }
        match evaluation.decision() {
            Decision::Ask => Authorization::Ask { reason: evaluation.explain(Decision::Ask) },
            _ => Authorization::Pass,
        }
    }

    async fn get_engine(&mut self, directory: &Path) -> Result<&PolicyEngine> {
        let fingerprints = [&self.home.config, &OrganisationConfig::path()].map(FileFingerprint::read);
        if std::mem::replace(&mut self.config_fingerprints, fingerprints) != fingerprints
            || self.engines.len() > MAX_CACHED_ENGINES
        {
            self.engines.clear();
        }
        if !self.engines.contains_key(directory) {
            let engine = self.load_engine(directory).await?;
            self.engines.insert(directory.into(), engine);
        }
        Ok(&self.engines[directory])
    }

    async fn load_engine(&self, directory: &Path) -> Result<PolicyEngine> {
        let user_home = self.environment.get_home();
        let layers = ConfigLayers {
            organisation: OrganisationConfig::load()?,
            user: UserConfig::load(self.home)?.into(),
            project: ProjectConfig::empty(directory, &find_project_root(directory, user_home.as_deref())),
        };
        let context = PolicyContext {
            agent: self.agent.into(),
            directory: resolve(directory),
            project: resolve(directory),
            home: user_home.as_deref().map(resolve),
            // The mode is consulted only under the lock, to identify the commands that only read.
            approval: Approval::ReadOnly,
            ..PolicyContext::default()
        };
        let set = PolicySet::for_observed_agent(&layers, context);
        PolicyEngine::load(&set, self.plugins, &layers.user, self.environment, None).await
    }
}

fn list_parts(evaluation: &PolicyEvaluation) -> impl Iterator<Item = &Part> {
    evaluation.subjects().filter_map(|subject| match subject {
        Subject::Action(part) => Some(part),
        _ => None,
    })
}

fn list_written_paths(evaluation: &PolicyEvaluation) -> impl Iterator<Item = &Path> {
    list_parts(evaluation).filter_map(|part| match part {
        Part::Write(path) | Part::Delete(path) => Some(Path::new(&path.absolute)),
        _ => None,
    })
}

/// A file edit affects only its file. Any other action may affect the whole directory in which it runs.
fn is_under_lock(lock: &WriteLock, session_directory: &Path, call: &Call, evaluation: &PolicyEvaluation) -> bool {
    let runs_under_lock = |action: &Action| match action {
        Action::Write { .. } => false,
        Action::Command { directory: Some(directory), .. } => {
            lock.covers(session_directory) || lock.covers(resolve(&session_directory.join(directory)).as_ref())
        }
        _ => lock.covers(session_directory),
    };
    lock.everywhere
        || list_written_paths(evaluation).any(|path| lock.covers(path))
        || call.actions.iter().any(runs_under_lock)
}

async fn is_read_only(engine: &PolicyEngine, call: &Call) -> bool {
    if call.read_only {
        return true;
    }
    let evaluation = engine.evaluate_actions(EvaluationPhase::Report, PolicyScope::All, &call.actions).await;
    !call.actions.is_empty()
        && evaluation.decision() != Decision::Deny
        && list_parts(&evaluation).all(|part| matches!(part, Part::Read(_) | Part::Command(_)))
}
