//! What holds dsh back: the floor lock, running tasks, and rules.

use super::*;

#[test]
fn the_lock_refuses_all_that_is_not_known_to_be_read_only() {
    let env = create_environment();
    let (mut dsh, watcher) = attach(&env);
    assert_eq!(watcher.call("lock_acquire", json!({"owner": " me "}))["lock"]["directories"], json!([env.project]));
    for command in ["echo x > a.txt", "rm a.txt", "git commit -am x", "python3 x.py", "ls; $X", "ls $(touch b)", "if"] {
        assert_contains(dsh.bash(command), "\"me\" holds the floor lock");
    }
    for tool in ["write", "edit", "run_code", "workflow", "pwsh", "subagent", "mcp__other__look", "new_tool"] {
        assert_contains(
            dsh.request_tool_call(tool, json!({"file_path": "/elsewhere", "command": "ls"})),
            "holds the floor lock",
        );
    }
    assert_eq!(dsh.bash("git status && grep -n one a.txt | head"), "pass");
    assert_eq!(dsh.request_tool_call("read", json!({"file_path": "a.txt"})), "pass");

    let refusal = watcher.call("lock_acquire", json!({"owner": "other"}));
    assert_eq!((&refusal["ok"], &refusal["lock"]["owner"]), (&json!(false), &json!("me")));
    assert_eq!(watcher.call("lock_release", json!({"owner": "other"}))["ok"], false);
    assert_eq!(watcher.call("lock_release", json!({"owner": "me"})), json!({"ok": true}));
    assert_eq!(dsh.write("a.txt"), "pass");

    assert_eq!(watcher.call("lock_acquire", json!({"owner": "dsh"}))["ok"], true);
    assert_eq!(dsh.write("a.txt"), "pass");
}

#[test]
fn a_lock_on_a_directory_binds_only_there() {
    let env = create_environment();
    env.sh("mkdir locked ../other; ln -s \"$PWD/locked\" ../other/link");
    let (mut dsh, watcher) = attach(&env);
    let lock = |directory: Value| watcher.call("lock_acquire", json!({"owner": "me", "directory": directory}));
    assert_contains(lock(json!("locked")).as_str().unwrap(), "not the absolute path of a directory");
    assert_eq!(lock(json!(env.project.join("locked")))["ok"], true);
    assert_eq!(dsh.write("a.txt"), "pass");
    assert_contains(dsh.write("locked/a.txt"), "deny");
    assert_contains(dsh.bash("make"), "deny");

    dsh.session = json!({"id": "two", "cwd": env.root.join("home/other")});
    assert_eq!(dsh.bash("make"), "pass");
    assert_contains(dsh.write("link/a.txt"), "deny");
    assert_contains(dsh.bash("echo x > link/a.txt"), "deny");
    assert_contains(dsh.request_tool_call("bash", json!({"command": "make", "workdir": "link"})), "deny");
}

#[test]
fn the_lock_and_tasks_take_turns() {
    let env = create_environment();
    let (mut dsh, watcher) = attach(&env);
    assert_eq!(watcher.call("lock_acquire", json!({"owner": "me"}))["ok"], true);
    env.submit("held", &["go"]);
    env.sh("mkdir ../other");
    let elsewhere = env.start("free", &["--dir", "../other", "go"]);
    assert_eq!((&elsewhere["status"], &env.json(&["show", "held"])["status"]), (&json!("running"), &json!("queued")));
    env.await_event("held", "to give up the floor lock");
    assert_contains(env.reeve(&["doctor"]).stdout, "\"me\" holds the floor lock");

    watcher.call("lock_release", json!({"owner": "me"}));
    let running = env.json(&["wait", "held"]);
    let refusal = watcher.call("lock_acquire", json!({"owner": "me"}));
    assert_eq!(refusal["ok"], false);
    assert_contains(refusal["reason"].as_str().unwrap(), "task held is running");
    assert_contains(dsh.write("a.txt"), "task held is running");
    assert_contains(dsh.bash("echo x >> a.txt"), "task held is running");
    assert_eq!(dsh.write("../beside.txt"), "pass");

    assert_completed(&env.answer(&running, &["allow"]));
    assert_eq!(dsh.write("a.txt"), "pass");
    assert_eq!(watcher.call("lock_acquire", json!({"owner": "me"}))["ok"], true);
    assert_contains(env.reeve(&["revert", "held"]).stderr, "holds the floor lock");
}

