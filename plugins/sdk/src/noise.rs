//! What agents write on their protocol stream besides clean protocol.

use std::borrow::Cow;

use crate::adapter::Outbox;

const MAX_RECORDED_LINES: usize = 20;

/// A frame as text, without a byte-order mark, terminal escapes or other output before it, and without the halves of
/// characters that JavaScript leaves when it cuts a string.
pub fn clean(frame: &[u8]) -> Cow<'_, str> {
    let text = str::from_utf8(frame).map_or_else(|_| String::from_utf8_lossy(frame), Cow::Borrowed);
    if text.starts_with('{') && !text.contains('\\') {
        return text;
    }
    let mut rest = text.trim_start_matches('\u{feff}').trim_start();
    while let Some(escape) = rest.strip_prefix('\x1b') {
        let end = match escape.strip_prefix(']') {
            // An operating system command, such as a window title, ends with BEL or with ESC and a backslash.
            Some(command) => command.split_once(['\x07', '\x1b']).map(|(_, after)| after.trim_start_matches('\\')),
            None => escape.split_once(|c: char| c.is_ascii_alphabetic()).map(|(_, after)| after),
        };
        // Where one escape has no end, neither have those straight after it.
        rest =
            end.unwrap_or_else(|| escape.trim_start_matches(|c: char| c == '\x1b' || c.is_whitespace())).trim_start();
    }
    // Output that ends without a newline runs into the next frame. A log that quotes a frame sets it off somehow.
    let runs_in =
        |&start: &usize| !rest[..start].ends_with([' ', ':', '=', '>', '[', '\'', '"']) && rest.ends_with('}');
    without_lone_surrogates(&rest[rest.find("{\"").filter(runs_in).unwrap_or(0)..]).into()
}

fn without_lone_surrogates(json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut whole, mut rest) = (String::with_capacity(json.len()), json);
    while let Some(backslash) = rest.find('\\') {
        let escape = &rest[backslash..];
        let (length, is_lone) = match unit(escape) {
            Some(0xD800..0xDC00) if matches!(unit(&escape[6..]), Some(0xDC00..0xE000)) => (12, false),
            Some(0xD800..0xE000) => (6, true),
            _ => (escape.ceil_char_boundary(2), false),
        };
        whole.extend([&rest[..backslash], if is_lone { "\u{fffd}" } else { &escape[..length] }]);
        rest = &escape[length..];
    }
    whole + rest
}

/// Passes the first few such lines on as notices.
#[derive(Default)]
pub struct Noise {
    lines: usize,
}

impl Noise {
    pub fn record(&mut self, line: &str, out: &mut Outbox) {
        self.lines += 1;
        match self.lines {
            ..=MAX_RECORDED_LINES => out.notice(format!("the worker printed: {}", sample(line))),
            lines if lines == MAX_RECORDED_LINES + 1 => out.notice("the worker goes on printing; the rest is left out"),
            _ => {}
        }
    }
}

/// The start of a line, short enough to quote.
pub fn sample(line: &str) -> String {
    let end = line.floor_char_boundary(200);
    format!("{}{}", &line[..end], if end < line.len() { "…" } else { "" })
}

#[cfg(test)]
mod tests {
    #[test]
    fn escapes_that_never_end_are_searched_once() {
        assert_eq!(super::clean(&[0x1b; 1 << 20]), "");
    }
}
