//! A project's `.reeve.toml` files. They can only tighten, and can name no plugin. The policies judge their one
//! command, `setup`, as they do a worker's.

use std::path::Path;

use reeve_model::{Approval, Layer, Result};
use serde::Deserialize;
use toml::Spanned;

use crate::policies::{Rule, create_bindings};
use crate::{ConfigFile, ConfinementMode, PolicyBinding};

#[derive(Default)]
pub struct ProjectConfig {
    pub approval: Option<Approval>,
    pub confinement: Option<ConfinementMode>,
    /// From the nearest file that has one.
    pub setup: Option<String>,
    pub bindings: Vec<PolicyBinding>,
    /// How many directories below the project's root the task's directory is.
    pub depth: usize,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ProjectFile {
    approval: Option<Approval>,
    confinement: Option<ConfinementMode>,
    setup: Option<String>,
    rules: Vec<Spanned<Rule>>,
}

impl ProjectConfig {
    /// As if there were no files.
    pub fn empty(directory: &Path, root: &Path) -> Self {
        Self { depth: directory.ancestors().position(|ancestor| ancestor == root).unwrap_or(0), ..Self::default() }
    }

    /// Combines every file from `directory` up to `root`.
    pub fn load(directory: &Path, root: &Path) -> Result<Self> {
        let mut project = Self::empty(directory, root);
        for (levels_up, ancestor) in (0..=project.depth).zip(directory.ancestors()) {
            let file = ConfigFile::read(&ancestor.join(".reeve.toml"))?;
            let ProjectFile { approval, confinement, setup, rules } = file.parse()?;
            project.setup = project.setup.or(setup);
            project.approval = project.approval.into_iter().chain(approval).min();
            project.confinement = project.confinement.max(confinement);
            let bindings = create_bindings(&file, Layer::Project, rules, Vec::new())?;
            project.bindings.extend(bindings.into_iter().map(|binding| PolicyBinding { levels_up, ..binding }));
        }
        Ok(project)
    }
}
