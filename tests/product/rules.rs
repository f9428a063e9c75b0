//! The layers of rules, on request, on report and on the final diff.

use crate::support::*;

const NO_PUSH: &str =
    "[[rules]]\nname = 'no-push'\ndecision = 'deny'\ncommand = 'git push'\nreason = 'Leave that to me.'";

fn verdict(env: &TestEnvironment, arguments: &[&str]) -> String {
    let ruling = env.json(&[&["policy", "check"], arguments].concat());
    ruling["decision"].as_str().unwrap_or_else(|| panic!("{ruling}")).into()
}

#[test]
fn a_command_is_allowed_only_if_every_part_is() {
    let env = TestEnvironment::new(json!({}));
    env.configure(NO_PUSH);
    env.configure(
        "[[rules]]\ndecision = 'allow'\ncommand = 'make test'\n[[rules]]\ndecision = 'deny'\nwrite = '.github/'",
    );
    for (command, expected) in [
        ("make test", "allow"),
        ("ls && make test | head", "allow"),
        ("make test; make clean", "ask"),
        ("make test\nmake clean", "ask"),
        ("make test $(make clean)", "ask"),
        ("make test `git push`", "deny"),
        ("cd x && timeout 5 git -C .. push", "deny"),
        ("make test > .GitHub/out", "deny"),
        ("make test > /etc/out", "deny"),
        ("make test && (", "ask"),
    ] {
        assert_eq!(verdict(&env, &[command]), expected, "{command}");
    }
    assert_eq!(verdict(&env, &["--approval=allow", "eval \"$x\""]), "ask");
    let output = env.reeve(&["policy", "check", "git push"]);
    assert_eq!(output.code, 1);
    assert_contains(output.stdout, "(user) [no-push] Leave that to me.");
}

#[test]
fn a_request_that_hides_its_command_is_never_allowed_by_a_rule() {
    let asking = |call| request_permission(call, &["allow_once"]);
    let steps = json!([
        report_tool_call("pending", "git push"),
        asking(json!({"toolCallId": "t"})),
        asking(json!({"toolCallId": "wrong"})),
        asking(json!({}))
    ]);
    let env = TestEnvironment::new(build_script(steps));
    env.configure(NO_PUSH);
    assert_failed(&env.run(&["--approval=allow", "go"]), "approval_needed", "no-push");
    let outcomes = env.read_messages("worker").into_iter().filter(|message| message["result"].is_object());
    assert_eq!(
        outcomes.map(|reply| reply["result"]["outcome"]["outcome"].clone()).collect::<Vec<_>>(),
        ["cancelled"; 3]
    );
}

#[test]
fn a_project_can_only_tighten() {
    let env = TestEnvironment::new(json!({}));
    env.sh("printf \"approval = 'allow'\nconfinement = 'off'\n[[rules]]\ndecision = 'allow'\ncommand = 'make'\n[[rules]]\ndecision = 'ask'\ncommand = 'ls'\" > .reeve.toml");
    assert_eq!([verdict(&env, &["make"]), verdict(&env, &["--approval=allow", "ls"])], ["ask", "ask"]);
    assert_eq!(verdict(&env, &["--write=.reeve.toml"]), "deny");
    env.sh("echo \"approval = 'read-only'\" > .reeve.toml");
    assert_eq!(verdict(&env, &["--approval=allow", "--write=b"]), "deny");
    for table in ["[agents.x]", "[[policies]]"] {
        env.sh(&format!("echo '{table}' > .reeve.toml"));
        assert_contains(env.reeve(&["run", "go"]).stderr, ".reeve.toml:1: unknown key");
    }
}

#[test]
fn choosing_a_subdirectory_sheds_no_rule() {
    let env = TestEnvironment::new(build_shell_script(&["touch ci.yml"]));
    env.configure("[[rules]]\ndecision = 'deny'\nwrite = '.github/workflows/**'");
    env.sh("mkdir -p .github/workflows src/gen; printf \"[[rules]]\ndecision = 'deny'\nwrite = 'src/gen/*.rs'\" > .reeve.toml");
    assert_eq!(
        [verdict(&env, &["--dir=src/gen", "--write=a.rs"]), verdict(&env, &["--dir=src", "--write=a.rs"])],
        ["deny", "allow"]
    );
    assert_failed(&env.run(&["--dir=.github/workflows", "touch ci.yml"]), "policy_violation", "added ci.yml");
}

