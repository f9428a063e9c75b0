//! An attempt's status and result, in the contract's terms.

use reeve_model::text::{clip, name, tail};
use reeve_model::{Code, Failure, Report, Status, shortlist};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::error::{Error, Result};
use super::interaction;
use super::job::Job;
use crate::json::{extended, present};
use crate::view::iso;

const MAX_FAILURE_CHARACTERS: usize = 2000;
/// Clients refuse results that are much larger. `reeve show` has everything.
const MAX_OUTPUT_BYTES: usize = 32_000;
const MAX_FINDINGS: usize = 100;

const INVALID_REPORT: &str = "invalid_agent_report";
const UNSAID: &str = "The report did not say whether a decision is needed, so review it as if one were.";

/// The worker's report. The service has found it in the reply.
#[derive(Default, Serialize, Deserialize)]
pub struct Claims {
    pub summary: String,
    files_changed: Vec<String>,
    tests: Vec<Test>,
    issues: Vec<String>,
    pub needs_master_decision: bool,
}

#[derive(Serialize, Deserialize)]
struct Test {
    command: String,
    status: TestStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    details: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum TestStatus {
    Passed,
    Failed,
    NotRun,
}

/// The part of a result that says how the attempt went.
#[derive(Serialize)]
pub struct Verdict {
    pub status: &'static str,
    #[serde(flatten)]
    pub claims: Claims,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_code: Option<String>,
    #[serde(skip)]
    pub error: Option<String>,
    exit_code: Option<i32>,
}

impl Verdict {
    fn new(status: &'static str, claims: Claims, exit_code: Option<i32>) -> Self {
        Self { status, claims, error_code: None, error: None, exit_code }
    }

    fn failed(code: &str, message: &str, exit_code: Option<i32>) -> Self {
        let cut = |text: &str| clip(text, MAX_FAILURE_CHARACTERS).to_owned();
        let (summary, issues) = (cut(&format!("{code}: {message}")), vec![cut(message)]);
        let claims = Claims { summary, issues, needs_master_decision: true, ..Claims::default() };
        Self { error_code: Some(code.into()), error: Some(cut(message)), ..Self::new("failed", claims, exit_code) }
    }
}

pub fn get_verdict(job: &Job) -> Verdict {
    let task = &job.task;
    match (task.status, &task.error, claims(task)) {
        (Status::Queued, ..) => Verdict::new("queued", Claims::default(), None),
        (Status::Running, ..) => Verdict::new("running", Claims::default(), None),
        (Status::Cancelled, ..) => {
            let summary = "The task was cancelled. Files that it had changed stay changed.".into();
            Verdict::new("cancelled", Claims { summary, ..Claims::default() }, None)
        }
        (_, Some(failure), _) => {
            Verdict::failed(&error_code(failure), &failure.message, ended_a_turn(failure).then_some(1))
        }
        (.., Some(claims)) if claims.needs_master_decision => Verdict::new("waiting_for_master", claims, Some(0)),
        (.., Some(claims)) => Verdict::new("completed", claims, Some(0)),
        (.., None) => {
            let problem = task.mismatch.as_ref().map_or("it is missing", |mismatch| &mismatch.problem);
            Verdict::failed(INVALID_REPORT, &format!("the reply has no valid report: {problem}"), Some(0))
        }
    }
}

pub fn get_status(job: &Job) -> &'static str {
    get_verdict(job).status
}

pub fn lacks_report(job: &Job) -> bool {
    get_verdict(job).error_code.as_deref() == Some(INVALID_REPORT)
}

