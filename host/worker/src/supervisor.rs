//! Starts process trees that cannot outlive the service.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use reeve_model::{Timestamp, timestamp};
use tokio::process::{ChildStdin, ChildStdout};

use crate::monitor::ProcessTree;
use crate::stdio::StdioTransport;
use crate::{Launch, Process, Transport};

pub struct ProcessSupervisor {
    /// Reeve's own binary.
    pub executable: PathBuf,
    /// When the last tree of an earlier supervisor ended, or an earlier time if that could not be recorded.
    pub previous_workers_ended_at: Timestamp,
    /// Each process monitor holds a shared lock on this file.
    lock_file: PathBuf,
}

impl ProcessSupervisor {
    /// Blocks until the workers of any earlier supervisor with this `lock_file` have ended.
    pub fn new(executable: PathBuf, lock_file: PathBuf) -> io::Result<Self> {
        let file = File::options().create(true).append(true).open(&lock_file)?;
        file.lock()?;
        Ok(Self { executable, previous_workers_ended_at: timestamp(file.metadata()?.modified()?), lock_file })
    }

    /// Starts a worker that exchanges frames on its standard streams.
    pub fn start_worker(&self, launch: &Launch) -> io::Result<Transport> {
        let (process, stdin, stdout) = self.spawn_process(launch)?;
        Ok(Transport::Local(Box::new(StdioTransport::new(process, stdin, stdout))))
    }

    /// Starts a command that has no input. Only the end of its output is kept.
    pub fn start_command(&self, launch: &Launch) -> io::Result<Process> {
        let (mut process, _stdin, stdout) = self.spawn_process(launch)?;
        process.capture_tail(stdout);
        Ok(process)
    }

    fn spawn_process(&self, launch: &Launch) -> io::Result<(Process, ChildStdin, ChildStdout)> {
        let mut command =
            launch.sandbox.as_ref().map_or_default(|sandbox| sandbox.build_command_prefix(&launch.directory));
        command.push(launch.find_program()?.into());
        command.extend(launch.command[1..].iter().map(Into::into));
        let (tree, stdin, stdout, stderr) = ProcessTree::spawn(&self.executable, &self.lock_file, launch, command)?;
        let mut process = Process::new(tree);
        process.capture_tail(stderr);
        Ok((process, stdin, stdout))
    }
}
