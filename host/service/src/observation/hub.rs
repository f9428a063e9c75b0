//! The state that observed agents and their clients share. It stores each change, and reports it to both sides.

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use reeve_api::observation::{
    Alert, Intent, LockRequest, LockStatus, ObservationApi, ObservationEvent, ObservationFrontEnd, ObservedAgent,
    Overview, QueuedAlert, Review, WriteLock,
};
use reeve_api::{OfflinePolicy, SharedState};
use reeve_config::Home;
use reeve_model::sighting::{Activity, Sighting};
use reeve_model::{Code, Result};
use reeve_platform::now;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::lock::{build_lock, check_owner, resolve_lock_directory};
use super::messages::{MessageBody, MessageQueue, OutboundMessage};
use super::sessions::SessionRegistry;
use crate::lifecycle::Lifecycle;
use crate::scheduler::Scheduler;

/// Timers pause while a machine is suspended, but a lock expires by the wall clock.
const MAX_EXPIRY_SLEEP: Duration = Duration::from_secs(30);

pub struct ObservationHub {
    state_file: PathBuf,
    front_end: Box<dyn ObservationFrontEnd>,
    scheduler: Scheduler,
    state: Mutex<HubState>,
    connection_count: AtomicU64,
    /// Fires when there may be something to send to the agents.
    changed: watch::Sender<()>,
}

/// The fields that are not skipped are stored.
#[derive(Default, Serialize, Deserialize)]
struct HubState {
    #[serde(flatten)]
    shared: SharedState,
    #[serde(rename = "notes")]
    messages: MessageQueue,
    #[serde(skip)]
    sessions: SessionRegistry,
    /// The last lock, if it expired and none has followed it.
    #[serde(skip)]
    expired_lock: Option<WriteLock>,
    /// What [`ObservationFrontEnd::open`] last returned.
    #[serde(skip)]
    address: Option<Result<String, String>>,
}

impl ObservationHub {
    pub fn open(home: &Home, scheduler: Scheduler, front_end: Box<dyn ObservationFrontEnd>) -> Self {
        let state_file = home.observation_state();
        let state: HubState = std::fs::read(&state_file).map_or_default(|json| {
            let parsed = serde_json::from_slice(&json);
            parsed
                .inspect_err(|error| tracing::warn!("{} is damaged: {error}", state_file.display()))
                .unwrap_or_default()
        });
        scheduler.reserve(state.shared.lock.iter().flat_map(|lock| lock.directories.clone()).collect());
        let (state, connection_count, changed) = (state.into(), AtomicU64::default(), watch::Sender::new(()));
        Self { state_file, front_end, scheduler, state, connection_count, changed }
    }

    /// Where clients can connect, or why they cannot. None until an agent has connected.
    pub fn get_address(&self) -> Option<Result<String, String>> {
        self.lock_state().address.clone()
    }

    pub fn get_lock(&self) -> Option<WriteLock> {
        self.lock_state().shared.lock.clone()
    }

    /// Expires each lock on time, and keeps the service running until then. It never returns.
    pub async fn expire_locks(&self, lifecycle: &Lifecycle) {
        let mut changed = self.changed.subscribe();
        loop {
            let remaining = self.get_lock().map(|lock| Duration::from_millis(lock.expires_at.saturating_sub(now())));
            let _activity = remaining.map(|_| lifecycle.begin_activity());
            tokio::select! {
                _ = changed.changed() => {}
                () = tokio::time::sleep(remaining.unwrap_or_default().min(MAX_EXPIRY_SLEEP)), if remaining.is_some() => {}
            }
        }
    }

    pub(super) fn get_observed_agent(&self) -> ObservedAgent {
        self.front_end.get_observed_agent()
    }

    /// Returns the connection's id, and a receiver that fires when there may be something to send on it.
    pub(super) fn add_connection(&self) -> (u64, watch::Receiver<()>) {
        (self.connection_count.fetch_add(1, Ordering::Relaxed), self.changed.subscribe())
    }

