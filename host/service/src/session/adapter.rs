//! An adapter instance connected to its worker. It does the adapter's I/O and runs its timers.

use std::collections::BTreeMap;
use std::sync::Arc;

use reeve_model::session::{Capabilities, Input, Output};
use reeve_model::text::tail;
use reeve_model::{Code, Failure, Result, SecretRedactor};
use reeve_plugins::Recording;
use reeve_wasm::Adapter;
use reeve_worker::{Exit, Launch, ProcessSupervisor, RemoteAgent, Transport, TransportEnd};
use tokio::time::Instant;

use crate::plan::LoadedAttempt;

pub struct AdapterSession {
    pub capabilities: Capabilities,
    /// The adapter adds the secrets that it learns.
    pub redactor: SecretRedactor,
    agent: String,
    adapter: Adapter,
    supervisor: Arc<ProcessSupervisor>,
    launch: Launch,
    /// If it is set, `launch` is not used.
    remote: Option<RemoteAgent>,
    transport: Option<Transport>,
    /// How the last transport ended, unless another has replaced it.
    end: Option<TransportEnd>,
    had_gaps: bool,
    timers: BTreeMap<u32, Instant>,
    recording: Option<Recording>,
}

pub fn describe_plugin_failure(error: reeve_wasm::Error) -> Failure {
    Code::PluginFailed.with_message(format!("{error}; report this to the plugin's author"))
}

impl AdapterSession {
    /// The worker starts only when the adapter asks for that.
    pub async fn new(
        LoadedAttempt { plan, adapter: component, .. }: &LoadedAttempt,
        launch: Launch,
        supervisor: Arc<ProcessSupervisor>,
        redactor: SecretRedactor,
    ) -> Result<Self> {
        let adapter = Adapter::new(component, &plan.adapter_grants).await.map_err(describe_plugin_failure)?;
        if let Some((id, _)) = plan.setup.options.first().filter(|_| !adapter.capabilities.options) {
            return Err(
                plan.add_advice(Code::BadOption.with_message(format!("it has no option `{id}`, nor any other")))
            );
        }
        let open_recording = |path| Recording::open(path, &plan.agent, component, redactor.clone());
        Ok(Self {
            capabilities: adapter.capabilities,
            agent: plan.agent.clone(),
            remote: plan.remote.clone(),
            recording: plan.recording_path.as_deref().and_then(open_recording),
            transport: None,
            end: None,
            had_gaps: false,
            timers: BTreeMap::new(),
            redactor,
            adapter,
            supervisor,
            launch,
        })
    }

    /// The adapter's next inputs: frames, the worker's exit or a timer. Cancel-safe.
    pub async fn receive_inputs(&mut self) -> Vec<Input> {
        let timer = self.timers.iter().map(|(&id, &due)| (due, id)).min();
        let timer = async {
            let (due, id) = timer?;
            tokio::time::sleep_until(due).await;
            Some(id)
        };
        let received = async { Some(self.transport.as_mut()?.receive().await) };
        tokio::select! {
            biased;
            Some(id) = timer => {
                self.timers.remove(&id);
                vec![Input::Timer(id)]
            }
            Some(received) = received => match received {
                Ok(frames) => frames,
                Err(end) => {
                    self.had_gaps |= self.transport.take().is_some_and(|transport| transport.has_gaps());
                    let TransportEnd::Exited(Exit { code, tail }) = self.end.insert(end).clone() else {
                        return vec![Input::Exited(None)];
                    };
                    (!tail.is_empty()).then_some(Input::Stderr(tail)).into_iter().chain([Input::Exited(code)]).collect()
                }
            },
            else => std::future::pending().await,
        }
    }

