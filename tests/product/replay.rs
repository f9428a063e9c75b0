//! `reeve plugin test`.

use std::fs;
use std::path::PathBuf;

use crate::support::*;

/// Without cargo, the suite runs from tests/.
fn recordings(adapter: &str) -> String {
    let tests = std::env::var_os("CARGO_MANIFEST_DIR").map(|package| PathBuf::from(package).join("../../tests"));
    tests.unwrap_or(std::env::current_dir().unwrap()).join("recordings").join(adapter).display().to_string()
}

#[track_caller]
fn assert_passes(env: &TestEnvironment, arguments: &[&str]) -> String {
    let output = env.reeve(&[&["plugin", "test"], arguments].concat());
    assert_eq!(output.code, 0, "{}{}", output.stdout, output.stderr);
    output.stdout
}

/// Each check that fails, as `name: detail`.
fn failures(env: &TestEnvironment, arguments: &[&str]) -> Vec<String> {
    let tested = env.json(&[&["plugin", "test"], arguments].concat());
    let checks = tested["files"][0]["checks"].as_array().unwrap_or_else(|| panic!("{tested}"));
    let failed = checks.iter().filter(|check| check["passed"] == false);
    failed.map(|check| format!("{}: {}", check["name"].as_str().unwrap(), check["detail"].as_str().unwrap())).collect()
}

/// Writes a recording that has only its inputs.
fn write_by_hand(env: &TestEnvironment, fault: &str, middle: Value) {
    let start = json!({"start": {"settings": json!({"fault": fault}).to_string()}});
    let inputs =
        [start, json!({"prompt": "hi"}), json!({"frame": "one"}), middle, json!({"exited": 0}), json!("close")];
    let calls = inputs.map(|input| format!("{}\n", json!({"inputs": [input]}))).concat();
    fs::write(env.project.join("r.jsonl"), format!("{}\n{calls}", json!({"recording": 1}))).unwrap();
}

#[test]
fn the_acp_adapter_passes_on_the_recordings_of_real_agents() {
    assert_passes(&TestEnvironment::new(json!({})), &["acp", &recordings("acp")]);
}

#[test]
fn the_zcode_adapter_passes_on_the_recordings_of_the_stand_in() {
    assert_passes(&TestEnvironment::new(json!({})), &["zcode", &recordings("zcode")]);
}

