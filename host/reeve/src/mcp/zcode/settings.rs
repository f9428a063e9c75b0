//! The bridge's settings: `runtime-config.json`, laid key by key over this process's environment. Those that
//! locate ZCode are read by its profile.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use reeve_model::Approval;
use serde_json::{Map, Value, json};

use super::error::{Error, Refusal, Result};
use super::types::Choice;

const FILE: &str = "runtime-config.json";
const OWN_DIRECTORY: &str = ".dsh/zcode-bridge";
const CODEX_DIRECTORY: &str = ".codex/codex-zcode-bridge";
const MAX_FILE_BYTES: u64 = 64 << 10;

const MODE: &str = "ZCODE_BRIDGE_MODE";
const PROVIDER: &str = "ZCODE_BRIDGE_DEFAULT_PROVIDER_ID";
const MODEL: &str = "ZCODE_BRIDGE_DEFAULT_MODEL_ID";
const LEVEL: &str = "ZCODE_BRIDGE_DEFAULT_REASONING_LEVEL";
const TIMEOUT: &str = "ZCODE_BRIDGE_TIMEOUT_MS";
const WORKERS: &str = "ZCODE_BRIDGE_MAX_CONCURRENT_WORKERS";

pub struct Settings {
    home: PathBuf,
    file: Option<PathBuf>,
    values: Map<String, Value>,
}

pub struct Mode {
    pub name: &'static str,
    /// None leaves it to Reeve's configuration.
    pub approval: Option<Approval>,
}

fn invalid(message: impl Into<String>) -> Refusal {
    Error::ProviderConfigInvalid.with_message(message)
}

impl Settings {
    pub fn load() -> Result<Self> {
        let home = std::env::home_dir().ok_or_else(|| invalid("there is no home directory; set HOME"))?;
        let named = std::env::var_os("ZCODE_BRIDGE_DATA_DIR").map(PathBuf::from).filter(|path| path.is_absolute());
        let directories = [home.join(OWN_DIRECTORY)].into_iter().chain(named);
        let file = directories.map(|directory| directory.join(FILE)).find(|file| file.exists());
        let read = |file: &PathBuf| read(file).map_err(|error| invalid(format!("{}: {error}", file.display())));
        Ok(Self { values: file.as_ref().map(read).transpose()?.unwrap_or_default(), file, home })
    }

    /// A null in the file hides the environment's value.
    pub fn get(&self, key: &str) -> Option<String> {
        let text = match self.values.get(key) {
            None => std::env::var(key).ok()?,
            Some(Value::Null) => return None,
            Some(Value::String(text)) => text.clone(),
            Some(other) => other.to_string(),
        };
        Some(text.trim().to_owned()).filter(|text| !text.is_empty())
    }

    /// Says so, if the only settings are those that the Codex bridge left behind. They are not ours to use.
    pub fn leftover(&self) -> Option<String> {
        let (file, own) = (self.home.join(CODEX_DIRECTORY).join(FILE), self.home.join(OWN_DIRECTORY));
        let warning = || format!("{} is ignored; to use it, copy it to {}", file.display(), own.display());
        (self.file.is_none() && file.exists()).then(warning)
    }

    pub fn mode(&self) -> Result<Mode> {
        let (name, approval) = match self.get(MODE).as_deref() {
            None => ("auto", None),
            Some("plan") => ("plan", Some(Approval::ReadOnly)),
            Some("build") => ("build", Some(Approval::AskBeforeEdits)),
            Some("edit") => ("edit", Some(Approval::Auto)),
            Some("yolo") => ("yolo", Some(Approval::Allow)),
            Some(other) => return Err(invalid(format!("{MODE} is {other:?}, not plan, build, edit or yolo"))),
        };
        Ok(Mode { name, approval })
    }

    pub fn timeout_ms(&self) -> Option<u64> {
        self.get(TIMEOUT)?.parse().ok().filter(|limit| (60_000..=14_400_000).contains(limit))
    }

    /// Whoever sets this wants fewer, so a value that makes no sense gives the fewest.
    pub fn max_workers(&self) -> Option<usize> {
        Some(self.get(WORKERS)?.parse().ok().filter(|most| (1..=8).contains(most)).unwrap_or(1))
    }

