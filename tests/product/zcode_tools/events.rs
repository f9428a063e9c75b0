//! Events, waiting, and requests.

use super::*;

#[test]
fn pages_count_on_across_attempts_and_name_files_and_commands() {
    let env =
        create_environment(build_script(json!([report_tool_call("completed", "ls src"), edit_file("b", "b"), done()])));
    let mut bridge = Bridge::new(&env);
    bridge.run(json!({}));
    let first = bridge.call("events", json!({}))["events"].take();
    bridge.call("continue", json!({"feedback": "Again."}));
    bridge.result("t");

    let (mut events, mut page) = (Vec::new(), json!({"next_seq": 0, "has_more": true}));
    while page["has_more"] == true {
        page = bridge.call("events", json!({"after_seq": page["next_seq"], "limit": 7}));
        events.extend(page["events"].as_array().unwrap().clone());
    }
    assert!(events.starts_with(first.as_array().unwrap()));
    assert!(events.iter().zip(1..).all(|(event, seq)| event["seq"] == seq));
    let summaries = |kind| events.iter().filter(move |event| event["type"] == kind).map(|event| &event["summary"]);
    assert_eq!(Vec::from_iter(summaries("model_tool_call")), ["ls src", "Edit b", "ls src", "Edit b"]);
    assert_eq!((summaries("queued").count(), summaries("task_finished").count()), (1, 2));

    let beyond = bridge.call("events", json!({"after_seq": 999, "wait_ms": 25_000}));
    assert_eq!(
        beyond,
        json!({"task_id": "t", "status": "completed", "events": [], "next_seq": 999, "has_more": false})
    );
}

#[test]
fn events_are_the_same_however_they_are_read() {
    // Longer than one page of the store.
    let long = json!({"say": "x".repeat(300_000)});
    let env = create_environment(build_script(json!([long, report_tool_call("completed", "ls"), asks(), done()])));
    let mut bridge = Bridge::new(&env);
    let mut followed: Vec<Value> = Vec::new();
    for (tool, fields) in [("task", json!({})), ("continue", json!({"feedback": "Again."}))] {
        bridge.call(tool, fields);
        let mut has_ended = false;
        while !has_ended {
            let page = bridge.call("events", json!({"after_seq": followed.len(), "limit": 9, "wait_ms": 25_000}));
            let kinds = collect_field(&page["events"], "type");
            if kinds.contains(&"interaction_requested") {
                bridge.allow("t");
            }
            has_ended = kinds.contains(&"task_finished");
            followed.extend(page["events"].as_array().unwrap().clone());
        }
    }
    assert!(followed.len() > 300 && followed.iter().zip(1..).all(|(event, seq)| event["seq"] == seq));

    // Back, the same again, forward with a gap, and to the end; each also by a server that has read nothing yet.
    for after in [170, 3, 3, 140, 290, followed.len() - 4, 0] {
        let query = json!({"after_seq": after, "limit": 50});
        let page = bridge.call("events", query.clone());
        assert_eq!(page["events"], json!(followed[after..followed.len().min(after + 50)]));
        assert_eq!(page, Bridge::new(&env).call("events", query));
    }
}

#[test]
fn the_result_is_there_as_soon_as_its_event_is() {
    let env = create_environment(build_script(json!([done()])));
    let mut bridge = Bridge::new(&env);
    for id in ["a", "b", "c", "d"] {
        let mut page = over(bridge.call("task", json!({"task_id": id})), json!({"events": [], "next_seq": 0}));
        while !collect_field(&page["events"], "type").contains(&"task_finished") {
            assert!(["queued", "running"].contains(&page["status"].as_str().unwrap()), "{page:#}");
            page = bridge.call("events", json!({"task_id": id, "after_seq": page["next_seq"], "wait_ms": 25_000}));
        }
        assert_eq!(page["status"], "completed");
        assert_eq!(bridge.call("result", json!({"task_id": id}))["status"], "completed");
    }
}

