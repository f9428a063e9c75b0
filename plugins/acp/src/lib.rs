//! The adapter for agents that speak the Agent Client Protocol, version 1.
//!
//! This file routes messages. `opening` sets a session up, `turn` follows a prompt, and `answers` handles the
//! agent's requests. They share `state`. How one agent differs from another is in `settings`.

mod answers;
mod chunk;
mod errors;
mod noise;
mod opening;
mod options;
mod permissions;
mod settings;
mod state;
#[cfg(test)]
mod tests;
mod tools;
mod turn;

use reeve_sdk::adapter::{Adapter, Capabilities, Input, Outbox, Output, Setup};
use reeve_sdk::json::value;
use reeve_sdk::noise::clean;
use reeve_sdk::rpc::{self, Message};
use serde_json::{Value, json};

use chunk::Chunk;
use errors::Outcome;
pub use state::Acp;
use state::Call;

impl Adapter for Acp {
    const CAPABILITIES: Capabilities = Capabilities { resume: true, steer: true, models: true, options: true };

    fn handle(&mut self, input: Input, out: &mut Outbox) -> Outcome {
        // Or a timer that is still set would declare a session ready that has failed.
        route_input(self, input, out).inspect_err(|_| self.opening = None)
    }
}

fn route_input(acp: &mut Acp, input: Input, out: &mut Outbox) -> Outcome {
    match input {
        Input::Start(setup) => return opening::start_session(acp, setup, false, out),
        Input::ListModels(setup) => return opening::start_session(acp, Setup { resume: None, ..setup }, true, out),
        Input::Frame(frame) => return on_frame(acp, &frame.data, out),
        Input::Oversized(start) => return noise::oversized(&start, out),
        Input::Timer(_) => return opening::configure_session(acp, out),
        Input::Answer(answer) => return answers::on_answer(acp, answer, out),
        Input::Prompt(content) => turn::start_turn(acp, content, out),
        Input::Steer(content) => turn::steer_turn(acp, content, out),
        Input::Cancel => turn::cancel_turn(acp, out),
        Input::Close if acp.offers("/sessionCapabilities/close") && !acp.session.is_empty() => {
            acp.peer.call(out, Call::Close, "session/close", json!({"sessionId": acp.session}));
        }
        Input::Close => out.push(Output::CloseInput),
        Input::Exited(_) => acp.opening = None,
        Input::Stderr(_) => {}
    }
    Ok(())
}

fn on_frame(acp: &mut Acp, frame: &[u8], out: &mut Outbox) -> Outcome {
    let line = clean(frame);
    if let Some(chunk) = Chunk::parse(&line) {
        turn::on_chunk(acp, chunk, out);
        return Ok(());
    }
    match acp.peer.receive(&line) {
        Ok(Message::Request { id, method, params }) if method == "session/request_permission" => {
            answers::on_permission_request(acp, id, &value(params), out);
        }
        Ok(Message::Request { id, .. }) => rpc::reject(out, &id, rpc::METHOD_NOT_FOUND, "Method not found"),
        Ok(Message::Notification { method, params }) => match &*method {
            "session/update" => turn::on_update(acp, &value(params), out),
            "$/cancel_request" => acp.permissions.withdraw(&value(params)["requestId"], out),
            _ => {}
        },
        Ok(Message::Response { call, result }) => return on_response(acp, call, result.map(value), out),
        Ok(Message::Other) => acp.noise.record(&line, out),
        Err(error) => return noise::unparsed(&mut acp.noise, &line, &error, out),
    }
    Ok(())
}

fn on_response(acp: &mut Acp, call: Call, result: Result<Value, rpc::Error>, out: &mut Outbox) -> Outcome {
    match call {
        Call::Initialize => opening::on_initialized(acp, result.map_err(errors::from_rpc)?, out),
        Call::Open(origin) => opening::on_opened(acp, origin, result, out),
        Call::Choose(choice, requested) => opening::on_chosen(acp, choice, requested, result, out),
        Call::Prompt => turn::on_prompt_result(acp, result, out),
        Call::Steer => {
            out.push(Output::Steered(result.is_ok_and(|result| result["outcome"] == "injected")));
            Ok(())
        }
        Call::Close => {
            out.push(Output::CloseInput);
            Ok(())
        }
    }
}

reeve_sdk::export_adapter!(Acp);
