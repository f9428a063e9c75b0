//! The `[[rules]]` and `[[policies]]` of a file, turned into the policy instances that enforce them.

use std::path::PathBuf;

use reeve_model::{Layer, Result, Role};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::json;
use toml::Spanned;

use crate::ConfigFile;

const RULES: &str = "rules";

/// A policy to instantiate for each attempt.
#[derive(Clone)]
pub struct PolicyBinding {
    /// The name of a built-in or installed plugin, or a path.
    pub component: String,
    /// Where a relative `component` starts.
    pub base: PathBuf,
    pub sha256: Option<String>,
    pub settings: String,
    pub layer: Layer,
    pub role: Role,
    /// How many directories above the task's its relative paths start.
    pub levels_up: usize,
}

impl PolicyBinding {
    /// For rules, a copy that applies from the project's root. Without it, a task in a subdirectory would avoid them.
    pub fn rebase_rules(&self, levels_up: usize) -> Option<Self> {
        (levels_up > 0 && self.component == RULES).then(|| Self { levels_up, ..self.clone() })
    }

    pub fn built_in(name: &str, layer: Layer, role: Role) -> Self {
        Self {
            component: name.into(),
            base: PathBuf::new(),
            sha256: None,
            settings: "{}".into(),
            layer,
            role,
            levels_up: 0,
        }
    }
}

/// The host reads a rule only so that mistakes are reported by line. The `rules` policy gives it its meaning.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    decision: Decision,
    name: Option<String>,
    reason: Option<String>,
    #[serde(default, skip_serializing)]
    observe: bool,
    #[serde(default)]
    command: StringList,
    #[serde(default)]
    read: StringList,
    #[serde(default)]
    write: StringList,
    #[serde(default)]
    fetch: StringList,
    #[serde(default)]
    tool: StringList,
    #[serde(default)]
    agent: StringList,
    #[serde(default)]
    model: StringList,
    #[serde(default)]
    must_match: StringList,
    #[serde(default)]
    must_not_match: StringList,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Decision {
    Allow,
    Ask,
    Deny,
}

/// One string, or a list of them.
#[derive(Default, Serialize)]
struct StringList(Vec<String>);

impl<'de> Deserialize<'de> for StringList {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a string or a list of strings")]
        enum Given {
            One(String),
            Many(Vec<String>),
        }
        match Given::deserialize(deserializer)? {
            Given::One(word) => Ok(Self(vec![word])),
            // Left out of the rule, it would widen the rule to everything.
            Given::Many(words) if words.is_empty() => Err(serde::de::Error::custom("the list is empty")),
            Given::Many(words) => Ok(Self(words)),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plugin {
    #[serde(alias = "name")]
    path: String,
    sha256: Option<String>,
    #[serde(default)]
    observe: bool,
    #[serde(default)]
    settings: toml::Table,
}

fn select_role(observe: bool) -> Role {
    if observe { Role::Observing } else { Role::Binding }
}

pub fn create_bindings(
    file: &ConfigFile,
    layer: Layer,
    rules: Vec<Spanned<Rule>>,
    plugins: Vec<Spanned<Plugin>>,
) -> Result<Vec<PolicyBinding>> {
    let rules = rules.into_iter().map(|rule| validate_rule(file, rule)).collect::<Result<Vec<_>>>()?;
    let mut bindings = Vec::new();
    for observe in [false, true] {
        let rules: Vec<_> = rules.iter().filter(|rule| rule.observe == observe).collect();
        if !rules.is_empty() {
            let settings = json!({"rules": rules}).to_string();
            bindings.push(PolicyBinding { settings, ..PolicyBinding::built_in(RULES, layer, select_role(observe)) });
        }
    }
    for plugin in plugins {
        let (start, Plugin { path, sha256, observe, settings }) = (plugin.span().start, plugin.into_inner());
        if layer == Layer::Organisation && sha256.is_none() {
            return Err(file.build_error(start, "an organisation's policy needs `sha256`"));
        }
        let (base, settings) = (file.path.with_file_name(""), json!(settings).to_string());
        bindings.push(PolicyBinding {
            component: path,
            base,
            sha256,
            settings,
            layer,
            role: select_role(observe),
            levels_up: 0,
        });
    }
    Ok(bindings)
}

fn validate_rule(file: &ConfigFile, rule: Spanned<Rule>) -> Result<Rule> {
    let (start, mut rule) = (rule.span().start, rule.into_inner());
    let count_given = |keys: &[&StringList]| keys.iter().filter(|words| !words.0.is_empty()).count();
    let subjects = count_given(&[&rule.command, &rule.read, &rule.write, &rule.fetch, &rule.tool]);
    if subjects > 1 {
        return Err(file.build_error(
            start,
            "a rule takes one of `command`, `read`, `write`, `fetch` and `tool`; write one for each",
        ));
    }
    if subjects + count_given(&[&rule.agent, &rule.model]) == 0 {
        return Err(file.build_error(
            start,
            "this rule needs one of `command`, `read`, `write`, `fetch`, `tool`, `agent` or `model`",
        ));
    }
    let file_name = file.path.file_name().unwrap_or_default().display();
    rule.name.get_or_insert_with(|| format!("{file_name}:{}", file.get_line_number(start)));
    Ok(rule)
}