#[test]
fn text_comes_in_pieces_and_the_summary_joins_and_compacts_them() {
    let (short, long) = ("😀".repeat(1500), "x".repeat(5001));
    let env = create_environment(build_script(
        json!([{"say": short}, report_tool_call("completed", "ls"), {"say": long}, report_tool_call("failed", "ls"), done()]),
    ));
    let mut bridge = Bridge::new(&env);
    bridge.run(json!({}));
    let [raw, summary] = ["raw", "summary"].map(|view| bridge.call("events", json!({"view": view})));
    let texts = |page: &Value| -> Vec<String> {
        let events = page["events"].as_array().unwrap().iter().filter(|event| event["type"] == "model_output");
        events.map(|event| event["summary"].as_str().unwrap().into()).collect()
    };
    let lengths: Vec<_> = texts(&raw).iter().map(|text| text.encode_utf16().count()).collect();
    assert_eq!(lengths[..5], [2000, 1000, 2000, 2000, 1001]);
    assert_eq!(texts(&summary)[..2], [short, format!("{}…[output compacted]", &long[..4950])]);
    assert_eq!((raw.get("omitted_events"), &summary["omitted_events"]), (None, &json!(3)));
    assert_eq!(summary["next_seq"], raw["next_seq"]);
}

#[test]
fn a_wait_for_attention_sleeps_through_progress_and_one_that_times_out_is_empty() {
    let busy = (0..300).map(|step| report_tool_call("completed", &format!("echo {step}")));
    let env = create_environment(build_script(busy.chain([asks(), done()]).collect()));
    let mut bridge = Bridge::new(&env);
    bridge.call("task", json!({}));
    let request = bridge.request("t");
    assert_eq!(bridge.call("status", json!({}))["pending_requests"], json!([request]));
    let quiet = bridge.call("events", json!({"after_seq": 9999, "wait_ms": 20}));
    assert_fields(&quiet, json!({"status": "running", "events": [], "next_seq": 9999}));
}

#[test]
fn a_large_request_reaches_the_caller_and_is_answered_once() {
    let env = create_environment(build_script(json!([edit_file("big", &"x".repeat(100_000)), asks(), done()])));
    let mut bridge = Bridge::with(&env, &[("ZCODE_BRIDGE_MODE", "build")]);
    bridge.call("task", json!({}));
    let request = bridge.request("t");
    assert_fields(
        &request,
        json!({"request_id": "1:r1", "toolName": "Edit", "tool_call_id": "call-0", "truncated": true}),
    );
    assert_eq!(request["input"]["file_path"], json!(env.project.join("big")));

    let reply = |id: &str, decision: &str| json!({"request_id": id, "decision": decision});
    bridge.call_expecting_error("TASK_NOT_FOUND", "interaction_reply", reply("2:r1", "allow"));
    bridge.call_expecting_error("TASK_INVALID", "interaction_reply", reply("1:r1", "decline"));
    bridge.call("interaction_reply", reply("1:r1", "allow"));
    bridge.call_expecting_error("TASK_STATE", "interaction_reply", reply("1:r1", "deny"));
    bridge.request("t");
    bridge.call("interaction_reply", reply("1:r2", "deny"));
    assert_eq!(collect_field(&bridge.result("t")["changes"], "path"), ["big"]);
    bridge.call_expecting_error("TASK_STATE", "interaction_reply", reply("1:r9", "allow"));

    let events = bridge.attention("t")["events"].take();
    let answers = events.as_array().unwrap().iter().filter(|event| event["type"] == "interaction_reply_submitted");
    assert_eq!(Vec::from_iter(answers.map(|event| &event["details"]["decision"])), ["allow", "deny"]);
}

#[test]
fn usage_keeps_cached_tokens() {
    let usage = json!({"inputTokens": 10, "outputTokens": 5, "totalTokens": 15, "cachedReadTokens": 7});
    let env =
        create_environment(build_script(json!([done(), {"respond": {"stopReason": "end_turn", "usage": usage}}])));
    let mut bridge = Bridge::new(&env);
    bridge.call("task", json!({}));
    let events = bridge.attention("t")["events"].take();
    let turn = find_item(&events, "type", "turn_completed");
    assert_fields(&turn["details"]["usage"], json!({"outputTokens": 5, "cacheReadTokens": 7}));
}
