//! Calls that send a command to a running task.

use reeve_model::{Answer, Caller, Report, Result, Stop};
use tokio::sync::oneshot;

use super::query::get_report;
use crate::context::ServiceContext;
use crate::registry::{TaskCommand, build_not_pending_error};

pub async fn answer_request(
    context: &ServiceContext,
    id: &str,
    request: String,
    answer: Answer,
    caller: Caller,
) -> Result<Report> {
    let mut result = None;
    if let Some(handle) = context.runs.get_handle(id) {
        let (sender, receiver) = oneshot::channel();
        handle.send(TaskCommand::Answer { request: request.clone(), answer, caller, result: sender });
        result = receiver.await.ok();
    }
    let report = get_report(context, id, None).await?;
    result.unwrap_or_else(|| Err(build_not_pending_error(&report, &request))).map(|()| report)
}

/// Returns when the task and its worker have ended.
pub async fn cancel_task(context: &ServiceContext, id: &str, force: bool) -> Result<Report> {
    if let Some(handle) = context.runs.get_handle(id) {
        handle.send(TaskCommand::Stop { stop: Stop::Cancelled, force });
        handle.wait_for_exit().await;
    }
    get_report(context, id, None).await
}
