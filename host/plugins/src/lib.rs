//! Finds, installs, records and tests WebAssembly components. The service and the `plugin` commands both use it.

mod installed;
mod recording;
mod registry;
mod testing;

pub use recording::Recording;
pub use registry::{Builtin, Builtins, Grant, Origin, PluginEntry, PluginInfo, PluginRegistry};
pub use testing::{TestResult, TestedFile, test_plugin};
