//! The timeout of a test, which the test harness lacks.

use std::io::Write;
use std::process::Command;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

const DEFAULT_TIMEOUT: Duration = Duration::from_mins(3);

/// Fails the test executable unless it is dropped in time. One blocked thread cannot be ended alone.
pub struct Watchdog(mpsc::Sender<Duration>);

impl Watchdog {
    /// `clean_up` is started before the executable exits.
    pub fn start(mut clean_up: Command) -> Self {
        let test_name = std::thread::current().name().unwrap_or_default().to_owned();
        let (sender, timeouts) = mpsc::channel();
        std::thread::spawn(move || {
            let mut timeout = DEFAULT_TIMEOUT;
            loop {
                match timeouts.recv_timeout(timeout) {
                    Ok(new_timeout) => timeout = new_timeout,
                    Err(RecvTimeoutError::Disconnected) => return,
                    Err(RecvTimeoutError::Timeout) => break,
                }
            }
            // The harness captures what `eprintln!` prints.
            let _ = writeln!(std::io::stderr(), "test {test_name} timed out after {timeout:?}");
            let _ = clean_up.spawn();
            std::process::exit(101);
        });
        Self(sender)
    }

    /// The test fails `timeout` from now.
    pub fn reset(&self, timeout: Duration) {
        self.0.send(timeout).unwrap();
    }
}
