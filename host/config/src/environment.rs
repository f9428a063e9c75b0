//! A client's environment, and the part of it that a worker gets.

use std::collections::BTreeMap;
use std::path::PathBuf;

use reeve_model::StoredEnvironment;
use serde::{Deserialize, Serialize};

/// What every worker gets. A trailing `*` stands for any ending.
const ALLOWED: &str = "
    PATH HOME USER LOGNAME SHELL TERM TZ TMPDIR TEMP TMP XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME
    LANG LANGUAGE LC_*
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY
    SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO
    CARGO_HOME RUSTUP_HOME RUSTUP_TOOLCHAIN GOPATH GOROOT GOCACHE GOMODCACHE JAVA_HOME ANDROID_HOME DOTNET_ROOT NVM_DIR
    VOLTA_HOME PNPM_HOME PYENV_ROOT PYENV_VERSION VIRTUAL_ENV CONDA_PREFIX GEM_HOME SDKROOT DEVELOPER_DIR CC CXX
    LD_LIBRARY_PATH PKG_CONFIG_PATH NIX_LD NIX_LD_LIBRARY_PATH
    SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT USERNAME USERPROFILE HOMEDRIVE HOMEPATH APPDATA LOCALAPPDATA
    PROGRAMDATA PROGRAMFILES* PROGRAMW6432 PROCESSOR_ARCHITECTURE NUMBER_OF_PROCESSORS";

/// Set in every worker, to its task's id.
pub const TASK_VARIABLE: &str = "REEVE_TASK";
/// Names to treat as unset, from a launcher that can add variables but not remove any.
const UNSET_VARIABLE: &str = "REEVE_UNSET";

/// It may hold secrets, so it has no `Debug`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Environment(pub BTreeMap<String, String>);

impl Environment {
    pub fn from_process() -> Self {
        let normalise_name = |name: String| if cfg!(windows) { name.to_uppercase() } else { name };
        let to_strings = |(n, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((normalise_name(n.into_string().ok()?), value.into_string().ok()?))
        };
        let mut variables: BTreeMap<_, _> = std::env::vars_os().filter_map(to_strings).collect();
        for unset in variables.remove(UNSET_VARIABLE).unwrap_or_default().split(' ') {
            variables.remove(&normalise_name(unset.into()));
        }
        Self(variables)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).or_else(|| self.0.get(&name.to_uppercase()).filter(|_| cfg!(windows))).map(String::as_str)
    }

    pub fn get_home(&self) -> Option<PathBuf> {
        self.get_path(if cfg!(windows) { "USERPROFILE" } else { "HOME" })
    }

    fn get_path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(PathBuf::from).filter(|path| path.is_absolute())
    }

    /// A path from the configuration, which may begin with `~` or `$NAME`. None if that is not set.
    pub fn expand_path(&self, path: &str) -> Option<PathBuf> {
        let (first, rest) = path.split_once(['/', '\\']).unwrap_or((path, ""));
        let start = match first.strip_prefix('$') {
            Some(name) => self.get_path(name)?,
            None if first == "~" => self.get_home()?,
            None => return Some(path.into()),
        };
        Some(if rest.is_empty() { start } else { start.join(rest) })
    }

    /// The allowlist, and the variables that `passed` names.
    pub fn filter_for_worker(&self, passed: &[String]) -> BTreeMap<String, String> {
        let is_passed = |name: &str| is_allowed(name) || passed.iter().any(|pattern| matches_variable(pattern, name));
        self.0.iter().filter(|(name, _)| is_passed(name)).map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    /// Only the allowlist's values are stored, except a proxy URL that has a password.
    pub fn filter_for_storage(&self, passed: &[String]) -> StoredEnvironment {
        let is_plain = |(name, value): &(String, String)| {
            is_allowed(name) && !(name.to_uppercase().ends_with("_PROXY") && value.contains('@'))
        };
        let (plain, secret): (BTreeMap<_, _>, BTreeMap<_, _>) =
            self.filter_for_worker(passed).into_iter().partition(is_plain);
        StoredEnvironment { plain, secret_names: secret.into_keys().collect() }
    }
}

fn is_allowed(name: &str) -> bool {
    ALLOWED.split_ascii_whitespace().any(|pattern| matches_variable(pattern, name))
}

pub fn matches_variable(pattern: &str, name: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(start) => name.get(..start.len()).is_some_and(|name| name.eq_ignore_ascii_case(start)),
        None => name.eq_ignore_ascii_case(pattern),
    }
}
