//! A session's mode, model and reasoning level, as the editor offers them.

use agent_client_protocol::v1::schema as acp;
use reeve_api::Choices;
use reeve_model::Approval;
use reeve_model::session::Model;
use reeve_model::text::name;

use super::error::{Result, invalid_params};

pub const MODE: &str = "mode";
const MODEL: &str = "model";
const REASONING: &str = "reasoning";
/// Shown while a choice is left to the agent.
const DEFAULT: &str = "default";

pub struct Menu {
    pub chosen: Choices,
    modes: Vec<Approval>,
    models: Vec<Model>,
}

impl Menu {
    pub fn new(chosen: Choices, models: Vec<Model>) -> Self {
        let mut modes = vec![Approval::AskBeforeEdits, Approval::Auto];
        if !modes.contains(&chosen.approval) {
            modes.push(chosen.approval);
        }
        Self { chosen, modes, models }
    }

    pub fn modes(&self) -> acp::SessionModeState {
        let mode = |&approval: &Approval| {
            let (label, description) = words(approval);
            acp::SessionMode::new(mode_id(approval), label).description(description)
        };
        acp::SessionModeState::new(mode_id(self.chosen.approval), self.modes.iter().map(mode).collect())
    }

    pub fn options(&self) -> Vec<acp::SessionConfigOption> {
        use acp::SessionConfigOptionCategory::{Mode, Model, ThoughtLevel};
        let option = |(id, label, category)| {
            let (current, values) = self.values(id);
            let values = values.into_iter().map(|(value, label)| acp::SessionConfigSelectOption::new(value, label));
            let values: Vec<_> = values.collect();
            (values.len() > 1).then(|| acp::SessionConfigOption::select(id, label, current, values).category(category))
        };
        [(MODE, "Approval", Mode), (MODEL, "Model", Model), (REASONING, "Reasoning", ThoughtLevel)]
            .into_iter()
            .filter_map(option)
            .collect()
    }

    pub fn choose(&mut self, option: &str, value: &str) -> Result<()> {
        if ![MODE, MODEL, REASONING].contains(&option) {
            return Err(invalid_params(format!(
                "there is no option {option:?}; choose {MODE}, {MODEL} or {REASONING}"
            )));
        }
        let (current, offered) = self.values(option);
        let offered: Vec<_> = offered.into_iter().map(|(value, _)| value).collect();
        let Some(index) = offered.iter().position(|offered| offered == value) else {
            return Err(invalid_params(format!(
                "there is no {option} {value:?}; choose one of: {}",
                offered.join(", ")
            )));
        };
        let named = Some(value.to_owned());
        match option {
            _ if value == current => {}
            MODE => self.chosen.approval = self.modes[index],
            MODEL => {
                self.chosen.model = named;
                let levels = self.model().map_or_default(|model| model.reasoning_levels.clone());
                self.chosen.reasoning.take_if(|level| !levels.contains(level));
            }
            _ => self.chosen.reasoning = named,
        }
        Ok(())
    }

    fn model(&self) -> Option<&Model> {
        self.models.iter().find(|model| self.chosen.model.as_ref().map_or(model.default, |id| *id == model.id))
    }

    /// An option's current value, and each value with its label. The current one is always among them.
    fn values(&self, option: &str) -> (String, Vec<(String, String)>) {
        let (current, mut values): (_, Vec<_>) = match option {
            MODE => (
                Some(mode_id(self.chosen.approval)),
                self.modes.iter().map(|&mode| (mode_id(mode), words(mode).0.into())).collect(),
            ),
            MODEL => (
                self.chosen.model.clone().or(self.model().map(|model| model.id.clone())),
                self.models.iter().map(|model| (model.id.clone(), model.name.clone())).collect(),
            ),
            _ => (
                self.chosen.reasoning.clone(),
                self.model().iter().flat_map(|model| &model.reasoning_levels).map(|l| (l.clone(), l.clone())).collect(),
            ),
        };
        let current = current.unwrap_or(DEFAULT.into());
        if !values.iter().any(|(value, _)| *value == current) {
            values.insert(0, (current.clone(), current.clone()));
        }
        (current, values)
    }
}

fn mode_id(approval: Approval) -> String {
    name(&approval).replace('-', "_")
}

fn words(approval: Approval) -> (&'static str, &'static str) {
    match approval {
        Approval::Deny => ("Deny", "Any request fails the turn"),
        Approval::ReadOnly => ("Read only", "Nothing may be changed"),
        Approval::AskBeforeEdits => {
            ("Ask before edits", "Asks before each edit, and each command that may change something")
        }
        Approval::Auto => ("Auto", "Edits the project unasked, and asks about plans and risky commands"),
        Approval::Allow => ("Allow", "Asks only where a rule says so"),
    }
}
