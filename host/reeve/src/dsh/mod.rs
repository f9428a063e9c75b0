//! The bundle for DeepSeek Harness. `bundle/` is what runs inside dsh; the rest packs it, installs it and serves it.

mod install;
mod news;
mod package;
mod pipe;
mod script;
mod tasks;

use reeve_api::observation::ObservedAgent;

pub use install::{has_profile, install};
pub use package::Package;
pub use pipe::serve_pipe;
pub use script::Script;

pub const WATCHED: ObservedAgent = ObservedAgent { agent: "dsh", observer: "harness" };
