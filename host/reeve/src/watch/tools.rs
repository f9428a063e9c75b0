//! The eight `dsh_*` tools.

use std::path::PathBuf;
use std::time::Duration;

use reeve_api::Result;
use reeve_api::observation::{
    Alert, LockRequest, LockStatus, ObservationApi, ObservedSession, Overview, QueuedAlert, Review,
};
use reeve_model::text::clip;
use reeve_model::{Code, Failure};
use reeve_platform::now;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::id::generate_uuid;
use super::inbox;
use super::shapes::{self, CLIENT};
use super::shared::Shared;
use crate::json::{arguments, merged};
use crate::view::iso;

pub const LIST: &str = include_str!("tools.json");

pub struct Tools<'a> {
    pub observation: &'a dyn ObservationApi,
    pub(super) shared: &'a Shared,
}

#[derive(Deserialize)]
struct SetIntent {
    text: String,
    by: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Locking {
    owner: String,
    #[serde(default)]
    ttl_ms: Value,
    directory: Option<PathBuf>,
}

#[derive(Deserialize)]
struct InjectAlert {
    message: String,
    #[serde(default)]
    severity: Severity,
    session: Option<String>,
}

#[derive(Default, Deserialize, serde::Serialize)]
#[serde(rename_all = "lowercase")]
enum Severity {
    #[default]
    Info,
    Warning,
    Error,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReviewRequest {
    title: String,
    id: Option<String>,
    targets: Option<Vec<String>>,
    standards: Option<Vec<String>>,
    test_cmd: Option<String>,
    session: Option<String>,
}

impl Tools<'_> {
    /// None if there is no such tool.
    pub fn call(&self, tool: &str, given: &Value) -> Option<Value> {
        let result = match tool {
            "dsh_get_status" => Ok(status(self.observation.get_overview())),
            "dsh_get_intent" => {
                Ok(json!({"intent": self.observation.get_overview().intent.as_ref().map(shapes::intent)}))
            }
            "dsh_set_intent" => parse(given).and_then(|given| self.set_intent(given)),
            "dsh_lock_acquire" => parse(given).and_then(|given| self.acquire(given)),
            "dsh_lock_release" => parse(given).and_then(|given| self.release(given)),
            "dsh_lock_status" => Ok(self.lock_status()),
            "dsh_inject_alert" => parse(given).and_then(|given| self.alert(given)),
            "dsh_review_request" => parse(given).and_then(|given| self.review(given)),
            _ => return None,
        };
        let content = |text: String| json!({"content": [{"type": "text", "text": text}]});
        Some(match result.or_else(refusal) {
            Ok(result) => content(format!("{result:#}")),
            Err(failure) => merged(content(format!("Error: {}", failure.message)), json!({"isError": true})),
        })
    }

    fn set_intent(&self, SetIntent { text, by }: SetIntent) -> Result<Value> {
        let by = by.filter(|by| !by.trim().is_empty()).unwrap_or(CLIENT.into());
        let intent = self.observation.set_intent(clip(&text, 2000).into(), clip(&by, 50).into())?;
        Ok(json!({"ok": true, "intent": shapes::intent(&intent)}))
    }

    fn acquire(&self, Locking { owner, ttl_ms, directory }: Locking) -> Result<Value> {
        let settings = self.shared.settings();
        let given = ttl_ms.as_f64().or_else(|| ttl_ms.as_str()?.trim().parse().ok()).filter(|ms| *ms > 0.0);
        let request = LockRequest {
            owner: filled("owner", owner.trim(), 50)?,
            lifetime: Duration::from_millis(given.map_or(settings.lock_ttl_ms, |ms| ms.ceil() as u64)),
            directory,
            refused_tools: settings.deny_tools.clone(),
        };
        Ok(match self.observation.acquire_lock(request) {
            Ok(lock) => json!({"ok": true, "lock": shapes::lock(&lock)}),
            Err(failure) => merged(
                refusal(failure)?,
                json!({"lock": self.observation.get_overview().lock.as_ref().map(shapes::lock)}),
            ),
        })
    }

    fn release(&self, Locking { owner, .. }: Locking) -> Result<Value> {
        self.observation.release_lock(&filled("owner", owner.trim(), 50)?).map(|()| json!({"ok": true}))
    }

    fn lock_status(&self) -> Value {
        match self.observation.get_lock_status() {
            LockStatus::Free => json!({"held": false, "lock": null}),
            LockStatus::Held(lock) => json!({"held": true, "lock": shapes::lock(&lock)}),
            LockStatus::Expired(lock) => json!({"held": false, "lock": shapes::lock(&lock)}),
        }
    }

