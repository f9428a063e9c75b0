//! The ACP front end: Reeve as an agent, for editors and other clients of the Agent Client Protocol, version 1.
//!
//! A session is a task, and each prompt one attempt. This file routes requests; `session` runs a turn, `relay` turns its
//! events into updates, and `dialog` puts its requests to the user.

mod channel;
mod choices;
mod dialog;
mod error;
mod inbound;
mod output;
mod relay;
mod session;
mod tool;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::{Responder, schema as acp};
use agent_client_protocol::{
    Agent, ByteStreams, Error, RawJsonRpcMessage, on_receive_notification, on_receive_request,
};
use futures_util::future::{BoxFuture, ready};
use futures_util::{FutureExt, TryFutureExt};
use reeve_api::Client;
use reeve_model::{Approval, Code};
use serde_json::{Value, json};
use tokio_util::compat::{TokioAsyncReadCompatExt, TokioAsyncWriteCompatExt};
use tokio_util::task::TaskTracker;

use crate::stdio::open_json_rpc;
use channel::{Channel, Connection, EditorCapabilities};
use error::{Result, convert_failure, invalid_params};
use output::Backlog;
use session::Session;

/// Room for the largest prompt with its JSON escapes.
const MAX_MESSAGE_BYTES: usize = 64 << 20;
/// For the last responses, once the input has ended.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(10);
/// How many of the newest tasks `session/list` looks through.
const LISTED_TASKS: u32 = 500;

struct FrontEnd {
    client: Client,
    /// For new sessions, in place of the usual ones.
    agent: Option<String>,
    approval: Option<Approval>,
    editor_capabilities: Mutex<EditorCapabilities>,
    sessions: Mutex<HashMap<acp::SessionId, Arc<Session>>>,
    backlog: Backlog,
}

/// Serves until the editor closes our input.
pub async fn serve(client: Client, agent: Option<String>, approval: Option<Approval>) -> reeve_api::Result<()> {
    let (editor_capabilities, sessions, backlog) = Default::default();
    let front_end = Arc::new(FrontEnd { client, agent, approval, editor_capabilities, sessions, backlog });
    let (input, output, writing) = open_json_rpc::<RawJsonRpcMessage>(MAX_MESSAGE_BYTES);
    let output = front_end.backlog.clone().track(output);
    let (notified, closed, requests) = (front_end.clone(), front_end.clone(), TaskTracker::new());
    let unanswered = requests.clone();
    let on_request =
        async move |request: acp::ClientRequest, responder: Responder, connection: Connection| match front_end
            .begin(request, connection.clone())
        {
            Ok(work) => {
                connection.spawn(requests.track_future(work.map(|result| responder.respond_with_result(result))))
            }
            Err(error) => responder.respond_with_error(error),
        };
    let on_cancel = async move |cancel: acp::CancelNotification, _: Connection| {
        notified.session(&cancel.session_id).iter().for_each(|session| session.cancel());
        Ok(())
    };
    // The SDK would drop the requests that are still running.
    let on_close = async move |_: Connection| {
        closed.sessions.lock().unwrap().values().for_each(|session| session.cancel());
        unanswered.close();
        let _ = tokio::time::timeout(CLOSE_TIMEOUT, unanswered.wait()).await;
        Ok(())
    };
    let serving = Agent
        .v1()
        .on_receive_request(on_request, on_receive_request!())
        .on_receive_notification(on_cancel, on_receive_notification!())
        .on_close(on_close)
        .connect_to(ByteStreams::new(output.compat_write(), input.compat()));
    // What is buffered is written even if the connection has failed.
    let ended = tokio::try_join!(serving.map(Ok), writing.map_err(Error::into_internal_error));
    ended
        .and_then(|(served, _)| served)
        .map_err(|error| Code::ProtocolError.with_message(format!("the ACP connection failed: {error}")))
}

