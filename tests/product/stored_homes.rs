//! What a user stored with a released version opens whole. tests/homes/make generates the archives.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use reeve_model::{Attempt, Task};
use rusqlite::Connection;
use sha2::{Digest, Sha256};

use crate::support::watching::{Dsh, Watcher};
use crate::support::*;

/// The directory in which the archive was generated.
const ORIGINAL_ROOT: &str = "/srv/scratch/fixture";

/// Unpacks the home of format version 1, and replaces the absolute paths in it.
fn unpack_version_1() -> TestEnvironment {
    let env = TestEnvironment::new(json!({}));
    fs::write(env.root.join("home.tar.gz"), include_bytes!("../homes/1.tar.gz")).unwrap();
    let root = env.root.to_str().unwrap();
    env.sh(&format!(
        "cd '{root}'; tar -xzmf home.tar.gz --no-same-owner
         grep -rIl {ORIGINAL_ROOT} . | xargs perl -pi -e 's|{ORIGINAL_ROOT}|{root}|g'"
    ));
    let database = open_database(&env);
    for (table, column) in [("tasks", "summary"), ("tasks", "record"), ("attempts", "record"), ("events", "lines")] {
        let update = format!("UPDATE {table} SET {column} = replace({column}, ?, ?)");
        database.execute(&update, [ORIGINAL_ROOT, root]).unwrap();
    }
    // The snapshot store names a directory's files by a digest of its path.
    let compute_key = |directory: &Path| hex::encode(&Sha256::digest(directory.to_str().unwrap())[..16]);
    let directories = ["home", "reeve/worktrees"].iter().flat_map(|parent| env.root.join(parent).read_dir().unwrap());
    for directory in directories.map(|entry| entry.unwrap().path()) {
        let original_key = compute_key(&Path::new(ORIGINAL_ROOT).join(directory.strip_prefix(root).unwrap()));
        for extension in ["index", "manifest", "ignored", "private"] {
            let path = |key: &str| env.root.join(format!("reeve/snapshots/indexes/{key}.{extension}"));
            if path(&original_key).exists() {
                fs::rename(path(&original_key), path(&compute_key(&directory))).unwrap();
            }
        }
    }
    env
}

fn open_database(env: &TestEnvironment) -> Connection {
    Connection::open(env.root.join("reeve/tasks.db")).unwrap()
}

fn read_file(env: &TestEnvironment, path: &str) -> Option<String> {
    fs::read_to_string(env.root.join(path)).ok()
}

fn read_json(env: &TestEnvironment, path: &str) -> Value {
    read_file(env, path).unwrap().parse().unwrap()
}

/// Whether `actual` has every value of `expected`. It may have more keys.
fn is_superset(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Object(_), Value::Object(expected)) => {
            expected.iter().all(|(key, value)| is_superset(&actual[key], value))
        }
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len() && actual.iter().zip(expected).all(|pair| is_superset(pair.0, pair.1))
        }
        _ => actual == expected,
    }
}

#[track_caller]
fn assert_superset(actual: &Value, expected: &Value) {
    assert!(is_superset(actual, expected), "actual: {actual:#}\nexpected: {expected:#}");
}

#[test]
fn ended_tasks_show_their_released_output() {
    let env = unpack_version_1();
    let (expected, actual) = (read_json(&env, "expected/list.json"), env.json(&["list", "--limit=100"]));
    assert_eq!(collect_field(&actual, "id"), collect_field(&expected, "id"));
    let statuses = BTreeSet::from_iter(collect_field(&expected, "status"));
    assert_eq!(statuses, ["cancelled", "completed", "failed", "queued", "running"].into());

    let has_ended = |summary: &&Value| summary["status"] != "queued" && summary["status"] != "running";
    for summary in expected.as_array().unwrap().iter().filter(has_ended) {
        let id = summary["id"].as_str().unwrap();
        assert_superset(find_item(&actual, "id", id), summary);
        assert_superset(&env.json(&["show", id]), &read_json(&env, &format!("expected/{id}.json")));
        let log = read_file(&env, &format!("expected/{id}.log")).unwrap();
        let log: Value = log.lines().map(|line| line.parse::<Value>().unwrap()).collect();
        assert_superset(&env.lines(&["show", id, "--log"]).into(), &log);
        let diff = read_file(&env, &format!("expected/{id}.diff"));
        assert_eq!(env.reeve(&["show", id, "--diff"]).stdout, diff.unwrap_or_default(), "{id}");
    }
}

/// The types default their missing fields, so a renamed field would lose its value without an error.
#[test]
fn records_keep_every_field_in_a_round_trip() {
    let env = unpack_version_1();
    let database = open_database(&env);
    let read_records = |table: &str| -> Vec<Value> {
        let mut select = database.prepare(&format!("SELECT record FROM {table}")).unwrap();
        select
            .query_map([], |row| row.get::<_, String>(0))
            .unwrap()
            .map(|text| text.unwrap().parse().unwrap())
            .collect()
    };
    let (tasks, attempts) = (read_records("tasks"), read_records("attempts"));
    assert_eq!((tasks.len(), attempts.len()), (19, 22));
    for mut record in tasks {
        // The migration moves it to the queued attempt.
        record["spec"].as_object_mut().unwrap().remove("needs_session");
        assert_superset(&json!(serde_json::from_value::<Task>(record.clone()).unwrap()), &record);
    }
    for record in attempts {
        assert_superset(&json!(serde_json::from_value::<Attempt>(record.clone()).unwrap()), &record);
    }
}

