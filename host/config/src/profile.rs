//! How to start one agent. docs/configuration.md documents each key.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::LazyLock;

use reeve_model::RemoteLocation;
use reeve_model::session::Setup;
use serde::{Deserialize, Serialize};

use crate::find::{expand_absolute_path, run_searches};
use crate::{Environment, PathSearch, expand_variables, matches_variable};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentProfile {
    /// The built-in profile that this one extends, if not that of its own name.
    pub like: Option<String>,
    pub description: Option<String>,
    pub adapter: Option<String>,
    pub command: Vec<String>,
    pub args: Vec<String>,
    pub install: Option<String>,
    pub login: Option<String>,
    pub env: BTreeMap<String, String>,
    pub pass_env: Vec<String>,
    pub writable: Vec<String>,
    pub read_only: Vec<String>,
    pub adapter_reads: Vec<String>,
    pub asks: Option<bool>,
    pub own_sandbox: Option<bool>,
    pub mode: Option<String>,
    pub trusted_mode: Option<String>,
    pub model: Option<String>,
    pub reasoning: Option<String>,
    pub options: BTreeMap<String, String>,
    pub settings: toml::Table,
    pub find: Vec<PathSearch>,
    pub variable_files: Vec<String>,
    pub url: Option<String>,
    pub cwd: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub ca_file: Option<String>,
    pub bearer_subprotocol: bool,
    pub clear_text_headers: bool,
    /// After [`Self::resolve_paths`]: its command uses something that `find` searches for.
    #[serde(skip)]
    pub command_uses_search: bool,
}

