//! The slips that people make at the command line, and what they are told.

use crate::support::*;

#[test]
fn a_task_that_cannot_be_what_was_meant_is_not_started() {
    let env = TestEnvironment::new(json!({}));
    env.sh("git worktree add -q ../tree");
    for (arguments, advice) in [
        (&["run", "fix", "the", "bug"][..], "put it in quotes"),
        (&["run", "--worktree", "../tree"], "`--worktree=../tree`"),
        (&["run", "--check=", "go"], "a check is empty"),
        (&["run", "--timeout=0s", "go"], "longer than zero"),
    ] {
        env.assert_usage_error(arguments, advice);
    }
    assert_eq!(env.json(&["status"]), json!([]));
}

#[test]
fn a_dash_stands_for_stdin_which_may_be_utf_16() {
    let env = TestEnvironment::new(json!({}));
    env.sh(r#"printf '\377\376h\000i\000' | "$REEVE" run -"#);
    assert_eq!(env.read_prompts("worker"), ["hi"]);
}

#[test]
fn a_patch_is_found_from_a_subdirectory_and_its_absence_is_explained() {
    let env = TestEnvironment::new(build_script(json!([edit_file("src/b", "new")])));
    env.run(&["go"]);
    assert_contains(env.sh("cd src; \"$REEVE\" show --diff t b"), "+new");
    assert_contains(env.reeve(&["show", "t", "--diff", "typo"]).stderr, "No changed file matches");
}

#[test]
fn run_prints_each_note_once() {
    let env = TestEnvironment::new(build_script(json!([{"shell": "git commit -q --allow-empty -m mine"}])));
    env.configure("asks = false");
    let printed = env.reeve(&["run", "--approval=allow", "go"]).stderr;
    assert_eq!(["HEAD has moved", "cannot ask"].map(|note| printed.matches(note).count()), [1, 1], "{printed}");
}

#[test]
fn a_key_that_has_slipped_into_a_table_is_sent_back_to_the_top() {
    let env = TestEnvironment::new(json!({}));
    env.configure("timeout = '5m'");
    assert_contains(env.reeve(&["agents"]).stderr, "`timeout` belongs at the top of the file");
}
