//! The command that starts a worker or a check.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use reeve_config::{AgentProfile, Environment};
use reeve_model::{Code, Failure};
use reeve_sandbox::Sandbox;

/// Stands for Reeve's own binary in a profile's command.
const EXECUTABLE_PLACEHOLDER: &str = "{{reeve}}";

/// Nothing is inherited from the service.
#[derive(Clone)]
pub struct Launch {
    /// The program and its arguments.
    pub command: Vec<String>,
    pub directory: PathBuf,
    pub environment: BTreeMap<String, String>,
    pub sandbox: Option<Sandbox>,
}

/// Why an agent cannot start.
pub struct MissingProgram {
    agent: String,
    /// Includes what to do about it.
    pub cause: String,
    variable: Option<String>,
}

impl From<MissingProgram> for Failure {
    fn from(MissingProgram { agent, cause, variable }: MissingProgram) -> Self {
        let failure = Code::NotInstalled.with_message(format!("the agent `{agent}` cannot start: {cause}"));
        Self { missing_variable: variable, ..failure }
    }
}

impl Launch {
    /// `passed_variables` are the client's variables to pass besides the allow-list.
    pub fn for_profile(
        profile: &AgentProfile,
        passed_variables: &[String],
        client: &Environment,
        directory: &Path,
        executable: &Path,
    ) -> Self {
        let expand_word = |word: &String| match word.as_str() {
            EXECUTABLE_PLACEHOLDER => executable.to_string_lossy().into(),
            _ if word.starts_with("~/") => {
                client.expand_path(word).map_or(word.clone(), |path| path.to_string_lossy().into())
            }
            _ => word.clone(),
        };
        Self {
            command: profile.command.iter().chain(&profile.args).map(expand_word).collect(),
            directory: directory.into(),
            environment: client.filter_for_worker(passed_variables).into_iter().chain(profile.env.clone()).collect(),
            sandbox: None,
        }
    }

    /// Finds the program as a shell in the launch's own environment would, `PATHEXT` included.
    pub fn find_program(&self) -> io::Result<PathBuf> {
        let name = self.command.first().map_or_default(String::as_str);
        let path = self.environment.iter().find(|(name, _)| name.eq_ignore_ascii_case("PATH"));
        which::which_in(name, path.map(|(_, value)| value), &self.directory).map_err(|_| {
            let location = if Path::new(name).components().count() > 1 { "" } else { " on PATH" };
            io::Error::new(io::ErrorKind::NotFound, format!("no program `{name}` was found{location}"))
        })
    }

    /// As [`Self::find_program`], for the launch of a resolved `profile`. A remote agent has no program.
    pub fn find_agent_program(&self, agent: &str, profile: &AgentProfile) -> Result<Option<PathBuf>, MissingProgram> {
        if profile.url.is_some() {
            return Ok(None);
        }
        if let Some((search, cause)) = profile.find_failed_search() {
            let variable = Some(search.variable.clone());
            return Err(MissingProgram { agent: agent.into(), cause: cause.into(), variable });
        }
        self.find_program().map(Some).map_err(|error| {
            let advice = match &profile.install {
                Some(command) => format!("install it with `{command}`, or set"),
                None => "install it, or correct".into(),
            };
            let cause = format!("{error}; {advice} `command` under [agents.{agent}]");
            MissingProgram { agent: agent.into(), cause, variable: None }
        })
    }
}
