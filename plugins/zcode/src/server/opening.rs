//! From launch to a session that takes prompts: accounts, create or resume, model, mode, subscribe.

use reeve_sdk::adapter::{Event, Failure, FailureKind, Outbox, Output, SessionInfo};
use reeve_sdk::json::{mcp_server, string};
use reeve_sdk::rpc;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::catalogue::{Catalogue, Selection};
use super::state::{Call, Opening, Server, Step};
use crate::errors::{self, Outcome, bad_option, protocol_error};

/// They need a scheduler in the client.
const UNSERVED_TOOLS: [&str; 5] = ["CronCreate", "CronList", "CronUpdate", "CronDelete", "CronPauseSelf"];

/// Its `messages`, the whole history, are skipped.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Snapshot {
    session: Value,
    settings: Value,
    runtime: Value,
    pub projection: Value,
}

impl Snapshot {
    pub fn parse(result: &RawValue) -> Self {
        serde_json::from_str(result.get()).unwrap_or_default()
    }
}

pub fn sync_accounts(server: &mut Server, out: &mut Outbox) {
    match server.providers.account_config(server.clock) {
        Some(config) => server.peer.call(out, Call::Open(Step::SyncAccounts), "provider/updateAccountConfig", config),
        None => open_session(server, out),
    }
}

fn open_session(server: &mut Server, out: &mut Outbox) {
    let Some(Opening { setup, lists_models, mode, .. }) = &server.opening else { return };
    let workspace = json!({"workspacePath": setup.directory, "workspaceKey": setup.project});
    let mut params = json!({"workspace": workspace, "toolDenylist": UNSERVED_TOOLS});
    if !setup.mcp_servers.is_empty() {
        params["mcpServers"] = setup.mcp_servers.iter().map(mcp_server).collect();
    }
    if let Some(session) = &setup.resume {
        params["sessionId"] = json!(session);
        server.peer.call(out, Call::Open(Step::Resume), "session/resume", params);
    } else {
        // There is no request for the catalogue, but a draft that is never prompted is never stored.
        params["persistence"] = json!(if *lists_models { "deferred" } else { "immediate" });
        params["mode"] = json!(mode);
        server.peer.call(out, Call::Open(Step::Create), "session/create", params);
    }
}

pub fn on_step(server: &mut Server, step: Step, result: Result<&RawValue, rpc::Error>, out: &mut Outbox) -> Outcome {
    let Some(opening) = &mut server.opening else { return Ok(()) };
    let result = result.map(Snapshot::parse).map_err(|error| errors::from_rpc(&error));
    if let Some(seq) = result.as_ref().ok().and_then(|snapshot| snapshot.runtime["eventSeq"].as_u64()) {
        opening.event_seq = seq;
    }
    match (step, result) {
        (Step::SyncAccounts, result) => {
            // API-key providers work without it.
            result.err().inspect(|failure| out.notice(format!("ZCode refused the accounts: {}", failure.message)));
            open_session(server, out);
        }
        (Step::Resume, Err(failure)) if failure.kind == FailureKind::Agent => {
            out.notice(format!("the session could not be resumed: {}", failure.message));
            opening.setup.resume = None;
            open_session(server, out);
        }
        (Step::Create | Step::Resume, result) => return on_session(server, &result?, out),
        (Step::SetModel(requested), result) => {
            let current = result.map(|snapshot| Selection::current(&snapshot.settings));
            let why = match current {
                Ok(Some(current)) if requested.is_met_by(&current) => {
                    opening.current = Some(current);
                    set_mode(server, out);
                    return Ok(());
                }
                Ok(Some(current)) => format!("it kept {}", current.to_json()),
                Ok(None) => "it has none".into(),
                Err(failure) => failure.message,
            };
            let kind =
                if requested.lacks_key(&server.providers) { FailureKind::LoginNeeded } else { FailureKind::BadOption };
            let offered = opening.catalogue.ids();
            return Err(Failure::new(
                kind,
                format!("it refused the model `{}`: {why}; it offers {offered}", requested.id()),
            ));
        }
        (Step::SetMode, result) => {
            let refused = |why: String| bad_option(format!("it refused the mode `{}`: {why}", opening.mode));
            let snapshot = result.map_err(|failure| refused(failure.message))?;
            if let Some(kept) = snapshot.settings["mode"]["current"].as_str().filter(|&mode| mode != opening.mode) {
                return Err(refused(format!("it kept `{kept}`")));
            }
            let params = json!({"deliveryKind": "desktop-continuous", "afterSeq": opening.event_seq});
            server.call(Call::Open(Step::Subscribe), "session/subscribe", params, out);
        }
        (Step::Subscribe, result) => {
            result?;
            let (id, mode) = (server.events.session.clone(), Some(opening.mode.clone()));
            let (model, reasoning) = opening.current.take().map(|current| (current.id(), current.level)).unzip();
            out.event(Event::Session(SessionInfo { id, mode, model, reasoning: reasoning.flatten() }));
            out.push(Output::Ready(opening.setup.resume.is_some()));
            server.opening = None;
        }
        (Step::CloseDraft, _) => {
            out.push(Output::Models(opening.catalogue.models(opening.current.as_ref())));
            server.opening = None;
        }
    }
    Ok(())
}

fn on_session(server: &mut Server, snapshot: &Snapshot, out: &mut Outbox) -> Outcome {
    let Some(Opening { setup, lists_models, catalogue, current, .. }) = &mut server.opening else { return Ok(()) };
    let id = string(&snapshot.session["sessionId"]);
    server.events.session = id.ok_or_else(|| protocol_error("it opened a session without an id"))?;
    (*catalogue, *current) = (Catalogue::new(&snapshot.settings), Selection::current(&snapshot.settings));
    if *lists_models {
        server.call(Call::Open(Step::CloseDraft), "session/close", json!({}), out);
        return Ok(());
    }
    let chosen = (setup.model.as_deref(), setup.reasoning.as_deref());
    let requested = catalogue.choose(chosen, current.as_ref(), &server.providers)?;
    if current.as_ref().is_some_and(|current| requested.is_met_by(current)) {
        set_mode(server, out);
    } else {
        // By default it would also become the user's choice in Desktop.
        let params = json!({"model": requested.to_json(), "persistAsWorkspaceLastUsed": false});
        server.call(Call::Open(Step::SetModel(requested)), "session/setModel", params, out);
    }
    Ok(())
}

/// For every session, and last: a resumed one keeps whatever mode it was left in, and all rules hang on the mode.
fn set_mode(server: &mut Server, out: &mut Outbox) {
    let Some(Opening { mode, .. }) = &server.opening else { return };
    server.call(Call::Open(Step::SetMode), "session/setMode", json!({"mode": mode}), out);
}
