//! Classifies statements, and flattens lists and pipelines into stages.

use std::mem;

use tree_sitter::Node;

use super::parse::children;
use crate::programs::is_among;

/// One command of a list or pipeline.
#[derive(Default)]
pub(super) struct Stage<'t> {
    pub joint: Joint,
    pub negated: bool,
    pub body: Option<Node<'t>>,
    pub redirects: Vec<Node<'t>>,
}

/// How a stage is joined to the one before it.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Joint {
    #[default]
    First,
    And,
    Or,
    Pipe,
}

/// Whether a `[[ .. ]]` expands anything, or takes an operand as arithmetic.
pub(super) fn evaluates(test: &str) -> bool {
    let mut words = test.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    test.contains(['$', '`']) || test.contains("\\\n") || words.any(|word| is_among("-eq -ne -lt -le -gt -ge -v", word))
}

/// Flattens a list. The grammar hangs a redirection on the whole list before it, and the rest of a line under its
/// here-document, so only the order of its nodes can be trusted.
pub(super) fn stages(list: Node) -> Vec<Stage> {
    let mut stages = Vec::new();
    let mut stage = Stage::default();
    let mut pending = vec![list];
    while let Some(node) = pending.pop() {
        let mut begin = |joint| stages.push(mem::replace(&mut stage, Stage { joint, ..Stage::default() }));
        match node.kind() {
            "&&" => begin(Joint::And),
            "||" => begin(Joint::Or),
            "|" | "|&" => begin(Joint::Pipe),
            "!" => stage.negated = true,
            "list" | "pipeline" | "redirected_statement" | "negated_command" => {
                pending.extend(children(node).into_iter().rev());
            }
            "heredoc_redirect" => {
                stage.redirects.push(node);
                pending.extend(children(node).into_iter().rev().filter(|&child| continues_line(child)));
            }
            "file_redirect" | "herestring_redirect" => stage.redirects.push(node),
            _ => stage.body = Some(node),
        }
    }
    stages.push(stage);
    stages
}

/// Whether this child of a here-document's node is really the rest of the line that opens it.
pub(super) fn continues_line(node: Node) -> bool {
    is_statement(node) || matches!(node.kind(), "&&" | "||")
}

pub(super) fn is_statement(node: Node) -> bool {
    let kind = node.kind();
    ["command", "_statement", "_redirect"].iter().any(|ending| kind.ends_with(ending))
        || kind.starts_with("variable_assignment")
        || matches!(kind, "list" | "pipeline" | "subshell" | "function_definition")
}

/// Whether the statements directly under `node` may be skipped.
pub(super) fn is_branching(node: Node) -> bool {
    matches!(node.kind(), "if_statement" | "elif_clause" | "else_clause" | "function_definition")
}
