//! Lets a process monitor find all its descendants, including orphans.
//!
//! On Linux the monitor adopts orphans. On macOS launchd does, so they are recognised by a variable in their environment.

use std::io;
use std::process::Command;

pub const ADOPTS_ORPHANS: bool = cfg!(target_os = "linux");

cfg_select! {
    target_os = "linux" => {
        use process_wrap::std::{CommandWrap, PropagateThreadDeath};
        use rustix::process::{Signal, getpid, set_child_subreaper};

        /// A descendant whose parent exits becomes this process's child, whatever group or session it has joined.
        pub fn spawn_child(command: Command) -> io::Result<u32> {
            set_child_subreaper(Some(getpid()))?;
            Ok(CommandWrap::from(command).wrap(PropagateThreadDeath::new(Signal::KILL.as_raw())?).spawn()?.id())
        }

        fn list_parent_links() -> Vec<(u32, u32)> {
            let entries = std::fs::read_dir("/proc").into_iter().flatten();
            let pids = entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
            pids.filter_map(|pid| Some((pid, reeve_platform::get_parent_pid(pid)?))).collect()
        }
    }
    target_os = "macos" => {
        use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

        const MONITOR_VARIABLE: &str = "REEVE_KEEPER";

        pub fn spawn_child(mut command: Command) -> io::Result<u32> {
            Ok(command.env(MONITOR_VARIABLE, std::process::id().to_string()).spawn()?.id())
        }

        fn list_parent_links() -> Vec<(u32, u32)> {
            let Ok(mut system) = System::new() else { return Vec::new() };
            let marker = std::ffi::OsString::from(format!("{MONITOR_VARIABLE}={}", std::process::id()));
            let fields = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always);
            system.refresh_processes_specifics(ProcessesToUpdate::All, false, fields);
            let get_parent = |process: &Process| {
                process.environ().contains(&marker).then(std::process::id).or(process.parent().map(Pid::as_u32))
            };
            system.processes().iter().filter_map(|(pid, process)| Some((pid.as_u32(), get_parent(process)?))).collect()
        }
    }
}

pub fn list_descendants() -> Vec<u32> {
    let links = list_parent_links();
    let (mut descendants, mut unvisited) = (Vec::new(), vec![std::process::id()]);
    while let Some(pid) = unvisited.pop() {
        for &(child, _) in links.iter().filter(|(_, parent)| *parent == pid) {
            if !descendants.contains(&child) {
                descendants.push(child);
                unvisited.push(child);
            }
        }
    }
    descendants
}
