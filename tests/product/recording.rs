//! `reeve run --record`.

use crate::support::*;

fn recorded(env: &TestEnvironment) -> (String, Vec<Value>) {
    let text = env.read("../recording.jsonl").unwrap();
    let lines = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    (text, lines)
}

#[test]
fn a_recording_has_every_frame_in_order_and_no_credential() {
    let env = TestEnvironment::new(build_script(json!([{"shell": "true"}])));
    env.configure("env = { SERVICE_KEY = 'a-known-secret', PIN = '4-7-1-1' }");
    let prompt = "use a-known-secret, and ghp_0123456789abcdefghij";
    assert_completed(&env.run(&["--record=../recording.jsonl", prompt]));

    let (text, lines) = recorded(&env);
    assert_eq!((&lines[0]["recording"], &lines[0]["adapter"]), (&json!(1), &json!("acp")));
    assert_eq!(lines[1]["inputs"][0]["start"]["variables"], json!(["PIN", "SERVICE_KEY"]));
    let outputs = lines[1..].iter().flat_map(|call| call["outputs"].as_array().unwrap());
    let sent = outputs.filter_map(|output| serde_json::from_str(output["send"].as_str()?).ok());
    let methods = |frames: Vec<Value>| frames.iter().map(|frame| frame["method"].clone()).collect::<Vec<_>>();
    assert_eq!(methods(sent.collect()), methods(env.read_messages("worker")));
    assert_contains(&text, "use ***, and ghp_***");
    assert!(!["a-known-secret", "4-7-1-1", "0123456789"].iter().any(|secret| text.contains(secret)), "{text}");
}

/// What is recorded of a worker that prints its arguments, one on each line.
fn of_lines(settings: &str, lines: &[&str]) -> (String, Vec<Value>) {
    let env = TestEnvironment::new(json!({}));
    env.add_command_agent("other", &[&["printf", "%s\n"], lines].concat());
    env.configure(settings);
    env.run(&["--agent=other", "--record=../recording.jsonl", "go"]);
    recorded(&env)
}

#[test]
fn the_frames_of_a_call_that_traps_are_left_out() {
    let last = of_lines("", &["trap"]).1.pop().unwrap();
    assert_eq!(last["inputs"], json!(["secret"]));
    assert_contains(last["trap"].as_str().unwrap(), "the adapter gave up");
}

#[test]
fn a_masked_frame_is_still_json() {
    let frame = |key: &str| {
        let (header, nested) = (format!("Bearer {key}"), json!({"password": key}).to_string());
        json!({"token_count": 5, "secret": null, "apiKey": key, "Authorization": header, "input": nested})
    };
    let (text, lines) = of_lines("", &[&frame("hunter2").to_string()]);
    let kept = lines.iter().find_map(|call| call["inputs"][0]["frame"].as_str()).unwrap();
    assert_eq!(serde_json::from_str::<Value>(kept).unwrap(), frame("***"));
    assert!(!text.contains("hunter2"), "{text}");
}

#[test]
fn a_secret_that_is_streamed_in_pieces_is_left_out() {
    let (text, _) = of_lines("env.API_KEY = 'first-half+second-half'", &["it is first-half", "+second-half"]);
    assert!(text.contains("turn_completed") && !text.contains("-half"), "{text}");
}

#[test]
fn a_recording_that_cannot_be_kept_is_refused_before_the_task() {
    let env = TestEnvironment::new(json!({}));
    for (file, part) in [("a.txt", "in the task's directory"), ("../absent/recording.jsonl", "cannot be written")] {
        env.assert_usage_error(&["run", "--record", file, "go"], part);
    }
    assert_eq!((env.read("a.txt").unwrap().as_str(), env.read_messages("worker").len()), ("one\n", 0));
}
