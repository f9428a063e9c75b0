//! The app-server route. This file routes messages: `opening` sets a session up with the model that `catalogue` picks,
//! `turn` follows a prompt to the end of its work, and `requests` holds what the runtime asks of the user.
//! The handlers share `state`.

mod catalogue;
mod opening;
mod requests;
mod state;
mod turn;

use reeve_sdk::adapter::{Failure, FailureKind, Input, Outbox, Output, Setup, prompt_text};
use reeve_sdk::json::value;
use reeve_sdk::noise::sample;
use reeve_sdk::rpc::{self, Id, Message};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::errors::{self, Outcome, protocol_error};
use crate::providers::Providers;
use state::Call;
pub use state::Server;

/// Asks to encrypt or decrypt a value of the credential store, and carries that value.
const CIPHER: &str = "interaction/requestCredentialCipher";

pub fn start_server(setup: Setup, providers: Providers, lists_models: bool, out: &mut Outbox) -> Server {
    let mut server = Server::new(setup, providers, lists_models);
    out.push(Output::Launch(Vec::new()));
    opening::sync_accounts(&mut server, out);
    server
}

pub fn handle_input(server: &mut Server, input: Input, out: &mut Outbox) -> Outcome {
    match input {
        Input::Prompt(content) => turn::start_turn(server, prompt_text(content, out), out),
        Input::Answer(answer) => server.requests.answer(answer, out),
        Input::Timer(id) => turn::on_timer(server, id, out),
        Input::Cancel => turn::cancel_turn(server, out),
        Input::Close => {
            (server.opening, server.turn) = (None, None);
            out.push(Output::CloseInput);
        }
        _ => {}
    }
    Ok(())
}

pub fn on_line(server: &mut Server, line: &str, out: &mut Outbox) -> Outcome {
    let outcome = match server.peer.receive(line) {
        Ok(Message::Request { id, method, params }) => {
            on_request(server, id, &method, &value(params), out);
            Ok(())
        }
        Ok(Message::Notification { method, params }) => on_notification(server, &method, &value(params), out),
        Ok(Message::Response { call, result }) => on_response(server, call, result, out),
        Ok(Message::Other) => on_unrecognised_line(server, line, out),
        Err(_) if line.contains(CIPHER) => {
            out.secret_input();
            Err(protocol_error("it sent a malformed request about its credential store"))
        }
        // Somebody may be waiting for what a broken message was to say.
        Err(error) if line.starts_with("{\"id\"") || line.starts_with("{\"method\"") => {
            Err(protocol_error(format!("it sent a malformed frame ({error}): {}", sample(line))))
        }
        Err(_) => on_unrecognised_line(server, line, out),
    };
    outcome.map_err(|failure| {
        (server.opening, server.turn) = (None, None);
        let is_for_key = server.lacked_key && failure.kind == FailureKind::Agent;
        Failure { kind: if is_for_key { FailureKind::LoginNeeded } else { failure.kind }, ..failure }
    })
}

fn on_request(server: &mut Server, id: Id, method: &str, params: &Value, out: &mut Outbox) {
    match method {
        "interaction/requestPermission" | "interaction/requestUserInput" => {
            let is_wanted = server.turn.as_ref().is_some_and(|turn| !turn.is_cancelled);
            server.requests.receive(id, method, params, is_wanted.then_some(&mut server.events.tools), out);
        }
        // Only keys that both 3.x and 4.0 accept. By default a question would answer itself after five minutes.
        "session/requestRuntimePreferences" => {
            let preferences = json!({
                "nativeSearchEnhancementsEnabled": false,
                "memoryEnabled": false,
                "askUserQuestionAutoResolutionEnabled": false,
            });
            rpc::respond(out, &id, preferences);
        }
        "session/readReplyLanguage" => rpc::respond(out, &id, json!({"language": null})),
        "interaction/requestProviderRuntimeHeaders" => send_api_key(server, &id, params, out),
        "interaction/requestOfficialMcpAuthHeaders" => {
            rpc::respond(out, &id, json!({"ok": false, "reason": "official_auth_unavailable"}));
        }
        CIPHER => {
            out.secret_input();
            rpc::reject(out, &id, rpc::METHOD_NOT_FOUND, "Reeve does not open the credential store");
        }
        _ => rpc::reject(out, &id, rpc::METHOD_NOT_FOUND, "Method not found"),
    }
}

fn send_api_key(server: &mut Server, id: &Id, params: &Value, out: &mut Outbox) {
    let provider = params["providerId"].as_str().unwrap_or_default();
    if let Some(key) = server.providers.key_for(provider) {
        rpc::respond(out, id, json!({"headersApplied": true, "requestAuth": {"apiKey": key}}));
        out.secret_output();
    } else {
        server.lacked_key = true;
        let reason = format!("Reeve has no API key for {provider}");
        rpc::respond(out, id, json!({"headersApplied": false, "errorMessage": reason}));
    }
}

fn on_notification(server: &mut Server, method: &str, params: &Value, out: &mut Outbox) -> Outcome {
    match method {
        "session/event" if server.opening.is_none() => {
            if let Some(milestone) = server.events.translate(params, out) {
                return turn::on_milestone(server, milestone, out);
            }
        }
        "state.updated" if params["sessionId"] == server.events.session => {
            turn::on_state(server, &params["reason"], out)
        }
        "startup/storageState" if params["phase"] == "failed" => {
            out.notice(format!("ZCode could not open its storage: {params}"));
        }
        _ => {}
    }
    Ok(())
}

fn on_response(server: &mut Server, call: Call, result: Result<&RawValue, rpc::Error>, out: &mut Outbox) -> Outcome {
    match call {
        Call::Open(step) => opening::on_step(server, step, result, out),
        Call::Send => turn::on_sent(server, result.err(), out),
        Call::ReadFailure => turn::on_failure_read(server, result.ok()),
        // Versions differ in which way of stopping they know.
        Call::Stop => Ok(()),
    }
}

/// The runtime's complaint about a frame of ours carries no id of ours, so the request would never be answered.
fn on_unrecognised_line(server: &mut Server, line: &str, out: &mut Outbox) -> Outcome {
    let stray: Value = serde_json::from_str(line).unwrap_or_default();
    if stray["id"] == "parse-error" || stray["id"] == "invalid-message" {
        return Err(protocol_error(format!("it rejected a message: {}", errors::describe(&stray["error"]))));
    }
    server.noise.record(line, out);
    Ok(())
}
