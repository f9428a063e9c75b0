//! What the service stores for replaying decisions.

use rusqlite::Connection;

use crate::support::*;

fn read_policy_log(env: &TestEnvironment) -> Vec<Value> {
    let database = Connection::open(env.root.join("reeve/tasks.db")).unwrap();
    let mut select = database.prepare("SELECT lines FROM policy_log ORDER BY position").unwrap();
    let lines: String = select.query_map([], |row| row.get::<_, String>(0)).unwrap().map(Result::unwrap).collect();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn find_evaluation<'a>(log: &'a [Value], phase: &str) -> &'a Value {
    log.iter().find(|entry| entry["occasion"] == phase).unwrap_or_else(|| panic!("no {phase} in {log:#?}"))
}

#[test]
fn policy_log_has_settings_abstentions_and_answers() {
    let steps = json!([report_tool_call("completed", "ls"), {"shell": "echo two > a.txt"}, {"run": "git push"}]);
    let env = TestEnvironment::new(build_script(steps));
    env.configure("[[rules]]\ndecision = 'ask'\ncommand = 'git push'");
    let started_at = reeve_platform::now();
    assert_completed(&env.answer(&env.start("t", &["--forbid=docs/**", "go"]), &["deny"]));

    let log = read_policy_log(&env);
    assert!(log.iter().all(|entry| entry["at"].as_u64() >= Some(started_at)));
    let (context, policies) = (&log[0]["context"], &log[0]["policies"]);
    assert_eq!((&context["forbid"], &context["directory"]), (&json!(["docs/**"]), &json!(env.project)));
    assert_eq!(collect_field(policies, "policy"), ["rules", "paths", "approval"]);
    assert_contains(policies[0]["settings"].as_str().unwrap(), "git push");

    let abstain = json!({"decision": "abstain"});
    let reported = &find_evaluation(&log, "report")["subjects"][0];
    assert_eq!((&reported[0]["action"]["words"], &reported[1]), (&json!(["ls"]), &json!([abstain, abstain])));

    let request = find_evaluation(&log, "request");
    assert_eq!(request["subjects"][0][1][0]["decision"], "ask");
    let decision = log.iter().find(|entry| entry["evaluation"] == request["number"]).unwrap();
    assert_eq!((&decision["decision"], &decision["by"]), (&json!("deny"), &json!("user")));

    let diff = find_evaluation(&log, "diff");
    assert_eq!((&diff["subjects"][0][0]["change"]["path"], &diff["subjects"][0][1][0]), (&json!("a.txt"), &abstain));
    let snapshot = diff["ranges"][0]["after"].as_str().unwrap();
    assert_eq!(env.sh(&format!("git --git-dir \"$REEVE_HOME/snapshots\" show {snapshot}:a.txt")), "two\n");

    env.json(&["prune", "--older-than=0s"]);
    assert_eq!(read_policy_log(&env), Vec::<Value>::new());
}

#[test]
fn policy_log_redacts_credentials() {
    let env = TestEnvironment::new(build_script(json!([report_tool_call("completed", "login --password hunter2")])));
    assert_completed(&env.run(&["go"]));
    let log = json!(read_policy_log(&env)).to_string();
    assert!(log.contains("--password") && !log.contains("hunter2"), "{log}");
}

#[test]
fn apply_adds_its_review_to_the_policy_log() {
    let env = TestEnvironment::new(build_script(json!([{"shell": "echo two > a.txt"}])));
    assert_completed(&env.run(&["--worktree", "go"]));
    let earlier_count = read_policy_log(&env).len();
    env.json(&["apply", "t"]);
    assert_eq!(
        collect_field(&json!(read_policy_log(&env)[earlier_count..]), "type"),
        ["configuration", "evaluation", "decision"]
    );
}
