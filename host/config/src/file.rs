//! Reads a TOML file, with errors that name the file, the line and the nearest valid word.

use std::io;
use std::path::{Path, PathBuf};

use reeve_model::{Code, Failure, Result};
use reeve_platform::read_text;
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

pub(crate) const MAX_FILE_BYTES: u64 = 8 << 20;
/// The keys whose values are paths, or commands that begin with one.
const PATH_KEYS: &str =
    "adapter adapter_reads ca_file command component cwd path places read read_only readable write writable";
/// Below this similarity to every valid key, a key is not treated as a misspelling.
const MIN_SIMILARITY: f64 = 0.6;
const BACKSLASH_HINT: &str =
    r"in double quotes a backslash starts an escape; write a Windows path as 'C:\work' or with `/`";

pub struct ConfigFile {
    pub path: PathBuf,
    text: String,
    newline_offsets: Vec<usize>,
}

impl ConfigFile {
    /// A file that does not exist reads as empty. One that exists and cannot be read is an error.
    pub fn read(path: &Path) -> Result<Self> {
        let text = match path.metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => Ok(String::new()),
            // Opening a pipe would block indefinitely.
            Ok(found) if !found.is_file() => Err(io::Error::other("it is not a file")),
            _ => read_text(path, MAX_FILE_BYTES),
        };
        let text =
            text.map_err(|error| Code::BadConfig.with_message(format!("{} cannot be read: {error}", path.display())))?;
        let newline_offsets = text.match_indices('\n').map(|(at, _)| at).collect();
        Ok(Self { path: path.into(), text, newline_offsets })
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let explain = |error: toml::de::Error| {
            let message = error.message().trim();
            self.build_error(
                error.span().map_or(0, |span| span.start),
                &suggest_key::<T>(message).unwrap_or_else(|| add_hint(message)),
            )
        };
        let table = DeTable::parse(&self.text).map_err(explain)?;
        match table.get_ref().iter().find_map(|(key, value)| find_escaped_path(key.get_ref(), value)) {
            Some(offset) => Err(self.build_error(offset, BACKSLASH_HINT)),
            None => T::deserialize(toml::Deserializer::from(table)).map_err(explain),
        }
    }

    pub fn get_line_number(&self, offset: usize) -> usize {
        self.newline_offsets.partition_point(|&newline| newline < offset) + 1
    }

    pub fn build_error(&self, offset: usize, problem: &str) -> Failure {
        Code::BadConfig.with_message(format!("{}:{}: {problem}", self.path.display(), self.get_line_number(offset)))
    }
}

/// Where a path such as `"src\tests"` has become one with a tab in it, which a rule would silently never match.
fn find_escaped_path(key: &str, value: &Spanned<DeValue>) -> Option<usize> {
    match value.get_ref() {
        DeValue::Table(table) => table.iter().find_map(|(key, value)| find_escaped_path(key.get_ref(), value)),
        // The arguments after a program may be scripts.
        DeValue::Array(words) if key == "command" => find_escaped_path(key, words.first()?),
        DeValue::Array(items) => items.iter().find_map(|item| find_escaped_path(key, item)),
        DeValue::String(text) => {
            let is_path = PATH_KEYS.split(' ').any(|known| known == key) || text.get(1..2) == Some(":");
            (is_path && text.contains(char::is_control)).then(|| value.span().start)
        }
        _ => None,
    }
}

fn add_hint(message: &str) -> String {
    if ["escape", "unicode value"].iter().any(|fragment| message.contains(fragment)) {
        return BACKSLASH_HINT.into();
    }
    let hints = [
        ("map, expected a sequence", "; this table takes double brackets, as in [[rules]]"),
        ("expected a sequence", r#"; write a list, with each word apart, as in ["python3", "agent.py"]"#),
        ("wanted string or table", r#"; write a word in quotes, as in "auto""#),
        ("expected a duration", r#"; write it with a unit, as in "10m""#),
    ];
    format!("{message}{}", hints.iter().find(|(fragment, _)| message.contains(fragment)).map_or("", |(_, hint)| hint))
}

/// The keys in serde's "unknown field `a`, expected one of `b`, `c`".
fn parse_unknown_field(message: &str) -> Option<(&str, Vec<&str>)> {
    let mut words = message.strip_prefix("unknown field ")?.split('`').skip(1).step_by(2);
    Some((words.next()?, words.collect()))
}

/// Rewrites that message, for a file that holds a `T`.
fn suggest_key<T: DeserializeOwned>(message: &str) -> Option<String> {
    let (unknown, valid) = parse_unknown_field(message)?;
    let top_level_error = toml::from_str::<T>("0 = 0").err()?;
    if parse_unknown_field(top_level_error.message())?.1.contains(&unknown) {
        return Some(format!("`{unknown}` belongs at the top of the file, before any [table]"));
    }
    let get_similarity = |key: &str| strsim::jaro_winkler(unknown, key);
    let nearest = valid.iter().max_by(|a, b| get_similarity(a).total_cmp(&get_similarity(b)))?;
    Some(match get_similarity(nearest) >= MIN_SIMILARITY {
        true => format!("unknown key `{unknown}`; the nearest valid key is `{nearest}`"),
        false => format!("unknown key `{unknown}`; the valid keys are `{}`", valid.join("`, `")),
    })
}
