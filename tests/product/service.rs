//! Starting, scheduling, stopping and recovering.

use std::io::{BufRead, BufReader};

use crate::support::*;

/// Each task holds its slot until its one request is answered.
fn gated(settings: &str) -> TestEnvironment {
    let env = TestEnvironment::unconfined(settings, build_script(json!([edit_file("b", "b"), {"run": "touch .gate"}])));
    env.sh("mkdir -p one/inner two three");
    env
}

fn statuses(env: &TestEnvironment, ids: &[&str]) -> Vec<String> {
    ids.iter().map(|id| env.json(&["show", id])["status"].as_str().unwrap().into()).collect()
}

#[test]
fn nested_directories_run_in_turn_and_hold_up_nobody_else() {
    let env = gated("");
    let first = env.start("first", &["--dir=one", "go"]);
    env.submit("nested", &["--dir=one/inner", "go"]);
    env.start("other", &["--dir=two", "go"]);
    assert_eq!(statuses(&env, &["first", "nested", "other"]), ["running", "queued", "running"]);
    assert_eq!(collect_field(&env.answer(&first, &["deny"])["changes"], "path"), ["b"]);
    assert_eq!(env.json(&["wait", "nested"])["status"], "running");
}

#[test]
fn the_parallel_limit_holds_and_follows_the_configuration() {
    let env = gated("max_parallel = 1");
    env.start("first", &["--dir=one", "go"]);
    env.submit("second", &["--dir=two", "go"]);
    assert_eq!(env.reeve(&["wait", "second", "--timeout=0s"]).code, 124);
    env.sh("sed 's/max_parallel = 1/max_parallel = 2/' \"$REEVE_HOME/config.toml\" > new; mv new \"$REEVE_HOME/config.toml\"");
    env.submit("third", &["--dir=three", "go"]);
    assert_eq!(env.json(&["wait", "second"])["status"], "running");
    assert_eq!(env.json(&["cancel", "third"])["started_at"], Value::Null);
    assert_eq!(env.read_prompts("worker").len(), 2);
}

