//! The observer for DeepSeek Harness: says what each event means that the bundle forwards.

mod tools;

use reeve_sdk::json::{items, string};
use reeve_sdk::observer::{Activity, Observer, Sighting, WatchedSession};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

#[derive(Default)]
pub struct Harness;

/// One of dsh's hooks, with the header of the session that it fired for.
#[derive(Deserialize)]
struct Event<'a> {
    hook: &'a str,
    #[serde(default)]
    session: Value,
    #[serde(default)]
    data: Value,
    /// A tool call's, as they were written.
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
}

impl Observer for Harness {
    fn read_only_tools() -> Vec<String> {
        tools::READ_ONLY.split_ascii_whitespace().map(Into::into).collect()
    }

    fn observe(&mut self, event: &str) -> Vec<Sighting> {
        let Ok(event) = serde_json::from_str::<Event>(event) else { return Vec::new() };
        let header = &event.session;
        let session = WatchedSession {
            id: string(&header["id"]).unwrap_or_default(),
            directory: string(&header["cwd"]),
            // A call that another plugin makes has no session.
            subordinate: header["origin"] == "subagent" || header["id"].is_null(),
        };
        activity(&event).map(|activity| Sighting { session, activity }).into_iter().collect()
    }
}

fn activity(&Event { hook, ref data, arguments, .. }: &Event) -> Option<Activity> {
    let call = || tools::call(data["name"].as_str()?, arguments.map_or("{}", RawValue::get));
    Some(match (hook, data["type"].as_str().unwrap_or_default()) {
        ("agent/created", _) => Activity::Opened,
        ("agent/disposed", _) => Activity::Closed,
        ("agent/status", _) if data["status"] == "running" => Activity::Working,
        ("agent/status", _) => Activity::Idle,
        ("agent/error", _) => Activity::Problem(format!("turn {}: {}", data["turn"], data["message"].as_str()?)),
        ("agent/inbox/discarded", _) => Activity::Missed(string(&data["id"])?),
        ("llm/stream", "text-delta") => Activity::Text(string(&data["text"])?),
        ("llm/stream", "reasoning-delta") => Activity::Thought(string(&data["text"])?),
        ("session/event", "user/message") => Activity::Heard(string(&data["data"]["id"])?),
        ("session/event", "assistant/message") => {
            let blocks = items(&data["data"]["message"]["content"]).iter().filter(|block| block["type"] == "text");
            Activity::Said(blocks.filter_map(|block| block["text"].as_str()).collect())
        }
        ("session/event", "turn/end") => Activity::TurnEnded(failure(&data["data"]["reason"])),
        ("tools/pre-execute", _) => Activity::Proposed(call()?),
        ("tools/result", _) => Activity::Finished(tools::end(call()?, data)),
        _ => return None,
    })
}

fn failure(reason: &Value) -> Option<String> {
    let kind = reason["kind"].as_str().unwrap_or("unknown");
    (kind != "completed").then(|| string(&reason["error"]["message"]).unwrap_or(format!("the turn ended as `{kind}`")))
}

reeve_sdk::export_observer!(Harness);

#[cfg(test)]
mod tests;
