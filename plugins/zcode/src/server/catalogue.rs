//! The models that a session offers, and the choice among them. Reeve calls a model `providerId/modelId`.

use reeve_sdk::adapter::{Failure, FailureKind, Model};
use reeve_sdk::json::{items, string};
use serde_json::{Value, json};

use crate::errors::bad_option;
use crate::providers::Providers;

#[derive(Clone, Debug, PartialEq)]
pub struct Selection {
    provider: String,
    model: String,
    pub level: Option<String>,
}

impl Selection {
    fn parse(selection: &Value) -> Option<Self> {
        let (provider, model) = (string(&selection["providerId"])?, string(&selection["modelId"])?);
        Some(Self { provider, model, level: string(&selection["options"]["reasoningLevel"]) })
    }

    /// The one in force, by a snapshot's `settings`.
    pub fn current(settings: &Value) -> Option<Self> {
        let current = Self::parse(&settings["model"]["current"])?;
        Some(Self { level: current.level.or(string(&settings["thoughtLevel"]["current"])), ..current })
    }

    pub fn id(&self) -> String {
        format!("{}/{}", self.provider, self.model)
    }

    pub fn is_met_by(&self, other: &Self) -> bool {
        self.id() == other.id() && (self.level.is_none() || self.level == other.level)
    }

    pub fn lacks_key(&self, providers: &Providers) -> bool {
        self.provider.starts_with("account:") && providers.key_for(&self.provider).is_none()
    }

    pub fn to_json(&self) -> Value {
        let mut selection = json!({"providerId": self.provider, "modelId": self.model});
        if let Some(level) = &self.level {
            selection["options"] = json!({"reasoningLevel": level});
        }
        selection
    }
}

struct Entry {
    /// With the level to use when none is chosen, since some models insist on one.
    selection: Selection,
    label: String,
    levels: Vec<String>,
}

#[derive(Default)]
pub struct Catalogue(Vec<Entry>);

impl Catalogue {
    /// Only the snapshot that opens a session lists them all.
    pub fn new(settings: &Value) -> Self {
        let entry = |entry: &Value| {
            let selection = Selection::parse(&entry["ref"]).filter(|_| entry["disabledReason"].is_null())?;
            let levels: Vec<_> =
                items(&entry["reasoning"]["levels"]).iter().filter_map(|level| string(&level["value"])).collect();
            let level =
                string(&entry["reasoning"]["defaultLevel"]).or(levels.first().filter(|_| levels.len() == 1).cloned());
            let label = string(&entry["label"]).unwrap_or(selection.model.clone());
            Some(Entry { selection: Selection { level, ..selection }, label, levels })
        };
        Self(items(&settings["model"]["available"]).iter().filter_map(entry).collect())
    }

    pub fn models(&self, current: Option<&Selection>) -> Vec<Model> {
        let default = current.or(self.first()).map(Selection::id);
        let model = |Entry { selection, label, levels }: &Entry| Model {
            default: default == Some(selection.id()),
            id: selection.id(),
            name: label.clone(),
            reasoning_levels: levels.clone(),
        };
        self.0.iter().map(model).collect()
    }

    pub fn ids(&self) -> String {
        let ids: Vec<_> = self.0.iter().map(|entry| entry.selection.id()).collect();
        if ids.is_empty() { "none".into() } else { ids.join(", ") }
    }

    /// What the session should use. A model that is not listed is left for the runtime to accept or refuse.
    pub fn choose(
        &self,
        (model, level): (Option<&str>, Option<&str>),
        current: Option<&Selection>,
        providers: &Providers,
    ) -> Result<Selection, Failure> {
        let no_model = || Failure::new(FailureKind::LoginNeeded, "it has no model that it can use");
        let chosen = match model {
            Some(name) => self.named(name, providers)?,
            None => current.or(self.first()).cloned().ok_or_else(no_model)?,
        };
        let entry = self.0.iter().find(|entry| entry.selection.id() == chosen.id());
        if let Some((level, Entry { levels, .. })) = level.zip(entry)
            && !levels.iter().any(|known| known == level)
        {
            let levels = if levels.is_empty() { "none".into() } else { levels.join(", ") };
            return Err(bad_option(format!("`{}` has no reasoning level `{level}`; it has {levels}", chosen.id())));
        }
        let kept = current.filter(|current| current.id() == chosen.id()).and_then(|current| current.level.clone());
        let level = level.map(String::from).or(kept).or(entry.and_then(|entry| entry.selection.level.clone()));
        Ok(Selection { level, ..chosen })
    }

    fn first(&self) -> Option<&Selection> {
        self.0.first().map(|entry| &entry.selection)
    }

    /// The provider can be left out if only one has the model.
    fn named(&self, name: &str, providers: &Providers) -> Result<Selection, Failure> {
        let listed = || self.0.iter().map(|entry| &entry.selection);
        let alike: Vec<_> = listed().filter(|selection| selection.model == name).collect();
        match (name.split_once('/'), &alike[..]) {
            (Some((provider, model)), _) if listed().any(|selection| selection.provider == provider) => {
                Ok(Selection { provider: provider.into(), model: model.into(), level: None })
            }
            (_, [only]) => Ok((*only).clone()),
            (Some((provider, model)), _) => {
                let provider = providers.account_named(provider).unwrap_or(provider).into();
                Ok(Selection { provider, model: model.into(), level: None })
            }
            (None, _) => Err(bad_option(format!("`{name}` names no single model; it offers {}", self.ids()))),
        }
    }
}
