//! What the worker is told. The service adds the path limits and the report's schema.

use reeve_model::text::clip;
use serde_json::json;

use super::error::{Error, Result};
use super::job::Job;
use super::outcome;
use super::types::{Feedback, Request};

const MAX_CHARACTERS: usize = 60_000;
const PREVIOUS_RESULT_CHARACTERS: usize = 4000;

const ROLE: &str = "Another agent has handed you one bounded task. Do that task and nothing more, and stay inside your \
    working directory.";

/// Callers write this heading, so it has to stay as it is.
const DECISIONS: &str = "Some choices are not yours: whatever is listed under the heading OPEN DECISIONS, requirements \
    that contradict each other, and gaps whose filling would change visible behaviour. Put each in `issues`, set \
    `needs_master_decision` to true, and finish the work that does not depend on it. Settle small matters in the \
    simplest way, and mention them.";

const REPORT: &str = "Your last message is your report: one JSON object with all five keys, and nothing around it. Give \
    paths relative to the working directory, and call a test passed only if you saw it pass.";

const REPAIR: &str = "Your last message held no valid report. Write the report now, from the work that you have done. \
    Edit no file and run no test.";

pub fn task(request: &Request) -> Result<String> {
    join([opening(request), brief(request), vec![REPORT.into()]].concat())
}

pub fn continuation(previous: &Job, feedback: &Feedback) -> Result<String> {
    let (request, verdict) = (&previous.memo.request, json!(outcome::get_verdict(previous)).to_string());
    let news = vec![
        format!("Your previous attempt ended with:\n{}", clip(&verdict, PREVIOUS_RESULT_CHARACTERS)),
        format!("Feedback:\n{}", feedback.feedback),
        list("Further requirements", &feedback.additional_requirements),
    ];
    // Repeating the task to a worker that owes only its report would have the work done twice.
    let rest = match outcome::lacks_report(previous) {
        true => vec![REPAIR.into()],
        false => [vec!["The original task still holds.".into()], brief(request)].concat(),
    };
    join([opening(request), news, rest, vec![REPORT.into()]].concat())
}

fn opening(request: &Request) -> Vec<String> {
    vec![format!("Task {}", request.task_id), ROLE.into()]
}

fn brief(request: &Request) -> Vec<String> {
    let facts = [
        Some(format!("Project: {}", request.workspace.display())),
        request.worktree_path.as_ref().map(|path| format!("Work in this copy of it: {}", path.display())),
        request.model.as_ref().map(|model| format!("Model: {}", model.id())),
        request.timeout_ms.map(|limit| format!("Time limit: {} seconds", limit / 1000)),
    ];
    vec![
        facts.into_iter().flatten().collect::<Vec<_>>().join("\n"),
        format!("Objective:\n{}", request.objective),
        list("Requirements", &request.requirements),
        list("Allowed paths", &request.allowed_paths),
        list("Forbidden paths", &request.forbidden_paths),
        list("Acceptance criteria", &request.acceptance_criteria),
        list("Test commands", &request.test_commands),
        DECISIONS.into(),
        request.context.as_ref().map_or_default(|context| format!("Context:\n{context}")),
    ]
}

fn list(title: &str, items: &[String]) -> String {
    if items.is_empty() { String::new() } else { format!("{title}:\n- {}", items.join("\n- ")) }
}

fn join(mut sections: Vec<String>) -> Result<String> {
    sections.retain(|section| !section.is_empty());
    let prompt = sections.join("\n\n");
    match prompt.encode_utf16().count() {
        ..=MAX_CHARACTERS => Ok(prompt),
        length => Err(Error::TaskInvalid.with_message(format!(
            "the prompt would have {length} characters, over the limit of {MAX_CHARACTERS}; put long text in a file and name it"
        ))),
    }
}
