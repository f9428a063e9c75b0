//! Agents that Reeve observes but does not run, and the clients that watch and steer them.
//!
//! The front end for those clients runs inside the service's process. It implements [`ObservationFrontEnd`], and calls
//! the service through [`ObservationApi`]. docs/watching.md describes the feature.

use std::collections::{BTreeSet, VecDeque};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use reeve_model::sighting::{Sighting, WatchedSession};
use reeve_model::{Result, Timestamp};
use serde::{Deserialize, Serialize};

pub trait ObservationApi: Send + Sync {
    fn get_overview(&self) -> Overview;

    /// Replaces the intent, which every agent's model is shown from its next step on.
    fn set_intent(&self, text: String, by: String) -> Result<Intent>;

    /// Acquires or renews the lock. It is a conflict if another owner holds it, or if a task runs in its directories.
    fn acquire_lock(&self, request: LockRequest) -> Result<WriteLock>;

    fn release_lock(&self, owner: &str) -> Result<()>;

    fn get_lock_status(&self) -> LockStatus;

    /// Adds an alert to a running turn, or else starts a turn with it.
    fn send_alert(&self, alert: Alert, session: Option<String>) -> Result<QueuedAlert>;

    /// Starts a turn for the review. The agent's last message in that turn is the result.
    ///
    /// `on_accepted` is called once the request is certain to be queued, and before any agent can answer it.
    fn request_review(
        &self,
        review: Review,
        session: Option<String>,
        on_accepted: &dyn Fn() -> Result<()>,
    ) -> Result<()>;
}

pub trait ObservationFrontEnd: Send + Sync {
    fn get_observed_agent(&self) -> ObservedAgent;

    /// An agent has connected with `settings`. Returns the address for clients, or why there is none.
    fn open(
        &self,
        api: Arc<dyn ObservationApi>,
        settings: serde_json::Value,
        user_home: Option<PathBuf>,
    ) -> Result<String, String>;

    /// Called in the order of events. It must neither block nor call the API.
    fn handle_event(&self, event: ObservationEvent);
}

#[derive(Clone, Copy)]
pub struct ObservedAgent {
    /// As rules and the lock's owner name it.
    pub agent: &'static str,
    /// The component that parses its events.
    pub observer: &'static str,
}

pub enum ObservationEvent<'a> {
    /// `working` and `calls` are those of [`Overview`] after this sighting.
    Seen {
        sighting: &'a Sighting,
        working: bool,
        calls: u64,
        problems: &'a VecDeque<Problem>,
    },
    Intent(&'a Intent),
    Lock(Option<&'a WriteLock>),
    Alerted {
        alert: &'a Alert,
        session: &'a str,
    },
    Reviewed {
        review: &'a Review,
        session: &'a str,
        result: &'a str,
        failure: Option<&'a str>,
    },
}

pub struct Overview {
    /// Whether any session is working.
    pub working: bool,
    /// How many tool calls have finished.
    pub calls: u64,
    /// The name and the hint of the last one.
    pub last_call: Option<(String, String)>,
    /// Newest first.
    pub problems: Vec<Problem>,
    pub intent: Option<Intent>,
    pub lock: Option<WriteLock>,
    pub undelivered_alerts: usize,
    pub sessions: Vec<ObservedSession>,
}

#[derive(Clone, Debug)]
pub struct ObservedSession {
    pub info: WatchedSession,
    pub working: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Intent {
    pub text: String,
    pub by: String,
    pub at: Timestamp,
}

#[derive(Clone, Debug)]
pub struct Problem {
    pub session: String,
    pub message: String,
    pub at: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Alert {
    pub id: String,
    pub message: String,
    pub severity: String,
    pub at: Timestamp,
}

pub struct QueuedAlert {
    /// The earlier alert, if an equal one was still undelivered.
    pub alert: Alert,
    /// How many alerts no model has seen yet, including this one.
    pub undelivered: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Review {
    pub id: String,
    pub title: String,
    pub targets: Option<Vec<String>>,
    pub standards: Option<Vec<String>>,
    pub test_command: Option<String>,
    pub at: Timestamp,
}

pub struct LockRequest {
    pub owner: String,
    pub lifetime: Duration,
    pub directory: Option<PathBuf>,
    pub refused_tools: Vec<String>,
}

pub enum LockStatus {
    Free,
    Held(WriteLock),
    Expired(WriteLock),
}

/// One client's exclusive right to write. Users know it as the floor lock.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WriteLock {
    pub owner: String,
    pub at: Timestamp,
    pub expires_at: Timestamp,
    pub directories: BTreeSet<PathBuf>,
    /// No directory was named, so it applies to every observed session, and covers the directory of each.
    pub everywhere: bool,
    /// Refused even if they only read.
    pub refused_tools: Vec<String>,
}

impl WriteLock {
    /// Whether an observed agent may not write `path`.
    pub fn covers(&self, path: &Path) -> bool {
        self.everywhere || self.blocks_tasks_in(path)
    }

    pub fn blocks_tasks_in(&self, directory: &Path) -> bool {
        self.directories.iter().any(|locked| reeve_model::overlap(locked, directory))
    }

    pub fn describe_for_agent(&self) -> String {
        format!(
            "{self}, and only what is known to be read-only is allowed. Read, or wait; do not work around the lock."
        )
    }

    pub fn describe_for_user(&self) -> String {
        format!("{self}; tasks, applies and reverts in its directories have to wait")
    }
}

impl fmt::Display for WriteLock {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?} holds the floor lock", self.owner)?;
        if let Some(directory) = self.directories.first().filter(|_| !self.everywhere) {
            write!(f, " on {}", directory.display())?;
        }
        let expiry = humantime::format_rfc3339_seconds(reeve_model::system_time(self.expires_at));
        write!(f, " until {expiry} at the latest")
    }
}
