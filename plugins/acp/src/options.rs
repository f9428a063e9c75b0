//! A session's mode, model, reasoning level and other options: what is in force, and how to ask for another.

use std::fmt;

use reeve_sdk::adapter::{Failure, FailureKind, Model};
use reeve_sdk::json::{items, string};
use serde_json::{Value, json};

pub enum Choice {
    Mode,
    Model,
    Reasoning,
    /// Any other config option, by its id.
    Other(String),
}

/// The session's state as the agent gave it. Config options have replaced the `modes` and `models` of older agents.
#[derive(Default)]
pub struct Options(Value);

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Reasoning => f.write_str("reasoning level"),
            Self::Other(id) => write!(f, "`{id}` value"),
            named => f.write_str(named.key()),
        }
    }
}

impl Choice {
    pub const NAMED: [Self; 3] = [Self::Mode, Self::Model, Self::Reasoning];

    /// What the user sets it by.
    fn key(&self) -> &str {
        match self {
            Self::Mode => "mode",
            Self::Model => "model",
            Self::Reasoning => "reasoning",
            Self::Other(id) => id,
        }
    }

    /// The older form's state, list, id of an entry and current value.
    fn older(&self) -> Option<[&'static str; 4]> {
        match self {
            Self::Model => Some(["models", "availableModels", "modelId", "currentModelId"]),
            Self::Mode => Some(["modes", "availableModes", "id", "currentModeId"]),
            Self::Reasoning | Self::Other(_) => None,
        }
    }
}

impl Options {
    pub fn new(session: &Value) -> Self {
        Self(json!({"configOptions": session["configOptions"], "modes": session["modes"], "models": session["models"]}))
    }

    fn option(&self, choice: &Choice) -> Option<&Value> {
        let by = |key: &str, value: &str| items(&self.0["configOptions"]).iter().find(|option| option[key] == value);
        let in_category = |category| by("category", category).or_else(|| by("id", category));
        match choice {
            Choice::Other(id) => by("id", id),
            Choice::Reasoning => in_category("thought_level"),
            named => in_category(named.key()),
        }
    }

    /// Another option must exist, and must not be a second way to the mode or the model, which policies have a say in.
    pub fn check(&self, choice: &Choice) -> Result<(), Failure> {
        let Choice::Other(id) = choice else { return Ok(()) };
        let named = |option: &Value| Choice::NAMED.into_iter().find(|named| self.option(named) == Some(option));
        let problem = match self.option(choice).map(named) {
            Some(None) => return Ok(()),
            Some(Some(named)) => format!("its option `{id}` is the {named}, so set it with `{}`", named.key()),
            None => {
                let others = items(&self.0["configOptions"]).iter().filter(|option| named(option).is_none());
                let ids: Vec<_> = others.filter_map(|option| string(&option["id"])).collect();
                format!("it has no option `{id}` (it offers {})", listed(&ids))
            }
        };
        Err(Failure::new(FailureKind::BadOption, problem))
    }

    pub fn current(&self, choice: &Choice) -> Option<String> {
        match self.option(choice) {
            Some(option) => string(&option["currentValue"]),
            None => choice.older().and_then(|[state, _, _, current]| string(&self.0[state][current])),
        }
    }

    /// Each value on offer, with its name.
    fn offered(&self, choice: &Choice) -> Vec<(String, String)> {
        let entry = |entry: &Value, id: &str| Some((string(&entry[id])?, string(&entry["name"]).unwrap_or_default()));
        match (self.option(choice), choice.older()) {
            (Some(option), _) => {
                // Values may come in groups.
                let entries =
                    items(&option["options"]).iter().flat_map(|item| [item].into_iter().chain(items(&item["options"])));
                entries.filter_map(|item| entry(item, "value")).collect()
            }
            (None, Some([state, list, id, _])) => {
                items(&self.0[state][list]).iter().filter_map(|item| entry(item, id)).collect()
            }
            (None, None) => Vec::new(),
        }
    }

    /// The method and params that ask for a value. Some agents accept any word, so it is checked here.
    pub fn request(&self, choice: &Choice, wanted: &str) -> Result<(&'static str, Value), Failure> {
        let offered: Vec<_> = self.offered(choice).into_iter().map(|(id, _)| id).collect();
        match (self.option(choice), choice) {
            _ if !offered.iter().any(|id| id == wanted) => {
                let problem = format!("it has no {choice} `{wanted}` (it offers {})", listed(&offered));
                Err(Failure::new(FailureKind::BadOption, problem))
            }
            (Some(option), _) => Ok(("session/set_config_option", json!({"configId": option["id"], "value": wanted}))),
            (None, Choice::Mode) => Ok(("session/set_mode", json!({"modeId": wanted}))),
            (None, _) => Ok(("session/set_model", json!({"modelId": wanted}))),
        }
    }

    /// Takes in the agent's answer to a request. Only a config option's says what is now in force.
    pub fn accepted(&mut self, choice: &Choice, wanted: &str, result: &Value) {
        if result["configOptions"].is_array() {
            self.0["configOptions"] = result["configOptions"].clone();
        } else if let (None, Some([state, _, _, current])) = (self.option(choice), choice.older()) {
            self.0[state][current] = wanted.into();
        }
    }

    /// An agent gives the reasoning levels of the current model only; they are listed for all.
    pub fn models(&self) -> Vec<Model> {
        let (current, levels) = (self.current(&Choice::Model), self.offered(&Choice::Reasoning));
        let reasoning_levels: Vec<_> = levels.into_iter().map(|(id, _)| id).collect();
        let model = |(id, name)| Model {
            default: Some(&id) == current.as_ref(),
            id,
            name,
            reasoning_levels: reasoning_levels.clone(),
        };
        self.offered(&Choice::Model).into_iter().map(model).collect()
    }
}

fn listed(offered: &[String]) -> String {
    if offered.is_empty() { "no choice".into() } else { offered.join(", ") }
}
