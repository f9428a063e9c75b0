//! What the worker is told, what it claims, and what Reeve finds.

use super::*;

/// A worker that gives this reply to the task, and the other when it is asked to repair its report.
fn replying(first: &str, repaired: &str) -> TestEnvironment {
    create_environment(
        json!({"reactions": [{"when": "lacks the JSON", "steps": [{"say": repaired}]}, {"steps": [{"say": first}]}]}),
    )
}

#[test]
fn the_last_report_wins_over_examples_and_stray_quotes() {
    let tests = json!([{"command": "x", "status": "not_run", "mood": "fine"}]);
    let real = claims(json!({"summary": "Real.", "tests": tests, "needs_master_decision": true, "extra": 1}));
    let reply = format!("Like {}, with a 5\" disk:\n```json\n{real}\n```", claims(json!({})));
    let env = replying(&reply, "");
    let context = format!("{}The end.", "x".repeat(50_000));
    let result = Bridge::new(&env).run(json!({"context": context}));
    assert_fields(
        &result,
        json!({"status": "waiting_for_master", "summary": "Real.", "zcode_output": reply, "exit_code": 0}),
    );
    assert_eq!((&result["tests"], result.get("extra")), (&json!([{"command": "x", "status": "not_run"}]), None));
    let [prompt] = &env.read_prompts("zcode")[..] else { panic!("one prompt is enough") };
    assert!(prompt.starts_with("Task t\n") && prompt.contains(&context) && prompt.contains("OPEN DECISIONS"));
}

#[test]
fn a_forgotten_flag_is_asked_for_and_never_costs_the_work() {
    let unflagged = r#"{"summary": "Done.", "files_changed": ["b"], "tests": [], "issues": []}"#;
    let env = replying(unflagged, &claims(json!({})).to_string());
    assert_eq!(Bridge::new(&env).run(json!({}))["status"], "completed");
    let env = replying(unflagged, "Sorry.");
    assert_fields(&Bridge::new(&env).run(json!({})), json!({"status": "waiting_for_master", "files_changed": ["b"]}));
}

#[test]
fn an_invalid_report_keeps_its_sound_fields_and_its_repair_does_not_repeat_the_task() {
    let invalid = claims(json!({"files_changed": ["b"], "tests": [{"command": "x", "status": "great"}]})).to_string();
    let env = replying(&invalid, &invalid);
    let mut bridge = Bridge::new(&env);
    let result = bridge.run(json!({}));
    let candidate = json!({"summary": "Done.", "files_changed": ["b"], "issues": [], "needs_master_decision": false});
    assert_fields(&result, json!({"error_code": "invalid_agent_report", "files_changed": [], "exit_code": 0}));
    assert_eq!(result["report_candidate"], candidate);
    assert_contains(result["issues"][0].as_str().unwrap(), "/tests/0/status");

    bridge.call("continue", json!({"feedback": "Again."}));
    bridge.result("t");
    let repair = &env.read_prompts("zcode")[2];
    assert!(repair.contains("Edit no file") && !repair.contains("Do the work."), "{repair}");
}

#[test]
fn a_failure_keeps_the_workers_own_words() {
    for (step, words, exit_code) in [
        (json!({"fail": {"code": -32603, "message": "the model is on strike"}}), "on strike", json!(1)),
        (json!({"exit": 7}), "out of luck", Value::Null),
    ] {
        let env = create_environment(build_script(json!([{"shell": "echo out of luck >&2"}, step])));
        let mut bridge = Bridge::new(&env);
        let result = bridge.run(json!({}));
        assert_fields(&result, json!({"status": "failed", "error_code": "zcode_nonzero_exit", "exit_code": exit_code}));
        assert_contains(result["summary"].as_str().unwrap(), words);
        assert_eq!(bridge.call("status", json!({}))["error"], result["issues"][0]);
    }
}

#[test]
fn checks_are_judged_and_reported_but_decide_nothing() {
    let env = create_environment(build_script(json!([done()])));
    env.configure("[[rules]]\ndecision = 'deny'\ncommand = 'git gc'");
    let mut bridge = Bridge::new(&env);
    bridge.call("task", json!({"test_commands": ["git gc", " ", "touch b; exit 3"]}));
    assert_eq!(bridge.request("t")["input"], json!({"command": "touch b; exit 3"}));
    bridge.allow("t");
    let result = bridge.result("t");
    assert_eq!((&result["status"], &result["checks"][0]["exit_code"]), (&json!("completed"), &json!(3)));
    assert_eq!(
        (collect_field(&result["checks"], "command").len(), collect_field(&result["denied"], "rule").len()),
        (1, 1)
    );
}

#[test]
fn a_change_outside_the_allowed_paths_fails_the_task_whatever_is_claimed() {
    let env = create_environment(build_script(json!([{"shell": "echo x > b"}, done()])));
    let result = Bridge::new(&env).run(json!({"allowed_paths": ["src/"]}));
    assert_fields(
        &result,
        json!({"status": "failed", "error_code": "worker_error", "reeve_error_code": "policy_violation"}),
    );
    assert_eq!(collect_field(&result["violations"], "seen_in"), ["diff"]);
}

#[test]
fn a_huge_result_is_bounded_and_says_so() {
    let files = json!({"shell": "for n in $(seq 300); do echo > f$n; done"});
    let env = create_environment(build_script(json!([files, {"say": "word ".repeat(100_000)}, done()])));
    let mut bridge = Bridge::new(&env);
    let result = bridge.run(json!({}));
    assert!(bridge.mcp.last_bytes() < 100_000, "{}", bridge.mcp.last_bytes());
    assert_fields(&result, json!({"status": "completed", "omitted_changes": 200}));
    assert!(result["zcode_output"].as_str().unwrap().starts_with('…'));
}
