//! Checks a client's installation. It runs in the client, since the service may be what is broken.

use std::path::{Path, PathBuf};
use std::time::Duration;

use reeve_config::{AgentProfile, ConfinementMode, OrganisationConfig, PathSearch, UserConfig};
use reeve_model::session::{Diagnosis, Health};
use reeve_model::text::{count, name};
use reeve_model::{Code, Failure, RemoteLocation, Result, Spec};
use reeve_worker::{Launch, MissingProgram, RemoteAgent};
use serde::Serialize;

use crate::Client;

const TRIAL_TIMEOUT: Duration = Duration::from_secs(10);
const NO_GIT: &str = "no working `git` is on PATH, and every task needs it; install it: https://git-scm.com/downloads";
const NO_GIT_IN_SERVICE: &str = "the service was started with no git on its PATH; run `reeve service stop`";

#[derive(Debug, Serialize)]
pub struct AgentInfo {
    pub name: String,
    pub description: Option<String>,
    pub default: bool,
    pub installed: bool,
    pub program: Option<PathBuf>,
    pub remote: Option<RemoteLocation>,
    /// Why it cannot start, and how to fix that.
    pub problem: Option<String>,
    /// If it is not installed, `problem` without the agent's name.
    #[serde(skip)]
    pub install_problem: Option<String>,
}

impl AgentInfo {
    fn describe_location(&self) -> String {
        let describe_program = || self.program.clone().unwrap_or_default().display().to_string();
        self.remote.as_ref().map_or_else(describe_program, ToString::to_string)
    }
}

pub struct Diagnostics<'a> {
    client: &'a Client,
}

impl<'a> Diagnostics<'a> {
    pub fn new(client: &'a Client) -> Self {
        Self { client }
    }

    /// The configured agents, each with the first problem that keeps this client from starting it.
    pub async fn list_agents(&self) -> Result<Vec<AgentInfo>> {
        let config = UserConfig::load(&self.client.home)?;
        let mut agents = self.find_agents(&config)?;
        for agent in &mut agents {
            let details = self.check_agent_details(&config, agent).await?;
            let first = details.into_iter().find(|diagnosis| diagnosis.health == Health::Problem);
            agent.problem = agent.problem.take().or(first.map(|first| first.detail));
        }
        Ok(agents)
    }

    /// Checks one agent without starting it: each file that its profile searches for, or else its program. If none is
    /// missing, its adapter adds its own checks.
    pub async fn check_agent(&self, agent: &str) -> Result<Vec<Diagnosis>> {
        let profile = self.resolve_profile(agent)?;
        let format_path = |path: PathBuf| path.display().to_string();
        let mut diagnoses = Vec::new();
        if profile.command_uses_search {
            for search in &profile.find {
                let result = run_trial(search).await;
                diagnoses.extend(result.map(|path| diagnose(&search.name, path.map(format_path), Health::Problem)));
            }
        } else if let Some(program) = self.find_program(agent, &profile)?.transpose() {
            let program = program.map(format_path).map_err(|missing| Failure::from(missing).message);
            diagnoses.push(diagnose("program", program, Health::Problem));
        }
        if profile.find_failed_search().is_none() {
            match self.client.diagnose_adapter(agent).await {
                Ok(adapters) => diagnoses.extend(adapters),
                Err(failure) => diagnoses.push(diagnose("adapter", Err(failure.message), Health::Problem)),
            }
        }
        Ok(diagnoses)
    }

    /// The path that an agent's profile finds for `variable`, as a task of this client would have it.
    pub fn find_agent_path(&self, agent: &str, variable: &str) -> Result<PathBuf> {
        let profile = self.resolve_profile(agent)?;
        let path = match profile.find_failed_search() {
            Some((_, cause)) => Err(cause),
            None => profile.env.get(variable).map(PathBuf::from).ok_or("its profile does not find it"),
        };
        path.map_err(|cause| Code::NotInstalled.with_message(format!("`{agent}` has no {variable}: {cause}")))
    }

