//! The MCP sessions, and the stream of notifications that each may have open.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::{Value, json};
use tokio::sync::mpsc;

const MAX_SESSIONS: usize = 256;
/// How many notifications a client may fall behind before its stream is ended.
const BACKLOG: usize = 1024;

#[derive(Default)]
pub struct Clients(Mutex<HashMap<String, Session>>);

struct Session {
    used: Instant,
    stream: Option<mpsc::Sender<Arc<str>>>,
}

impl Session {
    fn listens(&self) -> bool {
        self.stream.as_ref().is_some_and(|stream| !stream.is_closed())
    }
}

impl Clients {
    /// Few clients end their sessions, so a new one displaces the stalest of those that do not listen, or else of all.
    pub fn begin(&self) -> String {
        let (mut sessions, id) = (self.0.lock().unwrap(), super::id::generate_uuid());
        if sessions.len() >= MAX_SESSIONS {
            let stalest = sessions.iter().min_by_key(|(_, session)| (session.listens(), session.used));
            let stalest = stalest.map_or_default(|(id, _)| id.clone());
            sessions.remove(&stalest);
        }
        sessions.insert(id.clone(), Session { used: Instant::now(), stream: None });
        id
    }

    /// False if there is no such session.
    pub fn touch(&self, id: &str) -> bool {
        self.0.lock().unwrap().get_mut(id).map(|session| session.used = Instant::now()).is_some()
    }

    /// None if the session has a stream already.
    pub fn listen(&self, id: &str) -> Option<mpsc::Receiver<Arc<str>>> {
        let (sender, receiver) = mpsc::channel(BACKLOG);
        self.0.lock().unwrap().get_mut(id).filter(|session| !session.listens())?.stream = Some(sender);
        Some(receiver)
    }

    pub fn end(&self, id: &str) {
        self.0.lock().unwrap().remove(id);
    }

    pub fn end_all(&self) {
        self.0.lock().unwrap().clear();
    }

    /// Never waits. Null `params` are left out, since MCP has no such thing.
    pub fn notify(&self, name: &str, params: Value) {
        let mut message = json!({"jsonrpc": "2.0", "method": format!("notifications/dsh/{name}")});
        if !params.is_null() {
            message["params"] = params;
        }
        let message: Arc<str> = message.to_string().into();
        for session in self.0.lock().unwrap().values_mut() {
            session.stream.take_if(|stream| stream.try_send(message.clone()).is_err());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_that_falls_behind_loses_its_stream_and_can_open_another() {
        let clients = Clients::default();
        let id = clients.begin();
        let stream = clients.listen(&id).unwrap();
        (0..=BACKLOG).for_each(|_| clients.notify("status", json!({})));
        assert!(stream.is_closed() && stream.len() == BACKLOG);
        assert!(clients.listen(&id).is_some());
    }

    #[test]
    fn sessions_are_bounded_and_a_listener_goes_last() {
        let clients = Clients::default();
        let (listener, idler) = (clients.begin(), clients.begin());
        let _stream = clients.listen(&listener);
        (0..2 * MAX_SESSIONS).for_each(|_| drop(clients.begin()));
        assert_eq!((clients.touch(&listener), clients.touch(&idler)), (true, false));
        assert_eq!(clients.0.lock().unwrap().len(), MAX_SESSIONS);
    }
}
