//! Grants exclusive leases on directories, in the order of the model's [`Queue`].

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use reeve_model::{Queue, Ticket};
use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct Scheduler(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    queue: Queue<watch::Sender<bool>>,
    holder_names: BTreeMap<Ticket, String>,
    max_leases: usize,
    is_closed: bool,
}

/// A position in the queue, and once it is granted the right to a directory, until it is dropped.
pub struct DirectoryLease {
    scheduler: Scheduler,
    ticket: Ticket,
    directory: PathBuf,
    is_granted: watch::Receiver<bool>,
}

pub struct LeaseHolder {
    /// As a message names it, such as "task t-1".
    name: String,
    directory: PathBuf,
}

/// Why a lease has not been granted.
pub enum BlockReason {
    DirectoryInUse(LeaseHolder),
    ConcurrencyLimit,
}

impl Scheduler {
    pub fn set_max_leases(&self, max_leases: usize) {
        self.update(|state| state.max_leases = max_leases);
    }

    /// No waiting lease is granted after this.
    pub fn close(&self) {
        self.update(|state| state.is_closed = true);
    }

    pub fn request_lease(
        &self,
        directory: &Path,
        concurrency_limit: Option<usize>,
        holder_name: String,
    ) -> DirectoryLease {
        let (grant, is_granted) = watch::channel(false);
        let ticket = self.update(|state| {
            let ticket = state.queue.enqueue(directory.into(), grant);
            state.holder_names.insert(ticket, holder_name);
            if let Some(limit) = concurrency_limit {
                state.queue.limit_concurrency(ticket, limit);
            }
            ticket
        });
        DirectoryLease { scheduler: self.clone(), ticket, directory: directory.into(), is_granted }
    }

    /// For short work, which `max_leases` does not limit. None if the directory is in use.
    pub fn try_lease(&self, directory: &Path) -> Option<DirectoryLease> {
        let lease = self.request_lease(directory, None, "an apply or a revert".into());
        if let Some(grant) = self.update(|state| state.queue.grant_now(lease.ticket)) {
            grant.send_replace(true);
        }
        let is_granted = *lease.is_granted.borrow();
        is_granted.then_some(lease)
    }

    /// Resolves once `directory` has been free, however many leases are held. It does not once the scheduler is closed.
    pub async fn wait_until_free(&self, directory: &Path) {
        let mut lease = self.request_lease(directory, None, "an apply".into());
        self.update(|state| state.queue.exempt_from_limits(lease.ticket));
        lease.wait_until_granted().await;
    }

    /// Blocks every lease that overlaps `directories`. It replaces the previous reservation.
    pub fn reserve(&self, directories: Vec<PathBuf>) {
        self.update(|state| state.queue.set_reserved(directories));
    }

    /// The same, unless one of `directories` is in use.
    pub fn try_reserve(&self, directories: Vec<PathBuf>) -> Result<(), LeaseHolder> {
        self.update(|state| {
            directories.iter().find_map(|directory| state.find_holder(directory)).map_or(Ok(()), Err)?;
            state.queue.set_reserved(directories);
            Ok(())
        })
    }

    /// The holder of a granted lease that overlaps `path`.
    pub fn find_holder(&self, path: &Path) -> Option<LeaseHolder> {
        self.0.lock().unwrap().find_holder(path)
    }

    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let state = &mut *self.0.lock().unwrap();
        let result = change(state);
        while !state.is_closed
            && let Some(grant) = state.queue.grant_next(state.max_leases)
        {
            grant.send_replace(true);
        }
        result
    }
}

impl State {
    fn find_holder(&self, path: &Path) -> Option<LeaseHolder> {
        let (ticket, directory) = self.queue.find_holder(path)?;
        Some(LeaseHolder { name: self.holder_names[&ticket].clone(), directory: directory.into() })
    }
}

impl DirectoryLease {
    /// None once it is granted.
    pub fn find_block_reason(&self) -> Option<BlockReason> {
        let state = self.scheduler.0.lock().unwrap();
        let find_reason =
            || state.find_holder(&self.directory).map_or(BlockReason::ConcurrencyLimit, BlockReason::DirectoryInUse);
        (!*self.is_granted.borrow()).then(find_reason)
    }

    pub async fn wait_until_granted(&mut self) {
        let _ = self.is_granted.wait_for(|is_granted| *is_granted).await;
    }
}

impl Drop for DirectoryLease {
    fn drop(&mut self) {
        self.scheduler.update(|state| {
            state.queue.remove(self.ticket);
            state.holder_names.remove(&self.ticket);
        });
    }
}

impl fmt::Display for LeaseHolder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} is running in {}", self.name, self.directory.display())
    }
}

impl fmt::Display for BlockReason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::DirectoryInUse(holder) => write!(f, "waiting for {}, which has the directory", holder.name),
            Self::ConcurrencyLimit => {
                write!(f, "waiting for another task to end, since the limit of parallel tasks is reached")
            }
        }
    }
}
