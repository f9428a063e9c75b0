//! An adapter for `codex exec --json`: one process for each turn, which reads a prompt, prints events and exits.
//! Later turns resume the first one's thread. profile.toml has the command whose slots are filled here.

mod items;
#[cfg(test)]
mod tests;

use reeve_sdk::adapter::*;
use reeve_sdk::json::string;
use reeve_sdk::noise::{Noise, clean};
use serde_json::Value;

#[derive(Default)]
pub struct CodexExec {
    thread: Option<String>,
    mode: Option<String>,
    model: Option<String>,
    reasoning: Option<String>,
    /// Codex counts tokens over the whole thread. This is its last count, unknown for a thread that was resumed.
    counted: Option<Value>,
    turn: Option<Turn>,
    /// Codex numbers the items of each turn from nought.
    turns: u32,
    noise: Noise,
}

/// How the open turn stands. It ends only when the process does, since one runs at a time.
enum Turn {
    Running,
    Completed,
    Failed(String),
}

impl Adapter for CodexExec {
    const CAPABILITIES: Capabilities = Capabilities { resume: true, ..Capabilities::NONE };

    fn handle(&mut self, input: Input, out: &mut Outbox) -> Result<(), Failure> {
        match input {
            Input::Start(setup) => self.start(setup, out),
            Input::Prompt(content) => self.launch(prompt_text(content, out), out),
            Input::Frame(frame) => self.on_line(&clean(&frame.data), out),
            // It may have been a command, which the policies would never see.
            Input::Oversized(_) if self.turn.take().is_some() => {
                return Err(Failure::new(FailureKind::Protocol, "an event was too large to read"));
            }
            Input::Exited(code) => match (self.turn.take(), code) {
                (Some(Turn::Completed), Some(0)) => out.push(Output::TurnEnded(TurnEnd::Completed(None))),
                (Some(Turn::Failed(message)), _) => return Err(Failure::new(FailureKind::of(&message), message)),
                // Reeve reports a turn that is left open as a crash, with the end of stderr.
                _ => {}
            },
            // Only a signal stops it, and Reeve sends that next.
            Input::Cancel if self.turn.take().is_some() => out.push(Output::TurnEnded(TurnEnd::Cancelled)),
            Input::Close => out.push(Output::CloseInput),
            _ => {}
        }
        Ok(())
    }
}

impl CodexExec {
    fn start(&mut self, setup: Setup, out: &mut Outbox) {
        if !setup.mcp_servers.is_empty() {
            out.notice("`codex exec` takes MCP servers only from its own configuration");
        }
        out.push(Output::Ready(setup.resume.is_some()));
        self.counted = setup.resume.is_none().then_some(Value::Null);
        (self.thread, self.mode, self.model, self.reasoning) = (setup.resume, setup.mode, setup.model, setup.reasoning);
    }

    fn launch(&mut self, prompt: String, out: &mut Outbox) {
        let slots = [
            ("mode", self.mode.as_deref()),
            ("model", self.model.as_deref()),
            ("reasoning", self.reasoning.as_deref()),
            ("resume", self.thread.as_ref().map(|_| "resume")),
            ("thread", self.thread.as_deref()),
        ];
        out.launch(slots.into_iter().filter_map(|(name, value)| Some((name, value?))));
        out.send(prompt.into());
        out.push(Output::CloseInput);
        (self.turn, self.turns) = (Some(Turn::Running), self.turns + 1);
    }

    fn on_line(&mut self, line: &str, out: &mut Outbox) {
        let Some(turn) = &mut self.turn else { return };
        let event: Value = serde_json::from_str(line).unwrap_or_default();
        match event["type"].as_str() {
            Some("thread.started") => {
                // It becomes an argument, so it must not pass for a flag.
                let Some(id) = string(&event["thread_id"]).filter(|id| !id.starts_with('-')) else { return };
                self.thread = Some(id.clone());
                let (mode, model, reasoning) = (self.mode.clone(), self.model.clone(), self.reasoning.clone());
                out.event(Event::Session(SessionInfo { id, mode, model, reasoning }));
            }
            Some("item.started" | "item.updated") => items::report(&event["item"], self.turns, false, out),
            Some("item.completed") => items::report(&event["item"], self.turns, true, out),
            Some("turn.completed") => {
                *turn = Turn::Completed;
                self.count(&event["usage"], out);
            }
            Some("turn.failed") => *turn = Turn::Failed(string(&event["error"]["message"]).unwrap_or(line.into())),
            Some("error") => out.notice(string(&event["message"]).unwrap_or(line.into())),
            Some(_) => {}
            None => self.noise.record(line, out),
        }
    }

    fn count(&mut self, total: &Value, out: &mut Outbox) {
        let Some(earlier) = self.counted.replace(total.clone()) else { return };
        let since = |key: &str| total[key].as_u64()?.checked_sub(earlier[key].as_u64().unwrap_or(0));
        out.event(Event::Usage(Usage {
            input_tokens: since("input_tokens"),
            output_tokens: since("output_tokens"),
            cache_read_tokens: since("cached_input_tokens"),
            cache_write_tokens: since("cache_write_input_tokens"),
            cost_usd: None,
        }));
    }
}

reeve_sdk::export_adapter!(CodexExec);