#[test]
fn the_lock_the_intent_and_alerts_survive_a_restart() {
    let env = create_environment();
    let (_, watcher) = attach(&env);
    let dsh = Dsh::attach(&env);
    watcher.call("lock_acquire", json!({"owner": "me"}));
    watcher.call("set_intent", json!({"text": "Keep {{this}}."}));
    watcher.call("inject_alert", json!({"message": "Look out."}));
    env.submit("held", &["go"]);
    env.kill_service();
    drop(dsh);

    let (mut dsh, _) = attach(&env);
    let standing = dsh.next("standing");
    assert_contains(standing["context"].as_str().unwrap(), "Keep {{this}}.");
    assert_contains(standing["holds"][0]["reason"].as_str().unwrap(), "\"me\" holds the floor lock");
    assert_contains(dsh.next("letter")["text"].as_str().unwrap(), "Look out.");
    assert_contains(dsh.write("a.txt"), "deny");
    assert_eq!(env.json(&["show", "held"])["status"], "queued");
}

#[test]
fn the_lock_expires_with_a_notification_and_lets_tasks_go() {
    let env = TestEnvironment::new(build_script(json!([])));
    let (_dsh, watcher) = attach(&env);
    let mut stream = watcher.listen();
    watcher.call("lock_acquire", json!({"owner": "me"}));
    env.submit("held", &["go"]);
    let lock = watcher.call("lock_acquire", json!({"owner": "me", "ttlMs": "50"}))["lock"].take();
    stream.notification("lock");
    assert_eq!(stream.notification("lock")["params"], lock);
    assert_eq!(stream.notification("lock"), json!({"jsonrpc": "2.0", "method": "notifications/dsh/lock"}));
    assert_eq!(watcher.call("lock_status", json!({})), json!({"held": false, "lock": lock}));
    assert_completed(&env.json(&["wait", "held"]));
}

#[test]
fn rules_bind_dsh_at_once_and_approval_modes_do_not() {
    let env = TestEnvironment::with("approval = 'deny'", build_script(json!([])));
    let mut dsh = Dsh::attach(&env);
    assert_eq!([dsh.bash("git push"), dsh.write("/elsewhere")], ["pass", "pass"]);

    env.configure("[[rules]]\ndecision = 'deny'\ncommand = 'git push'\nreason = 'Not yours to push.'");
    env.configure("[[rules]]\ndecision = 'ask'\nwrite = 'src/**'");
    env.configure("[[rules]]\ndecision = 'deny'\nread = '.env'\nagent = 'dsh'");
    env.configure("[[rules]]\ndecision = 'deny'\nwrite = 'a.txt'\nagent = 'worker'");
    assert_contains(dsh.bash("true && git -C . push"), "Not yours to push");
    assert_contains(dsh.write("src/a.rs"), "ask: write src/a.rs");
    assert_contains(dsh.request_tool_call("read", json!({"file_path": ".env"})), "deny");
    assert_contains(dsh.request_tool_call("grep", json!({"pattern": ".", "include": "**/.env"})), "deny");
    assert_eq!(dsh.request_tool_call("grep", json!({"pattern": ".", "include": "*.rs"})), "pass");
    assert_eq!(dsh.write("a.txt"), "pass");
    env.sh("mkdir src");
    dsh.session = json!({"id": "below", "cwd": env.project.join("src")});
    assert_contains(dsh.write("a.rs"), "ask");

    assert_eq!(dsh.request("event", json!("not an event"))["kind"], "deny");
    env.configure("nonsense");
    assert_contains(dsh.bash("ls"), "its rules cannot be applied");
}

#[test]
fn a_dsh_that_cannot_reach_the_service_still_learns_of_the_lock_and_the_rules() {
    let env = create_environment();
    let recalled = || {
        let said = env.reeve(&["dsh-pipe", "--tools", "tasks"]).stdout;
        let mut first: Value = serde_json::from_str(said.lines().next().unwrap()).unwrap();
        assert_eq!(first["method"], "recalled");
        first["params"]["holds"].take()
    };
    let (dsh, watcher) = attach(&env);
    assert_eq!(recalled(), json!([]));
    watcher.call("lock_acquire", json!({"owner": "me"}));
    env.configure("[[rules]]\ndecision = 'deny'\ncommand = 'git push'");
    env.kill_service();
    drop(dsh);
    let obstacle = env.root.join("reeve/service.lock");
    fs::remove_file(&obstacle).and_then(|()| fs::create_dir(&obstacle)).unwrap();

    let holds = recalled();
    assert_contains(holds[0]["reason"].as_str().unwrap(), "\"me\" holds the floor lock");
    assert!(holds[0]["except"].as_array().unwrap().contains(&json!("read")), "{holds}");
    assert_contains(holds[1]["reason"].as_str().unwrap(), "its rules cannot be applied");
    fs::remove_dir(obstacle).unwrap();
}
