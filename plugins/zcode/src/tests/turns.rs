use reeve_sdk::{Action, PlanProposal};

use super::*;

const PERMISSION: &str = "interaction/requestPermission";
const USER_INPUT: &str = "interaction/requestUserInput";

fn call(kind: &str, name: &str, input: Value) -> Value {
    json!({"kind": kind, "requestId": "p", "toolCallId": "c", "toolName": name, "input": input})
}

fn write(path: &str) -> Value {
    call("tool_call", "Write", json!({"file_path": path, "content": "x"}))
}

fn task(id: &str, status: &str) -> Value {
    json!({"taskId": id, "status": status})
}

impl Rig {
    #[track_caller]
    fn asked(&self) -> Vec<Action> {
        let [Output::Request(Request { subject: Subject::Permission(asked), .. })] = &self.outputs[..] else {
            panic!("no request: {:?}", self.outputs)
        };
        asked.actions.clone()
    }

    #[track_caller]
    fn tool(&mut self, update: Value) -> ToolCall {
        let Some(Output::Event(Event::Tool(call))) = self.event("tool.updated", update).last() else {
            panic!("no call")
        };
        call.clone()
    }

    fn answer(&mut self, request: u32, reply: Reply) -> &Value {
        self.input(Input::Answer(Answer { request, reply }));
        &self.last_sent()["result"]
    }
}

#[test]
fn a_repeated_request_is_asked_once_but_its_answer_passes_to_no_other() {
    let mut rig = Rig::in_turn();
    rig.request("1", PERMISSION, write("/work/a"));
    assert_eq!(rig.asked(), [Action::Write("/work/a".into())]);
    assert_eq!(rig.request("2", PERMISSION, write("/work/a")), []);
    rig.answer(1, Reply::Allow);
    assert_eq!(rig.request("3", PERMISSION, write("/work/a")), []);
    let allowed = |id| json!({"id": id, "result": {"decision": "allow"}});
    assert!(rig.sent.ends_with(&[allowed("2"), allowed("3")]));

    rig.request("4", PERMISSION, write("/etc/passwd"));
    assert_eq!(rig.asked(), [Action::Write("/etc/passwd".into())]);
    assert_eq!(rig.event("permission.resolved", json!({"requestId": "p"})), [Output::Withdraw(2)]);
}

#[test]
fn only_an_allow_approves_a_plan_or_a_permission() {
    let mut rig = Rig::in_turn();
    rig.request("1", USER_INPUT, json!({"schema": {"interaction": "plan_approval"}, "input": {"plan": "Do it."}}));
    assert_eq!(rig.asked(), [Action::Plan(PlanProposal { text: "Do it.".into(), progress: false })]);
    assert_eq!(rig.answer(1, Reply::Deny("approve".into())), &json!({"action": "decline", "reason": "approve"}));

    rig.request("2", PERMISSION, call("", "Bash", json!({})));
    assert_eq!(rig.asked(), [Action::Unknown("Bash".into())]);
    assert_eq!(rig.answer(2, Reply::Answers(vec!["yes".into()]))["decision"], "deny");
}

#[test]
fn answers_go_under_the_text_of_their_questions() {
    let mut rig = Rig::in_turn();
    rig.request("1", USER_INPUT, json!({"questions": [{"question": "哪个😀?"}, {"question": "Why?"}]}));
    let result = rig.answer(1, Reply::Answers(vec!["甲".into(), "so".into()]));
    assert_eq!(result["content"]["answers"], json!({"哪个😀?": "甲", "Why?": "so"}));
}

#[test]
fn after_a_change_of_directory_a_relative_path_is_not_trusted() {
    let mut rig = Rig::in_turn();
    rig.request("1", PERMISSION, write("a"));
    assert_eq!(rig.asked().len(), 1);
    rig.tool(call("started", "Bash", json!({"command": "(cd /etc)"})));
    rig.request("2", PERMISSION, write("b"));
    assert_eq!(rig.asked(), [Action::Write("b".into()), Action::Unknown("Write b".into())]);

    let mut actions = |name, input| rig.tool(call("started", name, input)).actions;
    assert_eq!(
        actions("Read", json!({"file_path": "c"})),
        [Action::Read("c".into()), Action::Unknown("Read c".into())]
    );
    assert_eq!(actions("Read", json!({"file_path": "/c"})), [Action::Read("/c".into())]);
    std::assert_matches!(actions("Bash", json!({"command": "npm test"}))[..], [Action::Command(_)]);
}

#[test]
fn a_call_keeps_its_input_and_its_real_outcome() {
    let mut rig = Rig::in_turn();
    let result =
        |content| json!({"kind": "result", "toolCallId": "c", "result": {"success": true, "content": content}});
    rig.event("model.streaming", call("tool_call", "Bash", json!({"command": "make"})));
    let ran = rig.tool(result("Exit code 2\nno"));
    assert_eq!((ran.title.as_str(), ran.status, ran.actions.len()), ("Bash make", Progress::Failed, 1));

    rig.event("model.streaming", call("tool_call", "Read", json!({"file_path": "a"})));
    let read = rig.tool(result("Exit code 2 is this file's text"));
    assert_eq!((read.status, read.output), (Progress::Completed, None));

    rig.event("model.streaming", write("forbidden"));
    let void = rig.tool(json!({"kind": "error", "toolCallId": "c", "error": {"message": "read it first"}}));
    assert_eq!((void.actions, void.output), (Vec::new(), Some("read it first".into())));
}

