//! Linux and macOS.

use std::fs::{DirBuilder, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::{Duration, SystemTime};

use cap_std::fs::{Dir, Metadata, OpenOptions, OpenOptionsExt, Permissions, PermissionsExt};
use interprocess::local_socket::tokio::{Listener, Stream, prelude::*};
use interprocess::local_socket::{GenericFilePath, ListenerOptions, Name};
use process_wrap::std::{CommandWrap, ProcessSession};
use tokio::signal::unix::{SignalKind, signal};

pub fn get_organisation_directory() -> PathBuf {
    if cfg!(target_os = "macos") { "/Library/Reeve" } else { "/etc/reeve" }.into()
}

pub fn is_root() -> bool {
    rustix::process::getuid().is_root()
}

pub fn build_command(program: impl AsRef<std::ffi::OsStr>) -> Command {
    Command::new(program)
}

pub fn build_command_line(words: &[impl AsRef<std::ffi::OsStr>]) -> Command {
    let mut command = build_command(&words[0]);
    command.args(&words[1..]);
    command
}

pub fn build_shell_command(line: &str) -> Vec<String> {
    ["/bin/sh", "-c", line].map(String::from).into()
}

/// Runs a command apart from this process's terminal, group and descriptors, so that what it starts outlives them.
pub fn run_detached(command: Command) -> io::Result<ExitStatus> {
    close_fds::set_fds_cloexec_threadsafe(3, &[]);
    CommandWrap::from(command).wrap(ProcessSession).spawn()?.wait()
}

/// The user's terminal, even if stdin is something else.
pub const TERMINAL: &str = "/dev/tty";

/// Discards any input that was typed ahead.
pub fn open_terminal_input() -> io::Result<File> {
    let terminal = File::open(TERMINAL)?;
    rustix::termios::tcflush(&terminal, rustix::termios::QueueSelector::IFlush)?;
    Ok(terminal)
}

/// Signals that ask this process to stop. From its creation on, they no longer end the process.
pub struct StopSignals([(i32, tokio::signal::unix::Signal); 2]);

impl StopSignals {
    pub fn new() -> io::Result<Self> {
        let listen = |kind: SignalKind| io::Result::Ok((kind.as_raw_value(), signal(kind)?));
        Ok(Self([listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?]))
    }

    /// Returns the next signal's number.
    pub async fn next(&mut self) -> i32 {
        let [(interrupt, interrupts), (terminate, terminations)] = &mut self.0;
        tokio::select! {
            _ = interrupts.recv() => *interrupt,
            _ = terminations.recv() => *terminate,
        }
    }
}

/// Listens at a path whose directory only this user can enter.
pub fn listen(path: &Path) -> io::Result<Listener> {
    let (name, _directory) = build_socket_name(path)?;
    let _ = std::fs::remove_file(path);
    ListenerOptions::new().name(name).reclaim_name(false).create_tokio()
}

pub async fn connect(path: &Path) -> io::Result<Stream> {
    let (name, _directory) = build_socket_name(path)?;
    Stream::connect(name).await
}

/// A socket's address holds about a hundred bytes, so on Linux a longer path goes through an open directory.
fn build_socket_name(path: &Path) -> io::Result<(Name<'static>, Option<File>)> {
    let (Some(parent), Some(file)) = (path.parent(), path.file_name()) else {
        return Err(io::ErrorKind::NotFound.into());
    };
    if cfg!(target_os = "linux") && path.as_os_str().len() > 100 {
        let directory = File::open(parent)?;
        let short = Path::new("/proc/self/fd").join(directory.as_raw_fd().to_string()).join(file);
        return Ok((short.to_fs_name::<GenericFilePath>()?, Some(directory)));
    }
    Ok((path.to_owned().to_fs_name::<GenericFilePath>()?, None))
}

/// Creates the directory if necessary, and restricts it to this user.
pub fn create_private_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o700))
}

/// Checks that nobody but the administrator can change or replace a file.
pub fn check_administrator_owns(file: &Path) -> io::Result<()> {
    let real = file.canonicalize()?;
    for path in file.ancestors().chain(real.ancestors()) {
        let metadata = path.metadata()?;
        if metadata.uid() != 0 || metadata.mode() & 0o022 != 0 {
            return Err(io::Error::other(format!(
                "{} must be owned by root and writable by root alone",
                path.display()
            )));
        }
    }
    Ok(())
}

