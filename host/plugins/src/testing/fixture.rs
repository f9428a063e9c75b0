//! Reads a recording, and writes it back.

use std::path::Path;

use reeve_model::session::Input;
use reeve_model::{Code, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::recording::{FORMAT, SECRET};

const MAX_BYTES: u64 = 256 << 20;
/// What a variable holds in a replay, since its value is never recorded.
pub const OMITTED_VALUE: &str = "left-out-of-the-recording";

pub struct Fixture {
    pub sessions: Vec<Session>,
}

pub struct Session {
    header: Value,
    pub calls: Vec<Call>,
}

pub struct Call {
    pub line: usize,
    /// Without those that were left out as secret.
    pub inputs: Vec<Input>,
    pub raw: RawCall,
}

/// A call as it stands in the file.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RawCall {
    pub inputs: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outputs: Option<Vec<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trap: Option<String>,
}

impl Call {
    pub fn is_complete(&self) -> bool {
        self.inputs.len() == self.raw.inputs.len()
    }
}

impl Session {
    pub fn adapter(&self) -> Option<&str> {
        self.header["adapter"].as_str()
    }
}

impl Fixture {
    pub fn read(path: &Path) -> Result<Self> {
        let refuse =
            |location: String, why: &str| Code::BadRequest.with_message(format!("{}{location}: {why}", path.display()));
        let text =
            reeve_platform::read_text(path, MAX_BYTES).map_err(|error| refuse(String::new(), &error.to_string()))?;
        let mut fixture = Self { sessions: Vec::new() };
        for (line, text) in (1..).zip(text.lines()).filter(|(_, text)| !text.trim().is_empty()) {
            fixture.parse_line(line, text).map_err(|why| refuse(format!(":{line}"), &why))?;
        }
        fixture.sessions.retain(|session| !session.calls.is_empty());
        if fixture.sessions.is_empty() {
            return Err(refuse(String::new(), "it holds no call; make one with `reeve run --record`"));
        }
        Ok(fixture)
    }

    fn parse_line(&mut self, line: usize, text: &str) -> Result<(), String> {
        let value: Value = serde_json::from_str(text).map_err(|error| format!("this is not JSON: {error}"))?;
        match (value.get("recording"), self.sessions.last_mut()) {
            (Some(format), _) if *format == FORMAT => self.sessions.push(Session { header: value, calls: Vec::new() }),
            (Some(format), _) => return Err(format!("its format is {format}, and this Reeve reads {FORMAT}")),
            (None, None) => return Err(format!("a recording begins with {}", json!({"recording": FORMAT}))),
            (None, Some(session)) => {
                let raw = RawCall::deserialize(value).map_err(|error| error.to_string())?;
                let inputs = raw.inputs.iter().filter(|input| *input != SECRET).map(parse_input);
                session.calls.push(Call { line, inputs: inputs.collect::<Result<_, _>>()?, raw });
            }
        }
        Ok(())
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let mut text = String::new();
        for Session { header, calls } in &self.sessions {
            text += &format!("{header}\n");
            text.extend(calls.iter().map(|call| format!("{}\n", json!(call.raw))));
        }
        Ok(reeve_platform::replace_file(&dunce::canonicalize(path)?, &text)?)
    }
}

/// With the short forms that a recording written by hand may use.
fn parse_input(raw: &Value) -> Result<Input, String> {
    let in_full = raw["prompt"].as_str().map(|text| json!({"prompt": [{"text": text}]}));
    let mut input = Input::deserialize(in_full.as_ref().unwrap_or(raw)).map_err(|error| error.to_string())?;
    if let Input::Start(setup) | Input::ListModels(setup) = &mut input {
        if setup.settings.is_empty() {
            setup.settings = "{}".into();
        }
        for (name, value) in &mut setup.variables {
            let (given_name, given_value) = name.split_once('=').unwrap_or((name, OMITTED_VALUE));
            (*name, *value) = (given_name.into(), given_value.into());
        }
    }
    Ok(input)
}
