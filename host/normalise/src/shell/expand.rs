//! Expands braces, `~` and globs in a word that is otherwise known.

use std::fs;
use std::path::Path;
use std::time::Instant;

use glob::{MatchOptions, Pattern};

use super::scope::Scope;
use crate::word::{Certainty, Word};

/// A word that would become more arguments than this is left unknown.
const MAX_WORDS: usize = 512;
/// The same for a longer word with something to expand.
const MAX_LETTERS: usize = 4096;

#[derive(Clone, Copy)]
pub(super) struct Letter {
    pub c: char,
    pub quoted: bool,
}

impl Letter {
    /// Whether it is one of `specials`, with its special meaning.
    pub fn is_any(&self, specials: &str) -> bool {
        !self.quoted && specials.contains(self.c)
    }
}

pub(super) fn spell(letters: &[Letter]) -> String {
    letters.iter().map(|letter| letter.c).collect()
}

pub(super) fn expand(letters: Vec<Letter>, scope: &Scope, deadline: Instant) -> Vec<Word> {
    if !letters.iter().any(|letter| letter.is_any("{~*?[")) {
        return vec![Word::literal(spell(&letters))];
    }
    let expand = || {
        let mut words = Vec::new();
        let mut pending = vec![letters];
        while let Some(word) = pending.pop() {
            if word.len() > MAX_LETTERS || words.len() + pending.len() > MAX_WORDS || Instant::now() > deadline {
                return None;
            }
            match alternatives(&word)? {
                found if !found.is_empty() => pending.extend(found.into_iter().rev()),
                _ if word.is_empty() => {}
                _ => words.extend(matches(&with_home(word, scope)?, scope, deadline)?),
            }
        }
        Some(words)
    };
    expand().unwrap_or_else(|| vec![Word::spread()])
}

/// The words that the first `{a,b}` in `word` stands for; none if it has no such group. None for a range such as
/// `{1..9}`.
fn alternatives(word: &[Letter]) -> Option<Vec<Vec<Letter>>> {
    // For each open brace, its place and those of its commas.
    let mut open: Vec<Vec<usize>> = Vec::new();
    let mut groups = Vec::new();
    for (index, letter) in word.iter().enumerate().filter(|(_, letter)| letter.is_any("{,}")) {
        match (letter.c, open.pop()) {
            ('{', outer) => open.extend(outer.into_iter().chain([vec![index]])),
            (',', Some(marks)) => open.push([marks, vec![index]].concat()),
            (_, Some(marks)) if marks.len() > 1 => groups.push([marks, vec![index]].concat()),
            (_, Some(marks)) if spell(&word[marks[0]..index]).contains("..") => return None,
            _ => {}
        }
    }
    let Some(marks) = groups.into_iter().min() else { return Some(Vec::new()) };
    let (before, after) = (&word[..marks[0]], &word[marks[marks.len() - 1] + 1..]);
    Some(marks.windows(2).map(|ends| [before, &word[ends[0] + 1..ends[1]], after].concat()).collect())
}

/// None for another user's home, or an unknown one.
fn with_home(word: Vec<Letter>, scope: &Scope) -> Option<Vec<Letter>> {
    match &word[..] {
        [tilde, rest @ ..] if tilde.is_any("~") => {
            let home = scope.home.filter(|_| rest.first().is_none_or(|letter| letter.c == '/'))?;
            Some(home.to_str()?.chars().map(|c| Letter { c, quoted: true }).chain(rest.iter().copied()).collect())
        }
        _ => Some(word),
    }
}

/// The files that `word` matches now, or else the word itself, as a shell has it. None if they cannot be listed.
fn matches(word: &[Letter], scope: &Scope, deadline: Instant) -> Option<Vec<Word>> {
    if !is_glob(word) {
        return Some(vec![Word::literal(spell(word))]);
    }
    if scope.is_remote {
        return None;
    }
    let base = if word[0].c == '/' { Path::new("/") } else { scope.directory.as_deref()? };
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let mut found = vec![String::new()];
    let mut may_climb = false;
    let components: Vec<_> = word.split(|letter| letter.c == '/').collect();
    for (index, component) in components.iter().enumerate() {
        if index > 0 {
            found.iter_mut().for_each(|path| path.push('/'));
        }
        if !is_glob(component) {
            found.iter_mut().for_each(|path| path.push_str(&spell(component)));
            continue;
        }
        let pattern = pattern(component)?;
        // Shells differ on whether `.*` matches `..`. At the end of a word, that leaves its other matches as they are.
        may_climb = pattern.matches_with("..", options);
        if may_climb && index + 1 < components.len() {
            return None;
        }
        for parent in std::mem::take(&mut found) {
            for entry in fs::read_dir(scope.view.locate(&base.join(&parent))).into_iter().flatten().flatten() {
                let name = entry.file_name();
                if pattern.matches_with(&name.to_string_lossy(), options) {
                    found.push(format!("{parent}{}", name.to_str()?));
                }
                if found.len() > MAX_WORDS || Instant::now() > deadline {
                    return None;
                }
            }
        }
    }
    found.retain(|path| scope.view.locate(&base.join(path)).symlink_metadata().is_ok());
    found.sort();
    if found.is_empty() {
        found.push(spell(word));
    }
    let words = found.into_iter().map(|text| Word { text, certainty: Certainty::Matched });
    Some(words.chain(may_climb.then(Word::spread)).collect())
}

fn is_glob(letters: &[Letter]) -> bool {
    letters.iter().any(|letter| letter.is_any("*?"))
        || letters.iter().skip_while(|letter| !letter.is_any("[")).any(|letter| letter.is_any("]"))
}

/// None for what `glob` would read differently from a shell, such as `[[:alpha:]]`.
fn pattern(component: &[Letter]) -> Option<Pattern> {
    let mut pattern = String::new();
    for letter in component {
        match letter.c {
            c if letter.quoted => pattern.push_str(&Pattern::escape(&c.to_string())),
            '*' if pattern.ends_with('*') => {}
            '^' if pattern.ends_with('[') => pattern.push('!'),
            ':' if pattern.ends_with('[') => return None,
            c => pattern.push(c),
        }
    }
    Pattern::new(&pattern).ok()
}
