//! The adapter's settings.

use reeve_sdk::adapter::{Failure, Setup};
use serde::Deserialize;

use crate::errors::bad_option;

/// The profile's `settings`. docs/zcode.md documents them.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub route: Route,
    pub builtin_table: String,
    pub personal_table: String,
    pub key_variable: String,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub enum Route {
    #[default]
    AppServer,
    Prompt,
}

impl Settings {
    pub fn of(setup: &Setup) -> Result<Self, Failure> {
        serde_json::from_str(&setup.settings).map_err(|error| bad_option(format!("its `settings` are wrong: {error}")))
    }
}
