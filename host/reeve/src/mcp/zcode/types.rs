//! The inputs that several tools share.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub const AGENT: &str = "zcode";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub provider_id: String,
    pub model_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning_level: Option<String>,
}

impl Choice {
    /// As the adapter names models.
    pub fn id(&self) -> String {
        format!("{}/{}", self.provider_id, self.model_id)
    }

    pub fn trimmed(self) -> Self {
        Self {
            provider_id: self.provider_id.trim().into(),
            model_id: self.model_id.trim().into(),
            reasoning_level: self.reasoning_level.map(|level| level.trim().into()),
        }
    }
}

/// The input of `zcode_task`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub task_id: String,
    pub workspace: PathBuf,
    pub worktree_path: Option<PathBuf>,
    pub objective: String,
    pub requirements: Vec<String>,
    pub allowed_paths: Vec<String>,
    pub forbidden_paths: Vec<String>,
    pub acceptance_criteria: Vec<String>,
    pub test_commands: Vec<String>,
    pub model: Option<Choice>,
    pub timeout_ms: Option<u64>,
    pub context: Option<String>,
}

/// The input of `zcode_continue`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Feedback {
    pub task_id: String,
    pub feedback: String,
    #[serde(default)]
    pub additional_requirements: Vec<String>,
    pub operation_id: Option<String>,
}

pub fn resolve_directory(given: &Path) -> Result<PathBuf, String> {
    let real = given.is_absolute().then(|| dunce::canonicalize(given).ok()).flatten();
    real.filter(|real| real.is_dir() && real.to_str().is_some())
        .ok_or_else(|| format!("{} is not the absolute path of an existing directory", given.display()))
}
