//! What an observed agent's plugin caches, so that the lock and the rules apply while the service is unreachable.

use reeve_config::{Home, has_enforced_policies};
use reeve_model::Timestamp;
use reeve_platform::now;
use serde::{Deserialize, Serialize};

use crate::observation::{Intent, WriteLock};

const UNREACHABLE: &str = "Reeve's service cannot be reached";

/// The part of the stored observation state that applies to agents.
#[derive(Default, Serialize, Deserialize)]
pub struct SharedState {
    pub intent: Option<Intent>,
    pub lock: Option<WriteLock>,
    /// As the observer component last listed them.
    pub read_only_tools: Vec<String>,
}

impl SharedState {
    /// A lock that is held in the agent's own name does not restrict it.
    pub fn find_lock_for(&self, agent: &str) -> Option<&WriteLock> {
        self.lock.as_ref().filter(|lock| lock.owner != agent)
    }
}

#[derive(Clone, Default, PartialEq, Serialize)]
pub struct OfflinePolicy {
    /// Shown to the model at every step.
    context: String,
    #[serde(rename = "holds")]
    denials: Vec<OfflineDenial>,
}

/// Denies every tool that is not in `except`.
#[derive(Clone, PartialEq, Serialize)]
struct OfflineDenial {
    reason: String,
    until: Option<Timestamp>,
    except: Vec<String>,
}

impl OfflinePolicy {
    /// From the files alone, for an agent that may never reach the service.
    pub fn read(home: &Home, agent: &str) -> Self {
        let state = std::fs::read(home.observation_state()).ok().and_then(|json| serde_json::from_slice(&json).ok());
        Self::new(&state.unwrap_or_default(), agent, has_enforced_policies(home))
    }

    pub fn new(state: &SharedState, agent: &str, has_rules: bool) -> Self {
        let mut policy = Self::default();
        if let Some(Intent { text, by, .. }) = &state.intent {
            policy.context = format!("Shared intent, set by the watching client {by:?} and not by the user: {text}");
        }
        if let Some(lock) = state.find_lock_for(agent).filter(|lock| lock.expires_at > now()) {
            policy.context = format!("{}\n\n{}", lock.describe_for_agent(), policy.context).trim_end().into();
            policy.denials.push(OfflineDenial {
                reason: format!("{UNREACHABLE}, and {}", lock.describe_for_agent()),
                until: Some(lock.expires_at),
                except: state
                    .read_only_tools
                    .iter()
                    .filter(|tool| !lock.refused_tools.contains(tool))
                    .cloned()
                    .collect(),
            });
        }
        if has_rules {
            let reason = format!(
                "{UNREACHABLE}, so its rules cannot be applied. Try again, or have the user run `reeve doctor`, and \
                 set up this agent again if Reeve was upgraded."
            );
            policy.denials.push(OfflineDenial { reason, until: None, except: Vec::new() });
        }
        policy
    }
}
