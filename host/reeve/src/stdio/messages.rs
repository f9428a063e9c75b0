//! Splits input into JSON messages of bounded size, and finds the id of one that has to be refused.

use std::fmt;
use std::io::{self, BufRead, Read};

use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::Value;

/// An oversized line is skipped in pieces of this size.
const SKIP_BYTES: u64 = 64 << 10;
/// How much of its end is searched for an id.
const TAIL_BYTES: usize = 256;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub struct InvalidMessage {
    pub problem: String,
    pub is_oversized: bool,
    pub envelope: Envelope,
}

/// The top-level keys of a message, as far as it can be read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Envelope {
    pub id: Option<Value>,
    pub is_response: bool,
}

/// Passes each line of `input` to `handle`, until the input ends or `handle` fails. Blocks.
///
/// A line is refused as soon as it exceeds `max_bytes`. If its id comes last, as the TypeScript SDKs write it, it is
/// refused again with that id when it ends.
pub fn read_messages(
    mut input: impl BufRead,
    max_bytes: usize,
    mut handle: impl FnMut(Result<Value, InvalidMessage>) -> io::Result<()>,
) -> io::Result<()> {
    loop {
        let mut line = Vec::new();
        if input.by_ref().take(max_bytes as u64 + 1).read_until(b'\n', &mut line)? == 0 {
            return Ok(());
        }
        let text = line.trim_prefix(BYTE_ORDER_MARK).trim_ascii();
        if line.len() > max_bytes && !line.ends_with(b"\n") {
            let problem = format!("the message is over the limit of {} MiB", max_bytes >> 20);
            let refuse = |envelope| Err(InvalidMessage { problem: problem.clone(), is_oversized: true, envelope });
            let envelope = Envelope::scan(text);
            handle(refuse(envelope.clone()))?;
            if let (Some(id), None) = (skip_to_trailing_id(&mut input, line)?, &envelope.id) {
                handle(refuse(Envelope { id: Some(id), ..envelope }))?;
            }
        } else if !text.is_empty() {
            handle(serde_json::from_slice(text).map_err(|error| InvalidMessage {
                problem: format!("the message is not valid JSON in UTF-8: {error}"),
                is_oversized: false,
                envelope: Envelope::scan(text),
            }))?;
        }
    }
}

/// Skips the rest of a line that begins with `line`. Returns the id, if that is among the message's last keys.
fn skip_to_trailing_id(mut input: impl BufRead, mut line: Vec<u8>) -> io::Result<Option<Value>> {
    loop {
        line = line.split_off(line.len().saturating_sub(TAIL_BYTES));
        if line.ends_with(b"\n") || input.by_ref().take(SKIP_BYTES).read_until(b'\n', &mut line)? == 0 {
            break;
        }
    }
    let tail = String::from_utf8_lossy(&line);
    let last_keys = tail.rfind("\"id\"").map(|start| format!("{{{}", &tail[start..]));
    Ok(last_keys.and_then(|object| serde_json::from_str::<Value>(&object).ok()).map(|mut object| object["id"].take()))
}

impl Envelope {
    /// Skipped values are not checked for lone surrogates, UTF-8, range or depth.
    fn scan(text: &[u8]) -> Self {
        let mut envelope = Self::default();
        let _ = serde_json::Deserializer::from_slice(text).deserialize_map(&mut envelope);
        envelope
    }
}

impl<'de> Visitor<'de> for &mut Envelope {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            self.is_response |= key == "result" || key == "error";
            if key == "id" {
                self.id = Some(map.next_value()?);
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    /// Each valid message, and for an invalid one its id.
    fn read_all(input: &[u8], max_bytes: usize) -> Vec<Result<Value, Option<Value>>> {
        let mut messages = Vec::new();
        let collect = |message: Result<_, InvalidMessage>| {
            messages.push(message.map_err(|invalid| invalid.envelope.id));
            Ok(())
        };
        read_messages(input, max_bytes, collect).unwrap();
        messages
    }

    #[test]
    fn invalid_message_keeps_its_id() {
        let deep = format!("{}{}", "[".repeat(200), "]".repeat(200));
        for value in [&br#""\ud83d""#[..], b"\"\xff\"", b"1e999", deep.as_bytes()] {
            let line = [br#"{"params": {"id": 1, "text": "#, value, br#"}, "id": 7}"#].concat();
            assert_eq!(read_all(&line, 1000), [Err(Some(json!(7)))]);
        }
    }

    #[test]
    fn blank_lines_and_byte_order_mark_are_skipped() {
        assert_eq!(read_all("\u{feff}1\r\n\r\n \n2".as_bytes(), 9), [Ok(json!(1)), Ok(json!(2))]);
    }

    proptest! {
        #[test]
        fn oversized_message_is_refused_with_its_trailing_id(length in 0..200_000usize, max_bytes in 20..100usize) {
            let line = format!(r#"{{"params":{{"text":"{}","id":1}},"id":7}}"#, "x".repeat(length + max_bytes));
            let messages = read_all(format!("{line}\n2\n").as_bytes(), max_bytes);
            prop_assert_eq!(messages, [Err(None), Err(Some(json!(7))), Ok(json!(2))]);
        }
    }
}
