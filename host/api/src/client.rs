//! The calls that front ends make. Dropping a call stops the wait for it, but never stops a task.

use std::io;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Duration;

use reeve_config::{Environment, Home};
use reeve_model::session::{Diagnosis, McpServer};
use reeve_model::{
    Action, Answer, Caller, Content, DecisionRecord, EventPage, PendingRequest, Report, Result, Revision, Spec,
    Summary, Transfer,
};
use serde::de::DeserializeOwned;

use crate::connector::Connector;
use crate::startup::build_unavailable_error;
use crate::{
    ApplyOptions, Attachment, Call, Catalogue, Choices, ClientInfo, Continued, EditorCall, IpcCodec, Opened, Pipe,
    Pruned, Request, ServiceStatus, Thread,
};

#[derive(Clone)]
pub struct Client {
    pub home: Home,
    info: ClientInfo,
}

/// Which of a task's events to read.
#[derive(Clone, Copy)]
pub enum Events {
    /// Those stored so far, of one attempt or of all.
    Stored { attempt: Option<u32> },
    /// From this attempt on, until the task has ended.
    Following { from_attempt: u32 },
}

impl Client {
    /// Does no I/O; the first call that needs the service starts it.
    pub fn new(home: Home, caller: Caller) -> Self {
        Self { home, info: ClientInfo { caller, environment: Environment::from_process() } }
    }

    pub fn environment(&self) -> &Environment {
        &self.info.environment
    }

    /// Queues a task, which is on disk when this returns. The same id with the same spec gives the existing task. With
    /// `unattended`, what would be asked is refused.
    pub async fn submit(&self, id: Option<String>, spec: Spec, unattended: bool) -> Result<Report> {
        self.call(Call::Submit { id, spec: spec.into(), unattended }).await
    }

    /// Gives a task a further instruction: in a new attempt if it has ended, and otherwise as soon as it can take it.
    /// A timeout replaces the task's from that new attempt on.
    pub async fn continue_task(
        &self,
        id: &str,
        text: String,
        timeout: Option<Duration>,
        unattended: bool,
    ) -> Result<Continued> {
        self.call(Call::Continue { id: id.into(), text, timeout, unattended }).await
    }

    /// Queues a further attempt with options of its own. It is a conflict if the task has a later attempt.
    pub async fn revise(&self, id: &str, revision: Revision) -> Result<Report> {
        self.call(Call::Revise { id: id.into(), revision }).await
    }

    /// Adds a notice to a task's log. Watchers get it with the next event, and can recognise it by `kind`.
    pub async fn add_notice(&self, id: &str, kind: &str, message: String) -> Result<()> {
        self.call(Call::Notice { id: id.into(), kind: kind.into(), message }).await
    }

    /// Answers a pending request. The first answer wins.
    pub async fn reply(&self, id: &str, request: &str, answer: Answer) -> Result<Report> {
        self.call(Call::Reply { id: id.into(), request: request.into(), answer }).await
    }

    /// Returns when the task has ended. With `force`, its worker gets no time to shut down.
    pub async fn cancel(&self, id: &str, force: bool) -> Result<Report> {
        self.call(Call::Cancel { id: id.into(), force }).await
    }

    /// Returns all these tasks as soon as one has ended or has a pending request, or `timeout` has passed.
    pub async fn wait(&self, ids: Vec<String>, timeout: Option<Duration>) -> Result<Vec<Report>> {
        self.call(Call::Wait { ids, timeout }).await
    }

    /// The task as a whole, or one attempt with only its own changes and usage.
    pub async fn show(&self, id: &str, attempt: Option<u32>) -> Result<Report> {
        self.call(Call::Show { id: id.into(), attempt }).await
    }

    /// A request as it was made, while it is pending. Its event has credential patterns redacted, but an approver
    /// must see all of it.
    pub async fn find_pending_request(&self, id: &str, request: &str) -> Option<PendingRequest> {
        self.show(id, None).await.ok()?.pending.into_iter().find(|pending| pending.id == request)
    }

    /// The unfinished tasks and the `limit` newest, newest first.
    pub async fn list(&self, limit: u32) -> Result<Vec<Summary>> {
        self.call(Call::List { limit }).await
    }

    /// Passes `sink` each unfinished task, and then every task whenever its summary changes, until the service stops.
    pub async fn stream_updates(&self, mut sink: impl FnMut(Summary) -> ControlFlow<()>) -> Result<()> {
        let parse = |chunk: &[u8]| serde_json::from_slice(chunk).map_or(ControlFlow::Continue(()), &mut sink);
        self.connector().stream::<()>(Call::Updates, parse).await.map(drop)
    }

    /// Passes events to `sink` as whole JSON Lines. Returns the task, unless `sink` breaks.
    pub async fn stream_events(
        &self,
        id: &str,
        which: Events,
        sink: impl FnMut(&[u8]) -> ControlFlow<()>,
    ) -> Result<Option<Report>> {
        let (attempts, follow) = match which {
            Events::Stored { attempt } => (attempt.map_or((1, u32::MAX), |number| (number, number)), false),
            Events::Following { from_attempt } => ((from_attempt, u32::MAX), true),
        };
        self.connector().stream(Call::Events { id: id.into(), attempts, follow }, sink).await
    }

    /// Passes `sink` the events from an attempt on, as whole JSON Lines, and returns the task when it has ended.
    pub async fn follow(&self, id: &str, from_attempt: u32, mut sink: impl FnMut(&[u8])) -> Result<Report> {
        let never_break = |lines: &[u8]| {
            sink(lines);
            ControlFlow::Continue(())
        };
        Ok(self
            .stream_events(id, Events::Following { from_attempt }, never_break)
            .await?
            .expect("the sink never breaks"))
    }

