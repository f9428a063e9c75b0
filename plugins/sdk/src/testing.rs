//! Inputs for native unit tests. `reeve plugin test` tries the built component against the real host.

use crate::Action;
use crate::adapter::{Content, Frame, Input, Setup};
use crate::policy::{Approval, Change, ChangeKind, Command, Line, Lines, Part, Path, Policy, Size, Task, Verdict};

/// Where the imagined worker runs.
pub const DIRECTORY: &str = "/project";

/// A new session with nothing chosen.
pub fn setup() -> Setup {
    Setup {
        directory: DIRECTORY.into(),
        project: DIRECTORY.into(),
        resume: None,
        mode: None,
        model: None,
        reasoning: None,
        options: Vec::new(),
        mcp_servers: Vec::new(),
        settings: "{}".into(),
        variables: Vec::new(),
        now: 0,
    }
}

pub fn prompt(text: &str) -> Input {
    Input::Prompt(vec![Content::Text(text.into())])
}

/// A line that the worker printed.
pub fn frame(line: impl ToString) -> Input {
    Input::Frame(Frame { data: line.to_string().into(), channel: None, secret: false })
}

/// A confined task with no limits of its own.
pub fn task() -> Task {
    Task {
        agent: "demo".into(),
        prompt: String::new(),
        directory: DIRECTORY.into(),
        project: DIRECTORY.into(),
        home: None,
        approval: Approval::Auto,
        confined: true,
        allow: Vec::new(),
        forbid: Vec::new(),
        checks: Vec::new(),
        scratch: Vec::new(),
        private: Vec::new(),
    }
}

/// A policy for [`task`], with settings in JSON. In place of the host's normaliser it gets one that only reads paths.
pub fn configure<P: Policy>(settings: &str) -> Result<P, String> {
    P::new(task(), settings, &|action| match action {
        Action::Read(name) => vec![Part::Read(path(name))],
        other => vec![Part::Unknown(format!("{other:?}"))],
    })
}

/// A path, from [`DIRECTORY`] unless it is absolute. Neither links nor `..` are resolved.
pub fn path(name: &str) -> Path {
    let names = name.split('/').filter(|name| !matches!(*name, "" | "."));
    let start = if name.starts_with('/') { "" } else { DIRECTORY };
    let absolute = names.fold(start.to_owned(), |path, name| format!("{path}/{name}"));
    Path { relative: crate::pattern::beneath(DIRECTORY, &absolute).map(Into::into), absolute, aliases: Vec::new() }
}

/// One simple command, split at spaces.
pub fn command(text: &str) -> Part {
    let words = text.split_whitespace().map(Into::into).collect();
    Part::Command(Command { text: text.into(), words, opaque: false, altered: false, fed_by: Vec::new() })
}

/// A modified file, with the text that it lost and the text that it gained.
pub fn change(path: &str, removed: &str, added: &str) -> Change {
    let lines = |text: &str| -> Vec<_> {
        text.lines().zip(1..).map(|(text, number)| Line { number, text: text.into() }).collect()
    };
    let (added, removed) = (lines(added), lines(removed));
    Change {
        path: path.into(),
        kind: ChangeKind::Modified,
        old_path: None,
        added: Some(added.len() as u32),
        removed: Some(removed.len() as u32),
        lines: Some(Lines { added, removed }),
    }
}

/// One review, as the host holds it: a policy that does not ask for lines gets none.
pub fn review(policy: &mut impl Policy, changes: impl IntoIterator<Item = Change>) -> Vec<Verdict> {
    let changes: Vec<_> = changes.into_iter().collect();
    let total = |count: fn(&Change) -> Option<u32>| changes.iter().filter_map(count).map(u64::from).sum();
    let size = Size { files: changes.len() as u64, added: total(|c| c.added), removed: total(|c| c.removed) };
    let wants_lines = policy.begin_review(size) == crate::policy::Detail::Lines;
    let judge = |change: Change| policy.judge_change(&Change { lines: change.lines.filter(|_| wants_lines), ..change });
    changes.into_iter().map(judge).collect()
}