    /// Runs the adapter and does its I/O. Returns the outputs that are for the caller.
    pub async fn call_adapter(&mut self, inputs: Vec<Input>) -> Result<Vec<Output>> {
        if let Some(recording) = &mut self.recording {
            recording.record_inputs(&inputs);
        }
        let outputs = self.adapter.handle(inputs).await;
        // First, since the call that names a secret may also hold it.
        for output in outputs.iter().flatten() {
            if let Output::Conceal(secret) = output {
                self.redactor.add_secret(secret);
            }
        }
        if let Some(recording) = &mut self.recording {
            recording.record_outputs(&outputs);
        }
        let mut remaining = Vec::new();
        for output in outputs.map_err(describe_plugin_failure)? {
            match (output, &mut self.transport) {
                (Output::Launch(slots), None) => self.start_worker(&slots)?,
                (Output::Launch(_), Some(_)) => {
                    return Err(
                        Code::PluginFailed.with_message("the adapter launched a second worker beside the first")
                    );
                }
                (Output::Send(frame) | Output::SendSecret(frame), Some(transport)) => {
                    transport.send(frame).map_err(|error| {
                        Code::ProtocolError.with_message(format!("`{}` cannot be reached: {error}", self.agent))
                    })?
                }
                (Output::Send(_) | Output::SendSecret(_), None) | (Output::Conceal(_), _) => {}
                (Output::SetTimer { id, after }, _) => drop(self.timers.insert(id, Instant::now() + after)),
                (Output::CloseInput, transport) => {
                    if let Some(transport) = transport {
                        transport.close_input();
                    }
                    remaining.push(Output::CloseInput);
                }
                (output, _) => remaining.push(output),
            }
        }
        Ok(remaining)
    }

    fn start_worker(&mut self, slots: &[(String, String)]) -> Result<()> {
        if let Some(remote) = &self.remote {
            (self.transport, self.end) = (Some(Transport::connect(&remote.endpoint)), None);
            return Ok(());
        }
        let (program, arguments) = self.launch.command.split_at(1);
        let command =
            program.iter().cloned().chain(arguments.iter().filter_map(|word| fill_slots(word, slots))).collect();
        let transport = self.supervisor.start_worker(&Launch { command, ..self.launch.clone() });
        let describe_start_error =
            |error| Code::NotInstalled.with_message(format!("the agent `{}` cannot start: {error}", self.agent));
        (self.transport, self.end) = (Some(transport.map_err(describe_start_error)?), None);
        Ok(())
    }

    pub fn has_worker(&self) -> bool {
        self.transport.is_some()
    }

    /// Whether frames from the worker may have been lost.
    pub fn has_gaps(&self) -> bool {
        self.had_gaps || self.transport.as_ref().is_some_and(Transport::has_gaps)
    }

    /// The failure to report if the worker has gone and no other has replaced it.
    pub fn find_crash(&self) -> Option<Failure> {
        let Exit { code, tail: stderr } = match self.end.as_ref()? {
            TransportEnd::Exited(exit) => exit,
            TransportEnd::Disconnected(Failure { code, message, .. }) => {
                let server = &self.remote.as_ref()?.location.server;
                return Some(code.with_message(format!("`{}` at {server} {message}", self.agent)));
            }
        };
        let exit_description = code.map_or("was killed".into(), |code| format!("exited with code {code}"));
        let stderr_description =
            if stderr.is_empty() { String::new() } else { format!("; its stderr ends:\n{}", tail(stderr, 1500)) };
        let failure = Code::Crashed
            .with_message(format!("`{}` {exit_description} before it had finished{stderr_description}", self.agent));
        Some(Failure { exit_code: *code, ..failure })
    }

    pub fn terminate(&mut self) {
        if let Some(transport) = &mut self.transport {
            transport.terminate();
        }
    }

    /// Returns when the worker's tree is gone, with the end of its stderr.
    pub async fn shut_down(self) -> String {
        let end = match self.transport {
            Some(transport) => Some(transport.shut_down().await),
            None => self.end,
        };
        if let Some(TransportEnd::Exited(exit)) = end { exit.tail } else { String::new() }
    }
}

/// Replaces each `{{name}}`. None if one names a slot that was not given. Values are not searched for slots.
fn fill_slots(word: &str, slots: &[(String, String)]) -> Option<String> {
    let Some((before, (name, after))) = word.split_once("{{").and_then(|(a, b)| Some((a, b.split_once("}}")?))) else {
        return Some(word.into());
    };
    if !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return Some(word.into());
    }
    let (_, value) = slots.iter().find(|(slot, _)| slot == name)?;
    Some(format!("{before}{value}{}", fill_slots(after, slots)?))
}

#[cfg(test)]
mod tests {
    use super::fill_slots;

    #[test]
    fn slot_is_filled_once_or_drops_its_argument() {
        let slots = [("prompt".into(), "{{prompt}} x".into())];
        assert_eq!(fill_slots("--prompt={{prompt}}", &slots).unwrap(), "--prompt={{prompt}} x");
        assert_eq!(fill_slots("--resume={{session}}", &slots), None);
        assert_eq!(fill_slots("{{\"a\": 1}}", &slots).unwrap(), "{{\"a\": 1}}");
    }
}
