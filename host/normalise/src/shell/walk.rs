//! Walks the syntax tree, and tracks the working directory.
//!
//! Statements contain words and words contain statements, so these functions are mutually recursive.

use std::mem;
use std::ops::Range;

use tree_sitter::Node;

use super::parse::{self, children, text};
use super::reader::{NO_OP, Reader};
use super::simple::{self, Simple, Token, is_simple, join};
use super::statement::{Joint, Stage, continues_line, evaluates, is_branching, is_statement, stages};
use super::substitution::{is_hole, opens_substitution, unquote_backticks};
use super::{access, invocation, lexer};

const MAX_BYTES: usize = 1 << 20;

pub(super) fn read_script(reader: &mut Reader, source: &str) {
    if source.len() > MAX_BYTES {
        return reader.push_opaque_command(source);
    }
    if let Some(words) = lexer::split_plain(source) {
        return invocation::read_invocation(reader, source.trim(), &words, read_script);
    }
    match parse::parse(source, reader.deadline) {
        Some(tree) => read_sequence(reader, source, tree.root_node()),
        None => reader.push_opaque_command(source),
    }
}

/// Reads the children of a node that holds statements, perhaps among keywords and words.
fn read_sequence(reader: &mut Reader, source: &str, node: Node) {
    let presumed = mem::take(&mut reader.scope.presumed);
    let children = children(node);
    for (index, &child) in children.iter().enumerate().filter(|(_, child)| child.is_named()) {
        let in_background = children.get(index + 1).is_some_and(|next| next.kind() == "&");
        reader.read_nested(text(source, child), |reader| match child.kind() {
            "variable_name" => reader.assign_variable(text(source, child)),
            "do_group" => read_sequence(reader, source, child),
            "case_item" => _ = reader.read_conditional(|reader| read_sequence(reader, source, child)),
            "elif_clause" | "else_clause" => read_sequence(reader, source, child),
            _ if !is_statement(child) => read_expansions(reader, source, child),
            _ if in_background => reader.read_in_subshell(|reader| read_list(reader, source, child)),
            _ if is_branching(node) => _ = reader.read_conditional(|reader| read_list(reader, source, child)),
            _ => read_list(reader, source, child),
        });
        reader.discard_presumed_directory();
    }
    reader.scope.presumed = presumed;
}

fn read_list(reader: &mut Reader, source: &str, node: Node) {
    for pipeline in stages(node).chunk_by(|_, next| next.joint == Joint::Pipe) {
        let Stage { joint, negated, .. } = pipeline[0];
        if joint == Joint::Or {
            reader.discard_presumed_directory();
        }
        if joint == Joint::Or || negated {
            reader.read_conditional(|reader| read_pipeline(reader, source, pipeline));
        } else {
            let before = reader.scope.directory.clone();
            read_pipeline(reader, source, pipeline);
            reader.scope.presumed |= joint == Joint::And && reader.scope.directory != before;
        }
    }
}

fn read_pipeline(reader: &mut Reader, source: &str, stages: &[Stage]) {
    if let [only] = stages {
        return read_stage(reader, source, only);
    }
    reader.read_in_subshell(|reader| {
        for stage in stages {
            let first = reader.parts.len();
            reader.read_in_subshell(|reader| read_stage(reader, source, stage));
            reader.pipe_output_from(first);
        }
    });
}

/// Reads a statement that is not a simple command.
fn read_compound(reader: &mut Reader, source: &str, node: Node) {
    let written = text(source, node);
    match node.kind() {
        "subshell" => reader.read_in_subshell(|reader| read_sequence(reader, source, node)),
        "compound_statement" if written.starts_with("((") => {
            read_substitutions(reader, source, node);
            push_arithmetic(reader, written);
        }
        "test_command" if written[2..].starts_with([' ', '\t', '\n']) => {
            read_substitutions(reader, source, node);
            reader.push_command(written, vec!["[[".into()], evaluates(written));
        }
        "compound_statement" | "if_statement" | "case_statement" => read_sequence(reader, source, node),
        // A function can take the name of any program, and its body runs wherever it is called.
        "function_definition" => {
            reader.scope.altered = true;
            read_sequence(reader, source, node);
        }
        "for_statement" | "while_statement" => read_loop(reader, source, node),
        "c_style_for_statement" => {
            push_arithmetic(reader, written);
            read_loop(reader, source, node);
        }
        _ => reader.push_opaque_command(written),
    }
}

