//! One session: its choices, its history, and its turns.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex};

use agent_client_protocol::v1::schema as acp;
use reeve_api::{Attachment, Choices};
use reeve_model::session::McpServer;
use reeve_model::{Code, Content, Event, Report, Status};
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};
use tokio_util::sync::CancellationToken;

use super::channel::Channel;
use super::choices::{self, Menu};
use super::dialog;
use super::error::{Result, convert_failure};
use super::relay::Relay;
use crate::view;

pub struct Session {
    channel: Arc<Channel>,
    menu: Mutex<Menu>,
    servers: Vec<McpServer>,
    /// Made by the first turn. Each turn holds the lock, so prompts wait for one another.
    attachment: tokio::sync::Mutex<Option<Attachment>>,
    /// Shared by the prompts that have come since the last cancellation.
    cancellation: Mutex<CancellationToken>,
}

impl Session {
    pub fn new(channel: Channel, menu: Menu, servers: Vec<McpServer>) -> Self {
        let (menu, attachment, cancellation) = (Mutex::new(menu), Default::default(), Mutex::default());
        Self { channel: Arc::new(channel), menu, servers, attachment, cancellation }
    }

    pub fn id(&self) -> acp::SessionId {
        self.channel.id()
    }

    pub fn offer(&self) -> (acp::SessionModeState, Vec<acp::SessionConfigOption>) {
        let menu = self.menu.lock().unwrap();
        (menu.modes(), menu.options())
    }

    /// The mode is offered in two forms, and an editor may show either.
    pub fn choose(&self, option: &str, value: &str) -> Result<()> {
        self.menu.lock().unwrap().choose(option, value)?;
        if option == choices::MODE {
            let (modes, options) = self.offer();
            self.channel
                .send(acp::SessionUpdate::CurrentModeUpdate(acp::CurrentModeUpdate::new(modes.current_mode_id)));
            self.channel.send(acp::SessionUpdate::ConfigOptionUpdate(acp::ConfigOptionUpdate::new(options)));
        }
        Ok(())
    }

    fn choices(&self) -> Choices {
        self.menu.lock().unwrap().chosen.clone()
    }

    pub async fn store_choices(&self) -> Result<()> {
        self.channel.client.save_choices(&self.channel.thread.id, self.choices()).await.map_err(convert_failure)
    }

    fn relay(&self) -> Relay<impl FnMut(acp::SessionUpdate) + use<'_>> {
        Relay::new(self.channel.root().into(), self.channel.editor_capabilities.notices, |update| {
            self.channel.send(update)
        })
    }

    pub async fn replay(&self, prompts: &[String]) -> Result<()> {
        let (mut relay, mut position) = (self.relay(), 0);
        loop {
            let page = self
                .channel
                .client
                .read_event_page(&self.channel.thread.id, position, false)
                .await
                .map_err(convert_failure)?;
            if page.lines.is_empty() {
                return Ok(());
            }
            self.channel.backlog.room().await;
            view::events(page.lines.as_bytes()).for_each(|event| relay.replay(event, prompts));
            position = page.position;
        }
    }

    pub fn cancel(&self) {
        std::mem::take(&mut *self.cancellation.lock().unwrap()).cancel();
    }

    /// Cancels at once. The rest is a wait for the turn's last update, so that none comes after whatever follows.
    pub fn close(self: Arc<Self>) -> impl Future<Output = ()> {
        self.cancel();
        async move { drop(self.attachment.lock().await) }
    }

    pub fn prompt(self: Arc<Self>, content: Vec<Content>) -> impl Future<Output = Result<acp::PromptResponse>> {
        let cancellation = self.cancellation.lock().unwrap().clone();
        async move {
            let reason = match self.turn(content, &cancellation).await {
                // The protocol wants this answer, however the turn came to its end.
                _ if cancellation.is_cancelled() => acp::StopReason::Cancelled,
                Ok(reason) => reason,
                Err(failure) if failure.code == Code::Refusal => acp::StopReason::Refusal,
                Err(failure) if failure.code == Code::TokenLimit => acp::StopReason::MaxTokens,
                Err(failure) => return Err(convert_failure(failure)),
            };
            Ok(acp::PromptResponse::new(reason))
        }
    }

    async fn turn(
        &self,
        content: Vec<Content>,
        cancellation: &CancellationToken,
    ) -> reeve_api::Result<acp::StopReason> {
        let mut attachment = self.attachment.lock().await;
        if cancellation.is_cancelled() {
            return Ok(acp::StopReason::Cancelled);
        }
        match &*attachment {
            Some(attachment) if !attachment.is_lost().await => {}
            _ => *attachment = Some(self.channel.client.attach(&self.channel.thread.id, self.servers.clone()).await?),
        }
        let choices = self.choices();
        let queued = self.channel.client.submit_turn(self.channel.thread.clone(), choices.clone(), content).await?;
        let task = self.follow(&queued, cancellation).await?;
        if self.choices() != choices {
            self.channel.client.save_choices(&task.id, self.choices()).await?;
        }
        let reason =
            if task.status == Status::Completed { acp::StopReason::EndTurn } else { acp::StopReason::Cancelled };
        task.error.map_or(Ok(reason), Err)
    }

    /// Relays a turn's events and puts its requests to the user, until it has ended.
    async fn follow(&self, queued: &Report, cancellation: &CancellationToken) -> reeve_api::Result<Report> {
        let (sender, mut chunks) = mpsc::unbounded_channel();
        // Once the log is read there is nothing to cancel, though the editor may be behind: a later attempt is not ours.
        let reading = async {
            let keep = move |chunk: &[u8]| drop(sender.send(chunk.to_vec()));
            let mut following = pin!(self.channel.client.follow(&queued.id, queued.attempt, keep));
            tokio::select! {
                task = &mut following => task,
                () = cancellation.cancelled() => tokio::join!(following, self.channel.client.cancel(&queued.id, false)).0,
            }
        };
        let relaying = async {
            let (mut relay, mut dialogs, mut open) = (self.relay(), JoinSet::new(), HashMap::new());
            while let Some(chunk) = chunks.recv().await {
                self.channel.backlog.room().await;
                for event in view::events(&chunk) {
                    relay.take(&event);
                    match event {
                        Event::Request(pending) => {
                            let (request, call) = (pending.id.clone(), relay.call_of(&pending.id));
                            open.insert(
                                request.clone(),
                                dialogs.spawn(dialog::ask_user(self.channel.clone(), request, call)),
                            );
                        }
                        // If it was answered elsewhere, dropping our request tells the editor to close its dialog.
                        Event::Settled { request, .. } => open.remove(&request).iter().for_each(AbortHandle::abort),
                        _ => {}
                    }
                }
            }
            dialogs.shutdown().await;
            relay
        };
        let (task, mut relay) = tokio::join!(reading, relaying);
        let task = task?;
        task.reply.iter().for_each(|reply| relay.reply(reply));
        Ok(task)
    }
}
