//! Kills the service at seeded random points of a mixed workload. $REEVE_KILLS and $REEVE_SEED vary the run.

#![cfg(unix)]

mod support;

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use support::*;

const LANES: usize = 3;
const FILES: usize = 200;

fn setting(name: &str, otherwise: u64) -> u64 {
    std::env::var(name).map_or(otherwise, |value| value.parse().unwrap())
}

/// Its worker leaves a child behind, streams, asks, writes its task's id into every file and an ignored one, and commits.
fn create_environment(settings: &str, files: usize) -> TestEnvironment {
    let child =
        r#"perl -e 'open(LOCK, ">>", "$ENV{HOME}/../children") or die; flock(LOCK, 1); fork and exit; sleep 600'"#;
    let write = format!(
        "for n in $(seq {files}) ignored/1; do echo $REEVE_TASK > $n.out; done; git commit -qam $REEVE_TASK >&2"
    );
    let mut steps = vec![json!({"say": "working "}); 50];
    steps.extend([json!({"shell": child}), json!({"run": "git push --quiet 2> /dev/null"}), json!({"shell": write})]);
    TestEnvironment::with(settings, build_script(json!(steps)))
}

/// The distinct contents of a project's files, which is one task's id unless an `apply` stopped half way.
fn contents(env: &TestEnvironment, project: &str) -> BTreeSet<String> {
    let files = fs::read_dir(env.project.join(project)).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.is_file()).map(|path| fs::read_to_string(path).unwrap().trim().into()).collect()
}

fn add_project(env: &TestEnvironment, name: &str, files: usize) {
    env.sh(&format!(
        "git init -q {name}; cd {name}; for n in $(seq {files}); do echo none > $n.out; done; git add -A; git commit -qm all
         mkdir ignored; echo ignored > .git/info/exclude; for n in $(seq 300); do echo none > ignored/$n.out; done"
    ));
}

/// None if the service died under the call, which then may or may not have taken effect.
#[track_caller]
fn attempt(env: &TestEnvironment, arguments: &[&str]) -> Option<Value> {
    let reply = env.json(arguments);
    let is_refusal = reply["id"].is_null() && reply["error"].is_object();
    let lost_its_request = arguments[0] == "reply" && reply["error"]["code"] == "not_found";
    assert!(
        !is_refusal || lost_its_request || reply["error"]["code"] == "service_unavailable",
        "{arguments:?}: {reply}"
    );
    (!is_refusal).then_some(reply)
}

#[track_caller]
fn insist(env: &TestEnvironment, arguments: &[&str]) -> Value {
    loop {
        if let Some(reply) = attempt(env, arguments) {
            return reply;
        }
    }
}

/// All that clients were told of one task.
#[derive(Default)]
struct Told {
    id: String,
    answered: Vec<String>,
    results: Vec<Value>,
}

/// Takes a task through as many attempts as it needs, until it is applied.
fn see_through(env: &TestEnvironment, project: &str, id: String, is_held: bool) -> Told {
    let mut told = Told { id: id.clone(), ..Told::default() };
    let (before, options) =
        (contents(env, project), ["--detach", "--id", &id, "--dir", project, "--check=grep none ignored/1.out"]);
    insist(env, &[&["run", &id][..], &options[..], if is_held { &["--worktree"] } else { &[] }].concat());
    for number in 0.. {
        let task = insist(env, &["wait", &id]);
        if let Some(request) = task["pending"][0]["id"].as_str() {
            told.answered.extend(attempt(env, &["reply", &id, request, "deny"]).map(|_| request.into()));
            continue;
        }
        told.results.push(task.clone());
        if task["status"] == "completed" {
            break;
        }
        assert_failed(&task, "worker_lost", "the service died");
        assert_eq!(contents(env, project), before, "{id} did not complete");
        attempt(env, &["continue", "--detach", &id, &format!("{id} again {number}")]);
    }
    while attempt(env, &["apply", &id]).is_none() {
        insist(env, &["show", &id]);
        let now = contents(env, project);
        assert!(now == before || now == [id.clone()].into(), "{id} was applied in part: {now:?}");
    }
    let describe = format!("cd {project}; git log -1 --format=%s; git status --short; cat ignored/1.out");
    assert_eq!(env.sh(&describe), format!("{id}\nnone\n"));
    assert_eq!(contents(env, project), [id].into());
    told
}