    fn alert(&self, InjectAlert { message, severity, session }: InjectAlert) -> Result<Value> {
        let (settings, id) = (self.shared.settings(), generate_uuid());
        let (message, severity) = (filled("message", &message, 1000)?, reeve_model::text::name(&severity));
        let alert = Alert { id: id.clone(), message, severity, at: now() };
        let QueuedAlert { alert, undelivered } = match settings.alert_injection {
            true => self.observation.send_alert(alert, session)?,
            false => QueuedAlert { alert, undelivered: self.observation.get_overview().undelivered_alerts },
        };
        self.shared.clients.notify("alert-queued", shapes::alert(&alert));
        let result = json!({"ok": true, "alert": shapes::alert(&alert), "queued": undelivered});
        if alert.id != id {
            return Ok(merged(result, json!({"deduplicated": true})));
        }
        let name = alert_file_name(&alert);
        let content = json!({
            "id": name, "from": CLIENT, "type": "alert", "title": format!("[{}] {}", alert.severity, alert.message),
            "createdAt": iso(alert.at), "standards": ["Weigh this alert against the work in hand, and act on it."],
        });
        match inbox::write(&settings.inbox_root, &name, &content) {
            // The file is only a copy, unless alerts go nowhere else.
            Err(error) if !settings.alert_injection => Err(error.into()),
            _ => Ok(result),
        }
    }

    fn review(
        &self,
        ReviewRequest { title, id, targets, standards, test_cmd, session }: ReviewRequest,
    ) -> Result<Value> {
        let first =
            |most| move |items: Vec<String>| items.iter().take(most).map(|item| clip(item, 1000).into()).collect();
        let id = id.filter(|id| !id.trim().is_empty()).map(|id| inbox::file_name(clip(&id, 200)));
        let review = Review {
            id: id.unwrap_or_else(|| format!("review-{}", &generate_uuid()[..8])),
            title: filled("title", &title, 300)?,
            targets: targets.map(first(50)),
            standards: standards.map(first(20)),
            test_command: test_cmd.map(|line| clip(line.trim(), 500).to_owned()).filter(|line| !line.is_empty()),
            at: now(),
        };
        let (manifest, root) = (shapes::manifest(&review), &self.shared.settings().inbox_root);
        let id = review.id.clone();
        self.observation.request_review(review, session, &|| {
            let file = inbox::write(root, &id, &manifest)?;
            // An earlier review with this id must not pass for this one's result.
            let _ = std::fs::remove_file(root.join("done").join(file.file_name().unwrap_or_default()));
            Ok(())
        })?;
        self.shared.clients.notify("review", manifest.clone());
        Ok(json!({"ok": true, "manifest": manifest}))
    }
}

fn status(overview: Overview) -> Value {
    let session = |ObservedSession { info: seen, working }: &ObservedSession| {
        let directory = seen.directory.as_ref().map(|directory| directory.to_string_lossy());
        let status = &shapes::status(*working, 0)["status"];
        json!({"id": seen.id, "directory": directory, "status": status, "subagent": seen.subordinate})
    };
    let details = json!({
        "lastTool": overview.last_call.map(|(name, hint)| json!({"name": name, "argHint": hint})),
        "problems": Value::from_iter(overview.problems.iter().map(shapes::problem)),
        "intent": overview.intent.as_ref().map(shapes::intent),
        "lock": overview.lock.as_ref().map(shapes::lock),
        "alertQueue": overview.undelivered_alerts,
        "sessions": Value::from_iter(overview.sessions.iter().map(session)),
    });
    merged(shapes::status(overview.working, overview.calls), details)
}

/// Where the message does not survive as a name, the alert's id keeps two alerts from sharing a file.
fn alert_file_name(Alert { id, message, severity, .. }: &Alert) -> String {
    let name = inbox::file_name(&format!("alert-{severity}:{}", clip(message, 100)));
    if message.is_ascii() && message.len() <= 100 { name } else { format!("{name}-{}", &id[..8]) }
}

/// A conflict is an ordinary answer, and not an error.
fn refusal(failure: Failure) -> Result<Value> {
    if failure.code == Code::Conflict { Ok(json!({"ok": false, "reason": failure.message})) } else { Err(failure) }
}

fn parse<A: DeserializeOwned>(given: &Value) -> Result<A> {
    arguments(given.as_object().cloned().unwrap_or_default().into())
}

fn filled(name: &str, text: &str, limit: usize) -> Result<String> {
    if text.trim().is_empty() {
        Err(Code::BadRequest.with_message(format!("`{name}` is blank")))
    } else {
        Ok(clip(text, limit).into())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn an_alerts_file_name_is_short_and_plain(message in ".{1,400}") {
            let name = alert_file_name(&Alert { id: generate_uuid(), message, severity: "info".into(), at: 0 });
            prop_assert!(name.len() < 150 && name.is_ascii() && !name.contains(['/', '\\', ':']));
        }
    }
}
