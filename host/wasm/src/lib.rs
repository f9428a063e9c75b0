//! Runs adapters, observers and policies as WebAssembly components, within limits. The only crate that uses wasmtime.
//!
//! A [`Runtime`] compiles bytes into a [`Component`] once. An [`Adapter`], an [`Observer`] or a [`Policy`] is one
//! instance of it, and takes and returns the model's types.

mod adapter;
mod bindings;
mod cache;
mod guest;
mod host;
mod interface;
mod observer;
mod policy;
mod runtime;
mod stderr;
mod ticker;

pub use adapter::Adapter;
pub use host::{Grant, Normalise};
pub use interface::{ComponentInterface, World};
pub use observer::Observer;
pub use policy::Policy;
pub use runtime::{Component, Runtime, Source};

/// A component could not be loaded, or a call into it failed. An instance is of no use after that.
#[derive(Clone, Debug, thiserror::Error)]
#[error("plugin `{plugin}` {problem}")]
pub struct Error {
    pub plugin: String,
    pub problem: String,
}
