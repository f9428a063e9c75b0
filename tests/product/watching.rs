//! The floor and its endpoint, with a stand-in for dsh. tests/agents/watching.test.js has the real one.

mod holds;
mod messages;

use std::fs;
use std::net::TcpListener;

use crate::support::watching::{Dsh, SESSION, Watcher};
use crate::support::*;

const PING: &str = r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;

/// Its worker asks a question, so a task runs until it is answered.
fn create_environment() -> TestEnvironment {
    TestEnvironment::unconfined("approval = 'ask-before-edits'", build_script(json!([edit_file("b", "new")])))
}

fn attach(env: &TestEnvironment) -> (Dsh, Watcher) {
    let dsh = Dsh::attach(env);
    let watcher = Watcher::connect(env, &dsh);
    (dsh, watcher)
}

fn configure_bridge(env: &TestEnvironment, json: &str) {
    env.write("home/.dsh-mcp-bridge/config.json", json);
}

fn read_json(path: std::path::PathBuf) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn doctor_on_watching(env: &TestEnvironment) -> String {
    let report = env.reeve(&["doctor"]).stdout;
    report.lines().find(|line| line.contains("watching")).unwrap_or_else(|| panic!("{report}")).into()
}

#[test]
fn the_endpoint_turns_away_strangers_and_bad_requests() {
    let env = create_environment();
    let (_dsh, watcher) = attach(&env);
    for (header, value, status) in [
        ("origin", "http://localhost:3000", 200),
        ("authorization", "", 401),
        ("authorization", "Bearer wrong", 401),
        ("host", "rebound.example", 403),
        ("origin", "https://rebound.example", 403),
        ("origin", "null", 403),
        ("mcp-session-id", "", 400),
        ("mcp-session-id", "unknown", 404),
        ("mcp-protocol-version", "1999-01-01", 400),
        ("accept", "text/html", 406),
        ("content-type", "text/plain", 415),
    ] {
        assert_eq!(watcher.send("POST", &[(header, value)], PING).status, status, "{header}: {value}");
    }
    assert_contains(watcher.send("POST", &[("authorization", "")], PING).text(), "`reeve setup watch`");
    assert_eq!(watcher.send("POST", &[], "{").status, 400);
    assert_eq!(watcher.send("POST", &[], r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#).status, 202);
    assert_contains(watcher.call("set_intent", json!({})).as_str().unwrap(), "missing field `text`");
    assert_contains(
        watcher.call("inject_alert", json!({"message": "x", "severity": "dire"})).as_str().unwrap(),
        "severity",
    );

    let stream = watcher.listen();
    assert_eq!((stream.status, watcher.listen().status), (200, 409));
    assert_eq!(watcher.send("DELETE", &[], "").status, 200);
    assert_eq!((stream.text().as_str(), watcher.send("POST", &[], PING).status), ("", 404));
}

#[test]
fn the_bridges_configuration_is_honoured() {
    let env = create_environment();
    let inbox = env.root.join("inbox");
    let keys =
        json!({"token": "", "lockTtlMs": 77000, "denyTools": ["grep"], "alertInjection": false, "inboxRoot": inbox});
    configure_bridge(&env, &format!("\u{feff}{keys}"));
    let (mut dsh, watcher) = attach(&env);
    assert_eq!(watcher.send("POST", &[("authorization", "")], PING).status, 200);

    let before = reeve_platform::now();
    let end = watcher.call("lock_acquire", json!({"owner": "me"}))["lock"]["expiresAt"].as_u64().unwrap();
    assert!((before..=reeve_platform::now()).contains(&(end - 77000)));
    assert_contains(dsh.request_tool_call("grep", json!({"pattern": "x"})), "deny");
    assert_contains(dsh.write("a.txt"), "deny");

    assert_eq!(watcher.call("inject_alert", json!({"message": "stop now", "severity": "warning"}))["queued"], 0);
    assert_eq!(read_json(inbox.join("alert-warning_stop_now.json"))["title"], "[warning] stop now");
}

#[test]
fn doctor_says_why_nobody_can_watch_and_all_else_works() {
    let (env, taken) = (TestEnvironment::new(build_script(json!([]))), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = taken.local_addr().unwrap().port();
    for (configuration, problem) in [
        (json!({"port": port}).to_string(), format!("127.0.0.1:{port} cannot be opened")),
        (json!({"host": "0.0.0.0", "token": ""}).to_string(), "`token` may be empty only on loopback".into()),
        (json!({"port": "high"}).to_string(), "config.json: port".into()),
    ] {
        configure_bridge(&env, &configuration);
        assert_eq!(Dsh::attach(&env).write("a.txt"), "pass");
        assert_contains(doctor_on_watching(&env), &problem);
    }
    assert_completed(&env.run(&["go"]));

    configure_bridge(&env, "{}");
    let dsh = Dsh::attach(&env);
    assert_contains(doctor_on_watching(&env), dsh.opened["Ok"].as_str().unwrap());
}

#[test]
fn clients_see_no_secret_of_dshs_environment() {
    let env = create_environment();
    let (mut dsh, watcher) = attach(&env);
    let mut stream = watcher.listen();
    for text in ["It is hunter2", "-hunter2, or hun"] {
        dsh.send_hook("llm/stream", json!({"type": "text-delta", "text": text}));
    }
    dsh.send_session_event("assistant/message", json!({}));
    dsh.send_hook("agent/error", json!({"turn": 1, "message": "bad: hunter2-hunter2"}));
    let (mut said, mut message) = (String::new(), stream.message());
    while message["method"] == "notifications/dsh/thinking" {
        said += message["params"]["text"].as_str().unwrap();
        message = stream.message();
    }
    assert_eq!(said, "It is ***, or hun");
    assert_eq!(message["params"]["problems"][0]["message"], "turn 1: bad: ***");
}

#[test]
fn any_free_port_is_printed_once_it_is_known_and_can_be_kept_under_another_name() {
    let env = TestEnvironment::new(json!({}));
    configure_bridge(&env, &json!({"port": 0, "Token": "misspelt"}).to_string());
    assert_contains(env.reeve(&["setup", "watch"]).stderr, "known only once dsh is running");
    let first = Dsh::attach(&env);
    let (url, printed) = (first.opened["Ok"].as_str().unwrap(), env.reeve(&["setup", "watch"]));
    assert_contains(printed.stdout, url);
    assert_contains(printed.stderr, r#""Token" is ignored"#);

    let port: u16 = url.trim_start_matches("http://127.0.0.1:").trim_end_matches("/mcp").parse().unwrap();
    configure_bridge(&env, &json!({"port": port, "host": "127.1"}).to_string());
    assert_eq!(Dsh::attach(&env).opened, first.opened);
}