impl FrontEnd {
    /// Does at once whatever the next message may depend on, and returns the rest of the work.
    fn begin(
        self: &Arc<Self>,
        request: acp::ClientRequest,
        connection: Connection,
    ) -> Result<BoxFuture<'static, Result<Value>>> {
        use acp::ClientRequest::*;
        let front_end = self.clone();
        Ok(match request {
            InitializeRequest(request) => answer(ready(Ok(self.initialize(&request.client_capabilities)))),
            NewSessionRequest(request) => answer(async move {
                let (session, _) = front_end.open(None, request.cwd, request.mcp_servers, connection).await?;
                let (modes, options) = session.offer();
                Ok(acp::NewSessionResponse::new(session.id()).modes(modes).config_options(options))
            }),
            LoadSessionRequest(request) => answer(async move {
                let (id, servers) = (Some(request.session_id), request.mcp_servers);
                let (session, prompts) = front_end.open(id, request.cwd, servers, connection).await?;
                session.replay(&prompts).await?;
                let (modes, options) = session.offer();
                Ok(acp::LoadSessionResponse::new().modes(modes).config_options(options))
            }),
            ResumeSessionRequest(request) => answer(async move {
                let (id, servers) = (Some(request.session_id), request.mcp_servers);
                let (modes, options) = front_end.open(id, request.cwd, servers, connection).await?.0.offer();
                Ok(acp::ResumeSessionResponse::new().modes(modes).config_options(options))
            }),
            ListSessionsRequest(request) => answer(async move { front_end.list(request.cwd).await }),
            CloseSessionRequest(request) => {
                let closing = self.session(&request.session_id)?.close();
                self.sessions.lock().unwrap().remove(&request.session_id);
                answer(closing.map(|()| Ok(acp::CloseSessionResponse::new())))
            }
            SetSessionModeRequest(request) => {
                let session = self.session(&request.session_id)?;
                session.choose(choices::MODE, &request.mode_id.0)?;
                answer(async move { session.store_choices().await.map(|()| acp::SetSessionModeResponse::new()) })
            }
            SetSessionConfigOptionRequest(request) => {
                let session = self.session(&request.session_id)?;
                let value = request.value.as_value_id().ok_or_else(|| invalid_params("no option here is a boolean"))?;
                session.choose(&request.config_id.0, &value.0)?;
                let response = acp::SetSessionConfigOptionResponse::new(session.offer().1);
                answer(async move { session.store_choices().await.map(|()| response) })
            }
            PromptRequest(request) => {
                let content = request.prompt.into_iter().map(inbound::content).collect::<Result<_>>()?;
                answer(self.session(&request.session_id)?.prompt(content))
            }
            _ => return Err(Error::method_not_found()),
        })
    }

    fn initialize(&self, editor: &acp::ClientCapabilities) -> acp::InitializeResponse {
        *self.editor_capabilities.lock().unwrap() = EditorCapabilities {
            forms: editor.elicitation.as_ref().is_some_and(acp::ElicitationCapabilities::supports_form),
            notices: editor.session.as_ref().is_some_and(|session| session.notices.is_some()),
        };
        // No worker has been started yet. An adapter gives notice of whatever its own does not take.
        let capabilities = acp::AgentCapabilities::new()
            .load_session(true)
            .prompt_capabilities(acp::PromptCapabilities::new().image(true).embedded_context(true))
            .mcp_capabilities(acp::McpCapabilities::new().http(true))
            .session_capabilities(
                acp::SessionCapabilities::new()
                    .list(acp::SessionListCapabilities::new())
                    .resume(acp::SessionResumeCapabilities::new())
                    .close(acp::SessionCloseCapabilities::new()),
            );
        acp::InitializeResponse::new(ProtocolVersion::V1)
            .agent_capabilities(capabilities)
            .agent_info(acp::Implementation::new("reeve", env!("CARGO_PKG_VERSION")))
    }

    /// Also returns the session's earlier prompts.
    async fn open(
        &self,
        id: Option<acp::SessionId>,
        directory: PathBuf,
        servers: Vec<acp::McpServer>,
        connection: Connection,
    ) -> Result<(Arc<Session>, Vec<String>)> {
        let servers = servers.into_iter().map(inbound::server).collect::<Result<_>>()?;
        let opened = self.client.open_thread(id.map(|id| id.to_string()), directory, self.agent.clone());
        let mut opened = opened.await.map_err(convert_failure)?;
        opened.choices.approval =
            self.approval.filter(|_| opened.prompts.is_empty()).unwrap_or(opened.choices.approval);
        // An agent that cannot list its models may still work, and if it does not, its first turn says why.
        let catalogue = self.client.list_models(Some(opened.thread.agent.clone()), false).await;
        let menu = choices::Menu::new(opened.choices, catalogue.map(|found| found.models).unwrap_or_default());
        let channel = Channel {
            client: self.client.clone(),
            thread: opened.thread,
            connection,
            editor_capabilities: *self.editor_capabilities.lock().unwrap(),
            backlog: self.backlog.clone(),
        };
        let session = Arc::new(Session::new(channel, menu, servers));
        // No later message could reach a turn of the session that this one replaces.
        let replaced = self.sessions.lock().unwrap().insert(session.id(), session.clone());
        if let Some(replaced) = replaced {
            replaced.close().await;
        }
        Ok((session, opened.prompts))
    }

    async fn list(&self, directory: Option<PathBuf>) -> Result<acp::ListSessionsResponse> {
        let directory = directory.map(|given| dunce::canonicalize(&given).unwrap_or(given));
        let mut tasks = self.client.list(LISTED_TASKS).await.map_err(convert_failure)?;
        tasks.retain(|task| {
            directory.as_ref().is_none_or(|directory| *directory == task.project)
                && self.agent.as_ref().is_none_or(|agent| *agent == task.agent)
        });
        let sessions = tasks.into_iter().map(|task| acp::SessionInfo::new(task.id, task.project).title(task.title));
        Ok(acp::ListSessionsResponse::new(sessions.collect()))
    }

    fn session(&self, id: &acp::SessionId) -> Result<Arc<Session>> {
        let unknown = || {
            convert_failure(Code::NotFound.with_message(format!("the session {:?} is not open; load it first", id.0)))
        };
        self.sessions.lock().unwrap().get(id).cloned().ok_or_else(unknown)
    }
}

fn answer<T: serde::Serialize>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> BoxFuture<'static, Result<Value>> {
    work.map(|response| Ok(json!(response?))).boxed()
}
