//! Assembles the policies of all layers.

use std::path::Path;

use reeve_config::{ConfigLayers, PolicyBinding};
use reeve_model::{Layer, PolicyContext, Role};
use reeve_normalise::{FileView, Normaliser};

#[derive(Clone)]
pub struct PolicySet {
    pub(crate) context: PolicyContext,
    /// The context's paths are on another machine, so they are never resolved on this one.
    pub(crate) is_remote: bool,
    pub(crate) bindings: Vec<PolicyBinding>,
    view: FileView,
}

impl PolicySet {
    /// For an agent that Reeve observes but does not run: the layers' policies, and the approval mode.
    pub fn for_observed_agent(layers: &ConfigLayers, context: PolicyContext) -> Self {
        Self::assemble(layers, context, None)
    }

    /// The same, with the policy that enforces the task's allowed and forbidden paths.
    pub fn for_attempt(layers: &ConfigLayers, context: PolicyContext, is_remote: bool) -> Self {
        let paths = PolicyBinding::built_in("paths", Layer::Task, Role::Binding);
        Self { is_remote, ..Self::assemble(layers, context, Some(paths)) }
    }

    /// For a private workspace, whose files are where `view` says. The task's built-in policies are told of it in their
    /// settings, since a field added to the WIT's `task` would break existing components.
    pub fn with_isolation(mut self, view: FileView) -> Self {
        for binding in self.bindings.iter_mut().filter(|binding| binding.layer == Layer::Task) {
            binding.settings = r#"{"isolated":true}"#.into();
        }
        Self { view, ..self }
    }

    fn assemble(layers: &ConfigLayers, context: PolicyContext, task_policy: Option<PolicyBinding>) -> Self {
        let mut bindings = [&layers.organisation.bindings[..], &layers.user.bindings].concat();
        let rebased: Vec<_> =
            bindings.iter().filter_map(|binding| binding.rebase_rules(layers.project.depth)).collect();
        bindings.extend(rebased);
        bindings.extend(layers.project.bindings.iter().cloned().chain(task_policy));
        bindings.push(PolicyBinding::built_in("approval", Layer::Task, Role::Fallback));
        Self { context, is_remote: false, bindings, view: FileView::default() }
    }

    /// The context for a policy whose relative paths start `levels_up` directories above the task's.
    pub(crate) fn rebase_context(&self, levels_up: usize) -> PolicyContext {
        let find_ancestor = |path: &str| match Path::new(path).ancestors().nth(levels_up) {
            Some(ancestor) if self.is_remote => ancestor.to_string_lossy().into(),
            Some(ancestor) => reeve_normalise::resolve(ancestor),
            None => path.into(),
        };
        let (directory, project) = (find_ancestor(&self.context.directory), find_ancestor(&self.context.project));
        PolicyContext { directory, project, ..self.context.clone() }
    }

    pub(crate) fn create_normaliser(&self, context: &PolicyContext) -> Normaliser {
        let (directory, home) = (Path::new(&context.directory), context.home.as_deref().map(Path::new));
        if self.is_remote {
            Normaliser::remote(directory)
        } else {
            Normaliser::new(directory, home).with_view(self.view.clone())
        }
    }
}
