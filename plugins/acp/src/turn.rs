//! A turn: the prompt, the updates that it brings, and what its ending really means.

use reeve_sdk::adapter::{Content, Event, Failure, FailureKind, Outbox, Output, PlanEntry, TurnEnd, Usage};
use reeve_sdk::json::{items, string};
use reeve_sdk::rpc;
use serde_json::{Value, json};

use crate::chunk::{Chunk, ChunkKind, ChunkUpdate, Text};
use crate::errors::{self, Outcome, protocol_error};
use crate::state::{Acp, Call, Turn};
use crate::{opening, tools};

/// How often in one turn a worker that stops at a refusal is told to go on.
const MAX_RESUMPTIONS: u32 = 5;
const MAX_ERROR_BYTES: usize = 4096;

pub fn start_turn(acp: &mut Acp, content: Vec<Content>, out: &mut Outbox) {
    acp.turn = Some(Turn::default());
    send_prompt(acp, content, out);
}

fn send_prompt(acp: &mut Acp, content: Vec<Content>, out: &mut Outbox) {
    let params = json!({"sessionId": acp.session, "prompt": build_blocks(acp, content, out)});
    acp.peer.call(out, Call::Prompt, "session/prompt", params);
}

fn build_blocks(acp: &Acp, mut content: Vec<Content>, out: &mut Outbox) -> Vec<Value> {
    if !acp.offers("/promptCapabilities/image") {
        let images = content.extract_if(.., |content| matches!(content, Content::Image(_)));
        images.for_each(|_| out.notice("an image was left out of the prompt, since the agent takes none"));
    }
    let embeds = acp.offers("/promptCapabilities/embeddedContext");
    let block = |content| match content {
        Content::Text(text) => json!({"type": "text", "text": text}),
        Content::Image(image) => json!({"type": "image", "mimeType": image.media_type, "data": image.base64}),
        Content::Document(document) => match document.text {
            Some(text) if embeds => json!({"type": "resource", "resource": {"uri": document.uri, "text": text}}),
            // A link would not do: the text may be an unsaved buffer's.
            Some(text) => json!({"type": "text", "text": format!("{}:\n{text}", document.uri)}),
            None => json!({"type": "resource_link", "uri": document.uri, "name": document.uri}),
        },
    };
    content.into_iter().map(block).collect()
}

/// Steering is an extension, and an agent that does not announce it may swallow the text.
pub fn steer_turn(acp: &mut Acp, content: Vec<Content>, out: &mut Outbox) {
    if acp.agent["_meta"]["steering"]["supported"] != true {
        return out.push(Output::Steered(false));
    }
    // Otherwise, if the turn has just ended, the agent starts one that nothing will ever end.
    let meta = json!({"steering": {"idleBehavior": "promptRequired"}});
    let params = json!({"sessionId": acp.session, "prompt": build_blocks(acp, content, out), "_meta": meta});
    acp.peer.call(out, Call::Steer, "_session/steering", params);
}

pub fn cancel_turn(acp: &mut Acp, out: &mut Outbox) {
    acp.turn.get_or_insert_default().cancelled = true;
    rpc::notify(out, "session/cancel", json!({"sessionId": acp.session}));
    acp.permissions.cancel_all(out);
}

pub fn on_chunk(acp: &mut Acp, chunk: Chunk, out: &mut Outbox) {
    let Some(turn) = &mut acp.turn else { return opening::restart_replay_timer(acp, out) };
    let ChunkUpdate { session_update, message_id, content: Text { text } } = chunk.params.update;
    match (session_update, &mut turn.error) {
        // What a subagent says is not the reply.
        _ if chunk.params.session_id != acp.session => {}
        (ChunkKind::Thought, _) => out.event(Event::Thought(text.into())),
        (ChunkKind::Message, Some(error)) => error.push_str(if error.len() < MAX_ERROR_BYTES { &text } else { "" }),
        (ChunkKind::Message, None) => {
            if turn.message.as_ref() != Some(&message_id) {
                turn.message = Some(message_id);
                out.event(Event::MessageStart);
            }
            turn.stopped_at_refusal = false;
            out.text(&text);
        }
    }
}

