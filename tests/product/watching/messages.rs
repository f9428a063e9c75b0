//! What a watcher tells dsh: alerts, reviews, and the intent.

use super::*;

#[test]
fn an_alert_goes_to_the_working_session_and_waits_until_it_is_heard() {
    let env = create_environment();
    let (mut busy, watcher) = attach(&env);
    busy.send_hook("agent/status", json!({"status": "running"}));
    let mut other = Dsh::attach(&env);
    other.session = json!({"id": "child", "cwd": env.project, "origin": "subagent"});
    other.send_hook("agent/status", json!({"status": "running"}));
    other.send_hook("agent/status", json!({"status": "idle"}));
    other.session = json!({"id": "two", "cwd": env.project});
    other.send_hook("agent/status", json!({"status": "idle"}));
    assert_eq!(watcher.call("get_status", json!({}))["status"], "working");

    let (mut stream, alert) = (watcher.listen(), json!({"message": "停止", "severity": "error"}));
    let (first, again) = (watcher.call("inject_alert", alert.clone()), watcher.call("inject_alert", alert));
    assert_eq!(again, json!({"ok": true, "alert": first["alert"], "queued": 1, "deduplicated": true}));
    let dropped = busy.next("letter");
    busy.send_hook("agent/inbox/discarded", json!({"id": dropped["id"]}));
    busy.send_hook("agent/status", json!({"status": "running"}));
    let letter = busy.next("letter");
    assert_contains(letter["text"].as_str().unwrap(), "not from the user: 停止");
    busy.send_session_event("user/message", json!({"id": letter["id"]}));
    assert_eq!(stream.notification("alert-delivered")["params"]["session"], SESSION);
    assert_eq!(watcher.call("get_status", json!({}))["alertQueue"], 0);

    watcher.call("inject_alert", json!({"message": "You.", "session": "two"}));
    assert_eq!(other.next("letter")["session"], "two");
    assert_contains(
        watcher.call("inject_alert", json!({"message": "x", "session": "child"})).as_str().unwrap(),
        "no session",
    );
    let results: Vec<_> = (0..100).map(|n| watcher.call("inject_alert", json!({"message": n.to_string()}))).collect();
    assert_eq!((&results[98]["queued"], &results[99]["ok"]), (&json!(100), &json!(false)));
}

#[test]
fn a_review_whose_turn_fails_says_so() {
    let env = create_environment();
    let (mut dsh, watcher) = attach(&env);
    let mut stream = watcher.listen();
    assert_eq!(watcher.call("review_request", json!({"title": "Look", "id": "../up"}))["manifest"]["id"], ".._up");
    let letter = dsh.next("letter");
    dsh.send_session_event("turn/end", json!({"reason": {"kind": "completed"}}));
    dsh.send_session_event("user/message", json!({"id": letter["id"]}));
    dsh.send_session_event("turn/end", json!({"reason": {"kind": "error", "error": {"message": "No credit."}}}));
    stream.notification("review-done");
    let done = read_json(env.root.join("home/.dsh-mcp-bridge/inbox/done/.._up.json"));
    assert_eq!((&done["status"], &done["error"]), (&json!("failed"), &json!("No credit.")));
}

#[test]
fn alerts_for_a_session_that_has_closed_do_not_block_the_queue_for_good() {
    let env = create_environment();
    let (mut dsh, watcher) = attach(&env);
    let alert = |message: String, session: Value| {
        watcher.call("inject_alert", json!({"message": message, "session": session}))["ok"].take()
    };
    (0..100).for_each(|n| assert_eq!(alert(n.to_string(), json!(SESSION)), true));
    assert_eq!(alert("Full.".into(), Value::Null), false);
    dsh.send_hook("agent/disposed", json!({}));
    assert_eq!(alert("Room.".into(), Value::Null), true);
}

#[test]
fn a_refused_review_leaves_the_earlier_one_of_its_id_alone() {
    let env = create_environment();
    let (mut dsh, watcher) = attach(&env);
    let mut stream = watcher.listen();
    watcher.call("review_request", json!({"title": "First", "id": "r"}));
    let refusal = watcher.call("review_request", json!({"title": "Second", "id": "r", "session": "absent"}));
    assert_contains(refusal.as_str().unwrap(), "no session");
    assert_eq!(read_json(env.root.join("home/.dsh-mcp-bridge/inbox/r.json"))["title"], "First");

    let letter = dsh.next("letter");
    dsh.send_session_event("user/message", json!({"id": letter["id"]}));
    dsh.send_session_event("turn/end", json!({"reason": {"kind": "completed"}}));
    assert_eq!(stream.notification("review-done")["params"]["title"], "First");
}

#[test]
fn an_intent_that_was_tried_on_the_demo_reaches_no_real_agent() {
    let env = TestEnvironment::new(json!({}));
    let mut demo = Dsh::attach(&env);
    let watcher = Watcher::connect(&env, &demo);
    watcher.call("set_intent", json!({"text": "real"}));
    demo.request("rehearsal", json!(null));
    watcher.call("set_intent", json!({"text": "a trial"}));
    let mut stream = watcher.listen();
    drop(demo);
    assert_eq!(stream.notification("intent")["params"]["text"], "real");
    assert_contains(Dsh::attach(&env).next("standing")["context"].as_str().unwrap(), "real");
}
