//! The `tasks` tools, as an orchestrating model meets them.

use crate::support::mcp::Mcp;
use crate::support::*;

fn start(mcp: &mut Mcp, env: &TestEnvironment, mut options: Value) -> String {
    (options["workspace"], options["prompt"]) = (json!(env.project), json!("go"));
    mcp.call("task_start", options).0["id"].as_str().unwrap().into()
}

#[test]
fn the_tools_are_listed_flat_and_small_without_the_service() {
    let env = TestEnvironment::new(json!({}));
    let mut mcp = Mcp::connect(&env);
    let tools = mcp.request("tools/list", json!({}))["tools"].clone();
    assert!(mcp.last_bytes() < 6000, "{}", mcp.last_bytes());
    let names =
        ["task_start", "task_wait", "task_reply", "task_continue", "task_cancel", "task_show", "task_apply", "agents"];
    assert_eq!(collect_field(&tools, "name"), names);
    for tool in tools.as_array().unwrap() {
        assert_eq!(
            (&tool["inputSchema"]["type"], tool["annotations"]["readOnlyHint"].is_boolean()),
            (&json!("object"), true)
        );
        assert!(
            tool["inputSchema"]["properties"]
                .as_object()
                .unwrap()
                .values()
                .all(|property| property["type"].is_string())
        );
    }
    assert!(!["$ref", "$defs", "oneOf", "anyOf", "allOf", "{{"].iter().any(|word| tools.to_string().contains(word)));
    assert!(!env.root.join("reeve/service.lock").exists());
}

#[test]
fn a_task_is_two_calls_however_much_happens_and_the_text_stands_alone() {
    let busy = (0..1000).map(|step| report_tool_call("completed", &format!("echo {step}")));
    let env =
        TestEnvironment::new(build_script(busy.chain([edit_file("b", "b\n"), json!({"say": "Done."})]).collect()));
    let mut mcp = Mcp::connect(&env);
    let id = start(&mut mcp, &env, json!({"agent": null}));
    let (task, text) = mcp.wait(&id);
    assert!(mcp.last_bytes() < 2000, "{}", mcp.last_bytes());
    assert_completed(&task);
    assert_eq!(task["changes"], json!([{"path": "b", "kind": "added", "added": 1, "removed": 0}]));
    assert!(text.starts_with(&format!("{id} completed")), "{text}");
    ["added b (+1 -0)", "Done.", "confinement: none"].iter().for_each(|part| assert_contains(&text, part));
}

#[test]
fn a_request_is_answered_and_the_task_continued_from_another_server() {
    let env = TestEnvironment::new(
        json!({"reactions": [{"when": "go", "steps": [{"run": "touch b"}]}, {"steps": [{"say": "more"}]}]}),
    );
    let id = start(&mut Mcp::connect(&env), &env, json!({}));
    let mut mcp = Mcp::connect(&env);
    assert_contains(mcp.wait(&id).1, "request r1: touch b");
    mcp.call("task_reply", json!({"id": id, "request": "r1", "answer": "allow"}));
    assert_eq!(collect_field(&mcp.wait(&id).0["changes"], "path"), ["b"]);
    assert_eq!(mcp.call("task_continue", json!({"id": id, "prompt": "next"})).0["delivery"], "new_attempt");
    assert_eq!(mcp.wait(&id).0["reply"], "more");
    assert_contains(mcp.read_all(json!({"id": id, "part": "decisions"})), "allow (request, decided by agent)");
    assert_contains(mcp.read_all(json!({})), &format!("{id} completed worker"));
}

#[test]
fn a_wait_that_times_out_or_is_cancelled_leaves_the_task_running() {
    let env = TestEnvironment::new(json!({"reactions": [{"steps": [{"await": "session/cancel"}]}]}));
    env.add_agent("quick", json!({}));
    let mut mcp = Mcp::connect(&env);
    let slow = start(&mut mcp, &env, json!({}));
    assert_contains(mcp.call("task_wait", json!({"ids": [slow], "timeout_s": 0.01})).1, "Call task_wait again");
    assert!(mcp.last_bytes() < 400, "{}", mcp.last_bytes());

    mcp.send(json!({"id": "w", "method": "tools/call", "params": {"name": "task_wait", "arguments": {"ids": [slow]}}}));
    mcp.send(json!({"method": "notifications/cancelled", "params": {"requestId": "w"}}));
    assert_eq!(mcp.request("ping", json!({})), json!({}));

    let quick = start(&mut mcp, &env, json!({"agent": "quick", "worktree": true}));
    let (both, _) = mcp.call("task_wait", json!({"ids": [slow, quick], "timeout_s": 600}));
    assert_eq!(collect_field(&both["tasks"], "status"), ["running", "completed"]);
    assert_eq!(mcp.call("task_cancel", json!({"id": slow})).0["status"], "cancelled");
}