pub fn on_update(acp: &mut Acp, params: &Value, out: &mut Outbox) {
    let Some(turn) = &mut acp.turn else { return opening::restart_replay_timer(acp, out) };
    let (update, is_ours) = (&params["update"], params["sessionId"] == acp.session);
    if is_ours && acp.settings.marks_failure(update) {
        turn.error.get_or_insert_default();
    }
    match update["sessionUpdate"].as_str().unwrap_or_default() {
        kind @ ("tool_call" | "tool_call_update") => {
            turn.message.take_if(|_| is_ours && kind == "tool_call");
            acp.tools.update(&acp.settings.standardise(update), out);
        }
        "plan" if is_ours => {
            let entry = |entry: &Value| PlanEntry {
                text: string(&entry["content"]).unwrap_or_default(),
                status: tools::progress(&entry["status"]),
            };
            out.event(Event::Plan(items(&update["entries"]).iter().map(entry).collect()));
        }
        "usage_update" if is_ours && update["cost"]["currency"] == "USD" => {
            if let Some(total) = update["cost"]["amount"].as_f64().filter(|&total| total >= acp.cost_so_far) {
                let cost_usd = Some(total - std::mem::replace(&mut acp.cost_so_far, total));
                out.event(Event::Usage(Usage { cost_usd, ..usage(&Value::Null) }));
            }
        }
        _ => {}
    }
}

pub fn on_prompt_result(acp: &mut Acp, result: Result<Value, rpc::Error>, out: &mut Outbox) -> Outcome {
    acp.permissions.cancel_all(out);
    let turn = acp.turn.get_or_insert_default();
    if let Some(reported) = result.as_ref().ok().map(|result| &result["usage"]).filter(|usage| usage.is_object()) {
        out.event(Event::Usage(usage(reported)));
    }
    if turn.cancelled {
        out.push(Output::TurnEnded(TurnEnd::Cancelled));
        return Ok(());
    }
    let result = match (result, turn.error.take()) {
        (Ok(result), None) => result,
        (Ok(_), Some(text)) if text.is_empty() => return Err(errors::from_text("its model failed".into())),
        (Ok(_), Some(text)) => return Err(errors::from_text(text)),
        // The text names the cause, where the error may say only that the turn failed.
        (Err(error), Some(text)) if !text.is_empty() => {
            return Err(errors::from_rpc(rpc::Error { message: text, data: Value::Null, ..error }));
        }
        (Err(error), _) => return Err(errors::from_rpc(error)),
    };
    let end = match result["stopReason"].as_str() {
        Some("end_turn") if turn.plan_refused => return resume_after_refusal(acp, out),
        Some("end_turn") if acp.settings.refusal_ends_turn && turn.stopped_at_refusal => {
            return resume_after_refusal(acp, out);
        }
        Some("end_turn") => TurnEnd::Completed(None),
        Some("cancelled") if turn.refusals.is_empty() => TurnEnd::Cancelled,
        Some("cancelled") => return resume_after_refusal(acp, out),
        Some("refusal") => return Err(Failure::new(FailureKind::Refusal, "the model declined the task")),
        Some(limit @ ("max_tokens" | "max_turn_requests")) => {
            return Err(Failure::new(FailureKind::TokenLimit, format!("it stopped at its limit ({limit})")));
        }
        _ => {
            return Err(protocol_error(format!("it ended its turn with the stop reason {}", result["stopReason"])));
        }
    };
    out.push(Output::TurnEnded(end));
    Ok(())
}

/// The protocol has no place for a refusal's reason, and some agents end their turn on any refusal.
fn resume_after_refusal(acp: &mut Acp, out: &mut Outbox) -> Outcome {
    let turn = acp.turn.get_or_insert_default();
    let reasons = std::mem::take(&mut turn.refusals).join("\n");
    (turn.resumptions, turn.message, turn.stopped_at_refusal) = (turn.resumptions + 1, None, false);
    if turn.resumptions > MAX_RESUMPTIONS {
        let message = format!("it was refused {} times in one turn, the last time with: {reasons}", turn.resumptions);
        return Err(Failure::new(FailureKind::Blocked, message));
    }
    let text = match std::mem::take(&mut turn.plan_refused) {
        true => format!("Your plan was not approved:\n{reasons}"),
        false => format!(
            "Your last request was refused:\n{reasons}\n\nDo not try to get the same thing done another way. Go \
             on with the rest of the task, and say in your reply what you had to leave out."
        ),
    };
    send_prompt(acp, vec![Content::Text(text)], out);
    Ok(())
}

fn usage(usage: &Value) -> Usage {
    Usage {
        input_tokens: usage["inputTokens"].as_u64(),
        output_tokens: usage["outputTokens"].as_u64(),
        cache_read_tokens: usage["cachedReadTokens"].as_u64(),
        cache_write_tokens: usage["cachedWriteTokens"].as_u64(),
        cost_usd: None,
    }
}
