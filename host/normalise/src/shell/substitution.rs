//! Recognises the substitutions inside words and here-documents.

use tree_sitter::Node;

pub(super) fn is_hole(node: Node) -> bool {
    matches!(
        node.kind(),
        "command_substitution" | "process_substitution" | "expansion" | "arithmetic_expansion" | "array"
    )
}

pub(super) fn opens_substitution(text: &str, in_document: bool) -> bool {
    let mut previous = ' ';
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match (previous, c) {
            (_, '\\') if chars.next() == Some('\n') => continue,
            (_, '`') | ('$', '(') => return true,
            ('<' | '>', '(') if !in_document => return true,
            _ => {}
        }
        previous = c;
    }
    false
}

/// The script between a pair of backticks. None if the grammar ran two pairs together.
pub(super) fn unquote_backticks(written: &str) -> Option<String> {
    let mut chars = written.trim_start_matches('$').strip_prefix('`')?.strip_suffix('`')?.chars().peekable();
    let mut script = String::new();
    while let Some(c) = chars.next() {
        match c {
            '`' => return None,
            // Its meaning depends on whether the backticks are themselves in quotes.
            '\\' if chars.peek() == Some(&'"') => return None,
            '\\' => script.push(chars.next_if(|next| matches!(next, '`' | '$' | '\\')).unwrap_or(c)),
            _ => script.push(c),
        }
    }
    Some(script)
}