/// The second iteration starts in the directory in which the first one ended.
fn read_loop(reader: &mut Reader, source: &str, node: Node) {
    if reader.read_conditional(|reader| read_sequence(reader, source, node)) {
        read_sequence(reader, source, node);
    }
}

/// Arithmetic assigns to variables, and runs any substitution in the values of those that it names.
fn push_arithmetic(reader: &mut Reader, written: &str) {
    reader.push_command(written, vec!["let".into()], true);
}

fn read_stage(reader: &mut Reader, source: &str, stage: &Stage) {
    if reader.is_exhausted() {
        return;
    }
    let compound = stage.body.filter(|&body| !is_simple(source, body));
    let nodes = stage.body.filter(|_| compound.is_none()).into_iter().chain(stage.redirects.iter().copied());
    let fed_by = reader.scope.fed_by.clone();
    let first = reader.parts.len();
    let (tokens, holes) = read_tokens(reader, source, nodes.collect());
    reader.pipe_output_from(first);

    let span = tokens.first().zip(tokens.last()).map(|(first, last)| first.span.start..last.span.end);
    let written = span.and_then(|span| source.get(span)).unwrap_or_default();
    match join(source, tokens).and_then(|tokens| simple::interpret_tokens(reader, source, &tokens, &holes)) {
        Some(simple) if compound.is_none() || simple.arguments.is_empty() => {
            read_simple_command(reader, written, &simple)
        }
        _ => reader.push_opaque_command(written),
    }
    if let Some(body) = compound {
        read_compound(reader, source, body);
    }
    reader.scope.fed_by = fed_by;
}

/// The tokens under `nodes` and the holes in them, whose commands are read on the way.
fn read_tokens(reader: &mut Reader, source: &str, mut pending: Vec<Node>) -> (Vec<Token>, Vec<Range<usize>>) {
    let (mut tokens, mut holes) = (Vec::new(), Vec::new());
    pending.reverse();
    while let Some(node) = pending.pop() {
        match node.kind() {
            "heredoc_redirect" => {
                read_here_document(reader, source, node);
                pending.extend(children(node).into_iter().rev().filter(|&child| !continues_line(child)));
            }
            "heredoc_body" | "heredoc_end" => {}
            // As in `time (make)`.
            "subshell" => read_compound(reader, source, node),
            "command"
            | "declaration_command"
            | "unset_command"
            | "test_command"
            | "variable_assignments"
            | "file_redirect"
            | "herestring_redirect"
            | "unary_expression"
            | "binary_expression" => {
                pending.extend(children(node).into_iter().rev());
            }
            kind => {
                holes.extend(read_holes(reader, source, node));
                let is_operator = !node.is_named() && kind.contains(['<', '>']);
                tokens.push(Token { span: node.byte_range(), is_operator });
            }
        }
    }
    (tokens, holes)
}

fn read_simple_command(reader: &mut Reader, written: &str, simple: &Simple) {
    // A redirection is opened before its command can change directory.
    let directory = reader.scope.directory.clone();
    let assign = |reader: &mut Reader| simple.assigned.iter().for_each(|variable| reader.assign_variable(variable));
    if simple.arguments.is_empty() {
        assign(reader);
        if !simple.assigned.is_empty() {
            reader.push_command(written, vec![NO_OP.into()], false);
        }
    } else if simple.assigned.is_empty() {
        invocation::read_invocation(reader, written, &simple.arguments, read_script);
    } else {
        let (altered, home) = (reader.scope.altered, reader.scope.home);
        assign(reader);
        invocation::read_invocation(reader, written, &simple.arguments, read_script);
        (reader.scope.altered, reader.scope.home) = (altered, home);
    }
    if simple.has_unknown_input {
        reader.push_command(written, vec![NO_OP.into()], true);
    }
    access::push_accesses(reader, written, directory.as_deref(), &simple.files);
}

