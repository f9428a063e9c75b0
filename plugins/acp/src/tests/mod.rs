mod properties;

use proptest::prelude::*;
use reeve_sdk::adapter::*;
use reeve_sdk::{Action, CommandLine};

use super::*;

/// The adapter, with the test as both its host and its agent.
#[derive(Default)]
struct Rig {
    adapter: Acp,
    sent: Vec<Value>,
    outputs: Vec<Output>,
}

fn setup() -> Setup {
    Setup {
        directory: "/work".into(),
        project: "/work".into(),
        settings:
            json!({"failure_marker": {"pointer": "/_meta/state", "value": "broken"}, "preferred_refusal": "decline"})
                .to_string(),
        ..reeve_sdk::testing::setup()
    }
}

impl Rig {
    fn initialized(setup: Setup, capabilities: Value) -> Self {
        let mut rig = Self::default();
        rig.input(Input::Start(setup));
        rig.result("initialize", json!({"protocolVersion": 1, "agentCapabilities": capabilities}));
        rig
    }

    fn in_turn() -> Self {
        Self::in_turn_with(setup())
    }

    fn with_settings(settings: Value) -> Self {
        Self::in_turn_with(Setup { settings: settings.to_string(), ..setup() })
    }

    fn in_turn_with(setup: Setup) -> Self {
        let mut rig = Self::initialized(setup, json!({}));
        rig.result("session/new", json!({"sessionId": "s"}));
        rig.input(Input::Prompt(vec![Content::Text("go".into())]));
        rig
    }

    /// `outputs` holds only what the last input gave, apart from frames.
    fn input(&mut self, input: Input) -> &[Output] {
        self.outputs.clear();
        for output in self.adapter.handle_all(vec![input]) {
            match output {
                Output::Send(frame) => self.sent.push(serde_json::from_slice(&frame.data).unwrap_or_default()),
                other => self.outputs.push(other),
            }
        }
        &self.outputs
    }

    fn line(&mut self, line: impl Into<Vec<u8>>) -> &[Output] {
        self.input(Input::Frame(Frame { data: line.into(), channel: None, secret: false }))
    }

    fn respond(&mut self, method: &str, key: &str, body: Value) -> &[Output] {
        let request = self.sent.iter().rfind(|sent| sent["method"].is_string() && !sent["id"].is_null()).unwrap();
        assert_eq!(request["method"], method);
        self.line(json!({"jsonrpc": "2.0", "id": request["id"], key: body}).to_string())
    }

    fn result(&mut self, method: &str, result: Value) -> &[Output] {
        self.respond(method, "result", result)
    }

    fn update(&mut self, update: Value) -> &[Output] {
        self.line(
            json!({"jsonrpc": "2.0", "method": "session/update", "params": {"sessionId": "s", "update": update}})
                .to_string(),
        )
    }

    fn say(&mut self, text: &str) -> &[Output] {
        self.update(json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}))
    }

    /// Options are `id:kind`.
    fn ask(&mut self, id: Value, call: Value, options: &[&str]) -> Request {
        let option =
            |option: &&str| option.split_once(':').map(|(id, kind)| json!({"optionId": id, "name": id, "kind": kind}));
        let params = json!({"sessionId": "a subagent's", "toolCall": call, "options": options.iter().map(option).collect::<Vec<_>>()});
        match self.line(
            json!({"jsonrpc": "2.0", "id": id, "method": "session/request_permission", "params": params}).to_string(),
        ) {
            [Output::Request(request)] => request.clone(),
            other => panic!("{other:?}"),
        }
    }

    fn answer(&mut self, request: &Request, reply: Reply) -> Value {
        self.input(Input::Answer(Answer { request: request.id, reply }));
        self.sent.last().unwrap()["result"]["outcome"].clone()
    }

    fn failure(&self) -> FailureKind {
        match self.outputs.last() {
            Some(Output::Failed(failure)) => failure.kind,
            other => panic!("{other:?}"),
        }
    }
}

const USUAL: &[&str] = &["always:allow_always", "yes:allow_once", "no:reject_once"];

fn actions(request: Request) -> Vec<Action> {
    match request.subject {
        Subject::Permission(permission) => permission.actions,
        other => panic!("{other:?}"),
    }
}

fn command(line: &str) -> Action {
    Action::Command(CommandLine { line: line.into(), directory: None })
}

