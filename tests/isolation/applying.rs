//! All of an attempt's work reaches the project, or none.

use crate::fixture::*;
use crate::support::watching::{Dsh, Watcher};
use crate::support::*;

#[test]
fn unfinished_work_stays_pending_until_it_is_continued_forced_or_discarded() {
    let project = Project::with_ignored_files();
    let before = project.describe_state();
    for id in ["continued", "forced", "discarded"] {
        project
            .set_scripts(&format!("echo w > {id}; git add {id}; git commit -qm {id}; echo x > node_modules/{id}"), "");
        assert_state(&project.json(&["run", "--id", id, "crash"]), "failed", "pending");
    }
    assert_eq!(project.json(&["prune", "--older-than=0s"])["tasks"], 0);
    assert_eq!((project.reeve(&["revert", "forced"]).code, project.describe_state()), (0, before));
    assert_contains(project.reeve(&["list"]).stdout, "failed: crashed, to apply");

    project.sh("echo later > later");
    let task = project
        .continue_with("continued", "cat continued node_modules/continued; git log -1 --format=%s; git status --short");
    assert_eq!(project.read_output(), "w\nx\ncontinued\n");
    assert_state(&task, "completed", "applied");

    assert_contains(project.reeve(&["apply", "forced"]).stderr, "--force");
    assert_eq!(project.json(&["apply", "forced", "--force"])["written"], json!(["forced"]));
    assert_eq!(project.json(&["discard", "discarded"])["workspace_state"], "discarded");
    assert_contains(project.reeve(&["apply", "discarded", "--force"]).stderr, "has been discarded");
    assert_eq!(project.sh("git status --short; git branch"), "?? forced\n?? later\n* main\n  reeve/forced\n");
}

#[test]
fn fallback_inherits_pending_work() {
    let project = Project::new();
    project.add_agent("second", build_script(json!([{"shell": "cp b c"}])));
    project.set_scripts("echo b > b", "");
    let task = project.run(&["--fallback=second", "crash"]);
    assert_state(&task, "completed", "applied");
    assert_eq!(project.sh("cat b c"), "b\nb\n");
}

#[test]
fn continue_after_an_apply_starts_from_the_project_as_it_is_now() {
    let project = Project::new();
    project.run_script("t", &[], "echo b > b");
    project.sh("echo user >> a.txt");
    let task = project.continue_with("t", "cat a.txt >> b");
    assert_changes(&task, &["b"]);
    assert_eq!(project.sh("cat b; \"$REEVE\" revert t > /dev/null; cat *"), "b\none\nuser\none\nuser\n");

    assert_state(&project.json(&["show", "t"]), "completed", "reverted");
    assert_changes(&project.continue_with("t", "echo c > c"), &["c"]);
    assert_eq!(project.sh("ls"), "a.txt\nc\n");
}

#[test]
fn violation_never_reaches_the_project() {
    let project = Project::new();
    let task = project.run_script("t", &["--forbid=new"], "touch new b");
    assert_failed(&task, "policy_violation", "Nothing was applied");
    assert_eq!(project.json(&["apply", "t", "--force"])["error"]["code"], "policy_violation");
    assert_eq!(project.sh("ls"), "a.txt\n");
    assert_state(&project.continue_with("t", "rm new"), "completed", "applied");
    assert_eq!(project.sh("ls"), "a.txt\nb\n");
}

#[test]
fn conflict_applies_nothing() {
    let project = Project::new();
    let task = project.run_interleaved(
        &[],
        ["echo worker > a.txt; echo b > b; git add b; git commit -qm b", "echo user > a.txt", ""],
    );
    assert_failed(&task, "apply_conflict", "a.txt");
    assert_eq!(project.sh("cat *; git log --all --format=%s"), "user\nfirst\n");
    assert_eq!(
        project.sh("git checkout -q a.txt; \"$REEVE\" apply t > /dev/null; cat *; git log --format=%s"),
        "worker\nb\nb\nfirst\n"
    );
}

#[test]
fn revert_after_a_merge_keeps_the_users_edit() {
    let project = Project::new();
    project.sh("seq 9 > a.txt");
    project.run_interleaved(&[], ["echo worker >> a.txt", "sed -i 1s/1/user/ a.txt", ""]);
    assert_eq!(
        project.sh("grep '[a-z]' a.txt; \"$REEVE\" revert t > /dev/null; grep '[a-z]' a.txt"),
        "user\nworker\nuser\n"
    );
}

#[test]
fn named_revert_saves_what_it_overwrites() {
    let project = Project::new();
    project.run_script("t", &[], "echo worker > a.txt");
    project.sh("echo mine > a.txt");
    assert_eq!((project.reeve(&["revert", "t"]).code, project.read("a.txt").unwrap()), (1, "mine\n".into()));
    assert_contains(project.reeve(&["revert", "t", "a.txt"]).stderr, "`reeve revert t --undo` brings it back");
    assert_eq!(
        project.sh("cat a.txt; \"$REEVE\" prune > /dev/null; \"$REEVE\" revert t --undo > /dev/null; cat a.txt"),
        "one\nmine\n"
    );
}

#[test]
fn held_workspace_can_be_edited_and_continued() {
    let project = Project::with_ignored_files();
    let task = project.run_script("t", &["--worktree"], "echo b > b");
    assert_state(&task, "completed", "pending");
    project.sh(&format!("test ! -e b; cd {}; echo touched >> b", task["directory"]));
    project.continue_with("t", "cat b node_modules/dep/index.js > c");
    project.sh(&format!("cd {}; rm a.txt", task["directory"]));
    assert_eq!(project.json(&["apply", "t"])["written"], json!(["a.txt", "b", "c"]));
    assert_eq!(project.sh(&format!("test ! -e {}; cat c", task["directory"])), "b\ntouched\nreal\n");
}