    /// Checks what every task needs, whatever its agent.
    pub async fn check_installation(&self) -> Vec<Diagnosis> {
        let home = &self.client.home;
        let mut diagnoses = Vec::new();
        let mut add = |subject: &str, result, severity| diagnoses.push(diagnose(subject, result, severity));
        let describe_file =
            |path: &Path| format!("{}{}", path.display(), if path.exists() { "" } else { " (none; not needed)" });

        let status = self.client.start(false).await;
        let git = match (reeve_workspace::get_git_version(), &status) {
            (Err(_), _) => Err(NO_GIT.into()),
            (Ok(_), Ok(status)) if !status.finds_git => Err(NO_GIT_IN_SERVICE.into()),
            (Ok(version), _) => Ok(version),
        };
        add("git", git, Health::Problem);
        let config = UserConfig::load(home)
            .and_then(|config| config.get_profile(&config.default_agent).map(drop).map(|()| config));
        add(
            "configuration",
            config.as_ref().map(|config| describe_file(&config.path)).map_err(ToString::to_string),
            Health::Problem,
        );
        let organisation = OrganisationConfig::load();
        let organisation_file = organisation.as_ref().map(|_| describe_file(&OrganisationConfig::path()));
        add("organisation", organisation_file.map_err(ToString::to_string), Health::Problem);
        let running =
            status.as_ref().map(|status| format!("running as process {}, in {}", status.pid, home.data.display()));
        add("service", running.map_err(ToString::to_string), Health::Problem);
        add("log", Ok(home.log().display().to_string()), Health::Ok);

        let Ok(status) = status else { return diagnoses };
        if let Some(address) = status.watching.map(Ok).or(status.watching_problem.map(Err)) {
            add("watching", address, Health::Warning);
        }
        if let Some(lock) = status.lock {
            add("lock", Err(lock.describe_for_user()), Health::Warning);
        }
        add("snapshots", self.verify_snapshots().await, Health::Warning);

        let Ok(config) = config else { return diagnoses };
        let workspace = std::env::current_dir().unwrap_or_else(|_| std::env::temp_dir());
        let policies = self.client.explain(Spec { workspace, ..Spec::default() }, None).await;
        let policies = policies.map(|_| "all load, and their examples hold".into());
        add("policies", policies.map_err(|failure| failure.message), Health::Problem);

        let mode = config.confinement.tighten(organisation.ok().and_then(|organisation| organisation.confinement));
        let is_off = (mode == ConfinementMode::Off).then(|| "`confinement` is \"off\"".into());
        let confinement = match status.confinement_problem.or(is_off) {
            Some(problem) => Err(format!("none, so `auto` asks before most commands: {problem}")),
            None => Ok(name(&status.confinement)),
        };
        add(
            "confinement",
            confinement,
            if mode == ConfinementMode::Required { Health::Problem } else { Health::Warning },
        );
        diagnoses
    }

    /// Checks the agents that the user has installed, configured or `selected`, and only names the others. The selected
    /// one, or else the default, is also started.
    pub async fn check_agents(&self, selected: Option<&str>) -> Result<Vec<Diagnosis>> {
        // `check_installation` reports a bad configuration.
        let Ok(config) = UserConfig::load(&self.client.home) else { return Ok(Vec::new()) };
        selected.map(|agent| config.get_profile(agent)).transpose()?;
        let is_selected = |agent: &AgentInfo| agent.name == selected.unwrap_or(&config.default_agent);
        let is_relevant =
            |agent: &AgentInfo| agent.installed || is_selected(agent) || config.configured.contains(&agent.name);
        let (relevant, others): (Vec<_>, Vec<_>) = self.find_agents(&config)?.into_iter().partition(is_relevant);

        let mut diagnoses = Vec::new();
        for agent in relevant {
            let subject = format!("agent {}", agent.name);
            // One agent's problem does not keep the others from running.
            let max_severity = if selected == Some(&agent.name) { Health::Problem } else { Health::Warning };
            let details = self.check_agent_details(&config, &agent).await.unwrap_or_default();
            if details.is_empty() {
                let result = match &agent.problem {
                    Some(problem) if agent.default => {
                        Err(format!("{problem}. To use another, set `default_agent` or pass `--agent`"))
                    }
                    Some(problem) => Err(problem.clone()),
                    None if is_selected(&agent) || agent.remote.is_some() => self.open_session(&agent).await,
                    None => Ok(agent.describe_location()),
                };
                diagnoses.push(diagnose(&subject, result, max_severity));
            }
            diagnoses.extend(details.into_iter().map(|detail| Diagnosis {
                subject: format!("{subject}: {}", detail.subject),
                health: detail.health.min(max_severity),
                ..detail
            }));
        }
        if !others.is_empty() {
            let names = others.into_iter().map(|agent| agent.name).collect::<Vec<_>>().join(", ");
            let detail = format!("not installed: {names}; `reeve agents` says how to get them");
            diagnoses.push(diagnose("other agents", Ok(detail), Health::Ok));
        }
        Ok(diagnoses)
    }

