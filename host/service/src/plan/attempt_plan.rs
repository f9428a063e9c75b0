//! The settings of one attempt. A plan is data only, and never changes once it is built.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use reeve_config::{AgentProfile, UserConfig};
use reeve_model::session::Setup;
use reeve_model::text::head;
use reeve_model::{Approval, Code, Confinement, Failure, Guard, Isolation, PolicyScope, Result, SecretRedactor};
use reeve_platform::run_blocking;
use reeve_policy::{PolicyEngine, PolicySet};
use reeve_sandbox::{Sandbox, SandboxBackend};
use reeve_worker::{Launch, RemoteAgent};
use reeve_workspace::{OverlayProbe, Patterns, WorkspaceOptions, WorkspacePaths};

use super::sandbox_paths::SandboxPaths;

pub struct AttemptPlan {
    pub agent: String,
    pub config: Arc<UserConfig>,
    pub profile: AgentProfile,
    pub remote: Option<RemoteAgent>,
    pub approval: Approval,
    pub timeout: Duration,
    pub policy_set: PolicySet,
    pub setup: Setup,
    /// The worker's, without its sandbox, which depends on the files that exist at each start.
    pub launch: Launch,
    /// The command that prepares the workspace, with the policies that judge it.
    pub workspace_setup: Option<(String, PolicyScope)>,
    /// The command that fetches the ignored files of a held workspace, which then starts without them.
    pub worktree_setup: Option<String>,
    /// The worker sees a private workspace at the project's path.
    pub(super) is_mounted: bool,
    pub adapter_grants: Vec<PathBuf>,
    pub recording_path: Option<PathBuf>,
    pub(super) sandbox_backend: Option<SandboxBackend>,
    pub(super) sandbox_paths: SandboxPaths,
    /// The variables in `launch` that the user passed by name.
    pub(super) secret_variables: Vec<String>,
}

pub struct ConfinedLaunch {
    pub launch: Launch,
    /// How many protected paths are left writable, and are covered only by the diff.
    pub unprotected_count: usize,
}

impl AttemptPlan {
    pub fn confinement(&self) -> Confinement {
        self.sandbox_backend.as_ref().map_or_default(SandboxBackend::confinement)
    }

    /// Fails if the agent is not installed.
    pub fn check_program(&self, directory: PathBuf) -> Result<()> {
        Launch { directory, ..self.launch.clone() }.find_agent_program(&self.agent, &self.profile)?;
        Ok(())
    }

    /// Returns `redactor`, with the secrets that the worker is given.
    pub fn add_secrets(&self, redactor: SecretRedactor) -> SecretRedactor {
        redactor.add_variables(&self.launch.environment, &self.secret_variables);
        for secret in self.remote.iter().flat_map(|remote| &remote.secrets) {
            redactor.add_secret(secret);
        }
        redactor
    }

    /// For the private workspace of a task in `project`.
    pub fn build_workspace_options(
        &self,
        policies: &PolicyEngine,
        isolation: &Isolation,
        project: &Path,
    ) -> WorkspaceOptions {
        let (files, root) = (isolation.storage.join(Isolation::FILES), isolation.get_root(project));
        let create_probe = |backend: SandboxBackend| -> OverlayProbe {
            Arc::new(move |lower, scratch| backend.can_mount_overlay(lower, scratch))
        };
        WorkspaceOptions {
            hidden: Patterns::relocate(&policies.list_patterns(&[Guard::Hidden]), &files, root),
            watched: Patterns::relocate(
                &[policies.list_watched_patterns(), isolation.include.clone()].concat(),
                &files,
                root,
            ),
            is_mounted: self.is_mounted,
            omits_ignored: self.worktree_setup.is_some(),
            probe_overlay: self.sandbox_backend.clone().filter(|_| self.is_mounted).map(create_probe),
        }
    }

    /// The worker's launch, in a sandbox for the files that exist now.
    pub async fn confine_launch(
        &self,
        policies: &PolicyEngine,
        workspace: WorkspacePaths,
    ) -> io::Result<ConfinedLaunch> {
        let Some(backend) = self.sandbox_backend.clone() else {
            return Ok(ConfinedLaunch { launch: self.launch.clone(), unprotected_count: 0 });
        };
        let paths = self.sandbox_paths.clone();
        let (read_only, hidden) =
            (policies.list_patterns(&[Guard::ReadOnly]), policies.list_patterns(&[Guard::Hidden]));
        let (policy, unprotected_count) =
            run_blocking(move || paths.build_policy(&workspace, &read_only, &hidden)).await?;
        Ok(ConfinedLaunch {
            launch: Launch { sandbox: Some(Sandbox { backend, policy }), ..self.launch.clone() },
            unprotected_count,
        })
    }

    /// Adds the agent's name and the next step to a failure that the adapter reported.
    pub fn add_advice(&self, failure: Failure) -> Failure {
        let advice = match failure.code {
            Code::LoginNeeded => {
                self.profile.login.as_deref().unwrap_or("sign in to the agent, then continue the task")
            }
            Code::Quota => "continue the task later, or use another agent",
            Code::TokenLimit => "continue the task, or split it",
            Code::BadOption => "correct the task's options or the agent's profile",
            Code::Blocked => "allow what it needs, or continue the task with another approach",
            _ => "continue the task to try again",
        };
        let cause = head(failure.message.trim().trim_end_matches('.'), 2000);
        failure.code.with_message(format!("`{}` failed: {cause}; {advice}", self.agent))
    }
}
