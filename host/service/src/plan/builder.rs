//! Builds an [`AttemptPlan`], and loads the components that a caller needs with it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use reeve_config::{
    AgentProfile, ConfigLayers, ConfinementMode, Environment, Home, OrganisationConfig, ProjectConfig, TASK_VARIABLE,
    UserConfig,
};
use reeve_model::session::Setup;
use reeve_model::text::name;
use reeve_model::{
    Approval, AttemptOptions, Caller, Code, Isolation, PolicyContext, PolicyScope, Result, SandboxCapabilities, Spec,
    Task,
};
use reeve_normalise::{FileView, resolve};
use reeve_plugins::PluginRegistry;
use reeve_policy::{PolicyEngine, PolicyLog, PolicySet};
use reeve_sandbox::{SUPPORTS_NESTING, SandboxBackend};
use reeve_wasm::Component;
use reeve_worker::{Launch, RemoteAgent};
use reeve_workspace::find_project_root;

use super::sandbox_paths::SandboxPaths;
use super::{AttemptPlan, remote};

pub struct PlanBuilder<'a> {
    home: &'a Home,
    executable: &'a Path,
    plugins: &'a PluginRegistry,
    task: &'a Task,
    client: &'a Environment,
    layers: ConfigLayers,
    profile: AgentProfile,
}

/// A plan with the components that run it.
pub struct LoadedAttempt {
    pub plan: AttemptPlan,
    pub adapter: Component,
    pub policies: PolicyEngine,
    pub policy_log: PolicyLog,
}

impl<'a> PlanBuilder<'a> {
    /// For the task's current attempt.
    pub fn new(
        home: &'a Home,
        executable: &'a Path,
        plugins: &'a PluginRegistry,
        task: &'a Task,
        config: Arc<UserConfig>,
        client: &'a Environment,
    ) -> Result<Self> {
        let (project, agent) = (&task.spec().workspace, &task.attempt().agent);
        let layers = ConfigLayers {
            organisation: OrganisationConfig::load()?,
            project: ProjectConfig::load(project, &find_project_root(project, client.get_home().as_deref()))?,
            user: config,
        };
        let profile =
            build_task_profile(task)?.merge_over(layers.user.get_profile(agent)?.clone()).resolve_paths(client);
        layers.organisation.check_agent(agent)?;
        Ok(Self { home, executable, plugins, task, client, layers, profile })
    }

    pub async fn load_attempt(&self) -> Result<LoadedAttempt> {
        let adapter =
            self.plugins.load_adapter(&self.layers.organisation, &self.layers.user, &self.profile, self.client);
        // The first of these probes the sandbox, and the second may compile a component.
        let (plan, adapter) = tokio::join!(self.build_plan(), adapter);
        let (plan, adapter, policy_log) = (plan?, adapter?, PolicyLog::default());
        let policies = self.load_policies(&plan, Some(policy_log.clone())).await?;
        Ok(LoadedAttempt { plan, adapter, policies, policy_log })
    }

    pub async fn load_policies(&self, plan: &AttemptPlan, log: Option<PolicyLog>) -> Result<PolicyEngine> {
        PolicyEngine::load(&plan.policy_set, self.plugins, &self.layers.user, self.client, log).await
    }

