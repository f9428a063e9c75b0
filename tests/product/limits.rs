//! What is too large or too much is refused, and costs nobody else.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use crate::support::*;

/// Starts the service with a cap on its memory, which it cannot survive passing.
fn capped(settings: &str, script: Value) -> TestEnvironment {
    let env = TestEnvironment::unconfined(settings, script);
    env.sh("mkdir other; ulimit -d 600000; \"$REEVE\" service start");
    env
}

fn flood() -> Value {
    let chunk = json!({"sessionUpdate": "agent_thought_chunk", "content": {"type": "text", "text": "x".repeat(8000)}});
    let frame =
        json!({"jsonrpc": "2.0", "method": "session/update", "params": {"sessionId": "scripted", "update": chunk}});
    json!({"reactions": [{"when": "flood", "steps": [{"shell": format!("yes '{frame}'")}]}]})
}

#[test]
fn a_flood_is_stopped_at_the_limit_of_the_log() {
    let env = capped("max_log_mib = 2", flood());
    assert_failed(&env.run(&["flood"]), "agent_error", "passed `max_log_mib`");
}

#[test]
fn a_flood_and_a_watcher_that_never_reads_hold_up_no_other_task() {
    let env = capped("", flood());
    env.sh("mkdir loud");
    env.submit("loud", &["--dir=loud", "flood"]);
    let mut deaf = env.command(&["watch", "loud", "--json"]).spawn().unwrap();
    env.await_event("loud", "xxxx");
    assert_completed(&env.run(&["--dir=other", "go"]));
    assert_eq!(env.json(&["cancel", "--force", "loud"])["status"], "cancelled");
    let _ = (deaf.kill(), deaf.wait());
}

#[test]
fn an_endless_prompt_is_refused() {
    let env = TestEnvironment::new(json!({}));
    assert_contains(env.sh("ulimit -d 200000; yes | \"$REEVE\" run 2>&1 || true"), "over the limit of 16 MiB");
}

#[test]
fn an_endless_schema_is_refused() {
    let env = TestEnvironment::new(json!({}));
    assert_contains(env.reeve(&["run", "--output-schema=/dev/zero", "go"]).stderr, "larger than 1024 KiB");
}

#[test]
fn a_call_that_announces_gigabytes_is_dropped_unread() {
    let env = capped("", json!({}));
    let pid = env.service_pid();
    let mut client = UnixStream::connect(env.root.join("reeve/service.sock")).unwrap();
    client.write_all(b"j\xff\xff\xff\xff").unwrap();
    let mut reply = Vec::new();
    client.read_to_end(&mut reply).unwrap();
    assert_contains(String::from_utf8_lossy(&reply), "over the limit");
    assert_eq!(env.service_pid(), pid);
}

fn ask_to_run(id: usize, command: &str) -> Value {
    let call = json!({"toolCallId": id.to_string(), "kind": "execute", "rawInput": {"command": command}});
    request_permission(call, &["allow_once", "reject_once"])
}

#[test]
fn requests_past_the_limit_are_refused_and_the_rest_stay_pending() {
    let env =
        capped("", build_script(json!([{"shell": "cat .git/requests"}, {"say": "sent"}, {"await": "session/cancel"}])));
    let frame = |id| {
        let mut request = ask_to_run(id, "make")["request"].take();
        (request["jsonrpc"], request["id"]) = (json!("2.0"), json!(id));
        format!("{request}\n")
    };
    let requests: String = (100..170).map(frame).collect();
    std::fs::write(env.project.join(".git/requests"), requests).unwrap();
    env.submit("t", &["go"]);
    env.await_event("t", "sent");
    let task = env.json(&["show", "t"]);
    assert_eq!(task["pending"].as_array().unwrap().len(), 64);
    assert_contains(env.json(&["cancel", "t"])["denied"].to_string(), "too many requests");
}

#[test]
fn a_request_too_large_to_review_is_refused() {
    let env = capped("", build_script(json!([ask_to_run(100, &format!("make {}", "x".repeat(5 << 20)))])));
    assert_contains(env.start("t", &["go"])["denied"][0]["reason"].to_string(), "over the limit of 4 MiB");
}

#[test]
fn a_result_lists_fifty_refusals_and_says_that_there_were_more() {
    let env =
        TestEnvironment::new(build_script((0..51).map(|number| edit_file(&format!("{number}.no"), "")).collect()));
    let task = env.run(&["--forbid=*.no", "go"]);
    assert_eq!(task["denied"].as_array().unwrap().len(), 50);
    assert_contains(task["notes"].to_string(), "only 50 refusals are listed");
}
