//! What `reeve doctor` tells somebody who is new.

use crate::support::*;

fn finding<'a>(findings: &'a Value, subject: &str) -> (&'a str, &'a str) {
    let found = find_item(findings, "subject", subject);
    (found["health"].as_str().unwrap(), found["detail"].as_str().unwrap())
}

fn with_nothing_on_path(env: &TestEnvironment, arguments: &[&str]) -> Value {
    let mut doctor = env.command(&["doctor", "--json"]);
    let output = CommandOutput::from(doctor.args(arguments).env("PATH", &env.root).spawn().unwrap());
    serde_json::from_str(&output.stdout).unwrap()
}

#[test]
fn only_agents_that_were_asked_for_are_warned_about() {
    let env = TestEnvironment::new(json!({}));
    std::fs::write(env.config(), "[agents.gemini]").unwrap();
    let findings = with_nothing_on_path(&env, &[]);
    assert_contains(finding(&findings, "agent codex").1, "set `default_agent`");
    assert_eq!(finding(&findings, "agent gemini").0, "warning");
    assert_contains(finding(&findings, "other agents").1, "claude");
    assert!(!collect_field(&findings, "subject").contains(&"agent claude"));

    let findings = with_nothing_on_path(&env, &["--agent=claude"]);
    assert_contains(finding(&findings, "agent claude").1, "npm install");
    assert_contains(env.reeve(&["doctor", "--agent=nobody"]).stderr, "there is no agent `nobody`");
}

#[test]
fn git_is_needed_by_the_service_too() {
    let env = TestEnvironment::new(json!({}));
    assert_contains(finding(&with_nothing_on_path(&env, &[]), "git").1, "install it");
    assert_contains(finding(&env.json(&["doctor"]), "git").1, "reeve service stop");
    env.reeve(&["service", "stop"]);
    assert_eq!(finding(&env.json(&["doctor"]), "git").0, "ok");
}

#[test]
fn the_chosen_agent_is_started_and_sent_no_prompt() {
    let env = TestEnvironment::new(json!({}));
    env.configure("[agents.broken]\ncommand = ['sh', '-c', 'echo no licence >&2; exit 1']");
    let findings = env.json(&["doctor"]);
    assert_contains(finding(&findings, "agent worker").1, "opened a session");
    assert!(env.read_prompts("worker").is_empty());
    assert_eq!(finding(&findings, "agent broken").0, "ok");
    assert_contains(finding(&env.json(&["doctor", "--agent=broken"]), "agent broken").1, "no licence");
}

#[test]
fn an_agent_that_is_named_and_cannot_start_fails_the_command() {
    let env = TestEnvironment::new(json!({}));
    env.configure("[agents.missing]\ncommand = ['no-such-program']");
    assert_eq!([&["doctor"][..], &["doctor", "--agent=missing"]].map(|words| env.reeve(words).code), [0, 1]);
}

#[test]
fn the_projects_file_is_checked_and_rules_can_be_tried_at_home() {
    let env = TestEnvironment::new(json!({}));
    env.sh("printf '[[rules]]\\ncomand = 1' > .reeve.toml");
    assert_contains(finding(&env.json(&["doctor"]), "policies").1, ".reeve.toml:2");
    env.sh("cd; \"$REEVE\" doctor; \"$REEVE\" policy check ls");
}

#[test]
fn doctor_names_the_log_and_each_missing_agent() {
    let env = TestEnvironment::new(json!({}));
    env.configure("[agents.gone]\ncommand = ['no-such-program']\ninstall = 'get it'");
    let output = env.reeve(&["doctor"]);
    assert_eq!(output.code, 0);
    assert_contains(&output.stdout, "install it with `get it`");
    let log = env.root.join("reeve/service.log");
    assert_contains(&output.stdout, log.to_str().unwrap());
    assert_contains(std::fs::read_to_string(log).unwrap(), "starting");
}
