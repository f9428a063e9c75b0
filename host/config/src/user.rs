//! The user's configuration file. docs/configuration.md documents each key.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reeve_model::{Approval, Code, Layer, Result};
use serde::Deserialize;
use toml::Spanned;

use crate::{AgentProfile, ConfigFile, Home, PolicyBinding, policies};

/// Ordered by strictness.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ConfinementMode {
    Off,
    /// Wherever a sandbox works.
    Auto,
    Required,
}

impl ConfinementMode {
    /// Another layer can require a sandbox. Any other value of it leaves the user's mode unchanged.
    pub fn tighten(self, other_layer: Option<Self>) -> Self {
        other_layer.filter(|&mode| mode == Self::Required).unwrap_or(self)
    }
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UserConfig {
    pub default_agent: String,
    pub max_parallel: NonZero<usize>,
    pub max_log_mib: NonZero<usize>,
    pub approval: Option<Approval>,
    pub confinement: ConfinementMode,
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
    #[serde(with = "humantime_serde")]
    pub stall_timeout: Duration,
    #[serde(with = "humantime_serde")]
    pub answer_timeout: Duration,
    #[serde(with = "humantime_serde")]
    pub check_timeout: Duration,
    #[serde(with = "humantime_serde")]
    pub idle_exit: Duration,
    pub pass_env: Vec<String>,
    pub writable: Vec<String>,
    pub readable: Vec<String>,
    pub setup: Option<String>,
    pub worktree_setup: Option<String>,
    /// For a built-in component, its replacement.
    pub replace: BTreeMap<String, String>,
    #[serde(rename = "agents")]
    own_agents: BTreeMap<Spanned<String>, AgentProfile>,
    rules: Vec<Spanned<policies::Rule>>,
    policies: Vec<Spanned<policies::Plugin>>,

    #[serde(skip)]
    pub path: PathBuf,
    #[serde(skip)]
    pub profiles: BTreeMap<String, AgentProfile>,
    /// The agents that have a table in the file.
    #[serde(skip)]
    pub configured: BTreeSet<String>,
    #[serde(skip)]
    pub bindings: Vec<PolicyBinding>,
}

impl Default for UserConfig {
    fn default() -> Self {
        Self {
            default_agent: "codex".into(),
            max_parallel: NonZero::new(8).expect("not zero"),
            max_log_mib: NonZero::new(512).expect("not zero"),
            approval: None,
            confinement: ConfinementMode::Auto,
            timeout: Duration::from_mins(60),
            stall_timeout: Duration::from_mins(20),
            answer_timeout: Duration::from_mins(60),
            check_timeout: Duration::from_mins(15),
            idle_exit: Duration::from_mins(10),
            pass_env: Vec::new(),
            writable: Vec::new(),
            readable: Vec::new(),
            setup: None,
            worktree_setup: None,
            replace: BTreeMap::new(),
            own_agents: BTreeMap::new(),
            rules: Vec::new(),
            policies: Vec::new(),
            path: PathBuf::new(),
            profiles: BTreeMap::new(),
            configured: BTreeSet::new(),
            bindings: Vec::new(),
        }
    }
}

impl UserConfig {
    pub fn load(home: &Home) -> Result<Self> {
        let file = ConfigFile::read(&home.config)?;
        let mut config: Self = file.parse()?;
        let mut profiles = AgentProfile::list_built_in().clone();
        for (name, own) in std::mem::take(&mut config.own_agents) {
            let base = AgentProfile::list_built_in().get(own.like.as_ref().unwrap_or(name.get_ref()));
            if let (Some(like), None) = (&own.like, base) {
                return Err(file.build_error(
                    name.span().start,
                    &format!("there is no built-in agent `{like}`, which `like` names"),
                ));
            }
            let profile = own.complete_from(base.cloned().unwrap_or_default());
            let profile = profile
                .map_err(|problem| file.build_error(name.span().start, &format!("the agent `{name}` {problem}")))?;
            config.configured.insert(name.get_ref().clone());
            profiles.insert(name.into_inner(), profile);
        }
        let (rules, plugins) = (std::mem::take(&mut config.rules), std::mem::take(&mut config.policies));
        let bindings = policies::create_bindings(&file, Layer::User, rules, plugins)?;
        Ok(Self { path: file.path, profiles, bindings, ..config })
    }

    /// The directory from which the file's relative paths start.
    pub fn directory(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn get_profile(&self, agent: &str) -> Result<&AgentProfile> {
        self.profiles.get(agent).ok_or_else(|| {
            let known = self.profiles.keys().cloned().collect::<Vec<_>>().join(", ");
            let file = self.path.display();
            Code::BadRequest
                .with_message(format!("there is no agent `{agent}`; use one of {known}, or add it to {file}"))
        })
    }
}