#[test]
fn tasks_in_one_directory_start_from_each_others_results() {
    let project = Project::new();
    project.set_scripts("echo $REEVE_TASK >> a.txt", "");
    for id in ["first", "second", "third"] {
        project.submit(id, &["go"]);
    }
    assert_completed(&project.json(&["wait", "third"]));
    assert_eq!(project.read("a.txt").unwrap(), "one\nfirst\nsecond\nthird\n");
}

#[test]
fn task_blocks_neither_dsh_nor_the_lock_and_its_apply_waits() {
    let project = Project::with_settings("max_parallel = 1");
    let mut dsh = Dsh::attach(&project);
    let watcher = Watcher::connect(&project, &dsh);
    project.set_scripts("echo b > b", "");
    let paused = project.start("t", &["pause"]);
    assert_eq!(dsh.write(project.project.join("a.txt").to_str().unwrap()), "pass");
    watcher.call("lock_acquire", json!({"owner": "reviewer", "paths": [project.project]}));
    project.reeve(&["reply", "t", paused["pending"][0]["id"].as_str().unwrap(), "deny"]);
    project.await_event("t", "waiting to apply");
    assert_eq!(project.read("b"), None);
    watcher.call("lock_release", json!({"owner": "reviewer"}));
    assert_state(&project.json(&["wait", "t"]), "completed", "applied");
}

#[test]
fn bridge_task_is_applied_after_any_ending_unless_it_breaks_a_rule() {
    let project = Project::new();
    project.configure(&format!(
        "[agents.zcode]\nlike = 'demo'\ncommand = {}",
        json!([get_binary_path(), "scripted-worker", project.root.join("worker.json")])
    ));
    let mut bridge = mcp::Mcp::start(&mut project.command(&["mcp", "--tools=zcode"]));
    for (id, script, status, state) in
        [("allowed", "touch b", "crashed", "applied"), ("forbidden", "touch c new", "policy_violation", "pending")]
    {
        project.set_scripts(script, "");
        bridge.call("zcode_task", json!({
            "task_id": id, "workspace": project.project, "objective": "crash", "requirements": [], "allowed_paths": [],
            "forbidden_paths": ["new"], "acceptance_criteria": [], "test_commands": [],
        }));
        let task = project.json(&["wait", id]);
        assert_failed(&task, status, "");
        assert_state(&task, "failed", state);
    }
    assert_eq!(project.sh("ls"), "a.txt\nb\n");
}

#[test]
fn work_survives_a_killed_service() {
    let project = Project::with_ignored_files();
    project.set_scripts("echo b > b; git add b; git commit -qm b; rm -r node_modules/dep; echo KEY=2 > .env", "");
    project.start("t", &["pause"]);
    project.kill_service();
    let task = project.json(&["wait", "t"]);
    assert_failed(&task, "worker_lost", "");
    assert_changes(&task, &["b"]);
    assert_eq!(
        (list_ignored_changes(&task), project.read("b")),
        (vec!["modified .env 1".into(), "modified node_modules 301".into()], None)
    );
    assert_state(&project.continue_with("t", "cat .env; ls node_modules"), "completed", "applied");
    assert_eq!((project.read_output(), project.sh("git log -1 --format=%s")), ("KEY=2\n".into(), "b\n".into()));
}

#[test]
fn named_path_is_no_glob_and_must_match() {
    let project = Project::with_ignored_files();
    project.run_script("t", &[], "touch '[id].tsx' i.tsx d.tsx; echo KEY=2 > .env");
    assert_eq!(project.json(&["revert", "t", "[id].tsx"])["written"], json!(["[id].tsx"]));
    project.assert_usage_error(&["revert", "t", "typo"], "no change that matches typo");
    assert_eq!(project.json(&["apply", "t", "--include=.env"])["written"], json!([".env"]));
    assert_eq!(project.json(&["revert", "t", "*.tsx"])["written"], json!(["d.tsx", "i.tsx"]));
    assert_eq!(project.json(&["revert", "t", "--undo"])["written"], json!(["[id].tsx", "d.tsx", "i.tsx"]));
}

#[test]
fn removal_of_the_users_uncommitted_work_is_named() {
    let project = Project::new();
    project.sh("echo mine >> a.txt; echo draft > draft; echo moved > old");
    let task = project.run_script("t", &[], "mv old new; git add new; git clean -fdq; git restore a.txt");
    assert_note(&task, "removed your uncommitted work in a.txt, draft;");
    assert_eq!(project.run_script("u", &[], "echo two > a.txt")["notes"], json!([]));
}

#[test]
fn held_workspace_with_a_stash_is_kept() {
    let project = Project::new();
    let directory =
        project.run_script("t", &["--worktree"], "touch b; git add b; git commit -qm b")["directory"].clone();
    project.sh(&format!("cd {directory}; echo mine >> a.txt; git stash -q"));
    assert_eq!(project.json(&["apply", "t"])["kept"], directory);
    assert_eq!(project.json(&["apply", "t"])["written"], json!([]));
    assert_eq!(collect_field(&project.json(&["show", "t"])["commits"], "subject"), ["b"]);
    project.sh(&format!("(cd {directory}; git stash show); \"$REEVE\" discard t; test ! -e {directory}"));
}

#[test]
fn revert_restores_empty_directories_that_a_file_replaced() {
    let project = Project::new();
    project.sh("mkdir -p empty/inner; chmod 750 empty");
    let before = project.describe_state();
    assert_state(&project.run_script("t", &[], "rm -r empty; touch empty"), "completed", "applied");
    project.sh("\"$REEVE\" revert t");
    assert_eq!(project.describe_state(), before);
}
