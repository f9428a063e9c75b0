use super::*;

pub fn login() -> Setup {
    Setup { settings: json!({"route": "prompt"}).to_string(), ..setup() }
}

fn prompted() -> Rig {
    let mut rig = Rig::started(login());
    rig.prompt("go");
    rig
}

fn slot(outputs: &[Output], name: &str) -> Option<String> {
    let Some(Output::Launch(slots)) = outputs.first() else { panic!("no launch: {outputs:?}") };
    slots.iter().find(|slot| slot.name == name).map(|slot| slot.value.clone())
}

fn result() -> Value {
    json!({"type": "result", "sessionId": "s", "response": "done", "usage": {"inputTokens": 1}})
}

#[test]
fn the_next_prompt_resumes_the_session_and_is_never_a_command() {
    let mut rig = prompted();
    assert_eq!(slot(&rig.outputs, "session"), None);
    rig.line(result());
    assert_eq!(rig.input(Input::Exited(Some(0))), [completed("done")]);
    let launch = rig.prompt(" /logout");
    assert_eq!(["session", "prompt"].map(|name| slot(launch, name).unwrap()), ["s", "Task:\n /logout"]);
}

#[test]
fn success_takes_both_the_result_and_status_zero() {
    assert_eq!(prompted().input(Input::Exited(Some(0))), []);
    let mut rig = prompted();
    rig.line(result());
    assert_eq!(rig.input(Input::Exited(Some(1))), []);

    let mut rig = prompted();
    rig.line(event("turn.completed", json!({"resultType": "error_max_budget", "usage": {}})));
    assert_eq!(rig.line(result()), [], "the turn has given its usage");
    rig.input(Input::Exited(Some(0)));
    rig.assert_failed(FailureKind::TokenLimit, "error_max_budget");
}

#[test]
fn stderr_can_name_a_missing_login_but_a_stack_frame_cannot() {
    let exit = |stderr: &str| {
        let mut rig = prompted();
        rig.input(Input::Stderr(stderr.into()));
        rig.input(Input::Exited(Some(1)));
        rig
    };
    exit("Error: Select a model before continuing").assert_failed(FailureKind::LoginNeeded, "Select a model");
    assert_eq!(exit("TypeError\n    at run (zcode.cjs:401:7)").outputs, []);
}

#[test]
fn what_the_route_cannot_do_is_refused() {
    Rig::started(Setup { model: Some("a/b".into()), ..login() })
        .assert_failed(FailureKind::BadOption, "takes no model");
    let mut rig = Rig::started(login());
    rig.prompt(&"x".repeat(1 << 20));
    rig.assert_failed(FailureKind::BadOption, "too long");
}
