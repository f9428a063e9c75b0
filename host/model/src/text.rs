//! Shortening text. Cuts fall between characters. Unless it says otherwise, a limit is in bytes and a cut is marked.

use std::borrow::Cow;

pub fn head(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit { text.into() } else { format!("{}…", &text[..text.floor_char_boundary(limit)]).into() }
}

pub fn tail(text: &str, limit: usize) -> Cow<'_, str> {
    match text.len().checked_sub(limit) {
        None | Some(0) => text.into(),
        Some(start) => format!("…{}", &text[text.ceil_char_boundary(start)..]).into(),
    }
}

/// The start of a text, unmarked, for limits that JavaScript programs count in UTF-16 code units.
pub fn clip(text: &str, mut units: usize) -> &str {
    let is_over = |character: char| units.checked_sub(character.len_utf16()).map(|left| units = left).is_none();
    &text[..text.find(is_over).unwrap_or(text.len())]
}

pub fn first_line(text: &str, limit: usize) -> Cow<'_, str> {
    match text.trim().split_once('\n') {
        Some((line, _)) if line.len() <= limit => format!("{}…", line.trim_end()).into(),
        _ => head(text.trim(), limit),
    }
}

/// The word that stands for a unit variant in JSON and in configuration files.
pub fn name(variant: &impl serde::Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|value| value.as_str().map(String::from)).unwrap_or_default()
}

/// "1 file", "2 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// At most `limit` of `items`, and the number of the others.
pub fn list_first(items: impl IntoIterator<Item = impl Into<String>>, limit: usize) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(limit).map(Into::into).collect::<Vec<String>>().join(", ");
    match items.count() {
        0 => shown,
        omitted_count => format!("{shown} and {omitted_count} more"),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_clip_keeps_as_many_whole_characters_as_fit(text in "[aé中😀]{0,12}", limit in 0..20usize) {
            let (kept, units) = (clip(&text, limit), |text: &str| text.encode_utf16().count());
            prop_assert!(text.starts_with(kept) && units(kept) <= limit);
            prop_assert!(kept == text || units(kept) + 1 >= limit);
        }

        #[test]
        fn a_cut_keeps_whole_characters_and_is_marked(text in "[aé中😀]{0,12}", limit in 0..40usize) {
            let (start, end) = (head(&text, limit), tail(&text, limit));
            if text.len() <= limit {
                prop_assert_eq!((&*start, &*end), (&*text, &*text));
            } else {
                let (start, end) = (start.strip_suffix('…').unwrap(), end.strip_prefix('…').unwrap());
                prop_assert!(text.starts_with(start) && (limit.saturating_sub(3)..=limit).contains(&start.len()));
                prop_assert!(text.ends_with(end) && (limit.saturating_sub(3)..=limit).contains(&end.len()));
            }
        }
    }
}
