//! Sessions with workers, and the workers that an editor keeps between turns.

mod adapter;
mod idle_pool;
mod idle_worker;

pub use adapter::{AdapterSession, describe_plugin_failure};
pub use idle_pool::{EditorAttachment, IdleWorkerPool};
pub use idle_worker::{IdleWorker, LaunchFingerprint, describe_idle_changes};
