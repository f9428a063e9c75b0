//! The process monitor: a small process between the service and each worker, which ends the worker's whole tree.
//!
//! It does so when the worker exits, on SIGTERM, and when its stderr pipe closes, which means that the service has died.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant, SystemTime};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, wait};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use signal_hook::low_level::pipe::register;

use super::descendants::{ADOPTS_ORPHANS, list_descendants, spawn_child};

/// The monitor's second argument, if its child is the worker itself.
pub const PROGRAM_CHILD: &str = "program";
/// The same, if its child is a sandbox program. A signal to that ends the whole tree at once, so it gets none until the
/// grace period is over.
pub const WRAPPER_CHILD: &str = "wrapper";
/// Between SIGTERM and SIGKILL.
const GRACE_PERIOD: Duration = Duration::from_secs(1);
/// The wrapper, and the init of its PID namespace.
const WRAPPER_PROCESS_COUNT: usize = 2;

/// `arguments` are the lock file, the kind of child and the command. Returns the worker's exit code.
pub fn monitor_process(arguments: &[OsString]) -> io::Result<i32> {
    let [lock, child_kind, program, arguments @ ..] = arguments else { return Err(io::ErrorKind::InvalidInput.into()) };
    let lock = File::open(lock)?;
    lock.lock_shared()?;
    let (stop_signals, child_signals) = (register_signals(&[SIGTERM, SIGINT, SIGHUP])?, register_signals(&[SIGCHLD])?);

    let mut command = Command::new(program);
    command.args(arguments).process_group(0);
    let pid = spawn_child(command).map_err(|error| io::Error::other(format!("{}: {error}", program.display())))?;
    let mut monitor = ProcessMonitor {
        child: Pid::from_raw(pid as i32).expect("a child's id is positive"),
        exit_code: None,
        child_signals,
    };

    let stderr = io::stderr();
    while monitor.exit_code.is_none() {
        let mut descriptors = [
            PollFd::new(&stop_signals, PollFlags::IN),
            PollFd::new(&stderr, PollFlags::HUP),
            PollFd::new(&monitor.child_signals, PollFlags::IN),
        ];
        let _ = poll(&mut descriptors, None);
        if descriptors[..2].iter().any(|fd| !fd.revents().is_empty()) {
            break;
        }
        monitor.reap_children();
    }
    monitor.end_tree(child_kind == WRAPPER_CHILD);
    // The next service attributes no later change to this worker.
    let _ = lock.set_modified(SystemTime::now());
    Ok(monitor.exit_code.unwrap_or(1))
}

/// A socket that becomes readable on any of the signals.
fn register_signals(numbers: &[i32]) -> io::Result<UnixStream> {
    let (reader, writer) = UnixStream::pair()?;
    reader.set_nonblocking(true)?;
    for &number in numbers {
        register(number, writer.try_clone()?)?;
    }
    Ok(reader)
}

struct ProcessMonitor {
    child: Pid,
    exit_code: Option<i32>,
    child_signals: UnixStream,
}

impl ProcessMonitor {
    /// Collects the children that have exited. Returns whether any is left.
    fn reap_children(&mut self) -> bool {
        let _ = self.child_signals.read(&mut [0; 256]);
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.child => {
                    self.exit_code = status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
                }
                Ok(Some(_)) | Err(Errno::INTR) => {}
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }

    fn end_tree(&mut self, has_wrapper: bool) {
        if !self.reap_children() && ADOPTS_ORPHANS {
            return;
        }
        let mut deadline = Instant::now() + GRACE_PERIOD;
        // A wrapper that has exited has taken its tree with it, and listing processes is slow where there are many.
        if !has_wrapper || self.exit_code.is_none() {
            let processes = list_descendants();
            // A program that is yet to start would miss the signal, and needs no grace period.
            if has_wrapper && processes.len() <= WRAPPER_PROCESS_COUNT {
                deadline = Instant::now();
            }
            signal_processes(processes, Signal::TERM, has_wrapper.then_some(self.child));
        }
        while self.reap_children() && Instant::now() < deadline {
            self.wait_for_exit(deadline.saturating_duration_since(Instant::now()));
        }
        if !ADOPTS_ORPHANS {
            let _ = kill_process_group(self.child, Signal::KILL);
            signal_processes(list_descendants(), Signal::KILL, None);
        }
        // A process can fork between being listed and being killed, so go on until there is nothing to kill. One that
        // runs as another user cannot be killed, and is not waited for.
        while self.reap_children() && signal_processes(list_descendants(), Signal::KILL, None) {
            self.wait_for_exit(GRACE_PERIOD);
        }
    }

    fn wait_for_exit(&self, timeout: Duration) {
        let _ = poll(&mut [PollFd::new(&self.child_signals, PollFlags::IN)], timeout.try_into().ok().as_ref());
    }
}

/// Returns whether any process took the signal.
fn signal_processes(processes: Vec<u32>, signal: Signal, excluded: Option<Pid>) -> bool {
    let pids = processes.into_iter().filter_map(|pid| Pid::from_raw(pid as i32));
    pids.filter(|&pid| Some(pid) != excluded && kill_process(pid, signal).is_ok()).count() > 0
}
