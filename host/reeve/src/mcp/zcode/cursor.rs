//! Where readers are in tasks' timelines, so that one who goes forward pays only for what is new.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use reeve_api::Client;
use reeve_model::{LogEntry, Timestamp};

use super::error::Result;
use super::job::Job;
use super::timeline::Timeline;
use crate::view;

/// A reader whose cursor has been given up starts again at the top of the log.
const MAX_CURSORS: usize = 32;

pub struct Cursor {
    /// With the time of its creation, since a pruned task's id can be used again.
    task: (String, Timestamp),
    /// Entries up to this number are dropped.
    after_seq: u64,
    pub timeline: Timeline,
    /// The events before `position` that the timeline has yet to take.
    unread: VecDeque<LogEntry>,
    position: i64,
}

impl Cursor {
    /// Goes on until the timeline has `wanted` entries, or the log no more that `attempts` can account for.
    pub async fn advance(&mut self, client: &Client, attempts: &[Arc<Job>], wanted: usize) -> Result<()> {
        loop {
            self.timeline.drop_up_to(self.after_seq);
            let can_go_on = match self.unread.pop_front() {
                Some(logged) if self.timeline.entries.len() >= wanted || !Timeline::can_take(attempts, &logged) => {
                    self.unread.push_front(logged);
                    false
                }
                Some(logged) => {
                    self.timeline.take(attempts, logged);
                    true
                }
                None => self.timeline.entries.len() < wanted && self.fetch(client, false).await?,
            };
            if !can_go_on {
                return Ok(());
            }
        }
    }

    /// Whether the log had more. With `wait`, it has no more only when the task has ended.
    pub async fn fetch(&mut self, client: &Client, wait: bool) -> Result<bool> {
        let page = client.read_event_page(&self.task.0, self.position, wait).await?;
        self.position = page.position;
        self.unread.extend(view::records::<LogEntry>(page.lines.as_bytes()));
        Ok(!page.lines.is_empty())
    }
}

/// Those that no call is using, the least recently used first.
#[derive(Default)]
pub struct Cursors(Mutex<Vec<Cursor>>);

impl Cursors {
    /// The cursor that is nearest to `after_seq` without being past it, or else a new one.
    pub fn take(&self, first: &Arc<Job>, after_seq: u64) -> Cursor {
        let (task, mut kept) = ((first.task.id.clone(), first.task.created_at), self.0.lock().unwrap());
        let usable = (0..kept.len()).filter(|&index| kept[index].task == task && kept[index].after_seq <= after_seq);
        match usable.max_by_key(|&index| kept[index].after_seq) {
            Some(index) => Cursor { after_seq, ..kept.remove(index) },
            None => {
                Cursor { task, after_seq, timeline: Timeline::new(first.clone()), unread: VecDeque::new(), position: 0 }
            }
        }
    }

    pub fn keep(&self, cursor: Cursor) {
        let mut kept = self.0.lock().unwrap();
        if kept.len() == MAX_CURSORS {
            kept.remove(0);
        }
        kept.push(cursor);
    }
}
