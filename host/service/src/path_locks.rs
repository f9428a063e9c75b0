//! Locks by path.

use std::path::Path;

use crate::scheduler::{DirectoryLease, Scheduler};

/// Equal or nested paths are locked one at a time, and others independently. The empty path stands for all.
pub struct PathLocks(Scheduler);

impl Default for PathLocks {
    fn default() -> Self {
        let scheduler = Scheduler::default();
        scheduler.set_max_leases(usize::MAX);
        Self(scheduler)
    }
}

impl PathLocks {
    pub async fn lock(&self, path: impl AsRef<Path>) -> DirectoryLease {
        let mut lease = self.0.request_lease(path.as_ref(), None, String::new());
        lease.wait_until_granted().await;
        lease
    }
}