    pub(super) fn remove_connection(&self, connection_id: u64) {
        let sessions = self.lock_state().sessions.list_for_connection(connection_id);
        for session in sessions {
            self.record_sighting(connection_id, &Sighting { session, activity: Activity::Closed });
        }
    }

    pub(super) fn notify_connections(&self) {
        self.changed.send_replace(());
    }

    pub(super) fn open_front_end(
        self: &Arc<Self>,
        settings: serde_json::Value,
        user_home: Option<PathBuf>,
    ) -> Result<String, String> {
        let address = self.front_end.open(self.clone(), settings, user_home);
        match &address {
            Ok(address) => tracing::info!(address, "watching"),
            Err(problem) => tracing::warn!("nobody can watch: {problem}"),
        }
        let mut state = self.lock_state();
        self.assign_messages(&mut state);
        state.address.insert(address).clone()
    }

    pub(super) fn find_lock_for(&self, agent: &str) -> Option<WriteLock> {
        self.lock_state().shared.find_lock_for(agent).cloned()
    }

    pub(super) fn build_offline_policy(&self, agent: &str, has_rules: bool) -> OfflinePolicy {
        OfflinePolicy::new(&self.lock_state().shared, agent, has_rules)
    }

    pub(super) fn take_outbound_messages(&self, connection_id: u64) -> Vec<OutboundMessage> {
        let state = &mut *self.lock_state();
        state.messages.take_outbound(connection_id, &state.sessions)
    }

    pub(super) fn set_read_only_tools(&self, tools: &[String]) {
        let mut state = self.lock_state();
        if state.shared.read_only_tools != tools {
            state.shared.read_only_tools = tools.into();
            let _ = self.commit(&state);
        }
    }

    /// It does nothing while a session is open, since the current intent may be meant for that.
    pub(super) fn restore_intent(&self, intent: Option<Intent>) {
        let mut state = self.lock_state();
        if state.sessions.iter().next().is_none() {
            if let Some(intent) = &intent {
                self.front_end.handle_event(ObservationEvent::Intent(intent));
            }
            state.shared.intent = intent;
            let _ = self.commit(&state);
        }
    }

    pub(super) fn record_sighting(&self, connection_id: u64, sighting: &Sighting) {
        let state = &mut *self.lock_state();
        let is_new_session = state.sessions.record(connection_id, sighting, now());
        if let Some(lock) = state.shared.lock.as_mut().filter(|lock| is_new_session && lock.everywhere) {
            lock.directories.extend(state.sessions.list_directories());
            self.scheduler.reserve(lock.directories.iter().cloned().collect());
            let _ = self.commit(state);
        }
        let SessionRegistry { call_count, problems, .. } = &state.sessions;
        let working = state.sessions.is_any_working();
        self.front_end.handle_event(ObservationEvent::Seen { sighting, working, calls: *call_count, problems });
        if state.messages.handle_sighting(sighting, |event| self.front_end.handle_event(event)) {
            let _ = self.commit(state);
        }
        if sighting.activity == Activity::Working {
            self.assign_messages(state);
        }
    }

    fn queue_message(&self, state: &mut HubState, body: MessageBody, recipient: Option<String>) -> Result<()> {
        state.messages.push(body, recipient);
        self.assign_messages(state);
        Ok(self.commit(state)?)
    }

    fn assign_messages(&self, state: &mut HubState) {
        if state.messages.assign_sessions(&state.sessions) {
            self.notify_connections();
        }
    }

    fn remove_lock(&self, state: &mut HubState) -> io::Result<()> {
        state.shared.lock = None;
        self.scheduler.reserve(Vec::new());
        self.front_end.handle_event(ObservationEvent::Lock(None));
        self.commit(state)
    }

