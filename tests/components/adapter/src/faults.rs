//! Mistakes for the conformance checks to find. The setting `fault` chooses one.

use reeve_sdk::adapter::*;

use crate::OneShot;

#[derive(Default)]
pub struct Faulty {
    settings: String,
    sound: OneShot,
}

impl Faulty {
    fn has(&self, fault: &str) -> bool {
        self.settings.contains(fault)
    }
}

impl Adapter for Faulty {
    const CAPABILITIES: Capabilities = OneShot::CAPABILITIES;

    fn handle(&mut self, input: Input, out: &mut Outbox) -> Result<(), Failure> {
        match &input {
            Input::Start(setup) => self.settings.clone_from(&setup.settings),
            Input::Frame(frame) if self.has("brittle") && frame.data.is_empty() => {
                return Err(Failure::new(FailureKind::Protocol, "an empty line"));
            }
            Input::Cancel => assert!(!self.has("stubborn"), "cancel is not implemented"),
            Input::Exited(code) if self.has("twice") || self.has("trusting") && *code != Some(0) => {
                out.push(Output::TurnEnded(TurnEnd::Completed(None)));
            }
            Input::Exited(_) if self.has("endless") => {
                out.launch([]);
                return Ok(());
            }
            _ => {}
        }
        self.sound.handle(input, out)
    }
}

/// Sees whole calls, as an adapter that does not use the SDK's trait would.
#[derive(Default)]
pub struct Batches(Faulty);

impl Adapter for Batches {
    const CAPABILITIES: Capabilities = Faulty::CAPABILITIES;

    fn handle(&mut self, input: Input, out: &mut Outbox) -> Result<(), Failure> {
        self.0.handle(input, out)
    }

    fn handle_all(&mut self, mut inputs: Vec<Input>) -> Vec<Output> {
        if self.0.has("first-only") {
            inputs.truncate(1);
        }
        self.0.handle_all(inputs)
    }
}
