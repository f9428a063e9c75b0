//! Reeve's home, the client's environment, and the configuration files of the organisation, the user and the project.
//!
//! The files are read again for each request, so an edit needs no restart.

mod environment;
mod file;
mod find;
mod home;
mod layers;
mod organisation;
mod policies;
mod profile;
mod project;
mod user;
mod variables;

pub use environment::{Environment, TASK_VARIABLE, matches_variable};
pub use file::ConfigFile;
pub use find::PathSearch;
pub use home::Home;
pub use layers::{ConfigLayers, has_enforced_policies};
pub use organisation::OrganisationConfig;
pub use policies::PolicyBinding;
pub use profile::AgentProfile;
pub use project::ProjectConfig;
pub use user::{ConfinementMode, UserConfig};
pub use variables::expand_variables;
