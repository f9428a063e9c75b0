//! Whole sessions with an agent that says anything, in the protocol's words or near them. `PROPTEST_CASES` lengthens
//! the run.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::sample::{Index, select};
use reeve_sdk::adapter::*;
use reeve_sdk::testing::{frame, prompt, setup};

use crate::*;

const KEYS: &str = "
    sessionId toolCallId title name kind status locations path rawInput command cwd content text type oldText newText
    todos plan url entries configOptions options id category value currentValue modes availableModes currentModeId
    models usage inputTokens cost amount currency messageId _meta agentCapabilities loadSession sessionCapabilities resume";
const WORDS: &str = "
    s t1 t2 /a ../é /memories/m edit execute read move delete fetch think switch_mode other diff completed failed
    in_progress mode model ask USD end_turn cancelled refusal";
const UPDATES: &str = "tool_call tool_call_update agent_message_chunk agent_thought_chunk plan usage_update other";

fn word(words: &'static str) -> impl Strategy<Value = &'static str> + Clone {
    select(words.split_whitespace().collect::<Vec<_>>())
}

fn object() -> impl Strategy<Value = Value> {
    let fields = |value| prop::collection::btree_map(word(KEYS), value, 0..6).prop_map(|fields| json!(fields));
    let leaf = prop_oneof![
        6 => word(WORDS).prop_map(Value::from),
        1 => select(vec![Value::Null, json!(true), json!(-1), json!(0.5), json!(u64::MAX), json!("a\n\0")]),
    ];
    fields(
        leaf.prop_recursive(3, 16, 4, move |inner| {
            prop_oneof![prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from), fields(inner)]
        })
        .boxed(),
    )
}

fn with(mut object: Value, key: &str, value: impl Into<Value>) -> Value {
    object[key] = value.into();
    object
}

#[derive(Clone, Debug)]
enum Step {
    /// To one of the adapter's open calls.
    Respond(Index, Value),
    Fail(Index, i64),
    Update(Value),
    /// A tool call, and the kinds of the options.
    Ask(Value, Vec<&'static str>),
    Withdraw(Index),
    Answer(Index, bool),
    Prompt,
    Cancel,
    Timer,
}

fn step() -> impl Strategy<Value = Step> {
    let call = || {
        let parts = (object(), word("t1 t2"), word("edit execute read move other"), any::<bool>());
        parts.prop_map(|(call, id, kind, typed)| {
            with(if typed { with(call, "kind", kind) } else { call }, "toolCallId", id)
        })
    };
    let result = (object(), word("end_turn cancelled refusal max_tokens other"))
        .prop_map(|(result, reason)| with(with(result, "sessionId", "s"), "stopReason", reason));
    let kinds = prop::collection::vec(word("allow_once allow_always reject_once reject_always"), 0..4);
    prop_oneof![
        5 => (any::<Index>(), result).prop_map(|(index, result)| Step::Respond(index, result)),
        1 => (any::<Index>(), select(vec![-32000, -32603])).prop_map(|(index, code)| Step::Fail(index, code)),
        8 => (call(), word(UPDATES)).prop_map(|(update, kind)| Step::Update(with(update, "sessionUpdate", kind))),
        5 => (call(), kinds).prop_map(|(call, kinds)| Step::Ask(call, kinds)),
        1 => any::<Index>().prop_map(Step::Withdraw),
        5 => any::<(Index, bool)>().prop_map(|(index, allow)| Step::Answer(index, allow)),
        6 => Just(Step::Prompt),
        1 => Just(Step::Cancel),
        1 => Just(Step::Timer),
    ]
}

/// Plays the host by its contract, and holds the adapter to its own.
#[derive(Default)]
struct Host {
    adapter: Acp,
    /// The adapter's calls that have no response yet.
    calls: Vec<Value>,
    /// The same for the agent's requests, of which there have been `asked`.
    unanswered: BTreeSet<u64>,
    asked: u64,
    /// What the host has yet to answer, and whether it is a permission.
    requests: BTreeMap<u32, bool>,
    is_ready: bool,
    in_turn: bool,
    has_failed: bool,
}

fn pick<T: Clone>(index: Index, items: impl IntoIterator<Item = T>) -> Option<T> {
    let items: Vec<_> = items.into_iter().collect();
    (!items.is_empty()).then(|| index.get(&items).clone())
}

impl Host {
    fn input(&mut self, step: &Step) -> Option<Input> {
        let message = |body: Value| frame(with(body, "jsonrpc", "2.0"));
        let mut respond = |index: &Index, key, body| {
            let call = self.calls.remove(pick(*index, 0..self.calls.len())?);
            Some(message(with(json!({"id": call}), key, body)))
        };
        Some(match step {
            Step::Respond(index, result) => respond(index, "result", result.clone())?,
            Step::Fail(index, code) => respond(index, "error", json!({"code": code, "message": "no"}))?,
            Step::Update(update) => {
                message(json!({"method": "session/update", "params": {"sessionId": "s", "update": update}}))
            }
            Step::Ask(call, kinds) => {
                self.asked += 1;
                self.unanswered.insert(self.asked);
                let options: Value = kinds.iter().map(|kind| json!({"optionId": kind, "kind": kind})).collect();
                let params = json!({"sessionId": "theirs", "toolCall": call, "options": options});
                message(json!({"id": self.asked, "method": "session/request_permission", "params": params}))
            }
            Step::Withdraw(index) => {
                message(json!({"method": "$/cancel_request", "params": {"requestId": pick(*index, &self.unanswered)?}}))
            }
            Step::Answer(index, allow) => {
                let request = *pick(*index, self.requests.keys())?;
                let reply = match (allow, self.requests.remove(&request)?) {
                    (true, true) => Reply::Allow,
                    (true, false) => Reply::Answers(vec!["allow_once".into()]),
                    (false, _) => Reply::Deny("no".into()),
                };
                Input::Answer(Answer { request, reply })
            }
            Step::Prompt if self.is_ready && !self.in_turn => {
                self.in_turn = true;
                prompt("go")
            }
            Step::Cancel if self.in_turn => Input::Cancel,
            Step::Timer => Input::Timer(0),
            Step::Prompt | Step::Cancel => return None,
        })
    }

