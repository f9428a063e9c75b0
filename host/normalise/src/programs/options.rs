//! Tells flags from operands, as `getopt` does.
//!
//! A specification lists flags, each with a suffix for what it [`Takes`]. A leading `!` marks one that may change what
//! the command does.

use super::is_among;
use crate::word::Word;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Takes {
    Nothing,
    /// `=`
    Value,
    /// `:`
    TwoValues,
    /// `?`: a value only within the same argument.
    Attached,
    /// `<`: a file that is read.
    Input,
    /// `:<`: a name, then a file that is read.
    NamedInput,
    /// `>`: a file that is written.
    Output,
    /// `/`
    Directory,
}

pub(crate) struct Flag {
    pub name: String,
    /// None if the flag is not listed, or if it cannot be told where it ends.
    pub takes: Option<Takes>,
    pub alters: bool,
    pub value: Option<Word>,
}

pub(super) fn has(flags: &[Flag], names: &str) -> bool {
    flags.iter().any(|flag| is_among(names, &flag.name))
}

/// The flags before the first operand, and everything from there on.
pub(super) fn leading<'w>(specification: &str, mut arguments: &'w [Word]) -> (Vec<Flag>, &'w [Word]) {
    let mut flags = Vec::new();
    while let Some(rest) = take(specification, arguments, &mut flags) {
        arguments = rest;
    }
    (flags, after_separator(arguments).unwrap_or(arguments))
}

/// The flags wherever they stand, and the operands.
pub(super) fn anywhere(specification: &str, mut arguments: &[Word]) -> (Vec<Flag>, Vec<Word>) {
    let (mut flags, mut operands) = (Vec::new(), Vec::new());
    while let [first, rest @ ..] = arguments {
        if let Some(rest) = after_separator(arguments) {
            operands.extend_from_slice(rest);
            break;
        }
        arguments = take(specification, arguments, &mut flags).unwrap_or_else(|| {
            operands.push(first.clone());
            rest
        });
    }
    flags.iter_mut().for_each(|flag| spell_out(specification, flag));
    (flags, operands)
}

/// `--rege=x` is `--regexp=x`. It is given no value from the next argument, as it may be a switch that is not listed.
fn spell_out(specification: &str, flag: &mut Flag) {
    if flag.takes.is_some() || !flag.name.starts_with("--") || flag.name == "--" {
        return;
    }
    let mut names = specification.split(' ').map(|entry| entry.trim_matches(['!', '=', ':', '?', '<', '>', '/']));
    if let Some(name) = names.find(|name| name.starts_with(&flag.name)) {
        *flag = Flag { value: flag.value.take(), ..look_up(specification, name) };
    }
}

fn after_separator(arguments: &[Word]) -> Option<&[Word]> {
    arguments.split_first().filter(|(first, _)| first.known() == Some("--")).map(|(_, rest)| rest)
}

/// Adds the flags in the first argument, and returns the arguments after their values. None if it holds no flag.
pub(super) fn take<'w>(specification: &str, arguments: &'w [Word], flags: &mut Vec<Flag>) -> Option<&'w [Word]> {
    let (word, mut rest) = arguments.split_first()?;
    let letters = word.text.strip_prefix('-').filter(|_| !matches!(word.known(), Some("-" | "--")))?;

    let (name, value) = word.text.split_once('=').map_or((&*word.text, None), |(name, value)| (name, Some(value)));
    let mut flag = look_up(specification, name);
    flag.value = value.map(|value| word.with_text(value));
    if flag.takes.is_none() && !letters.starts_with('-') {
        for (offset, letter) in letters.char_indices() {
            flag = look_up(specification, &format!("-{letter}"));
            let attached = &letters[offset + letter.len_utf8()..];
            if !matches!(flag.takes, None | Some(Takes::Nothing)) {
                flag.value = (!attached.is_empty() || word.known().is_none()).then(|| word.with_text(attached));
                break;
            }
            if !attached.is_empty() {
                flags.push(look_up(specification, &flag.name));
            }
        }
    }

    let wanted = match flag.takes {
        None | Some(Takes::Nothing | Takes::Attached) => 0,
        Some(Takes::TwoValues | Takes::NamedInput) => 2,
        Some(_) => 1,
    };
    if flag.value.is_none() {
        let values;
        (values, rest) = rest.split_at(wanted.min(rest.len()));
        flag.value = values.last().cloned();
    }
    if flag.value.as_ref().map_or(word.known().is_none(), Word::is_spread) {
        flag.takes = None;
    }
    flags.push(flag);
    Some(rest)
}

fn look_up(specification: &str, name: &str) -> Flag {
    let entry = specification.split(' ').find_map(|entry| {
        let takes = match entry.trim_start_matches('!').strip_prefix(name)? {
            "" => Takes::Nothing,
            "=" => Takes::Value,
            ":" => Takes::TwoValues,
            "?" => Takes::Attached,
            "<" => Takes::Input,
            ":<" => Takes::NamedInput,
            ">" => Takes::Output,
            "/" => Takes::Directory,
            _ => return None,
        };
        Some((takes, entry.starts_with('!')))
    });
    let alters = entry.is_none_or(|(_, alters)| alters);
    Flag { name: name.into(), takes: entry.map(|(takes, _)| takes), alters, value: None }
}