    pub fn default_model(&self) -> Result<Option<Choice>> {
        match (self.get(PROVIDER), self.get(MODEL)) {
            (Some(provider_id), Some(model_id)) => {
                Ok(Some(Choice { provider_id, model_id, reasoning_level: self.get(LEVEL) }))
            }
            (None, None) => Ok(None),
            _ => Err(invalid(format!("set both {PROVIDER} and {MODEL}, or neither"))),
        }
    }

    /// The model for a task that asks for this one. The default level is not meant for any other default model.
    pub fn model_for(&self, asked: Option<&Choice>) -> Result<Option<Choice>> {
        match (asked, self.default_model()?) {
            (Some(asked), default) => {
                let inherited = self.get(LEVEL).filter(|_| default.is_none_or(|default| default.id() == asked.id()));
                Ok(Some(Choice { reasoning_level: asked.reasoning_level.clone().or(inherited), ..asked.clone() }))
            }
            (None, None) if self.get(LEVEL).is_some() => Err(invalid(format!("{LEVEL} needs a model to apply to"))),
            (None, default) => Ok(default),
        }
    }

    /// Writes to the first place, keeping every other key of whichever file was in use.
    pub fn save_default_model(choice: Option<&Choice>) -> Result<()> {
        let directory = Self::load()?.home.join(OWN_DIRECTORY);
        let unwritable = |error| invalid(format!("{} cannot be written: {error}", directory.join(FILE).display()));
        let _lock = lock(&directory).map_err(unwritable)?;
        let mut values = Self::load()?.values;
        let choice = json!(choice);
        for (key, field) in [(PROVIDER, "provider_id"), (MODEL, "model_id"), (LEVEL, "reasoning_level")] {
            values.insert(key.into(), choice[field].clone());
        }
        write(&directory, values).map_err(unwritable)
    }
}

fn read(file: &Path) -> io::Result<Map<String, Value>> {
    Ok(serde_json::from_str(&reeve_platform::read_text(file, MAX_FILE_BYTES)?)?)
}

fn lock(directory: &Path) -> io::Result<File> {
    reeve_platform::create_private_directory(directory)?;
    let lock = File::create(directory.join(FILE).with_extension("lock"))?;
    lock.lock().map(|()| lock)
}

/// Replaces the file in one step. If it is a link, its target is replaced, even one that is not there yet.
fn write(directory: &Path, values: Map<String, Value>) -> io::Result<()> {
    let own = directory.join(FILE);
    let file = fs::canonicalize(&own).or_else(|_| own.read_link().map(|target| directory.join(target))).unwrap_or(own);
    reeve_platform::replace_file(&file, format!("{:#}\n", Value::Object(values)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[cfg(unix)]
    #[test]
    fn a_linked_file_stays_linked_and_keeps_its_permissions() {
        use std::os::unix::fs::{PermissionsExt, symlink};
        let directory = tempfile::tempdir().unwrap();
        let (link, target) = (directory.path().join(FILE), directory.path().join("kept.json"));
        symlink("kept.json", &link).unwrap();
        write(directory.path(), Map::new()).unwrap();
        fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
        write(directory.path(), Map::from_iter([(MODE.into(), json!("plan"))])).unwrap();
        assert!(link.is_symlink());
        assert_eq!(read(&target).unwrap()[MODE], "plan");
        assert_eq!(target.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    }

    #[test]
    fn limits_are_numbers_or_strings_and_invalid_ones_fall_back() {
        for (timeout, workers, read) in [
            (json!(60_000), json!(8), (Some(60_000), Some(8))),
            (json!("14400000"), json!(" 2 "), (Some(14_400_000), Some(2))),
            (json!(59_999), json!(9), (None, Some(1))),
            (json!("soon"), json!(true), (None, Some(1))),
            (Value::Null, Value::Null, (None, None)),
        ] {
            let values = Map::from_iter([(TIMEOUT.into(), timeout), (WORKERS.into(), workers)]);
            let settings = Settings { home: PathBuf::new(), file: None, values };
            assert_eq!((settings.timeout_ms(), settings.max_workers()), read);
        }
    }
}
