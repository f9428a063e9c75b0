//! Finds the installed files that an agent's profile names.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Environment;
use crate::file::MAX_FILE_BYTES;

/// One `[[agents.NAME.find]]` table: a file or directory, and the variable that takes its path.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PathSearch {
    /// What users call it.
    pub name: String,
    /// If it is already set, nothing is searched.
    pub variable: String,
    /// The first that exists is taken. A bare name is a program on `PATH`, and `FILE#/pointer` a path in a JSON file.
    #[serde(default, rename = "places")]
    candidates: Vec<String>,
    /// The default if no candidate exists. It need not exist either.
    otherwise: Option<String>,
    /// It may be missing, unless its variable is set.
    #[serde(default)]
    pub(crate) optional: bool,
    /// The name in which its variable's path must end.
    named: Option<String>,
    /// Arguments with which `reeve doctor` runs it, to see that it succeeds.
    #[serde(default)]
    pub trial: Vec<String>,
    /// What to do if it is missing, or fails with `trial`.
    pub advice: Option<String>,
    #[serde(skip)]
    pub found: Option<Result<PathBuf, String>>,
}

/// Runs the searches in order. Returns the variables of those that succeeded.
///
/// A variable's value comes from `own_variables`, or else the first of `variable_files` that exists, or else `client`.
pub(crate) fn run_searches(
    searches: &mut [PathSearch],
    client: &Environment,
    variable_files: &[String],
    own_variables: &BTreeMap<String, String>,
) -> Environment {
    let mut known = client.clone();
    let file_error = read_variable_file(variable_files, &mut known).err();
    known.0.extend(own_variables.clone());
    let mut found = Environment::default();
    for search in searches {
        if search.optional && search.get_override(&known).is_none() && search.find_path(&known).is_err() {
            continue;
        }
        let result = file_error.clone().map_or_else(|| search.find_path(&known), Err);
        known.0.remove(&search.variable);
        if let Ok(path) = &result {
            for variables in [&mut known, &mut found] {
                variables.0.insert(search.variable.clone(), path.to_string_lossy().into());
            }
        }
        search.found = Some(result);
    }
    found
}

/// A value that is not a string unsets its variable.
fn read_variable_file(candidates: &[String], known: &mut Environment) -> Result<(), String> {
    let Some(file) = candidates.iter().filter_map(|file| expand_absolute_path(file, known)).find(|file| file.exists())
    else {
        return Ok(());
    };
    let describe = |error| format!("{} does not hold a JSON object ({error}); correct it", file.display());
    for (name, value) in read_json::<Map<String, Value>>(&file).map_err(describe)? {
        match value {
            Value::String(value) => known.0.insert(name, value),
            _ => known.0.remove(&name),
        };
    }
    Ok(())
}

impl PathSearch {
    fn get_override<'a>(&self, known: &'a Environment) -> Option<&'a str> {
        known.get(&self.variable).map(str::trim).filter(|given| !given.is_empty())
    }

    fn find_path(&self, known: &Environment) -> Result<PathBuf, String> {
        let Self { name, variable, .. } = self;
        if let Some(given) = self.get_override(known) {
            let problem = match (find_existing_path(given, known), &self.named) {
                (None, _) => "is not there".into(),
                (Some(path), Some(named)) if !path.ends_with(named) => format!("is not named {named}"),
                (Some(path), _) => return Ok(path),
            };
            return Err(format!("its {name} was not found: {variable} names {given}, which {problem}; correct that"));
        }
        let try_candidate = |candidate: &String| match candidate.split_once("#/") {
            Some((file, pointer)) => {
                let json: Value = read_json(&expand_absolute_path(file, known)?).ok()?;
                find_existing_path(json.pointer(&format!("/{pointer}"))?.as_str()?, known)
            }
            None => find_existing_path(candidate, known),
        };
        self.candidates
            .iter()
            .find_map(try_candidate)
            .or_else(|| expand_absolute_path(self.otherwise.as_ref()?, known))
            .ok_or_else(|| {
                let advice = self.advice.as_deref().unwrap_or("install it");
                format!("its {name} was not found; {advice}, or set {variable} to its path")
            })
    }

    pub(crate) fn is_named_by(&self, word: &str) -> bool {
        word.split(['/', '\\']).next().and_then(|first| first.strip_prefix('$')) == Some(&self.variable)
    }
}

fn find_existing_path(candidate: &str, known: &Environment) -> Option<PathBuf> {
    if candidate.contains(['/', '\\', '$', '~']) {
        return expand_absolute_path(candidate, known).filter(|path| path.exists());
    }
    which::which_in_global(candidate, known.get("PATH")).ok()?.find(|program| program.is_absolute())
}

/// `..` removes the name before it, so that a file's neighbour can be named. A path of another platform is never
/// absolute, so one list of candidates serves all platforms.
pub(crate) fn expand_absolute_path(path: &str, known: &Environment) -> Option<PathBuf> {
    let mut normalised = PathBuf::new();
    for component in known.expand_path(path).filter(|path| path.is_absolute())?.components() {
        match component {
            Component::ParentDir => drop(normalised.pop()),
            other => normalised.push(other),
        }
    }
    Some(normalised)
}

fn read_json<T: DeserializeOwned>(file: &Path) -> std::io::Result<T> {
    Ok(serde_json::from_str(&reeve_platform::read_text(file, MAX_FILE_BYTES)?)?)
}
