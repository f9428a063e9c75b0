//! Writes to the service's log, or to stderr in a native test. Never pass a secret.

use crate::bindings::adapter::reeve::plugin::logging;
pub use logging::Level;

pub fn log(level: Level, message: &str) {
    if cfg!(target_arch = "wasm32") {
        logging::log(level, message);
    } else {
        eprintln!("{level:?}: {message}");
    }
}
