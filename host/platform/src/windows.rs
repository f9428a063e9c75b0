//! Windows.

use std::io;
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use cap_std::fs::{Dir, Metadata, Permissions};
use interprocess::local_socket::tokio::{Listener, Stream, prelude::*};
use interprocess::local_socket::traits::StreamCommon;
use interprocess::local_socket::{GenericNamespaced, ListenerOptions, Name};
use interprocess::os::windows::local_socket::ListenerOptionsExt;
use interprocess::os::windows::security_descriptor::SecurityDescriptor;
use sha2::{Digest, Sha256};

use crate::process_table::read_process;

const DETACHED_PROCESS: u32 = 0x8;
const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
const CREATE_BREAKAWAY_FROM_JOB: u32 = 0x0100_0000;
pub const CREATE_NO_WINDOW: u32 = 0x0800_0000;

pub fn get_organisation_directory() -> PathBuf {
    // Not %ProgramData%, where any user may create files.
    r"C:\Program Files\Reeve".into()
}

pub fn is_root() -> bool {
    false
}

/// A command that opens no console window.
pub fn build_command(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command.creation_flags(CREATE_NO_WINDOW);
    command
}

/// A program with its arguments, which may be those of [`build_shell_command`].
pub fn build_command_line(words: &[impl AsRef<std::ffi::OsStr>]) -> Command {
    let mut command = build_command(&words[0]);
    match &words[1..] {
        // cmd.exe reads its line as it stands, not by the quoting rules of other programs.
        [switch, line] if switch.as_ref() == SHELL_SWITCH => command.raw_arg(switch).raw_arg(line),
        arguments => command.args(arguments),
    };
    command
}

const SHELL_SWITCH: &str = "/D /S /C";

pub fn build_shell_command(line: &str) -> Vec<String> {
    vec!["cmd.exe".into(), SHELL_SWITCH.into(), format!("\"{line}\"")]
}

/// Runs a command apart from this process's console and job. It fails in a job that lets nothing leave.
pub fn run_detached(mut command: Command) -> io::Result<ExitStatus> {
    command.creation_flags(DETACHED_PROCESS | CREATE_NEW_PROCESS_GROUP | CREATE_BREAKAWAY_FROM_JOB).status()
}

/// The user's console, even if stdin is something else.
pub const TERMINAL: &str = "CONIN$";

pub fn open_terminal_input() -> io::Result<std::fs::File> {
    std::fs::File::open(TERMINAL)
}

/// Ctrl-C, under the number that it has elsewhere.
pub struct StopSignals(tokio::signal::windows::CtrlC);

impl StopSignals {
    pub fn new() -> io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    pub async fn next(&mut self) -> i32 {
        self.0.recv().await;
        2
    }
}

/// Listens on a named pipe that stands for the path, and that only its owner can open.
pub fn listen(path: &Path) -> io::Result<Listener> {
    let owner_only = SecurityDescriptor::deserialize(widestring::u16cstr!("D:P(A;;GA;;;OW)"))?;
    ListenerOptions::new().name(build_pipe_name(path)?).security_descriptor(owner_only).create_tokio()
}

/// Any user can create a pipe of that name first, and would then be sent the client's environment.
pub async fn connect(path: &Path) -> io::Result<Stream> {
    let stream = Stream::connect(build_pipe_name(path)?).await?;
    match stream.peer_creds()?.pid().map(get_process_owner) {
        Some(owner) if owner.is_some() && owner == get_process_owner(std::process::id()) => Ok(stream),
        // It may also have just exited. A new service fails to listen if it has not.
        _ => Err(io::ErrorKind::ConnectionRefused.into()),
    }
}

fn get_process_owner(pid: u32) -> Option<sysinfo::Uid> {
    let fields = sysinfo::ProcessRefreshKind::nothing().with_user(sysinfo::UpdateKind::Always);
    read_process(pid, fields, |process| process.user_id().cloned())
}

fn build_pipe_name(path: &Path) -> io::Result<Name<'static>> {
    let key = Sha256::digest(path.to_string_lossy().to_lowercase());
    format!("reeve-{}", hex::encode(&key[..16])).to_ns_name::<GenericNamespaced>()
}

/// The user's profile, where this normally lies, is private already.
pub fn create_private_directory(path: &Path) -> io::Result<()> {
    std::fs::create_dir_all(path)
}

/// The organisation's directory inherits an access list that lets only administrators write. It is not read here.
pub fn check_administrator_owns(file: &Path) -> io::Result<()> {
    file.metadata().map(drop)
}

pub fn list_temporary_directories() -> Vec<PathBuf> {
    vec![std::env::temp_dir()]
}

pub fn list_privileged_sockets() -> Vec<PathBuf> {
    Vec::new()
}

pub(crate) fn get_file_id(metadata: &std::fs::Metadata) -> u64 {
    std::os::windows::fs::MetadataExt::creation_time(metadata)
}

pub(crate) fn get_change_time(metadata: &std::fs::Metadata) -> Option<std::time::SystemTime> {
    metadata.modified().ok()
}

pub fn open_nonblocking(directory: &Dir, path: &Path) -> io::Result<cap_std::fs::File> {
    directory.open(path)
}

/// Syncing needs write access, and git makes the files that it writes read-only.
#[expect(clippy::permissions_set_readonly_false, reason = "on Windows this clears one attribute")]
pub fn open_for_sync(path: &Path) -> io::Result<std::fs::File> {
    let mut permissions = path.metadata()?.permissions();
    permissions.set_readonly(false);
    std::fs::set_permissions(path, permissions)?;
    std::fs::File::options().read(true).write(true).open(path)
}

/// NTFS journals directory entries, and Windows has no call to sync them.
pub fn sync_directory(_path: &Path) -> io::Result<()> {
    Ok(())
}

pub fn is_executable(_metadata: &Metadata) -> bool {
    false
}

/// A file's access list comes from its directory.
pub fn get_private_mode(_metadata: &std::fs::Metadata) -> Option<u32> {
    None
}

pub fn get_permission_bits(_permissions: &Permissions) -> Option<u32> {
    None
}

pub fn set_permission_bits(permissions: Permissions, _bits: u32) -> Permissions {
    permissions
}

pub fn grant_owner_access(_path: &Path, _metadata: &std::fs::Metadata) -> io::Result<()> {
    Ok(())
}

pub fn set_modified(path: &Path, time: std::time::SystemTime) -> io::Result<()> {
    use std::os::windows::fs::OpenOptionsExt;
    const FILE_WRITE_ATTRIBUTES: u32 = 0x100;
    // Without it, a directory cannot be opened.
    const FILE_FLAG_BACKUP_SEMANTICS: u32 = 0x0200_0000;
    let mut options = std::fs::File::options();
    options.access_mode(FILE_WRITE_ATTRIBUTES).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)?.set_modified(time)
}

pub fn restrict_permissions(permissions: Permissions, _mode: u32) -> Permissions {
    permissions
}

pub fn set_executable(permissions: Permissions, _executable: bool) -> Permissions {
    permissions
}

pub fn create_symlink(directory: &Dir, target: &Path, link: &Path) -> io::Result<()> {
    directory.symlink_file(target, link)
}
