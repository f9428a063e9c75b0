//! Runs each multi-step operation once for every file operation in it, with a kill or an error injected there.

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
compile_error!("this suite traces the system calls of Linux on x86-64");

#[path = "../support/mod.rs"]
mod support;
mod tracer;

use std::time::Duration;

use support::*;
use tracer::{Fault, TracedService};

const STEP_TIMEOUT: Duration = Duration::from_mins(2);
/// What the worker does to `ORIGINAL_FILES`.
const WORK: &str = "rm a.txt; echo worker > uncommitted; mkdir new; echo worker > new/file";
const ORIGINAL_FILES: &str = "./a.txt:one\n./uncommitted:user\n";
const CHANGED_FILES: &str = "./new/file:worker\n./uncommitted:worker\n";

/// A project with uncommitted work. With `has_many_files`, its snapshots are packs.
fn create_environment(has_many_files: bool) -> TestEnvironment {
    let env = TestEnvironment::new(build_script(json!([{"shell": WORK}])));
    env.sh("echo user > uncommitted");
    if has_many_files {
        env.sh("mkdir many; for n in $(seq 70); do echo $n > many/$n; done");
    }
    env
}

fn read_files(env: &TestEnvironment) -> String {
    env.sh("grep -r '' . --exclude-dir=.git --exclude-dir=many | sort")
}

/// Runs `command` on the current state of `env` with a fault at each step in turn, and then `verify`.
fn inject_at_every_step(env: &TestEnvironment, command: &[&str], verify: impl Fn()) {
    inject_at_steps(env, command, 1, verify);
}

fn inject_at_steps(env: &TestEnvironment, command: &[&str], stride: usize, verify: impl Fn()) {
    let is_first_start = !env.root.join("reeve/tasks.db").exists();
    env.reeve(&["service", "stop"]);
    let in_root = |script: &str| env.sh(&format!("cd '{}'; {script}", env.root.display()));
    in_root("mkdir saved; cp -a home reeve saved");
    for fault in [Fault::Kill, Fault::Error] {
        for step in (0..).step_by(stride) {
            env.watchdog.reset(STEP_TIMEOUT);
            in_root("rm -rf home reeve; cp -a saved/* .");
            let service = TracedService::start(env, fault, step, is_first_start);
            let output = env.reeve(command);
            let Some(operation) = service.stop(env) else {
                assert_eq!(output.code, 0, "{}", output.stderr);
                assert!(step > 5, "only {step} operations were traced");
                break;
            };
            println!("{fault:?} at step {step}, {operation}: {}", output.stderr.lines().last().unwrap_or_default());
            verify();
            env.reeve(&["service", "stop"]);
            assert_eq!(in_root("ls -A reeve/snapshots/tmp"), "");
        }
    }
}

/// A new task lists exactly its changes, and reverting it restores the user's files.
fn assert_new_task_reverts(env: &TestEnvironment) {
    assert_eq!(read_files(env), ORIGINAL_FILES);
    let task = env.json(&["run", "--id=new", "go"]);
    assert_completed(&task);
    assert_eq!(collect_field(&task["changes"], "path"), ["a.txt", "new/file", "uncommitted"]);
    env.sh("\"$REEVE\" revert new .");
    assert_eq!(read_files(env), ORIGINAL_FILES);
}

fn check_interrupted_task(env: &TestEnvironment) {
    inject_at_every_step(env, &["run", "--id=t", "go"], || {
        if env.json(&["wait", "t"])["error"]["code"] != "not_found" {
            env.sh("\"$REEVE\" revert t .");
        }
        assert_new_task_reverts(env);
    });
}

#[test]
fn interrupted_first_task_can_be_reverted() {
    check_interrupted_task(&create_environment(false));
}

#[test]
fn interrupted_task_with_pack_can_be_reverted() {
    let env = create_environment(true);
    env.sh("\"$REEVE\" service start");
    check_interrupted_task(&env);
}

#[test]
fn interrupted_isolated_task_applies_its_files_and_commit_or_nothing() {
    // It can be repeated, since `continue` inherits what an interrupted attempt has done.
    let work = "rm -f a.txt; echo worker > uncommitted; mkdir -p new; echo worker > new/file; echo worker > .env
                git add -A a.txt new 2> /dev/null; git commit -qm work > /dev/null";
    let env = TestEnvironment::with("", build_script(json!([{"shell": work}])));
    env.sh("echo user > uncommitted; mkdir many; (cd many; seq 300 | xargs touch); printf '%s\\n' many .env > .git/info/exclude");
    // Leaves a copy in the pool.
    env.sh("\"$REEVE\" run --id=first go; \"$REEVE\" revert first");
    let describe = || read_files(&env) + &env.sh("git log --all --format=%s; git status --short");
    let (original, changed) = (describe(), format!("{CHANGED_FILES}work\nfirst\n?? uncommitted\n"));
    // It has about 200 steps.
    let stride = std::env::var("REEVE_FAULT_STRIDE").map_or(1, |value| value.parse().unwrap());
    inject_at_steps(&env, &["run", "--id=t", "--check=touch many/checked", "go"], stride, || {
        let task = env.json(&["wait", "t"]);
        assert!(
            describe() == changed || describe() == original && task["status"] != "completed",
            "{}{task:#}",
            describe()
        );
        if task["error"]["code"] == "not_found" {
            assert_completed(&env.run(&["go"]));
        } else if describe() == original {
            assert_completed(&env.json(&["continue", "t", "again"]));
        }
        assert_eq!(describe(), changed);
        env.sh("\"$REEVE\" revert t");
        assert_eq!(describe(), original);
    });
}

#[test]
fn interrupted_revert_changes_all_files_or_none() {
    let env = create_environment(false);
    assert_completed(&env.run(&["go"]));
    inject_at_every_step(&env, &["revert", "t", "."], || {
        env.sh("\"$REEVE\" show t");
        let files = read_files(&env);
        assert!(files == ORIGINAL_FILES || files == CHANGED_FILES, "{files}");
        env.sh("\"$REEVE\" revert t .");
        assert_eq!(read_files(&env), ORIGINAL_FILES);
    });
}

#[test]
fn interrupted_apply_changes_all_files_or_none() {
    let env = create_environment(false);
    assert_completed(&env.run(&["--worktree", "go"]));
    inject_at_every_step(&env, &["apply", "t"], || {
        env.sh("\"$REEVE\" show t");
        let files = read_files(&env);
        assert!(files == ORIGINAL_FILES || files == CHANGED_FILES, "{files}");
        env.sh("\"$REEVE\" apply t");
        assert_eq!(read_files(&env), CHANGED_FILES);
    });
}

#[test]
fn interrupted_prune_keeps_needed_snapshots() {
    let env = create_environment(true);
    env.sh("echo pruned > many/1; \"$REEVE\" run --id=old go; \"$REEVE\" revert old .; echo 1 > many/1");
    assert_completed(&env.run(&["--worktree", "go"]));
    inject_at_every_step(&env, &["prune", "--older-than=0s"], || {
        assert_new_task_reverts(&env);
        env.sh("\"$REEVE\" prune --older-than=0s");
        assert_eq!(collect_field(&env.json(&["list"]), "id"), ["t"]);
        let objects = env.sh("git -C \"$REEVE_HOME/snapshots\" cat-file --batch-all-objects --batch | tr -cd a-z");
        assert!(!objects.contains("pruned"));
        env.sh("git -C \"$REEVE_HOME/snapshots\" fsck; \"$REEVE\" apply t; \"$REEVE\" revert t");
        assert_eq!(read_files(&env), ORIGINAL_FILES);
    });
}
