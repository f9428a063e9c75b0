//! Which variables a worker gets, and where their values must not appear.

use crate::support::*;

#[test]
fn a_worker_gets_the_allowlist_of_its_own_client() {
    let env = TestEnvironment::new(build_script(json!([{"shell": "env > .git/env"}])));
    env.configure("pass_env = ['FOR_PROFILE']\nenv = { FIXED = 'fixed' }");
    env.sh("LANG=first STARTER_KEY=starter \"$REEVE\" service start");
    env.sh("LANG=second FOR_PROFILE=profile FOR_TASK=task OPENAI_API_KEY=leak \"$REEVE\" run --id=t --env=FOR_TASK go");
    let environment = env.read(".git/env").unwrap();
    for present in ["LANG=second", "FOR_PROFILE=profile", "FOR_TASK=task", "FIXED=fixed", "REEVE_TASK=t"] {
        assert_contains(&environment, present);
    }
    assert!(!environment.contains("leak") && !environment.contains("starter"), "{environment}");
}

#[test]
fn a_secret_is_neither_stored_nor_shown() {
    const SECRET: &str = "value-of-the-secret";
    let leak = json!([{"say": &SECRET[..9]}, {"say": &SECRET[9..]}, report_tool_call("completed", &format!("echo {SECRET}")), {"run": format!("use {SECRET}")}]);
    let env = TestEnvironment::new(
        json!({"reactions": [{"when": "crash", "steps": [{"shell": "echo $API_KEY >&2"}, {"exit": 1}]}, {"steps": leak}]}),
    );
    let printed = env
        .sh(&format!("export API_KEY={SECRET}; for p in go crash; do \"$REEVE\" run --env API_KEY $p 2>&1 || :; done"));
    assert_contains(&printed, "***");
    assert!(!printed.contains(SECRET), "{printed}");
    env.reeve(&["service", "stop"]);
    assert_eq!(env.sh(&format!("grep -rl {SECRET} \"$REEVE_HOME\" || :")), "");
}
