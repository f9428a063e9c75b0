//! What a script or a workflow engine can conclude from how `reeve run` ends.

use std::io::{BufRead, BufReader};
use std::process::Child;

use crate::support::*;

fn ask_to_make(kinds: &[&str]) -> Value {
    let call = json!({"toolCallId": "c", "title": "make", "kind": "execute", "rawInput": {"command": "make"}});
    request_permission(call, kinds)
}

fn outcome(env: &TestEnvironment) -> Value {
    env.read_messages("worker").iter().find_map(|message| message.pointer("/result/outcome").cloned()).unwrap()
}

/// Starts the task `t` in the foreground, and returns once its worker has written to the pipe `../ready`.
fn run_until_ready(env: &TestEnvironment, arguments: &[&str]) -> Child {
    env.sh("mkfifo ../ready");
    let caller = env.command(&[&["run", "--id=t", "go"], arguments].concat()).spawn().unwrap();
    BufReader::new(std::fs::File::open(env.project.join("../ready")).unwrap()).lines().next().unwrap().unwrap();
    caller
}

fn signal(env: &TestEnvironment, name: &str, caller: Child) -> (i32, Value) {
    env.sh(&format!("kill -s {name} {}", caller.id()));
    (CommandOutput::from(caller).code, env.json(&["show", "t"]))
}

#[test]
fn only_end_turn_exits_with_zero() {
    let reasons = ["end_turn", "max_tokens", "max_turn_requests", "refusal", "cancelled", "unheard_of"];
    let reaction = |reason| json!({"when": reason, "steps": [{"say": "Done."}, {"respond": {"stopReason": reason}}]});
    let env = TestEnvironment::new(json!({"reactions": reasons.map(reaction)}));
    assert_eq!(reasons.map(|reason| env.reeve(&["run", reason]).code), [0, 1, 1, 1, 1, 1]);
}

#[test]
fn a_request_under_deny_fails_the_attempt_although_the_agent_ends_normally() {
    let mut script = build_script(json!([ask_to_make(&["allow_once", "reject_once"])]));
    script["results"] = json!({"session/prompt": {"stopReason": "end_turn"}});
    let env = TestEnvironment::new(script);
    assert_eq!(env.reeve(&["run", "--id=t", "--approval=deny", "go"]).code, 1);
    assert_failed(&env.json(&["show", "t"]), "policy_denied", "under approval `deny`");
    assert_eq!(outcome(&env)["optionId"], "reject_once");
}

#[test]
fn allow_picks_only_an_option_for_once_and_fails_without_one() {
    let env = TestEnvironment::new(build_script(json!([ask_to_make(&["allow_always", "allow_once", "reject_once"])])));
    assert_completed(&env.run(&["--approval=allow", "go"]));
    assert_eq!(outcome(&env)["optionId"], "allow_once");

    let env = TestEnvironment::new(build_script(json!([ask_to_make(&["allow_always", "reject_once"])])));
    assert_eq!(env.reeve(&["run", "--id=t", "--approval=allow", "go"]).code, 1);
    assert_failed(&env.json(&["show", "t"]), "protocol_error", "no way to allow \"make\" just once");
    assert_eq!(outcome(&env), json!({"outcome": "cancelled"}));
}

#[test]
fn a_signal_cancels_and_waits_for_the_agent_to_wind_down() {
    let env = TestEnvironment::new(json!({"reactions": [
        {"steps": [{"shell": "echo > ../ready"}, {"await": "session/cancel"}]},
        {"method": "session/close", "steps": [{"shell": "touch tidied"}]},
    ], "results": {"initialize": {"protocolVersion": 1, "agentCapabilities": {"sessionCapabilities": {"close": {}}}}}}));
    let (code, task) = signal(&env, "TERM", run_until_ready(&env, &[]));
    assert_eq!(
        (code, &task["status"], collect_field(&task["changes"], "path")),
        (143, &json!("cancelled"), vec!["tidied"])
    );
}

#[test]
fn a_signal_during_start_up_skips_the_fallbacks() {
    let stuck = json!([{"shell": "echo > ../ready; sleep 600"}]);
    let env = TestEnvironment::new(json!({"reactions": [{"method": "initialize", "steps": stuck}]}));
    env.add_agent("second", json!({}));
    let (code, task) = signal(&env, "INT", run_until_ready(&env, &["--fallback=second"]));
    assert_eq!((code, &task["status"], &task["attempt"]), (130, &json!("cancelled"), &json!(1)));
    assert_eq!(env.read_messages("second"), [Value::Null; 0]);
}

#[test]
fn a_crash_keeps_the_agents_exit_code_and_the_end_of_its_stderr() {
    for method in ["initialize", "session/prompt"] {
        let steps = json!([{"shell": "seq 100000 >&2; echo out of memory >&2"}, {"exit": 42}]);
        let output =
            TestEnvironment::new(json!({"reactions": [{"method": method, "steps": steps}]})).reeve(&["run", "go"]);
        assert_eq!(output.code, 42, "{}", output.stderr);
        assert_contains(&output.stderr, "out of memory");
        assert!(output.stderr.len() < 8000);
    }
}

#[test]
fn a_timeout_exits_with_124() {
    let env = TestEnvironment::new(build_script(json!([{"await": "session/cancel"}])));
    assert_eq!(env.reeve(&["run", "--timeout=1s", "go"]).code, 124);
}
