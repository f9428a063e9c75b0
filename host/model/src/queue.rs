//! The order in which directory leases are granted.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::path::{Path, PathBuf};

/// Requests for leases on directories. Equal or nested directories are granted one at a time, and a waiting request
/// blocks no other. `T` wakes the requester.
pub struct Queue<T> {
    waiting: BTreeMap<Ticket, (PathBuf, T)>,
    held: BTreeMap<Ticket, PathBuf>,
    /// The values of `held`. Paths sort by component, so a directory's descendants follow it directly.
    busy: BTreeSet<PathBuf>,
    /// The concurrency limits of both waiting and granted requests.
    limits: BTreeMap<Ticket, usize>,
    /// Requests that no limit delays.
    exempt: BTreeSet<Ticket>,
    /// Held by a client outside the queue.
    reserved: Vec<PathBuf>,
    ticket_count: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(u64);

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self {
            waiting: BTreeMap::new(),
            held: BTreeMap::new(),
            busy: BTreeSet::new(),
            limits: BTreeMap::new(),
            exempt: BTreeSet::new(),
            reserved: Vec::new(),
            ticket_count: 0,
        }
    }
}

impl<T> Queue<T> {
    /// The empty path stands for every directory.
    pub fn enqueue(&mut self, directory: PathBuf, waker: T) -> Ticket {
        self.ticket_count += 1;
        self.waiting.insert(Ticket(self.ticket_count), (directory, waker));
        Ticket(self.ticket_count)
    }

    /// Makes a request wait while `limit` leases are held that also have a limit.
    pub fn limit_concurrency(&mut self, ticket: Ticket, limit: usize) {
        self.limits.insert(ticket, limit);
    }

    /// Makes a request wait for its directory only. Its requester may hold a lease that counts towards the limit.
    pub fn exempt_from_limits(&mut self, ticket: Ticket) {
        self.exempt.insert(ticket);
    }

    /// Removes a request, whether or not it was granted.
    pub fn remove(&mut self, ticket: Ticket) {
        self.waiting.remove(&ticket);
        self.limits.remove(&ticket);
        self.exempt.remove(&ticket);
        if let Some(directory) = self.held.remove(&ticket) {
            self.busy.remove(&directory);
        }
    }

    /// No lease that overlaps one of `directories` is granted. They do not count towards any limit.
    pub fn set_reserved(&mut self, directories: Vec<PathBuf>) {
        self.reserved = directories;
    }

    /// A lease on a directory that holds this path or lies in it. One on every directory does not count.
    pub fn find_holder(&self, path: &Path) -> Option<(Ticket, &Path)> {
        let mut held = self.held.iter().map(|(&ticket, directory)| (ticket, directory.as_path()));
        held.find(|(_, directory)| !directory.as_os_str().is_empty() && overlap(directory, path))
    }

    /// Grants one request out of order and beyond any limit, if its directory is free.
    pub fn grant_now(&mut self, ticket: Ticket) -> Option<T> {
        self.waiting.get(&ticket).filter(|(directory, _)| self.is_free(directory))?;
        let (directory, waker) = self.waiting.remove(&ticket)?;
        self.busy.insert(directory.clone());
        self.held.insert(ticket, directory);
        Some(waker)
    }

    /// Grants the oldest request that can be, while fewer than `limit` are held.
    pub fn grant_next(&mut self, limit: usize) -> Option<T> {
        let is_ready =
            |ticket: &&Ticket| self.waiting.get(ticket).is_some_and(|(directory, _)| self.is_free(directory));
        if let Some(&ticket) = self.exempt.iter().find(is_ready) {
            return self.grant_now(ticket);
        }
        if self.held.len() >= limit {
            return None;
        }
        let limited_count = self.held.keys().filter(|ticket| self.limits.contains_key(ticket)).count();
        let has_room = |ticket| self.limits.get(ticket).is_none_or(|&own_limit| limited_count < own_limit);
        let (&ticket, _) =
            self.waiting.iter().find(|(ticket, (directory, _))| has_room(*ticket) && self.is_free(directory))?;
        self.grant_now(ticket)
    }