/// Reads the outermost substitutions and bracketed expansions in `node`, and returns their ranges, in order.
fn read_holes(reader: &mut Reader, source: &str, node: Node) -> Vec<Range<usize>> {
    let mut holes = Vec::new();
    let mut pending = vec![node];
    while let Some(next) = pending.pop() {
        if is_hole(next) {
            holes.push(next.byte_range());
            reader.read_nested(text(source, next), |reader| read_hole(reader, source, next));
        } else if next.child_count() > 0 {
            pending.extend(children(next).into_iter().rev());
        }
    }
    holes
}

fn read_hole(reader: &mut Reader, source: &str, node: Node) {
    let written = text(source, node).trim_start();
    if !node.kind().ends_with("_substitution") {
        read_substitutions(reader, source, node);
    } else if !written.ends_with('`') {
        reader.read_in_subshell(|reader| read_sequence(reader, source, node));
    } else if let Some(script) = unquote_backticks(written) {
        reader.read_in_subshell(|reader| read_script(reader, &script));
    } else {
        reader.push_opaque_command(written);
    }
}

/// Reads the substitutions among the children of `node`, and makes sure that the grammar overlooked none.
fn read_substitutions(reader: &mut Reader, source: &str, node: Node) {
    let mut holes: Vec<_> = children(node).into_iter().flat_map(|child| read_holes(reader, source, child)).collect();
    holes.push(node.end_byte()..node.end_byte());
    let mut start = node.start_byte() + if node.kind() == "arithmetic_expansion" { "$((".len() } else { 0 };
    let in_document = node.kind() == "heredoc_body";
    for hole in holes {
        if source.get(start.min(hole.start)..hole.start).is_none_or(|gap| opens_substitution(gap, in_document)) {
            return reader.push_opaque_command(text(source, node));
        }
        start = hole.end;
    }
}

/// Reads text that is expanded but is no command's argument, such as the subject of a `case`.
fn read_expansions(reader: &mut Reader, source: &str, node: Node) {
    if is_hole(node) {
        read_hole(reader, source, node);
    } else {
        read_substitutions(reader, source, node);
    }
    // These can assign to variables and evaluate them.
    let written = text(source, node);
    if ["${", "$[", "$(("].iter().any(|opening| written.contains(opening)) {
        reader.push_command(written, vec![NO_OP.into()], true);
    }
}

fn read_here_document(reader: &mut Reader, source: &str, node: Node) {
    let children = children(node);
    let find = |kind| children.iter().copied().find(|child| child.kind() == kind);
    let (Some(start), Some(body), Some(end)) = (find("heredoc_start"), find("heredoc_body"), find("heredoc_end"))
    else {
        return reader.push_opaque_command(text(source, node));
    };
    let delimiter = text(source, start).replace(['\'', '"', '\\'], "");
    let is_quoted = delimiter != text(source, start);
    let is_delimiter = |line: &str| match find("<<-") {
        Some(_) => line.trim_start_matches('\t') == delimiter,
        None => line == delimiter,
    };

    // The grammar also ends a document at a line that only resembles the delimiter.
    let mut offset = start.end_byte();
    let mut is_continued = false;
    let last_line = source.get(offset..).unwrap_or_default().split('\n').find(|line| {
        offset += line.len() + 1;
        let ends = !is_continued && is_delimiter(line);
        is_continued = !is_quoted && line.ends_with('\\');
        ends
    });
    if last_line.is_none() || offset - 1 != end.end_byte() || delimiter.contains([';', '&', '|', '<', '>', '(']) {
        reader.push_opaque_command(text(source, node));
    } else if !is_quoted {
        read_expansions(reader, source, body);
    }
}
