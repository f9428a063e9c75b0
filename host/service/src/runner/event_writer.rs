//! Batches events for the store, and joins consecutive text.

use std::time::{Duration, Instant};

use reeve_model::{Code, Event, Failure, LogEntry, SecretRedactor};

/// Maximum delay before a batch is written, and so how far a watcher may lag.
const MAX_BATCH_DELAY: Duration = Duration::from_millis(10);
/// Long text is stored in chunks of this size, so that no page of events is much larger.
const MAX_TEXT_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct EventWriter {
    events: Vec<Event>,
    flush_at: Option<Instant>,
    /// How many more bytes the attempt may log. None before it starts, and once an overflow has been reported.
    remaining_bytes: Option<usize>,
}

impl EventWriter {
    pub fn push(&mut self, event: Event) {
        self.flush_at.get_or_insert_with(|| Instant::now() + MAX_BATCH_DELAY);
        match (self.events.last_mut(), event) {
            (Some(Event::Text { text: last }), Event::Text { text })
            | (Some(Event::Thought { text: last }), Event::Thought { text })
                if last.len() < MAX_TEXT_BYTES =>
            {
                last.push_str(&text);
            }
            (_, event) => self.events.push(event),
        }
    }

    pub fn set_limit(&mut self, mebibytes: usize) {
        self.remaining_bytes = Some(mebibytes.saturating_mul(1 << 20));
    }

    /// Returns the failure once, when the limit is passed. No event is dropped, since the log records what was allowed.
    pub fn take_overflow(&mut self) -> Option<Failure> {
        let message = "the worker's output passed `max_log_mib`, so it was stopped; continue the task, or raise that";
        self.remaining_bytes.take_if(|remaining| *remaining == 0).map(|_| Code::AgentError.with_message(message))
    }

    pub fn flush_at(&self) -> Option<Instant> {
        self.flush_at
    }

    /// Empties the batch, and returns it as redacted JSON Lines.
    pub fn take_lines(&mut self, redactor: &SecretRedactor) -> String {
        let mut events = std::mem::take(&mut self.events);
        self.flush_at = None;
        // A secret can arrive in chunks, so text that may be the start of one stays for the next batch.
        let partial_secret = match events.last_mut() {
            Some(Event::Text { text }) => Some(Event::Text { text: redactor.redact_chunk(text) }),
            Some(Event::Thought { text }) => Some(Event::Thought { text: redactor.redact_chunk(text) }),
            _ => None,
        };
        self.events.extend(partial_secret.filter(has_content));
        let (mut lines, at) = (String::new(), reeve_platform::now());
        for event in events.into_iter().filter(has_content) {
            lines += &serialize_entry(LogEntry { event, at }, redactor);
            lines.push('\n');
        }
        self.remaining_bytes = self.remaining_bytes.map(|remaining| remaining.saturating_sub(lines.len()));
        lines
    }
}

fn has_content(event: &Event) -> bool {
    event.streamed_text() != Some("")
}

/// Streamed text keeps whatever only looks like a credential, since it may be code that the user asked for.
fn serialize_entry(mut entry: LogEntry, redactor: &SecretRedactor) -> String {
    let (Event::Text { text } | Event::Thought { text }) = &mut entry.event else {
        return redactor.serialize_record(entry);
    };
    *text = redactor.redact_secrets(text).into();
    serde_json::to_string(&entry).expect("events are JSON")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn secret_is_redacted_across_batches(flushes in prop::collection::vec(any::<bool>(), 40)) {
            let redactor = SecretRedactor::for_environment(&[("KEY".into(), "s3cr3t-value".into())].into(), &[]);
            let (mut writer, mut lines) = (EventWriter::default(), String::new());
            for (character, flush) in "see s3cr3t-value, not s3cr3t".chars().zip(flushes) {
                writer.push(Event::Text { text: character.into() });
                if flush {
                    lines += &writer.take_lines(&redactor);
                }
            }
            writer.push(Event::MessageStart);
            lines += &writer.take_lines(&redactor);
            let stored: Vec<Event> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
            prop_assert_eq!(stored.iter().filter_map(Event::streamed_text).collect::<String>(), "see ***, not s3cr3t");
        }
    }
}
