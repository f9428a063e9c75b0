//! Which unreadable frames fail a session, and which are only noise.

use reeve_sdk::adapter::Outbox;
use reeve_sdk::noise::{Noise, clean, sample};

use crate::errors::{Outcome, protocol_error};

/// A broken message may be one that somebody waits for, so it fails the session. Any other line is noise.
pub fn unparsed(noise: &mut Noise, line: &str, error: &serde_json::Error, out: &mut Outbox) -> Outcome {
    if is_message(line) {
        return Err(protocol_error(format!("it sent a malformed frame ({error}): {}", sample(line))));
    }
    noise.record(line, out);
    Ok(())
}

/// An update can be done without. It may be replayed with each resumption, which must not fail for ever.
pub fn oversized(start: &[u8], out: &mut Outbox) -> Outcome {
    let start = clean(start);
    let problem = format!("a frame over the size limit: {}", sample(&start));
    if is_message(&start) && !start.contains("session/update") {
        return Err(protocol_error(format!("it sent {problem}")));
    }
    out.notice(format!("skipped {problem}"));
    Ok(())
}

fn is_message(line: &str) -> bool {
    line.starts_with('{') && line.contains("\"jsonrpc\"")
}