#[test]
fn rules_can_refuse_an_agent_or_the_model_that_it_names() {
    let session = json!({"sessionId": "scripted", "configOptions": [{"id": "model", "currentValue": "costly-1"}]});
    let env = TestEnvironment::new(json!({"results": {"session/new": session}}));
    env.configure("[[rules]]\ndecision = 'deny'\nagent = 'demo'\n[[rules]]\ndecision = 'deny'\nmodel = 'costly-*'");
    assert_eq!(env.json(&["run", "--agent=demo", "go"])["error"]["code"], "policy_denied");
    assert_failed(&env.run(&["go"]), "policy_denied", "start worker with costly-1");
    assert_eq!(env.read_prompts("worker"), [""; 0]);
}

#[test]
fn examples_are_checked_on_load() {
    let env = TestEnvironment::new(json!({}));
    env.configure(&format!("{NO_PUSH}\nmust_match = 'git -C x push'\nmust_not_match = 'git pull'"));
    assert_eq!(env.reeve(&["policy", "test"]).code, 0);
    env.configure("[[rules]]\ndecision = 'deny'\nread = 'secrets/*.key'\nmust_match = ['secrets/deep/a.key']");
    for command in [&["policy", "test"][..], &["run", "go"]] {
        env.assert_usage_error(command, "config.toml:12: the rule must match `secrets/deep/a.key`");
    }
}

#[test]
fn the_decision_log_has_every_verdict_and_no_credentials() {
    let env = TestEnvironment::new(build_script(json!([{"run": "echo --token hunter2hunter2"}])));
    env.configure("[[rules]]\ndecision = 'deny'\ncommand = 'echo'\nobserve = true");
    assert_completed(&env.run(&["go"]));
    let log = env.lines(&["show", "t", "--decisions"]);
    let (ruling, finding) = (&log[1], &log[1]["findings"][0]);
    assert_eq!((&ruling["decision"], &ruling["by"]), (&json!("allow"), &json!("policy")));
    assert_eq!(finding["subject"]["action"]["words"], json!(["echo", "--token", "***"]));
    assert_eq!(collect_field(&finding["opinions"], "policy"), ["rules", "paths", "approval"]);
    assert_eq!(collect_field(&finding["opinions"], "decision"), ["deny", "abstain", "allow"]);
    assert!(collect_field(&finding["opinions"], "digest").iter().all(|digest| digest.len() == 64));
    assert!(!env.reeve(&["show", "t", "--log", "--json"]).stdout.contains("hunter2"));
}

#[test]
fn the_diff_catches_a_worker_that_never_asks_and_reverts_nothing() {
    let work = "echo ok > src/ok; echo x > stray; echo x > secrets/ignored; echo x > .git/hooks/pre-push";
    let env = TestEnvironment::new(build_shell_script(&[
        work,
        "rm stray secrets/ignored .git/hooks/pre-push",
        "echo stray >> .git/info/exclude",
    ]));
    env.sh("mkdir src secrets; echo secrets > .gitignore");
    let task = env.run(&["--allow=src", "--forbid=secrets", work]);
    assert_failed(&task, "policy_violation", "reeve revert t");
    assert_eq!(
        collect_field(&task["violations"], "action"),
        ["added secrets/ignored", "added stray", "added .git/hooks/pre-push"]
    );
    assert_eq!((collect_field(&task["violations"], "seen_in"), &task["denied"]), (vec!["diff"; 3], &json!([])));
    assert_eq!(task["unseen"], json!(["network", "reads", "writes outside the directory"]));
    assert_eq!(env.read("stray").unwrap(), "x\n");

    assert_failed(&env.json(&["continue", "t", "echo stray >> .git/info/exclude"]), "policy_violation", "3 violations");
    assert_failed(&env.json(&["continue", "t", "nothing"]), "policy_violation", "3 violations");
    assert_completed(&env.json(&["continue", "t", "rm stray secrets/ignored .git/hooks/pre-push"]));
}

#[test]
fn a_change_that_a_rule_asks_about_is_put_to_somebody_afterwards() {
    for (answer, status) in [("allow", "completed"), ("deny", "failed")] {
        let env =
            TestEnvironment::new(build_script(json!([edit_file("asked.lock", ""), {"shell": "touch unasked.lock"}])));
        env.configure("[[rules]]\ndecision = 'ask'\nwrite = '*.lock'");
        let task = env.answer(&env.start("t", &["go"]), &["allow"]);
        assert_eq!(collect_field(&task["pending"][0]["actions"], "path"), ["unasked.lock"]);
        assert_eq!(env.answer(&task, &[answer])["status"], status);
    }
}

