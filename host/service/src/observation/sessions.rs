//! The observed sessions, and what they have done recently.

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;

use reeve_api::observation::{ObservedSession, Problem};
use reeve_model::Timestamp;
use reeve_model::sighting::{Activity, Sighting, WatchedSession};
use reeve_model::text::head;

const MAX_PROBLEMS: usize = 10;
/// Beyond this, the least recently active session is evicted until it is active again.
const MAX_SESSIONS: usize = 256;

#[derive(Default)]
pub struct SessionRegistry {
    sessions: BTreeMap<String, SessionEntry>,
    sighting_count: u64,
    pub call_count: u64,
    /// The name and the hint of the last finished call.
    pub last_call: Option<(String, String)>,
    /// Newest first.
    pub problems: VecDeque<Problem>,
}

struct SessionEntry {
    session: ObservedSession,
    connection_id: u64,
    /// The value of `sighting_count` when it last started or stopped working.
    last_active: u64,
}

impl SessionEntry {
    /// A working session ranks above an idle one, and then the more recently active.
    fn rank(&self) -> (bool, u64) {
        (self.session.working, self.last_active)
    }
}

impl SessionRegistry {
    /// Returns whether the session is new.
    pub fn record(&mut self, connection_id: u64, Sighting { session, activity }: &Sighting, now: Timestamp) -> bool {
        self.sighting_count += 1;
        let last_active = self.sighting_count;
        let create_entry = |working| SessionEntry {
            session: ObservedSession { info: session.clone(), working },
            connection_id,
            last_active,
        };
        let is_new = session.directory.is_some() && !session.id.is_empty() && !self.sessions.contains_key(&session.id);
        if is_new {
            self.evict_if_full();
            self.sessions.insert(session.id.clone(), create_entry(false));
        }
        match (activity, self.sessions.get_mut(&session.id)) {
            (Activity::Working | Activity::Idle, Some(entry)) => *entry = create_entry(*activity == Activity::Working),
            (Activity::Closed, _) => drop(self.sessions.remove(&session.id)),
            (Activity::Problem(message), _) => self.add_problem(&session.id, message, now),
            (Activity::Finished { call, error, .. }, _) => {
                self.call_count += 1;
                self.last_call = Some((call.name.clone(), call.hint.clone()));
                if let Some(error) = error {
                    self.add_problem(&session.id, &format!("{} failed: {error}", call.name), now);
                }
            }
            _ => {}
        }
        is_new
    }

    pub fn iter(&self) -> impl Iterator<Item = &ObservedSession> {
        self.sessions.values().map(|entry| &entry.session)
    }

    pub fn is_any_working(&self) -> bool {
        self.iter().any(|session| session.working)
    }

    pub fn list_directories(&self) -> impl Iterator<Item = PathBuf> {
        self.iter().filter_map(|session| session.info.directory.clone())
    }

    pub fn list_for_connection(&self, connection_id: u64) -> Vec<WatchedSession> {
        let entries = self.sessions.values().filter(|entry| entry.connection_id == connection_id);
        entries.map(|entry| entry.session.info.clone()).collect()
    }

    pub fn get_connection_id(&self, session_id: &str) -> Option<u64> {
        self.sessions.get(session_id).map(|entry| entry.connection_id)
    }

    /// The id of the best session for a message, or with `required_id` that one if it takes messages.
    pub fn select_recipient(&self, required_id: Option<&str>) -> Option<&str> {
        let is_eligible = |entry: &&SessionEntry| {
            !entry.session.info.subordinate && required_id.is_none_or(|id| id == entry.session.info.id)
        };
        Some(&self.sessions.values().filter(is_eligible).max_by_key(|entry| entry.rank())?.session.info.id)
    }

    fn evict_if_full(&mut self) {
        if self.sessions.len() >= MAX_SESSIONS
            && let Some((id, _)) = self.sessions.iter().min_by_key(|(_, entry)| entry.rank())
        {
            self.sessions.remove(&id.clone());
        }
    }

    fn add_problem(&mut self, session: &str, message: &str, at: Timestamp) {
        self.problems.push_front(Problem { session: session.into(), message: head(message, 400).into(), at });
        self.problems.truncate(MAX_PROBLEMS);
    }
}