    pub async fn build_plan(&self) -> Result<AttemptPlan> {
        let Self { task, client, layers, profile, .. } = self;
        let (spec, agent, config) = (task.spec(), &task.attempt().agent, &layers.user);
        remote::check_remote_options(agent, profile, spec)?;
        let remote = RemoteAgent::resolve(agent, profile, client, &config.path)?;
        let approval = layers.select_approval(task)?;
        let sandbox_backend = self.select_sandbox_backend().await?;
        let capabilities = sandbox_backend.as_ref().map_or_default(|backend| backend.confinement().capabilities());
        if profile.asks == Some(false) {
            check_mode_without_requests(agent, approval, capabilities)?;
        }

        let isolation = task.isolation.as_ref().filter(|_| remote.is_none());
        let worktree_setup =
            config.worktree_setup.clone().filter(|_| isolation.is_some_and(|isolation| isolation.is_held));
        let is_mounted = isolation.is_some()
            && worktree_setup.is_none()
            && sandbox_backend.as_ref().is_some_and(SandboxBackend::can_mount);
        let directory = match isolation {
            Some(_) if is_mounted => spec.workspace.clone(),
            Some(isolation) => isolation.get_copy_directory(),
            None => task.directory(),
        };
        let passed_variables = [&config.pass_env[..], &profile.pass_env, &spec.env].concat();
        let mut launch = Launch::for_profile(profile, &passed_variables, client, &directory, self.executable);
        launch.environment.insert(TASK_VARIABLE.into(), task.id.clone());
        if is_mounted {
            // A directory of the workspace can be a mount, at which git would stop its search for the repository.
            launch.environment.insert("GIT_DISCOVERY_ACROSS_FILESYSTEM".into(), "1".into());
        }
        let sandbox_paths = SandboxPaths::new(self.home, config, profile, task, client, &launch);

        let context = self.build_policy_context(&directory, approval, capabilities, &sandbox_paths);
        let policy_set = match (&remote, isolation) {
            (Some(remote), _) => PolicySet::for_attempt(layers, remote::build_policy_context(context, remote), true),
            (None, Some(isolation)) => {
                let (root, files) =
                    (isolation.get_root(&spec.workspace).into(), isolation.storage.join(Isolation::FILES));
                let view = if is_mounted { FileView::with_copy(root, files) } else { FileView::default() };
                PolicySet::for_attempt(layers, context, false).with_isolation(view)
            }
            (None, None) => PolicySet::for_attempt(layers, context, false),
        };
        let is_trusted = approval == Approval::Allow || approval == Approval::Auto && capabilities.confines_files();
        let to_agent_path =
            |local: &Path| remote.as_ref().map_or(local.to_string_lossy().into(), |remote| remote.cwd.clone());
        let setup = Setup {
            directory: to_agent_path(&directory),
            project: to_agent_path(&spec.workspace),
            mode: profile.trusted_mode.clone().filter(|_| is_trusted).or(profile.mode.clone()),
            model: profile.model.clone(),
            reasoning: profile.reasoning.clone(),
            ..profile.build_setup(client)
        };
        Ok(AttemptPlan {
            agent: agent.clone(),
            config: config.clone(),
            profile: profile.clone(),
            timeout: task.options().timeout.unwrap_or(config.timeout),
            adapter_grants: profile.list_adapter_grants(client),
            recording_path: spec.record.clone(),
            secret_variables: client.filter_for_storage(&passed_variables).secret_names,
            workspace_setup: self.select_setup().filter(|_| remote.is_none()),
            worktree_setup,
            is_mounted,
            remote,
            approval,
            policy_set,
            setup,
            launch,
            sandbox_backend,
            sandbox_paths,
        })
    }

    /// The approval mode limits what others may do without asking, so it does not judge the user's own command.
    fn select_setup(&self) -> Option<(String, PolicyScope)> {
        let callers_scope = if self.task.caller == Caller::User { PolicyScope::RulesOnly } else { PolicyScope::All };
        let candidates = [
            (&self.task.spec().setup, callers_scope),
            (&self.layers.project.setup, PolicyScope::All),
            (&self.layers.user.setup, PolicyScope::RulesOnly),
        ];
        let selected = candidates.into_iter().find_map(|(command, scope)| Some((command.clone()?, scope)));
        selected.filter(|(command, _)| !command.trim().is_empty())
    }

