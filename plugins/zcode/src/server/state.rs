//! The state of the app-server route, which the message handlers share.

use std::collections::BTreeSet;

use reeve_sdk::adapter::{Outbox, Setup};
use reeve_sdk::noise::Noise;
use reeve_sdk::rpc::{Dialect, Peer};
use serde_json::{Value, json};

use super::catalogue::{Catalogue, Selection};
use super::requests::Requests;
use crate::events::Events;
use crate::providers::Providers;

pub struct Server {
    pub peer: Peer<Call>,
    pub providers: Providers,
    pub events: Events,
    pub requests: Requests,
    pub noise: Noise,
    pub opening: Option<Opening>,
    pub turn: Option<Turn>,
    /// The runtime is not done with the last prompt, which lasts a little longer than its turn.
    pub is_busy: bool,
    /// A model could not be called for want of a key, which then explains any failure.
    pub lacked_key: bool,
    /// The time at the start, counted up to make ids.
    pub clock: u64,
}

impl Server {
    pub fn new(setup: Setup, providers: Providers, lists_models: bool) -> Self {
        Self {
            peer: Peer::new(Dialect::Bare),
            providers,
            events: Events::default(),
            requests: Requests::default(),
            noise: Noise::default(),
            turn: None,
            is_busy: false,
            lacked_key: false,
            clock: setup.now,
            opening: Some(Opening::new(setup, lists_models)),
        }
    }

    pub fn is_awaited(&self) -> bool {
        self.opening.is_some() || self.turn.is_some()
    }

    /// Sends a request about the session.
    pub fn call(&mut self, call: Call, method: &str, mut params: Value, out: &mut Outbox) {
        params["sessionId"] = json!(self.events.session);
        self.peer.call(out, call, method, params);
    }

    /// In the form of a version 7 UUID, which commands need.
    pub fn generate_id(&mut self) -> String {
        self.clock += 1;
        format!("{:08x}-{:04x}-7000-8000-000000000000", self.clock >> 16, self.clock & 0xffff)
    }
}

/// The purpose of a request that the adapter sent.
pub enum Call {
    Open(Step),
    Send,
    ReadFailure,
    Stop,
}

pub enum Step {
    SyncAccounts,
    Create,
    Resume,
    SetModel(Selection),
    SetMode,
    Subscribe,
    CloseDraft,
}

pub struct Opening {
    pub setup: Setup,
    pub lists_models: bool,
    /// Never the runtime's default, which may be one in which it does not ask.
    pub mode: String,
    pub catalogue: Catalogue,
    pub current: Option<Selection>,
    /// The number of the last event that belongs to the past.
    pub event_seq: u64,
}

impl Opening {
    pub fn new(setup: Setup, lists_models: bool) -> Self {
        let mode = setup.mode.clone().unwrap_or("build".into());
        Self { setup, lists_models, mode, catalogue: Catalogue::default(), current: None, event_seq: 0 }
    }
}

#[derive(Default)]
pub struct Turn {
    pub is_cancelled: bool,
    pub input: String,
    pub content: String,
    pub sends: u32,
    pub prompt: Prompt,
    /// The one of ZCode's turns that is running, and whether the runtime started it by itself.
    pub running: Option<bool>,
    pub background: BTreeSet<String>,
    /// Background tasks that have finished, less the turns that they have started.
    pub follow_ups: u32,
    /// The runtime has said so, and is being asked why.
    pub follow_up_failed: bool,
    pub reply: Option<String>,
}

#[derive(Default, PartialEq)]
pub enum Prompt {
    #[default]
    Unsent,
    Sent,
    Accepted,
    Answered,
}

impl Turn {
    pub fn is_idle(&self) -> bool {
        self.prompt == Prompt::Answered
            && self.running.is_none()
            && self.background.is_empty()
            && !self.follow_up_failed
    }

    pub fn accept(&mut self) {
        if self.prompt == Prompt::Sent {
            self.prompt = Prompt::Accepted;
        }
    }
}
