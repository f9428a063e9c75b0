//! One process of an observed agent, at the other end of a pipe. docs/watching.md lists the messages.

use std::collections::HashMap;
use std::sync::Arc;

use reeve_api::observation::{Intent, ObservationApi, ObservedAgent};
use reeve_api::{Message, OfflinePolicy, Pipe};
use reeve_config::{Environment, Home, UserConfig, has_enforced_policies};
use reeve_model::SecretRedactor;
use reeve_model::sighting::{Activity, Sighting};
use reeve_plugins::PluginRegistry;
use reeve_wasm::{Observer, World};
use serde_json::Value;
use tokio::sync::watch;

use super::ObservationHub;
use super::authorizer::{Authorization, ToolCallAuthorizer};
use crate::scheduler::Scheduler;

pub struct AgentConnection<'a> {
    id: u64,
    hub: &'a Arc<ObservationHub>,
    hub_changed: watch::Receiver<()>,
    home: &'a Home,
    plugins: &'a PluginRegistry,
    agent: ObservedAgent,
    environment: &'a Environment,
    /// None before the first event, and after a trap.
    observer: Option<Observer>,
    authorizer: ToolCallAuthorizer<'a>,
    has_rules: bool,
    redactor: SecretRedactor,
    /// For each session, the end of its stream that may be the start of a secret.
    partial_secrets: HashMap<String, String>,
    sent_policy: Option<OfflinePolicy>,
    /// Set if the peer is the demo's stand-in for an agent. No real model may see an intent that was set for that.
    intent_to_restore: Option<Option<Intent>>,
}

impl<'a> AgentConnection<'a> {
    pub fn new(
        hub: &'a Arc<ObservationHub>,
        home: &'a Home,
        plugins: &'a PluginRegistry,
        scheduler: &'a Scheduler,
        environment: &'a Environment,
    ) -> Self {
        let ((id, hub_changed), agent) = (hub.add_connection(), hub.get_observed_agent());
        Self {
            id,
            hub,
            hub_changed,
            home,
            plugins,
            agent,
            environment,
            observer: None,
            authorizer: ToolCallAuthorizer::new(home, plugins, scheduler, agent.agent, environment),
            has_rules: has_enforced_policies(home),
            redactor: SecretRedactor::for_environment(&environment.0, &[]),
            partial_secrets: HashMap::new(),
            sent_policy: None,
            intent_to_restore: None,
        }
    }

    /// Returns when the pipe closes.
    pub async fn serve(mut self, mut pipe: Pipe) {
        self.hub_changed.mark_changed();
        loop {
            let messages = tokio::select! {
                biased;
                _ = self.hub_changed.changed() => self.collect_updates(),
                message = pipe.incoming.recv() => match message {
                    Some(message) => self.handle_message(message).await.into_iter().collect(),
                    None => return,
                },
            };
            for message in messages {
                let _ = pipe.outgoing.send(message).await;
            }
        }
    }

    /// Returns the reply, if the message is a request.
    async fn handle_message(&mut self, Message { method, params, id }: Message) -> Option<Message> {
        match (method.as_str(), params) {
            ("settings", settings) => {
                let address = self.hub.open_front_end(settings, self.environment.get_home());
                id.map(|id| Message::reply(id, address))
            }
            ("event", Value::String(event)) => {
                let authorization = self.handle_event(&event).await;
                id.map(|id| Message::reply(id, authorization))
            }
            ("rehearsal", _) => {
                self.intent_to_restore = Some(self.hub.get_overview().intent);
                id.map(|id| Message::reply(id, ()))
            }
            _ => id.map(|id| Message::reply(id, ())),
        }
    }

    fn collect_updates(&mut self) -> Vec<Message> {
        let policy = self.hub.build_offline_policy(self.agent.agent, self.has_rules);
        let is_changed = self.sent_policy.replace(policy.clone()).as_ref() != Some(&policy);
        let messages =
            self.hub.take_outbound_messages(self.id).into_iter().map(|message| Message::new("letter", message));
        is_changed.then(|| Message::new("standing", policy)).into_iter().chain(messages).collect()
    }

