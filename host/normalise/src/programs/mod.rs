//! What is known of particular programs. Tables list names and flags as words in one string.

pub(crate) mod files;
pub(crate) mod find;
pub(crate) mod globals;
pub(crate) mod options;
pub(crate) mod powershell;
pub(crate) mod wrappers;

use crate::word::Word;

pub(crate) fn is_among(list: &str, word: &str) -> bool {
    // The search alone rules out most lists, and is much faster than splitting them.
    list.contains(word) && list.split(' ').any(|entry| entry == word)
}

/// The arguments after the name, if `names` has this program, or its subcommand in the form `git:rm`.
fn after_name<'w>(names: &str, program: &str, arguments: &'w [Word]) -> Option<&'w [Word]> {
    if !names.contains(program) {
        return None;
    }
    names.split(' ').find_map(|name| match name.strip_prefix(program)? {
        "" => Some(arguments),
        rest => (rest.strip_prefix(':')? == arguments.first()?.certain()?).then(|| &arguments[1..]),
    })
}
