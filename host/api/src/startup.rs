//! Starts the service on demand, detached from the client that needs it.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::process::Stdio;

use reeve_config::{Environment, Home, TASK_VARIABLE};
use reeve_model::{Code, Failure, Result};

/// The binary's first argument when it is to be the service. The second is the [`Home`] as JSON. Given a third, it
/// calls [`spawn_service`]. Otherwise it serves, and prints the outcome of the start as a line of JSON.
pub const SERVICE_COMMAND: &str = "serve";

/// Starts the service and returns, so that the service is nobody's child and no caller's clean-up reaches it.
pub fn spawn_service(home: &str) -> io::Result<()> {
    reeve_platform::build_command(std::env::current_exe()?).args([SERVICE_COMMAND, home]).spawn().map(drop)
}

/// Keeps other clients from starting a service too. Blocks.
pub fn lock_startup(home: &Home) -> io::Result<File> {
    reeve_platform::create_private_directory(&home.data)?;
    let lock = File::create(home.lock_file("start"))?;
    lock.lock()?;
    Ok(lock)
}

/// A service started from inside a sandbox would serve every other caller from inside it too.
pub fn check_unsandboxed(environment: &Environment) -> Result<()> {
    if environment.get(TASK_VARIABLE).is_some() || reeve_sandbox::is_process_sandboxed() {
        return Err(build_unavailable_error("this process runs in a sandbox, which the service must not inherit"));
    }
    Ok(())
}

/// Returns when the service accepts connections. Blocks.
pub fn start_service(home: &Home, environment: &Environment) -> io::Result<Result<()>> {
    let (reader, writer) = io::pipe()?;
    let mut command = std::process::Command::new(std::env::current_exe()?);
    command.args([SERVICE_COMMAND, &serde_json::to_string(home)?, "detach"]).current_dir(&home.data);
    // It gets nothing that a worker would not, so no caller's secrets outlive that caller in it.
    command.env_clear().envs(environment.filter_for_storage(&[]).plain);
    command.stdin(Stdio::null()).stdout(writer).stderr(Stdio::null());
    reeve_platform::run_detached(command)?;
    let mut outcome = String::new();
    BufReader::new(reader).read_line(&mut outcome)?;
    serde_json::from_str(&outcome)
        .map_err(|_| io::Error::other(format!("it exited at once; see {}", home.log().display())))
}

pub fn build_unavailable_error(cause: impl std::fmt::Display) -> Failure {
    Code::ServiceUnavailable.with_message(format!(
        "Reeve's service cannot be reached or started: {cause}. Run `reeve service start` in an ordinary terminal"
    ))
}
