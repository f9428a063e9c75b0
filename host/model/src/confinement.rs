//! Which sandbox an attempt ran in, and what that sandbox enforces.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Confinement {
    #[default]
    None,
    Bubblewrap,
    SandboxExec,
}

impl Confinement {
    pub fn capabilities(self) -> SandboxCapabilities {
        match self {
            Self::None => SandboxCapabilities::default(),
            Self::Bubblewrap | Self::SandboxExec => {
                SandboxCapabilities { restricts_writes: true, restricts_reads: true, filters_network: false }
            }
        }
    }
}

/// Trust in a worker follows from these, never from the sandbox's name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SandboxCapabilities {
    pub restricts_writes: bool,
    pub restricts_reads: bool,
    pub filters_network: bool,
}

impl SandboxCapabilities {
    pub fn confines_files(self) -> bool {
        self.restricts_writes && self.restricts_reads
    }

    /// The effects that Reeve can neither prevent nor detect.
    pub fn list_unseen_effects(self) -> Vec<&'static str> {
        let effects = [
            (self.filters_network, "network"),
            (self.restricts_reads, "reads"),
            (self.restricts_writes, "writes outside the directory"),
        ];
        effects.into_iter().filter_map(|(is_enforced, effect)| (!is_enforced).then_some(effect)).collect()
    }
}
