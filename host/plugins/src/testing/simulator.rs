//! Simulates the host for an adapter, with no worker and in simulated time, and checks the WIT's calling order.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use reeve_model::session::{Capabilities, Input, Output};
use reeve_wasm::{Adapter, Component, Grant};

/// As long as the host waits for a cancelled turn to end.
const SILENCE_DURATION: Duration = Duration::from_secs(2);
const MAX_TIMERS_IN_SILENCE: usize = 100;

/// Makes instances of the adapter under test.
pub struct AdapterFactory<'a> {
    component: &'a Component,
    /// What the adapter sees as its whole file system.
    files: PathBuf,
}

impl<'a> AdapterFactory<'a> {
    pub fn new(component: &'a Component, recording: &Path) -> Self {
        Self { component, files: recording.with_extension("files") }
    }

    pub async fn create_adapter(&self) -> Result<Adapter, String> {
        let grant = self.files.is_dir().then(|| Grant { directory: self.files.clone(), seen_as: "/".into() });
        Adapter::granted(self.component, grant.as_slice()).await.map_err(|error| error.to_string())
    }

    pub async fn create_simulator(&self) -> Result<HostSimulator, String> {
        Ok(HostSimulator {
            adapter: self.create_adapter().await?,
            state: ProtocolState::default(),
            outputs: Vec::new(),
        })
    }
}

/// What the host awaits from the adapter.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Phase {
    #[default]
    New,
    Opening,
    Listing,
    Idle,
    Turn,
    Over,
}

/// What the host knows of a session.
#[derive(Default)]
pub struct ProtocolState {
    pub phase: Phase,
    pub has_worker: bool,
    /// It has cancelled the turn or closed the session.
    pub is_stopping: bool,
    asked_to_resume: bool,
    pending_steer_count: usize,
    requests: BTreeSet<u32>,
    open_requests: BTreeSet<u32>,
    now: Duration,
    timers: BTreeMap<u32, Duration>,
}

pub struct HostSimulator {
    adapter: Adapter,
    pub state: ProtocolState,
    /// All so far.
    pub outputs: Vec<Output>,
}

impl HostSimulator {
    pub fn capabilities(&self) -> Capabilities {
        self.adapter.capabilities
    }

    /// Makes one call, with those of the inputs that the host could give now. The error says what the adapter did wrong.
    pub async fn send_inputs(&mut self, inputs: &[Input]) -> Result<&[Output], String> {
        let inputs: Vec<_> = inputs.iter().filter(|input| self.state.accept_input(input)).cloned().collect();
        let before = self.outputs.len();
        if !inputs.is_empty() {
            let has_frame = inputs.iter().any(|input| matches!(input, Input::Frame(_) | Input::Oversized(_)));
            let outputs = self.adapter.handle(inputs).await.map_err(|error| format!("it {}", error.problem))?;
            outputs.iter().try_for_each(|output| self.state.accept_output(output, has_frame))?;
            self.outputs.extend(outputs);
        }
        Ok(&self.outputs[before..])
    }

    /// Fires the timers that are due while the worker sends nothing.
    pub async fn advance_time(&mut self) -> Result<(), String> {
        let end = self.state.now + SILENCE_DURATION;
        for _ in 0..MAX_TIMERS_IN_SILENCE {
            let next = self.state.timers.iter().map(|(&id, &due)| (due, id)).min();
            let Some((_, id)) = next.filter(|&(due, _)| due <= end) else { break };
            self.send_inputs(&[Input::Timer(id)]).await?;
        }
        Ok(())
    }
}

impl ProtocolState {
    pub fn awaits_result(&self) -> bool {
        matches!(self.phase, Phase::Opening | Phase::Listing | Phase::Turn)
    }

    /// Whether the real host could give this input now. If so, it counts as given.
    fn accept_input(&mut self, input: &Input) -> bool {
        match (input, self.phase) {
            (Input::Start(setup), Phase::New) => {
                (self.phase, self.asked_to_resume) = (Phase::Opening, setup.resume.is_some());
            }
            (Input::ListModels(_), Phase::New) => self.phase = Phase::Listing,
            (Input::Prompt(_), Phase::Idle) if !self.is_stopping => self.phase = Phase::Turn,
            (Input::Steer(_), Phase::Turn) if !self.is_stopping => self.pending_steer_count += 1,
            (Input::Cancel, Phase::Turn) if !self.is_stopping => self.stop(),
            (Input::Close, Phase::Idle | Phase::Over) => self.stop(),
            (Input::Answer { request, .. }, _) => return self.open_requests.remove(request),
            (Input::Timer(id), _) => {
                let Some(due) = self.timers.remove(id) else { return false };
                self.now = self.now.max(due);
            }
            (Input::Frame(_) | Input::Oversized(_) | Input::Stderr(_), _) => return self.has_worker,
            (Input::Exited(_), _) => return std::mem::take(&mut self.has_worker),
            _ => return false,
        }
        true
    }

    fn stop(&mut self) {
        self.is_stopping = true;
        self.open_requests.clear();
    }

    fn accept_output(&mut self, output: &Output, after_a_frame: bool) -> Result<(), &'static str> {
        match (output, self.phase) {
            (Output::Launch(_), _) if self.has_worker => return Err("it launched a second worker beside the first"),
            (Output::Launch(_), _) if self.is_stopping => return Err("it launched a worker after `cancel` or `close`"),
            (Output::Launch(_), _) => self.has_worker = true,
            (Output::Ready { resumed: true }, _) if !self.asked_to_resume => {
                return Err("it said that it had resumed a session, when none was named");
            }
            (Output::Ready { .. }, Phase::Opening) => self.phase = Phase::Idle,
            (Output::Ready { .. }, _) => return Err("it gave `ready` when no `start` awaited it"),
            (Output::Models(_), Phase::Listing) => self.phase = Phase::Over,
            (Output::Models(_), _) => return Err("it gave `models` when no `list-models` awaited them"),
            (Output::TurnCompleted { .. } | Output::TurnCancelled, Phase::Turn) => {
                self.phase = Phase::Idle;
                self.open_requests.clear();
            }
            (Output::TurnCompleted { .. } | Output::TurnCancelled, _) => {
                return Err("it ended a turn when none was running");
            }
            // A worker can break its protocol at any time.
            (Output::Failed(_), _) if self.awaits_result() || after_a_frame => self.phase = Phase::Over,
            (Output::Failed(_), _) => return Err("it failed after it had already given an ending"),
            (Output::Permission { request, .. } | Output::Questions { request, .. }, _) => {
                if !self.requests.insert(*request) {
                    return Err("it gave two requests the same id");
                }
                self.open_requests.insert(*request);
            }
            (Output::Withdraw(request), _) => drop(self.open_requests.remove(request)),
            (Output::Steered(_), _) => {
                self.pending_steer_count =
                    self.pending_steer_count.checked_sub(1).ok_or("it gave `steered` when no `steer` awaited it")?;
            }
            (Output::SetTimer { id, after }, _) => drop(self.timers.insert(*id, self.now + *after)),
            _ => {}
        }
        Ok(())
    }
}
