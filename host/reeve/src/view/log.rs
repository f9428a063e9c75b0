//! A task's stored events, read back.

use reeve_model::Event;

use super::{block, event, ruling, text};

/// The events in a chunk of JSON Lines.
pub fn events(chunk: &[u8]) -> impl Iterator<Item = Event> {
    records(chunk)
}

pub fn records<T: serde::de::DeserializeOwned>(chunk: &[u8]) -> impl Iterator<Item = T> {
    serde_json::Deserializer::from_slice(chunk).into_iter().map_while(Result::ok)
}

/// Turns a task's events into its log, or its decision log.
pub struct Log {
    decisions_only: bool,
    mid_line: bool,
}

impl Log {
    pub fn new(decisions_only: bool) -> Self {
        Self { decisions_only, mid_line: false }
    }

    pub fn render(&mut self, chunk: &[u8]) -> String {
        let mut out = String::new();
        for stored in events(chunk) {
            let entry = match &stored {
                Event::Decision(decision) if self.decisions_only => Some(ruling(decision)),
                _ if self.decisions_only => None,
                Event::Text { text: said } => {
                    for piece in text(said).split_inclusive('\n') {
                        out.extend([if self.mid_line { "" } else { "> " }, piece]);
                        self.mid_line = !piece.ends_with('\n');
                    }
                    continue;
                }
                Event::Tool(call) => {
                    event(&stored).map(|head| format!("{head}\n{}", block(call.output.as_deref().unwrap_or_default())))
                }
                _ => event(&stored),
            };
            if std::mem::take(&mut self.mid_line) {
                out.push('\n');
            }
            out.extend(entry.iter().flat_map(|entry| [entry.trim_end(), "\n"]));
        }
        out
    }
}
