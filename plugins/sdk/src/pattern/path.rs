//! Path patterns, and how they are matched.

mod anchored;
mod parse;

use super::Intent;
use crate::policy::{Change, Normalise, Path, Task};
pub use anchored::beneath;
use anchored::{Glob, join, map_to_worktree};
use parse::parse;

/// A pattern such as `src`, `./src/**`, `*.{md,txt}` or `~/.ssh`. One that matches a directory matches all it holds.
///
/// A pattern with a slash in it starts at the execution directory. A bare name matches at any depth there if it has a
/// wildcard or if it refuses: refusing `.env` covers `api/.env`, while allowing `src` leaves out `vendor/src`.
#[derive(Clone, Debug)]
pub struct PathPattern {
    intent: Intent,
    globs: Vec<Glob>,
    /// It lies in the execution directory, so from a worktree it refuses the project's copy of a file too.
    covers_project: bool,
}

impl PathPattern {
    /// The error names the pattern and says what is wrong with it.
    pub fn new(pattern: &str, intent: Intent, task: &Task, normalise: Normalise) -> Result<Self, String> {
        let named = |problem| format!("bad path pattern `{pattern}`: {problem}");
        let globs = parse(pattern, intent, task, normalise).map_err(named)?;
        let is_inside = |glob: &Glob| beneath(&task.directory, &glob.base).is_some();
        Ok(Self { intent, covers_project: intent == Intent::Refuse && globs.iter().any(is_inside), globs })
    }

    /// Refuses one absolute, resolved path, in which no character is special.
    pub fn refusing_place(path: &str) -> Self {
        Self { intent: Intent::Refuse, globs: vec![Glob::literal(path, Intent::Refuse)], covers_project: false }
    }

    pub fn matches(&self, target: &Target) -> bool {
        self.any(target, Glob::matches)
    }

    /// Whether deleting `target` takes matching files with it, as far as the pattern alone can tell.
    pub fn lies_within(&self, target: &Target) -> bool {
        self.any(target, |glob, path| beneath(path, &glob.compared_base).is_some())
    }

    fn any(&self, target: &Target, test: impl Fn(&Glob, &str) -> bool) -> bool {
        let spellings = match self.intent {
            Intent::Allow => std::slice::from_ref(&target.exact),
            Intent::Refuse => &target.folded,
        };
        let twins = if self.covers_project { &target.twins[..] } else { &[] };
        self.globs.iter().any(|glob| spellings.iter().chain(twins).any(|path| test(glob, path)))
    }

    /// The same as plain globs, for a [`Protection`](crate::policy::Protection).
    pub fn globs(&self, task: &Task) -> Vec<String> {
        let mut globs: Vec<_> = self.globs.iter().map(|glob| glob.plain(task)).collect();
        globs.sort();
        globs.dedup();
        let at_any_depth: Vec<_> = globs.iter().filter_map(|glob| glob.strip_prefix("**/")).map(String::from).collect();
        globs.retain(|glob| !at_any_depth.contains(glob));
        globs
    }
}

/// A path, prepared once to be matched against many patterns.
#[derive(Clone, Debug)]
pub struct Target {
    exact: String,
    /// Every spelling, in lower case.
    folded: Vec<String>,
    /// For those in the project of a task in a worktree, the same places in the worktree.
    twins: Vec<String>,
}

impl Target {
    pub fn new(path: &Path, task: &Task) -> Self {
        let spellings = path.aliases.iter().chain([&path.absolute]);
        let twins =
            spellings.clone().filter_map(|path| map_to_worktree(path, task)).map(|path| path.to_lowercase()).collect();
        Self { exact: path.absolute.clone(), folded: spellings.map(|path| path.to_lowercase()).collect(), twins }
    }
}

/// The paths that a change touches: its own, and the former one of a renamed file.
pub fn changed_paths<'a>(change: &'a Change, task: &'a Task) -> impl Iterator<Item = Path> + 'a {
    [&change.path].into_iter().chain(&change.old_path).map(|relative| Path {
        absolute: join(&task.directory, relative),
        relative: Some(relative.clone()),
        aliases: Vec::new(),
    })
}
