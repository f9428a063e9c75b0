//! Translates a session's events, which are the same on both routes, and tells the route what they mean for its turn.

use reeve_sdk::adapter::{Event, Failure, FailureKind, Outbox, TurnEnd, Usage};
use reeve_sdk::json::string;
use serde_json::Value;

use crate::errors;
use crate::tools::Tools;

/// What a route needs to know to tell when the work is over.
pub enum Milestone {
    TurnStarted {
        input: Option<String>,
        by_itself: bool,
    },
    TurnEnded {
        input: Option<String>,
        end: Result<TurnEnd, Failure>,
    },
    BackgroundTask {
        id: String,
        running: bool,
    },
    /// A request was settled, perhaps not by us.
    Resolved {
        request: String,
    },
}

#[derive(Default)]
pub struct Events {
    pub session: String,
    pub tools: Tools,
    /// The message being written, with its id if it has one. A tool call or a new turn ends it.
    message: Option<Option<String>>,
}

impl Events {
    pub fn translate(&mut self, event: &Value, out: &mut Outbox) -> Option<Milestone> {
        let payload = &event["payload"];
        let is_ours = event["sessionId"] == self.session && payload["source"] != "subagent";
        match (event["type"].as_str()?, payload["kind"].as_str().unwrap_or_default()) {
            ("model.streaming", "tool_call") | ("tool.updated", _) => {
                self.message.take_if(|_| is_ours && payload["toolName"].is_string());
                self.tools.update(payload, is_ours, out);
            }
            ("permission.resolved", _) => {
                if payload["decision"] == "deny" {
                    self.tools.denied(payload, out);
                }
                return Some(Milestone::Resolved { request: string(&payload["requestId"])? });
            }
            ("session.updated", _) if event["sessionId"] == self.session => {
                let running = matches!(payload["status"].as_str()?, "running" | "pending" | "queued");
                return Some(Milestone::BackgroundTask { id: string(&payload["taskId"])?, running });
            }
            // What a subagent says is not the reply, and its turns are not ours.
            _ if !is_ours => {}
            ("model.streaming", "text_delta") => {
                let id = string(&payload["assistantMessageId"]);
                if self.message.as_ref() != Some(&id) {
                    self.message = Some(id);
                    out.event(Event::MessageStart);
                }
                out.text(payload["delta"].as_str()?);
            }
            ("model.streaming", "reasoning_delta") => out.event(Event::Thought(string(&payload["delta"])?)),
            ("turn.started", _) => {
                self.message = None;
                let by_itself = payload["inputSource"] == "background_task";
                return Some(Milestone::TurnStarted { input: string(&payload["inputId"]), by_itself });
            }
            (kind @ ("turn.completed" | "turn.failed"), _) => {
                report_usage(&payload["usage"], out);
                let end = match kind {
                    "turn.completed" => self.completion(payload, out),
                    _ => Err(errors::from_text(errors::describe(&payload["error"]))),
                };
                return Some(Milestone::TurnEnded { input: string(&payload["inputId"]), end });
            }
            _ => {}
        }
        None
    }

    /// A turn also "completes" when it is cancelled or fails.
    fn completion(&mut self, payload: &Value, out: &mut Outbox) -> Result<TurnEnd, Failure> {
        let response = response(payload);
        match payload["resultType"].as_str() {
            Some("success") => {
                // A model that does not stream says it here first.
                if let (Some(response), None) = (&response, self.message.take()) {
                    out.event(Event::MessageStart);
                    out.text(response);
                }
                Ok(TurnEnd::Completed(response))
            }
            Some("cancelled") => Ok(TurnEnd::Cancelled),
            Some(limit @ ("error_max_turns" | "error_max_budget" | "error_max_tool_calls")) => {
                Err(Failure::new(FailureKind::TokenLimit, format!("it stopped at its limit ({limit})")))
            }
            _ => {
                let said = response.map_or_default(|response| format!(": {response}"));
                Err(errors::from_text(format!("its turn ended with the result {}{said}", payload["resultType"])))
            }
        }
    }
}

pub fn response(payload: &Value) -> Option<String> {
    string(&payload["response"]).filter(|response| !response.trim().is_empty())
}

pub fn report_usage(usage: &Value, out: &mut Outbox) {
    if usage.is_object() {
        let [input_tokens, output_tokens, cache_read_tokens, cache_write_tokens] =
            ["inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"].map(|key| usage[key].as_u64());
        out.event(Event::Usage(Usage {
            input_tokens,
            output_tokens,
            cache_read_tokens,
            cache_write_tokens,
            cost_usd: None,
        }));
    }
}
