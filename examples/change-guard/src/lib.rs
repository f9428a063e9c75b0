//! An organisation's policy: a task may not add a credential, delete tests, or change more than can be reviewed.

mod credentials;

use reeve_sdk::pattern::{Intent, PathPattern, Target, changed_paths};
use reeve_sdk::policy::*;
use serde::Deserialize;

/// How a line that declares a test begins, in Rust, Python, Go, JavaScript and Java.
const TEST_MARKERS: &[&str] =
    &["#[test]", "#[tokio::test", "def test_", "async def test_", "func Test", "it(", "test(", "@Test"];

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    max_files: u64,
    /// Added and removed together.
    max_lines: u64,
    /// Path patterns for the files that hold tests.
    tests: Vec<String>,
    /// Path patterns for files such as lock files. Their lines are not counted, and may be too many to check.
    generated: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        let tests = ["tests", "test", "test_*.py", "*_test.*", "*.test.*", "*.spec.*"].map(Into::into).into();
        Self { max_files: 50, max_lines: 2000, tests, generated: Vec::new() }
    }
}

pub struct ChangeGuard {
    task: Task,
    settings: Settings,
    tests: Vec<PathPattern>,
    generated: Vec<PathPattern>,
    /// What the running review has come to so far.
    files: u64,
    lines: u64,
}

impl Policy for ChangeGuard {
    fn new(task: Task, settings: &str, normalise: Normalise) -> Result<Self, String> {
        let settings: Settings = serde_json::from_str(settings).map_err(|error| error.to_string())?;
        let compile = |patterns: &[String], intent| -> Result<Vec<_>, String> {
            patterns.iter().map(|pattern| PathPattern::new(pattern, intent, &task, normalise)).collect()
        };
        let (tests, generated) =
            (compile(&settings.tests, Intent::Refuse)?, compile(&settings.generated, Intent::Allow)?);
        Ok(Self { task, settings, tests, generated, files: 0, lines: 0 })
    }

    fn begin_review(&mut self, _size: Size) -> Detail {
        (self.files, self.lines) = (0, 0);
        Detail::Lines
    }

    fn judge_change(&mut self, change: &Change) -> Verdict {
        let is_generated = self.matches(&self.generated, change)[0];
        let too_large = self.count(change, is_generated);
        let in_lines = match &change.lines {
            Some(lines) => added_credential(lines).or_else(|| removed_tests(lines)),
            None if is_generated => None,
            None => Some(Verdict::deny("unread", "This change cannot be checked. Make it smaller.")),
        };
        in_lines.or_else(|| self.removed_test_file(change)).or(too_large).unwrap_or_else(Verdict::abstain)
    }
}

impl ChangeGuard {
    /// For the change's path, and then for the former path of a renamed file.
    fn matches(&self, patterns: &[PathPattern], change: &Change) -> Vec<bool> {
        let targets = changed_paths(change, &self.task).map(|path| Target::new(&path, &self.task));
        targets.map(|target| patterns.iter().any(|pattern| pattern.matches(&target))).collect()
    }

    fn removed_test_file(&self, change: &Change) -> Option<Verdict> {
        let is_test = self.matches(&self.tests, change);
        (is_test == [false, true] || is_test == [true] && change.kind == ChangeKind::Deleted)
            .then(|| Verdict::deny("deleted-test", "This file holds tests. Put it back."))
    }

    /// Objects to the one change that takes the review past a limit, and not to all that follow it.
    fn count(&mut self, change: &Change, is_generated: bool) -> Option<Verdict> {
        let Settings { max_files, max_lines, .. } = self.settings;
        let was_within = self.files <= max_files && self.lines <= max_lines;
        self.files += 1;
        if !is_generated {
            self.lines += [change.added, change.removed].into_iter().flatten().map(u64::from).sum::<u64>();
        }
        (was_within && (self.files > max_files || self.lines > max_lines)).then(|| {
            Verdict::deny("size", format!("A task may change {max_files} files and {max_lines} lines. Split it up."))
        })
    }
}

/// The reason is stored and shown, so it must not quote the credential.
fn added_credential(lines: &Lines) -> Option<Verdict> {
    let (number, kind) = lines.added.iter().find_map(|line| Some((line.number, credentials::find(&line.text)?)))?;
    Some(Verdict::deny("credential", format!("Line {number} holds {kind}. Read it from the environment instead.")))
}

/// A test may be renamed or rewritten, but a file may not end with fewer.
fn removed_tests(lines: &Lines) -> Option<Verdict> {
    let is_test = |line: &&Line| TEST_MARKERS.iter().any(|marker| line.text.trim_start().starts_with(marker));
    let (added, removed) = (lines.added.iter().filter(is_test).count(), lines.removed.iter().filter(is_test).count());
    (removed > added).then(|| Verdict::deny("deleted-test", "This file has fewer tests than it had. Put them back."))
}

reeve_sdk::export_policy!(ChangeGuard);

#[cfg(test)]
mod tests {
    use reeve_sdk::testing::{change, configure, review};

    use super::*;

    #[test]
    fn each_review_is_counted_afresh_and_blames_one_file() {
        let mut guard: ChangeGuard = configure(r#"{"max_lines": 3}"#).unwrap();
        for _ in 0..2 {
            let verdicts = review(&mut guard, ["a", "b", "c"].map(|path| change(path, "old", "new")));
            assert_eq!(verdicts.iter().map(|verdict| &verdict.rule).collect::<Vec<_>>(), ["", "size", ""]);
        }
    }

    #[test]
    fn a_credential_is_located_but_not_quoted() {
        let key = format!("AKIA{}", "A2".repeat(8));
        let mut guard: ChangeGuard = configure("{}").unwrap();
        let reason = &review(&mut guard, [change("a.py", "", &format!("import os\nKEY = '{key}'"))])[0].reason;
        assert!(reason.starts_with("Line 2 holds an AWS access key.") && !reason.contains(&key), "{reason}");
    }
}
