//! Splits a simple command into assignments, arguments and redirections.

use std::ops::Range;

use tree_sitter::Node;

use super::lexer;
use super::parse::text;
use super::reader::Reader;
use crate::access::Access;
use crate::word::Word;

/// A word or a redirection operator, by its range in the source.
pub(super) struct Token {
    pub span: Range<usize>,
    pub is_operator: bool,
}

#[derive(Default)]
pub(super) struct Simple<'s> {
    pub assigned: Vec<&'s str>,
    pub arguments: Vec<Word>,
    pub files: Vec<(Access, Word)>,
    /// Its input is a here-string that cannot be known.
    pub has_unknown_input: bool,
}

pub(super) fn interpret_tokens<'s>(
    reader: &Reader,
    source: &'s str,
    tokens: &[Token],
    holes: &[Range<usize>],
) -> Option<Simple<'s>> {
    let words = |token: &Token| lexer::read(source, token.span.clone(), holes, &reader.scope, reader.deadline);
    let mut simple = Simple::default();
    let mut tokens = tokens.iter();
    while let Some(token) = tokens.next() {
        let written = source.get(token.span.clone())?;
        if !token.is_operator {
            let expanded = words(token)?;
            match lexer::assigned_variable(written) {
                Some(variable) if simple.arguments.is_empty() => simple.assigned.push(variable),
                _ => simple.arguments.extend(expanded),
            }
        } else if !written.ends_with("&-") {
            for target in words(tokens.next().filter(|target| !target.is_operator)?)? {
                let is_descriptor = target.known().is_some_and(|name| is_number(name.trim_end_matches('-')));
                match written {
                    "<<" | "<<-" | "<&" | "<<<" => simple.has_unknown_input |= target.known().is_none(),
                    ">&" if is_descriptor => {}
                    "<" => simple.files.push((Access::Read, target)),
                    _ => simple.files.push((Access::Write, target)),
                }
            }
        }
    }
    Some(simple)
}

/// `[` is an ordinary command, though the grammar reads it as it does `[[`.
pub(super) fn is_simple(source: &str, node: Node) -> bool {
    match node.kind() {
        "test_command" => !text(source, node).starts_with("[["),
        "command" | "declaration_command" | "unset_command" | "variable_assignment" | "variable_assignments" => true,
        _ => false,
    }
}

/// Joins the words that the grammar split, and drops descriptors' numbers. None if anything but space lies between two
/// tokens, or if a redirection assigns to a variable, as `{fd}>file` does.
pub(super) fn join(source: &str, tokens: Vec<Token>) -> Option<Vec<Token>> {
    let mut joined: Vec<Token> = Vec::with_capacity(tokens.len());
    for token in tokens {
        if let Some(last) = joined.last_mut() {
            let gap = source.get(last.span.end..token.span.start)?.replace("\\\n", "");
            if gap.contains(|c| c != ' ' && c != '\t') {
                return None;
            }
            if gap.is_empty() && !last.is_operator {
                if !token.is_operator {
                    last.span.end = token.span.end;
                    continue;
                }
                let prefix = source.get(last.span.clone())?.replace("\\\n", "");
                if prefix.starts_with('{') && prefix.ends_with('}') && prefix != "{}" {
                    return None;
                }
                let is_target = joined.iter().nth_back(1).is_some_and(|before| before.is_operator);
                if is_number(&prefix) && !is_target {
                    joined.pop();
                }
            }
        }
        joined.push(token);
    }
    Some(joined)
}

fn is_number(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}