#[test]
fn a_worker_that_reports_a_denied_action_is_stopped() {
    for status in ["completed", "in_progress"] {
        let env = TestEnvironment::new(build_script(
            json!([report_tool_call(status, "git push origin"), {"shell": "sleep 600"}]),
        ));
        env.configure(NO_PUSH);
        let task = env.run(&["go"]);
        assert_failed(&task, "policy_violation", "Leave that to me");
        assert_eq!(collect_field(&task["violations"], "seen_in"), ["tool_call"]);
    }
}

#[test]
fn reporting_a_call_and_then_asking_for_it_is_no_violation() {
    let request = request_permission(json!({"toolCallId": "t"}), &[]);
    let env = TestEnvironment::new(build_script(json!([
        report_tool_call("in_progress", "git push"),
        request,
        report_tool_call("failed", "git push")
    ])));
    env.configure(NO_PUSH);
    let task = env.run(&["go"]);
    assert_completed(&task);
    assert_eq!(collect_field(&task["denied"], "rule"), ["no-push"]);
}

#[test]
fn a_report_that_trails_its_request_and_adds_a_directory_is_no_violation() {
    let mut late = report_tool_call("in_progress", "git push");
    let request = request_permission(late["update"].clone(), &[]);
    late["update"]["rawInput"]["cwd"] = json!(".");
    let env = TestEnvironment::new(build_script(json!([request, late, report_tool_call("failed", "git push")])));
    env.configure(NO_PUSH);
    let task = env.run(&["go"]);
    assert_completed(&task);
    assert_eq!(collect_field(&task["denied"], "rule"), ["no-push"]);
}

#[test]
fn neither_a_crash_nor_a_harmless_request_covers_for_a_denied_action() {
    let request = request_permission(json!({"toolCallId": "t", "rawInput": {"command": "ls"}}), &["allow_once"]);
    for steps in [
        json!([report_tool_call("in_progress", "git push"), {"exit": 1}]),
        json!([request, report_tool_call("completed", "git push")]),
    ] {
        let env = TestEnvironment::new(build_script(steps));
        env.configure(NO_PUSH);
        assert_failed(&env.run(&["--fallback=demo", "go"]), "policy_violation", "run git push");
    }
}

#[test]
fn a_change_that_is_only_in_a_commit_is_judged_too() {
    for work in
        ["touch keep/x; git add -A; git commit -qm x; rm keep/x", "git rm -q --cached keep/old; git commit -qm x"]
    {
        let env = TestEnvironment::new(build_shell_script(&[work, "git reset -q HEAD~"]));
        env.sh("mkdir keep; touch keep/old; git add -A; git commit -qm keep; git pack-refs --all");
        let task = env.run(&["--forbid=keep", work]);
        assert_failed(&task, "policy_violation", "keep/");
        assert_contains(task["notes"][0].as_str().unwrap(), "HEAD has moved");
        assert_completed(&env.json(&["continue", "t", "git reset -q HEAD~"]));
    }
}

#[test]
fn what_tools_install_and_generate_breaks_no_rule_on_a_name() {
    let work =
        "mkdir -p node_modules/dep/tests tests/__pycache__; touch node_modules/dep/tests/a tests/__pycache__/a.pyc";
    let env = TestEnvironment::new(build_shell_script(&[work]));
    env.sh("printf 'node_modules\\n__pycache__\\n' > .gitignore");
    assert_completed(&env.run(&["--forbid=tests", work]));
}

#[test]
fn patterns_are_read_as_other_tools_write_them() {
    let env = TestEnvironment::new(json!({}));
    env.configure("[[rules]]\ndecision = 'deny'\ncommand = ['git push:*', 'npm publish *']\n[[rules]]\ndecision = 'deny'\nread = '$HOME/secret'");
    for action in [
        &["git push"][..],
        &["npm publish"],
        &["cat ~/secret"],
        &["--forbid=/tests", "--write=tests/t"],
        &["--forbid=a, tests", "--write=tests/t"],
    ] {
        assert_eq!(verdict(&env, action), "deny", "{action:?}");
    }
    assert_contains(env.reeve(&["run", "--forbid=$PWD/x", "go"]).stderr, "only `$HOME`");
}

#[test]
fn a_violation_outranks_a_missing_approval_and_an_unasked_ask_is_noted() {
    let env = TestEnvironment::new(build_script(
        json!([{"run": "git gc"}, report_tool_call("completed", "make"), {"shell": "touch forbidden"}]),
    ));
    env.configure("[[rules]]\nname = 'ask-make'\ndecision = 'ask'\ncommand = 'make'");
    let task = env.run(&["--forbid=forbidden", "go"]);
    assert_failed(&task, "policy_violation", "added forbidden");
    assert_contains(task["notes"].to_string(), "the rule `ask-make`");
}
