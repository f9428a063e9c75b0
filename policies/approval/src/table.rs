//! Compact lists of commands.

use reeve_sdk::pattern::{Fit, resembles};
use reeve_sdk::policy::Command;

/// Each row has programs, and the patterns for what follows them, separated by commas. An empty pattern fits every use.
pub type Table = [(&'static str, &'static str)];

pub fn is_among(list: &str, word: &str) -> bool {
    list.contains(word) && list.split(' ').any(|entry| entry == word)
}

/// The closest that `command` comes to any entry, each read as a refusal.
pub fn closest(table: &Table, command: &Command) -> Fit {
    let Some(program) = command.words.first().map(|program| program.to_ascii_lowercase()) else { return Fit::Maybe };
    let rows = table.iter().filter(|(programs, _)| is_among(programs, &program));
    let patterns = rows.flat_map(|(_, patterns)| patterns.split(','));
    let fits = patterns.map(|pattern| resembles(["*"].into_iter().chain(pattern.split_ascii_whitespace()), command));
    fits.max().unwrap_or(Fit::No)
}
