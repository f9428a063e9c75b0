//! Selects the system's sandbox program.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use reeve_model::Confinement;
use tokio::sync::OnceCell;

use crate::{SandboxPolicy, bubblewrap, seatbelt};

/// Whether an agent's own sandbox can run inside Reeve's.
pub const SUPPORTS_NESTING: bool = cfg!(target_os = "linux");

#[derive(Clone, Debug)]
pub enum SandboxBackend {
    Bubblewrap { program: PathBuf },
    Seatbelt,
}

impl SandboxBackend {
    /// The back end that works on this machine, or why none does. Only a success is cached.
    pub async fn detect() -> Result<Self, String> {
        static DETECTED: OnceCell<SandboxBackend> = OnceCell::const_new();
        let probe = async || match std::env::consts::OS {
            "linux" => bubblewrap::probe().await.map(|program| Self::Bubblewrap { program }),
            "macos" => seatbelt::probe().await.map(|()| Self::Seatbelt),
            _ => Err("Reeve cannot confine workers on Windows; run it inside WSL 2 with bubblewrap installed".into()),
        };
        DETECTED.get_or_try_init(probe).await.cloned()
    }

    pub fn confinement(&self) -> Confinement {
        match self {
            Self::Bubblewrap { .. } => Confinement::Bubblewrap,
            Self::Seatbelt => Confinement::SandboxExec,
        }
    }

    /// Whether it can show a directory in the place of another.
    pub fn can_mount(&self) -> bool {
        matches!(self, Self::Bubblewrap { .. })
    }

    /// Whether it can mount an overlay on `lower`, with an upper layer inside `scratch`. Blocks.
    pub fn can_mount_overlay(&self, lower: &Path, scratch: &Path) -> bool {
        matches!(self, Self::Bubblewrap { program } if bubblewrap::probe_overlay(program, lower, scratch))
    }

    /// Whether the sandbox program stays as the command's parent. The alternative is to `exec` the command.
    pub fn is_wrapper_process(&self) -> bool {
        matches!(self, Self::Bubblewrap { .. })
    }
}

#[derive(Clone, Debug)]
pub struct Sandbox {
    pub backend: SandboxBackend,
    pub policy: SandboxPolicy,
}

impl Sandbox {
    /// The words to put before a command that is to run confined in `directory`.
    pub fn build_command_prefix(&self, directory: &Path) -> Vec<OsString> {
        match &self.backend {
            SandboxBackend::Bubblewrap { program } => bubblewrap::build_prefix(program, &self.policy, directory),
            SandboxBackend::Seatbelt => seatbelt::build_prefix(&self.policy),
        }
    }
}

/// On Windows it is always false. There, a sandbox makes starting a detached process fail.
pub fn is_process_sandboxed() -> bool {
    match std::env::consts::OS {
        // Bubblewrap, Landlock and seccomp sandboxes all have to set `no_new_privs`.
        "linux" => std::fs::read_to_string("/proc/self/status").is_ok_and(|status| status.contains("NoNewPrivs:\t1")),
        "macos" => !seatbelt::can_enter_sandbox(),
        _ => false,
    }
}
