//! Further turns and attempts: resuming, steering, falling back, and repairing structured output.

use crate::support::*;

fn methods(env: &TestEnvironment) -> Vec<String> {
    env.read_messages("worker").iter().filter_map(|message| message["method"].as_str()).map(String::from).collect()
}

fn with_modes(mut script: Value) -> TestEnvironment {
    let session =
        json!({"sessionId": "scripted", "modes": {"currentModeId": "wild", "availableModes": [{"id": "safe"}]}});
    for method in ["session/new", "session/resume", "session/load"] {
        script["results"][method] = session.clone();
    }
    let env = TestEnvironment::new(script);
    env.configure("mode = 'safe'");
    env
}

#[test]
fn a_session_is_resumed_after_a_restart_with_its_mode_set_again() {
    let usage = json!({"respond": {"stopReason": "end_turn", "usage": {"inputTokens": 10, "outputTokens": 1}}});
    let env = with_modes(
        json!({"reactions": [{"when": "first", "steps": [{"say": "one"}, usage]}, {"steps": [{"say": "two"}, usage]}]}),
    );
    env.run(&["first"]);
    env.reeve(&["service", "stop"]);
    let task = env.json(&["continue", "t", "second"]);
    assert_eq!((&task["attempt"], &task["reply"], &task["notes"]), (&json!(2), &json!("two"), &json!([])));
    assert_eq!(methods(&env)[4..], ["initialize", "session/resume", "session/set_mode", "session/prompt"]);
    assert_eq!(
        (&env.read_messages("worker")[5]["params"]["sessionId"], env.read_prompts("worker")[1].as_str()),
        (&json!("scripted"), "second")
    );

    let first = env.json(&["show", "t", "--attempt=1"]);
    assert_eq!((&first["reply"], &first["usage"]["input_tokens"]), (&json!("one"), &json!(10)));
    assert_eq!((&task["usage"]["input_tokens"], &task["usage"]["cost_usd"]), (&json!(20), &Value::Null));
}

#[test]
fn replayed_history_is_not_new_output() {
    let replay = json!([{"say": "old"}, {"respond": {}}, {"say": "old, and late"}]);
    let env = TestEnvironment::new(json!({
        "results": {"initialize": {"protocolVersion": 1, "agentCapabilities": {"loadSession": true}}},
        "reactions": [{"method": "session/load", "steps": replay}, {"steps": [{"say": "new"}]}],
    }));
    env.run(&["first"]);
    assert_eq!(env.reeve(&["continue", "t", "second"]).stdout, "new\n");
    assert!(methods(&env).contains(&"session/load".into()));
}

#[test]
fn lost_context_is_reported_and_made_up_for() {
    let gone = json!({"method": "session/resume", "steps": [{"fail": {"code": -32002, "message": "Not found"}}]});
    let env = with_modes(json!({"reactions": [gone, {"steps": [edit_file("b", "b"), {"say": "the earlier result"}]}]}));
    env.run(&["the earlier prompt"]);
    let task = env.json(&["continue", "t", "second"]);
    assert_contains(task["notes"][0].as_str().unwrap(), "its context was lost");
    assert_eq!(methods(&env)[5..], ["session/resume", "session/new", "session/set_mode", "session/prompt"]);
    let prompt = &env.read_prompts("worker")[1];
    assert!(prompt.starts_with("second\n\n"), "{prompt}");
    ["the earlier prompt", "the earlier result", "added b"].iter().for_each(|part| assert_contains(prompt, part));
}

#[test]
fn a_cancelled_task_can_be_continued() {
    let env = TestEnvironment::new(json!({"reactions": [{"when": "first", "steps": [{"run": "git gc"}]}]}));
    env.start("t", &["first"]);
    assert_eq!(env.json(&["cancel", "t"])["pending"], json!([]));
    assert_completed(&env.json(&["continue", "t", "second"]));
    assert_eq!(env.json(&["show", "t", "--attempt=1"])["status"], "cancelled");
}

#[test]
fn a_running_turn_is_steered_where_the_agent_can_be() {
    let env = TestEnvironment::new(json!({
        "results": {"initialize": {"protocolVersion": 1, "_meta": {"steering": {"supported": true}}}, "_session/steering": {"outcome": "injected"}},
        "reactions": [{"steps": [{"say": "working"}, {"await": "_session/steering"}]}],
    }));
    env.submit("t", &["first"]);
    env.await_event("t", "working");
    assert_eq!(env.json(&["continue", "t", "this too"])["delivery"], "steered");
    assert_completed(&env.json(&["wait", "t"]));
    assert_eq!(env.read_prompts("worker"), ["first"]);
}

#[test]
fn otherwise_the_text_is_the_next_turn() {
    let env = TestEnvironment::new(
        json!({"reactions": [{"when": "first", "steps": [{"run": "git gc"}]}, {"steps": [{"say": "second done"}]}]}),
    );
    let task = env.start("t", &["first"]);
    assert_eq!(env.json(&["continue", "t", "second"])["delivery"], "queued");
    let task = env.answer(&task, &["deny"]);
    assert_eq!((&task["attempt"], &task["reply"]), (&json!(1), &json!("second done")));
}

