//! The host's state for one instance: the guest's capabilities, its limits, and the causes of its failures.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use reeve_model::text::head;
use reeve_model::{Action, Part};
use wasmtime::component::ResourceTableError;
use wasmtime::{ResourceLimiter, Trap, UpdateDeadline};
use wasmtime_wasi::{
    Deterministic, FsPerms, HostMonotonicClock, HostWallClock, ResourceTable, WasiCtx, WasiCtxView, WasiView,
};

use crate::bindings::logging;
use crate::stderr::Stderr;
use crate::ticker::TICK;

#[derive(Clone, Copy)]
pub struct Limits {
    pub memory_bytes: usize,
    /// For one call. It counts the ticks during which the guest ran, so waiting on a busy machine does not use it up.
    pub run_time: Duration,
}

const MAX_TABLE_ELEMENTS: usize = 1 << 20;
/// Open files, streams and the like. They cost the host memory and descriptors, which other tasks need too.
const MAX_HANDLES: usize = 64;
/// For one request. The host cannot yield to other tasks while it makes them.
const MAX_RANDOM_BYTES: u64 = 64 << 10;

/// Serves the `normaliser` import.
pub type Normalise = Arc<dyn Fn(&Action) -> Vec<Part> + Send + Sync>;

/// A directory that a guest may read.
pub struct Grant {
    pub directory: PathBuf,
    pub seen_as: String,
}

impl Grant {
    /// Under its own path, divided by `/` on every platform.
    pub(crate) fn in_place(directory: &Path) -> Self {
        Self {
            directory: directory.into(),
            seen_as: directory.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"),
        }
    }
}

/// What host functions can reach.
pub struct Host {
    pub normalise: Option<Normalise>,
    plugin: String,
    wasi: WasiCtx,
    table: ResourceTable,
    stderr: Stderr,
    limits: Limits,
    memory_bytes: usize,
    run_time: Duration,
}

impl Host {
    /// The guest gets no environment, arguments, network, stdin or stdout; clocks that stand still; fixed random
    /// numbers; and of the file system only `readable`, read-only. Its stderr is kept for its panic message.
    pub fn new(plugin: &str, limits: Limits, readable: &[Grant], normalise: Option<Normalise>) -> Self {
        let stderr = Stderr::default();
        let random = || Deterministic::new(b"the same on every run".into());
        let mut wasi = WasiCtx::builder();
        wasi.stderr(stderr.clone())
            .allow_tcp(false)
            .allow_udp(false)
            .wall_clock(FixedClock)
            .monotonic_clock(FixedClock);
        wasi.secure_random(random()).insecure_random(random()).insecure_random_seed(0);
        wasi.max_random_size(MAX_RANDOM_BYTES);
        for Grant { directory, seen_as } in readable {
            if let Err(error) = wasi.preopened_dir(directory, seen_as, FsPerms::ReadOnly) {
                tracing::info!(plugin, "not granted {}: {error}", directory.display());
            }
        }
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);
        Self {
            normalise,
            plugin: plugin.into(),
            wasi: wasi.build(),
            table,
            stderr,
            limits,
            memory_bytes: 0,
            run_time: Duration::ZERO,
        }
    }

    pub fn begin_call(&mut self) {
        self.run_time = Duration::ZERO;
        self.stderr.clear();
    }

    /// Interrupts the guest once the current call has exceeded `Limits::run_time`.
    pub fn count_tick(&mut self) -> UpdateDeadline {
        self.run_time += TICK;
        if self.run_time > self.limits.run_time { UpdateDeadline::Interrupt } else { UpdateDeadline::Yield(1) }
    }

    pub fn describe_error(&self, error: &wasmtime::Error) -> String {
        let panic_message = self.stderr.last_words();
        match error.downcast_ref::<Trap>() {
            Some(Trap::Interrupt) => format!("ran past its time limit of {:?}", self.limits.run_time),
            Some(Trap::StackOverflow) => "went over its stack limit".into(),
            Some(_) if !panic_message.is_empty() => format!("trapped: {panic_message}"),
            Some(trap) => format!("trapped: {trap}"),
            None if matches!(error.root_cause().downcast_ref(), Some(ResourceTableError::Full)) => {
                format!("went over its limit of {MAX_HANDLES} open handles")
            }
            None => error.root_cause().to_string(),
        }
    }
}

impl ResourceLimiter for Host {
    fn memory_growing(&mut self, current: usize, desired: usize, _maximum: Option<usize>) -> wasmtime::Result<bool> {
        // A component may have several memories; the limit is for all together.
        self.memory_bytes = self.memory_bytes.saturating_add(desired - current);
        if self.memory_bytes > self.limits.memory_bytes {
            wasmtime::bail!("went over its memory limit of {} MiB", self.limits.memory_bytes >> 20);
        }
        Ok(true)
    }

    fn table_growing(&mut self, _current: usize, desired: usize, _maximum: Option<usize>) -> wasmtime::Result<bool> {
        Ok(desired <= MAX_TABLE_ELEMENTS)
    }

    fn tables(&self) -> usize {
        64
    }
}

impl WasiView for Host {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl logging::Host for Host {
    fn log(&mut self, level: logging::Level, message: String) {
        let (plugin, message) = (&self.plugin, head(&message, 2000));
        match level {
            logging::Level::Debug => tracing::debug!(plugin, "{message:?}"),
            logging::Level::Info => tracing::info!(plugin, "{message:?}"),
            logging::Level::Warn => tracing::warn!(plugin, "{message:?}"),
        }
    }
}

struct FixedClock;

impl HostWallClock for FixedClock {
    fn resolution(&self) -> Duration {
        Duration::from_secs(1)
    }

    fn now(&self) -> Duration {
        Duration::ZERO
    }
}

impl HostMonotonicClock for FixedClock {
    fn resolution(&self) -> u64 {
        1_000_000_000
    }

    fn now(&self) -> u64 {
        0
    }
}
