//! A Job Object holds each process tree, and ends it when its handle closes.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::Stdio;

use process_wrap::tokio::{ChildWrapper, CommandWrap, CreationFlags, JobObject, KillOnDrop};
use reeve_platform::{CREATE_NO_WINDOW, build_command_line};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};

use crate::Launch;

pub fn monitor_process(_arguments: &[OsString]) -> io::Result<i32> {
    Err(io::Error::other("Windows uses a Job Object, not a process monitor"))
}

pub struct ProcessTree(Box<dyn ChildWrapper>);

impl ProcessTree {
    pub fn spawn(
        _executable: &Path,
        _lock_file: &Path,
        launch: &Launch,
        words: Vec<OsString>,
    ) -> io::Result<(Self, ChildStdin, ChildStdout, ChildStderr)> {
        // Started in a network directory, cmd.exe silently moves to C:\Windows.
        let program = words[0].to_string_lossy().to_lowercase();
        let is_cmd = ["cmd.exe", ".cmd", ".bat"].iter().any(|ending| program.ends_with(ending));
        if is_cmd && launch.directory.to_string_lossy().starts_with(r"\\") {
            return Err(io::Error::other(
                "cmd.exe cannot run in a network or very long path; map it to a drive letter",
            ));
        }
        let mut command = tokio::process::Command::from(build_command_line(&words));
        command.current_dir(&launch.directory).env_clear().envs(&launch.environment);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = CommandWrap::from(command)
            .wrap(CreationFlags(CREATE_NO_WINDOW))
            .wrap(KillOnDrop)
            .wrap(JobObject)
            .spawn()?;
        let (stdin, stdout, stderr) = (child.stdin().take(), child.stdout().take(), child.stderr().take());
        Ok((Self(child), stdin.expect("piped"), stdout.expect("piped"), stderr.expect("piped")))
    }

    pub async fn wait(&mut self) -> Option<i32> {
        let status = self.0.inner_mut().wait().await;
        self.terminate();
        let _ = self.0.wait().await;
        status.ok()?.code()
    }

    pub fn terminate(&mut self) {
        let _ = self.0.start_kill();
    }
}
