//! Routes a request to its handler.

use std::sync::Arc;

use reeve_api::{Call, EditorCall, IpcCodec, Request};
use reeve_model::{Event, Result};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::{agents, changes, control, editor, policy, query, service, storage, submit};
use crate::context::ServiceContext;

/// A handler that streams sends its chunks through `codec`.
pub async fn dispatch_request(
    context: &Arc<ServiceContext>,
    request: Request,
    codec: &mut IpcCodec<'_>,
) -> Result<Box<RawValue>> {
    let Request { sender: client, call } = request;
    let environment = &client.environment;
    match call {
        Call::Submit { id, spec, unattended } => {
            to_json(submit::submit_task(context, id, *spec, unattended, &client).await?)
        }
        Call::Continue { id, text, timeout, unattended } => {
            to_json(submit::continue_task(context, &id, text, timeout, unattended, &client).await?)
        }
        Call::Revise { id, revision } => to_json(submit::revise_task(context, &id, revision, environment).await?),
        Call::Notice { id, kind, message } => {
            to_json(context.tasks.append_event(&id, Event::Notice { message, kind: Some(kind) }).await?)
        }
        Call::Reply { id, request, answer } => {
            to_json(control::answer_request(context, &id, request, answer, client.caller).await?)
        }
        Call::Cancel { id, force } => to_json(control::cancel_task(context, &id, force).await?),
        Call::Wait { ids, timeout } => to_json(query::wait_for_tasks(context, &ids, timeout, environment).await?),
        Call::Show { id, attempt } => to_json(query::get_report(context, &id, attempt).await?),
        Call::List { limit } => to_json(query::list_tasks(context, limit).await?),
        Call::Updates => to_json(query::stream_updates(context, codec).await?),
        Call::Events { id, attempts, follow } => {
            to_json(query::stream_events(context, &id, attempts, follow, environment, codec).await?)
        }
        Call::LogPage { id, after, wait } => {
            to_json(query::read_event_page(context, &id, after, wait, environment).await?)
        }
        Call::Patch { id, attempt, paths, with_binary } => {
            to_json(query::stream_patch(context, &id, attempt, &paths, with_binary, client.caller, codec).await?)
        }
        Call::Revert { id, paths } => to_json(changes::revert_task(context, &id, paths).await?),
        Call::UndoRevert { id } => to_json(changes::undo_revert(context, &id).await?),
        Call::Apply { id, options } => to_json(changes::apply_task(context, &id, options, &client).await?),
        Call::Discard { id } => to_json(changes::discard_task(context, &id).await?),
        Call::Prune { older_than } => to_json(storage::prune_tasks(context, older_than).await?),
        Call::Models { agent, refresh } => to_json(agents::list_models(context, agent, refresh, &client).await?),
        Call::Diagnose { agent } => to_json(agents::diagnose_adapter(context, &agent, environment).await?),
        Call::FindDamagedSnapshots => to_json(storage::find_damaged_snapshots(context).await?),
        Call::Explain { spec, action } => to_json(policy::explain_decision(context, *spec, action, &client).await?),
        Call::Editor(EditorCall::Open { id, workspace, agent }) => {
            to_json(editor::open_thread(context, id, workspace, agent, environment).await?)
        }
        Call::Editor(EditorCall::Attach { id, servers }) => {
            to_json(editor::serve_attachment(context, &id, servers, codec).await?)
        }
        Call::Editor(EditorCall::Choose { id, choices }) => to_json(editor::save_choices(context, &id, choices).await?),
        Call::Editor(EditorCall::Turn { thread, choices, content }) => {
            to_json(editor::submit_turn(context, thread, choices, content, &client).await?)
        }
        Call::Pipe => to_json(service::serve_pipe(context, environment, codec).await?),
        Call::Status => to_json(service::get_status(context).await),
        Call::Stop => to_json(service::stop_service(context).await),
        Call::Retire => to_json(service::drain_service(context)),
    }
}

fn to_json(value: impl Serialize) -> Result<Box<RawValue>> {
    Ok(to_raw_value(&value).map_err(std::io::Error::from)?)
}
