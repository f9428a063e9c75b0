//! `find`, whose arguments are a language of their own.

use super::is_among;
use super::wrappers::with_unknown;
use crate::access::Access;
use crate::word::Word;

/// The commands that it runs, and for each whether it runs in the directory of the file that was found.
pub(crate) fn commands(mut arguments: &[Word]) -> Vec<(Vec<Word>, bool)> {
    let mut commands = Vec::new();
    while let Some(start) = arguments.iter().position(|word| is_among("-exec -execdir -ok -okdir", &word.text)) {
        let rest = &arguments[start + 1..];
        let ends = |&index: &usize| rest[index].text == ";" || rest[index].text == "+" && rest[index - 1].text == "{}";
        let end = (1..rest.len()).find(ends).unwrap_or(rest.len());
        commands.push((with_unknown(&rest[..end], "{}"), arguments[start].text.ends_with("dir")));
        arguments = &rest[end..];
    }
    commands
}

pub(super) fn accessed(arguments: &[Word]) -> Vec<(Access, Word)> {
    let mut files: Vec<_> = arguments
        .iter()
        .skip_while(|word| is_among("-H -L -P -E", &word.text))
        .take_while(|word| !word.text.starts_with(['-', '(', '!']))
        .map(|root| (Access::List, root.clone()))
        .collect();
    if files.is_empty() {
        files.push((Access::List, Word::literal(".")));
    }
    for (index, word) in arguments.iter().enumerate() {
        match (word.text.as_str(), arguments.get(index + 1)) {
            ("-delete", _) => files.push((Access::Delete, Word::unknown())),
            ("-fprint" | "-fprint0" | "-fprintf" | "-fls", Some(file)) => files.push((Access::Write, file.clone())),
            ("-files0-from", Some(file)) => files.push((Access::Read, file.clone())),
            _ => {}
        }
    }
    files
}