    fn find_agents(&self, config: &UserConfig) -> Result<Vec<AgentInfo>> {
        let environment = self.client.environment();
        let describe_agent = |(name, profile): (&String, &AgentProfile)| {
            let program = self.find_program(name, &profile.resolve_paths(environment))?;
            let install_problem = program.as_ref().err().map(|missing| missing.cause.clone());
            let program = program.map_err(Failure::from);
            let remote = RemoteAgent::resolve(name, profile, environment, &config.path);
            Ok(AgentInfo {
                name: name.clone(),
                description: profile.description.clone(),
                default: *name == config.default_agent,
                installed: program.is_ok(),
                problem: program.as_ref().err().or(remote.as_ref().err()).map(ToString::to_string),
                install_problem,
                program: program.ok().flatten(),
                remote: profile.get_remote_location(),
            })
        };
        config.profiles.iter().map(describe_agent).collect()
    }

    /// Empty unless the agent is installed, and has more to check than its program.
    async fn check_agent_details(&self, config: &UserConfig, agent: &AgentInfo) -> Result<Vec<Diagnosis>> {
        let AgentProfile { find, adapter_reads, .. } = config.get_profile(&agent.name)?;
        let has_details = agent.installed && !(find.is_empty() && adapter_reads.is_empty());
        if has_details { self.check_agent(&agent.name).await } else { Ok(Vec::new()) }
    }

    fn resolve_profile(&self, agent: &str) -> Result<AgentProfile> {
        Ok(UserConfig::load(&self.client.home)?.get_profile(agent)?.resolve_paths(self.client.environment()))
    }

    fn find_program(&self, agent: &str, profile: &AgentProfile) -> Result<Result<Option<PathBuf>, MissingProgram>> {
        let (directory, executable) = (std::env::current_dir().unwrap_or_default(), std::env::current_exe()?);
        let launch = Launch::for_profile(profile, &[], self.client.environment(), &directory, &executable);
        Ok(launch.find_agent_program(agent, profile))
    }

    /// Only a session shows that an agent starts and accepts its login, and that a remote one's address, certificate and
    /// `cwd` are correct.
    async fn open_session(&self, agent: &AgentInfo) -> Result<String, String> {
        match self.client.list_models(Some(agent.name.clone()), true).await {
            Ok(_) => Ok(format!("{} (opened a session)", agent.describe_location())),
            // Its adapter opens sessions only for tasks.
            Err(failure) if failure.code == Code::BadRequest && agent.remote.is_none() => Ok(agent.describe_location()),
            Err(failure) => Err(failure.message),
        }
    }

    async fn verify_snapshots(&self) -> Result<String, String> {
        let damaged = self.client.find_damaged_snapshots().await.map_err(|failure| failure.message)?;
        let Some(first) = damaged.first() else { return Ok("intact".into()) };
        Err(format!(
            "{} missing or damaged, such as {}. New tasks store their files again; an earlier task may fail to revert or apply. \
             `reeve prune` rebuilds the indexes of packs, and deletes damaged files that no task needs",
            count(damaged.len(), "file"),
            first.display()
        ))
    }
}

/// The path that a search found, if it also runs with its `trial` arguments. None if the search was skipped.
async fn run_trial(search: &PathSearch) -> Option<Result<PathBuf, String>> {
    let path = match search.found.clone()? {
        Ok(path) if !search.trial.is_empty() => path,
        result => return Some(result),
    };
    let mut command = tokio::process::Command::from(reeve_platform::build_command(&path));
    let output = tokio::time::timeout(TRIAL_TIMEOUT, command.args(&search.trial).kill_on_drop(true).output()).await;
    if matches!(output, Ok(Ok(output)) if output.status.success()) {
        return Some(Ok(path));
    }
    let advice = search.advice.as_deref().unwrap_or("install it again");
    Some(Err(format!("its {}, {}, will not do; {advice}, or set {}", search.name, path.display(), search.variable)))
}

/// `severity` applies if `result` is an error.
fn diagnose(subject: &str, result: Result<String, String>, severity: Health) -> Diagnosis {
    let (health, detail) = result.map_or_else(|problem| (severity, problem), |detail| (Health::Ok, detail));
    Diagnosis { subject: subject.into(), health, detail }
}