    fn feed(&mut self, input: Input, step: &Step) {
        for output in self.adapter.handle_all(vec![input]) {
            match output {
                Output::Send(frame) => self.on_frame(frame, step),
                Output::Request(Request { id, subject, .. }) => {
                    assert!(self.requests.insert(id, matches!(subject, Subject::Permission(_))).is_none());
                }
                Output::Withdraw(id) => assert!(self.requests.remove(&id).is_some()),
                Output::Ready(_) => assert!(!std::mem::replace(&mut self.is_ready, true)),
                Output::TurnEnded(end) => {
                    let is_normal = matches!(step, Step::Respond(_, result) if result["stopReason"] == "end_turn");
                    assert!(std::mem::take(&mut self.in_turn) && (is_normal || end == TurnEnd::Cancelled));
                    assert!(self.unanswered.is_empty());
                }
                Output::Failed(_) => self.has_failed = true,
                _ => {}
            }
        }
        // No request of the agent's is left with nobody to answer it.
        assert!(self.has_failed || self.unanswered.len() == self.requests.len());
    }

    fn on_frame(&mut self, Frame { data, channel, .. }: Frame, step: &Step) {
        let message: Value = serde_json::from_slice(&data).unwrap();
        assert!(!data.contains(&b'\n') && message["jsonrpc"] == "2.0");
        if message["method"].is_string() {
            assert_eq!(channel.as_deref(), message["params"]["sessionId"].as_str());
            return self.calls.extend(message.get("id").cloned());
        }
        assert_eq!(channel.as_deref(), Some("theirs"));
        assert!(self.unanswered.remove(&message["id"].as_u64().unwrap()), "answered twice");
        match message["result"]["outcome"]["optionId"].as_str() {
            Some("allow_once") => assert!(matches!(step, Step::Answer(_, true)), "allowed unasked"),
            other => std::assert_matches!(other, None | Some("reject_once")),
        }
    }
}

fn settings() -> impl Strategy<Value = Value> {
    select(vec![
        json!({}),
        json!({"virtual_root": true, "own_paths": ["/memories"], "kinds": {"ask": "plan"}}),
        json!({"title_is_command": true, "directory_between": ["/", "é"], "refusal_ends_turn": true}),
        json!({"failure_marker": {"pointer": "/kind", "value": "move"}}),
    ])
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_request_is_answered_once_and_nothing_is_allowed_or_completed_unbidden(
        settings in settings(),
        resume in prop::option::of(Just("s".to_owned())),
        mode in prop::option::weighted(0.1, Just("ask".to_owned())),
        steps in prop::collection::vec(step(), 0..60),
    ) {
        let mut host = Host::default();
        host.feed(Input::Start(Setup { settings: settings.to_string(), resume, mode, ..setup() }), &Step::Timer);
        for step in &steps {
            if let Some(input) = host.input(step).filter(|_| !host.has_failed) {
                host.feed(input, step);
            }
        }
    }

    #[test]
    fn cleaning_a_frame_changes_only_the_halves_of_characters(
        before in "|\u{feff}| |\x1b\\[0m|\x1b\\]0;title\x07|Loading\\.\\.\\.",
        units in prop::collection::vec(select(vec![0x22, 0x5c, 0x7b, 0x75, 0xe9, 0xd83d, 0xde00_u16]), 0..8),
    ) {
        let escaped: String = units.iter().map(|unit| format!("\\u{unit:04x}")).collect();
        let line = format!(r#"{before}{{"text":"{escaped}","path":"C:\\ud83d"}}"#);
        let cleaned: Value = serde_json::from_str(&clean(line.as_bytes())).unwrap();
        prop_assert_eq!(cleaned, json!({"text": String::from_utf16_lossy(&units), "path": r"C:\ud83d"}));
    }
}