    fn is_free(&self, directory: &Path) -> bool {
        let next = self.busy.range::<Path, _>((Bound::Included(directory), Bound::Unbounded)).next();
        let mut above = directory.ancestors().chain([Path::new("")]);
        !next.is_some_and(|busy| busy.starts_with(directory))
            && !above.any(|above| self.busy.contains(above))
            && !self.reserved.iter().any(|reserved| overlap(reserved, directory))
    }
}

/// Whether two paths are equal or nested.
pub fn overlap(a: &Path, b: &Path) -> bool {
    a.starts_with(b) || b.starts_with(a)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn grant_all<T>(queue: &mut Queue<T>, limit: usize) -> Vec<T> {
        std::iter::from_fn(|| queue.grant_next(limit)).collect()
    }

    #[test]
    fn nested_directories_take_turns_and_hold_up_nobody_else() {
        let mut queue = Queue::default();
        let tickets = ["/a", "/a/b", "/a", "/ab", "/c"].map(|directory| queue.enqueue(directory.into(), directory));
        assert_eq!(grant_all(&mut queue, 8), ["/a", "/ab", "/c"]);
        queue.remove(tickets[0]);
        assert_eq!(grant_all(&mut queue, 8), ["/a/b"]);
        queue.remove(tickets[1]);
        assert_eq!(grant_all(&mut queue, 8), ["/a"]);
    }

    #[test]
    fn concurrency_limit_applies_only_to_limited_requests() {
        let mut queue = Queue::default();
        let tickets = ["/a", "/b", "/c", "/d"].map(|directory| queue.enqueue(directory.into(), directory));
        tickets[1..3].iter().for_each(|&ticket| queue.limit_concurrency(ticket, 1));
        assert_eq!(grant_all(&mut queue, 8), ["/a", "/b", "/d"]);
        queue.remove(tickets[1]);
        assert_eq!(grant_all(&mut queue, 8), ["/c"]);
    }

    #[test]
    fn exempt_request_waits_only_for_its_directory() {
        let mut queue = Queue::default();
        let holder = queue.enqueue("/a".into(), "holder");
        queue.enqueue("/b".into(), "other");
        assert_eq!(grant_all(&mut queue, 2), ["holder", "other"]);
        let exempt = queue.enqueue("/a".into(), "exempt");
        queue.exempt_from_limits(exempt);
        assert!(grant_all(&mut queue, 1).is_empty());
        queue.remove(holder);
        assert_eq!(grant_all(&mut queue, 1), ["exempt"]);
    }

    #[test]
    fn reserved_directory_blocks_overlapping_requests_only() {
        let mut queue = Queue::default();
        queue.set_reserved(vec!["/a/b".into()]);
        let tickets = ["/a", "/a/b/c", "/a/d"].map(|directory| queue.enqueue(directory.into(), directory));
        assert_eq!(grant_all(&mut queue, 1), ["/a/d"]);
        assert_eq!(queue.find_holder(Path::new("/a/d/file")), Some((tickets[2], Path::new("/a/d"))));
        assert_eq!(queue.find_holder(Path::new("/a/b")), None);
        queue.set_reserved(Vec::new());
        assert_eq!(grant_all(&mut queue, 8), ["/a/b/c"]);
    }

    proptest! {
        #[test]
        fn every_request_is_granted_once_within_the_rules(
            directories in prop::collection::vec("(/(a|b|a-b)){1,3}", 1..12), limit in 1..5usize, pick: usize,
        ) {
            let overlap = |a: usize, b: usize| {
                Path::new(&directories[a]).starts_with(&directories[b]) || Path::new(&directories[b]).starts_with(&directories[a])
            };
            let mut queue = Queue::default();
            let tickets: Vec<_> = directories.iter().enumerate().map(|(i, path)| queue.enqueue(path.into(), i)).collect();
            let (mut waiting, mut running): (Vec<_>, Vec<_>) = ((0..tickets.len()).collect(), Vec::new());
            while !waiting.is_empty() {
                for started in grant_all(&mut queue, limit) {
                    prop_assert!(waiting.contains(&started) && !running.iter().any(|&other| overlap(started, other)));
                    waiting.retain(|&other| other != started);
                    running.push(started);
                }
                let all_blocked = waiting.iter().all(|&a| running.iter().any(|&b| overlap(a, b)));
                prop_assert!(running.len() == limit || running.len() < limit && all_blocked);
                queue.remove(tickets[running.swap_remove(pick % running.len())]);
            }
        }
    }
}
