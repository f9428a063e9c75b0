//! Calls about the service itself, and the pipe of an observed agent.

use std::sync::Arc;

use reeve_api::{IpcCodec, Message, Pipe, ServiceStatus, VERSION};
use reeve_config::Environment;
use reeve_model::{Result, Status};
use reeve_sandbox::SandboxBackend;

use crate::context::ServiceContext;
use crate::observation::AgentConnection;

pub async fn get_status(context: &ServiceContext) -> ServiceStatus {
    let statuses: Vec<_> = context.runs.list_handles().iter().map(|handle| handle.report.borrow().status).collect();
    let count_tasks = |expected| statuses.iter().filter(|&&status| status == expected).count();
    let (backend, address) = (SandboxBackend::detect().await, context.observation.get_address());
    ServiceStatus {
        pid: std::process::id(),
        version: VERSION.into(),
        retiring: context.lifecycle.is_draining(),
        running_tasks: count_tasks(Status::Running),
        queued_tasks: count_tasks(Status::Queued),
        confinement: backend.as_ref().map_or_default(SandboxBackend::confinement),
        confinement_problem: backend.err(),
        finds_git: which::which_global("git").is_ok(),
        log: context.home.log(),
        watching: address.clone().and_then(Result::ok),
        watching_problem: address.and_then(Result::err),
        lock: context.observation.get_lock(),
    }
}

/// Returns the status from before the stop.
pub async fn stop_service(context: &ServiceContext) -> ServiceStatus {
    let status = get_status(context).await;
    context.lifecycle.request_stop();
    status
}

/// Stops the service once its tasks have ended, for a newer version to start. Returns how many have yet to end.
pub fn drain_service(context: &Arc<ServiceContext>) -> usize {
    let (context, unfinished_count) = (context.clone(), context.runs.list_handles().len());
    if context.lifecycle.begin_drain() {
        tracing::info!(unfinished_count, "draining for a newer client");
        tokio::spawn(async move {
            while let Some(handle) = context.runs.list_handles().pop() {
                handle.wait_for_exit().await;
            }
            let _no_transfer = context.transfer_locks.lock("").await;
            context.lifecycle.request_stop();
        });
    }
    unfinished_count
}

pub async fn serve_pipe(context: &ServiceContext, environment: &Environment, codec: &mut IpcCodec<'_>) -> Result<()> {
    let ServiceContext { observation, home, plugins, scheduler, .. } = context;
    let (service_end, client_end) = Pipe::create_pair();
    let _ = service_end.outgoing.send(Message::new("up", ())).await;
    tokio::select! {
        relayed = client_end.relay(codec) => drop(relayed?),
        () = AgentConnection::new(observation, home, plugins, scheduler, environment).serve(service_end) => {}
        () = context.lifecycle.wait_for_stop() => {}
    }
    Ok(())
}
