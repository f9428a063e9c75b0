//! An attempt that these tools started: Reeve's record of it, and what its caller asked for.

use reeve_model::{Report, Timestamp};
use serde::{Deserialize, Serialize};

use super::error::{Error, Result};
use super::types::{Choice, Feedback, Request};

pub struct Job {
    pub task: Report,
    pub memo: Memo,
}

#[derive(Serialize, Deserialize)]
pub struct Memo {
    pub request: Request,
    /// With the time at which it came. None in the first attempt.
    pub feedback: Option<(Feedback, Timestamp)>,
    pub execution_mode: String,
    pub model: Option<Choice>,
}

impl Job {
    pub fn new(mut task: Report) -> Result<Self> {
        match task.metadata.take().and_then(|memo| serde_json::from_value(memo).ok()) {
            Some(memo) => Ok(Self { task, memo }),
            None => Err(Error::TaskNotFound.with_message(format!("task {} was not started with zcode_task", task.id))),
        }
    }

    pub fn session_id(&self) -> Option<&str> {
        self.task.session.as_ref().map(|session| session.id.as_str())
    }

    pub fn model_source(&self) -> &'static str {
        match (&self.memo.request.model, &self.memo.model) {
            (Some(_), _) => "task",
            (None, Some(_)) => "user_default",
            (None, None) => "zcode_default",
        }
    }
}
