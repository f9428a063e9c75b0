//! A remote agent's profile, resolved with one client's variables. docs/remote.md documents each key.

use std::path::Path;

use reeve_config::{AgentProfile, Environment, expand_variables};
use reeve_model::{Code, RemoteLocation, Result};

use super::endpoint::{Endpoint, EndpointSettings};

const PROXY_VARIABLES: [&str; 4] = ["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"];

#[derive(Clone)]
pub struct RemoteAgent {
    pub location: RemoteLocation,
    pub endpoint: Endpoint,
    /// As it is sent to the agent.
    pub cwd: String,
    /// `cwd`, normalised for policies.
    pub directory: String,
    /// Never stored or shown.
    pub secrets: Vec<String>,
}

impl RemoteAgent {
    /// None for a local agent. `config_path` is the file that has the profile.
    pub fn resolve(
        agent: &str,
        profile: &AgentProfile,
        client: &Environment,
        config_path: &Path,
    ) -> Result<Option<Self>> {
        let Some(location) = profile.get_remote_location() else { return Ok(None) };
        Self::new(location, profile, client, config_path).map(Some).map_err(|problem| {
            let file = config_path.display();
            Code::BadConfig.with_message(format!("the agent `{agent}` in {file} cannot be used: {problem}"))
        })
    }

    fn new(
        location: RemoteLocation,
        profile: &AgentProfile,
        client: &Environment,
        config_path: &Path,
    ) -> Result<Self, String> {
        let expand = |key: &str, text: &str| {
            expand_variables(text, |name| client.get(name)).map_err(|problem| format!("its `{key}` {problem}"))
        };
        let cwd = expand("cwd", &location.cwd)?;
        let directory = reeve_normalise::remote::directory(&cwd).ok_or("its `cwd` must be an absolute path")?;
        let headers = profile.headers.iter().map(|(name, value)| Ok((name.clone(), expand("headers", value)?)));
        let headers = headers.collect::<Result<Vec<_>, String>>()?;
        let ca_file = profile.ca_file.as_ref().map(|file| expand("ca_file", file)).transpose()?;

        let variables = client.filter_for_storage(&profile.list_remote_variables()).secret_names;
        let values = variables.iter().filter_map(|name| client.get(name));
        // A server that repeats a credential may leave out the `Bearer` before it.
        let credentials = headers.iter().flat_map(|(_, value)| value.split([' ', ';']).chain([value.as_str()]));
        let secrets = values.chain(credentials).map(String::from).collect();

        let get_first_set =
            |names: &[&str]| names.iter().find_map(|name| client.get(name).filter(|set| !set.is_empty()));
        let endpoint = Endpoint::new(EndpointSettings {
            url: expand("url", profile.url.as_deref().unwrap_or_default())?,
            headers,
            ca_file: ca_file
                .map(|file| config_path.with_file_name("").join(client.expand_path(&file).unwrap_or(file.into()))),
            bearer_subprotocol: profile.bearer_subprotocol,
            clear_text_headers: profile.clear_text_headers,
            proxy: get_first_set(&PROXY_VARIABLES).map(String::from),
            no_proxy: get_first_set(&["no_proxy", "NO_PROXY"]).unwrap_or_default().into(),
        })?;
        Ok(Self { location, endpoint, cwd, directory, secrets })
    }
}
