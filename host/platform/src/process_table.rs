//! The system's process table.

/// Whether this process started `pid`, directly or not. None if `pid` has exited.
pub fn is_descendant(pid: u32) -> Option<bool> {
    // Recorded parents can form a cycle on Windows, where an id outlives its process.
    const MAX_DEPTH: usize = 4096;
    let ancestors = std::iter::successors(Some(get_parent_pid(pid)?), |&pid| get_parent_pid(pid));
    Some(ancestors.take(MAX_DEPTH).any(|ancestor| ancestor == std::process::id()))
}

#[cfg(target_os = "linux")]
pub fn get_parent_pid(pid: u32) -> Option<u32> {
    // `PID (NAME) STATE PARENT …`, where the name can hold any bytes.
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()
}

#[cfg(not(target_os = "linux"))]
pub fn get_parent_pid(pid: u32) -> Option<u32> {
    let read_parent = |process: &sysinfo::Process| Some(process.parent().map_or_default(sysinfo::Pid::as_u32));
    read_process(pid, sysinfo::ProcessRefreshKind::nothing(), read_parent).filter(|&parent| parent != pid)
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn read_process<T>(
    pid: u32,
    fields: sysinfo::ProcessRefreshKind,
    read: impl FnOnce(&sysinfo::Process) -> Option<T>,
) -> Option<T> {
    let (mut system, pid) = (sysinfo::System::new().ok()?, sysinfo::Pid::from_u32(pid));
    system.refresh_processes_specifics(sysinfo::ProcessesToUpdate::Some(&[pid]), false, fields);
    read(system.process(pid)?)
}
