//! The organisation's file, which only an administrator can write. No other layer can loosen it.

use std::path::PathBuf;

use reeve_model::text::name;
use reeve_model::{Approval, Code, Failure, Layer, Result};
use serde::Deserialize;
use toml::Spanned;

use crate::policies::{Plugin, Rule, create_bindings};
use crate::{ConfigFile, ConfinementMode, PolicyBinding};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OrganisationConfig {
    agents: Option<Vec<String>>,
    approvals: Option<Vec<Approval>>,
    /// The SHA-256 of each adapter that may run.
    adapters: Option<Vec<String>>,
    pub confinement: Option<ConfinementMode>,
    rules: Vec<Spanned<Rule>>,
    policies: Vec<Spanned<Plugin>>,
    #[serde(skip)]
    pub bindings: Vec<PolicyBinding>,
}

impl OrganisationConfig {
    pub fn path() -> PathBuf {
        reeve_platform::get_organisation_directory().join("policy.toml")
    }

    pub fn load() -> Result<Self> {
        let refuse = |problem: String| {
            Code::BadConfig
                .with_message(format!("no task can start until the organisation's file is corrected: {problem}"))
        };
        let file = ConfigFile::read(&Self::path()).map_err(|failure| refuse(failure.message))?;
        // Whoever can write the directory can also delete the file.
        if let Some(existing) = file.path.ancestors().take(2).find(|path| path.exists()) {
            reeve_platform::check_administrator_owns(existing).map_err(|error| refuse(error.to_string()))?;
        }
        Self::parse(&file).map_err(|failure| refuse(failure.message))
    }

    fn parse(file: &ConfigFile) -> Result<Self> {
        let mut parsed: Self = file.parse()?;
        let (rules, policies) = (std::mem::take(&mut parsed.rules), std::mem::take(&mut parsed.policies));
        Ok(Self { bindings: create_bindings(file, Layer::Organisation, rules, policies)?, ..parsed })
    }

    pub fn check_agent(&self, agent: &str) -> Result<()> {
        match &self.agents {
            Some(agents) if !agents.iter().any(|permitted| permitted == agent) => {
                Err(build_denial(&format!("the agent `{agent}`"), agents))
            }
            _ => Ok(()),
        }
    }

    pub fn check_adapter(&self, adapter: &str, digest: &str) -> Result<()> {
        match &self.adapters {
            Some(digests) if !digests.iter().any(|permitted| permitted.eq_ignore_ascii_case(digest)) => {
                Err(build_denial(&format!("the adapter `{adapter}` with sha256 {digest}"), digests))
            }
            _ => Ok(()),
        }
    }

    /// `requested` if it is permitted. Otherwise, unless it `is_explicit`, the next stricter mode that is.
    pub(crate) fn select_approval(&self, requested: Approval, is_explicit: bool) -> Result<Approval> {
        let Some(modes) = &self.approvals else { return Ok(requested) };
        let permitted =
            modes.iter().copied().filter(|&mode| mode == requested || mode < requested && !is_explicit).max();
        let names: Vec<_> = modes.iter().map(name).collect();
        permitted.ok_or_else(|| build_denial(&format!("the approval mode `{}`", name(&requested)), &names))
    }
}

fn build_denial(subject: &str, permitted: &[String]) -> Failure {
    let (file, permitted) = (OrganisationConfig::path(), permitted.join(", "));
    Code::PolicyDenied
        .with_message(format!("the organisation does not permit {subject}; {} permits: {permitted}", file.display()))
}

#[cfg(test)]
mod tests {
    /// Only root can write the real file, so this is not among the product's tests of the references.
    #[test]
    fn the_manual_has_the_organisations_keys() {
        let error = toml::from_str::<super::OrganisationConfig>("0 = 0").err().unwrap();
        let valid: Vec<_> = error.message().split('`').skip(3).step_by(2).collect();
        let (_, section) = include_str!("../../../docs/policies.md").split_once("### The organisation's").unwrap();
        let rows = section.lines().take_while(|line| !line.starts_with("## "));
        let keys = rows.filter_map(|row| Some(row.strip_prefix("| `")?.split_once('`')?.0.trim_matches(['[', ']'])));
        assert_eq!(keys.collect::<Vec<_>>(), valid);
    }
}
