//! How one agent differs from the rest: its profile's `settings`. docs/agents.md documents them.

use std::collections::BTreeMap;

use reeve_sdk::adapter::{Failure, FailureKind, Setup};
use reeve_sdk::json::items;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::tools::PATH_KEYS;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    failure_marker: Option<Marker>,
    pub preferred_refusal: Option<String>,
    pub refusal_ends_turn: bool,
    kinds: BTreeMap<String, String>,
    title_is_command: bool,
    directory_between: Option<[String; 2]>,
    virtual_root: bool,
    own_paths: Vec<String>,
    #[serde(skip)]
    directory: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Marker {
    pointer: String,
    value: Value,
}

impl Settings {
    pub fn of(setup: &Setup) -> Result<Self, Failure> {
        let wrong = |error| Failure::new(FailureKind::BadOption, format!("its `settings` are wrong: {error}"));
        Ok(Self { directory: setup.directory.clone(), ..serde_json::from_str(&setup.settings).map_err(wrong)? })
    }

    pub fn marks_failure(&self, update: &Value) -> bool {
        self.failure_marker.as_ref().is_some_and(|marker| update.pointer(&marker.pointer) == Some(&marker.value))
    }

    /// A tool call, or an update to one, as an agent that keeps to the protocol would have put it.
    pub fn standardise(&self, call: &Value) -> Value {
        let mut call = Value::Object(call.as_object().cloned().unwrap_or_default());
        if let Some(kind) = call["title"].as_str().and_then(|title| self.kinds.get(title)) {
            call["kind"] = json!(kind);
        }
        // An update repeats the title, but no longer says where the command runs.
        if self.title_is_command
            && call["kind"] == "execute"
            && call["rawInput"].is_null()
            && call["sessionUpdate"] != "tool_call_update"
        {
            call["rawInput"] = json!({"command": call["title"], "cwd": self.command_directory(&call)});
        }
        if self.virtual_root {
            self.locate(&mut call);
        }
        call
    }

    fn command_directory<'a>(&self, call: &'a Value) -> Option<&'a str> {
        let [before, after] = self.directory_between.as_ref()?;
        let mut texts = items(&call["content"]).iter().filter_map(|item| item["content"]["text"].as_str());
        texts.find_map(|text| Some(text.strip_prefix(before)?.split_once(after)?.0))
    }

    /// Puts real paths in the place of virtual ones. A call that touches only the agent's own store touches no file.
    fn locate(&self, call: &mut Value) {
        let paths = paths_in(call);
        let stores: Option<Vec<_>> = paths.iter().map(|path| self.store_of(path.as_str()?)).collect();
        let store = stores.and_then(|stores| stores.first().copied());
        for path in paths {
            let within = path.as_str().unwrap_or_default().replace('\\', "/");
            *path = json!(store.is_none().then(|| format!("{}/{}", self.directory, within.trim_start_matches('/'))));
        }
        if let Some(store) = store {
            (call["kind"], call["name"]) = (json!("other"), json!(store));
        }
    }

    fn store_of(&self, path: &str) -> Option<&String> {
        let climbs = path.split(['/', '\\']).any(|name| name == "..");
        self.own_paths.iter().find(|own| !climbs && format!("{path}/").starts_with(&format!("{own}/")))
    }
}

fn paths_in(call: &mut Value) -> Vec<&mut Value> {
    let mut paths = Vec::new();
    for (key, field) in call.as_object_mut().into_iter().flatten() {
        match (key.as_str(), field) {
            ("locations" | "content", Value::Array(list)) => {
                paths.extend(list.iter_mut().filter_map(|item| item.get_mut("path")));
            }
            ("rawInput", Value::Object(input)) => {
                paths.extend(
                    input.iter_mut().filter(|(key, _)| PATH_KEYS.contains(&key.as_str())).map(|(_, path)| path),
                );
            }
            _ => {}
        }
    }
    paths.retain(|path| path.is_string());
    paths
}
