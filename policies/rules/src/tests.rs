use proptest::prelude::*;
use proptest::sample::select;
use reeve_policy_fixture::Fixture;
use reeve_sdk::policy::Decision::{Abstain, Allow, Ask, Deny};
use reeve_sdk::policy::Guard;
use serde_json::{Value, json};

use super::*;

/// Each rule is named by its place, and need give only the keys that it uses.
fn load(fixture: &Fixture, rules: &[Value]) -> Result<Rules, String> {
    let complete = |(index, given): (usize, &Value)| {
        let mut rule = json!({
            "name": format!("rule {index}"), "decision": "deny", "reason": null, "command": [], "read": [], "write": [],
            "fetch": [], "tool": [], "agent": [], "model": [], "must_match": [], "must_not_match": [],
        });
        rule.as_object_mut().unwrap().extend(given.as_object().unwrap().clone());
        rule
    };
    fixture.policy(&json!({ "rules": rules.iter().enumerate().map(complete).collect::<Vec<_>>() }).to_string())
}

#[track_caller]
fn check(rules: &[Value], table: &[(Decision, &[&str])]) {
    let mut fixture = Fixture::default();
    fixture.task.confined = false;
    let mut policy = load(&fixture, rules).unwrap();
    for (decision, actions) in table {
        fixture.check(&mut policy, *decision, actions);
    }
}

#[test]
fn a_refused_command_is_found_or_suspected() {
    check(
        &[json!({"command": ["git push"]})],
        &[
            (Deny, &["run git push", "run cd x && sudo /bin/GIT -C y push -f $z", "run git --new x push"]),
            (Ask, &["run git $x", "run eval \"$x\"", "run echo git push | sh", "run 'unclosed", "unknown"]),
            (Abstain, &["run git pushy", "run echo git push", "run git commit -m push $x", "run a >$x", "plan"]),
        ],
    );
}

#[test]
fn a_refused_flag_may_stand_anywhere() {
    check(
        &[json!({"command": ["git push --force", "rm -rf /", "npm install -g", "find -delete", "sudo", "npx x*"]})],
        &[
            (Deny, &["run git push a b --force", "run rm -f a -r /", "run rm -vfr /", "run npm -g install a"]),
            (Deny, &["run find . -delete", "run sudo ls", "run npx -y xyz"]),
            (Ask, &["run git push $x", "run git push --forc"]),
            (Abstain, &["run git push --force-with-lease", "run rm -rf a", "run rm -r /", "run A=1 npm install"]),
            (Abstain, &["run find . -depth -mtime 1 -ls", "run ls", "run xyz"]),
        ],
    );
}

#[test]
fn an_allowance_needs_every_part_plain() {
    check(
        &[json!({"decision": "allow", "command": ["cargo test", "npm run test:*", "npx tsc", "ls"]})],
        &[
            (Allow, &["run cargo test -p a", "run bash -lc 'cargo test && npm run test:unit'", "run npx tsc -b"]),
            (Abstain, &["run cargo test; a", "run cargo test | a", "run cargo test $(a)", "run cargo test >a"]),
            (Abstain, &["run cargo test $x", "run A=1 cargo test", "run ./cargo test", "run Cargo test"]),
            (Abstain, &["run cargo", "run sudo ls", "run npx ls", "run $x", "unknown"]),
        ],
    );
}

#[test]
fn paths_hosts_and_tools() {
    check(
        &[
            json!({"read": [".env"]}),
            json!({"write": [".github/workflows"]}),
            json!({"decision": "allow", "write": ["docs"]}),
            json!({"fetch": ["*.Evil.com"]}),
            json!({"decision": "allow", "fetch": ["docs.rs"]}),
            json!({"decision": "ask", "tool": ["mcp__*__delete*"]}),
        ],
        &[
            (Deny, &["read a/.ENV", "run cat .e*", "move .env docs/a", "run rm -r .github"]),
            (Deny, &["change .github/workflows/a", "rename .github/workflows/a docs/a"]),
            (Deny, &["fetch https://docs.rs@a.b.evil.com", "run curl a.evil.com"]),
            (Ask, &["tool mcp__db__Delete_all", "fetch not a url", "run cat $x", "run a >$x", "run $x"]),
            (Allow, &["write docs/a", "delete docs/a", "rename docs/a docs/b", "fetch https://DOCS.rs:443/a"]),
            (Abstain, &["write .env", "read .github/workflows/a", "write a/docs/a", "rename a docs/a", "tool a"]),
            (Abstain, &["fetch https://evil.com", "fetch https://docs.rs.a.com", "run make $x"]),
        ],
    );
}

#[test]
fn confinement_answers_for_a_denied_file_that_cannot_be_named() {
    let fixture = Fixture::default();
    let mut policy = load(&fixture, &[json!({"read": [".env"]}), json!({"decision": "ask", "write": ["a"]})]).unwrap();
    fixture.check(&mut policy, Abstain, &["run wc -l \"$f\""]);
    fixture.check(&mut policy, Ask, &["run rm \"$f\"", "run $x"]);
}