impl AgentProfile {
    pub(crate) fn list_built_in() -> &'static BTreeMap<String, Self> {
        static PROFILES: LazyLock<BTreeMap<String, AgentProfile>> = LazyLock::new(|| {
            let own: BTreeMap<String, AgentProfile> =
                toml::from_str(include_str!("profiles.toml")).expect("the built-in profiles are valid");
            let base = |profile: &AgentProfile| profile.like.as_ref().map_or_default(|like| own[like].clone());
            own.iter().map(|(name, profile)| (name.clone(), profile.clone().merge_over(base(profile)))).collect()
        });
        &PROFILES
    }

    /// Lists and tables add to the base's; anything else replaces it.
    pub fn merge_over(self, base: Self) -> Self {
        Self {
            like: self.like.or(base.like),
            description: self.description.or(base.description),
            adapter: self.adapter.or(base.adapter),
            command: if self.command.is_empty() { base.command } else { self.command },
            args: [base.args, self.args].concat(),
            install: self.install.or(base.install),
            login: self.login.or(base.login),
            env: base.env.into_iter().chain(self.env).collect(),
            pass_env: [base.pass_env, self.pass_env].concat(),
            writable: [base.writable, self.writable].concat(),
            read_only: [base.read_only, self.read_only].concat(),
            asks: self.asks.or(base.asks),
            adapter_reads: [base.adapter_reads, self.adapter_reads].concat(),
            own_sandbox: self.own_sandbox.or(base.own_sandbox),
            mode: self.mode.or(base.mode),
            trusted_mode: self.trusted_mode.or(base.trusted_mode),
            model: self.model.or(base.model),
            reasoning: self.reasoning.or(base.reasoning),
            options: base.options.into_iter().chain(self.options).collect(),
            settings: base.settings.into_iter().chain(self.settings).collect(),
            find: [base.find, self.find].concat(),
            variable_files: [base.variable_files, self.variable_files].concat(),
            url: self.url.or(base.url),
            cwd: self.cwd.or(base.cwd),
            headers: base.headers.into_iter().chain(self.headers).collect(),
            ca_file: self.ca_file.or(base.ca_file),
            bearer_subprotocol: self.bearer_subprotocol || base.bearer_subprotocol,
            clear_text_headers: self.clear_text_headers || base.clear_text_headers,
            command_uses_search: false,
        }
    }

    /// Merges the user's profile over `base`, and validates it. A remote agent inherits only the protocol's settings.
    pub(crate) fn complete_from(self, base: Self) -> Result<Self, String> {
        let find_set_key = |keys: &[(&'static str, bool)]| keys.iter().find(|(_, is_set)| *is_set).map(|(key, _)| *key);
        let local = find_set_key(&[
            ("command", !self.command.is_empty()),
            ("args", !self.args.is_empty()),
            ("install", self.install.is_some()),
            ("env", !self.env.is_empty()),
            ("pass_env", !self.pass_env.is_empty()),
            ("writable", !self.writable.is_empty()),
            ("read_only", !self.read_only.is_empty()),
            ("own_sandbox", self.own_sandbox.is_some()),
            ("find", !self.find.is_empty()),
            ("variable_files", !self.variable_files.is_empty()),
        ]);
        let remote = find_set_key(&[
            ("cwd", self.cwd.is_some()),
            ("headers", !self.headers.is_empty()),
            ("ca_file", self.ca_file.is_some()),
            ("bearer_subprotocol", self.bearer_subprotocol),
            ("clear_text_headers", self.clear_text_headers),
        ]);
        match (self.url.is_some(), local, remote) {
            (true, Some(key), _) => {
                Err(format!("has a `url`, so it cannot have `{key}`, which is for a local process"))
            }
            (true, None, _) if self.cwd.is_none() => Err("needs a `cwd`: its directory on the other machine".into()),
            (true, None, _) => {
                let Self {
                    description, adapter, asks, mode, trusted_mode, model, reasoning, options, settings, ..
                } = base;
                let inherited = Self {
                    description,
                    adapter,
                    asks,
                    mode,
                    trusted_mode,
                    model,
                    reasoning,
                    options,
                    settings,
                    ..Self::default()
                };
                Ok(self.merge_over(inherited))
            }
            (false, _, Some(key)) => {
                Err(format!("has no `url`, so it cannot have `{key}`, which is for a remote agent"))
            }
            (false, _, None) => Some(self.merge_over(base))
                .filter(|merged| !merged.command.is_empty())
                .ok_or("needs a `command` or a `url`".into()),
        }
    }

    /// None for a local agent. No variable is expanded, and the URL ends with its host.
    pub fn get_remote_location(&self) -> Option<RemoteLocation> {
        let url = self.url.as_ref()?;
        let (scheme, rest) = url.split_at(url.find("://").map_or_default(|at| at + 3));
        let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
        let server = format!("{scheme}{}", authority.rsplit('@').next().unwrap_or_default());
        Some(RemoteLocation { server, cwd: self.cwd.clone().unwrap_or_default() })
    }

    /// The variables that its remote settings name.
    pub fn list_remote_variables(&self) -> Vec<String> {
        let mut names = BTreeSet::new();
        for text in self.url.iter().chain(&self.cwd).chain(&self.ca_file).chain(self.headers.values()) {
            let _ = expand_variables(text, |name| {
                names.insert(name.to_owned());
                Some("-")
            });
        }
        names.into_iter().collect()
    }

    pub fn get_adapter(&self) -> &str {
        self.adapter.as_deref().unwrap_or("acp")
    }

    /// The profile for one client: each path that `find` finds is in `env`, and replaces its `$VARIABLE` at the start of
    /// a value.
    pub fn resolve_paths(&self, client: &Environment) -> Self {
        let mut profile = self.clone();
        if self.find.is_empty() {
            return profile;
        }
        let found = run_searches(&mut profile.find, client, &self.variable_files, &self.env);
        let Self { command, env, settings, adapter_reads, writable, read_only, .. } = &mut profile;
        let settings = settings.iter_mut().filter_map(|(_, value)| match value {
            toml::Value::String(text) => Some(text),
            _ => None,
        });
        let lists = [command, adapter_reads, writable, read_only].into_iter().flatten();
        for value in lists.chain(env.values_mut()).chain(settings).filter(|value| value.starts_with('$')) {
            if let Some(path) = expand_absolute_path(value, &found) {
                *value = path.to_string_lossy().into();
            }
        }
        env.extend(found.0);
        profile.command_uses_search =
            self.find.iter().any(|find| self.command.iter().any(|word| find.is_named_by(word)));
        profile
    }

    /// A required search of a resolved profile that failed, with the cause. If the command uses no search's result, only
    /// an optional search can fail, by a wrong value in its variable.
    pub fn find_failed_search(&self) -> Option<(&PathSearch, &str)> {
        let mut required = self.find.iter().filter(|search| self.command_uses_search || search.optional);
        required.find_map(|search| Some((search, search.found.as_ref()?.as_ref().err()?.as_str())))
    }

    /// The directories that its adapter may read.
    pub fn list_adapter_grants(&self, client: &Environment) -> Vec<PathBuf> {
        self.adapter_reads.iter().filter_map(|path| client.expand_path(path)).collect()
    }

    /// The part of the adapter's setup that does not depend on a task.
    pub fn build_setup(&self, client: &Environment) -> Setup {
        let mut variables = client.0.clone();
        variables.retain(|name, _| self.pass_env.iter().any(|pattern| matches_variable(pattern, name)));
        variables.extend(self.env.clone());
        Setup {
            options: self.options.clone().into_iter().collect(),
            settings: serde_json::json!(self.settings).to_string(),
            variables: variables.into_iter().collect(),
            now: reeve_platform::now(),
            ..Setup::default()
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    const PROFILE: &str = r#"
        command = ["sh", "$SCRIPT", "$OTHER"]
        env.BESIDE = "$SCRIPT/../lib"
        settings.data = "$DATA"
        variable_files = ["~/absent.json", "~/variables.json"]
        find = [
            { name = "script", variable = "SCRIPT", places = ["$UNSET/a", "~/absent", "~/b/run", "~/c/run"] },
            { name = "data", variable = "DATA", places = ["$SCRIPT/../where.json#/data"], otherwise = "~/new" },
            { name = "store", variable = "STORE", optional = true, named = ".store" },
        ]"#;

    /// In the files and in what is returned, `~` stands for a scratch home.
    fn resolve(files: &[(&str, &str)], variables: &[(&str, &str)]) -> Result<[String; 3], String> {
        let directory = tempfile::tempdir().unwrap();
        let home = directory.path().to_str().unwrap();
        for (name, text) in files {
            let file = directory.path().join(name);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, text).unwrap();
        }
        let variables = variables.iter().chain(&[("HOME", "~")]);
        let client = Environment(variables.map(|(name, value)| (name.to_string(), value.replace('~', home))).collect());
        let profile = toml::from_str::<AgentProfile>(PROFILE).unwrap().resolve_paths(&client);
        if let Some((_, missing)) = profile.find_failed_search() {
            return Err(missing.replace(home, "~"));
        }
        assert_eq!((&profile.env["SCRIPT"], profile.command[2].as_str()), (&profile.command[1], "$OTHER"));
        let values = [&profile.command[1], &profile.env["BESIDE"], profile.settings["data"].as_str().unwrap()];
        Ok(values.map(|value| value.replace(home, "~")))
    }

    #[test]
    fn first_existing_candidate_is_used_by_later_values() {
        assert_eq!(resolve(&[("b/run", ""), ("c/run", "")], &[]).unwrap(), ["~/b/run", "~/b/lib", "~/new"]);
        let moved = [("c/run", ""), ("c/where.json", r#"{"data": "~/c"}"#)];
        assert_eq!(resolve(&moved, &[]).unwrap(), ["~/c/run", "~/c/lib", "~/c"]);
    }

    #[test]
    fn variable_file_overrides_variable_overrides_candidates() {
        let script = |file| {
            let files = [("b/run", ""), ("c/run", ""), ("d/run", ""), ("variables.json", file)];
            resolve(&files, &[("SCRIPT", "~/c/run")]).map(|[script, ..]| script)
        };
        assert_eq!(script(r#"{"LIMIT": 3}"#).unwrap(), "~/c/run");
        assert_eq!(script(r#"{"SCRIPT": "~/d/run"}"#).unwrap(), "~/d/run");
        assert_eq!(script(r#"{"SCRIPT": null}"#).unwrap(), "~/b/run");
        assert!(script("{").unwrap_err().contains("line 1 column 1"));
    }

    #[test]
    fn optional_search_rejects_wrong_variable() {
        let store = |path| resolve(&[("b/run", ""), ("b/.store/a", "")], &[("STORE", path)]).err();
        assert_eq!([store(""), store("~/b/.store/")], [None, None]);
        assert!(store("~/.store").unwrap().contains("STORE names ~/.store, which is not there"));
        assert!(store("~/b").unwrap().contains("which is not named .store"));
        let own_command = AgentProfile { command: vec!["sh".into()], ..toml::from_str(PROFILE).unwrap() };
        assert!(
            own_command
                .resolve_paths(&Environment([("STORE".into(), "~/b".into())].into()))
                .find_failed_search()
                .is_some()
        );
    }

    #[test]
    fn failed_search_names_its_file_or_variable() {
        assert_eq!(resolve(&[], &[]).unwrap_err(), "its script was not found; install it, or set SCRIPT to its path");
        assert!(resolve(&[("b/run", "")], &[("SCRIPT", "~/typo")]).unwrap_err().contains("SCRIPT names ~/typo"));
        let own_command = AgentProfile { command: vec!["sh".into()], ..toml::from_str(PROFILE).unwrap() };
        assert!(own_command.resolve_paths(&Environment::default()).find_failed_search().is_none());
    }

    proptest::proptest! {
        #[test]
        fn remote_location_omits_login_path_and_query(login in "|secret@|a:secret@", rest in "|[/?#]secret(@|/|\\?)?") {
            let profile = AgentProfile { url: Some(format!("wss://{login}host:1{rest}")), ..AgentProfile::default() };
            proptest::prop_assert_eq!(profile.get_remote_location().unwrap().server, "wss://host:1");
        }
    }
}