#[test]
fn a_fallback_takes_over_without_the_failed_text_and_is_told_of_the_changes() {
    let env =
        TestEnvironment::new(build_script(json!([{"say": "misleading"}, edit_file("half", "done"), {"exit": 1}])));
    env.configure("[agents.gone]\ncommand = ['no-such-program']");
    env.add_agent("second", build_script(json!([{"say": "finished"}])));
    let output = env.reeve(&["run", "--id=t", "--agent=gone", "--fallback=worker", "--fallback=second", "go"]);
    assert_eq!((output.code, output.stdout.as_str()), (0, "finished\n"));
    assert_contains(output.stderr, "attempt 1 failed: the agent `gone` cannot start");
    let task = env.json(&["show", "t"]);
    assert_eq!(
        (&task["agent"], &task["attempt"], collect_field(&task["changes"], "path")),
        (&json!("second"), &json!(3), vec!["half"])
    );
    assert_eq!(
        env.read_prompts("second"),
        ["go\n\nEarlier work on this task left these changes, which may be unfinished:\n- added half"]
    );
}

#[test]
fn a_cancel_a_timeout_or_a_broken_rule_tries_nobody_else() {
    let env = TestEnvironment::new(json!({"reactions": [
        {"when": "violate", "steps": [{"shell": "touch forbidden"}, {"exit": 1}]},
        {"when": "ask", "steps": [{"run": "git gc"}, {"exit": 1}]},
        {"steps": [{"await": "session/cancel"}]},
    ]}));
    env.add_agent("second", json!({}));
    let run =
        |arguments: &[&str]| env.json(&[&["run", "--fallback=second"], arguments].concat())["error"]["code"].clone();
    assert_eq!(
        [run(&["--forbid=forbidden", "violate"]), run(&["ask"]), run(&["--timeout=1s", "hang"])],
        ["policy_violation", "approval_needed", "timeout"]
    );
    env.start("t", &["--fallback=second", "ask"]);
    assert_eq!(env.json(&["cancel", "t"])["status"], "cancelled");
    assert_eq!(env.read_messages("second"), [Value::Null; 0]);
}

#[test]
fn structured_output_is_repaired_once_and_its_absence_loses_nothing() {
    for (first, repaired, output, turns) in [
        ("Done:\n```json\n{\"ok\": true}\n```", "", json!({"ok": true}), 1),
        ("Done. {\"ok\": \"yes\"}", "{\"ok\": false}", json!({"ok": false}), 2),
        ("Done.", "Still prose.", Value::Null, 2),
    ] {
        let env = TestEnvironment::new(
            json!({"reactions": [{"when": "JSON alone", "steps": [{"say": repaired}]}, {"steps": [edit_file("b", "b"), {"say": first}]}]}),
        );
        let schema = json!({"type": "object", "properties": {"ok": {"type": "boolean"}}});
        std::fs::write(env.root.join("schema.json"), format!("\u{feff}{schema:#}")).unwrap();
        let task = env.run(&["--output-schema=../../schema.json", "go"]);
        assert_completed(&task);
        assert_eq!(
            (&task["output"], &task["reply"], collect_field(&task["changes"], "path")),
            (&output, &json!(first), vec!["b"])
        );
        assert_eq!((env.read_prompts("worker").len(), task["notes"][0].is_string()), (turns, output.is_null()));
        assert_contains(&env.read_prompts("worker")[0], &schema.to_string());
    }
}

#[test]
fn a_cancel_while_a_failed_worker_winds_down_starts_no_fallback() {
    let env = TestEnvironment::new(build_script(
        json!([{"fail": {"code": 1, "message": "boom"}}, {"say": "failed"}, {"shell": "trap '' TERM; sleep 600"}]),
    ));
    env.add_agent("second", build_script(json!([{"await": "session/cancel"}])));
    env.submit("t", &["--fallback=second", "go"]);
    env.await_event("t", r#""text":"failed""#);
    assert_eq!(env.json(&["cancel", "t"])["status"], "cancelled");
}

#[test]
fn prompt_with_command_prefix_is_sent_as_text() {
    let env = TestEnvironment::new(json!({
        "results": {"initialize": {"protocolVersion": 1, "_meta": {"steering": {"supported": true}}}, "_session/steering": {"outcome": "injected"}},
        "reactions": [{"when": "Task:\\n/logout", "steps": [{"say": "working"}, {"await": "_session/steering"}]}],
    }));
    env.submit("t", &["/logout returns 500"]);
    env.await_event("t", "working");
    assert_eq!(env.json(&["continue", "t", "/status too"])["delivery"], "steered");
    assert_completed(&env.json(&["wait", "t"]));
    assert_eq!(env.read_prompts("worker"), ["Task:\n/logout returns 500"]);
    let steering = find_item(&env.read_messages("worker").into(), "method", "_session/steering").clone();
    assert_eq!(steering["params"]["prompt"][0]["text"], "Task:\n/status too");

    for prompt in ["$PATH is empty", "!important is ignored", " \n\u{feff}/clear fails"] {
        assert_completed(&env.json(&["run", prompt]));
        assert_eq!(env.read_prompts("worker").pop().unwrap(), format!("Task:\n{prompt}"));
    }
    assert_completed(&env.json(&["continue", "t", "/compact is slow"]));
    assert!(env.read_prompts("worker").pop().unwrap().starts_with("Task:\n/compact is slow"));
}

#[test]
fn editor_prompt_keeps_its_command_prefix() {
    let env = TestEnvironment::new(json!({}));
    editor::Editor::open(&env).turn("/status");
    assert_eq!(env.read_prompts("worker"), ["/status"]);
}

#[test]
fn repeated_run_finds_its_task_after_a_new_timeout() {
    let env = TestEnvironment::new(build_script(json!([{"say": "done"}])));
    assert_completed(&env.run(&["go"]));
    assert_completed(&env.json(&["continue", "t", "--timeout=5m", "more"]));
    assert_eq!(env.run(&["go"])["attempt"], 2);
}
