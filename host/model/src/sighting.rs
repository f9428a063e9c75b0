//! What an agent does that Reeve watches but does not run. The WIT documents each field.

use std::path::PathBuf;

use crate::Action;

#[derive(Clone, Debug, PartialEq)]
pub struct Sighting {
    pub session: WatchedSession,
    pub activity: Activity,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WatchedSession {
    pub id: String,
    pub directory: Option<PathBuf>,
    pub subordinate: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Activity {
    Opened,
    Closed,
    Working,
    Idle,
    Text(String),
    Thought(String),
    Said(String),
    Proposed(Call),
    Finished { call: Call, error: Option<String>, written: Option<WrittenFile> },
    Heard(String),
    Missed(String),
    TurnEnded { failure: Option<String> },
    Problem(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub name: String,
    pub hint: String,
    pub actions: Vec<Action>,
    pub read_only: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WrittenFile {
    pub path: String,
    pub whole: bool,
}
