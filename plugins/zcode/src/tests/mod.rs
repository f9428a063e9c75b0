//! The adapter, with the test as both its host and its runtime.

mod one_shot;
mod opening;
mod properties;
mod turns;

use reeve_sdk::adapter::*;
use serde_json::{Value, json};

use crate::Zcode;

const KEY: &str = "the-plan's-key";
const PLAN: &str = "account:zai-individual-coding-plan";

#[derive(Default)]
struct Rig {
    adapter: Zcode,
    sent: Vec<Value>,
    /// Of the last input, apart from frames.
    outputs: Vec<Output>,
    secrets_sent: Vec<Value>,
}

fn setup() -> Setup {
    Setup {
        directory: "/work/tree".into(),
        project: "/work".into(),
        now: 1_760_000_000_000,
        ..reeve_sdk::testing::setup()
    }
}

fn snapshot(current: Value) -> Value {
    let levels = json!({"levels": [{"value": "low"}, {"value": "max"}], "defaultLevel": "max"});
    let available = json!([
        {"ref": {"providerId": "local", "modelId": "org/m1"}, "label": "One"},
        {"ref": {"providerId": PLAN, "modelId": "GLM"}, "reasoning": levels},
        {"ref": {"providerId": "local", "modelId": "off"}, "disabledReason": "no"},
    ]);
    let settings = json!({"model": {"current": current, "available": available}, "mode": {"current": "build"}});
    json!({"session": {"sessionId": "s"}, "settings": settings, "runtime": {"eventSeq": 7}})
}

fn local() -> Value {
    json!({"providerId": "local", "modelId": "org/m1"})
}

fn event(kind: &str, payload: Value) -> Value {
    json!({"sessionId": "s", "type": kind, "payload": payload})
}

fn success(response: &str) -> Value {
    json!({"resultType": "success", "response": response})
}

fn completed(reply: &str) -> Output {
    Output::TurnEnded(TurnEnd::Completed(Some(reply.into())))
}

impl Rig {
    fn started(setup: Setup) -> Self {
        let mut rig = Self::default();
        rig.input(Input::Start(setup));
        rig
    }

    fn in_turn() -> Self {
        Self::started(setup()).opened()
    }

    fn opened(mut self) -> Self {
        self.result("session/create", snapshot(local()));
        self.result("session/setMode", snapshot(local()));
        self.result("session/subscribe", json!({}));
        self.prompt("go");
        self.result("session/send", json!({"accepted": true}));
        self
    }

    fn input(&mut self, input: Input) -> &[Output] {
        self.outputs.clear();
        for output in self.adapter.handle_all(vec![input]) {
            match output {
                Output::Send(frame) => {
                    let message: Value = serde_json::from_slice(&frame.data).unwrap();
                    assert!(frame.data.is_ascii() && message.get("jsonrpc").is_none(), "{message}");
                    if frame.secret { &mut self.secrets_sent } else { &mut self.sent }.push(message);
                }
                other => self.outputs.push(other),
            }
        }
        &self.outputs
    }

    fn prompt(&mut self, text: &str) -> &[Output] {
        self.input(Input::Prompt(vec![Content::Text(text.into())]))
    }

    fn line(&mut self, line: impl ToString) -> &[Output] {
        self.input(Input::Frame(Frame { data: line.to_string().into(), channel: None, secret: false }))
    }

    fn last_sent(&self) -> &Value {
        self.sent.last().unwrap()
    }

    #[track_caller]
    fn respond(&mut self, method: &str, key: &str, body: Value) -> &[Output] {
        assert_eq!(self.last_sent()["method"], method);
        self.line(json!({"id": self.last_sent()["id"], key: body}))
    }

    #[track_caller]
    fn result(&mut self, method: &str, result: Value) -> &[Output] {
        self.respond(method, "result", result)
    }

    #[track_caller]
    fn error(&mut self, method: &str, code: i64, message: &str) -> &[Output] {
        self.respond(method, "error", json!({"code": code, "message": message}))
    }

    fn request(&mut self, id: &str, method: &str, params: Value) -> &[Output] {
        self.line(json!({"id": id, "method": method, "params": params}))
    }

    fn event(&mut self, kind: &str, payload: Value) -> &[Output] {
        self.line(json!({"method": "session/event", "params": event(kind, payload)}))
    }

    fn state(&mut self, reason: &str) -> &[Output] {
        self.line(json!({"method": "state.updated", "params": {"sessionId": "s", "reason": reason}}))
    }

    fn has_ended(&self) -> bool {
        self.outputs.iter().any(|output| matches!(output, Output::TurnEnded(_) | Output::Failed(_)))
    }

    #[track_caller]
    fn assert_failed(&self, kind: FailureKind, part: &str) {
        let Some(Output::Failed(failure)) = self.outputs.last() else { panic!("no failure: {:?}", self.outputs) };
        assert!(failure.kind == kind && failure.message.contains(part), "{failure:?}");
    }
}
