//! The endpoint's settings: the defaults, then the bundle's row in dsh, then `~/.dsh-mcp-bridge/config.json`.

use std::io::{self, Write};
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};

use reeve_api::Home;
use reeve_platform::read_text;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    pub host: String,
    pub port: u16,
    /// Empty only if the user made it so.
    pub token: String,
    pub lock_ttl_ms: u64,
    pub deny_tools: Vec<String>,
    pub alert_injection: bool,
    pub inbox_root: PathBuf,
    /// One for each key that means nothing.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            host: "127.0.0.1".into(),
            port: 51630,
            token: String::new(),
            lock_ttl_ms: 300_000,
            deny_tools: ["write", "edit", "git"].map(Into::into).into(),
            alert_injection: true,
            inbox_root: PathBuf::new(),
            warnings: Vec::new(),
        }
    }
}

impl Settings {
    pub fn load(home: &Home, row: Value, user_home: Option<PathBuf>) -> Result<Self, String> {
        let directory = user_home.ok_or("the user's home directory is not known; set HOME")?.join(".dsh-mcp-bridge");
        let file = directory.join("config.json");
        let wrong = |problem: String| format!("{}: {problem}", file.display());
        let mut keys: Map<String, Value> = serde_json::from_value(row).unwrap_or_default();
        keys.extend(read(&file).map_err(|error| wrong(error.to_string()))?);
        keys.retain(|_, value| !value.is_null());

        let valid: Vec<_> = json!(Self::default()).as_object().into_iter().flat_map(Map::keys).cloned().collect();
        let unknown = |key| wrong(format!("{key:?} is ignored; the valid keys are `{}`", valid.join("`, `")));
        let warnings = keys.keys().filter(|key| !valid.contains(key)).cloned().map(unknown).collect();
        let has_token = keys.contains_key("token");
        let mut settings: Self =
            serde_path_to_error::deserialize(Value::Object(keys)).map_err(|error| wrong(error.to_string()))?;
        if !has_token {
            settings.token = own_token(home).map_err(|error| format!("the token cannot be kept: {error}"))?;
        }
        if settings.token.is_empty() && !settings.address()?.ip().is_loopback() {
            return Err(wrong(format!("`token` may be empty only on loopback, and `host` is {:?}", settings.host)));
        }
        let inbox = match settings.inbox_root.strip_prefix("~") {
            Ok(rest) => directory.with_file_name(rest),
            Err(_) if settings.inbox_root.to_string_lossy().trim().is_empty() => directory.join("inbox"),
            Err(_) => directory.join(&settings.inbox_root),
        };
        Ok(Self { inbox_root: inbox, warnings, ..settings })
    }

    pub fn address(&self) -> Result<SocketAddr, String> {
        let found = (self.host.as_str(), self.port).to_socket_addrs().ok().and_then(|mut all| all.next());
        found.ok_or_else(|| format!("`host` is {:?}, which is no address", self.host))
    }
}

fn read(file: &Path) -> io::Result<Map<String, Value>> {
    match read_text(file, MAX_FILE_BYTES) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Map::new()),
        text => Ok(serde_json::from_str(&text?)?),
    }
}

/// Made once, and kept where no worker can read it.
fn own_token(home: &Home) -> io::Result<String> {
    let file = home.data.join("watch.token");
    if !file.exists() {
        reeve_platform::create_private_directory(&home.data)?;
        let mut fresh = tempfile::NamedTempFile::new_in(&home.data)?;
        write!(fresh, "{}", super::id::generate_uuid())?;
        // If another process was first, its token is the one.
        let _ = fresh.persist_noclobber(&file);
    }
    let token = std::fs::read_to_string(&file)?.trim().to_owned();
    if token.is_empty() { Err(io::Error::other(format!("{} is empty; delete it", file.display()))) } else { Ok(token) }
}
