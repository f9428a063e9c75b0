//! Submitting, queueing, continuing and cancelling.

use super::*;

#[test]
fn a_repeat_gets_the_first_receipt_from_any_server_whatever_has_changed() {
    let env = create_environment(build_script(json!([done()])));
    let submit = || Bridge::new(&env).call("task", json!({}));
    let receipts = std::thread::scope(|scope| [(); 3].map(|()| scope.spawn(submit)).map(|made| made.join().unwrap()));
    let mut bridge = Bridge::with(&env, &[("ZCODE_BRIDGE_MODE", "plan")]);
    assert_eq!(bridge.result("t")["status"], "completed");

    env.sh("ln -s \"$PWD\" ../link");
    let again = bridge.call("task", json!({"workspace": env.root.join("home/link")}));
    assert_eq!(receipts, [(); 3].map(|()| again.clone()));
    assert_eq!(again["created_at"], bridge.call("status", json!({}))["created_at"]);
    assert_eq!(env.read_prompts("zcode").len(), 1);
    bridge.call_expecting_error("TASK_ID_CONFLICT", "task", json!({"context": "more"}));
}

#[test]
fn a_task_of_another_face_is_not_one_of_these() {
    let env = create_environment(json!({}));
    env.run(&["go"]);
    let mut bridge = Bridge::new(&env);
    bridge.call_expecting_error("TASK_NOT_FOUND", "continue", json!({"feedback": "mine now"}));
    bridge.call_expecting_error("TASK_ID_CONFLICT", "task", json!({}));
}

#[test]
fn an_operation_is_remembered_past_later_attempts_and_before_the_state() {
    let env = create_environment(json!({"reactions": [{"when": "Linger.", "steps": [asks()]}, {"steps": [done()]}]}));
    let mut bridge = Bridge::new(&env);
    let created_at = bridge.call("task", json!({}))["created_at"].take();
    bridge.result("t");
    let first = json!({"feedback": "Once more.", "additional_requirements": ["Be brief."], "operation_id": "o"});
    let receipt = bridge.call("continue", first.clone());
    bridge.result("t");
    for part in ["\"summary\":\"Done.\"", "Once more.", "Be brief.", "Do the work."] {
        assert_contains(&env.read_prompts("zcode")[1], part);
    }

    bridge.call("continue", json!({"feedback": "Linger."}));
    assert_eq!(bridge.request("t")["request_id"], "3:r1");
    assert_eq!(bridge.call("continue", first), receipt);
    bridge.call_expecting_error(
        "CONTINUE_OPERATION_CONFLICT",
        "continue",
        json!({"feedback": "Other.", "operation_id": "o"}),
    );
    bridge.call_expecting_error("TASK_STATE", "continue", json!({"feedback": "Too early."}));
    bridge.call_expecting_error("TASK_NOT_FINISHED", "result", json!({}));
    let status = json!({"attempt": 3, "created_at": created_at, "finished_at": null, "exit_code": null});
    assert_fields(&bridge.call("status", json!({})), status);
}

#[test]
fn a_cancelled_task_lists_its_changes_leaves_no_process_and_can_be_continued() {
    let work = json!([edit_file("b", "b"), {"shell": OrphanProcesses::START}, asks()]);
    let env = create_environment(json!({"reactions": [{"when": "Feedback", "steps": [done()]}, {"steps": work}]}));
    let mut bridge = Bridge::new(&env);
    bridge.call("task", json!({}));
    bridge.request("t");
    assert_eq!(bridge.call("task", json!({"task_id": "behind"}))["status"], "queued");
    assert_fields(
        &bridge.call("cancel", json!({"task_id": "behind"})),
        json!({"status": "cancelled", "started_at": null}),
    );
    assert_eq!(
        collect_field(&bridge.attention("behind")["events"], "type"),
        ["queued", "runtime_state", "cancel_requested", "cancelled", "task_finished"]
    );

    assert_eq!(bridge.call("cancel", json!({}))["status"], "cancelled");
    assert!(!OrphanProcesses::of(&env).are_alive());
    let result = bridge.result("t");
    assert_fields(&result, json!({"issues": [], "needs_master_decision": false, "exit_code": null}));
    assert_eq!((collect_field(&result["changes"], "path"), result.get("error_code")), (vec!["b"], None));
    bridge.call_expecting_error("TASK_STATE", "cancel", json!({}));

    bridge.call("continue", json!({"feedback": "Finish."}));
    assert_fields(&bridge.result("t"), json!({"status": "completed", "attempt": 2, "session_id": "scripted"}));
}

