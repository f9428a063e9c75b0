//! Evaluates a table of cases with one policy.

use std::path::Path;
use std::sync::Arc;

use reeve_config::ConfigFile;
use reeve_model::text::{head, name};
use reeve_model::{Action, Approval, Change, ChangeKind, Code, Decision, Line, Lines, PolicyContext, Result, Verdict};
use reeve_normalise::{Normaliser, resolve};
use reeve_wasm::{Component, Policy};
use serde::Deserialize;
use toml::Spanned;

use super::result::{CheckOutcome, TestResult};

/// docs/plugin-commands.md documents each key.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    #[serde(default)]
    settings: toml::Table,
    #[serde(default)]
    task: Task,
    #[serde(default)]
    cases: Vec<Spanned<Case>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Task {
    agent: Option<String>,
    prompt: String,
    approval: Approval,
    confined: bool,
    allow: Vec<String>,
    forbid: Vec<String>,
    checks: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: Option<String>,
    command: Option<String>,
    read: Option<String>,
    write: Option<String>,
    delete: Option<String>,
    fetch: Option<String>,
    tool: Option<String>,
    input: Option<String>,
    plan: Option<String>,
    model: Option<String>,
    changes: Option<Vec<ChangedFile>>,
    expect: Decision,
    rule: Option<String>,
    reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ChangedFile {
    path: String,
    kind: Option<ChangeKind>,
    old_path: Option<String>,
    #[serde(default)]
    added: Vec<String>,
    #[serde(default)]
    removed: Vec<String>,
    /// Its lines are withheld, as those of a change that is too large are.
    #[serde(default)]
    cut: bool,
}

enum PolicyInput {
    Model(String),
    Action(Action),
    Changes(Vec<Change>, Vec<Option<Lines>>),
}

pub async fn run_table(component: &Component, path: &Path) -> Result<Vec<TestResult>> {
    let file = ConfigFile::read(path)?;
    let Table { settings, task, cases } = file.parse()?;
    if cases.is_empty() {
        return Err(Code::BadRequest.with_message(format!("{} has no [[cases]]", path.display())));
    }
    // Paths are resolved on the disk, so the cases get a home and a project that hold nothing.
    let home = tempfile::tempdir()?;
    let context = task.into_context(home.path());
    let settings = serde_json::json!(settings).to_string();
    let mut results = Vec::new();
    for case in cases {
        let (start, case) = (case.span().start, case.into_inner());
        let input = case.to_input().ok_or_else(|| {
            let keys = "`command`, `read`, `write`, `delete`, `fetch`, `tool`, `plan`, `model` and `changes`";
            file.build_error(start, &format!("a case takes exactly one of {keys}"))
        })?;
        let outcome =
            evaluate_case(component, &context, &settings, &input).await.and_then(|verdict| case.check(&verdict));
        let name = case.name.unwrap_or_else(|| input.describe());
        results.push(TestResult::new(format!("line {}: {}", file.get_line_number(start), head(&name, 100)), outcome));
    }
    Ok(results)
}

/// The verdict that the whole input gets from a new instance.
async fn evaluate_case(
    component: &Component,
    context: &PolicyContext,
    settings: &str,
    input: &PolicyInput,
) -> Result<Verdict, String> {
    let normaliser = Normaliser::new(Path::new(&context.directory), context.home.as_deref().map(Path::new));
    let normalise = Arc::new(move |action: &Action| normaliser.normalise(action));
    let policy =
        Policy::new(component, context, settings, normalise.clone()).await.map_err(|error| error.to_string())?;
    let mut policy = policy.map_err(|objection| format!("it refused the task or its settings: {objection}"))?;
    let verdicts = async {
        match input {
            PolicyInput::Model(model) => Ok(vec![policy.judge_task(Some(model)).await?]),
            PolicyInput::Action(action) => policy.judge_parts(&normalise(action)).await,
            PolicyInput::Changes(changes, lines) => {
                policy.begin_review(changes).await?;
                policy.judge_changes(changes, lines).await
            }
        }
    };
    let verdicts = verdicts.await.map_err(|error| error.to_string())?;
    Ok(verdicts.into_iter().rev().max_by_key(|verdict| verdict.decision.part_rank()).expect("every input has a part"))
}

impl Task {
    fn into_context(self, home: &Path) -> PolicyContext {
        let Self { agent, prompt, approval, confined, allow, forbid, checks } = self;
        let (agent, home) = (agent.unwrap_or("agent".into()), resolve(home));
        let (directory, project) = (format!("{home}/project"), format!("{home}/project"));
        let (home, scratch, private) = (Some(home), Vec::new(), Vec::new());
        PolicyContext {
            agent,
            prompt,
            directory,
            project,
            home,
            approval,
            confined,
            allow,
            forbid,
            checks,
            scratch,
            private,
        }
    }
}

impl Case {
    fn to_input(&self) -> Option<PolicyInput> {
        let input = self.input.clone().unwrap_or("{}".into());
        let actions = [
            self.command.clone().map(|line| Action::Command { line, directory: None }),
            self.read.clone().map(|path| Action::Read { path }),
            self.write.clone().map(|path| Action::Write { path }),
            self.delete.clone().map(|path| Action::Delete { path }),
            self.fetch.clone().map(|url| Action::Fetch { url }),
            self.tool.clone().map(|name| Action::Tool { name, input }),
            self.plan.clone().map(|text| Action::Plan { text, progress: false }),
        ];
        let changes = self.changes.as_ref().filter(|files| !files.is_empty()).map(|files| {
            let (changes, lines) = files.iter().map(ChangedFile::to_change).unzip();
            PolicyInput::Changes(changes, lines)
        });
        let actions = actions.into_iter().flatten().map(PolicyInput::Action);
        let mut given = actions.chain(self.model.clone().map(PolicyInput::Model)).chain(changes);
        given.next().filter(|_| given.next().is_none())
    }

    fn check(&self, Verdict { decision, rule, reason }: &Verdict) -> CheckOutcome {
        let describe = |decision, rule: &str, reason: &str| {
            let rule = if rule.is_empty() { String::new() } else { format!(" by `{rule}`") };
            format!("{}{rule}{}{reason}", name(decision), if reason.is_empty() { "" } else { ": " })
        };
        let (expected_rule, expected_reason) = (self.rule.as_deref(), self.reason.as_deref().unwrap_or_default());
        if *decision == self.expect
            && expected_rule.is_none_or(|expected| expected == rule)
            && reason.contains(expected_reason)
        {
            return Ok(describe(decision, rule, ""));
        }
        let expected = describe(&self.expect, expected_rule.unwrap_or_default(), expected_reason);
        Err(format!("expected: {expected}\ngot:      {}", describe(decision, rule, reason)))
    }
}

impl ChangedFile {
    fn to_change(&self) -> (Change, Option<Lines>) {
        let (path, old_path) = (self.path.clone(), self.old_path.clone());
        let kind = self.kind.unwrap_or(if old_path.is_some() { ChangeKind::Renamed } else { ChangeKind::Modified });
        let [added, removed] = [&self.added, &self.removed].map(|lines| u32::try_from(lines.len()).ok());
        let numbered =
            |lines: &[String]| (1..).zip(lines).map(|(number, text)| Line { number, text: text.clone() }).collect();
        let lines = (!self.cut).then(|| Lines { added: numbered(&self.added), removed: numbered(&self.removed) });
        (Change { old_path, added, removed, ..Change::new(path, kind) }, lines)
    }
}

impl PolicyInput {
    fn describe(&self) -> String {
        match self {
            Self::Model(model) => format!("use the model {model}"),
            Self::Action(action) => action.to_string(),
            Self::Changes(changes, _) => changes.iter().map(Change::to_string).collect::<Vec<_>>().join(", "),
        }
    }
}
