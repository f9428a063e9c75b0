//! An adapter for the tests, for a one-shot command that knows no protocol: the prompt fills a slot in its arguments,
//! and what it prints is the reply. A few prompts make the adapter do something else.

pub mod faults;
mod probe;

use reeve_sdk::adapter::*;
use reeve_sdk::{Action, PlanProposal};

#[derive(Default)]
pub struct OneShot;

impl Adapter for OneShot {
    const CAPABILITIES: Capabilities = Capabilities::NONE;

    fn handle(&mut self, input: Input, out: &mut Outbox) -> Result<(), Failure> {
        match input {
            Input::Start(_) => out.push(Output::Ready(false)),
            Input::Prompt(content) => {
                let [Content::Text(prompt)] = &content[..] else { panic!("only text is expected") };
                out.push(on_prompt(prompt));
            }
            Input::Frame(frame) if frame.data == b"trap" => panic!("the adapter gave up"),
            Input::Frame(frame) => out.text(&String::from_utf8_lossy(&frame.data)),
            Input::Answer(answer) => {
                out.push(Output::TurnEnded(TurnEnd::Completed(Some(format!("{:?}", answer.reply)))))
            }
            Input::Exited(Some(0)) => out.push(Output::TurnEnded(TurnEnd::Completed(None))),
            _ => {}
        }
        Ok(())
    }
}

fn on_prompt(prompt: &str) -> Output {
    if let Some(outcome) = probe::probe(prompt) {
        return Output::TurnEnded(TurnEnd::Completed(Some(outcome)));
    }
    let request = |subject| Output::Request(Request { id: 1, title: prompt.into(), subject });
    match prompt {
        "trap" => panic!("the adapter gave up"),
        "question" => request(Subject::Questions(vec![Question { text: "Which colour?".into(), choices: Vec::new() }])),
        "plan" => {
            let actions = vec![Action::Plan(PlanProposal { text: "Think, then act.".into(), progress: false })];
            request(Subject::Permission(Permission { tool_call: None, actions, edits: Vec::new() }))
        }
        _ => Output::Launch(vec![Pair { name: "prompt".into(), value: prompt.into() }]),
    }
}

reeve_sdk::export_adapter!(faults::Batches);