pub fn build_status_record(job: &Job) -> Value {
    let (task, verdict) = (&job.task, get_verdict(job));
    let continued_at = job.memo.feedback.as_ref().map(|(_, at)| *at);
    let record = json!({
        "task_id": task.id,
        "status": verdict.status,
        "attempt": task.attempt,
        "created_at": iso(task.created_at),
        "updated_at": iso(task.ended_at.or(task.started_at).or(continued_at).unwrap_or(task.created_at)),
        "started_at": task.started_at.map(iso),
        "finished_at": task.ended_at.map(iso),
        "worker_pid": null,
        "zcode_session_id": job.session_id(),
        "exit_code": verdict.exit_code,
    });
    let pending = Some(interaction::describe_pending_requests(job)).filter(|pending| !pending.is_empty());
    extended(record, json!({"error_code": verdict.error_code, "error": verdict.error, "pending_requests": pending}))
}

pub fn build_result(job: &Job) -> Result<Value> {
    let task = &job.task;
    if !task.status.has_ended() {
        let message = format!("task {} is {}; wait with zcode_events", task.id, get_status(job));
        return Err(Error::TaskNotFinished.with_message(message));
    }
    let record = json!({
        "task_id": task.id,
        "zcode_output": tail(task.reply.as_deref().unwrap_or_default(), MAX_OUTPUT_BYTES),
        "exit_code": null,
        "session_id": job.session_id(),
        "attempt": task.attempt,
        "started_at": task.started_at.map(iso),
        "finished_at": task.ended_at.map(iso),
        "changes": shortlist(&task.changes, MAX_FINDINGS),
        "checks": task.checks,
        "violations": task.violations[..task.violations.len().min(MAX_FINDINGS)],
        "denied": task.denied,
        "notes": task.notes,
        "confinement": task.confinement,
    });
    let omitted = |all: usize| all.checked_sub(MAX_FINDINGS).filter(|&omitted| omitted > 0);
    let optional = json!({
        "report_candidate": candidate(task).filter(|_| lacks_report(job)).map(well_typed),
        "omitted_changes": omitted(task.changes.len()),
        "omitted_violations": omitted(task.violations.len()),
        "reeve_error_code": task.error.as_ref().map(|failure| failure.code),
    });
    Ok(extended(extended(record, json!(get_verdict(job))), optional))
}

fn candidate(task: &Report) -> Option<&Value> {
    task.mismatch.as_ref()?.candidate.as_ref().filter(|candidate| candidate.is_object())
}

/// A report that still lacks its flag, after the worker was asked again, does not cost the work.
pub fn claims(task: &Report) -> Option<Claims> {
    if let Some(output) = &task.output {
        return typed(output);
    }
    let unflagged = candidate(task).filter(|candidate| candidate["needs_master_decision"].is_null())?;
    let mut claims: Claims = typed(&extended(unflagged.clone(), json!({"needs_master_decision": true})))?;
    claims.issues.push(UNSAID.into());
    Some(claims).filter(|claims| !claims.summary.trim().is_empty())
}

fn typed<T: DeserializeOwned>(value: &Value) -> Option<T> {
    T::deserialize(value).ok()
}

fn well_typed(candidate: &Value) -> Value {
    present(json!({
        "summary": candidate["summary"].as_str(),
        "files_changed": typed::<Vec<String>>(&candidate["files_changed"]),
        "tests": typed::<Vec<Test>>(&candidate["tests"]),
        "issues": typed::<Vec<String>>(&candidate["issues"]),
        "needs_master_decision": candidate["needs_master_decision"].as_bool(),
    }))
}

/// Whether ZCode itself reported this end of its turn.
pub fn ended_a_turn(failure: &Failure) -> bool {
    matches!(failure.code, Code::AgentError | Code::TokenLimit | Code::Quota | Code::Refusal)
}

fn error_code(failure: &Failure) -> String {
    use Code::*;
    match failure.code {
        Timeout | Unanswered => "timeout".into(),
        WorkerLost => "worker_lost".into(),
        SetupFailed => "spawn_failed".into(),
        BadRequest | NotFound | Conflict | ServiceUnavailable | Internal | PluginFailed | CheckFailed
        | PolicyDenied | PolicyViolation | ApprovalNeeded => "worker_error".into(),
        _ => name(&Error::of_runtime(failure)).to_lowercase(),
    }
}
