//! Requests that wait for somebody's answer.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::Action;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PendingRequest {
    /// Unique in its task.
    pub id: String,
    pub title: String,
    /// The id of the tool call that it is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_call: Option<String>,
    /// What is to be allowed. Empty when there are questions.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<Action>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edits: Vec<Edit>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub questions: Vec<Question>,
    /// Why no policy settled it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The change to the configuration after which this would not be asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
    /// The command prefixes that [`Answer::AllowPrefix`] would allow.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub prefixes: Vec<Vec<String>>,
    /// The organisation asks, so no agent may allow it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_person: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edit {
    pub path: String,
    pub old_text: Option<String>,
    pub new_text: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    pub text: String,
    pub choices: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Allow,
    /// Allow, and with it the request's command prefixes for the rest of the task.
    AllowPrefix,
    /// With a reason for the worker.
    Deny(Option<String>),
    /// One for each question.
    Text(Vec<String>),
}

impl Answer {
    /// Reads what a caller typed: `allow`, `allow-prefix`, `deny` with an optional reason, or answers to questions.
    pub fn from_words(words: Vec<String>) -> Self {
        let Some((first, rest)) = words.split_first() else { return Self::Text(words) };
        match (first.trim().to_lowercase().as_str(), rest) {
            ("allow", []) => Self::Allow,
            ("allow-prefix", []) => Self::AllowPrefix,
            ("deny", []) => Self::Deny(None),
            ("deny", reason) => Self::Deny(Some(reason.join(" "))),
            _ => Self::Text(words),
        }
    }
}

/// What earlier answers allow for the rest of a task.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ApprovalHistory {
    pub allowed_prefixes: Vec<Vec<String>>,
    /// Files that a rule asks about, and that the worker was allowed to change.
    pub allowed_files: BTreeSet<String>,
    /// How many requests have been pending, so that no id is used twice.
    #[serde(rename = "requests")]
    pub request_count: u32,
}

/// Who is calling. An agent can only tighten the rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Caller {
    /// The user, or the user's script, at the command line.
    User,
    Agent,
}

impl PendingRequest {
    /// Why this answer, from this caller, does not settle the request.
    pub fn check_answer(&self, answer: &Answer, caller: Caller) -> Result<(), String> {
        let (id, questions) = (&self.id, self.questions.len());
        match answer {
            Answer::Deny(_) => Ok(()),
            Answer::Text(_) if questions == 0 => Err(format!("request {id} asks for permission: answer allow or deny")),
            Answer::Text(answers) if answers.len() == questions => Ok(()),
            _ if questions > 0 => Err(format!("request {id} needs {questions} answer(s), one for each question")),
            _ if self.needs_person && caller == Caller::Agent => {
                Err(format!("only a person can allow request {id}: ask the user to run `reeve reply`"))
            }
            Answer::AllowPrefix if self.prefixes.is_empty() => {
                Err(format!("request {id} has no command prefix that can be allowed: answer allow or deny"))
            }
            _ => Ok(()),
        }
    }
}
