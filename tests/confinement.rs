//! What bubblewrap stops, with a scripted worker that never asks. These fail where it does not work.

#![cfg(target_os = "linux")]

mod support;

use support::*;

/// A worker that tries each command. Every turn writes the ones that succeeded to a file in the scratch root.
fn trying(commands: &[&str]) -> TestEnvironment {
    let attempt =
        |command: &&str| json!({"shell": format!("if ({command}) >&2; then echo '{command}' >> \"$DONE\"; fi")});
    let env = TestEnvironment::with("confinement = 'required'", build_script(commands.iter().map(attempt).collect()));
    env.configure(&format!("env = {{ DONE = {}, ROOT = {} }}", json!(env.root.join("done")), json!(env.root)));
    env
}

/// The worker manages exactly `possible`, and none of `stopped`. Returns the task.
#[track_caller]
fn check(
    prepare: impl Fn(&TestEnvironment),
    options: &[&str],
    possible: &[&str],
    stopped: &[&str],
) -> (TestEnvironment, Value) {
    let env = trying(&[possible, stopped].concat());
    prepare(&env);
    let task = env.run(&[options, &["go"]].concat());
    assert_eq!(task["confinement"], "bubblewrap", "{task:#}");
    let done = std::fs::read_to_string(env.root.join("done")).unwrap_or_default();
    assert_eq!(done.lines().collect::<Vec<_>>(), possible);
    (env, task)
}

#[test]
fn a_worker_can_edit_build_and_commit_and_nothing_more() {
    let prepare = |env: &TestEnvironment| {
        env.configure("writable = ['~/.agent']\n[[rules]]\ndecision = 'deny'\nread = '.env'\n[[rules]]\ndecision = 'deny'\nwrite = '.github/'");
        env.sh(
            "mkdir -p tests .github api ~/.ssh; touch tests/t .github/ci .reeve.toml ~/.ssh/id; echo .env > .gitignore
                  echo secret > api/.env; ln -s tests/t link; git add -A; git commit -qm more",
        );
        env.sh("mkdir ~/.dsh-mcp-bridge; echo {} > ~/.dsh-mcp-bridge/config.json");
    };
    let possible = [
        "echo b > b",
        "git add -A && git commit -qm work",
        "touch ~/.cache/x ~/.agent/x",
        "rm $(mktemp)",
        "cat tests/t",
    ];
    let stopped = [
        "echo x > tests/t",
        "echo x > link",
        "mv tests moved",
        "touch .github/new",
        "cat api/.env",
        "echo x > .reeve.toml",
        "touch ~/outside",
        "touch /var/outside",
        "cat ~/.ssh/id",
        "cat ~/.dsh-mcp-bridge/config.json",
        "cat $ROOT/reeve/config.toml",
        "test -S $ROOT/reeve/service.sock",
        "umount tests",
    ];
    let stopped_in_place =
        [&stopped[..], &["touch .git/hooks/pre-commit", "git config core.fsmonitor planted", "mv .git moved"]].concat();
    for (options, stopped) in
        [(&["--forbid=tests"][..], &stopped[..]), (&["--forbid=tests", "--in-place"], &stopped_in_place)]
    {
        let (_, task) = check(prepare, options, &possible, stopped);
        assert_completed(&task);
        assert_eq!((collect_field(&task["changes"], "path"), &task["unseen"]), (vec!["b"], &json!(["network"])));
    }
}

#[test]
fn a_forbidden_path_that_does_not_exist_is_not_created_but_left_to_the_diff() {
    let (_, task) = check(|_| (), &["--forbid=new"], &["test ! -e new && test ! -e .reeve.toml", "touch new"], &[]);
    assert_failed(&task, "policy_violation", "added new");
}

#[test]
fn read_only_approval_makes_the_directory_read_only() {
    let stopped = ["touch b", "echo x > a.txt", "git commit --allow-empty -m x"];
    assert_completed(&check(|_| (), &["--approval=read-only"], &["cat a.txt", "git log"], &stopped).1);
}

#[test]
fn private_workspace_exposes_nothing_else_of_reeves_home() {
    let stopped = [
        "ls $ROOT/reeve/snapshots",
        "ls $ROOT/reeve/worktrees/*/copy",
        "cat $ROOT/reeve/worktrees/*/borrowed/*/config",
        "touch $(cat .git/objects/info/alternates)/x",
    ];
    assert_completed(&check(|_| (), &["--worktree"], &["echo b > b && git add b && git commit -qm work"], &stopped).1);
}

