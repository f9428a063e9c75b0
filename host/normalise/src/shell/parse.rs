//! Runs tree-sitter-bash, under a deadline.

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::time::Instant;

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

/// The grammar's scanner can run long without reporting progress, so the deadline is also checked as it takes input.
const CHUNK: usize = 4096;

thread_local! {
    static PARSER: RefCell<Parser> = {
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).expect("the grammar suits this tree-sitter");
        RefCell::new(parser)
    };
}

/// None if `source` has an error, takes too long, or would be read otherwise by a shell.
pub(super) fn parse(source: &str, deadline: Instant) -> Option<Tree> {
    if source.contains('\0') {
        return None;
    }
    let masked: Vec<u8> = source.bytes().map(mask).collect();
    let is_late = || Instant::now() > deadline;
    let mut input = |offset: usize, _| match masked.get(offset..) {
        Some(rest) if !is_late() => &rest[..rest.len().min(CHUNK)],
        _ => &[],
    };
    let mut progress = |_: &ParseState| if is_late() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    let tree = PARSER.with_borrow_mut(|parser| {
        // Otherwise it would take up a parse that ran out of time.
        parser.reset();
        parser.parse_with_options(&mut input, None, Some(ParseOptions::new().progress_callback(&mut progress)))
    })?;

    let root = tree.root_node();
    let is_sound = !is_late()
        && !root.has_error()
        && !source.match_indices('#').any(|(offset, _)| is_late() || is_false_comment(root, &masked, offset));
    is_sound.then_some(tree)
}

/// To a shell these bytes are ordinary letters. The grammar takes some for spaces, and its scanner passes others to
/// C's `isdigit`, which is undefined for them.
fn mask(byte: u8) -> u8 {
    if byte.is_ascii_graphic() || matches!(byte, b' ' | b'\t' | b'\n') { byte } else { b'%' }
}

/// A `#` in the middle of a word starts no comment, and taking it for one would hide the rest of the line.
fn is_false_comment(root: Node, source: &[u8], offset: usize) -> bool {
    let starts_word = match source[..offset] {
        [] => true,
        [.., b'\\', _] => false,
        [.., before] => b" \t\n;&|(".contains(&before),
    };
    !starts_word
        && root
            .descendant_for_byte_range(offset, offset + 1)
            .is_some_and(|node| node.kind() == "comment" && node.start_byte() == offset)
}

/// The children of `node`, without comments.
pub(super) fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).filter(|child| !child.is_extra()).collect()
}

pub(super) fn text<'s>(source: &'s str, node: Node) -> &'s str {
    source.get(node.byte_range()).unwrap_or(source)
}