#[test]
fn a_queued_task_starts_with_no_server_alive() {
    let env = create_environment(build_script(json!([asks(), done()])));
    let mut bridge = Bridge::new(&env);
    ["t", "next"].iter().for_each(|id| drop(bridge.call("task", json!({"task_id": id}))));
    drop(bridge);
    assert_completed(&env.answer(&env.json(&["wait", "t"]), &["allow"]));
    assert_eq!(env.json(&["wait", "next"])["status"], "running");
}

#[test]
fn a_lost_worker_and_a_missing_runtime_are_failed_tasks() {
    let env = create_environment(build_script(json!([edit_file("b", "b"), asks()])));
    let mut bridge = Bridge::new(&env);
    bridge.call("task", json!({}));
    bridge.request("t");
    env.kill_service();
    let lost = bridge.result("t");
    assert_fields(&lost, json!({"status": "failed", "error_code": "worker_lost", "exit_code": null}));
    assert_eq!(collect_field(&lost["changes"], "path"), ["b"]);

    let env = TestEnvironment::unconfined("agents.zcode.command = ['no-such-runtime']", json!({}));
    let mut bridge = Bridge::new(&env);
    assert_fields(&bridge.run(json!({})), json!({"error_code": "runtime_not_found", "needs_master_decision": true}));
    assert_contains(bridge.call_expecting_error("RUNTIME_NOT_FOUND", "model_catalog", json!({})), "no-such-runtime");
}

#[test]
fn a_timeout_is_announced_and_keeps_the_changed_files() {
    let env = TestEnvironment::unconfined("timeout = '6s'", json!({}));
    env.add_agent("zcode", build_script(json!([edit_file("b", "b"), {"await": "session/cancel"}])));
    env.configure("like = 'demo'");
    let mut bridge = Bridge::new(&env);
    let result = bridge.run(json!({}));
    let events = bridge.attention("t")["events"].take();
    let warnings = events.as_array().unwrap().iter().filter(|event| event["type"] == "timeout_warning");
    assert_eq!(
        Vec::from_iter(warnings.map(|event| &event["details"])),
        [&json!({"timeout_ms": 6000, "remaining_ms": 3000})]
    );
    assert_fields(&result, json!({"status": "failed", "error_code": "timeout", "files_changed": []}));
    assert_eq!(collect_field(&result["changes"], "path"), ["b"]);
}

#[test]
fn the_work_runs_in_any_given_directory_and_sheds_no_rules() {
    let env = create_environment(build_script(json!([edit_file("b", "b"), edit_file("guarded", "x"), done()])));
    let rule = "[[rules]]\ndecision = 'deny'\nwrite = 'guarded'";
    env.sh("git worktree add -q ../tree");
    env.write("home/a project/.reeve.toml", rule);
    env.write("home/plain/.reeve.toml", rule);
    let mut bridge = Bridge::new(&env);
    for id in ["tree", "plain"] {
        let directory = env.root.join("home").join(id);
        let result = bridge.run(json!({"task_id": id, "worktree_path": directory}));
        assert_eq!(collect_field(&result["changes"], "path"), ["b"]);
        assert_eq!((directory.join("b").exists(), env.read("b")), (true, None));
        let paths = json!({"mode": "worktree", "project_path": env.project, "execution_path": directory, "worktree_path": directory});
        assert_eq!(bridge.attention(id)["events"][1]["details"], paths);
    }

    env.sh("mv ../plain ../moved; ln -s moved ../plain");
    bridge.call_expecting_error("TASK_INVALID", "continue", json!({"task_id": "plain", "feedback": "More."}));
}