#[test]
fn nothing_acknowledged_is_lost_and_nothing_runs_twice() {
    let (env, done) = (&create_environment("confinement = 'required'", FILES), &AtomicBool::new(false));
    let mut random = fastrand::Rng::with_seed(setting("REEVE_SEED", 1));
    let lane = |number| {
        let project = format!("lane{number}");
        add_project(env, &project, FILES);
        let ids = (0..).map(|task| format!("{project}-{task}")).take_while(|_| !done.load(Ordering::Relaxed));
        ids.map(|id| see_through(env, &project, id, number == 0)).collect::<Vec<_>>()
    };
    let told: Vec<_> = std::thread::scope(|scope| {
        let lanes: Vec<_> = (0..LANES).map(|number| scope.spawn(move || lane(number))).collect();
        for _ in 0..setting("REEVE_KILLS", 200) {
            env.watchdog.reset(Duration::from_mins(5));
            let pid = insist(env, &["service", "start"])["pid"].clone();
            // Mostly soon, and sometimes late enough for tasks to reach their last steps.
            std::thread::sleep(Duration::from_secs_f64(random.f64().powi(2) * 1.5));
            env.sh(&format!("kill -9 {pid}"));
            env.sh(&format!("while grep -qs '^State:.[^Z]' /proc/{pid}/status; do :; done"));
        }
        done.store(true, Ordering::Relaxed);
        lanes.into_iter().flat_map(|lane| lane.join().unwrap()).collect()
    });

    for Told { id, answered, results } in &told {
        let log = env.lines(&["show", id, "--log"]);
        for request in answered {
            assert!(
                log.iter().any(|event| event["request"] == *request && event["granted"] == false),
                "{id} {request}"
            );
        }
        for result in results {
            let kept = env.json(&["show", id, "--attempt", &result["attempt"].to_string()]);
            assert_eq!((&kept["status"], &kept["error"]), (&result["status"], &result["error"]), "{id}");
        }
    }
    let mut prompts = HashSet::new();
    for prompt in env.read_prompts("worker") {
        let instruction = prompt.lines().next().unwrap().to_owned();
        assert!(prompts.insert(instruction), "this ran twice: {prompt}");
    }
    assert_eq!(env.json(&["service", "status"])["running_tasks"], 0);
    assert!(
        collect_field(&env.json(&["list", "--limit=1000000"]), "status").iter().all(|status| *status == "completed")
    );
    fs::File::open(env.root.join("children")).unwrap().try_lock().expect("no process is left");
    let lost = told.iter().map(|told| told.results.len() - 1).sum::<usize>();
    assert!(lost > 0, "no kill met a running attempt");
    println!("{} tasks, {lost} lost attempts", told.len());
}

#[test]
fn an_apply_that_is_killed_half_way_is_finished_by_the_next_service() {
    let env = create_environment("confinement = 'off'", 3000);
    add_project(&env, "big", 3000);
    assert_completed(&env.run(&["--dir=big", "--worktree", "--approval=allow", "go"]));
    let pid = env.service_pid();
    env.sh(&format!(
        "\"$REEVE\" apply t > /dev/null 2>&1 & until read -r now < big/1.out && [ $now = t ]; do :; done; kill -9 $! {pid}"
    ));
    assert!(contents(&env, "big").contains("none"), "the kill came too late");
    assert_contains(env.reeve(&["discard", "t"]).stderr, "has been applied");
    assert_eq!(contents(&env, "big"), ["t".into()].into());
}
