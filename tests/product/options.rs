//! An agent's further arguments, mode and options, from its profile and for one run.

use crate::support::*;

fn session(mode: &str, speed: &str) -> Value {
    let option = |id, current, values: [&str; 2]| json!({"id": id, "currentValue": current, "options": values.map(|value| json!({"value": value}))});
    let options = [option("mode", mode, ["careful", "bold"]), option("speed", speed, ["slow", "fast"])];
    json!({"sessionId": "scripted", "configOptions": options})
}

/// An agent that starts careful and slow.
fn adjustable() -> TestEnvironment {
    let set =
        |when, result| json!({"method": "session/set_config_option", "when": when, "steps": [{"respond": result}]});
    TestEnvironment::new(json!({
        "results": {"session/new": session("careful", "slow"), "session/resume": session("careful", "slow")},
        "reactions": [set("fast", session("careful", "fast")), set("bold", session("bold", "fast"))],
    }))
}

fn values_set(env: &TestEnvironment) -> Vec<String> {
    env.read_messages("worker").iter().filter_map(|message| Some(message["params"]["value"].as_str()?.into())).collect()
}

#[test]
fn a_runs_choices_outrank_the_profiles_and_hold_when_it_is_continued() {
    let env = adjustable();
    env.configure("mode = 'careful'\ntrusted_mode = 'careful'\noptions = { speed = 'fast' }");
    assert_completed(&env.json(&["run", "--option=speed=slow", "go"]));
    assert_eq!(values_set(&env), [""; 0]);

    assert_eq!(env.run(&["--approval=allow", "--mode=bold", "go"])["session"]["mode"], "bold");
    assert_completed(&env.json(&["continue", "t", "more"]));
    assert_eq!(values_set(&env), ["fast", "bold", "fast", "bold"]);
}

#[test]
fn a_choice_that_the_agent_lacks_is_an_error_and_no_prompt_is_sent() {
    let env = adjustable();
    env.add_agent("stubborn", json!({"results": {"session/new": session("careful", "slow")}}));
    env.add_command_agent("plain", &["true"]);
    for (arguments, part) in [
        (&["--option=colour=red"][..], "it has no option `colour` (it offers speed)"),
        (&["--option=speed=warp"], "it has no `speed` value `warp` (it offers slow, fast)"),
        (&["--option=mode=bold"], "its option `mode` is the mode, so set it with `mode`"),
        (&["--option=speed"], "expected ID=VALUE"),
        (&["--mode=wild"], "it has no mode `wild` (it offers careful, bold)"),
        (&["--agent=stubborn", "--option=speed=fast"], "it kept `slow`"),
        (&["--agent=plain", "--option=speed=fast"], "it has no option `speed`, nor any other"),
    ] {
        env.assert_usage_error(&[&["run", "go"], arguments].concat(), part);
    }
    assert_eq!([env.read_prompts("worker"), env.read_prompts("stubborn")].concat(), [""; 0]);
}

#[test]
fn arguments_follow_the_command_and_a_fallback_gets_none_of_the_runs_choices() {
    let env = TestEnvironment::new(json!({}));
    env.add_command_agent("echo", &["printf", "[%s]", "{{prompt}}"]);
    env.configure("args = ['--own']");
    let task = env.json(&["run", "--agent=echo", "--arg", "--dashed", "--arg=a b", "go"]);
    assert_eq!(task["reply"], "[go][--own][--dashed][a b]");

    let task = env.json(&["run", "--fallback=echo", "--arg=x", "--mode=wild", "--option=a=b", "go"]);
    assert_eq!((&task["agent"], &task["reply"]), (&json!("echo"), &json!("[go][--own]")));
}
