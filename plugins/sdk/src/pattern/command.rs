//! Command patterns: a program and the words that follow it, with `*` for any text within a word.

use crate::policy::Command;

/// Whether something is what a pattern describes. Each is a closer fit than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    No,
    /// It depends on what cannot be known before it runs.
    Maybe,
    Yes,
}

impl From<bool> for Fit {
    fn from(fits: bool) -> Self {
        if fits { Self::Yes } else { Self::No }
    }
}

/// The reading for an allowance: `command` surely begins with exactly these words, and nothing alters it.
pub fn begins_with<'a>(pattern: impl IntoIterator<Item = &'a str>, command: &Command) -> bool {
    let mut words = command.words.iter();
    !command.opaque
        && !command.altered
        && pattern.into_iter().all(|wanted| words.next().is_some_and(|word| matches_word(wanted, word)))
}

/// The reading for a refusal. The program's case is ignored. The words before the pattern's first flag must be the
/// command's first operands, whatever flags stand among them. The rest may stand anywhere.
pub fn resembles<'a>(pattern: impl IntoIterator<Item = &'a str>, command: &Command) -> Fit {
    let mut pattern = pattern.into_iter().peekable();
    let (Some(wanted), Some((program, mut operands))) = (pattern.next(), command.words.split_first()) else {
        return if command.opaque { Fit::Maybe } else { Fit::No };
    };
    if !matches_with(wanted.as_bytes(), program.as_bytes(), u8::eq_ignore_ascii_case) {
        return Fit::No;
    }

    let arguments = operands.iter().map(String::as_str).chain(global_flags(command));
    let if_missing = if command.opaque { Fit::Maybe } else { Fit::No };
    while let Some(wanted) = pattern.next_if(|word| !is_flag(word)) {
        let mut may_be_value = false;
        loop {
            let Some((word, rest)) = operands.split_first() else { return if_missing };
            operands = rest;
            if matches_word(wanted, word) {
                break;
            }
            if !is_flag(word) && !may_be_value {
                return Fit::No;
            }
            may_be_value = is_flag(word) && !word.contains('=');
        }
    }
    pattern.map(|wanted| holds(arguments.clone(), wanted).max(if_missing)).min().unwrap_or(Fit::Yes)
}

/// The flags between program and subcommand that alter a command, as in `npm -g install`. Its words leave them out.
fn global_flags(command: &Command) -> impl Iterator<Item = &str> + Clone {
    let (text, program, subcommand) = match &command.words[..] {
        [program, subcommand, ..] if command.altered => (&*command.text, &**program, &**subcommand),
        _ => ("", "", ""),
    };
    let after_program = text.split_ascii_whitespace().skip_while(move |word| !word.ends_with(program)).skip(1);
    after_program.take_while(move |word| *word != subcommand)
}

fn holds<'a>(mut arguments: impl Iterator<Item = &'a str> + Clone, wanted: &str) -> Fit {
    let spells = |word: &str| {
        let sides = word.split_once('=').filter(|_| is_flag(word));
        matches_word(wanted, word) || sides.is_some_and(|(flag, value)| flag == wanted || matches_word(wanted, value))
    };
    // `-rf` is also `-fr` and `-r -f`. A longer word, such as `-delete`, is one flag.
    let letters = short_flags(wanted);
    let is_cluster = (1..=3).contains(&letters.len()) && letters.len() + 1 == wanted.len();
    let has_letter = |letter| arguments.clone().any(|word| short_flags(word).contains(letter));
    // Many programs take any unambiguous beginning of a long flag.
    let abbreviates = |word: &str| {
        let flag = word.split('=').next().unwrap_or_default();
        flag.len() > 2 && flag.starts_with("--") && wanted.starts_with(flag)
    };

    if arguments.clone().any(spells) || is_cluster && letters.chars().all(has_letter) {
        Fit::Yes
    } else if arguments.any(abbreviates) {
        Fit::Maybe
    } else {
        Fit::No
    }
}

fn is_flag(word: &str) -> bool {
    word.len() > 1 && word.starts_with('-')
}

fn short_flags(word: &str) -> &str {
    let letters = word.strip_prefix('-').unwrap_or_default();
    letters.split(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default()
}

/// Whether `word` is `pattern`, in which `*` stands for any text and nothing else is special.
pub fn matches_word(pattern: &str, word: &str) -> bool {
    matches_with(pattern.as_bytes(), word.as_bytes(), u8::eq)
}

fn matches_with(mut pattern: &[u8], mut word: &[u8], same: impl Fn(&u8, &u8) -> bool) -> bool {
    // What followed the last `*`, and the text that it has yet to be tried on.
    let mut retry: Option<(&[u8], &[u8])> = None;
    loop {
        (pattern, word) = match (pattern, word, retry) {
            ([], [], _) => return true,
            ([b'*', rest @ ..], _, _) => *retry.insert((rest, word)),
            ([wanted, pattern @ ..], [found, word @ ..], _) if same(wanted, found) => (pattern, word),
            (_, _, Some((rest, [_, later @ ..]))) => *retry.insert((rest, later)),
            _ => return false,
        };
    }
}
