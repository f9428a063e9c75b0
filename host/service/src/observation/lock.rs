//! The rules for acquiring and releasing the write lock.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reeve_api::observation::{LockRequest, WriteLock};
use reeve_model::{Code, Result, Timestamp};

/// A lock blocks tasks, so one that is never released must expire.
const MAX_LIFETIME: Duration = Duration::from_hours(24);

pub fn resolve_lock_directory(directory: &Path) -> Result<PathBuf> {
    let canonical =
        dunce::canonicalize(directory).ok().filter(|canonical| directory.is_absolute() && canonical.is_dir());
    canonical
        .ok_or_else(|| Code::BadRequest.with_message(format!("{directory:?} is not the absolute path of a directory")))
}

pub fn check_owner(lock: &WriteLock, owner: &str) -> Result<()> {
    if lock.owner != owner {
        return Err(Code::Conflict.with_message(format!("the lock is held by {:?}", lock.owner)));
    }
    Ok(())
}

/// The lock that replaces `current`. The request's directory is canonical.
pub fn build_lock(
    LockRequest { owner, lifetime, directory, refused_tools }: LockRequest,
    current: Option<&WriteLock>,
    session_directories: impl Iterator<Item = PathBuf>,
    now: Timestamp,
) -> Result<WriteLock> {
    current.map(|current| check_owner(current, &owner)).transpose()?;
    let everywhere = directory.is_none();
    // A renewal keeps the directories of sessions that have closed since.
    let previous =
        current.filter(|current| current.everywhere).into_iter().flat_map(|current| current.directories.clone());
    let directories: BTreeSet<_> =
        directory.map_or(previous.chain(session_directories).collect(), |directory| [directory].into());
    let expires_at = now + lifetime.min(MAX_LIFETIME).as_millis() as Timestamp;
    Ok(WriteLock { owner, at: now, expires_at, directories, everywhere, refused_tools })
}
