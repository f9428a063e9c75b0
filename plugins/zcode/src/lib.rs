//! The adapter for ZCode.
//!
//! There are two routes to it: `server` speaks to its app-server, and `one_shot` runs `--prompt` once for each turn.
//! Both get the same events, which `events` and `tools` translate. `providers` reads ZCode's files, and the host is
//! told to conceal the keys in them.

mod errors;
mod events;
mod one_shot;
mod providers;
mod server;
mod settings;
#[cfg(test)]
mod tests;
mod tools;

use reeve_sdk::adapter::{Adapter, Capabilities, Diagnosis, FailureKind, Health, Input, Outbox, Output, Setup};
use reeve_sdk::noise;

use errors::{Outcome, protocol_error};
use one_shot::OneShot;
use providers::Providers;
use server::Server;
use settings::{Route, Settings};

#[derive(Default)]
pub struct Zcode {
    driver: Option<Driver>,
    has_secrets: bool,
    stderr: String,
}

enum Driver {
    Server(Box<Server>),
    OneShot(Box<OneShot>),
}

impl Adapter for Zcode {
    const CAPABILITIES: Capabilities = Capabilities { resume: true, steer: false, models: true, options: false };

    fn diagnose(setup: Setup) -> Vec<Diagnosis> {
        match Settings::of(&setup) {
            Ok(settings) => Providers::read(&settings, &setup.variables).diagnose(&settings),
            Err(wrong) => {
                vec![Diagnosis { subject: "settings".into(), health: Health::Problem, detail: wrong.message }]
            }
        }
    }

    fn handle(&mut self, input: Input, out: &mut Outbox) -> Outcome {
        match input {
            Input::Start(setup) => self.start(setup, false, out),
            Input::ListModels(setup) => self.start(Setup { resume: None, ..setup }, true, out),
            Input::Frame(frame) => {
                let line = noise::clean(&frame.data);
                // A piece of streamed text may hold a piece of a key, which the host would not recognise.
                if self.has_secrets && line.contains("\"delta\"") {
                    out.secret_input();
                }
                match &mut self.driver {
                    Some(Driver::Server(server)) => server::on_line(server, &line, out),
                    Some(Driver::OneShot(one_shot)) => one_shot.on_line(&line, out),
                    None => Ok(()),
                }
            }
            Input::Oversized(start) => {
                // Nobody has read it, so it may hold anything. An event can be done without; the rest is waited for.
                out.secret_input();
                if matches!(self.driver, Some(Driver::Server(_))) && !noise::clean(&start).contains("\"session/event\"")
                {
                    return Err(protocol_error("it sent a message over the size limit; its session may be too long"));
                }
                out.notice("skipped an event over the size limit");
                Ok(())
            }
            Input::Stderr(text) => {
                self.stderr = text;
                Ok(())
            }
            Input::Exited(code) => self.on_exit(code, out),
            other => match &mut self.driver {
                Some(Driver::Server(server)) => server::handle_input(server, other, out),
                Some(Driver::OneShot(one_shot)) => one_shot.handle(other, out),
                None => Ok(()),
            },
        }
    }
}

impl Zcode {
    fn start(&mut self, setup: Setup, lists_models: bool, out: &mut Outbox) -> Outcome {
        let settings = Settings::of(&setup)?;
        let mut providers = Providers::read(&settings, &setup.variables);
        for secret in providers.secrets() {
            self.has_secrets = true;
            out.push(Output::Conceal(secret));
        }
        self.driver = Some(match settings.route {
            Route::AppServer => {
                match lists_models {
                    true => providers.entitle_all(),
                    false => providers.assign_key(setup.model.as_deref(), &settings.key_variable)?,
                }
                Driver::Server(server::start_server(setup, providers, lists_models, out).into())
            }
            Route::Prompt => Driver::OneShot(OneShot::start(setup, lists_models, out)?.into()),
        });
        Ok(())
    }

    /// The host reports a crash, with its stderr, unless there is something better to say.
    fn on_exit(&mut self, code: Option<i32>, out: &mut Outbox) -> Outcome {
        let stderr = std::mem::take(&mut self.stderr);
        let is_unexpected = match &mut self.driver {
            Some(Driver::Server(server)) => server.is_awaited(),
            Some(Driver::OneShot(one_shot)) => one_shot.on_exit(code, out)?,
            None => false,
        };
        let failure = errors::from_stderr(&stderr);
        if is_unexpected && failure.kind != FailureKind::Agent { Err(failure) } else { Ok(()) }
    }
}

reeve_sdk::export_adapter!(Zcode);
