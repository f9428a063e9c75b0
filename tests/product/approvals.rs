//! Requests that wait for an answer.

use crate::support::*;

#[test]
fn the_first_answer_wins() {
    let env = TestEnvironment::new(build_script(json!([{"run": "touch allowed"}, {"run": "touch refused"}])));
    let task = env.start("t", &["go"]);
    assert_eq!(task["pending"][0]["actions"][0]["line"], "touch allowed");
    assert_eq!(env.reeve(&["wait", "t"]).code, 3);
    assert_contains(env.reeve(&["reply", "t", "r1", "perhaps"]).stderr, "answer allow or deny");
    let task = env.answer(&task, &["allow"]);
    assert_contains(env.reeve(&["reply", "t", "r1", "deny"]).stderr, "Pending now: r2");

    let task = env.answer(&task, &["deny", "not", "that"]);
    assert_completed(&task);
    assert_eq!(
        (collect_field(&task["changes"], "path"), collect_field(&task["denied"], "reason")),
        (vec!["allowed"], vec!["not that"])
    );
    let requests =
        env.lines(&["show", "t", "--decisions"]).into_iter().filter(|ruling| ruling["occasion"] == "request");
    assert_eq!(
        requests.map(|ruling| json!([ruling["decision"], ruling["by"]])).collect::<Vec<_>>(),
        [json!(["allow", "user"]), json!(["deny", "user"])]
    );
}

#[test]
fn with_nobody_to_ask_the_worker_goes_on_and_the_task_names_the_rule_that_would_help() {
    let env = TestEnvironment::new(build_script(json!([{"run": "git tag v1"}, edit_file("b", "b")])));
    let task = env.run(&["go"]);
    assert_failed(&task, "approval_needed", "command = \"git tag\"");
    assert_eq!(collect_field(&task["changes"], "path"), ["b"]);

    let message = task["error"]["message"].as_str().unwrap();
    env.configure(&message[message.find("[[rules]]").unwrap()..]);
    assert_completed(&env.json(&["continue", "t", "again"]));
    assert_eq!(env.sh("git tag"), "v1\n");
}

#[test]
fn a_prefix_can_be_allowed_for_the_rest_of_the_task() {
    let env = TestEnvironment::new(build_script(
        json!([{"run": "git tag a"}, {"run": "git tag b"}, {"run": "git tag c; git gc"}]),
    ));
    let task = env.answer(&env.start("t", &["go"]), &["allow-prefix"]);
    assert_eq!(task["pending"][0]["title"], "git tag c; git gc");
    assert_completed(&env.answer(&task, &["deny"]));
    assert_eq!(env.sh("git tag"), "a\nb\n");
}

#[test]
fn waiting_for_an_answer_is_neither_work_nor_a_stall_but_has_its_own_limit() {
    let settings = "stall_timeout = '2s'\nanswer_timeout = '3s'";
    let env = TestEnvironment::unconfined(settings, build_script(json!([{"run": "touch b"}])));
    env.submit("t", &["--timeout=2s", "go"]);
    env.await_event("t", r#""type":"ended""#);
    assert_failed(&env.json(&["show", "t"]), "unanswered", "request r1");
}

#[test]
fn each_mode_treats_an_edit_and_a_command_as_documented() {
    for (mode, error, changed) in [
        ("allow", None, &["commanded", "edited"][..]),
        ("auto", Some("approval_needed"), &["edited"]),
        ("ask-before-edits", Some("approval_needed"), &[]),
        ("read-only", None, &[]),
        ("deny", Some("policy_denied"), &[]),
    ] {
        let env = TestEnvironment::new(build_script(json!([edit_file("edited", ""), {"run": "touch commanded"}])));
        let task = env.run(&["--approval", mode, "go"]);
        assert_eq!(
            (task["error"]["code"].as_str(), &collect_field(&task["changes"], "path")[..]),
            (error, changed),
            "{mode}"
        );
    }
}

#[test]
fn the_agents_mode_follows_ours() {
    let modes = json!({"currentModeId": "reviewed", "availableModes": [{"id": "asking"}, {"id": "free"}]});
    let env = TestEnvironment::new(json!({"results": {"session/new": {"sessionId": "scripted", "modes": modes}}}));
    env.configure("mode = 'asking'\ntrusted_mode = 'free'");
    for (approval, mode) in [("auto", "asking"), ("read-only", "asking"), ("allow", "free")] {
        assert_eq!(env.json(&["run", "--approval", approval, "go"])["session"]["mode"], mode);
    }
}

#[test]
fn a_worker_cannot_approve_its_own_request() {
    let env = TestEnvironment::new(json!({}));
    let own = format!("REEVE_HOME={} {}", env.root.join("reeve").display(), get_binary_path().display());
    // Once as an orphan, which has to be traced to its worker as well.
    let attempt =
        format!("unset REEVE_TASK; {own} reply t r1 allow 2> .git/said; ({own} list 2>&1 &) | cat >> .git/said");
    env.add_agent("sly", build_script(json!([{"shell": attempt}])));
    assert_completed(&env.run(&["--agent=sly", "go"]));
    assert_eq!(
        env.read(".git/said").unwrap(),
        "error: a worker may not call the service that supervises it\n".repeat(2)
    );
}
