//! Takes over from an earlier service, and leaves tasks for the next.

use std::sync::Arc;
use std::time::Duration;

use reeve_config::UserConfig;
use reeve_model::{Code, Result, Status};

use crate::context::ServiceContext;
use crate::handlers::finish_interrupted_transfers;
use crate::registry::TaskCommand;
use crate::runner::TaskRunner;

/// How long clients wait, so that none is told that a lost attempt is still running.
const RECOVERY_TIMEOUT: Duration = Duration::from_secs(15);

pub async fn recover_tasks(context: &Arc<ServiceContext>) -> Result<()> {
    finish_interrupted_transfers(context).await?;
    context.empty_trash();
    let unfinished = context.tasks.store.load_unfinished().await?;
    let (lost, queued): (Vec<_>, Vec<_>) = unfinished.into_iter().partition(|task| task.status() == Status::Running);
    let lost_ids: Vec<_> = lost.iter().map(|task| task.id.clone()).collect();
    // Lost attempts get their leases first, to list their changes before other tasks make more.
    for task in lost.into_iter().chain(queued) {
        TaskRunner::spawn_recovered(context, task);
    }
    // No lease is granted until the scheduler has a limit.
    if context.load_config().is_err() {
        context.scheduler.set_max_leases(UserConfig::default().max_parallel.get());
    }
    let recovered = async {
        for handle in lost_ids.iter().filter_map(|id| context.runs.get_handle(id)) {
            handle.wait_for_exit().await;
        }
    };
    let _ = tokio::time::timeout(RECOVERY_TIMEOUT, recovered).await;
    Ok(())
}

/// Ends running attempts so that they can be continued. Queued tasks stay queued for the next service.
pub async fn interrupt_tasks(context: &ServiceContext) {
    context.scheduler.close();
    let failure =
        Code::WorkerLost.with_message("the service was stopped while this attempt ran; continue the task to go on");
    while let handles @ [_, ..] = &context.runs.list_handles()[..] {
        for handle in handles {
            handle.send(TaskCommand::Stop { stop: failure.clone().into(), force: false });
        }
        for handle in handles {
            handle.wait_for_exit().await;
        }
    }
}
