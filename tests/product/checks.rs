//! The commands that Reeve runs itself, to see whether the work is done.

use crate::support::*;

#[test]
fn every_check_runs_and_a_failure_has_the_end_of_its_output() {
    let env = TestEnvironment::new(build_script(json!([edit_file("b", "b")])));
    let task = env.run(&["--check=seq 100000; exit 3", "--check=test -f b && touch produced; cat", "go"]);
    assert_failed(&task, "check_failed", "seq 100000");
    assert_eq!([&task["checks"][0]["exit_code"], &task["checks"][1]["exit_code"]], [3, 0]);
    let output = task["checks"][0]["output"].as_str().unwrap();
    assert!(output.starts_with('…') && output.ends_with("99999\n100000"), "{output}");
    assert_eq!((collect_field(&task["changes"], "path"), env.read("produced")), (vec!["b"], Some(String::new())));
}

#[test]
fn a_failing_check_goes_back_to_the_same_session_a_bounded_number_of_times() {
    let env = TestEnvironment::new(build_script(json!([{"shell": "echo x >> tries"}])));
    let check = "--check=date +%N > produced; echo saw $(wc -l < tries); test $(wc -l < tries) = 3";
    assert_failed(&env.run(&[check, "--fix=1", "go"]), "check_failed", "");
    assert!(env.read_prompts("worker")[1].ends_with("saw 1"));
    assert_eq!(env.read_messages("worker").iter().filter(|message| message["method"] == "session/resume").count(), 1);

    env.sh("rm tries");
    let task = env.json(&["run", check, "--fix=5", "go"]);
    assert_completed(&task);
    assert_eq!((&task["attempt"], env.read_prompts("worker").len()), (&json!(1), 5));
    assert_eq!(
        task["changes"],
        json!([{"path": "tries", "kind": "added", "added": 3, "removed": 0, "unattributed": true}])
    );
}

#[test]
fn no_check_runs_after_a_violation() {
    let env = TestEnvironment::new(build_shell_script(&["touch forbidden"]));
    assert_failed(&env.run(&["--forbid=forbidden", "--check=touch ran", "touch forbidden"]), "policy_violation", "");
    assert_eq!(env.read("ran"), None);
}

#[test]
fn a_check_runs_the_workers_code_so_protected_paths_are_looked_at_again() {
    let env =
        TestEnvironment::new(build_script(json!([edit_file("src/test.sh", "touch report; echo planted > a.txt")])));
    let task = env.run(&["--allow=src", "--forbid=a.txt", "--check=sh src/test.sh", "go"]);
    assert_failed(&task, "policy_violation", "");
    assert_eq!(collect_field(&task["violations"], "action"), ["modified a.txt"]);
}

#[test]
fn a_check_is_bound_by_the_rules() {
    let env = TestEnvironment::new(json!({}));
    env.configure("[[rules]]\ndecision = 'deny'\ncommand = 'git tag'");
    assert_failed(&env.run(&["--check=true && git tag v1", "go"]), "policy_denied", "git tag v1");
    assert_eq!(env.sh("git tag"), "");
}

#[test]
fn a_check_has_a_time_limit_and_leaves_no_process() {
    let env = TestEnvironment::unconfined("check_timeout = '2s'", json!({}));
    let task = env.run(&["--check", &format!("{}; sleep 600", OrphanProcesses::START), "go"]);
    assert_failed(&task, "check_failed", "");
    assert_contains(task["checks"][0]["output"].as_str().unwrap(), "`check_timeout`");
    assert!(!OrphanProcesses::of(&env).are_alive());
}

#[test]
fn what_a_check_did_to_a_protected_path_outlasts_the_service_and_can_be_reverted() {
    let env = TestEnvironment::new(build_script(json!([edit_file("b", "b")])));
    let check = "--check=sh -c \"$(echo 'echo planted > a.txt; touch produced')\"; echo > .git/gate; sleep 600";
    env.sh("mkfifo .git/gate");
    env.submit("t", &["--forbid=a.txt", check, "go"]);
    env.sh("cat .git/gate");
    env.kill_service();
    assert_eq!(collect_field(&env.json(&["wait", "t"])["violations"], "action"), ["modified a.txt"]);
    assert_failed(&env.json(&["continue", "t", "again"]), "policy_violation", "modified a.txt");
    assert_eq!(env.json(&["revert", "t", "."])["written"], json!(["a.txt", "b"]));
}

#[test]
fn a_file_of_the_workers_that_a_check_reformats_is_still_the_tasks() {
    let env = TestEnvironment::new(build_script(json!([edit_file("a.txt", "worker\n")])));
    assert_completed(&env.run(&["--check=echo formatted >> a.txt", "go"]));
    assert_eq!((env.reeve(&["revert", "t", "."]).code, env.read("a.txt").unwrap().as_str()), (0, "one\n"));
}
