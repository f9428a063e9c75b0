//! Third parties' components, loaded from files, and what their failures cost.

use crate::support::*;

fn one_shot() -> TestEnvironment {
    let env = TestEnvironment::new(json!({}));
    env.add_command_agent("other", &["printf", "%s%s", "{{prompt}}", "{{absent}}"]);
    env
}

#[test]
fn an_adapter_can_drive_a_one_shot_command() {
    let task = one_shot().run(&["--agent=other", "just $(text)"]);
    assert_completed(&task);
    assert_eq!(task["reply"], "just $(text)");
}

#[test]
fn a_trapping_adapter_costs_one_attempt_and_is_named_with_its_message() {
    let env = one_shot();
    let service = env.json(&["service", "start"])["pid"].clone();
    let task = env.run(&["--agent=other", "trap"]);
    assert_failed(&task, "plugin_failed", "plugin `reeve_test_adapter` trapped");
    assert_failed(&task, "plugin_failed", "the adapter gave up");
    assert_completed(&env.json(&["run", "go"]));
    assert_eq!(env.service_pid(), service);
}

#[test]
fn what_is_not_an_adapter_is_named() {
    let env = TestEnvironment::new(json!({}));
    for (name, adapter, part) in [
        ("a", get_component_path("policy"), "is a policy, not an adapter"),
        ("b", "config.toml".into(), "is not a WebAssembly component"),
    ] {
        env.configure(&format!("[agents.{name}]\nadapter = '{adapter}'\ncommand = ['true']"));
        assert_contains(env.json(&["run", "--agent", name, "go"])["error"]["message"].as_str().unwrap(), part);
    }
}

#[test]
fn no_policy_answers_a_question() {
    let env = one_shot();
    let task = env.start("t", &["--agent=other", "--approval=allow", "question"]);
    assert_contains(env.reeve(&["reply", "t", "r1", "allow"]).stderr, "needs 1 answer");
    assert_contains(env.answer(&task, &["blue"])["reply"].as_str().unwrap(), "Answers([\"blue\"])");
}

#[test]
fn a_plan_is_asked_about_unless_nobody_can_answer_under_auto() {
    let env = one_shot();
    assert_contains(env.run(&["--agent=other", "plan"])["reply"].as_str().unwrap(), "Allow");
    assert_eq!(
        env.json(&["run", "--agent=other", "--approval=ask-before-edits", "plan"])["error"]["code"],
        "approval_needed"
    );
    assert_eq!(env.start("held", &["--agent=other", "plan"])["pending"][0]["actions"][0]["kind"], "plan");
}

#[test]
fn a_policy_that_fails_denies_and_names_itself() {
    let policy = format!("path = '{}'", get_component_path("policy"));
    for (entry, part) in [
        (format!("{policy}\nsettings.fault = 'trap'"), "the policy gave up"),
        (format!("{policy}\nsettings.fault = 'loop'"), "ran past its time limit"),
        (format!("{policy}\nsettings.fault = 'hoard'"), "went over its memory limit"),
        (format!("{policy}\nsha256 = 'abc'"), "but abc is required"),
        ("path = 'reeve_test_policy.wasm'".into(), "cannot be read"),
    ] {
        let env = TestEnvironment::new(build_script(json!([edit_file("b", "b")])));
        env.configure(&format!("[[policies]]\n{entry}"));
        let error = env.run(&["--approval=allow", "go"])["error"].clone();
        assert_eq!((&error["code"], env.read("b")), (&json!("policy_denied"), None), "{error}");
        assert_contains(error["message"].as_str().unwrap(), "plugin `reeve_test_policy`");
        assert_contains(error["message"].as_str().unwrap(), part);
    }
}

#[test]
fn doctor_finds_a_policy_that_does_not_load() {
    let env = TestEnvironment::new(json!({}));
    env.configure("[[policies]]\npath = 'nope.wasm'");
    let output = env.reeve(&["doctor"]);
    assert_eq!(output.code, 1);
    assert_contains(output.stdout, "plugin `nope` cannot be read");
}

#[test]
fn a_users_policy_can_allow_but_not_overrule_a_refusal() {
    let env = TestEnvironment::new(build_script(json!([{"run": "touch b"}, {"run": "touch c"}])));
    env.configure(&format!("[[policies]]\npath = '{}'", get_component_path("policy")));
    let task = env.run(&["--forbid=c", "go"]);
    assert_completed(&task);
    assert_eq!(collect_field(&task["changes"], "path"), ["b"]);
}