    /// The result matters only for an event that proposes a tool call.
    async fn handle_event(&mut self, event: &str) -> Authorization {
        let deny = |cause: &str| Authorization::Deny { reason: format!("Reeve could not read this call: {cause}") };
        let sightings = match self.parse_event(event).await {
            Ok(sightings) => sightings,
            Err(error) => {
                tracing::warn!("{error}");
                return deny(&error.to_string());
            }
        };
        let mut authorization = None;
        for Sighting { mut session, activity } in sightings {
            // Text events are too frequent for a system call each, and their session is known already.
            let directory = session.directory.filter(|_| !matches!(activity, Activity::Text(_) | Activity::Thought(_)));
            session.directory = directory.map(|directory| dunce::canonicalize(&directory).unwrap_or(directory));
            match (&activity, &session.directory) {
                (Activity::Proposed(call), Some(directory))
                    if !matches!(authorization, Some(Authorization::Deny { .. })) =>
                {
                    let find_lock = || self.hub.find_lock_for(self.agent.agent);
                    authorization = Some(self.authorizer.authorize_call(directory, call, find_lock).await);
                }
                (Activity::Proposed(_), _) => {}
                _ => self.record_sighting(Sighting { session, activity }).await,
            }
        }
        authorization.unwrap_or_else(|| deny("its arguments are not well-formed text, or are nested too deeply"))
    }

    async fn record_sighting(&mut self, Sighting { session, activity }: Sighting) {
        let new_turn_directory = session.directory.clone().filter(|_| activity == Activity::Working);
        if matches!(activity, Activity::Said(_) | Activity::TurnEnded { .. } | Activity::Closed)
            && let Some(rest) = self.partial_secrets.remove(&session.id).filter(|rest| !rest.is_empty())
        {
            self.hub.record_sighting(self.id, &Sighting { session: session.clone(), activity: Activity::Text(rest) });
        }
        let activity = self.redact_activity(&session.id, activity);
        self.hub.record_sighting(self.id, &Sighting { session, activity });
        if let Some(directory) = new_turn_directory {
            self.authorizer.reload_policies(&directory).await;
            self.has_rules = has_enforced_policies(self.home);
            self.hub.notify_connections();
        }
    }

    /// Clients are not shown the secrets in the agent's environment.
    fn redact_activity(&mut self, session_id: &str, mut activity: Activity) -> Activity {
        match &mut activity {
            Activity::Text(text) | Activity::Thought(text) => {
                let partial_secret = self.partial_secrets.entry(session_id.into()).or_default();
                text.insert_str(0, partial_secret);
                *partial_secret = self.redactor.redact_chunk(text);
            }
            Activity::Said(text) => *text = self.redactor.redact_secrets(text).into(),
            Activity::Problem(text) | Activity::TurnEnded { failure: Some(text) } => *text = self.redactor.redact(text),
            Activity::Finished { call, error, .. } => {
                // The hint may end in the middle of a secret.
                call.hint = self.redactor.redact(&call.hint);
                self.redactor.redact_chunk(&mut call.hint);
                *error = error.as_deref().map(|error| self.redactor.redact(error));
            }
            _ => {}
        }
        activity
    }

    async fn parse_event(&mut self, event: &str) -> Result<Vec<Sighting>, reeve_wasm::Error> {
        let mut observer = match self.observer.take() {
            Some(observer) => observer,
            None => self.load_observer().await?,
        };
        let sightings = observer.observe(event).await?;
        self.observer = Some(observer);
        Ok(sightings)
    }

    async fn load_observer(&self) -> Result<Observer, reeve_wasm::Error> {
        // The authorizer reports a broken configuration.
        let (config, reference) = (UserConfig::load(self.home).unwrap_or_default(), (self.agent.observer, "".as_ref()));
        let component =
            self.plugins.load_configured(&config, self.environment, reference, World::Observer, None).await?;
        let observer = Observer::new(&component).await?;
        self.hub.set_read_only_tools(&observer.read_only_tools);
        Ok(observer)
    }
}

impl Drop for AgentConnection<'_> {
    fn drop(&mut self) {
        self.hub.remove_connection(self.id);
        if let Some(intent) = self.intent_to_restore.take() {
            self.hub.restore_intent(intent);
        }
    }
}