#[test]
fn after_a_kill_running_tasks_are_lost_and_queued_ones_still_run() {
    let env = gated("");
    env.start("running", &["first"]);
    env.submit("queued", &["second"]);
    let mut waiter = env.command(&["watch", "running", "--json"]).spawn().unwrap();
    let mut events = BufReader::new(waiter.stdout.take().unwrap()).lines().map(Result::unwrap);
    events.find(|event| event.contains(r#""type":"request""#)).unwrap();
    env.kill_service();

    let rest: Vec<_> = events.collect();
    assert!(rest.len() < 3 && rest.last().unwrap().contains("worker_lost"), "{rest:?}");
    assert_eq!(waiter.wait().unwrap().code(), Some(1));
    assert_eq!(collect_field(&env.json(&["show", "running"])["changes"], "path"), ["b"]);
    assert_completed(&env.answer(&env.json(&["wait", "queued"]), &["deny"]));

    env.reeve(&["continue", "running", "--detach", "third"]);
    let continued = env.json(&["wait", "running"]);
    assert_contains(env.reeve(&["reply", "running", "r1", "allow"]).stderr, "no pending request");
    assert_completed(&env.answer(&continued, &["deny"]));
    assert_eq!(env.read_prompts("worker"), ["first", "second", "third"]);
}

#[test]
fn a_recovered_task_waits_for_its_secret_and_says_so() {
    let env = gated("");
    env.add_agent("keyed", build_script(json!([{"shell": "echo $API_KEY > .git/key"}])));
    env.start("running", &["go"]);
    env.sh("API_KEY=the-first-value \"$REEVE\" run --detach --id=t --agent=keyed --env=API_KEY go");
    env.kill_service();
    env.reeve(&["wait", "running"]);
    let task = env.json(&["wait", "t", "--timeout=0s"]);
    assert_eq!(task["status"], "queued");
    assert_contains(task["notes"][0].as_str().unwrap(), "`reeve wait t` with API_KEY set");
    env.sh("API_KEY=supplied \"$REEVE\" wait t");
    assert_eq!(env.read(".git/key").unwrap(), "supplied\n");
}

#[test]
fn stopping_ends_running_tasks_and_keeps_queued_ones() {
    let env = gated("");
    env.start("running", &["go"]);
    env.submit("queued", &["go"]);
    assert_eq!(env.json(&["service", "stop"])["interrupted_tasks"], 1);
    assert_eq!(env.json(&["service", "status"]), json!({"running": false, "pid": null}));
    assert_failed(&env.json(&["show", "running"]), "worker_lost", "was stopped");
    assert_eq!(env.json(&["wait", "queued"])["attempt"], 1);
}

#[test]
fn a_queued_task_says_what_it_waits_for() {
    let env = gated("");
    let first = env.start("first", &["go"]);
    env.submit("second", &["go"]);
    env.await_event("second", "waiting for task first");
    assert_contains(env.reeve(&["show", "second"]).stdout, "waiting for task first");
    env.answer(&first, &["deny"]);
    assert_eq!(env.json(&["wait", "second"])["notes"], json!([]));
}

#[test]
fn many_first_clients_get_one_service() {
    let env = TestEnvironment::new(json!({}));
    let clients: Vec<_> = (0..12).map(|_| env.command(&["service", "start", "--json"]).spawn().unwrap()).collect();
    let pid = |output: CommandOutput| {
        output.stdout.parse::<Value>().unwrap()["pid"].as_u64().unwrap_or_else(|| panic!("{}", output.stderr))
    };
    let pids: std::collections::BTreeSet<_> = clients.into_iter().map(CommandOutput::from).map(pid).collect();
    assert_eq!(pids.len(), 1);
}

#[test]
fn an_idle_service_exits() {
    let env = TestEnvironment::with("idle_exit = '1s'", json!({}));
    assert_eq!(env.json(&["service", "start"])["running"], true);
    std::fs::File::open(env.root.join("reeve/service.lock")).unwrap().lock().unwrap();
    assert_contains(std::fs::read_to_string(env.root.join("reeve/service.log")).unwrap(), "idle");
}

#[test]
fn a_client_inside_a_worker_does_not_start_the_service() {
    let env = TestEnvironment::new(json!({}));
    let output = CommandOutput::from(env.command(&["list"]).env("REEVE_TASK", "t").spawn().unwrap());
    assert_eq!((output.code, env.reeve(&["service", "status"]).code), (1, 1));
    assert_contains(output.stderr, "`reeve service start`");
}

#[test]
fn a_damaged_database_is_named_and_left_alone() {
    let env = TestEnvironment::new(json!({}));
    let database = env.root.join("reeve/tasks.db");
    std::fs::write(&database, "not a database, but somebody's file").unwrap();
    assert_contains(env.reeve(&["list"]).stderr, "tasks.db cannot be used");
    assert_eq!(std::fs::read_to_string(database).unwrap(), "not a database, but somebody's file");
}

#[test]
fn watch_follows_every_task() {
    let env = gated("");
    let task = env.start("first", &["go"]);
    let mut watch = env.command(&["watch", "--json"]).spawn().unwrap();
    let mut updates =
        BufReader::new(watch.stdout.take().unwrap()).lines().map(|line| line.unwrap().parse::<Value>().unwrap());
    assert_eq!(updates.next().unwrap()["pending_requests"], 1);
    env.answer(&task, &["deny"]);
    env.submit("second", &["go"]);
    assert!(updates.any(|update| update["id"] == "first" && update["status"] == "completed"));
    assert!(updates.any(|update| update["id"] == "second"));
    env.reeve(&["service", "stop"]);
    assert!(watch.wait().unwrap().success());
}
