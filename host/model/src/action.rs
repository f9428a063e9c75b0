//! What workers do: as their agents describe it, and as policies see it. The WIT documents each field.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Action {
    Read { path: String },
    Write { path: String },
    Delete { path: String },
    Move { source: String, destination: String },
    Command { line: String, directory: Option<String> },
    Fetch { url: String },
    Tool { name: String, input: String },
    Plan { text: String, progress: bool },
    Unknown { description: String },
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Read { path } => write!(f, "read {path}"),
            Self::Write { path } => write!(f, "write {path}"),
            Self::Delete { path } => write!(f, "delete {path}"),
            Self::Move { source, destination } => write!(f, "move {source} to {destination}"),
            Self::Command { line, .. } => write!(f, "run {line}"),
            Self::Fetch { url } => write!(f, "fetch {url}"),
            Self::Tool { name, input } => write!(f, "use {name} {input}"),
            Self::Plan { text, .. } => write!(f, "follow the plan: {text}"),
            Self::Unknown { description } => write!(f, "unidentified action: {description}"),
        }
    }
}

/// One thing that an action does, normalised. An action is allowed only if all its parts are.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Part {
    Read(ResolvedPath),
    Write(ResolvedPath),
    Delete(ResolvedPath),
    Command(SimpleCommand),
    Fetch { url: String, host: Option<String> },
    Tool { name: String, input: String },
    Plan { text: String, progress: bool },
    Unknown { description: String },
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Read(path) => write!(f, "read {}", path.short()),
            Self::Write(path) => write!(f, "write {}", path.short()),
            Self::Delete(path) => write!(f, "delete {}", path.short()),
            Self::Command(command) => write!(f, "run {}", command.text),
            Self::Fetch { url, .. } => write!(f, "fetch {url}"),
            Self::Tool { name, .. } => write!(f, "use {name}"),
            Self::Plan { .. } => write!(f, "follow a plan"),
            Self::Unknown { description } => write!(f, "unidentified action: {description}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ResolvedPath {
    pub absolute: String,
    pub relative: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<String>,
}

impl ResolvedPath {
    /// The spelling to show a user.
    pub fn short(&self) -> &str {
        match self.relative.as_deref() {
            Some("") => ".",
            Some(relative) => relative,
            None => &self.absolute,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SimpleCommand {
    pub text: String,
    pub words: Vec<String>,
    pub opaque: bool,
    pub altered: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fed_by: Vec<String>,
}

impl SimpleCommand {
    /// The words by which a user would allow this command and its like: the program with its subcommand, or else the
    /// whole command. None if its words do not tell what it does.
    pub fn prefix(&self) -> Option<&[String]> {
        let is_subcommand = |word: &String| {
            word.starts_with(|c: char| c.is_ascii_lowercase())
                && word.chars().all(|c| c.is_ascii_lowercase() || c == '-')
        };
        match &self.words[..] {
            _ if self.opaque || self.altered => None,
            [] => None,
            [_, second, ..] if is_subcommand(second) => Some(&self.words[..2]),
            words => Some(words),
        }
    }
}
