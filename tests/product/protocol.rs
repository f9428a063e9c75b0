//! Workers that are noisy, odd or broken on the wire.

use crate::support::*;

const CHUNK: [&str; 2] = [
    r#"{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"scripted","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":""#,
    r#""}}}}"#,
];

/// A step that prints a text chunk whose whole frame has this many bytes.
fn frame_of(bytes: usize) -> Value {
    let [start, end] = CHUNK;
    json!({"shell": format!("printf %s '{start}'; head -c {} /dev/zero | tr '\\0' x; echo '{end}'", bytes - start.len() - end.len())})
}

#[test]
fn unknown_requests_are_answered_in_every_phase() {
    let unknown = json!([{"request": {"method": "brand/new", "params": {}}}]);
    let env =
        TestEnvironment::new(json!({"reactions": [{"method": "session/new", "steps": unknown}, {"steps": unknown}]}));
    assert_completed(&env.run(&["go"]));
    assert_eq!(env.read_messages("worker").iter().filter(|message| message["error"]["code"] == -32601).count(), 2);
}

#[test]
fn overlapping_requests_each_get_one_reply_whatever_their_session() {
    let request = |id: Value, session| {
        let options = [json!({"optionId": "y", "kind": "allow_once"}), json!({"optionId": "n", "kind": "reject_once"})];
        let params = json!({"sessionId": session, "toolCall": {"toolCallId": id.to_string()}, "options": options});
        json!({"jsonrpc": "2.0", "id": id, "method": "session/request_permission", "params": params})
    };
    let both = format!("printf '%s\\n' '{}' '{}'", request(json!(3), "scripted"), request(json!("3"), "a subagent"));
    let env = TestEnvironment::new(build_script(json!([{"shell": both}, {"await": "session/cancel"}])));
    env.submit("t", &["go"]);
    env.await_event("t", r#""id":"r2""#);
    for (request, answer) in [("r2", "allow"), ("r1", "deny")] {
        assert_eq!(env.reeve(&["reply", "t", request, answer]).code, 0);
    }
    env.reeve(&["cancel", "t"]);
    let replies = env.read_messages("worker").into_iter().filter(|message| message["result"].is_object());
    let replies: Vec<_> = replies.map(|reply| json!([reply["id"], reply["result"]["outcome"]["optionId"]])).collect();
    assert_eq!(replies, [json!(["3", "y"]), json!([3, "n"])]);
}

#[test]
fn a_flood_on_stderr_blocks_nothing() {
    let flood = json!([{"shell": "head -c 10485760 /dev/zero >&2"}]);
    assert_completed(
        &TestEnvironment::new(json!({"reactions": [{"method": "initialize", "steps": flood}]})).run(&["go"]),
    );
}

#[test]
fn a_large_prompt_and_large_output_do_not_wait_for_each_other() {
    let early = json!([{"respond": {"sessionId": "scripted"}}, frame_of(1 << 20)]);
    let env = TestEnvironment::new(json!({"reactions": [{"method": "session/new", "steps": early}]}));
    env.sh("head -c 2000000 /dev/zero | tr '\\0' p | \"$REEVE\" run");
    assert_eq!(env.read_prompts("worker")[0].len(), 2_000_000);
}

#[test]
fn noise_is_recorded_and_a_frame_behind_an_escape_is_recovered() {
    let noise =
        json!({"shell": r#"echo 'Welcome!'; echo 42; echo '{"id":3,"level":"info"}'; printf '\033]0;title\007'"#});
    let env = TestEnvironment::new(build_script(json!([noise, {"say": "whole"}])));
    let task = env.run(&["go"]);
    assert_eq!((&task["status"], &task["reply"]), (&json!("completed"), &json!("whole")));
    assert_contains(env.reeve(&["show", "t", "--log"]).stdout, "the worker printed: Welcome!");
}

#[test]
fn a_malformed_frame_fails_the_task_and_its_changes_are_kept() {
    let env =
        TestEnvironment::new(build_script(json!([{"shell": r#"echo b > b; echo '{"jsonrpc":"2.0","id":3,"resu'"#}])));
    let task = env.run(&["go"]);
    assert_failed(&task, "protocol_error", r#""id":3,"resu"#);
    assert_eq!(collect_field(&task["changes"], "path"), ["b"]);
}

#[test]
fn frames_up_to_the_limit_are_taken_and_larger_ones_skipped() {
    const LIMIT: usize = 64 << 20;
    let tool = json!({"update": {"sessionUpdate": "tool_call", "toolCallId": "between messages"}});
    let overhead = CHUNK.concat().len();
    let env =
        TestEnvironment::new(build_script(json!([frame_of(LIMIT), tool, frame_of(LIMIT + 1), frame_of(65 << 10)])));
    let output = env.reeve(&["run", "--id=t", "go"]);
    assert_eq!(output.code, 0, "{}", output.stderr);
    assert_eq!(output.stdout.lines().map(str::len).collect::<Vec<_>>(), [LIMIT - overhead, (65 << 10) - overhead]);
    assert_contains(output.stderr, "skipped a frame over the size limit");
}

#[test]
fn an_endless_line_is_no_sign_of_life_and_costs_bounded_memory() {
    let env = TestEnvironment::unconfined("stall_timeout = '2s'", build_script(json!([{"shell": "cat /dev/zero"}])));
    assert_failed(&env.run(&["go"]), "stalled", "sent nothing for 2s");
    let pid = env.service_pid();
    let kibibytes = env.sh(&format!("awk '/^VmHWM/ {{ print $2 }}' /proc/{pid}/status || ps -o rss= -p {pid}"));
    assert!(kibibytes.trim().parse::<u32>().unwrap() < 400 << 10, "{kibibytes}");
}

#[test]
fn a_character_split_between_writes_stays_whole() {
    // Running git between the two writes lets the first be read alone.
    let [start, end] = CHUNK;
    let env = TestEnvironment::new(build_script(
        json!([{"shell": format!("printf '%s\\344\\270' '{start}'; git status >&2; printf '\\255%s\\n' '{end}'")}]),
    ));
    assert_eq!(env.run(&["go"])["reply"], "中");
}

#[test]
fn text_that_trails_the_end_of_the_turn_is_kept() {
    let [start, end] = CHUNK;
    let one_write =
        format!(r#"printf '%s\n' '{start}one{end}' '{{"jsonrpc":"2.0","id":3,"result":{{"stopReason":"end_turn"}}}}'"#);
    let env = TestEnvironment::new(build_script(
        json!([{"shell": one_write}, {"say": " two"}, {"await": "the end of input"}]),
    ));
    assert_eq!(env.run(&["go"])["reply"], "one two");
}

#[test]
fn text_is_no_proof_of_success() {
    let env = TestEnvironment::new(json!({}));
    let endings = [
        (json!({"fail": {"code": -32000, "message": "Authentication required"}}), "login_needed", 1),
        (json!({"fail": {"code": -32603, "message": "429 Too Many Requests"}}), "quota", 1),
        (json!({"fail": {"code": -32603, "message": "boom"}}), "agent_error", 1),
        (json!({"respond": {"stopReason": "refusal"}}), "refusal", 1),
        (json!({"respond": {"stopReason": "max_tokens"}}), "token_limit", 1),
        (json!({"respond": {"stopReason": "cancelled"}}), "agent_error", 1),
        (json!({"exit": 0}), "crashed", 1),
        (json!({"exit": 42}), "crashed", 42),
    ];
    for (number, (ending, code, exit_code)) in endings.into_iter().enumerate() {
        let name = format!("ending-{number}");
        env.add_agent(&name, build_script(json!([{"say": "All done!"}, {"shell": "echo its last words >&2"}, ending])));
        let task = env.json(&["run", "--id", &name, "--agent", &name, "go"]);
        assert_failed(&task, code, if code == "crashed" { "its last words" } else { "the task" });
        assert_eq!((&task["reply"], env.reeve(&["wait", &name]).code), (&json!("All done!"), exit_code));
    }
}
