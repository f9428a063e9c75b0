//! The list of changes, the patch, and reverting. The worker crate's tests cover the many shapes of a change.

use crate::support::*;

#[test]
fn exactly_the_workers_changes_are_listed_whatever_it_claims_and_git_does() {
    let work = "git rm -q tests/gone; git mv old new; git commit -qm work; echo u > untracked";
    let env =
        TestEnvironment::new(build_script(json!([{"shell": work}, {"run": "git gc"}, {"say": "I changed nothing."}])));
    env.sh("mkdir tests; echo t > tests/gone; seq 20 > old; git add -A; git commit -qm base; git branch base
              echo stashed >> a.txt; git stash -q; echo dirty >> a.txt");
    let task = env.start("t", &["go"]);
    env.sh(
        "git worktree add -q ../elsewhere base; cd ../elsewhere; echo moved > moved; git add -A; git commit -qm moved",
    );
    let git_state = || env.sh("cksum .git/index; git for-each-ref");
    let before = git_state();

    let task = env.answer(&task, &["deny"]);
    assert_eq!(collect_field(&task["changes"], "path"), ["new", "tests/gone", "untracked"]);
    assert_eq!(collect_field(&task["changes"], "kind"), ["renamed", "deleted", "added"]);
    let reverted = env.reeve(&["revert", "t", "."]);
    assert_eq!(reverted.code, 1);
    assert_contains(reverted.stdout, "not restored: git's HEAD");
    assert_eq!(
        (env.sh("ls . tests"), env.read("a.txt").unwrap()),
        (".:\na.txt\nold\ntests\n\ntests:\ngone\n".into(), "one\ndirty\n".into())
    );
    assert_eq!(git_state(), before);
}

#[test]
fn revert_leaves_a_file_that_was_edited_since() {
    let env = TestEnvironment::new(build_script(json!([edit_file("a.txt", "worker\n"), edit_file("b", "worker\n")])));
    env.sh("rm -rf .git");
    env.run(&["go"]);
    env.sh("echo mine >> b");
    let output = env.reeve(&["revert", "t"]);
    assert_eq!((output.code, env.sh("cat a.txt b").as_str()), (1, "one\nworker\nmine\n"));
    assert_contains(output.stdout, "b: left alone");
}

#[test]
fn revert_waits_for_nobody_and_disturbs_no_running_task() {
    let env = TestEnvironment::new(
        json!({"reactions": [{"when": "hold", "steps": [{"run": "git gc"}]}, {"steps": [edit_file("b", "b")]}]}),
    );
    env.run(&["go"]);
    env.start("holder", &["hold"]);
    assert_contains(env.reeve(&["revert", "t"]).stderr, "a task is running in");
    assert_contains(env.reeve(&["revert", "holder"]).stderr, "has not ended");
}

#[test]
fn the_patch_can_be_had_for_some_paths_or_one_attempt_and_git_applies_it() {
    let turns = ["mkdir src; echo 1 > src/one; head -c 9 /dev/zero > binary", "echo 2 >> src/one; echo 2 > two"];
    let env = TestEnvironment::new(build_shell_script(&turns));
    env.run(&[turns[0]]);
    env.sh("echo user > between");
    let task = env.json(&["continue", "t", turns[1]]);
    assert_eq!(collect_field(&task["changes"], "path"), ["binary", "src/one", "two"]);
    assert_eq!(collect_field(&env.json(&["show", "t", "--attempt=2"])["changes"], "kind"), ["modified", "added"]);

    let added = |arguments: &[&str]| {
        let patch = env.reeve(&[&["show", "t"], arguments].concat()).stdout;
        patch.lines().filter(|line| line.starts_with('+')).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(added(&["--diff", "./src/"]), "+++ b/src/one +1 +2");
    assert_eq!(added(&["--attempt=2", "--diff"]), "+++ b/src/one +2 +++ b/two +2");
    env.sh("\"$REEVE\" show t --diff | git apply --reverse");
    assert_eq!(env.sh("ls"), "a.txt\nbetween\n");
}

#[test]
fn a_workspace_that_vanishes_is_no_success() {
    let env = TestEnvironment::new(build_shell_script(&["rm -r \"$PWD\""]));
    env.sh("mkdir inner");
    assert_failed(&env.run(&["--dir=inner", "rm -r \"$PWD\""]), "internal", "no longer exists");
}

#[test]
fn changes_that_could_not_be_listed_are_listed_before_the_next_attempt() {
    let work = "echo x > forbidden; mv \"$PWD\" ../away";
    let env = TestEnvironment::new(build_shell_script(&[work]));
    env.sh("mkdir inner");
    assert_failed(&env.run(&["--dir=inner", "--forbid=forbidden", work]), "internal", "cannot tell what changed");
    env.sh("mv away inner");
    assert_failed(&env.json(&["continue", "t", "nothing"]), "policy_violation", "added forbidden");
}

#[test]
fn revert_leaves_what_was_changed_while_the_service_was_dead() {
    let env = TestEnvironment::new(build_script(
        json!([{"shell": OrphanProcesses::START}, edit_file("own", "w"), edit_file("a.txt", "w"), {"run": "git gc"}]),
    ));
    env.start("t", &["go"]);
    env.kill_service();
    OrphanProcesses::of(&env).await_end();
    env.sh("echo mine | tee -a a.txt > mine; touch -t 209901010000 a.txt mine");
    assert_failed(&env.json(&["wait", "t"]), "worker_lost", "");
    assert_eq!(env.json(&["revert", "t"]), json!({"written": [], "conflicts": ["a.txt", "mine", "own"]}));
    assert_eq!(env.json(&["revert", "t", "own"]), json!({"written": ["own"], "conflicts": []}));
}

#[test]
fn revert_does_not_delete_an_ignored_file_that_the_worker_moved() {
    let env = TestEnvironment::new(build_script(json!([{"shell": "mv .env backup"}])));
    env.sh("echo .env > .gitignore; echo only-copy > .env; touch -t 200001010000 .env");
    env.run(&["go"]);
    assert_eq!((env.reeve(&["revert", "t"]).code, env.read("backup").unwrap().as_str()), (1, "only-copy\n"));
}

#[test]
fn in_place_only_what_a_tool_call_has_named_is_reverted_unasked() {
    let steps = [
        edit_file("own", "w"),
        edit_file("later", "w"),
        report_tool_call("in_progress", "mkdir made; touch made/file"),
        json!({"shell": "mkdir made; touch made/file scripted"}),
        report_tool_call("completed", "mkdir made; touch made/file"),
        json!({"run": "git gc"}),
        edit_file("earlier", "w"),
    ];
    let env = TestEnvironment::new(build_script(json!(steps)));
    let paused = env.start("t", &["go"]);
    env.sh("for file in a.txt earlier later; do echo user >> $file; done");
    let task = env.answer(&paused, &["deny"]);
    let unattributed: Value =
        task["changes"].as_array().unwrap().iter().filter(|change| change["unattributed"] == true).cloned().collect();
    let expected = ["a.txt", "earlier", "later", "scripted"];
    assert_eq!((collect_field(&unattributed, "path"), &task["workspace_mode"]), (expected.into(), &json!("in_place")));

    assert_eq!(env.json(&["revert", "t"]), json!({"written": ["made/file", "own"], "conflicts": expected}));
    assert_eq!(env.sh("\"$REEVE\" revert t . > /dev/null; ls; cat a.txt"), "a.txt\none\n");
    assert_eq!(env.sh("\"$REEVE\" revert t --undo > /dev/null; cat a.txt later own"), "one\nuser\nwuser\nw");
}

#[test]
fn in_place_revert_fails_if_an_ignored_file_is_lost() {
    let env =
        TestEnvironment::new(build_script(json!([{"shell": "git clean -fdxq; mkdir target; touch target/built"}])));
    env.sh("printf '%s\\n' .env target > .git/info/exclude; echo only-copy > .env");
    assert_eq!(collect_field(&env.run(&["go"])["ignored_changes"], "kind"), ["deleted", "added"]);
    let output = env.reeve(&["revert", "t"]);
    assert_eq!((output.code, output.stdout.as_str()), (1, "not restored: deleted .env, which git ignores\n"));
}
