//! What a profile can say beyond its command: what to search for, which profile it is like, and that it cannot ask.

use crate::support::*;

#[test]
fn a_program_is_searched_for_and_its_trial_is_run_by_the_doctor() {
    let env = TestEnvironment::new(json!({}));
    env.configure(&format!(
        "[agents.other]\nadapter = '{}'\ncommand = ['$TOOL', '{{{{prompt}}}}']\n[[agents.other.find]]\nname = 'tool'\n\
         variable = 'TOOL'\nplaces = ['~/absent', '~/tool']\ntrial = ['old']\nadvice = 'get a new one'",
        get_component_path("adapter")
    ));
    let missing = env.run(&["--agent=other", "go"]);
    assert_contains(
        missing["error"]["message"].as_str().unwrap(),
        "its tool was not found; get a new one, or set TOOL",
    );

    env.sh(r#"printf '#!/bin/sh\necho "$1 $TOOL"; test "$1" != old' > ~/tool; chmod +x ~/tool"#);
    let task = env.run(&["--agent=other", "go"]);
    assert_eq!(task["reply"], format!("go {}/home/tool", env.root.display()));

    let findings = env.json(&["doctor"]);
    let finding = find_item(&findings, "subject", "agent other: tool");
    assert_eq!(finding["health"], "warning");
    assert_contains(finding["detail"].as_str().unwrap(), "will not do; get a new one");
    assert_contains(env.reeve(&["agents"]).stdout, "not set up");
}

#[test]
fn a_profile_can_be_like_a_built_in_one() {
    let env = TestEnvironment::new(json!({}));
    env.configure("[agents.mine]\nlike = 'demo'");
    assert_eq!(find_item(&env.json(&["agents"]), "name", "mine")["installed"], true);

    env.configure("[agents.yours]\nlike = 'nothing'");
    assert_contains(env.reeve(&["agents"]).stderr, "there is no built-in agent `nothing`");
}

#[test]
fn unconfined_an_agent_that_cannot_ask_runs_only_under_allow() {
    let env = TestEnvironment::new(build_script(json!([edit_file("b", "b")])));
    env.configure("asks = false");
    for mode in ["auto", "read-only", "ask-before-edits", "deny"] {
        let error = env.run(&["--approval", mode, "go"])["error"].clone();
        assert_eq!((&error["code"], env.read("b")), (&json!("policy_denied"), None));
        assert_contains(error["message"].as_str().unwrap(), "`worker` cannot ask");
    }
    let task = env.run(&["--approval=allow", "go"]);
    assert_completed(&task);
    assert_contains(task["notes"].to_string(), "requests were not judged");
}
