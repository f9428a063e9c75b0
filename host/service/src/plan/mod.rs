//! Derives what one attempt runs under, from its task and the layers of configuration.

mod attempt_plan;
mod builder;
mod remote;
mod sandbox_paths;

pub use attempt_plan::{AttemptPlan, ConfinedLaunch};
pub use builder::{LoadedAttempt, PlanBuilder};
pub use remote::check_remote_options;