#[test]
fn a_recorded_task_is_a_fixture_and_the_first_difference_is_shown() {
    let env = TestEnvironment::new(build_script(json!([edit_file("b", "b")])));
    assert_completed(&env.run(&["--record=../r.jsonl", "use --token abc123"]));
    env.reeve(&["service", "stop"]);
    assert_contains(assert_passes(&env, &["acp", "../r.jsonl"]), "7 checks passed");
    assert_eq!(env.json(&["service", "status"])["running"], false);

    env.sh("perl -pi -e 's{session/prompt}{session/ask}' ../r.jsonl");
    let line = env.read("../r.jsonl").unwrap().lines().position(|line| line.contains("session/ask")).unwrap() + 1;
    let output = env.reeve(&["plugin", "test", "acp", "../r.jsonl"]);
    assert_eq!(output.code, 1);
    assert_contains(&output.stdout, &format!("line {line}, output 1 differs"));
    let shown = |label: &str| output.stdout.lines().find(|line| line.contains(label)).unwrap();
    assert_contains(shown("recorded:"), r#""method":"session/ask""#);
    assert_contains(shown("now:"), r#""method":"session/prompt""#);

    assert_contains(assert_passes(&env, &["acp", "../r.jsonl", "--update"]), "1 updated");
    assert_passes(&env, &["acp", "../r.jsonl"]);
}

#[test]
fn a_recorded_panic_comes_again() {
    let (env, adapter) = (TestEnvironment::new(json!({})), get_component_path("adapter"));
    env.add_command_agent("other", &["true"]);
    env.run(&["--agent=other", "--record=../r.jsonl", "trap"]);
    let found = failures(&env, &[&adapter, "../r.jsonl"]);
    assert_contains(&found[0], "replay: line 3: plugin `reeve_test_adapter` trapped");
    assert_contains(&found[0], "the adapter gave up");
}

#[test]
fn update_completes_a_recording_that_was_written_by_hand() {
    let (env, adapter) = (TestEnvironment::new(json!({})), get_component_path("adapter"));
    write_by_hand(&env, "", json!({"frame": "two"}));
    assert_contains(failures(&env, &[&adapter, "r.jsonl"]).concat(), "line 2 has no outputs");
    assert_passes(&env, &[&adapter, "r.jsonl", "--update"]);
    env.sh("mkdir tests; mv r.jsonl tests");
    assert_contains(assert_passes(&env, &[&adapter]), "cancel (at 3 steps)");
}

#[test]
fn each_conformance_check_finds_its_fault() {
    let (env, adapter) = (TestEnvironment::new(json!({})), get_component_path("adapter"));
    let frame = || json!({"frame": "two"});
    for (fault, middle, check, part) in [
        ("twice", frame(), "one ending", "line 6: it ended a turn when none was running"),
        ("endless", frame(), "one ending", "neither ended what was begun nor failed"),
        ("first-only", frame(), "determinism", "it matters how many frames come in one call"),
        ("brittle", frame(), "junk", r#"with "" before each frame"#),
        ("stubborn", frame(), "cancel", "cancel is not implemented"),
        ("trusting", frame(), "end of stream", "a normal end, although the worker had not finished"),
        ("", json!({"steer": "more"}), "capabilities", "uses `steer`, which the adapter does not declare"),
    ] {
        write_by_hand(&env, fault, middle);
        let mut found = failures(&env, &[&adapter, "r.jsonl", "--update"]);
        // The worker exits after a cancel too.
        found.retain(|failure| !(["trusting", "endless"].contains(&fault) && failure.starts_with("cancel")));
        assert!(found.len() == 1 && found[0].starts_with(check) && found[0].contains(part), "{fault}: {found:#?}");
    }
}

#[test]
fn a_policy_is_held_to_its_table() {
    let env = TestEnvironment::new(json!({}));
    let rule = |name: &str, decision: &str, key: &str, word: &str| {
        let mut rule = json!({"name": name, "decision": decision, "reason": "The reviewer pushes."});
        for list in ["command", "read", "write", "fetch", "tool", "agent", "model", "must_match", "must_not_match"] {
            rule[list] = if list == key { json!([word]) } else { json!([]) };
        }
        rule
    };
    let rules = [
        rule("no-push", "deny", "command", "git push"),
        rule("lists", "allow", "command", "ls"),
        rule("frozen", "deny", "write", "vendor/**"),
    ];
    let cases = r#"
        [[cases]]
        command = "ls && env git push"
        expect = "deny"
        rule = "no-push"
        reason = "reviewer"
        [[cases]]
        command = "ls && make"
        expect = "abstain"
        [[cases]]
        command = "ls"
        expect = "allow"
        [[cases]]
        changes = [{ path = "a.c" }, { path = "vendor/z.c", added = ["x"] }]
        expect = "deny"
        [[cases]]
        model = "any"
        expect = "abstain"
    "#;
    let table = format!("{cases}{}", toml::to_string(&json!({"settings": {"rules": rules}})).unwrap());
    fs::write(env.project.join("t.toml"), &table).unwrap();
    assert_contains(assert_passes(&env, &["rules", "t.toml"]), "5 checks passed");

    fs::write(env.project.join("t.toml"), table.replace("rule = \"no-push\"", "rule = \"other\"")).unwrap();
    let found = failures(&env, &["rules", "t.toml"]).concat();
    assert_contains(&found, "line 2: run ls && env git push: expected: deny by `other`");
    assert_contains(&found, "got:      deny by `no-push`: The reviewer pushes.");

    fs::write(env.project.join("t.toml"), "settings.fault = 'trap'\n[[cases]]\nread = 'a'\nexpect = 'deny'").unwrap();
    assert_contains(failures(&env, &[&get_component_path("policy"), "t.toml"]).concat(), "the policy gave up");
}

#[test]
fn a_fixture_that_cannot_be_used_is_refused_with_its_line() {
    let env = TestEnvironment::new(json!({}));
    for (plugin, text, part) in [
        ("acp", "", "it holds no call"),
        ("acp", r#"{"inputs":[]}"#, "f:1: a recording begins with"),
        ("acp", r#"{"recording":9}"#, "f:1: its format is 9"),
        ("acp", "{\"recording\":1}\n{\"inputs\":[\"stop\"]}", "f:2: unknown variant `stop`"),
        ("rules", "", "has no [[cases]]"),
        ("rules", "[[cases]]\nread = 'a'\nwrite = 'a'\nexpect = 'ask'", "f:1: a case takes exactly one of"),
        ("rules", "[[cases]]\ncomand = 'a'", "f:2: unknown key `comand`; the nearest valid key is `command`"),
    ] {
        fs::write(env.project.join("f"), text).unwrap();
        env.assert_usage_error(&["plugin", "test", plugin, "f"], part);
    }
    assert_contains(env.reeve(&["plugin", "test", "acp"]).stderr, "tests is neither a file nor a directory");
}
