//! Linux: mount and PID namespaces, through bubblewrap.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Mutex;
use std::{fs, io};

use reeve_platform::{overlay, remove_tree};

use crate::{Access, Mount, SandboxPolicy};

const BASE_OPTIONS: &str =
    "--ro-bind / / --dev /dev --proc /proc --unshare-pid --die-with-parent --new-session --cap-drop ALL";

/// Returns the program's path, once it has confined a command.
pub async fn probe() -> Result<PathBuf, String> {
    // The system's copy first, since workers may be able to write a directory on PATH.
    let program = which::which("/usr/bin/bwrap").or_else(|_| which::which("bwrap"));
    let program = program.map_err(|_| "bubblewrap is not installed; install the `bubblewrap` package")?;
    let prefix = build_prefix(&program, &SandboxPolicy::default(), Path::new("/"));
    let mut command = tokio::process::Command::new(&program);
    command.args(&prefix[1..]).args(["/bin/sh", "-c", ":"]).env_clear().stdin(Stdio::null());
    let output = command.output().await.map_err(|error| format!("bubblewrap cannot be run: {error}"))?;
    if output.status.success() {
        return Ok(program);
    }
    Err(format!(
        "bubblewrap does not work here ({}); it needs unprivileged user namespaces, which AppArmor, a sysctl or a \
         container may forbid",
        String::from_utf8_lossy(&output.stderr).trim()
    ))
}

/// Whether an overlay can be mounted on `lower`, with an upper layer inside `scratch`. That needs bubblewrap 0.11, and
/// file systems that allow it. Only a success is cached, since unmounting an overlay flushes the whole disk.
pub fn probe_overlay(program: &Path, lower: &Path, scratch: &Path) -> bool {
    static SUPPORTED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    let directory = scratch.join("probe");
    let mount = || {
        let [upper, work_directory] = ["upper", "work"].map(|name| directory.join(name));
        [&upper, &work_directory].into_iter().try_for_each(fs::create_dir_all)?;
        overlay::set_opaque(&upper).and(overlay::create_whiteout(&upper.join("whiteout")))?;
        let mut policy = SandboxPolicy::default();
        policy.set_access([&upper], Access::Writable);
        policy.relocate(&upper, lower, |_| Mount::Overlay {
            upper: upper.clone(),
            work_directory: work_directory.clone(),
        });
        let mut command = reeve_platform::build_command_line(&build_prefix(program, &policy, lower));
        io::Result::Ok(command.args(["/bin/sh", "-c", ":"]).env_clear().stdin(Stdio::null()).output()?.status.success())
    };
    if overlay::has_mount_below(lower) {
        return false;
    }
    let is_cached = SUPPORTED.lock().unwrap().contains(lower);
    let is_supported = is_cached || mount().unwrap_or(false);
    let _ = remove_tree(&directory);
    SUPPORTED.lock().unwrap().extend(is_supported.then(|| lower.into()));
    is_supported
}

pub fn build_prefix(program: &Path, policy: &SandboxPolicy, directory: &Path) -> Vec<OsString> {
    let mut words = vec![OsString::from(program)];
    words.extend(BASE_OPTIONS.split(' ').map(Into::into));
    if reeve_platform::is_root() {
        // Without it, root cannot map itself into the user namespace of an agent's own sandbox.
        words.extend(["--cap-add", "CAP_SETFCAP"].map(Into::into));
    }
    let mut remounts = Vec::new();
    for (path, access) in policy.iter() {
        let option: &[&Path] = match (access, policy.get_mount(path)) {
            (Access::Writable, Some(Mount::Overlay { upper, work_directory })) => {
                &["--overlay-src".as_ref(), path, "--overlay".as_ref(), upper, work_directory, path]
            }
            (Access::ReadOnly, Some(Mount::Overlay { upper, .. })) => {
                &["--overlay-src".as_ref(), path, "--overlay-src".as_ref(), upper, "--ro-overlay".as_ref(), path]
            }
            (Access::Writable, Some(Mount::Bind { source })) => &["--bind".as_ref(), source, path],
            (Access::ReadOnly, Some(Mount::Bind { source })) => &["--ro-bind".as_ref(), source, path],
            (Access::Writable, None) => &["--bind-try".as_ref(), path, path],
            (Access::ReadOnly, None) => &["--ro-bind-try".as_ref(), path, path],
            (Access::Hidden, _) if path.is_dir() => {
                remounts.extend(["--remount-ro".into(), path.into()]);
                &["--tmpfs".as_ref(), path]
            }
            (Access::Hidden, _) if path.exists() => &["--ro-bind".as_ref(), "/dev/null".as_ref(), path],
            (Access::Hidden, _) => &[],
        };
        words.extend(option.iter().map(Into::into));
    }
    // Last, since mount points may first have to be created inside hidden directories.
    words.extend(remounts);
    words.extend(["--chdir".into(), directory.into(), "--".into()]);
    words
}
