//! `zcode_doctor`: Reeve's own findings, under the names of the contract's twelve checks.

use reeve_api::{Client, Diagnostics};
use reeve_model::Approval;
use reeve_model::session::{Diagnosis, Health};
use reeve_model::text::name;
use reeve_platform::now;
use serde_json::{Value, json};

use super::desktop;
use super::error::Result;
use super::settings::Settings;
use super::types::AGENT;
use crate::view::iso;

/// A status and a summary.
type Finding = (&'static str, String);

pub async fn examine(client: &Client) -> Value {
    let (mode, checks) = match Settings::load() {
        Ok(settings) => (settings.mode().map_or("unknown", |mode| mode.name), checks(client, &settings).await),
        Err(refusal) => ("unknown", vec![("runtime_settings", ("error", refusal.message))]),
    };
    let check = |(name, (status, summary))| json!({"name": name, "status": status, "summary": summary});
    json!({"checked_at": iso(now()), "execution_mode": mode, "checks": checks.into_iter().map(check).collect::<Value>()})
}

async fn checks(client: &Client, settings: &Settings) -> Vec<(&'static str, Finding)> {
    let diagnostics = Diagnostics::new(client);
    let (own, agent) = tokio::join!(diagnostics.check_installation(), diagnostics.check_agent(AGENT));
    // A configuration that keeps the agent from being looked at is among Reeve's own findings.
    let agent = agent.unwrap_or_default();
    let unknown = |summary: &str| ("unknown", summary.to_owned());
    let providers = [
        "provider table",
        "provider directory",
        "data directory",
        "provider file",
        "plans",
        "providers",
        "key",
        "settings",
    ];
    let index = match desktop::index(client) {
        Ok(index) if index.exists() => ("ok", index.display().to_string()),
        Ok(index) => ("warning", format!("{} does not exist, so Desktop will not list these tasks", index.display())),
        Err(problem) => unknown(&problem),
    };
    vec![
        ("node", ("ok", "This server needs no Node; runtime_node is about ZCode's.".into())),
        ("git", worst(&own, &["git"])),
        ("execution_mode", mode(settings).unwrap_or_else(|refusal| ("error", refusal.message))),
        ("zcode_runtime", worst(&agent, &["runtime", "program", "adapter"])),
        ("provider_config", worst(&agent, &providers)),
        ("runtime_node", worst(&agent, &["Node"])),
        ("model", unknown("Only a session shows whether a model works; see zcode_model_catalog.")),
        ("task_data", worst(&own, &["service", "configuration", "organisation"])),
        ("desktop_index", index),
        ("app_server", unknown("The doctor does not start ZCode.")),
        ("start_plan", ("warning", "A Start Plan account has no API key, which these tools need.".into())),
        ("permission_roundtrip", unknown("Only a task that asks for a permission shows this.")),
    ]
}

/// The gravest of the findings on these subjects.
fn worst(findings: &[Diagnosis], subjects: &[&str]) -> Finding {
    let graded = |(health, status)| {
        let fitting = findings.iter().filter(|found| found.health == health && subjects.contains(&&*found.subject));
        let details: Vec<_> = fitting.map(|found| format!("{}: {}", found.subject, found.detail)).collect();
        (!details.is_empty()).then(|| (status, details.join("; ")))
    };
    let grades = [(Health::Problem, "error"), (Health::Warning, "warning"), (Health::Ok, "ok")];
    grades.into_iter().find_map(graded).unwrap_or(("unknown", "This was not checked.".into()))
}

fn mode(settings: &Settings) -> Result<Finding> {
    let mode = settings.model_for(None).and(settings.mode())?;
    let summary = match mode.approval {
        Some(approval) => format!("`{}` is Reeve's approval mode `{}`", mode.name, name(&approval)),
        None => "No mode is set, so Reeve's own `approval` applies, which is `auto` unless you changed it".into(),
    };
    Ok(match (settings.leftover(), mode.approval) {
        (Some(leftover), _) => ("warning", format!("{summary}; {leftover}")),
        (None, Some(Approval::Allow)) => ("warning", format!("{summary}: all that no rule forbids runs unasked")),
        (None, _) => ("ok", summary),
    })
}
