//! Ends a process's whole tree with it: on Unix by a monitor process, and on Windows by a Job Object.

cfg_select! {
    unix => {
        mod descendants;
        mod process_monitor;
        mod unix;
        pub use process_monitor::monitor_process;
        pub use unix::ProcessTree;
    }
    windows => {
        mod windows;
        pub use windows::{ProcessTree, monitor_process};
    }
}

/// The binary's first argument when it is to call [`monitor_process`]. A running service passes it to whichever
/// version of the binary is installed, so it never changes.
pub const MONITOR_COMMAND: &str = "keep-worker";
