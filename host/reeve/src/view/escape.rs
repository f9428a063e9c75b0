//! Makes any text harmless to print.

use std::borrow::Cow;

/// Control characters, and those that break a line or reorder the text around them.
pub fn is_hazard(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escaped(raw: &str, keep: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !raw.contains(|c| is_hazard(c) && !keep(c)) {
        return raw.into();
    }
    let visible = |mut out: String, c: char| {
        if is_hazard(c) && !keep(c) {
            out.extend(c.escape_default())
        } else {
            out.push(c)
        }
        out
    };
    raw.replace("\r\n", "\n").chars().fold(String::new(), visible).into()
}

pub fn line(raw: &str) -> Cow<'_, str> {
    escaped(raw, |_| false)
}

pub fn text(raw: &str) -> Cow<'_, str> {
    escaped(raw, |c| c == '\n' || c == '\t')
}

/// Several lines, each set off by a margin.
pub fn block(raw: &str) -> String {
    text(raw).lines().map(|line| format!("  | {line}\n")).collect()
}
