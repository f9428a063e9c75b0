//! What an apply needs both when a client asks for it and when an attempt completes.

use std::path::Path;

use reeve_model::{Code, Failure, Result};

use crate::context::ServiceContext;
use crate::scheduler::DirectoryLease;

/// The right to write changes into a directory. The lease is dropped first, so that the next transfer finds it free.
pub struct TransferLease {
    _lease: DirectoryLease,
    _transfer_lock: DirectoryLease,
}

impl TransferLease {
    /// Waits for other transfers in `directory`. None if a task is running there, or a watcher has locked it.
    pub async fn try_acquire(context: &ServiceContext, directory: &Path) -> Result<Option<Self>> {
        if !directory.is_dir() {
            return Err(
                Code::NotFound.with_message(format!("{} no longer exists; move it back first", directory.display()))
            );
        }
        let transfer_lock = context.transfer_locks.lock(directory).await;
        Ok(context.scheduler.try_lease(directory).map(|lease| Self { _lease: lease, _transfer_lock: transfer_lock }))
    }

    /// As [`Self::try_acquire`], but a directory that is in use is a conflict.
    pub async fn acquire(context: &ServiceContext, directory: &Path) -> Result<Self> {
        Self::try_acquire(context, directory).await?.ok_or_else(|| describe_holder(context, directory))
    }
}

fn describe_holder(context: &ServiceContext, directory: &Path) -> Failure {
    Code::Conflict.with_message(
        match context.observation.get_lock().filter(|_| context.scheduler.find_holder(directory).is_none()) {
            Some(lock) => lock.describe_for_user(),
            None => format!("a task is running in {}; try again when it has ended", directory.display()),
        },
    )
}
