//! The `--prompt` route: one process for each turn, which prints its events and then a result. It uses the user's
//! login, waits for its own background work, and cannot ask.

use reeve_sdk::adapter::{Event, Failure, Input, Outbox, Output, SessionInfo, Setup, TurnEnd, prompt_text};
use reeve_sdk::json::string;
use reeve_sdk::noise::Noise;
use serde_json::Value;

use crate::errors::{Outcome, bad_option};
use crate::events::{self, Events, Milestone};

/// Linux takes no longer argument than 128 KiB.
const MAX_PROMPT_BYTES: usize = 127 << 10;

pub struct OneShot {
    directory: String,
    mode: String,
    events: Events,
    noise: Noise,
    turn: Option<Turn>,
}

#[derive(Default)]
struct Turn {
    has_named_session: bool,
    has_usage: bool,
    /// How the last of ZCode's own turns ended.
    last_end: Option<Result<TurnEnd, Failure>>,
    /// The reply in the result line, once that has come.
    result: Option<Option<String>>,
}

impl OneShot {
    pub fn start(setup: Setup, lists_models: bool, out: &mut Outbox) -> Result<Self, Failure> {
        if lists_models {
            out.push(Output::Models(Vec::new()));
        } else if setup.model.is_some() || setup.reasoning.is_some() {
            return Err(bad_option(
                "the login route takes no model or reasoning level, and uses ZCode's default; leave them out, and if \
                 the bridge's tools have saved one, call `zcode_clear_default_model`",
            ));
        } else {
            out.push(Output::Ready(setup.resume.is_some()));
        }
        let mut events = Events::default();
        events.session = setup.resume.unwrap_or_default();
        let mode = setup.mode.unwrap_or("yolo".into());
        Ok(Self { directory: setup.directory, mode, events, noise: Noise::default(), turn: None })
    }

    pub fn handle(&mut self, input: Input, out: &mut Outbox) -> Outcome {
        match input {
            Input::Prompt(content) => return self.launch(prompt_text(content, out), out),
            // Only a signal stops it, and the host sends that next.
            Input::Cancel if self.turn.take().is_some() => out.push(Output::TurnEnded(TurnEnd::Cancelled)),
            Input::Close => out.push(Output::CloseInput),
            _ => {}
        }
        Ok(())
    }

    fn launch(&mut self, mut prompt: String, out: &mut Outbox) -> Outcome {
        if prompt.len() > MAX_PROMPT_BYTES {
            return Err(bad_option(
                "with a login the prompt is an argument, and this one is too long; name a file in it",
            ));
        }
        // It would be run as a command, and one of those is `/logout`.
        if prompt.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}').starts_with('/') {
            prompt.insert_str(0, "Task:\n");
        }
        let slots = [
            ("prompt", &prompt),
            ("directory", &self.directory),
            ("mode", &self.mode),
            ("session", &self.events.session),
        ];
        let given = slots.into_iter().filter(|(_, value)| !value.is_empty());
        out.launch(given.map(|(name, value)| (name, value.as_str())));
        out.push(Output::CloseInput);
        self.turn = Some(Turn::default());
        Ok(())
    }

    pub fn on_line(&mut self, line: &str, out: &mut Outbox) -> Outcome {
        let Some(turn) = &mut self.turn else { return Ok(()) };
        let Some(event) = serde_json::from_str(line).ok().filter(|event: &Value| event["type"].is_string()) else {
            self.noise.record(line, out);
            return Ok(());
        };
        if let Some(id) = string(&event["sessionId"]).filter(|_| !turn.has_named_session) {
            (turn.has_named_session, self.events.session) = (true, id.clone());
            out.event(Event::Session(SessionInfo { id, mode: Some(self.mode.clone()), model: None, reasoning: None }));
        }
        if event["type"] == "result" {
            // It covers only the first turn, so the turns' own figures are better.
            if !turn.has_usage {
                events::report_usage(&event["usage"], out);
            }
            turn.result = Some(events::response(&event));
        } else if let Some(Milestone::TurnEnded { end, .. }) = self.events.translate(&event, out) {
            turn.has_usage |= event["payload"]["usage"].is_object();
            turn.last_end = Some(end);
        }
        Ok(())
    }

    /// Success takes both the result line and status 0. Returns whether the exit is left unexplained.
    pub fn on_exit(&mut self, code: Option<i32>, out: &mut Outbox) -> Result<bool, Failure> {
        let Some(Turn { last_end, result, .. }) = self.turn.take() else { return Ok(false) };
        let end = match (last_end.transpose()?, result, code) {
            (Some(TurnEnd::Cancelled), ..) => TurnEnd::Cancelled,
            (_, Some(reply), Some(0)) => TurnEnd::Completed(reply),
            _ => return Ok(true),
        };
        out.push(Output::TurnEnded(end));
        Ok(false)
    }
}
