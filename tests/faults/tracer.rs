//! Runs the service under ptrace, and injects a fault at one of its file operations.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

use nix::libc::{self, user_regs_struct};
use nix::sys::ptrace::{self, Options};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// SIGKILL, before the operation.
    Kill,
    /// The operation fails with ENOSPC.
    Error,
}

pub struct TracedService {
    is_armed: Arc<AtomicBool>,
    tracer: JoinHandle<Option<String>>,
}

struct Tracer {
    fault: Fault,
    is_armed: Arc<AtomicBool>,
    root: PathBuf,
    /// How many operations are yet to pass.
    remaining_steps: usize,
    last_operation: String,
    /// The thread whose system call has been replaced, and has yet to get its error.
    failing_thread: Option<Pid>,
    injected_at: Option<String>,
}

impl TracedService {
    /// Returns when the service takes connections or has exited. Operations count from then on, or with
    /// `includes_start_up` from its first.
    pub fn start(env: &TestEnvironment, fault: Fault, step: usize, includes_start_up: bool) -> Self {
        let (output, output_writer) = std::io::pipe().unwrap();
        let home = json!({"config": env.config(), "data": env.root.join("reeve")});
        // The shell stops itself, so that no operation comes before the tracer has attached.
        let mut command = env.process("sh");
        command.args(["-c", "kill -STOP $$; exec \"$0\" serve \"$1\""]).arg(get_binary_path()).arg(home.to_string());
        command.stdout(output_writer).stderr(Stdio::null());
        let is_armed = Arc::new(AtomicBool::new(includes_start_up));
        let tracer = Tracer {
            fault,
            is_armed: is_armed.clone(),
            root: env.root.clone(),
            remaining_steps: step,
            last_operation: String::new(),
            failing_thread: None,
            injected_at: None,
        };
        let tracer = std::thread::spawn(move || tracer.trace(command));
        BufReader::new(output).read_line(&mut String::new()).unwrap();
        is_armed.store(true, Ordering::SeqCst);
        Self { is_armed, tracer }
    }

    /// Stops the service. Returns the operation that got the fault, or none if there were too few.
    pub fn stop(self, env: &TestEnvironment) -> Option<String> {
        self.is_armed.store(false, Ordering::SeqCst);
        env.reeve(&["service", "stop"]);
        self.tracer.join().unwrap()
    }
}

impl Tracer {
    #[expect(clippy::zombie_processes, reason = "`waitpid` reaps it")]
    fn trace(mut self, mut command: Command) -> Option<String> {
        let service = Pid::from_raw(command.spawn().unwrap().id() as i32);
        drop(command);
        waitpid(service, Some(WaitPidFlag::WSTOPPED)).unwrap();
        let options = Options::PTRACE_O_TRACESYSGOOD | Options::PTRACE_O_TRACECLONE | Options::PTRACE_O_EXITKILL;
        ptrace::seize(service, options).unwrap();
        kill(service, Signal::SIGCONT).unwrap();
        // Other tests trace and spawn from other threads.
        while let Ok(status) = waitpid(None, Some(WaitPidFlag::__WALL | WaitPidFlag::__WNOTHREAD)) {
            // Any call can fail, once the service has been killed.
            let _ = match status {
                WaitStatus::PtraceSyscall(thread) => self.handle_syscall(thread).and(ptrace::syscall(thread, None)),
                WaitStatus::PtraceEvent(thread, ..) => ptrace::syscall(thread, None),
                WaitStatus::Stopped(thread, signal) => ptrace::syscall(thread, signal),
                _ => Ok(()),
            };
        }
        self.injected_at
    }

    fn handle_syscall(&mut self, thread: Pid) -> nix::Result<()> {
        let registers = ptrace::getregs(thread)?;
        if self.failing_thread.take_if(|failing| *failing == thread).is_some() {
            return ptrace::setregs(thread, user_regs_struct { rax: -libc::ENOSPC as u64, ..registers });
        }
        let is_entry = registers.rax == -libc::ENOSYS as u64;
        if !is_entry || self.injected_at.is_some() || !self.is_armed.load(Ordering::SeqCst) {
            return Ok(());
        }
        // Consecutive writes to one file are one step.
        let is_new = |operation: &String| !operation.starts_with("write") || *operation != self.last_operation;
        let Some(operation) = self.describe_operation(thread, &registers).filter(is_new) else { return Ok(()) };
        if self.remaining_steps > 0 {
            (self.remaining_steps, self.last_operation) = (self.remaining_steps - 1, operation);
            return Ok(());
        }
        self.injected_at = Some(operation);
        match self.fault {
            Fault::Kill => kill(thread, Signal::SIGKILL),
            Fault::Error => {
                self.failing_thread = Some(thread);
                ptrace::setregs(thread, user_regs_struct { orig_rax: u64::MAX, ..registers })
            }
        }
    }

    /// None unless the system call changes a file of the test. A kill at a sync is the same as one at the next step.
    fn describe_operation(&self, thread: Pid, registers: &user_regs_struct) -> Option<String> {
        let describe_descriptor = |verb: &str, descriptor: u64| {
            let path = std::fs::read_link(format!("/proc/{thread}/fd/{descriptor}")).ok()?;
            let path = path.strip_prefix(&self.root).ok().filter(|path| *path != Path::new("reeve/service.log"))?;
            Some(format!("{verb} {}", path.display()))
        };
        match registers.orig_rax as i64 {
            libc::SYS_write | libc::SYS_pwrite64 | libc::SYS_ftruncate | libc::SYS_fallocate => {
                describe_descriptor("write", registers.rdi)
            }
            libc::SYS_copy_file_range => describe_descriptor("write", registers.rdx),
            libc::SYS_fchmod | libc::SYS_utimensat => describe_descriptor("set attributes of", registers.rdi),
            libc::SYS_fsync | libc::SYS_fdatasync if self.fault == Fault::Error => {
                describe_descriptor("sync", registers.rdi)
            }
            libc::SYS_rename | libc::SYS_renameat | libc::SYS_renameat2 => Some("rename".into()),
            libc::SYS_unlink | libc::SYS_unlinkat | libc::SYS_rmdir => Some("delete".into()),
            libc::SYS_mkdir | libc::SYS_mkdirat | libc::SYS_symlink | libc::SYS_symlinkat => Some("create".into()),
            _ => None,
        }
    }
}