#[test]
fn the_work_is_over_after_the_turn_that_a_background_task_starts() {
    let mut rig = Rig::in_turn();
    rig.event("session.updated", task("b", "running"));
    rig.event("turn.completed", success("interim"));
    assert!(!rig.has_ended());
    rig.event("session.updated", task("b", "completed"));
    assert!(!rig.has_ended());
    rig.event("turn.started", json!({"inputSource": "background_task"}));
    assert_eq!(rig.input(Input::Timer(1)), []);
    assert_eq!(rig.event("turn.completed", success("final")).last(), Some(&completed("final")));
}

#[test]
fn a_background_task_that_starts_no_turn_is_waited_for_only_briefly() {
    let mut rig = Rig::in_turn();
    rig.event("session.updated", task("b", "running"));
    rig.event("session.updated", task("b", "completed"));
    let Some(&Output::SetTimer(timer)) = rig.event("turn.completed", success("done")).last() else {
        panic!("no timer")
    };
    let [Output::Event(Event::Notice(_)), end] = rig.input(Input::Timer(timer.id)) else { panic!("no notice") };
    assert_eq!(*end, completed("done"));
}

#[test]
fn a_follow_up_that_is_refused_fails_the_work_however_late_the_reason_comes() {
    let mut rig = Rig::in_turn();
    rig.event("session.updated", task("b", "running"));
    rig.event("turn.completed", success("interim"));
    rig.event("session.updated", task("b", "lost"));
    rig.state("prompt_failed");
    assert_eq!(rig.input(Input::Timer(1)), []);
    rig.result("session/read", json!({"projection": {"lastError": {"message": "no room"}}}));
    rig.assert_failed(FailureKind::Agent, "background work failed: no room");
}

#[test]
fn a_failure_is_named_by_whole_words() {
    for (message, kind) in [
        ("bad design in module", FailureKind::Agent),
        ("a sign inside", FailureKind::Agent),
        ("bad design in module; sign in.", FailureKind::LoginNeeded),
        ("API额度0", FailureKind::Quota),
    ] {
        assert_eq!(crate::errors::from_text(message.into()).kind, kind, "{message}");
    }
}

#[test]
fn other_turns_and_sessions_do_not_end_ours() {
    let mut rig = Rig::in_turn();
    rig.event("turn.completed", json!({"resultType": "success", "inputId": "another"}));
    assert!(!rig.has_ended());
    let child = json!({"sessionId": "child", "type": "turn.completed", "payload": success("no")});
    assert_eq!(rig.line(json!({"method": "session/event", "params": child})), []);
}

#[test]
fn a_prompt_waits_for_a_busy_session_and_is_sent_again() {
    let mut rig = Rig::in_turn();
    rig.event("turn.completed", success("one"));
    rig.prompt("two");
    assert_eq!(rig.last_sent()["params"]["content"], "go");
    rig.state("prompt_completed");
    let &[Output::SetTimer(timer)] = rig.error("session/send", -32010, "busy") else { panic!("no timer") };
    let refused = rig.last_sent().clone();
    rig.input(Input::Timer(timer.id));
    assert!(rig.last_sent()["params"]["content"] == "two" && rig.last_sent()["id"] != refused["id"]);
}

#[test]
fn each_way_of_failing_keeps_the_runtimes_words() {
    let mut rig = Rig::in_turn();
    rig.state("prompt_failed");
    rig.result("session/read", json!({"projection": {"lastError": {"message": "余额不足"}}}));
    rig.assert_failed(FailureKind::Quota, "余额不足");

    for (result, kind) in [("error_max_turns", FailureKind::TokenLimit), ("something_new", FailureKind::Agent)] {
        let mut rig = Rig::in_turn();
        rig.event("turn.completed", json!({"resultType": result}));
        rig.assert_failed(kind, result);
    }
}

#[test]
fn cancelling_tries_both_stops_and_refuses_every_request() {
    let mut rig = Rig::in_turn();
    rig.request("1", PERMISSION, write("a"));
    let before = rig.sent.len();
    rig.input(Input::Cancel);
    assert_eq!(rig.request("2", PERMISSION, write("b")), []);
    let what = |sent: &Value| sent.get("method").unwrap_or(&sent["result"]["decision"]).clone();
    assert_eq!(rig.sent[before..].iter().map(what).collect::<Vec<_>>(), ["session/stop", "v4/command", "deny", "deny"]);
    assert_eq!(rig.event("turn.completed", success("late")).last(), Some(&Output::TurnEnded(TurnEnd::Cancelled)));
}