#[test]
fn a_huge_result_is_brief_and_paging_recovers_all_of_it() {
    // More than two pages of the largest size.
    let reply = "中 \"quoted\" line\n".repeat(120_000);
    let env = TestEnvironment::new(build_script(
        json!([{"shell": "for n in $(seq 2000); do echo $n > f$n; done; rm z_test"}, {"say": reply}]),
    ));
    env.sh("echo test > z_test");
    let mut mcp = Mcp::connect(&env);
    let id = start(&mut mcp, &env, json!({}));
    let (task, text) = mcp.wait(&id);
    assert!(mcp.last_bytes() < 8000, "{}", mcp.last_bytes());
    assert_eq!(task["changes"][0]["path"], "z_test");
    assert_eq!(task["changes"].as_array().unwrap().len() + task["omitted"]["changes"].as_u64().unwrap() as usize, 2001);
    assert_contains(text, "task_show with part \"reply\"");

    for part in ["result", "reply", "changes", "diff", "log", "json"] {
        mcp.call("task_show", json!({"id": id, "part": part}));
        assert!(mcp.last_bytes() < 8000, "{part}: {}", mcp.last_bytes());
    }
    assert!(mcp.read_all(json!({"id": id, "part": "reply", "limit": 1_000_000})) == reply);
    assert_eq!(mcp.read_all(json!({"id": id, "part": "changes"})).lines().count(), 2001);
    assert_eq!(
        mcp.read_all(json!({"id": id, "part": "diff", "limit": 50_000})),
        env.reeve(&["show", &id, "--diff"]).stdout
    );
    assert_contains(mcp.read_all(json!({"id": id, "paths": ["f77"]})), "+77\n");
}

#[test]
fn many_long_results_at_once_are_bounded_too() {
    let long = "x".repeat(20_000);
    let env = TestEnvironment::new(build_script(json!([{"say": long}, {"run": format!("touch {long}")}])));
    let mut mcp = Mcp::connect(&env);
    let ids: Vec<_> = (0..8).map(|_| start(&mut mcp, &env, json!({"worktree": true}))).collect();
    ids.iter().for_each(|id| assert_contains(mcp.wait(id).1, "task_show with part \"pending\""));
    let (all, _) = mcp.call("task_wait", json!({"ids": ids}));
    assert!(mcp.last_bytes() < 8000, "{}", mcp.last_bytes());
    assert_eq!(collect_field(&all["tasks"], "id"), ids);
    assert_contains(mcp.read_all(json!({"id": ids[0], "part": "pending"})), &format!("run touch {long}\n"));
}

#[test]
fn a_caller_can_tighten_but_not_loosen() {
    let env = TestEnvironment::new(build_script(json!([edit_file("b", "b")])));
    let mut mcp = Mcp::connect(&env);
    let loose = json!({"workspace": env.project, "prompt": "go", "approval": "allow"});
    assert_contains(mcp.call_expecting_error("task_start", loose), "only the user can loosen it");
    let id = start(&mut mcp, &env, json!({"approval": "read-only"}));
    assert_eq!(collect_field(&mcp.wait(&id).0["denied"], "rule"), ["read-only"]);

    env.run(&["--approval=allow", "go"]);
    assert_contains(
        mcp.call_expecting_error("task_continue", json!({"id": "t", "prompt": "mine now"})),
        "only the user can continue it",
    );

    // A check is a command like any other, not a way to run one unjudged.
    let id = start(&mut mcp, &env, json!({"checks": ["git gc"]}));
    assert_eq!(mcp.wait(&id).0["pending"][0]["title"], "Run a check");
}

#[test]
fn bad_arguments_are_named() {
    let env = TestEnvironment::new(json!({}));
    let mut mcp = Mcp::connect(&env);
    for (tool, arguments, part) in [
        ("task_start", json!({"prompt": "go"}), "missing field `workspace`"),
        ("task_start", json!({"workspace": "relative", "prompt": "go"}), "give an absolute path"),
        (
            "task_start",
            json!({"workspace": env.project, "prompt": "go", "forbidden": ["x"]}),
            "unknown field `forbidden`",
        ),
        ("task_start", json!({"workspace": env.project, "prompt": "go", "allow": "src"}), "allow: invalid type"),
        (
            "task_start",
            json!({"workspace": env.project, "prompt": "go", "output_schema": {"type": 1}}),
            "not a valid JSON Schema",
        ),
        ("task_wait", json!({"ids": []}), "give 1 to 64 ids"),
        ("task_show", json!({"id": "nope", "part": "log"}), "not_found"),
    ] {
        assert_contains(mcp.call_expecting_error(tool, arguments), part);
    }
}

#[test]
fn a_worktree_task_is_applied_or_discarded() {
    let env = TestEnvironment::new(build_script(json!([edit_file("b", "work")])));
    let mut mcp = Mcp::connect(&env);
    let ids = [(); 2].map(|()| start(&mut mcp, &env, json!({"worktree": true})));
    ids.iter().for_each(|id| assert_contains(mcp.wait(id).1, "use task_apply"));
    mcp.call("task_apply", json!({"id": ids[0]}));
    env.sh("echo mine >> b");
    assert_contains(mcp.call_expecting_error("task_apply", json!({"id": ids[1]})), "The files: b");
    assert_eq!(mcp.call("task_apply", json!({"id": ids[1], "discard": true})).0["worktree"], "discarded");
    assert_eq!(env.read("b").unwrap(), "workmine\n");
    assert_contains(mcp.call("agents", json!({})).1, "worker (default): installed");
}

#[test]
fn a_patch_for_an_agent_leaves_out_what_no_agent_may_read() {
    let env = TestEnvironment::new(build_script(json!([{"shell": "echo more | tee -a a.txt .env"}])));
    env.configure("[[rules]]\ndecision = 'deny'\nread = '.env'");
    env.sh("echo hunter2 > .env");
    let mut mcp = Mcp::connect(&env);
    let id = start(&mut mcp, &env, json!({"model": ""}));
    assert_eq!(collect_field(&mcp.wait(&id).0["changes"], "path"), [".env", "a.txt"]);
    let patch = mcp.read_all(json!({"id": id, "part": "diff"}));
    assert!(patch.contains("a.txt") && !patch.contains("hunter2"), "{patch}");
    assert_eq!(mcp.read_all(json!({"id": id, "paths": ["*.txt", ".env"]})), patch);
    assert_contains(env.reeve(&["show", &id, "--diff"]).stdout, "hunter2");
}
