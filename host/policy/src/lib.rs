//! Which policies apply, and their evaluation. The host normalises, combines and records; only policies decide.

mod engine;
mod instance;
mod log;
mod set;

pub use engine::PolicyEngine;
pub use log::PolicyLog;
pub use set::PolicySet;
