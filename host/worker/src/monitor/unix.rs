//! The service's handle on a process monitor.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::Stdio;

use rustix::process::{Pid, Signal};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};

use super::MONITOR_COMMAND;
use super::process_monitor::{PROGRAM_CHILD, WRAPPER_CHILD};
use crate::Launch;

pub struct ProcessTree {
    monitor: Child,
}

impl ProcessTree {
    pub fn spawn(
        executable: &Path,
        lock_file: &Path,
        launch: &Launch,
        words: Vec<OsString>,
    ) -> io::Result<(Self, ChildStdin, ChildStdout, ChildStderr)> {
        let has_wrapper = launch.sandbox.as_ref().is_some_and(|sandbox| sandbox.backend.is_wrapper_process());
        let mut command = Command::new(executable);
        command.arg(MONITOR_COMMAND).arg(lock_file).arg(if has_wrapper { WRAPPER_CHILD } else { PROGRAM_CHILD });
        command.args(words).current_dir(&launch.directory).env_clear().envs(&launch.environment).process_group(0);
        let mut monitor = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (stdin, stdout, stderr) = (monitor.stdin.take(), monitor.stdout.take(), monitor.stderr.take());
        Ok((Self { monitor }, stdin.expect("piped"), stdout.expect("piped"), stderr.expect("piped")))
    }

    pub async fn wait(&mut self) -> Option<i32> {
        self.monitor.wait().await.ok()?.code()
    }

    pub fn terminate(&mut self) {
        if let Some(pid) = self.monitor.id().and_then(|pid| Pid::from_raw(pid as i32)) {
            let _ = rustix::process::kill_process(pid, Signal::TERM);
        }
    }
}
