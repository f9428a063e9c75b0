//! One policy component, instantiated with its settings.

use std::path::Path;
use std::sync::Arc;

use reeve_config::PolicyBinding;
use reeve_model::{Action, Change, Code, Lines, Part, PolicyIdentity, Protection, Result, Verdict};
use reeve_wasm::{Component, Error, Policy};
use reeve_workspace::Patterns;

use crate::PolicySet;

pub enum PolicyInput<'a> {
    Task { model: Option<&'a str> },
    Parts(&'a [Part]),
    Changes { changes: &'a [Change], lines: &'a [Option<Lines>] },
}

pub struct PolicyInstance {
    pub identity: PolicyIdentity,
    /// The directory that the policy is told is the task's.
    root: String,
    /// The path from `root` to the task's directory, with a trailing `/`. Empty if they are the same.
    path_prefix: String,
    /// After an error, it is never called again.
    policy: Result<Policy, Error>,
}

impl PolicyInstance {
    /// It fails only if the policy rejects its settings. A component that does not load gives a failed instance.
    pub async fn new(set: &PolicySet, binding: &PolicyBinding, component: Result<Component, Error>) -> Result<Self> {
        let (name, digest) = match &component {
            Ok(component) => (component.name.clone(), component.digest.clone()),
            Err(error) => (error.plugin.clone(), String::new()),
        };
        let context = set.rebase_context(binding.levels_up);
        let normaliser = set.create_normaliser(&context);
        let normalise = Arc::new(move |action: &Action| normaliser.normalise(action));
        let policy = match async { Policy::new(&component?, &context, &binding.settings, normalise).await }.await {
            Ok(Err(problem)) => return Err(Code::BadConfig.with_message(format!("policy `{name}`: {problem}"))),
            Ok(Ok(policy)) => Ok(policy),
            Err(error) => Err(error),
        };
        let below_root = set.context.directory.split('/').skip(context.directory.split('/').count());
        Ok(Self {
            identity: PolicyIdentity { policy: name, digest, layer: binding.layer, role: binding.role },
            path_prefix: below_root.map(|name| format!("{name}/")).collect(),
            root: context.directory,
            policy,
        })
    }

    pub fn error(&self) -> Option<&Error> {
        self.policy.as_ref().err()
    }

    /// Relative patterns start at the task's directory.
    pub fn list_protections(&self) -> Vec<Protection> {
        let mut protections = self.policy.as_ref().map_or_default(|policy| policy.protections.clone());
        for Protection { pattern, .. } in &mut protections {
            if !self.path_prefix.is_empty() && Path::new(pattern).is_relative() {
                *pattern = format!("{}/{pattern}", Patterns::escape(&self.root));
            }
        }
        protections
    }

    /// Returns whether the policy needs the lines of `changes`.
    pub async fn begin_review(&mut self, changes: &[Change]) -> bool {
        let Ok(policy) = &mut self.policy else { return false };
        policy.begin_review(changes).await.map_err(|error| self.policy = Err(error)) == Ok(true)
    }

    /// One verdict for each subject of `input`.
    pub async fn evaluate(&mut self, input: &PolicyInput<'_>) -> Result<Vec<Verdict>, Error> {
        let policy = self.policy.as_mut().map_err(|error| error.clone())?;
        let verdicts = match *input {
            PolicyInput::Task { model } => policy.judge_task(model).await.map(|verdict| vec![verdict]),
            PolicyInput::Parts(parts) => policy.judge_parts(parts).await,
            PolicyInput::Changes { changes, lines } => {
                let add_prefix = |path: &String| format!("{}{path}", self.path_prefix);
                let rebase = |change: &Change| Change {
                    path: add_prefix(&change.path),
                    old_path: change.old_path.as_ref().map(add_prefix),
                    ..*change
                };
                policy.judge_changes(&changes.iter().map(rebase).collect::<Vec<_>>(), lines).await
            }
        };
        verdicts.inspect_err(|error| self.policy = Err(error.clone()))
    }
}
