//! Starts the service, accepts connections, and exits.

use std::fs::{File, TryLockError};
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use file_rotate::compression::Compression;
use file_rotate::suffix::AppendCount;
use file_rotate::{ContentLimit, FileRotate};
use interprocess::local_socket::tokio::{Listener, prelude::*};
use reeve_api::VERSION;
use reeve_api::observation::ObservationFrontEnd;
use reeve_config::{Home, UserConfig};
use reeve_model::Result;
use reeve_platform::StopSignals;
use reeve_plugins::Builtins;
use tokio::sync::watch;

use super::connection::serve_connection;
use super::recovery::{interrupt_tasks, recover_tasks};
use crate::context::ServiceContext;

/// For the log, and again for the one older file that is kept.
const MAX_LOG_BYTES: usize = 2 << 20;
/// For sending clients their last responses when the service stops.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(1);
/// Free memory is released once no call or runner has started or ended for this long.
const MEMORY_RELEASE_DELAY: Duration = Duration::from_millis(500);

/// Serves until it is stopped or idle. `on_started` is called once clients can connect, or with the reason why they cannot.
pub async fn serve(
    home: Home,
    builtins: Builtins,
    front_end: Box<dyn ObservationFrontEnd>,
    on_started: impl FnOnce(Result<()>),
) {
    match Service::start(home, builtins, front_end).await {
        Ok(Some(service)) => {
            on_started(Ok(()));
            service.run().await;
        }
        other => on_started(other.map(drop)),
    }
}

struct Service {
    context: Arc<ServiceContext>,
    listener: Listener,
    signals: StopSignals,
}

impl Service {
    /// None if another service already serves this home.
    async fn start(home: Home, builtins: Builtins, front_end: Box<dyn ObservationFrontEnd>) -> Result<Option<Self>> {
        reeve_platform::create_private_directory(&home.data)?;
        let home = Home { data: dunce::canonicalize(&home.data)?, ..home };
        let lock = File::create(home.lock_file("service"))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) if reeve_platform::connect(&home.socket()).await.is_ok() => return Ok(None),
            // The previous service is exiting.
            Err(TryLockError::WouldBlock) => lock.lock()?,
            result => result.map_err(io::Error::from)?,
        }
        // Only the end of the process may let the next service start.
        std::mem::forget(lock);
        start_logging(&home);
        let (signals, listener) = (StopSignals::new()?, reeve_platform::listen(&home.socket())?);
        let opened = async {
            let context = Arc::new(ServiceContext::open(home, builtins, front_end)?);
            let shared = context.clone();
            tokio::spawn(async move { shared.observation.expire_locks(&shared.lifecycle).await });
            recover_tasks(&context).await.map(|()| context)
        };
        let context = opened.await.inspect_err(|failure| tracing::error!("{failure}"))?;
        Ok(Some(Self { context, listener, signals }))
    }

    async fn run(self) {
        let Self { context, listener, mut signals } = self;
        let mut activity_count = context.lifecycle.watch_activity_count();
        tokio::spawn(release_memory_when_quiet(activity_count.clone()));
        let idle_timeout = context.load_config().map_or(UserConfig::default().idle_exit, |config| config.idle_exit);
        let reason = loop {
            let is_idle = *activity_count.borrow_and_update() == 0;
            tokio::select! {
                biased;
                () = context.lifecycle.wait_for_stop() => break "asked to",
                _ = signals.next() => break "signalled",
                accepted = listener.accept() => match accepted {
                    Ok(stream) => drop(tokio::spawn(serve_connection(context.clone(), stream, context.lifecycle.begin_activity()))),
                    // Most likely there is no free descriptor, so a connection or a runner has to end first.
                    Err(error) => {
                        tracing::warn!("cannot accept a connection: {error}");
                        let _ = tokio::time::timeout(SHUTDOWN_TIMEOUT, activity_count.changed()).await;
                    }
                },
                _ = activity_count.changed() => {}
                () = tokio::time::sleep(idle_timeout.max(SHUTDOWN_TIMEOUT)), if is_idle => break "idle",
            }
        };
        tracing::info!(reason, "stopping");
        drop(listener);
        interrupt_tasks(&context).await;
        let _ = tokio::time::timeout(SHUTDOWN_TIMEOUT, activity_count.wait_for(|count| *count == 0)).await;
    }
}

fn start_logging(home: &Home) {
    let log = FileRotate::new(
        home.log(),
        AppendCount::new(1),
        ContentLimit::BytesSurpassed(MAX_LOG_BYTES),
        Compression::None,
        None,
    );
    tracing_subscriber::fmt().with_writer(Mutex::new(log)).with_target(false).init();
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
    tracing::info!(version = VERSION, pid = std::process::id(), "starting");
}

/// Compiling a component or listing a large directory takes many times the memory that waiting does.
async fn release_memory_when_quiet(mut activity_count: watch::Receiver<usize>) {
    while activity_count.changed().await.is_ok() {
        while let Ok(Ok(())) = tokio::time::timeout(MEMORY_RELEASE_DELAY, activity_count.changed()).await {}
        reeve_platform::release_free_memory();
    }
}
