//! The `adapter` world: one agent protocol, as a state machine without I/O.

pub use crate::bindings::adapter::reeve::plugin::session::*;

/// One value serves one session.
pub trait Adapter: Default {
    const CAPABILITIES: Capabilities;

    /// Checks what the agent needs, for `reeve doctor`, without launching it.
    fn diagnose(_setup: Setup) -> Vec<Diagnosis> {
        Vec::new()
    }

    /// Reacts to one input. An error fails the session.
    fn handle(&mut self, input: Input, out: &mut Outbox) -> Result<(), Failure>;

    /// Does what the component's `handle` export does; tests can call it directly.
    fn handle_all(&mut self, inputs: Vec<Input>) -> Vec<Output> {
        let mut out = Outbox::default();
        for input in inputs {
            if let Err(failure) = self.handle(input, &mut out) {
                out.push(Output::Failed(failure));
            }
            out.input += 1;
        }
        out.outputs
    }
}

impl Capabilities {
    /// Build on this, as in `Capabilities { resume: true, ..Capabilities::NONE }`, since later versions may add more.
    pub const NONE: Self = Self { resume: false, steer: false, models: false, options: false };
}

/// Collects what the host is to do.
#[derive(Default)]
pub struct Outbox {
    outputs: Vec<Output>,
    input: u32,
}

impl Outbox {
    pub fn push(&mut self, output: Output) {
        self.outputs.push(output);
    }

    pub fn event(&mut self, event: Event) {
        self.push(Output::Event(event));
    }

    pub fn notice(&mut self, message: impl Into<String>) {
        self.event(Event::Notice(message.into()));
    }

    /// Adds to the worker's message. Neighbouring pieces cross to the host as one.
    pub fn text(&mut self, text: &str) {
        match self.outputs.last_mut() {
            Some(Output::Event(Event::Text(last))) => last.push_str(text),
            _ => self.event(Event::Text(text.into())),
        }
    }

    /// Starts the profile's program, with each `{{name}}` in its arguments filled in. An argument whose slot is not
    /// given is left out.
    pub fn launch<'a>(&mut self, slots: impl IntoIterator<Item = (&'a str, &'a str)>) {
        let pair = |(name, value): (&str, &str)| Pair { name: name.into(), value: value.into() };
        self.push(Output::Launch(slots.into_iter().map(pair).collect()));
    }

    /// To a local process, the host adds a line feed.
    pub fn send(&mut self, data: Vec<u8>) {
        self.push(Output::Send(Frame { data, channel: None, secret: false }));
    }

    /// Marks the frame that was just sent as holding a secret.
    pub fn secret_output(&mut self) {
        let Some(Output::Send(frame)) = self.outputs.last_mut() else { panic!("no frame was just sent") };
        frame.secret = true;
    }

    /// Marks the input being handled as holding a secret.
    pub fn secret_input(&mut self) {
        self.push(Output::SecretInput(self.input));
    }
}

/// For an agent that takes a prompt as one string.
pub fn prompt_text(content: Vec<Content>, out: &mut Outbox) -> String {
    let text = |content| match content {
        Content::Text(text) => Some(text),
        Content::Document(document) => Some(match document.text {
            Some(text) => format!("{}:\n{text}", document.uri),
            None => document.uri,
        }),
        Content::Image(_) => {
            out.notice("an image was left out of the prompt");
            None
        }
    };
    content.into_iter().filter_map(text).collect::<Vec<_>>().join("\n\n")
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }
}

impl FailureKind {
    /// Tells a quota and a missing login from other failures by the words that model providers use.
    pub fn of(message: &str) -> Self {
        let message = message.to_lowercase();
        let has = |status: &str, phrases: &[&str]| {
            // A bare number could be a line or an id.
            let words: Vec<_> = message.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
            let is_status = |pair: &[&str]| pair[1] == status && ["http", "status", "code", "error"].contains(&pair[0]);
            words.first() == Some(&status)
                || message.contains(&format!("({status})"))
                || words.windows(2).any(is_status)
                || phrases.iter().any(|p| message.contains(p))
        };
        if has("429", &["quota", "rate limit", "rate_limit", "usage limit", "too many requests", "credit balance"]) {
            Self::Quota
        } else if has(
            "401",
            &["unauthorized", "authentication", "invalid api key", "not logged in", "missing credentials"],
        ) {
            Self::LoginNeeded
        } else {
            Self::Agent
        }
    }
}

/// Makes a type that implements [`Adapter`] the component's adapter.
#[macro_export]
macro_rules! export_adapter {
    ($adapter:ty) => {
        #[cfg(target_arch = "wasm32")]
        const _: () = {
            use $crate::adapter::{Adapter, Capabilities, Diagnosis, Input, Output, Setup};

    ::std::thread_local!(static SESSION: ::std::cell::RefCell<$adapter> = Default::default());

            struct Component;

            impl $crate::bindings::adapter::Guest for Component {
                fn describe() -> Capabilities {
                    <$adapter as Adapter>::CAPABILITIES
                }

                fn diagnose(setup: Setup) -> Vec<Diagnosis> {
                    <$adapter as Adapter>::diagnose(setup)
                }

                fn handle(inputs: Vec<Input>) -> Vec<Output> {
                    SESSION.with_borrow_mut(|adapter| adapter.handle_all(inputs))
                }
            }

    $crate::bindings::adapter::export_adapter_world!(Component with_types_in $crate::bindings::adapter);
        };
    };
}