    /// Whether a local agent of the task would run in a sandbox.
    pub async fn has_sandbox(&self) -> bool {
        let is_remote = self.profile.url.is_some();
        let has_local_fallback = self
            .task
            .spec()
            .fallbacks
            .iter()
            .any(|agent| self.layers.user.get_profile(agent).is_ok_and(|profile| profile.url.is_none()));
        match is_remote && has_local_fallback && self.layers.select_confinement_mode() != ConfinementMode::Off {
            true => SandboxBackend::detect().await.is_ok(),
            false => matches!(self.select_sandbox_backend().await, Ok(Some(_))),
        }
    }

    async fn select_sandbox_backend(&self) -> Result<Option<SandboxBackend>> {
        let (mode, agent) = (self.layers.select_confinement_mode(), &self.task.attempt().agent);
        let backend = match mode {
            ConfinementMode::Off => return Ok(None),
            _ if self.profile.url.is_some() => Err(format!("`{agent}` runs on another machine")),
            _ if self.profile.own_sandbox == Some(true) && !SUPPORTS_NESTING => {
                Err(format!("`{agent}` brings its own sandbox, which cannot run inside another on this system"))
            }
            _ => SandboxBackend::detect().await,
        };
        match backend {
            Err(problem) if mode == ConfinementMode::Required => {
                Err(Code::PolicyDenied.with_message(format!("confinement is required, but {problem}")))
            }
            backend => Ok(backend.ok()),
        }
    }

    fn build_policy_context(
        &self,
        directory: &Path,
        approval: Approval,
        capabilities: SandboxCapabilities,
        paths: &SandboxPaths,
    ) -> PolicyContext {
        let (task, spec) = (self.task, self.task.spec());
        let resolve_all = |paths: &[PathBuf]| paths.iter().map(|path| resolve(path)).collect();
        PolicyContext {
            agent: task.attempt().agent.clone(),
            prompt: task.attempt().prompt.clone(),
            directory: resolve(directory),
            project: resolve(&spec.workspace),
            home: self.client.get_home().as_deref().map(resolve),
            approval,
            confined: capabilities.confines_files(),
            allow: spec.allow.clone(),
            forbid: spec.forbid.clone(),
            // Policies allow these commands, so an agent could otherwise grant itself any command.
            checks: if task.caller == Caller::User { spec.checks.clone() } else { Vec::new() },
            scratch: resolve_all(&paths.scratch),
            private: resolve_all(&paths.private),
        }
    }
}

/// The task's overrides of its agent's profile. They are specific to the first agent, so a fallback gets none.
fn build_task_profile(task: &Task) -> Result<AgentProfile> {
    let Spec { mode, options, args, .. } = task.spec();
    if task.caller == Caller::Agent && (mode.is_some() || !options.is_empty() || !args.is_empty()) {
        return Err(Code::BadRequest.with_message("only the user can set an agent's mode, options or arguments"));
    }
    if task.attempt().agent != task.attempts[0].agent {
        return Ok(AgentProfile::default());
    }
    let AttemptOptions { model, reasoning, .. } = task.options();
    Ok(AgentProfile {
        model,
        reasoning,
        mode: mode.clone(),
        trusted_mode: mode.clone(),
        options: options.clone(),
        args: args.clone(),
        ..AgentProfile::default()
    })
}

/// For an agent that never requests permission. A sandbox can enforce `auto` and `read-only` without requests.
fn check_mode_without_requests(agent: &str, approval: Approval, capabilities: SandboxCapabilities) -> Result<()> {
    let cause = match approval {
        Approval::Allow => return Ok(()),
        Approval::Auto | Approval::ReadOnly if capabilities.confines_files() => return Ok(()),
        Approval::Auto | Approval::ReadOnly => "it is not confined here".into(),
        Approval::AskBeforeEdits | Approval::Deny => format!("approval `{}` needs it to", name(&approval)),
    };
    Err(Code::PolicyDenied.with_message(format!(
        "`{agent}` cannot ask before it acts, and {cause}; run it confined under `auto` (see `reeve doctor`), or with \
         `--approval allow`"
    )))
}
