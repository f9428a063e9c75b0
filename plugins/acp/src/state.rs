//! The adapter's state, which the message handlers share.

use std::collections::VecDeque;

use reeve_sdk::adapter::Setup;
use reeve_sdk::noise::Noise;
use reeve_sdk::rpc::Peer;
use serde_json::Value;

use crate::options::{Choice, Options};
use crate::permissions::Permissions;
use crate::settings::Settings;
use crate::tools::Tools;

#[derive(Default)]
pub struct Acp {
    pub(crate) peer: Peer<Call>,
    pub(crate) settings: Settings,
    /// The agent's answer to `initialize`.
    pub(crate) agent: Value,
    pub(crate) session: String,
    pub(crate) opening: Option<Opening>,
    /// The running turn, or the last one: text can trail its end.
    pub(crate) turn: Option<Turn>,
    pub(crate) tools: Tools,
    pub(crate) permissions: Permissions,
    pub(crate) noise: Noise,
    /// Agents report cost for the whole session.
    pub(crate) cost_so_far: f64,
}

impl Acp {
    pub(crate) fn offers(&self, capability: &str) -> bool {
        self.agent["agentCapabilities"].pointer(capability).is_some_and(|value| value.is_object() || value == true)
    }
}

/// The purpose of a request that the adapter sent.
pub enum Call {
    Initialize,
    Open(Origin),
    Choose(Choice, String),
    Prompt,
    Steer,
    Close,
}

/// How a session is opened.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    New,
    Resumed,
    /// Resumed, with its history replayed.
    Loaded,
}

pub struct Opening {
    pub setup: Setup,
    pub lists_models: bool,
    /// The choices that are yet to be made, in order.
    pub requested: VecDeque<(Choice, String)>,
    pub options: Options,
    pub resumed: bool,
    pub replaying: bool,
}

#[derive(Default)]
pub struct Turn {
    pub cancelled: bool,
    /// The reasons for what was refused since the last prompt.
    pub refusals: Vec<String>,
    /// The worker has said nothing since the last of them.
    pub stopped_at_refusal: bool,
    /// Its last plan was refused, and it needs to hear why however its turn ends.
    pub plan_refused: bool,
    pub resumptions: u32,
    /// The message being written, with its id if it has one. A tool call ends it.
    pub message: Option<Option<String>>,
    /// Once the profile's failure marker has come, text is the error's and not the worker's.
    pub error: Option<String>,
}
