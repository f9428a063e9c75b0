//! What a worker has asked, and the host has yet to answer.

use std::collections::BTreeMap;

use crate::adapter::{Outbox, Output, Request, Subject};

/// Numbers the requests of a session. `T` is what the adapter needs to pass an answer on, such as an
/// [`rpc::Id`](crate::rpc::Id).
pub struct Requests<T> {
    last_id: u32,
    open: BTreeMap<u32, T>,
}

impl<T> Default for Requests<T> {
    fn default() -> Self {
        Self { last_id: 0, open: BTreeMap::new() }
    }
}

impl<T> Requests<T> {
    /// Puts a request before the host. Its answer comes as an `Input::Answer`.
    pub fn raise(&mut self, out: &mut Outbox, title: String, subject: Subject, waiting: T) {
        self.last_id += 1;
        self.open.insert(self.last_id, waiting);
        out.push(Output::Request(Request { id: self.last_id, title, subject }));
    }

    /// What waited for this answer. None if the request was withdrawn meanwhile.
    pub fn answered(&mut self, request: u32) -> Option<T> {
        self.open.remove(&request)
    }

    /// Takes requests back from the host. The worker may still expect a response to each.
    pub fn withdraw(&mut self, out: &mut Outbox, which: impl Fn(&T) -> bool) -> Vec<T> {
        let (ids, withdrawn): (Vec<_>, _) = self.open.extract_if(.., |_, waiting| which(waiting)).unzip();
        ids.into_iter().for_each(|id| out.push(Output::Withdraw(id)));
        withdrawn
    }
}
