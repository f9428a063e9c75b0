//! The model's records as plain text, for people and for models. Whatever a worker chose passes through [`line`] or
//! [`text`] first, so that it can neither drive a terminal nor pose as one of Reeve's own lines.

mod escape;
mod log;

use std::fmt::Write;
use std::time::Duration;

use reeve_api::{AgentInfo, Delivery};
use reeve_model::text::name;
use reeve_model::{
    Change, Check, Decision, DecisionRecord, Edit, EvaluationPhase, Event, Evidence, PendingRequest, Progress, Role,
    Usage, Violation,
};
use similar::TextDiff;

pub use escape::{block, is_hazard, line, text};
pub use log::{Log, events, records};

/// What keeps an agent from starting, or else what and where it is. It is not escaped.
pub fn agent(agent: &AgentInfo) -> String {
    let place = agent.remote.as_ref().map(|place| format!("in {place}, where Reeve cannot see changes or run checks"));
    let facts: Vec<_> = agent.description.clone().into_iter().chain(place).collect();
    agent.problem.clone().unwrap_or(facts.join("; "))
}

pub fn iso(at: reeve_model::Timestamp) -> String {
    humantime::format_rfc3339_millis(reeve_model::system_time(at)).to_string()
}

pub fn change(change: &Change) -> String {
    let counts =
        change.added.zip(change.removed).map_or("binary".into(), |(added, removed)| format!("+{added} -{removed}"));
    format!("{} ({counts}{})", line(&change.to_string()), if change.unattributed { ", unattributed" } else { "" })
}

pub fn check(check: &Check) -> String {
    let outcome = match check.exit_code {
        Some(0) => "passed".into(),
        Some(code) => format!("failed with exit code {code}"),
        None => "did not finish".into(),
    };
    format!("{}: {outcome}\n{}", line(&check.command), block(check.output.as_deref().unwrap_or_default()))
        .trim_end()
        .into()
}

pub fn violation(violation: &Violation) -> String {
    let seen = match violation.seen_in {
        Evidence::ToolCall => "reported by the worker",
        Evidence::Diff => "found in the diff",
    };
    format!("{} ({seen})", line(&violation.objection.to_string()))
}

pub fn usage(usage: &Usage) -> String {
    let tokens = [("in", usage.input_tokens), ("out", usage.output_tokens), ("cached", usage.cache_read_tokens)];
    let tokens = tokens.into_iter().filter_map(|(label, count)| Some(format!("{} tokens {label}", count?)));
    tokens.chain(usage.cost_usd.map(|cost| format!("${cost:.4}"))).collect::<Vec<_>>().join(", ")
}

/// What a request's edits would do, as a unified diff.
pub fn edits(pending: &PendingRequest) -> String {
    let diff = |Edit { path, old_text, new_text }: &Edit| {
        let old_text = old_text.as_deref().unwrap_or_default();
        let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(old_text, new_text.as_str());
        format!("edit {}\n{}", line(path), text(&diff.unified_diff().missing_newline_hint(false).to_string()))
    };
    pending.edits.iter().map(diff).collect()
}

pub fn kept(worktree: &std::path::Path) -> String {
    format!(
        "The workspace {} is kept, since it also has a stash, or edits outside the task's directory",
        line(&worktree.to_string_lossy())
    )
}

/// Completes "The instruction …".
pub fn delivery(delivery: Delivery) -> &'static str {
    match delivery {
        Delivery::NewAttempt => "starts a new attempt",
        Delivery::Steered => "has joined the running turn",
        Delivery::Queued => "is queued as the next turn",
    }
}

/// All that a request is for, without its edits.
pub fn pending(pending: &PendingRequest) -> String {
    let mut out = format!("request {}: {}\n", pending.id, line(&pending.title));
    for action in &pending.actions {
        out += &block(&action.to_string());
    }
    for question in &pending.questions {
        out += &block(&question.text);
        for choice in &question.choices {
            let _ = writeln!(out, "    - {}", line(choice));
        }
    }
    if let Some(reason) = &pending.reason {
        let _ = writeln!(out, "  asked about: {}", line(reason));
    }
    if let Some(remedy) = &pending.remedy {
        let _ = writeln!(out, "  to silence this for good, the user can {}", text(remedy).replace('\n', "\n    "));
    }
    if pending.needs_person {
        out += "  only a person can allow this, with `reeve reply`\n";
    }
    out
}