    /// First removes an expired lock, so that no caller ever sees one.
    fn lock_state(&self) -> MutexGuard<'_, HubState> {
        let mut state = self.state.lock().unwrap();
        if let Some(expired) = state.shared.lock.take_if(|lock| lock.expires_at <= now()) {
            state.expired_lock = Some(expired);
            let _ = self.remove_lock(&mut state);
        }
        state
    }

    /// Notifies the agents of a change, and stores it.
    fn commit(&self, state: &HubState) -> io::Result<()> {
        self.notify_connections();
        reeve_platform::replace_file(&self.state_file, serde_json::to_string(state)?).map_err(|error| {
            let problem = format!(
                "cannot write {}: {error}; the change is lost when the service exits",
                self.state_file.display()
            );
            tracing::warn!("{problem}");
            io::Error::other(problem)
        })
    }
}

impl ObservationApi for ObservationHub {
    fn get_overview(&self) -> Overview {
        let HubState { shared, messages, sessions, .. } = &*self.lock_state();
        Overview {
            working: sessions.is_any_working(),
            calls: sessions.call_count,
            last_call: sessions.last_call.clone(),
            problems: sessions.problems.iter().cloned().collect(),
            intent: shared.intent.clone(),
            lock: shared.lock.clone(),
            undelivered_alerts: messages.count_alerts(),
            sessions: sessions.iter().cloned().collect(),
        }
    }

    fn set_intent(&self, text: String, by: String) -> Result<Intent> {
        let (mut state, intent) = (self.lock_state(), Intent { text, by, at: now() });
        self.front_end.handle_event(ObservationEvent::Intent(state.shared.intent.insert(intent.clone())));
        self.commit(&state)?;
        Ok(intent)
    }

    fn acquire_lock(&self, request: LockRequest) -> Result<WriteLock> {
        let directory = request.directory.as_deref().map(resolve_lock_directory).transpose()?;
        let state = &mut *self.lock_state();
        let request = LockRequest { directory, ..request };
        let lock = build_lock(request, state.shared.lock.as_ref(), state.sessions.list_directories(), now())?;
        let reserved = self.scheduler.try_reserve(lock.directories.iter().cloned().collect());
        reserved.map_err(|holder| Code::Conflict.with_message(format!("{holder}; wait for it to end")))?;
        state.expired_lock = None;
        self.front_end.handle_event(ObservationEvent::Lock(Some(state.shared.lock.insert(lock.clone()))));
        self.commit(state)?;
        Ok(lock)
    }

    fn release_lock(&self, owner: &str) -> Result<()> {
        let mut state = self.lock_state();
        check_owner(
            state.shared.lock.as_ref().ok_or_else(|| Code::Conflict.with_message("nobody holds the lock"))?,
            owner,
        )?;
        Ok(self.remove_lock(&mut state)?)
    }

    fn get_lock_status(&self) -> LockStatus {
        let state = self.lock_state();
        let held = state.shared.lock.clone().map(LockStatus::Held);
        held.or(state.expired_lock.clone().map(LockStatus::Expired)).unwrap_or(LockStatus::Free)
    }

    fn send_alert(&self, alert: Alert, session: Option<String>) -> Result<QueuedAlert> {
        let state = &mut *self.lock_state();
        let duplicate = state.messages.find_duplicate(&alert, session.as_deref()).cloned();
        if duplicate.is_none() {
            state.messages.reserve_slot(session.as_deref(), &state.sessions)?;
            self.queue_message(state, MessageBody::Alert(alert.clone()), session)?;
        }
        Ok(QueuedAlert { alert: duplicate.unwrap_or(alert), undelivered: state.messages.count_alerts() })
    }

    fn request_review(
        &self,
        review: Review,
        session: Option<String>,
        on_accepted: &dyn Fn() -> Result<()>,
    ) -> Result<()> {
        let state = &mut *self.lock_state();
        state.messages.reserve_slot(session.as_deref(), &state.sessions)?;
        on_accepted()?;
        self.queue_message(state, MessageBody::Review(review), session)
    }
}