#[test]
fn migration_keeps_a_queued_attempts_need_to_resume() {
    let env = unpack_version_1();
    // Otherwise the attempt would run, and clear the flag.
    open_database(&env)
        .execute("UPDATE attempts SET record = json_set(record, '$.environment.secret_names', json('[\"UNSET\"]'))", [])
        .unwrap();
    env.json(&["list"]);
    let query = "SELECT id FROM tasks JOIN attempts ON task = key WHERE attempts.record ->> 'requires_resume'";
    assert_eq!(open_database(&env).query_one(query, [], |row| row.get::<_, String>(0)).unwrap(), "bridge");
}

#[test]
fn unfinished_tasks_are_recovered() {
    let env = unpack_version_1();
    let running = env.json(&["wait", "running"]);
    assert_failed(&running, "worker_lost", "the service died");
    assert_eq!(collect_field(&running["changes"], "path"), ["a.txt"]);

    let tasks = read_json(&env, "expected/list.json");
    let editor_task = collect_field(&tasks, "id").into_iter().find(|id| id.starts_with("s-")).unwrap();
    for id in ["queued", editor_task, "bridge", "planned"] {
        assert_completed(&env.json(&["wait", id]));
    }
    assert_eq!(read_file(&env, "home/running/a.txt").unwrap(), format!("one\nrunning\nqueued\n{editor_task}\n"));
    env.sh("\"$REEVE\" apply planned");
    assert_eq!(read_file(&env, "home/planned/a.txt").unwrap(), "one\nplanned\n");
}

#[test]
fn in_place_tasks_can_be_continued_and_reverted() {
    let env = unpack_version_1();
    let task = env.json(&["continue", "continued", "more"]);
    assert_superset(&task, &json!({"status": "completed", "attempt": 3, "notes": []}));
    assert_eq!(read_file(&env, "home/continued/new.txt").unwrap(), "new\nnew\nnew\n");

    env.sh("\"$REEVE\" revert continued .; \"$REEVE\" revert full");
    assert_eq!(env.sh("cd ../continued; git status --short"), "");
    assert_eq!(
        env.sh("cd ../full; ls; cat private.txt; seq 50 | cmp - long.txt"),
        "a.txt\nlong.txt\nprivate.txt\none\n"
    );
    assert_eq!(env.json(&["revert", "lost"])["conflicts"], json!(["a.txt"]));
}

#[test]
fn worktree_tasks_can_be_continued_applied_and_reverted() {
    let env = unpack_version_1();
    assert_completed(&env.json(&["continue", "pending", "more"]));
    env.sh("for id in pending prepared reverted; do \"$REEVE\" apply $id; done");
    assert_eq!(read_file(&env, "home/pending/a.txt").unwrap(), "one\npending\npending\n");
    assert_eq!(read_file(&env, "home/prepared/a.txt").unwrap(), "one\nprepared\n");
    assert_eq!(read_file(&env, "home/reverted/a.txt").unwrap(), "one\nreverted\n");

    for id in ["pending", "prepared", "reverted", "applied"] {
        assert_eq!(env.sh(&format!("\"$REEVE\" revert {id} > /dev/null; git -C ../{id} status --short")), "");
    }
}

#[test]
fn prune_keeps_the_snapshots_of_a_pending_worktree() {
    let env = unpack_version_1();
    let tasks = read_json(&env, "expected/list.json");
    for id in collect_field(&tasks, "id") {
        env.json(&["wait", id]);
    }
    assert_eq!(env.json(&["prune", "--older-than=0s"]), json!({"tasks": 16, "snapshots_swept": true}));
    assert_eq!(open_database(&env).pragma_query_value(None, "freelist_count", |row| row.get(0)), Ok(0));
    env.sh("\"$REEVE\" apply pending");
    assert_eq!(read_file(&env, "home/pending/a.txt").unwrap(), "one\npending\n");
}

#[test]
fn floor_keeps_its_intent_lock_and_messages() {
    let env = unpack_version_1();
    // A lock lasts for a day at most.
    env.sh(r#"perl -pi -e 's/"expires_at":\d+/"expires_at":9000000000000/' "$REEVE_HOME/floor.json""#);
    let mut dsh = Dsh::attach(&env);
    let watcher = Watcher::connect(&env, &dsh);
    assert_contains(watcher.call("get_intent", json!({})).to_string(), "Ship the parser.");
    assert_contains(
        dsh.write(env.root.join("home/locked/a.txt").to_str().unwrap()),
        "\"watcher\" holds the floor lock",
    );
    let messages = json!([dsh.next("letter"), dsh.next("letter")]).to_string();
    assert_contains(&messages, "Tests are failing.");
    assert_contains(&messages, "Parser");
}

#[test]
fn recording_replays() {
    let env = unpack_version_1();
    assert_contains(env.sh("\"$REEVE\" plugin test acp \"$REEVE_HOME/../recording.jsonl\""), "replay");
}

#[test]
fn plugins_built_for_the_released_wit_run() {
    let env = unpack_version_1();
    env.configure("policies = [{ name = 'released-policy', settings = { review = true, lines = true } }]");
    assert_eq!(env.json(&["run", "--agent=echo", "hello"])["reply"], "hello");
    assert_failed(&env.run(&["go"]), "policy_violation", "a.txt: +2 t, of 2 +2 -0");
}
