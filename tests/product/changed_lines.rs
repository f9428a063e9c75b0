//! What a policy is shown of the lines that a task changed. The test policy denies each change, and says what it saw.

use std::collections::BTreeMap;

use crate::support::*;

fn create_environment(detail: &str, commands: &[&str]) -> TestEnvironment {
    let env = TestEnvironment::new(build_shell_script(commands));
    env.configure(&format!("[[policies]]\npath = '{}'\nsettings.review = '{detail}'", get_component_path("policy")));
    env
}

/// For each change in the task's last review, what the policy said of it.
fn seen(env: &TestEnvironment, task: &Value) -> BTreeMap<String, String> {
    let decisions = env.lines(&["show", task["id"].as_str().unwrap(), "--decisions"]);
    let review = decisions.iter().rfind(|decision| decision["occasion"] == "diff").unwrap();
    let said = |finding: &Value| {
        let opinion = find_item(&finding["opinions"], "rule", "seen");
        let (path, saw) = opinion["reason"].as_str().unwrap().split_once(": ").unwrap();
        (path.to_owned(), saw.to_owned())
    };
    review["findings"].as_array().unwrap().iter().map(said).collect()
}

#[test]
fn only_a_policy_that_asks_is_shown_lines() {
    for (detail, expected) in [("lines", "-1 one +1 two +2 three, of 1 +2 -1"), ("counts", "none, of 1 +2 -1")] {
        let work = "(echo two; echo three) > a.txt";
        let env = create_environment(detail, &[work]);
        assert_eq!(seen(&env, &env.run(&[work]))["a.txt"], expected);
    }
}

#[test]
fn lines_are_the_net_of_all_attempts() {
    let (first, second) = ("echo draft > a.txt", "echo final > a.txt");
    let env = create_environment("lines", &[first, second]);
    let task = env.json(&["continue", env.run(&[first])["id"].as_str().unwrap(), second]);
    assert_eq!(seen(&env, &task)["a.txt"], "-1 one +1 final, of 1 +1 -1");
}

#[test]
fn lines_stay_with_their_files_over_several_calls_and_what_is_cut_shows() {
    let work = "echo kept > committed; git add -A; git commit -qm c; rm committed; \
                seq 40000 > 150-large; for n in $(seq 300); do echo $n > $n; done";
    let env = create_environment("lines", &[work]);
    let seen = seen(&env, &env.run(&[work]));
    let whole = ", of 302 +40300 -0";
    assert_eq!([&seen["150-large"], &seen["committed"]], [&format!("none{whole}"), &format!("none{whole}")]);
    (1..=300).for_each(|n| assert_eq!(seen[&n.to_string()], format!("+1 {n}{whole}")));
}

#[test]
fn apply_shows_lines_too() {
    let work = "echo two > a.txt";
    let env = create_environment("lines", &[work]);
    let task = env.run(&["--worktree", work]);
    assert_contains(env.reeve(&["apply", task["id"].as_str().unwrap()]).stderr, "-1 one +1 two");
}