#[test]
fn the_agents_sockets_are_hidden() {
    let env = trying(&["test -S $ROOT/agent.sock"]);
    let _agent = std::os::unix::net::UnixListener::bind(env.root.join("agent.sock")).unwrap();
    env.sh("SSH_AUTH_SOCK=\"$REEVE_HOME/../agent.sock\" \"$REEVE\" run go");
    assert!(!env.root.join("done").exists());
    env.sh("\"$REEVE\" run go");
    assert!(env.root.join("done").exists());
}

#[test]
fn checks_are_confined_too_and_a_blocked_write_names_the_key_to_set() {
    let env = trying(&[]);
    let task = env.run(&["--check=sh -c 'mkdir \"$(echo ~)/.tool\"'", "go"]);
    assert_failed(&task, "check_failed", "");
    assert_contains(task["notes"][0].as_str().unwrap(), "/.tool");
    assert_contains(task["notes"][0].as_str().unwrap(), "add the directory to `writable`");
}

#[test]
fn a_worker_that_crashes_for_want_of_a_directory_is_told_apart() {
    let env = TestEnvironment::with("", build_script(json!([{"shell": "mkdir ~/.state"}, {"exit": 1}])));
    assert_contains(env.run(&["go"])["notes"][0].as_str().unwrap(), "`writable`");
}

#[test]
fn confined_auto_asks_only_about_what_reaches_outward() {
    let env = TestEnvironment::with("", build_script(json!([{"run": "git tag v1"}, {"run": "git push"}])));
    assert_eq!(env.start("t", &["go"])["pending"][0]["title"], "git push");
}

#[test]
fn nothing_confined_outlives_its_task_or_the_service() {
    let env = TestEnvironment::with(
        "",
        json!({"reactions": [
            {"when": "end", "steps": [{"shell": OrphanProcesses::START}]},
            {"steps": [{"shell": OrphanProcesses::START}, {"run": "git push"}]},
        ]}),
    );
    assert_completed(&env.run(&["--in-place", "end"]));
    assert!(!OrphanProcesses::of(&env).are_alive());
    env.start("held", &["--in-place", "hold"]);
    assert!(OrphanProcesses::of(&env).are_alive());
    env.kill_service();
    OrphanProcesses::of(&env).await_end();
}

#[test]
fn a_confined_worker_of_one_process_is_signalled_before_it_is_killed() {
    let env = TestEnvironment::with("confinement = 'required'", json!({}));
    env.sh("mkfifo started never");
    let script = "trap 'echo > tidied; exit' TERM; exec 3<>never; echo > started; read line <&3";
    env.configure(&format!("[agents.tidy]\ncommand = {}", json!(["sh", "-c", script])));
    env.submit("t", &["--agent=tidy", "--in-place", "go"]);
    env.sh("cat started");
    env.reeve(&["cancel", "t"]);
    assert!(env.read("tidied").is_some());
}

#[test]
fn a_sandboxed_client_does_not_start_the_service_but_can_use_one() {
    let env = TestEnvironment::new(json!({}));
    let sandboxed = || {
        CommandOutput::from(
            env.process("bwrap")
                .args(["--dev-bind", "/", "/"])
                .arg(get_binary_path())
                .args(["run", "go"])
                .spawn()
                .unwrap(),
        )
    };
    assert_contains(sandboxed().stderr, "`reeve service start`");
    env.reeve(&["service", "start"]);
    assert_eq!(sandboxed().code, 0);
}

#[test]
fn an_agent_that_cannot_ask_runs_confined_and_cannot_change_its_own_settings() {
    let prepare = |env: &TestEnvironment| {
        env.configure("asks = false\nwritable = ['~/.agent']\nread_only = ['~/.agent/hooks.json', 'agent.json']");
        env.sh("mkdir ~/.agent; touch ~/.agent/hooks.json agent.json");
    };
    let stopped = ["echo x > ~/.agent/hooks.json", "rm ~/.agent/hooks.json", "echo x > agent.json"];
    let (env, task) = check(prepare, &[], &["touch ~/.agent/state"], &stopped);
    assert_completed(&task);
    let asking = env.reeve(&["run", "--approval=ask-before-edits", "go"]);
    assert_contains(asking.stderr, "approval `ask-before-edits` needs it to");
}
