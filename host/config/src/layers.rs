//! How the three configuration files combine.

use std::sync::Arc;

use reeve_model::text::name;
use reeve_model::{Approval, Caller, Code, Result, Role, Task};

use crate::{ConfinementMode, Home, OrganisationConfig, ProjectConfig, UserConfig};

pub struct ConfigLayers {
    pub organisation: OrganisationConfig,
    pub user: Arc<UserConfig>,
    pub project: ProjectConfig,
}

impl ConfigLayers {
    /// The approval mode of the task's current attempt.
    pub fn select_approval(&self, task: &Task) -> Result<Approval> {
        let (configured, given) = (self.user.approval.unwrap_or_default(), task.options().approval);
        let requested = given.unwrap_or(configured);
        if task.caller == Caller::Agent && !task.spec().approval_from_user && requested > configured {
            return Err(Code::BadRequest.with_message(format!(
                "approval `{}` is looser than the user's `{}`, and only the user can loosen it; leave it out",
                name(&requested),
                name(&configured)
            )));
        }
        let tightened = self.project.approval.map_or(requested, |limit| requested.min(limit));
        let is_explicit = tightened == requested && given.or(self.user.approval).is_some();
        self.organisation.select_approval(tightened, is_explicit)
    }

    pub fn select_confinement_mode(&self) -> ConfinementMode {
        self.user.confinement.tighten(self.organisation.confinement).tighten(self.project.confinement)
    }
}

/// Whether the organisation or the user has a policy that is enforced. True if a file cannot be loaded.
pub fn has_enforced_policies(home: &Home) -> bool {
    let (Ok(organisation), Ok(user)) = (OrganisationConfig::load(), UserConfig::load(home)) else { return true };
    organisation.bindings.iter().chain(&user.bindings).any(|binding| binding.role == Role::Binding)
}
