//! The requests and responses. [`crate::Client`] documents each call.

use std::path::PathBuf;
use std::time::Duration;

use reeve_config::Environment;
use reeve_model::session::Model;
use reeve_model::{Action, Answer, Caller, Confinement, Report, Revision, Spec, Timestamp};
use serde::{Deserialize, Serialize};

use crate::EditorCall;
use crate::observation::WriteLock;

/// The service sends it first, so that a client knows that it will be served before it sends anything.
#[derive(Serialize, Deserialize)]
pub struct ServerHello {
    pub version: String,
}

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub sender: ClientInfo,
    pub call: Call,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ClientInfo {
    pub caller: Caller,
    pub environment: Environment,
}

/// A client also sends some of these to a service of an older version, so their names and fields never change.
#[derive(Clone, Serialize, Deserialize)]
pub enum Call {
    Submit { id: Option<String>, spec: Box<Spec>, unattended: bool },
    Continue { id: String, text: String, timeout: Option<Duration>, unattended: bool },
    Revise { id: String, revision: Revision },
    Notice { id: String, kind: String, message: String },
    Reply { id: String, request: String, answer: Answer },
    Cancel { id: String, force: bool },
    Wait { ids: Vec<String>, timeout: Option<Duration> },
    Show { id: String, attempt: Option<u32> },
    List { limit: u32 },
    Updates,
    Events { id: String, attempts: (u32, u32), follow: bool },
    LogPage { id: String, after: i64, wait: bool },
    Patch { id: String, attempt: Option<u32>, paths: Vec<String>, with_binary: bool },
    Revert { id: String, paths: Vec<String> },
    UndoRevert { id: String },
    Apply { id: String, options: ApplyOptions },
    Discard { id: String },
    Prune { older_than: Duration },
    Models { agent: Option<String>, refresh: bool },
    Diagnose { agent: String },
    FindDamagedSnapshots,
    Explain { spec: Box<Spec>, action: Option<Action> },
    Pipe,
    Editor(EditorCall),
    Status,
    Stop,
    Retire,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ApplyOptions {
    /// Paths or globs whose ignored changes are applied too.
    pub include: Vec<String>,
    /// Also apply the work of an attempt that did not complete.
    pub force: bool,
}

impl Call {
    /// The service abandons such a call when its client disconnects. Any other call runs to its end.
    pub fn is_read_only(&self) -> bool {
        self.is_idempotent() && !matches!(self, Self::Apply { .. }) || matches!(self, Self::Updates)
    }

    /// A repetition changes nothing more, and first streams the same bytes.
    pub(crate) fn is_idempotent(&self) -> bool {
        matches!(
            self,
            Self::Wait { .. }
                | Self::Show { .. }
                | Self::List { .. }
                | Self::Events { .. }
                | Self::LogPage { .. }
                | Self::Patch { .. }
                | Self::Apply { .. }
        )
    }

    /// An older service's tasks may need these calls in order to end.
    pub(crate) fn is_served_by_older_version(&self) -> bool {
        self.is_read_only() || matches!(self, Self::Reply { .. } | Self::Cancel { .. } | Self::Pipe | Self::Status)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Continued {
    pub delivery: Delivery,
    #[serde(flatten)]
    pub task: Report,
}

/// How a further instruction reaches the worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    NewAttempt,
    /// It joined the running turn.
    Steered,
    /// It will be the next turn.
    Queued,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ServiceStatus {
    pub pid: u32,
    pub version: String,
    /// A newer client has connected, so it exits when its tasks have ended.
    pub retiring: bool,
    pub running_tasks: usize,
    pub queued_tasks: usize,
    pub confinement: Confinement,
    /// Why there is none.
    pub confinement_problem: Option<String>,
    /// It looks for git on the `PATH` of whoever started it.
    pub finds_git: bool,
    pub log: PathBuf,
    /// Where clients can watch an attached agent, or else why they cannot. Neither until one has attached.
    pub watching: Option<String>,
    pub watching_problem: Option<String>,
    pub lock: Option<WriteLock>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Catalogue {
    pub models: Vec<Model>,
    pub listed_at: Timestamp,
    /// The agent was not asked again.
    pub cached: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Pruned {
    pub tasks: usize,
    /// Snapshots can be deleted only while no task runs.
    pub snapshots_swept: bool,
}