pub fn ruling(ruling: &DecisionRecord) -> String {
    let mut out = format!(
        "{} ({}, decided by {})",
        name(&ruling.decision),
        name(&ruling.phase),
        name(&ruling.by).replace('_', " ")
    );
    if ruling.findings.is_empty() {
        out += "\n  no policy objected to any of the changes";
    }
    for finding in &ruling.findings {
        let _ = write!(out, "\n  {}", line(&finding.subject.to_string()));
        for opinion in &finding.results {
            let (judge, verdict) = (&opinion.identity, &opinion.verdict);
            let standing = match (judge.role, verdict.decision) {
                (Role::Observing, _) => ", observing",
                (Role::Binding, Decision::Allow) if !judge.layer.may_allow() => ", which cannot allow",
                _ => "",
            };
            let (policy, digest) = (line(&judge.policy), judge.digest.get(..8).unwrap_or("missing"));
            let _ =
                write!(out, "\n    {:7} {policy}@{digest} ({}{standing})", name(&verdict.decision), name(&judge.layer));
            if verdict.decision != Decision::Abstain {
                out += format!(" [{}] {}", line(&verdict.rule), line(&verdict.reason)).trim_end();
            }
        }
    }
    out.trim_end().into()
}

pub fn mark(progress: Progress) -> &'static str {
    match progress {
        Progress::Pending => "○",
        Progress::Running => "▸",
        Progress::Completed => "✓",
        Progress::Failed => "✗",
    }
}

/// An event in a log or in a task's progress. None for those that say nothing by themselves, and for the worker's text.
pub fn event(event: &Event) -> Option<String> {
    Some(match event {
        Event::Started { attempt, agent, project, directory, confinement } => {
            let (project, directory) = (project.to_string_lossy(), directory.to_string_lossy());
            let (project, directory, confinement) = (line(&project), line(&directory), name(confinement));
            format!(
                "attempt {attempt}, agent {}, confinement {confinement}\nproject {project}\ndirectory {directory}",
                line(agent)
            )
        }
        Event::Session(session) => {
            let facts = [("mode", &session.mode), ("model", &session.model), ("reasoning", &session.reasoning)];
            let facts = facts.into_iter().filter_map(|(label, value)| Some(format!(", {label} {}", value.as_ref()?)));
            line(&format!("session {}{}", session.id, facts.collect::<String>())).into()
        }
        Event::Tool(call) => format!("{} {}", mark(call.status), line(&call.title)),
        Event::Plan { entries } => entries
            .iter()
            .fold("plan".into(), |out, entry| format!("{out}\n  {} {}", mark(entry.status), line(&entry.text))),
        Event::Notice { message, .. } => format!("note: {}", line(message)),
        Event::TimeShort { left_ms, .. } => format!("note: the attempt has {}s left", left_ms / 1000),
        Event::Request(request) => pending(request).trim_end().into(),
        Event::Decision(ruling) if ruling.decision == Decision::Deny => {
            let happened = matches!(ruling.phase, EvaluationPhase::Report | EvaluationPhase::Diff);
            let objections = ruling.findings.iter().filter_map(|finding| {
                let verdict = &reeve_model::find_decisive_result(&finding.results)?.verdict;
                (verdict.decision >= Decision::Ask).then(|| format!("{} [{}]", finding.subject, verdict.rule))
            });
            format!(
                "{}: {}",
                if happened { "against the rules" } else { "refused" },
                line(&objections.take(3).collect::<Vec<_>>().join("; "))
            )
        }
        Event::CheckStarted { command } => format!("{} {}", mark(Progress::Running), line(command)),
        Event::Check(result) => format!("check {}", check(result)),
        Event::Ended { attempt, status, error } => {
            let why = error.as_ref().map_or_default(|error| format!(": {}", line(&error.message)));
            format!("attempt {attempt} {}{why}", name(status))
        }
        Event::MessageStart
        | Event::Text { .. }
        | Event::Thought { .. }
        | Event::Usage(_)
        | Event::Settled { .. }
        | Event::Decision(_) => return None,
    })
}
