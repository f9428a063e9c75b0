//! Tasks on a copy of the project, and what becomes of their work.

use crate::support::*;

#[test]
fn eight_tasks_run_at_once_in_a_dirty_repository_and_are_applied_in_turn() {
    // Each task changes its own line of one file, except that the last takes the first's.
    let line = |task: usize| if task == 7 { 10 } else { 10 + 10 * task };
    let reaction = |task: usize| {
        let change = json!({"path": "shared", "old": format!("\n{}\n", line(task)), "new": format!("\ntask {task}\n")});
        json!({"when": format!("task {task}"), "steps": [{"edit": change}, {"shell": format!("cat a.txt untracked > saw-{task}")}, {"run": "git gc"}]})
    };
    let env = TestEnvironment::new(json!({"reactions": (0..8).map(reaction).collect::<Vec<_>>()}));
    env.sh("seq 99 > shared; git add -A; git commit -qm shared; echo mine >> shared; echo staged > a.txt; git add a.txt; echo u > untracked");
    let git_state = || env.sh("git for-each-ref; git diff --cached");
    let (before, ids) = (git_state(), (0..8).map(|task| format!("t{task}")).collect::<Vec<_>>());

    for (task, id) in ids.iter().enumerate() {
        env.submit(id, &["--worktree", &format!("task {task}")]);
    }
    let waiting: Vec<_> = ids.iter().map(|id| env.json(&["wait", id])).collect();
    assert_eq!(env.json(&["service", "status"])["running_tasks"], 8);
    waiting.iter().for_each(|task| assert_completed(&env.answer(task, &["deny"])));
    assert_eq!(env.sh("ls"), "a.txt\nshared\nuntracked\n");

    for (task, id) in ids.iter().enumerate().take(7) {
        assert_eq!(env.json(&["apply", id]), json!({"written": [format!("saw-{task}"), "shared"], "conflicts": []}));
    }
    let files = env.sh("cksum *");
    let output = env.reeve(&["apply", "t7"]);
    assert_eq!(
        (output.code, output.stdout.as_str(), env.sh("cksum *")),
        (1, "shared: conflicts with the project's version\n", files)
    );

    let tasks: String = (0..7).map(|task| format!("task {task}\n")).collect();
    assert_eq!(
        env.sh("grep '[a-z]' shared; cat saw-6 a.txt untracked"),
        format!("{tasks}mine\nstaged\nu\nstaged\nu\n")
    );
    assert_eq!((git_state(), env.sh("git worktree list").lines().count()), (before, 1));
}

#[test]
fn prune_keeps_work_that_was_neither_applied_nor_discarded() {
    let env = TestEnvironment::new(build_script(json!([edit_file("b", "work")])));
    for id in ["kept", "discarded"] {
        env.start(id, &["--worktree", "go"]);
    }
    let directory = env.json(&["discard", "discarded"])["directory"].clone();
    assert!(!std::path::Path::new(directory.as_str().unwrap()).exists());
    assert_contains(env.reeve(&["continue", "discarded", "more"]).stderr, "has been discarded");
    assert_eq!(env.json(&["prune"])["tasks"], 0);
    assert_eq!(env.json(&["prune", "--older-than=0s"]), json!({"tasks": 1, "snapshots_swept": true}));

    assert_eq!(collect_field(&env.json(&["list"]), "id"), ["kept"]);
    assert_eq!(env.reeve(&["apply", "kept"]).code, 0);
    assert_eq!(env.read("b").unwrap(), "work");
    assert_eq!((env.reeve(&["revert", "kept"]).code, env.read("b")), (0, None));
}

#[test]
fn work_is_listed_until_it_is_applied_and_can_be_applied_again_after_a_revert() {
    let env = TestEnvironment::new(build_script(json!([edit_file("b", "work")])));
    env.run(&["--worktree", "go"]);
    assert_contains(env.reeve(&["list"]).stdout, "completed, to apply");
    env.sh("for step in apply revert apply; do \"$REEVE\" $step t; done");
    assert_eq!((env.read("b").unwrap(), &env.json(&["show", "t"])["notes"]), ("work".into(), &json!([])));
    assert!(!env.reeve(&["list"]).stdout.contains("to apply"));
    env.sh("echo mine > b; \"$REEVE\" apply t; grep mine b");
}

#[test]
fn what_the_user_touches_up_in_the_worktree_is_applied_but_not_what_set_up_and_checks_made() {
    let settings = "worktree_setup = 'cp \"$REEVE_PROJECT/.git/HEAD\" set-up'";
    let env = TestEnvironment::unconfined(settings, build_script(json!([{"shell": "cp set-up b"}])));
    let task = env.run(&["--worktree", "--check=touch checked", "go"]);
    assert_completed(&task);
    std::fs::write(std::path::Path::new(task["directory"].as_str().unwrap()).join("mine"), "").unwrap();
    assert_eq!(env.json(&["apply", "t"])["written"], json!(["b", "mine"]));
}

#[test]
fn a_workspace_may_be_a_part_of_the_repository() {
    let env = TestEnvironment::new(build_script(json!([{"shell": "cp ../a.txt copy"}])));
    env.sh("mkdir inner");
    assert_completed(&env.run(&["--worktree", "--dir=inner", "go"]));
    assert_eq!(env.json(&["apply", "t"]), json!({"written": ["copy"], "conflicts": []}));
    assert_eq!(env.read("inner/copy").unwrap(), "one\n");
}

