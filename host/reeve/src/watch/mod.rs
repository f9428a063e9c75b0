//! The watching front end: dsh as an MCP server. It runs in the service's process, from when a dsh first attaches.

mod clients;
mod http;
mod id;
mod inbox;
mod notifications;
mod settings;
mod shapes;
mod shared;
mod tools;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use reeve_api::Home;
use reeve_api::observation::{ObservationApi, ObservationEvent, ObservationFrontEnd, ObservedAgent};
use serde_json::{Value, json};

use http::Server;
use notifications::Notifier;
use settings::Settings;
use shared::Shared;

pub struct Endpoint {
    home: Home,
    shared: Arc<Shared>,
    notifier: Notifier,
    server: Mutex<Option<Server>>,
}

impl Endpoint {
    pub fn new(home: Home) -> Self {
        let shared = Arc::<Shared>::default();
        Self { home, notifier: Notifier::new(shared.clone()), shared, server: Mutex::default() }
    }
}

impl ObservationFrontEnd for Endpoint {
    fn get_observed_agent(&self) -> ObservedAgent {
        crate::dsh::WATCHED
    }

    fn open(
        &self,
        observation: Arc<dyn ObservationApi>,
        row: Value,
        user_home: Option<PathBuf>,
    ) -> Result<String, String> {
        let mut server = self.server.lock().unwrap();
        let settings = Arc::new(Settings::load(&self.home, row, user_home).inspect_err(|_| *server = None)?);
        let before = std::mem::replace(&mut *self.shared.settings.write().unwrap(), settings.clone());
        if (&before.host, before.port, &before.token) != (&settings.host, settings.port, &settings.token) {
            self.shared.clients.end_all();
        }
        let running = server.take().filter(|_| (&before.host, before.port) == (&settings.host, settings.port));
        let running = running.map_or_else(|| Server::start(observation, self.shared.clone()), Ok)?;
        Ok(server.insert(running).url.clone())
    }

    fn handle_event(&self, event: ObservationEvent) {
        self.notifier.handle_event(event);
    }
}

/// What to put in an MCP client's configuration, token included, and any warnings about the settings.
/// `serving` is the endpoint's URL, if it is open.
pub fn client_configuration(home: &Home, serving: Option<String>) -> Result<(Value, Vec<String>), String> {
    let settings = Settings::load(home, Value::Null, std::env::home_dir())?;
    let url = match settings.port {
        0 => serving.ok_or("`port` is 0, so the address is known only once dsh is running")?,
        _ => http::url(settings.address()?),
    };
    let mut server = json!({"type": "http", "url": url});
    if !settings.token.is_empty() {
        server["headers"] = json!({"Authorization": format!("Bearer {}", settings.token)});
    }
    Ok((json!({"mcpServers": {"dsh": server}}), settings.warnings))
}