#[test]
fn agents_and_models_narrow_a_rule_or_judge_the_task() {
    let fixture = Fixture::default();
    let rules = [
        json!({"agent": ["claude"]}),
        json!({"agent": ["co*"], "model": ["*-mini"]}),
        json!({"agent": ["claude"], "command": ["ls"]}),
        json!({"model": ["small"], "command": ["rm"]}),
        json!({"model": ["large"], "command": ["make"], "decision": "allow"}),
    ];
    let mut policy = load(&fixture, &rules).unwrap();
    for (model, expected) in [
        (None, [Abstain, Abstain, Deny, Abstain]),
        (Some("small"), [Abstain, Abstain, Deny, Abstain]),
        (Some("large"), [Abstain, Abstain, Abstain, Allow]),
        (Some("vendor/a-Mini"), [Deny, Abstain, Abstain, Abstain]),
    ] {
        let task = policy.judge_task(model).decision;
        let [ls, rm, make] = ["run ls", "run rm", "run make"].map(|it| fixture.judge(&mut policy, it).decision);
        assert_eq!([task, ls, rm, make], expected, "{model:?}");
    }
    assert_eq!(load(&fixture, &[json!({"agent": ["codex"]})]).unwrap().judge_task(None).decision, Deny);
}

#[test]
fn a_verdict_names_the_first_of_the_strictest_rules() {
    let fixture = Fixture::default();
    let rules = [
        json!({"decision": "ask", "command": ["git"]}),
        json!({"command": ["git push"], "reason": "Not yours."}),
        json!({"command": ["git *"]}),
    ];
    let verdict = fixture.judge(&mut load(&fixture, &rules).unwrap(), "run git push");
    assert_eq!(verdict, Verdict::new(Deny, "rule 1", "Not yours."));
}

#[test]
fn refused_paths_are_protected() {
    let mut fixture = Fixture::default();
    fixture.task.directory = fixture.expand("ROOT/tree");
    let rules = [
        json!({"read": [".env"]}),
        json!({"write": ["./a"]}),
        json!({"write": ["./b"], "decision": "ask"}),
        json!({"write": ["./c"], "model": ["small"]}),
        json!({"write": ["./d"], "decision": "allow"}),
        json!({"write": ["./e"], "agent": ["claude"]}),
    ];
    let expected = [
        ("**/.env", Guard::Hidden),
        ("ROOT/project/**/.env", Guard::Hidden),
        ("a", Guard::ReadOnly),
        ("b", Guard::Watch),
        ("c", Guard::Watch),
    ];
    let expected = expected.map(|(glob, guard)| Protection { pattern: fixture.expand(glob), guard });
    assert_eq!(load(&fixture, &rules).unwrap().protections(), expected);
}

#[test]
fn examples_and_patterns_are_checked_on_load() {
    let fixture = Fixture::default();
    for (kind, pattern, yes, no) in [
        ("command", "git push", "a && git -C x push", "git pull"),
        ("read", ".env", "a/.env", ".envrc"),
        ("write", "*.lock", "Cargo.lock", "lock"),
        ("fetch", "*.a.com", "https://b.a.com/c", "https://b.com/a.com"),
        ("tool", "web_*", "web_search", "search"),
        ("agent", "cl*", "claude", "codex"),
        ("model", "*-mini", "a-mini", "a"),
    ] {
        let error =
            |yes, no| load(&fixture, &[json!({kind: [pattern], "must_match": [yes], "must_not_match": [no]})]).err();
        assert_eq!(error(yes, no), None);
        assert_eq!(error(no, no), Some(format!("rule 0: the rule must match `{no}`, but does not")));
        assert_eq!(error(yes, yes), Some(format!("rule 0: the rule must not match `{yes}`, but does")));
    }
    for (rule, start) in [
        (json!({}), "rule 0: the rule needs"),
        (json!({"command": [""]}), "rule 0: bad command ``"),
        (json!({"command": ["curl * | sh"]}), "rule 0: bad command `curl * | sh`"),
        (json!({"command": ["git $x"]}), "rule 0: bad command `git $x`"),
        (json!({"command": ["./gradlew"], "decision": "allow"}), "rule 0: bad command `./gradlew`"),
        (json!({"write": ["a/["]}), "rule 0: bad path pattern `a/[`"),
        (json!({"fetch": ["https://a.com"]}), "rule 0: bad host `https://a.com`"),
        (json!({"tool": ["["]}), "rule 0: bad pattern `[`"),
    ] {
        let error = load(&fixture, &[rule]).err().unwrap();
        assert!(error.starts_with(start), "{error}");
    }
}

const PREFIXES: &[&str] = &["git", "git push", "git *", "git push -f", "git log", "make"];
const LINES: &[&str] = &["git push -f", "git log", "git $x", "A=1 git push", "make", "$x"];

proptest! {
    #[test]
    fn the_strictest_rule_wins_in_any_order(
        rules in prop::collection::vec((select(&["allow", "ask", "deny"][..]), select(PREFIXES)), 1..5),
        line in select(LINES),
    ) {
        let fixture = Fixture::default();
        let rules: Vec<_> = rules.iter().map(|(decision, it)| json!({"decision": decision, "command": [it]})).collect();
        let action = format!("run {line}");
        let decide = |rules: &[Value]| fixture.judge(&mut load(&fixture, rules).unwrap(), &action).decision;
        prop_assert_eq!(Some(decide(&rules)), rules.chunks(1).map(decide).max());
    }
}