    /// The next events after a position, 0 at first. The page is empty if there are none yet; with `wait`, only if the
    /// task has ended too.
    pub async fn read_event_page(&self, id: &str, after: i64, wait: bool) -> Result<EventPage> {
        self.call(Call::LogPage { id: id.into(), after, wait }).await
    }

    /// Passes the patch to `sink`: of one attempt or all, of some paths or all.
    pub async fn stream_patch(
        &self,
        id: &str,
        attempt: Option<u32>,
        paths: Vec<String>,
        with_binary: bool,
        sink: impl FnMut(&[u8]) -> ControlFlow<()>,
    ) -> Result<()> {
        self.connector().stream::<()>(Call::Patch { id: id.into(), attempt, paths, with_binary }, sink).await.map(drop)
    }

    /// Restores the files that a task changed, except those that may hold somebody else's work. With `paths`, it
    /// restores those whoever has changed them.
    pub async fn revert(&self, id: &str, paths: Vec<String>) -> Result<Transfer> {
        self.call(Call::Revert { id: id.into(), paths }).await
    }

    /// Brings back what the task's latest reverts have overwritten.
    pub async fn undo_revert(&self, id: &str) -> Result<Transfer> {
        self.call(Call::UndoRevert { id: id.into() }).await
    }

    /// Merges a task's pending changes into its project: all of them, or on a conflict none.
    pub async fn apply(&self, id: &str, options: ApplyOptions) -> Result<Transfer> {
        self.call(Call::Apply { id: id.into(), options }).await
    }

    pub async fn discard(&self, id: &str) -> Result<Report> {
        self.call(Call::Discard { id: id.into() }).await
    }

    /// Deletes tasks that ended long enough ago, except any with work that was neither applied nor discarded.
    pub async fn prune(&self, older_than: Duration) -> Result<Pruned> {
        self.call(Call::Prune { older_than }).await
    }

    pub async fn list_models(&self, agent: Option<String>, refresh: bool) -> Result<Catalogue> {
        self.call(Call::Models { agent, refresh }).await
    }

    /// How an action in such a task would be judged, or without one the task itself. Nothing is run.
    pub async fn explain(&self, spec: Spec, action: Option<Action>) -> Result<DecisionRecord> {
        self.call(Call::Explain { spec: spec.into(), action }).await
    }

    /// With `even_in_sandbox`, the caller vouches that every other client may be served from its sandbox.
    pub async fn start(&self, even_in_sandbox: bool) -> Result<ServiceStatus> {
        Connector { may_start_in_sandbox: even_in_sandbox, ..self.connector() }.connect(&Call::Status).await?;
        self.call(Call::Status).await
    }

    /// None if the service is not running.
    pub async fn get_status(&self) -> Result<Option<ServiceStatus>> {
        self.connector().call_if_running(Call::Status).await
    }

    /// Returns when the service has exited, with its last status. None if it was not running.
    pub async fn stop(&self) -> Result<Option<ServiceStatus>> {
        self.connector().call_if_running(Call::Stop).await
    }

    /// A stored task in this workspace, or without an id a thread for a new one. Nothing is changed.
    pub async fn open_thread(&self, id: Option<String>, workspace: PathBuf, agent: Option<String>) -> Result<Opened> {
        self.call(Call::Editor(EditorCall::Open { id, workspace, agent })).await
    }

    /// Replaces any earlier attachment to the task.
    pub async fn attach(&self, id: &str, servers: Vec<McpServer>) -> Result<Attachment> {
        let call = Call::Editor(EditorCall::Attach { id: id.into(), servers });
        let stream = self.connector().connect(&call).await?;
        self.connector()
            .exchange::<()>(&stream, call, |_| ControlFlow::Break(()))
            .await
            .map_err(build_unavailable_error)??;
        Ok(Attachment(stream))
    }

    /// Stores choices for whoever opens the task next, if it is stored and has ended.
    pub async fn save_choices(&self, id: &str, choices: Choices) -> Result<()> {
        self.call(Call::Editor(EditorCall::Choose { id: id.into(), choices })).await
    }

    /// Queues the next attempt of an attached task.
    pub async fn submit_turn(&self, thread: Thread, choices: Choices, content: Vec<Content>) -> Result<Report> {
        self.call(Call::Editor(EditorCall::Turn { thread, choices, content })).await
    }

    /// Relays between `pipe` and the service, which first sends `up`. Returns when the pipe's other end is dropped or
    /// the service stops.
    pub async fn connect_pipe(&self, pipe: Pipe) -> Result<()> {
        let stream = self.connector().connect(&Call::Pipe).await?;
        let mut codec = IpcCodec::new(&stream);
        codec.send_json(&Request { sender: self.info.clone(), call: Call::Pipe }).await?;
        match pipe.relay(&mut codec).await.map_err(build_unavailable_error)? {
            Some(result) => serde_json::from_slice(&result).map_err(io::Error::from)?,
            None => Ok(()),
        }
    }

    /// The checks that the agent's adapter makes of its setup.
    pub(crate) async fn diagnose_adapter(&self, agent: &str) -> Result<Vec<Diagnosis>> {
        self.call(Call::Diagnose { agent: agent.into() }).await
    }

    pub(crate) async fn find_damaged_snapshots(&self) -> Result<Vec<PathBuf>> {
        self.call(Call::FindDamagedSnapshots).await
    }

    async fn call<T: DeserializeOwned>(&self, call: Call) -> Result<T> {
        self.connector().call(call).await
    }

    fn connector(&self) -> Connector<'_> {
        Connector { home: &self.home, client: &self.info, may_start_in_sandbox: false }
    }
}
