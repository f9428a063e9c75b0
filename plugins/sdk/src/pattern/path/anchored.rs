//! A glob anchored at an absolute path, and operations on paths as strings.

use glob::{MatchOptions, Pattern};

use crate::pattern::Intent;
use crate::policy::Task;

/// An absolute path without wildcards, and the pattern for what lies beneath it.
#[derive(Clone, Debug)]
pub(super) struct Glob {
    pub base: String,
    tail: String,
    /// `base` and `tail` as they are compared: in lower case for a refusal.
    pub compared_base: String,
    compared_tail: Option<Pattern>,
    /// Text that every match holds. Looking for it first keeps a thousand patterns cheap.
    hint: String,
}

impl Glob {
    pub fn literal(base: &str, intent: Intent) -> Self {
        let compared_base = fold_case(base, intent);
        Self { base: base.into(), tail: String::new(), compared_base, compared_tail: None, hint: String::new() }
    }

    pub fn new(base: &str, tail: &str, intent: Intent) -> Result<Self, String> {
        let folded = fold_case(tail, intent);
        let pattern = Pattern::new(&folded).map_err(|error| error.msg)?;
        let before_classes = folded.split('[').next().unwrap_or_default();
        let hint = before_classes.split(['*', '?', '/']).max_by_key(|text| text.len()).unwrap_or_default().into();
        let compared_tail = (!tail.is_empty()).then_some(pattern);
        Ok(Self { tail: tail.into(), compared_tail, hint, ..Self::literal(base, intent) })
    }

    pub fn matches(&self, path: &str) -> bool {
        let Some(rest) = beneath(&self.compared_base, path) else { return false };
        let Some(tail) = &self.compared_tail else { return true };
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        let mut ends = rest.match_indices('/').map(|(slash, _)| slash).chain([rest.len()]);
        !rest.is_empty() && rest.contains(&self.hint) && ends.any(|end| tail.matches_with(&rest[..end], options))
    }

    pub fn plain(&self, task: &Task) -> String {
        match (beneath(&task.directory, &self.base).unwrap_or(&self.base), self.tail.as_str()) {
            ("", "") => Pattern::escape(&self.base),
            ("", tail) => tail.into(),
            (base, tail) => join(&Pattern::escape(base), tail),
        }
    }
}

/// The rest of `path` if it is `directory` or lies in it.
pub fn beneath<'a>(directory: &str, path: &'a str) -> Option<&'a str> {
    let rest = path.strip_prefix(directory.trim_end_matches('/'))?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

/// For a path in the project of a task that runs in a worktree, the same path in the worktree.
pub(super) fn map_to_worktree(path: &str, task: &Task) -> Option<String> {
    let rest = beneath(&task.project, path).filter(|_| beneath(&task.directory, path).is_none())?;
    Some(join(&task.directory, rest))
}

pub(super) fn join(directory: &str, rest: &str) -> String {
    if rest.is_empty() { directory.into() } else { format!("{}/{rest}", directory.trim_end_matches('/')) }
}

fn fold_case(text: &str, intent: Intent) -> String {
    match intent {
        Intent::Allow => text.into(),
        Intent::Refuse => text.to_lowercase(),
    }
}
