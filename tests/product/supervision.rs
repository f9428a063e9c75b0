//! However a task ends, no process of it is left; and however its caller ends, the task goes on.

use std::os::unix::process::CommandExt;

use crate::support::*;

/// A worker behind a wrapper, with orphan processes, that never ends its turn and takes no notice of a cancel.
fn stubborn() -> (TestEnvironment, OrphanProcesses) {
    let env = TestEnvironment::new(build_script(
        json!([{"shell": OrphanProcesses::START}, edit_file("b", "b"), {"say": "started"}, {"shell": "sleep 600"}]),
    ));
    let orphans = OrphanProcesses::of(&env);
    (env, orphans)
}

#[test]
fn nothing_outlives_a_completed_task() {
    let env = TestEnvironment::new(build_script(json!([{"shell": OrphanProcesses::START}])));
    assert_completed(&env.run(&["go"]));
    assert!(!OrphanProcesses::of(&env).are_alive());
}

#[test]
fn an_exit_is_noticed_though_a_child_holds_the_pipes() {
    let env = TestEnvironment::new(build_script(json!([{"shell": OrphanProcesses::START}, {"exit": 3}])));
    assert_failed(&env.run(&["go"]), "crashed", "exited with code 3");
    assert!(!OrphanProcesses::of(&env).are_alive());
}

#[test]
fn nothing_outlives_a_cancel_and_the_changes_are_listed() {
    let (env, orphans) = stubborn();
    env.submit("t", &["go"]);
    env.await_event("t", r#""text":"started""#);
    assert!(orphans.are_alive());
    let task = env.json(&["cancel", "t"]);
    assert_eq!((&task["status"], collect_field(&task["changes"], "path")), (&json!("cancelled"), vec!["b"]));
    assert!(!orphans.are_alive());
}

#[test]
fn nothing_outlives_a_timeout() {
    let (env, orphans) = stubborn();
    assert_failed(&env.run(&["--timeout=3s", "go"]), "timeout", "3s");
    assert!(!orphans.are_alive());
    assert_eq!(env.reeve(&["wait", "t"]).code, 124);
}

#[test]
fn nothing_outlives_the_service() {
    let (env, orphans) = stubborn();
    env.submit("t", &["go"]);
    env.await_event("t", r#""text":"started""#);
    env.kill_service();
    // No client runs meanwhile, so no new service is what ends them.
    orphans.await_end();
    assert_failed(&env.json(&["show", "t"]), "worker_lost", "continue the task");
}

#[test]
fn a_task_outlives_its_callers_process_group() {
    let env = TestEnvironment::new(build_script(
        json!([{"say": "started"}, {"shell": "cat .git/gate >&2"}, edit_file("b", "b")]),
    ));
    env.sh("mkfifo .git/gate");
    let mut caller = env.command(&["run", "--id=t", "go"]).process_group(0).spawn().unwrap();
    std::io::Read::read_exact(caller.stdout.as_mut().unwrap(), &mut [0; 7]).unwrap();
    env.sh(&format!("kill -s KILL -- -{}; echo > .git/gate", caller.id()));
    caller.wait().unwrap();
    assert_eq!(collect_field(&env.json(&["wait", "t"])["changes"], "path"), ["b"]);
}

#[test]
fn a_worker_that_ignores_a_cancel_is_forced_by_the_grace_limit_or_a_second_signal() {
    for signals in [&["INT"][..], &["INT", "TERM"]] {
        let (env, orphans) = stubborn();
        let mut caller = env.command(&["run", "--id=t", "go"]).spawn().unwrap();
        std::io::Read::read_exact(caller.stdout.as_mut().unwrap(), &mut [0; 7]).unwrap();
        for signal in signals {
            env.sh(&format!("kill -s {signal} {}", caller.id()));
        }
        assert_eq!((CommandOutput::from(caller).code, &env.json(&["show", "t"])["status"]), (137, &json!("cancelled")));
        assert!(!orphans.are_alive());
    }
}