#[test]
fn ids_are_echoed_unchanged_and_kept_apart_from_ours() {
    let mut rig = Rig::in_turn();
    for id in ["3", "\"3\"", "0", "123456789012345678901234567890"] {
        let frame = format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"new/thing"}}"#).into();
        let outputs = rig.adapter.handle_all(vec![Input::Frame(Frame { data: frame, channel: None, secret: false })]);
        let [Output::Send(reply)] = &outputs[..] else { panic!("{outputs:?}") };
        assert!(
            String::from_utf8_lossy(&reply.data)
                .starts_with(&format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{{"code":-32601"#))
        );
    }
    assert_eq!(
        rig.result("session/prompt", json!({"stopReason": "end_turn"})),
        [Output::TurnEnded(TurnEnd::Completed(None))]
    );
}

#[test]
fn a_request_is_read_together_with_its_tool_call_and_otherwise_unknown() {
    let mut rig = Rig::in_turn();
    rig.update(json!({"sessionUpdate": "tool_call", "toolCallId": "c", "kind": "execute", "rawInput": {"command": "git push"}}));
    for (call, expected) in [
        (json!({"toolCallId": "c"}), vec![command("git push")]),
        (json!({"toolCallId": "c", "kind": "other", "rawInput": {}}), vec![command("git push")]),
        (json!({"toolCallId": "x", "rawInput": {"command": ["git", "a b"]}}), vec![command("git 'a b'")]),
        (json!({"toolCallId": "x", "title": "ls"}), vec![Action::Unknown("ls".into())]),
        (json!({"toolCallId": "c", "title": "Edit", "kind": "edit"}), vec![Action::Unknown("Edit".into())]),
        (
            json!({"kind": "edit", "locations": [{"path": "a"}], "content": [{"type": "diff", "path": "b"}], "rawInput": {"filePath": "c"}}),
            ["a", "b", "c"].map(|path| Action::Write(path.into())).into(),
        ),
    ] {
        assert_eq!(actions(rig.ask(json!(0), call, USUAL)), expected);
    }
}

#[test]
fn a_request_under_an_id_of_its_own_is_joined_to_the_call_that_it_is_like() {
    let mut rig = Rig::in_turn();
    let input = json!({"file_path": "a", "content": "new"});
    rig.update(json!({"sessionUpdate": "tool_call", "toolCallId": "c", "kind": "edit", "rawInput": input}));
    let request = rig.ask(json!(0), json!({"toolCallId": "x", "rawInput": input}), USUAL);
    let edits = vec![Edit { path: "a".into(), old_text: None, new_text: "new".into() }];
    let expected = Permission { tool_call: Some("c".into()), actions: vec![Action::Write("a".into())], edits };
    assert_eq!(request.subject, Subject::Permission(expected));

    rig.answer(&request, Reply::Deny("why".into()));
    let outputs = rig.update(json!({"sessionUpdate": "tool_call_update", "toolCallId": "c", "status": "completed"}));
    std::assert_matches!(outputs, [Output::Event(Event::Tool(ToolCall { status: Progress::Failed, .. }))]);
}

#[test]
fn virtual_paths_are_put_in_the_directory_unless_they_are_surely_the_agents_own() {
    let mut rig = Rig::with_settings(json!({"virtual_root": true, "own_paths": ["/memories"]}));
    let mut writing = |path| actions(rig.ask(json!(0), json!({"kind": "edit", "rawInput": {"path": path}}), USUAL));
    for (path, real) in [
        ("/a", "/work/a"),
        (r"secrets\key", "/work/secrets/key"),
        ("/memories.md", "/work/memories.md"),
        ("//memories/a", "/work/memories/a"),
        ("/memories/../a", "/work/memories/../a"),
    ] {
        assert_eq!(writing(path), [Action::Write(real.into())]);
    }
    std::assert_matches!(&writing("/memories/a")[..], [Action::Tool(tool)] if tool.name == "/memories");
}

#[test]
fn a_title_is_a_command_only_where_the_profile_says_so() {
    let content = [json!({"type": "content", "content": {"type": "text", "text": "[in src] (Lists it)"}})];
    let call = json!({"kind": "execute", "title": "ls", "content": content});
    assert_eq!(actions(Rig::in_turn().ask(json!(0), call.clone(), USUAL)), [Action::Unknown("ls".into())]);
    let mut rig = Rig::with_settings(json!({"title_is_command": true, "directory_between": ["[in ", "]"]}));
    let expected = Action::Command(CommandLine { line: "ls".into(), directory: Some("src".into()) });
    assert_eq!(actions(rig.ask(json!(0), call, USUAL)), [expected]);
}

#[test]
fn a_normal_end_leads_to_another_prompt_after_a_refused_plan_or_where_refusals_end_turns() {
    let plan = json!({"kind": "switch_mode", "rawInput": {"plan": "Guess."}});
    for (ends_turn, call, speaks, is_told) in [
        (true, json!({}), false, true),
        (true, json!({}), true, false),
        (false, json!({}), false, false),
        (false, plan, true, true),
    ] {
        let mut rig = Rig::with_settings(json!({"refusal_ends_turn": ends_turn}));
        let request = rig.ask(json!(0), call, USUAL);
        rig.answer(&request, Reply::Deny("think again".into()));
        if speaks {
            rig.say("Very well.");
        }
        assert_eq!(rig.result("session/prompt", json!({"stopReason": "end_turn"})).is_empty(), is_told);
        assert_eq!(rig.sent.last().unwrap().to_string().contains("think again"), is_told);
    }
}

#[test]
fn options_are_picked_by_kind_and_never_for_good() {
    let deny = || Reply::Deny("why".into());
    for (options, reply, expected) in [
        (USUAL, Reply::Allow, json!("yes")),
        (USUAL, deny(), json!("no")),
        (&["cancel:reject_once", "decline:reject_once"], deny(), json!("decline")),
        (&["yes:allow_once", "never:reject_always"], deny(), Value::Null),
        (&["always:allow_always"], Reply::Allow, Value::Null),
    ] {
        let mut rig = Rig::in_turn();
        let request = rig.ask(json!(0), json!({}), options);
        let outcome = rig.answer(&request, reply);
        assert_eq!((&outcome["optionId"], outcome["outcome"] == "cancelled"), (&expected, expected.is_null()));
    }
}

#[test]
fn a_choice_becomes_a_question_once_its_action_is_allowed() {
    let mut rig = Rig::in_turn();
    let request = rig.ask(json!(0), json!({"rawInput": {"command": "ls"}}), &["red:allow_once", "blue:allow_once"]);
    rig.answer(&request, Reply::Allow);
    let [Output::Request(question @ Request { subject: Subject::Questions(_), .. })] = &rig.outputs.clone()[..] else {
        panic!()
    };
    assert_eq!(rig.answer(question, Reply::Answers(vec!["Blue".into()]))["optionId"], "blue");
}

#[test]
fn cancelling_answers_every_open_request() {
    let mut rig = Rig::in_turn();
    rig.ask(json!("a"), json!({}), USUAL);
    rig.ask(json!("b"), json!({}), USUAL);
    assert_eq!(
        rig.line(r#"{"jsonrpc":"2.0","method":"$/cancel_request","params":{"requestId":"a"}}"#),
        [Output::Withdraw(1)]
    );
    rig.input(Input::Cancel);
    let cancelled = rig.sent.iter().filter(|sent| sent["result"]["outcome"]["outcome"] == "cancelled");
    assert_eq!(cancelled.map(|sent| &sent["id"]).collect::<Vec<_>>(), ["a", "b"]);
}

#[test]
fn a_worker_that_stops_at_a_refusal_is_told_why_a_bounded_number_of_times() {
    let mut rig = Rig::in_turn();
    for _ in 0..6 {
        let request = rig.ask(json!(0), json!({}), USUAL);
        rig.answer(&request, Reply::Deny("it is forbidden".into()));
        rig.result("session/prompt", json!({"stopReason": "cancelled"}));
    }
    assert_eq!(rig.failure(), FailureKind::Blocked);
    assert_eq!(
        rig.sent.iter().filter(|sent| sent["params"]["prompt"].to_string().contains("it is forbidden")).count(),
        5
    );
}

#[test]
fn only_a_normal_end_is_success() {
    for (key, body, kind) in [
        ("result", json!({"stopReason": "refusal"}), FailureKind::Refusal),
        ("result", json!({"stopReason": "max_tokens"}), FailureKind::TokenLimit),
        ("result", Value::Null, FailureKind::Protocol),
        ("error", json!({"code": -32000, "message": "Authentication required"}), FailureKind::LoginNeeded),
        (
            "error",
            json!({"code": -32603, "message": "Internal error", "data": {"details": "HTTP 429"}}),
            FailureKind::Quota,
        ),
        ("error", json!({"code": -32603, "message": "cannot parse line 401"}), FailureKind::Agent),
    ] {
        let mut rig = Rig::in_turn();
        rig.say("All done!");
        rig.respond("session/prompt", key, body);
        assert_eq!(rig.failure(), kind);
    }
}

#[test]
fn after_the_failure_marker_text_is_the_error() {
    let mut rig = Rig::in_turn();
    rig.update(json!({"sessionUpdate": "session_info_update", "_meta": {"state": "broken"}}));
    assert_eq!(rig.say("usage limit reached"), []);
    let outputs = rig.result("session/prompt", json!({"stopReason": "end_turn"}));
    assert_eq!(outputs, [Output::Failed(Failure::new(FailureKind::Quota, "usage limit reached"))]);
}

#[test]
fn no_prompt_goes_out_unless_the_mode_is_in_force() {
    let options = |current| {
        let values = json!([{"group": "g", "options": [{"value": "safe"}, {"value": "wild"}]}]);
        json!({"sessionId": "s", "configOptions": [{"id": "m", "category": "mode", "currentValue": current, "options": values}]})
    };
    for (wanted, kept, ready) in [("safe", "safe", true), ("safe", "wild", false), ("other", "", false)] {
        let mut rig = Rig::initialized(Setup { mode: Some(wanted.into()), ..setup() }, json!({}));
        if rig.result("session/new", options("wild")).is_empty() {
            rig.result("session/set_config_option", options(kept));
        }
        assert!(if ready {
            rig.outputs.contains(&Output::Ready(false))
        } else {
            rig.failure() == FailureKind::BadOption
        });
    }
}

#[test]
fn replayed_history_is_not_output() {
    let mut rig = Rig::initialized(Setup { resume: Some("s".into()), ..setup() }, json!({"loadSession": true}));
    assert_eq!(rig.say("old"), []);
    std::assert_matches!(rig.result("session/load", Value::Null), [Output::SetTimer(_)]);
    std::assert_matches!(rig.say("old, and late"), [Output::SetTimer(_)]);
    assert_eq!(rig.input(Input::Timer(0)).last(), Some(&Output::Ready(true)));
}

#[test]
fn text_is_recovered_from_behind_escapes_and_from_half_characters() {
    let frame = |text: &str| {
        let update =
            format!(r#"{{"sessionUpdate":"agent_message_chunk","content":{{"type":"text","text":"{text}"}}}}"#);
        format!(r#"{{"jsonrpc":"2.0","method":"session/update","params":{{"sessionId":"s","update":{update}}}}}"#)
    };
    for (line, expected) in [
        (format!("\x1b]0;{{title}}\x07{}", frame("a")), "a"),
        (format!("\u{feff}\x1b[2K\x1b]0;t\x1b\\{}", frame("a")), "a"),
        (format!("50%...{}", frame("a")), "a"),
        (frame(r"\ud83d\ude00 \ud83d \\ud83d"), "😀 \u{fffd} \\ud83d"),
    ] {
        assert_eq!(Rig::in_turn().line(line).last(), Some(&Output::Event(Event::Text(expected.into()))));
    }
}

proptest! {
    #[test]
    fn noise_neither_ends_nor_derails_a_turn(lines in prop::collection::vec(prop_oneof![
        prop::collection::vec(any::<u8>(), 0..20),
        r#"(\x1b|\]|\[|\\|\\ud8|é|\{|\}|"id":3|"result":1|"error":"x"|,|42){0,8}"#.prop_map(String::into_bytes),
    ], 0..30)) {
        let mut rig = Rig::in_turn();
        for line in lines {
            let outputs = rig.line(line);
            prop_assert!(outputs.iter().all(|output| matches!(output, Output::Event(Event::Notice(_)))), "{:?}", outputs);
        }
        let outputs = rig.result("session/prompt", json!({"stopReason": "end_turn"}));
        prop_assert_eq!(outputs, [Output::TurnEnded(TurnEnd::Completed(None))]);
    }
}
