//! The state that runners and handlers share.

use std::sync::Arc;

use reeve_api::observation::ObservationFrontEnd;
use reeve_config::{Environment, Home, UserConfig};
use reeve_model::{Code, Result, Task};
use reeve_platform::DiskReserve;
use reeve_plugins::{Builtins, PluginRegistry};
use reeve_store::Store;
use reeve_worker::ProcessSupervisor;
use reeve_workspace::{SnapshotStore, WorkspaceHandle, WorkspacePool};

use crate::lifecycle::Lifecycle;
use crate::observation::ObservationHub;
use crate::path_locks::PathLocks;
use crate::plan::PlanBuilder;
use crate::registry::RunRegistry;
use crate::scheduler::Scheduler;
use crate::session::IdleWorkerPool;
use crate::tasks::TaskRepository;

pub struct ServiceContext {
    pub home: Home,
    pub lifecycle: Lifecycle,
    pub scheduler: Scheduler,
    pub tasks: TaskRepository,
    pub runs: RunRegistry,
    pub plugins: PluginRegistry,
    pub supervisor: Arc<ProcessSupervisor>,
    pub snapshots: Arc<SnapshotStore>,
    pub workspace_pool: Arc<WorkspacePool>,
    pub disk_reserve: DiskReserve,
    pub idle_workers: IdleWorkerPool,
    pub observation: Arc<ObservationHub>,
    /// Applies and reverts in one directory wait for each other here, since a busy lease would fail them.
    pub transfer_locks: PathLocks,
}

impl ServiceContext {
    /// The caller holds the home's service lock.
    pub fn open(home: Home, builtins: Builtins, front_end: Box<dyn ObservationFrontEnd>) -> Result<Self> {
        let (scheduler, disk_reserve) = (Scheduler::default(), DiskReserve::new(home.disk_reserve()));
        disk_reserve.release_if_disk_is_full();
        let store = Store::open(&home.database()).map_err(|error| {
            Code::ServiceUnavailable.with_message(format!("{} cannot be used: {error}", home.database().display()))
        })?;
        Ok(Self {
            lifecycle: Lifecycle::default(),
            tasks: TaskRepository::new(store),
            runs: RunRegistry::default(),
            plugins: PluginRegistry::open(&home, builtins)?,
            supervisor: ProcessSupervisor::new(std::env::current_exe()?, home.lock_file("workers"))?.into(),
            snapshots: SnapshotStore::open(home.snapshots())?.into(),
            workspace_pool: WorkspacePool::new(home.workspace_pool(), home.worktrees()).into(),
            idle_workers: IdleWorkerPool::default(),
            observation: ObservationHub::open(&home, scheduler.clone(), front_end).into(),
            transfer_locks: PathLocks::default(),
            scheduler,
            disk_reserve,
            home,
        })
    }

    /// Reads the user's file, and updates the scheduler's limit from it.
    pub fn load_config(&self) -> Result<Arc<UserConfig>> {
        let config = UserConfig::load(&self.home)?;
        self.scheduler.set_max_leases(config.max_parallel.get());
        Ok(config.into())
    }

    pub fn create_workspace_handle(&self) -> WorkspaceHandle {
        WorkspaceHandle::new(self.snapshots.clone(), self.workspace_pool.clone())
    }

    /// In the background, since a large tree takes seconds. The next service finishes an interrupted deletion.
    pub fn empty_trash(&self) {
        let (pool, disk_reserve, activity) =
            (self.workspace_pool.clone(), self.disk_reserve.clone(), self.lifecycle.begin_activity());
        tokio::task::spawn_blocking(move || {
            let _activity = activity;
            if let Err(error) = pool.trash.empty() {
                tracing::warn!("cannot delete a removed workspace: {error}");
            }
            disk_reserve.restore();
        });
    }

    pub fn begin_plan<'a>(
        &'a self,
        task: &'a Task,
        config: Arc<UserConfig>,
        client: &'a Environment,
    ) -> Result<PlanBuilder<'a>> {
        PlanBuilder::new(&self.home, &self.supervisor.executable, &self.plugins, task, config, client)
    }
}
