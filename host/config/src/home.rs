//! Where Reeve keeps its files.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use reeve_model::{Code, Result};

const APPLY_MARKER: &str = "applying";

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Home {
    pub config: PathBuf,
    /// Holds everything else. Only the user can enter it, and workers cannot.
    pub data: PathBuf,
}

impl Home {
    /// `REEVE_HOME`, or else the platform's directories.
    pub fn find() -> Result<Self> {
        if let Some(root) = std::env::var_os("REEVE_HOME").filter(|root| !root.is_empty()) {
            return Ok(Self::at(&std::path::absolute(root)?));
        }
        let platform = etcetera::choose_base_strategy()
            .map_err(|error| Code::BadConfig.with_message(format!("{error}; set HOME or REEVE_HOME")))?;
        // Windows has no directory for state, and its "cache" is the one that does not roam between machines.
        let state = platform.state_dir().unwrap_or_else(|| platform.cache_dir());
        Ok(Self { config: platform.config_dir().join("reeve").join("config.toml"), data: state.join("reeve") })
    }

    pub fn at(root: &Path) -> Self {
        Self { config: root.join("config.toml"), data: root.into() }
    }

    pub fn log(&self) -> PathBuf {
        self.data.join("service.log")
    }

    /// Compiled components and lists of models. It can be deleted at any time.
    pub fn cache(&self) -> PathBuf {
        self.data.join("cache")
    }

    pub fn socket(&self) -> PathBuf {
        self.data.join("service.sock")
    }

    pub fn lock_file(&self, name: &str) -> PathBuf {
        self.data.join(name).with_extension("lock")
    }

    pub fn database(&self) -> PathBuf {
        self.data.join("tasks.db")
    }

    /// In format version 1, such a file names a task while its changes are being written into its project.
    pub fn list_apply_markers(&self) -> Vec<PathBuf> {
        let entries = self.data.read_dir().into_iter().flatten().flatten();
        let markers = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(APPLY_MARKER));
        markers.map(|entry| entry.path()).collect()
    }

    /// The state that observed agents and their clients share.
    pub fn observation_state(&self) -> PathBuf {
        self.data.join("floor.json")
    }

    pub fn disk_reserve(&self) -> PathBuf {
        self.data.join("reserve")
    }

    pub fn snapshots(&self) -> PathBuf {
        self.data.join("snapshots")
    }

    /// The copies of projects that no task is using.
    pub fn workspace_pool(&self) -> PathBuf {
        self.data.join("pool")
    }

    /// Has a directory for each task's workspace.
    pub fn worktrees(&self) -> PathBuf {
        self.data.join("worktrees")
    }

    pub fn generate_worktree_path(&self, task: &str) -> PathBuf {
        // Ids can differ in case alone, which not every disk tells apart.
        self.worktrees().join(format!("{task}-{:04x}", fastrand::u16(..)))
    }

    pub fn list_directories(&self) -> impl Iterator<Item = &Path> {
        self.config.parent().filter(|parent| *parent != self.data).into_iter().chain([self.data.as_path()])
    }
}
