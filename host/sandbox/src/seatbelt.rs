//! macOS: a Seatbelt profile, through `sandbox-exec`.

use std::ffi::OsString;
use std::process::{Command, Stdio};

use crate::{Access, Mount, SandboxPolicy};

const PROGRAM: &str = "/usr/bin/sandbox-exec";

pub async fn probe() -> Result<(), String> {
    let works = tokio::task::spawn_blocking(can_enter_sandbox).await.unwrap_or(false);
    works.then_some(()).ok_or_else(|| "sandbox-exec fails; restart the service outside any sandbox".into())
}

/// A sandboxed process cannot enter a second sandbox.
pub fn can_enter_sandbox() -> bool {
    let mut command = Command::new(PROGRAM);
    command.args(["-p", "(version 1)(allow default)", "/usr/bin/true"]).stdin(Stdio::null());
    command.output().is_ok_and(|output| output.status.success())
}

/// Paths are passed as parameters, so none needs quoting. The last matching rule decides.
pub fn build_prefix(policy: &SandboxPolicy) -> Vec<OsString> {
    let mut profile =
        String::from("(version 1)(allow default)(deny file-write*)(allow file-write* (subpath \"/dev\"))");
    let mut words = vec![OsString::from(PROGRAM)];
    for (index, (path, access)) in policy.iter().enumerate() {
        let filter = format!("(subpath (param \"P{index}\"))");
        profile += &match access {
            Access::Writable => format!("(allow file-read-data file-write* {filter})"),
            Access::ReadOnly => format!("(allow file-read-data {filter})(deny file-write* {filter})"),
            Access::Hidden => {
                format!(
                    "(deny file-read-data file-write* {filter})(deny network-outbound (remote unix-socket {filter}))"
                )
            }
        };
        let mut parameter = OsString::from(format!("-DP{index}="));
        parameter.push(match policy.get_mount(path) {
            Some(Mount::Bind { source }) => source,
            _ => path,
        });
        words.push(parameter);
    }
    words.extend(["-p".into(), profile.into(), "--".into()]);
    words
}
