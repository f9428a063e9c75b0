//! One prompt, to the end of its work. That can be several of ZCode's turns: when a background task finishes, the
//! runtime starts another by itself.

use reeve_sdk::adapter::{Outbox, Output, Timer, TurnEnd};
use reeve_sdk::rpc;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::opening::Snapshot;
use super::state::{Call, Prompt, Server, Turn};
use crate::errors::{self, Outcome};
use crate::events::Milestone;

const PROMPT_IS_RUNNING: i64 = -32010;
/// In case the runtime does not say when it is free again.
const RESEND: Timer = Timer { id: 0, after_ms: 1000 };
const MAX_SENDS: u32 = 30;
/// How long a finished background task has to start its turn. It starts none if a running turn took its result in,
/// and no event says so.
const FOLLOW_UP: Timer = Timer { id: 1, after_ms: 5000 };

pub fn start_turn(server: &mut Server, content: String, out: &mut Outbox) {
    server.turn = Some(Turn { input: server.generate_id(), content, ..Turn::default() });
    if server.is_busy { out.push(Output::SetTimer(RESEND)) } else { send_prompt(server, out) }
}

fn send_prompt(server: &mut Server, out: &mut Outbox) {
    let Some(turn) = server.turn.as_mut().filter(|turn| turn.prompt == Prompt::Unsent) else { return };
    (turn.prompt, turn.sends, server.is_busy) = (Prompt::Sent, turn.sends + 1, true);
    let params = json!({"inputId": turn.input, "content": turn.content});
    server.call(Call::Send, "session/send", params, out);
}

pub fn on_sent(server: &mut Server, error: Option<rpc::Error>, out: &mut Outbox) -> Outcome {
    let Some(turn) = &mut server.turn else { return Ok(()) };
    match error {
        None => turn.accept(),
        Some(_) if turn.is_cancelled => end_turn(server, TurnEnd::Cancelled, out),
        Some(error) if error.code == PROMPT_IS_RUNNING && turn.sends < MAX_SENDS => {
            turn.prompt = Prompt::Unsent;
            out.push(Output::SetTimer(RESEND));
        }
        Some(error) => return Err(errors::from_rpc(&error)),
    }
    Ok(())
}

pub fn on_state(server: &mut Server, reason: &Value, out: &mut Outbox) {
    if reason == "prompt_started" {
        server.turn.iter_mut().for_each(Turn::accept);
    } else if reason == "prompt_completed" || reason == "prompt_failed" {
        server.is_busy = false;
        // A prompt that is refused before its turn starts has no event, and only the snapshot says why.
        if let Some(turn) = server.turn.as_mut().filter(|_| reason == "prompt_failed") {
            turn.follow_up_failed |= turn.prompt == Prompt::Answered && (turn.follow_ups > 0 || turn.running.is_some());
            if turn.follow_up_failed || turn.prompt == Prompt::Accepted {
                server.call(Call::ReadFailure, "session/read", json!({"messageLimit": 1}), out);
            }
        }
        send_prompt(server, out);
    }
}

pub fn on_failure_read(server: &mut Server, snapshot: Option<&RawValue>) -> Outcome {
    let what = match server.turn {
        Some(Turn { follow_up_failed: true, .. }) => "the turn after its background work failed",
        Some(Turn { prompt: Prompt::Accepted, .. }) => "it refused the prompt",
        // The turn's own ending has come in the meantime.
        _ => return Ok(()),
    };
    let error = snapshot.map_or_default(Snapshot::parse).projection["lastError"].clone();
    Err(errors::from_text(format!("{what}: {}", errors::describe(&error))))
}

pub fn on_milestone(server: &mut Server, milestone: Milestone, out: &mut Outbox) -> Outcome {
    let Some(turn) = &mut server.turn else { return Ok(()) };
    match milestone {
        Milestone::Resolved { request } => {
            server.requests.withdraw(&request, out);
            return Ok(());
        }
        Milestone::BackgroundTask { id, running: true } => drop(turn.background.insert(id)),
        Milestone::BackgroundTask { id, running: false } if turn.background.remove(&id) => turn.follow_ups += 1,
        Milestone::BackgroundTask { .. } => return Ok(()),
        Milestone::TurnStarted { input, by_itself } => {
            turn.running = Some(by_itself || input.is_some_and(|input| input != turn.input));
            turn.follow_ups = turn.follow_ups.saturating_sub(by_itself.into());
        }
        Milestone::TurnEnded { input, end } => {
            let was_other = turn.running.take() == Some(true);
            let is_ours = input.map_or(!was_other && turn.prompt != Prompt::Unsent, |input| input == turn.input);
            match end {
                // Left over from before the prompt.
                _ if !is_ours && turn.prompt != Prompt::Answered => return Ok(()),
                Ok(TurnEnd::Completed(reply)) if !turn.is_cancelled => turn.reply = reply.or(turn.reply.take()),
                Err(failure) if !turn.is_cancelled => return Err(failure),
                _ => {
                    end_turn(server, TurnEnd::Cancelled, out);
                    return Ok(());
                }
            }
            turn.prompt = Prompt::Answered;
            if !turn.background.is_empty() {
                out.notice("waiting for ZCode's background work to finish");
            }
        }
    }
    match turn.follow_ups {
        0 => end_turn_if_idle(server, out),
        _ if turn.is_idle() => out.push(Output::SetTimer(FOLLOW_UP)),
        _ => {}
    }
    Ok(())
}

pub fn on_timer(server: &mut Server, id: u32, out: &mut Outbox) {
    if id == RESEND.id {
        send_prompt(server, out);
    } else if server.turn.as_ref().is_some_and(Turn::is_idle) {
        out.notice("ZCode started no turn after its background work ended, so the reply may not cover that work");
        end_turn_if_idle(server, out);
    }
}

/// Some versions ignore one way of stopping, and some may ignore both: the host then ends the process.
pub fn cancel_turn(server: &mut Server, out: &mut Outbox) {
    let Some(turn) = &mut server.turn else { return };
    turn.is_cancelled = true;
    let will_report = turn.running.is_some() || matches!(turn.prompt, Prompt::Sent | Prompt::Accepted);
    server.call(Call::Stop, "session/stop", json!({}), out);
    let id = server.generate_id();
    let stop = json!({"commandId": id, "clientId": "reeve", "type": "stop", "payload": {}, "issuedAt": server.clock});
    server.call(Call::Stop, "v4/command", stop, out);
    if will_report { server.requests.refuse_all(out) } else { end_turn(server, TurnEnd::Cancelled, out) }
}

fn end_turn_if_idle(server: &mut Server, out: &mut Outbox) {
    if let Some(turn) = server.turn.take_if(|turn| turn.is_idle()) {
        end_turn(server, TurnEnd::Completed(turn.reply), out);
    }
}

fn end_turn(server: &mut Server, end: TurnEnd, out: &mut Outbox) {
    server.turn = None;
    server.requests.refuse_all(out);
    out.push(Output::TurnEnded(end));
}
