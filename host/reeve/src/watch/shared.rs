//! The state that the HTTP server and the notifier share.

use std::sync::{Arc, RwLock};

use super::clients::Clients;
use super::settings::Settings;

#[derive(Default)]
pub struct Shared {
    /// Those of the dsh that attached last.
    pub settings: RwLock<Arc<Settings>>,
    pub clients: Clients,
}

impl Shared {
    pub fn settings(&self) -> Arc<Settings> {
        self.settings.read().unwrap().clone()
    }
}