/// Directories that any program expects to write.
pub fn list_temporary_directories() -> Vec<PathBuf> {
    ["/tmp", "/var/tmp"].map(PathBuf::from).into()
}

/// Sockets through which a confined process could have something run, or signed, outside its confinement.
pub fn list_privileged_sockets() -> Vec<PathBuf> {
    let user = rustix::process::getuid().as_raw();
    let system = ["docker.sock", "docker", "podman", "containerd", "dbus", "systemd/private", "screen"];
    let mut sockets: Vec<_> = system.iter().map(|name| Path::new("/var/run").join(name)).collect();
    sockets.extend([format!("/run/user/{user}"), format!("/tmp/tmux-{user}"), "/tmp/.X11-unix".into()].map(Into::into));
    let in_tmp = Path::new("/tmp").read_dir().into_iter().flatten().flatten();
    sockets.extend(in_tmp.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"ssh-")).map(|e| e.path()));
    sockets
}

pub(crate) fn get_file_id(metadata: &std::fs::Metadata) -> u64 {
    metadata.ino()
}

/// When anything about the file last changed. A program cannot set this time back.
pub(crate) fn get_change_time(metadata: &std::fs::Metadata) -> Option<SystemTime> {
    let seconds = metadata.ctime().try_into().ok()?;
    Some(SystemTime::UNIX_EPOCH + Duration::new(seconds, metadata.ctime_nsec().try_into().ok()?))
}

/// Opens a file for reading. It does not block if a named pipe has taken the file's place.
pub fn open_nonblocking(directory: &Dir, path: &Path) -> io::Result<cap_std::fs::File> {
    directory.open_with(path, OpenOptions::new().read(true).custom_flags(rustix::fs::OFlags::NONBLOCK.bits() as i32))
}

/// Opens a file that may be read-only, to read it, sync it and set its times.
pub fn open_for_sync(path: &Path) -> io::Result<File> {
    File::open(path)
}

/// Makes the directory's entries durable.
pub fn sync_directory(path: &Path) -> io::Result<()> {
    match File::open(path)?.sync_all() {
        // Some file systems cannot sync a directory.
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => Ok(()),
        outcome => outcome,
    }
}

pub fn is_executable(metadata: &Metadata) -> bool {
    metadata.permissions().mode() & 0o100 != 0
}

/// A file's permissions, unless everybody may read it.
pub fn get_private_mode(metadata: &std::fs::Metadata) -> Option<u32> {
    Some(metadata.mode() & 0o777).filter(|mode| mode & 0o004 == 0)
}

pub fn get_permission_bits(permissions: &Permissions) -> Option<u32> {
    Some(permissions.mode() & 0o7777)
}

pub fn set_permission_bits(_permissions: Permissions, bits: u32) -> Permissions {
    Permissions::from_mode(bits)
}

/// Lets the owner read a file, or list and change a directory. `metadata` is that of `path`, which is no link.
pub fn grant_owner_access(path: &Path, metadata: &std::fs::Metadata) -> io::Result<()> {
    let mode = metadata.mode() | if metadata.is_dir() { 0o700 } else { 0o400 };
    if mode == metadata.mode() {
        return Ok(());
    }
    std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode))
}

/// Sets the modification time of a file or a directory.
pub fn set_modified(path: &Path, time: SystemTime) -> io::Result<()> {
    File::open(path)?.set_modified(time)
}

/// Clears the permission bits that `mode` lacks.
pub fn restrict_permissions(permissions: Permissions, mode: u32) -> Permissions {
    Permissions::from_mode(permissions.mode() & (mode | !0o777))
}

/// Whoever may read an executable file may run it.
pub fn set_executable(permissions: Permissions, executable: bool) -> Permissions {
    match permissions.mode() {
        mode if (mode & 0o100 != 0) == executable => permissions,
        mode if executable => Permissions::from_mode(mode | (mode & 0o444) >> 2),
        mode => Permissions::from_mode(mode & !0o111),
    }
}

pub fn create_symlink(directory: &Dir, target: &Path, link: &Path) -> io::Result<()> {
    directory.symlink_contents(target, link)
}
