//! From launch to a session that takes prompts: initialise, create or resume, then make each choice.

use reeve_sdk::adapter::{Event, Failure, FailureKind, McpServer, Outbox, Output, SessionInfo, Setup, Timer};
use reeve_sdk::json::{mcp_server, string};
use reeve_sdk::rpc;
use serde_json::{Value, json};

use crate::errors::{self, Outcome, protocol_error};
use crate::options::{Choice, Options};
use crate::settings::Settings;
use crate::state::{Acp, Call, Opening, Origin};

/// Replayed history can trail the answer to `session/load`, and nothing marks its end. It counts as over after this
/// much silence.
const REPLAY_QUIET: Timer = Timer { id: 0, after_ms: 150 };

pub fn start_session(acp: &mut Acp, setup: Setup, lists_models: bool, out: &mut Outbox) -> Outcome {
    acp.settings = Settings::of(&setup)?;
    // The model goes first, since the rest may depend on it; the mode last, so that nothing resets it.
    let named = |choice, requested: &Option<String>| requested.clone().map(|requested| (choice, requested));
    let requested = (named(Choice::Model, &setup.model).into_iter())
        .chain(named(Choice::Reasoning, &setup.reasoning))
        .chain(setup.options.iter().map(|option| (Choice::Other(option.name.clone()), option.value.clone())))
        .chain(named(Choice::Mode, &setup.mode))
        .collect();
    let options = Options::default();
    acp.opening = Some(Opening { setup, lists_models, requested, options, resumed: false, replaying: false });
    out.push(Output::Launch(Vec::new()));
    // No file or terminal services are offered: the worker has the directory, and Reeve judges what it finds there.
    let client = json!({"name": "reeve", "version": env!("CARGO_PKG_VERSION")});
    let params = json!({"protocolVersion": 1, "clientCapabilities": {}, "clientInfo": client});
    acp.peer.call(out, Call::Initialize, "initialize", params);
    Ok(())
}

pub fn on_initialized(acp: &mut Acp, agent: Value, out: &mut Outbox) -> Outcome {
    // The number is no guide: one agent says 2 and speaks 1.
    if agent["capabilities"].is_object() && agent["agentCapabilities"].is_null() {
        return Err(protocol_error("it does not speak version 1 of the protocol"));
    }
    acp.agent = agent;
    let resumes = acp.opening.as_ref().is_some_and(|opening| opening.setup.resume.is_some());
    let origin = match resumes {
        true if acp.offers("/sessionCapabilities/resume") => Origin::Resumed,
        true if acp.offers("/loadSession") => Origin::Loaded,
        _ => Origin::New,
    };
    open_session(acp, origin, out);
    Ok(())
}

fn open_session(acp: &mut Acp, origin: Origin, out: &mut Outbox) {
    let Some(Opening { setup, .. }) = &acp.opening else { return };
    let mut servers = Vec::new();
    for server in &setup.mcp_servers {
        match server {
            McpServer::Http(http) if !acp.offers("/mcpCapabilities/http") => {
                out.notice(format!(
                    "the MCP server `{}` was left out, since the agent takes none over HTTP",
                    http.name
                ));
            }
            server => servers.push(mcp_server(server)),
        }
    }
    let mut params = json!({"cwd": setup.directory, "mcpServers": servers});
    if origin != Origin::New {
        params["sessionId"] = json!(setup.resume);
    }
    let method = match origin {
        Origin::New => "session/new",
        Origin::Resumed => "session/resume",
        Origin::Loaded => "session/load",
    };
    acp.peer.call(out, Call::Open(origin), method, params);
}

/// A session that cannot be resumed is replaced by a new one.
pub fn on_opened(acp: &mut Acp, origin: Origin, result: Result<Value, rpc::Error>, out: &mut Outbox) -> Outcome {
    match result {
        Ok(session) => on_session(acp, &session, origin, out),
        Err(error) if origin == Origin::New || error.code == errors::AUTHENTICATION_REQUIRED => {
            Err(errors::from_rpc(error))
        }
        Err(error) => {
            out.notice(format!("the session could not be resumed: {}", errors::describe(&error)));
            open_session(acp, Origin::New, out);
            Ok(())
        }
    }
}

fn on_session(acp: &mut Acp, session: &Value, origin: Origin, out: &mut Outbox) -> Outcome {
    let Some(opening) = &mut acp.opening else { return Ok(()) };
    opening.options = Options::new(session);
    opening.resumed = origin != Origin::New;
    opening.replaying = origin == Origin::Loaded;
    let id = if opening.resumed { opening.setup.resume.clone() } else { string(&session["sessionId"]) };
    acp.session = id.ok_or_else(|| protocol_error("it answered `session/new` without a session id"))?;
    if opening.lists_models {
        out.push(Output::Models(opening.options.models()));
    } else if opening.replaying {
        restart_replay_timer(acp, out);
    } else {
        configure_session(acp, out)?;
    }
    Ok(())
}

/// Called for each update that belongs to no turn.
pub fn restart_replay_timer(acp: &Acp, out: &mut Outbox) {
    if acp.opening.as_ref().is_some_and(|opening| opening.replaying) {
        out.push(Output::SetTimer(REPLAY_QUIET));
    }
}

/// Asks for the next choice that is not in force, or declares the session ready.
pub fn configure_session(acp: &mut Acp, out: &mut Outbox) -> Outcome {
    let Some(Opening { requested, options, resumed, replaying, .. }) = &mut acp.opening else { return Ok(()) };
    *replaying = false;
    while let Some((choice, requested)) = requested.pop_front() {
        options.check(&choice)?;
        if options.current(&choice).as_ref() != Some(&requested) {
            let (method, mut params) = options.request(&choice, &requested)?;
            params["sessionId"] = json!(acp.session);
            acp.peer.call(out, Call::Choose(choice, requested), method, params);
            return Ok(());
        }
    }
    let [mode, model, reasoning] = Choice::NAMED.map(|choice| options.current(&choice));
    out.event(Event::Session(SessionInfo { id: acp.session.clone(), mode, model, reasoning }));
    out.push(Output::Ready(*resumed));
    acp.opening = None;
    Ok(())
}

pub fn on_chosen(
    acp: &mut Acp,
    choice: Choice,
    requested: String,
    result: Result<Value, rpc::Error>,
    out: &mut Outbox,
) -> Outcome {
    let Some(Opening { options, .. }) = &mut acp.opening else { return Ok(()) };
    let refused =
        |why: &str| Failure::new(FailureKind::BadOption, format!("it refused the {choice} `{requested}`: {why}"));
    options.accepted(&choice, &requested, &result.map_err(|error| refused(&errors::describe(&error)))?);
    match options.current(&choice) {
        Some(current) if current == requested => configure_session(acp, out),
        other => Err(refused(&format!("it kept `{}`", other.unwrap_or_default()))),
    }
}