#[test]
fn a_failed_set_up_is_reported_with_its_output() {
    let env = TestEnvironment::unconfined("worktree_setup = 'echo no network; exit 1'", json!({}));
    assert_failed(&env.run(&["--worktree", "go"]), "setup_failed", "no network");
    assert_eq!(env.read_messages("worker").len(), 0);
}

#[test]
fn changes_that_broke_a_rule_are_not_applied() {
    let env = TestEnvironment::new(build_shell_script(&["touch forbidden b", "rm forbidden"]));
    env.run(&["--worktree", "--forbid=forbidden", "touch forbidden b"]);
    assert_eq!((&env.json(&["apply", "t"])["error"]["code"], env.read("b")), (&json!("policy_violation"), None));
    env.reeve(&["continue", "t", "rm forbidden"]);
    assert_eq!(env.json(&["apply", "t"])["written"], json!(["b"]));
}

#[test]
fn a_worktree_of_the_callers_own_is_used_and_never_removed() {
    let env = TestEnvironment::new(build_script(json!([edit_file("b", "work")])));
    env.sh("git worktree add -q ../mine; git init -q ../unrelated");
    assert_contains(env.reeve(&["run", "--worktree=../unrelated", "go"]).stderr, "is not another worktree");
    assert_completed(&env.run(&["--worktree=../mine", "go"]));
    assert_eq!((env.read("b"), env.reeve(&["apply", "t"]).code), (None, 0));
    assert_eq!(env.sh("cat b ../mine/b"), "workwork");
}

#[test]
fn worktree_needs_neither_a_commit_nor_a_repository() {
    for setup in ["rm -rf .git", "rm -rf .git; git init -q"] {
        let env = TestEnvironment::new(build_script(json!([{"shell": "cp a.txt b"}])));
        env.sh(setup);
        assert_completed(&env.run(&["--worktree", "go"]));
        assert_eq!(env.json(&["apply", "t"])["written"], json!(["b"]));
    }
}

#[test]
fn copy_at_another_path_has_ignored_files_and_a_virtual_environment_that_names_it() {
    let env = TestEnvironment::new(build_script(
        json!([{"shell": "cat .env .venv/lib/site-packages/app.pth .venv/bin/tool > b"}]),
    ));
    env.sh("printf '%s\\n' .env .venv > .gitignore; echo KEY > .env; mkdir -p .venv/bin .venv/lib/site-packages; touch .venv/pyvenv.cfg
            echo \"$PWD/src\" > .venv/lib/site-packages/app.pth; echo \"#!$PWD/.venv/bin/python\" > .venv/bin/tool");
    for id in ["first", "reused"] {
        let task = env.json(&["run", "--id", id, "--worktree", "go"]);
        let directory = task["directory"].as_str().unwrap();
        assert_eq!(task["ignored_changes"], json!([]));
        env.json(&["apply", id]);
        assert_eq!(env.read("b").unwrap(), format!("KEY\n{directory}/src\n#!{directory}/.venv/bin/python\n"));
    }
}

#[test]
fn a_file_that_the_worker_only_ignores_is_not_deleted() {
    let env = TestEnvironment::new(build_shell_script(&["echo notes > .gitignore"]));
    env.sh("echo mine > notes");
    env.run(&["--worktree", "echo notes > .gitignore"]);
    env.reeve(&["continue", "t", "nothing"]);
    assert_eq!(env.json(&["apply", "t"])["written"], json!([".gitignore"]));
}

#[test]
fn a_change_that_was_asked_about_and_not_allowed_is_not_applied() {
    let env = TestEnvironment::new(build_script(json!([{"shell": "touch ci.yml"}])));
    env.configure("[[rules]]\ndecision = 'ask'\nwrite = 'ci.yml'");
    env.answer(&env.start("t", &["--worktree", "go"]), &["deny"]);
    assert_eq!((&env.json(&["apply", "t"])["error"]["code"], env.read("ci.yml")), (&json!("policy_violation"), None));
}

#[test]
fn a_worktree_with_edits_outside_the_workspace_is_kept_until_discarded() {
    let env = TestEnvironment::new(build_script(json!([{"shell": "touch b; touch -t 209901010000 ../a.txt"}])));
    env.sh("mkdir inner");
    env.run(&["--worktree", "--dir=inner", "go"]);
    let kept = std::path::PathBuf::from(env.json(&["apply", "t"])["kept"].as_str().unwrap());
    assert_eq!((&env.json(&["prune", "--older-than=0s"])["tasks"], kept.exists()), (&json!(0), true));
    assert_eq!((&env.json(&["discard", "t"])["worktree"], kept.exists()), (&json!("applied"), false));
}

#[test]
fn a_deletion_outside_the_workspace_keeps_the_worktree_too() {
    let env = TestEnvironment::new(build_script(json!([{"shell": "rm ../a.txt; touch new"}])));
    env.sh("mkdir part");
    assert_completed(&env.run(&["--dir=part", "--worktree", "go"]));
    assert!(env.json(&["apply", "t"])["kept"].is_string());
}

#[test]
fn apply_and_policy_check_need_no_adapter() {
    let env = TestEnvironment::new(build_script(json!([{"shell": "echo two > a.txt"}])));
    assert_completed(&env.run(&["--worktree", "go"]));
    env.configure("adapter = 'missing.wasm'");
    assert_contains(env.reeve(&["run", "go"]).stderr, "plugin `missing`");
    assert_eq!(env.json(&["policy", "check", "--read", "a.txt"])["decision"], "allow");
    assert_eq!(env.json(&["apply", "t"])["written"], json!(["a.txt"]));
}
