//! What differs for an agent on another machine, whose files Reeve can neither see nor confine.

use reeve_config::AgentProfile;
use reeve_model::{Code, Placement, PolicyContext, Result, Spec};
use reeve_normalise::remote::HOME;
use reeve_worker::RemoteAgent;

use super::sandbox_paths::CREDENTIALS;

const TEMPORARY_DIRECTORIES: [&str; 2] = ["/tmp", "/var/tmp"];

/// Refuses the options that Reeve cannot honour for a remote agent.
pub fn check_remote_options(agent: &str, profile: &AgentProfile, spec: &Spec) -> Result<()> {
    let cause = match () {
        () if profile.url.is_none() => return Ok(()),
        () if !profile.args.is_empty() => "it cannot be given arguments",
        () if !spec.checks.is_empty() => "Reeve cannot run checks on its work",
        () if matches!(spec.placement, Placement::NewWorktree | Placement::Worktree(_)) => {
            "it cannot be given a worktree"
        }
        () if spec.setup.is_some() || !spec.include.is_empty() => "Reeve cannot set up or track its files",
        () if !spec.env.is_empty() => "it cannot be given variables",
        () => return Ok(()),
    };
    let advice = "leave that option out, or use a local agent";
    Err(Code::BadRequest.with_message(format!("`{agent}` runs on another machine, so {cause}; {advice}")))
}

/// Replaces this machine's paths with the other's.
pub fn build_policy_context(local: PolicyContext, remote: &RemoteAgent) -> PolicyContext {
    PolicyContext {
        directory: remote.directory.clone(),
        project: remote.directory.clone(),
        home: Some(HOME.into()),
        scratch: TEMPORARY_DIRECTORIES.map(String::from).into(),
        private: CREDENTIALS.split_ascii_whitespace().map(|path| path.replacen('~', HOME, 1)).collect(),
        ..local
    }
}
