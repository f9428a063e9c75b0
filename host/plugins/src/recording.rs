//! Records what passes through an adapter, as JSON Lines. docs/plugin-commands.md documents the format.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use reeve_model::SecretRedactor;
use reeve_model::session::{Input, Output};
use reeve_wasm::Component;
use serde_json::{Value, json};

pub const FORMAT: u32 = 1;
/// Stands for an input or an output that is left out.
pub const SECRET: &str = "secret";
/// A shorter prefix of a secret is common in ordinary text, and reveals little.
const MIN_SECRET_PREFIX_BYTES: usize = 4;

pub struct Recording {
    file: File,
    redactor: OutputRedactor,
    /// Of the current call, each with whether it came from the worker.
    inputs: Vec<(Value, bool)>,
}

impl Recording {
    /// Appends to the file that the caller created. None if that is missing, or has been replaced by a link.
    pub fn open(path: &Path, agent: &str, adapter: &Component, redactor: SecretRedactor) -> Option<Self> {
        dunce::canonicalize(path).ok().filter(|canonical| canonical == path)?;
        let file = File::options().append(true).open(path).inspect_err(log_write_error).ok()?;
        let mut recording = Self { file, redactor: OutputRedactor::new(redactor), inputs: Vec::new() };
        let (version, Component { name, digest, .. }) = (env!("CARGO_PKG_VERSION"), adapter);
        recording.write_line(
            json!({"recording": FORMAT, "reeve": version, "agent": agent, "adapter": name, "sha256": digest}),
        );
        Some(recording)
    }

    /// Nothing is written until the adapter has said which inputs are secret.
    pub fn record_inputs(&mut self, inputs: &[Input]) {
        let is_from_worker = |input: &Input| matches!(input, Input::Frame(_) | Input::Oversized(_) | Input::Stderr(_));
        self.inputs = inputs.iter().map(|input| (json!(input), is_from_worker(input))).collect();
    }

    pub fn record_outputs(&mut self, outputs: &Result<Vec<Output>, reeve_wasm::Error>) {
        let (key, result, omits_worker_inputs) = match outputs {
            Ok(outputs) => {
                let (outputs, contains_secret) = self.redactor.redact_outputs(outputs);
                ("outputs", outputs.into(), contains_secret)
            }
            // It did not say which inputs were secret.
            Err(trap) => ("trap", Value::from(self.redactor.secrets.redact(&trap.problem)), true),
        };
        let mut inputs: Vec<Value> = (self.inputs.drain(..))
            .map(|(input, is_from_worker)| if is_from_worker && omits_worker_inputs { SECRET.into() } else { input })
            .collect();
        for output in outputs.iter().flatten() {
            if let Output::SecretInput(index) = output
                && let Some(input) = inputs.get_mut(*index as usize)
            {
                *input = SECRET.into();
            }
        }
        self.write_line(json!({"inputs": self.redactor.secrets.redact_traffic(inputs), key: result}));
    }

    fn write_line(&mut self, line: Value) {
        let _ = self.file.write_all(format!("{line}\n").as_bytes()).inspect_err(log_write_error);
    }
}

/// Gives a session's outputs the form that they have in a recording.
pub struct OutputRedactor {
    secrets: SecretRedactor,
    /// The end of the text so far, if it is a prefix of a secret.
    partial_secret: String,
}

impl OutputRedactor {
    pub fn new(secrets: SecretRedactor) -> Self {
        Self { secrets, partial_secret: String::new() }
    }

    /// One call's outputs, and whether their text contains a secret or a part of one. Text comes in chunks, and
    /// redaction cannot find a secret that is spread over several frames.
    pub fn redact_outputs(&mut self, outputs: &[Output]) -> (Vec<Value>, bool) {
        for output in outputs {
            if let Output::Conceal(secret) = output {
                self.secrets.add_secret(secret);
            }
        }
        let new: String = outputs.iter().filter_map(get_text).collect();
        let joined = std::mem::take(&mut self.partial_secret) + &new;
        self.partial_secret = joined[joined.len() - self.secrets.measure_partial_secret(&joined)..].into();
        let contains_secret = !new.is_empty()
            && (self.partial_secret.len() >= MIN_SECRET_PREFIX_BYTES || self.secrets.redact_secrets(&joined) != joined);

        let hides_text = contains_secret || outputs.iter().any(|output| matches!(output, Output::SecretInput(_)));
        let to_json = |output| if hides_text && get_text(output).is_some() { SECRET.into() } else { json!(output) };
        (self.secrets.redact_traffic(outputs.iter().map(to_json).collect()), contains_secret)
    }
}

fn get_text(output: &Output) -> Option<&str> {
    match output {
        Output::Event(event) => event.streamed_text(),
        _ => None,
    }
}

fn log_write_error(error: &std::io::Error) {
    tracing::warn!("the recording cannot be written: {error}");
}
