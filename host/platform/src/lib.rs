//! The operating system: files, local sockets, signals, the process table and the clock.
//!
//! `unix` and `windows` export the same names.

mod disk;
mod fingerprint;
mod memory;
pub mod overlay;
mod process_table;
mod text_file;

cfg_select! {
    unix => {
        mod unix;
        use unix as os;
    }
    windows => {
        mod windows;
        use windows as os;
    }
}

use std::io;
use std::time::SystemTime;

pub use disk::{DiskReserve, SpaceMonitor, remove_tree, replace_file};
pub use fingerprint::FileFingerprint;
pub use memory::release_free_memory;
pub use os::*;
pub use process_table::{get_parent_pid, is_descendant};
pub use text_file::{decode_text, read_text};

pub fn now() -> reeve_model::Timestamp {
    reeve_model::timestamp(SystemTime::now())
}

/// Runs blocking `work` outside the async runtime's worker threads.
pub async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
