//! An adapter for a command that reads a prompt, prints its answer and exits. Once it is installed:
//!
//! ```toml
//! [agents.PLUGIN_NAME]
//! adapter = "PLUGIN_NAME"
//! command = ["my-agent", "--model={{model}}"]
//! asks = false # until the adapter passes the agent's requests on
//! ```
//!
//! reeve/wit/adapter.wit describes every input and output.

use reeve_sdk::adapter::*;

#[derive(Default)]
pub struct Agent {
    model: Option<String>,
    is_in_turn: bool,
}

impl Adapter for Agent {
    const CAPABILITIES: Capabilities = Capabilities::NONE;

    fn handle(&mut self, input: Input, out: &mut Outbox) -> Result<(), Failure> {
        match input {
            Input::Start(setup) => {
                self.model = setup.model;
                out.push(Output::Ready(false));
            }
            Input::Prompt(content) => {
                let prompt = prompt_text(content, out);
                out.launch(self.model.as_deref().map(|model| ("model", model)));
                out.send(prompt.into());
                out.push(Output::CloseInput);
                self.is_in_turn = true;
            }
            // One line of the agent's output. If it prints JSON, turn that into events here.
            Input::Frame(line) => out.text(&format!("{}\n", String::from_utf8_lossy(&line.data))),
            // Reeve reports any other exit as a crash, with the end of the agent's stderr.
            Input::Exited(Some(0)) => self.end_turn(TurnEnd::Completed(None), out),
            // Reeve then ends the agent's processes.
            Input::Cancel => self.end_turn(TurnEnd::Cancelled, out),
            Input::Close => out.push(Output::CloseInput),
            _ => {}
        }
        Ok(())
    }
}

impl Agent {
    fn end_turn(&mut self, end: TurnEnd, out: &mut Outbox) {
        if std::mem::take(&mut self.is_in_turn) {
            out.push(Output::TurnEnded(end));
        }
    }
}

reeve_sdk::export_adapter!(Agent);

#[cfg(test)]
mod tests {
    use reeve_sdk::testing::{frame, prompt, setup};

    use super::*;

    #[test]
    fn what_the_agent_prints_is_its_reply() {
        let mut agent = Agent::default();
        agent.handle_all(vec![Input::Start(setup()), prompt("Say hello.")]);
        assert_eq!(
            agent.handle_all(vec![frame("Hello."), Input::Exited(Some(0))]),
            [Output::Event(Event::Text("Hello.\n".into())), Output::TurnEnded(TurnEnd::Completed(None))]
        );
    }
}
