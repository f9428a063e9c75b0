//! Write Reeve adapters, policies and observers in Rust.
//!
//! Implement [`adapter::Adapter`], [`policy::Policy`] or [`observer::Observer`], name the type in [`export_adapter!`],
//! [`export_policy!`] or [`export_observer!`], and build a `cdylib` for `wasm32-wasip2`. The traits are plain Rust, so
//! they can be unit-tested natively.

pub mod adapter;
pub mod json;
pub mod log;
pub mod noise;
pub mod observer;
pub mod pattern;
pub mod policy;
pub mod requests;
pub mod rpc;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;

#[doc(hidden)]
pub mod bindings;

pub use bindings::adapter::reeve::plugin::types::{Action, CommandLine, PlanProposal, Relocation, ToolUse};
