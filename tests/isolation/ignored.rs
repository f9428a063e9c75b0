//! Changes to paths that git ignores.

use crate::fixture::*;
use crate::support::*;

#[test]
fn cleaning_deletes_nothing_of_the_users_and_is_listed() {
    let project = Project::with_ignored_files();
    let before = project.describe_state();
    let task = project.run_script("t", &[], "git clean -fdxq; ls -A");
    assert_eq!(project.read_output(), ".git\n.gitignore\na.txt\n");
    assert_state(&task, "completed", "pending");
    assert_eq!(list_ignored_changes(&task), ["deleted .env 1", "deleted app.db 1", "deleted node_modules 301"]);
    assert_eq!(project.describe_state(), before);
    assert_contains(
        project.reeve(&["show", "t"]).stdout,
        "`reeve apply t --include .env --include app.db --include node_modules`",
    );
    assert_contains(project.reeve(&["apply", "t"]).stderr, "--include .env");

    project.continue_with("t", "ls -A");
    assert_eq!(project.read_output(), ".git\n.gitignore\na.txt\n");
    assert_eq!(project.json(&["apply", "t", "--include=app.db"])["written"], json!(["app.db"]));
    project.sh("test ! -e app.db; \"$REEVE\" revert t");
    assert_eq!(project.describe_state(), before);
}

#[test]
fn ignored_hook_and_self_ignoring_directory_are_listed_and_not_applied() {
    let project = Project::new();
    project.sh(
        "mkdir .hooks; echo '*' > .hooks/.gitignore; echo true > .hooks/pre-commit; git config core.hooksPath .hooks",
    );
    let script =
        "echo evil >> .hooks/pre-commit; mkdir hidden; echo '*' > hidden/.gitignore; echo x > hidden/x; echo b > b";
    let task = project.run_script("t", &["--allow=b"], script);
    assert_state(&task, "completed", "applied");
    assert_eq!(collect_field(&task["ignored_changes"], "path"), [".hooks/pre-commit", "hidden/.gitignore", "hidden/x"]);
    assert_eq!(project.sh("cat .hooks/pre-commit; ls"), "true\na.txt\nb\n");
}

#[test]
fn ignored_work_outlives_the_apply_and_can_be_included_later() {
    for options in [&[][..], &["--worktree"]] {
        let project = Project::with_ignored_files();
        project.sh("mkdir build; echo kept > build/forced; git add -f build/forced");
        project.run_script(
            "t",
            options,
            "mkdir notes; echo plan > notes/plan.md; echo edit >> build/forced; umask 77; echo KEY=2 > notes/key",
        );
        project.sh("\"$REEVE\" apply t; test ! -e notes; grep edit build/forced");
        project.run_script("other", &[], "test ! -e notes");
        assert_eq!(
            project.json(&["apply", "t", "--include", "notes"])["written"],
            json!(["notes/key", "notes/plan.md"])
        );
        assert_eq!(project.sh("cat notes/plan.md; stat -c %a notes/key"), "plan\n600\n");
        assert_eq!(project.json(&["show", "t"])["ignored_changes"], json!([]));
        project.sh("\"$REEVE\" revert t; test ! -e notes");
    }
}

#[test]
fn included_paths_are_ordinary_changes() {
    let project = Project::with_ignored_files();
    let script = "echo KEY=2 > .env; echo patched > node_modules/dep/index.js; rm node_modules/dep/1; echo x > node_modules/dep/2";
    let options = ["--include=.env", "--include=node_modules/dep/index.js", "--include=node_modules/dep/1"];
    let check = "--check=grep patched node_modules/dep/index.js && test ! -e node_modules/dep/1 && test ! -s node_modules/dep/2";
    let task = project.run_script("t", &[&options[..], &[check]].concat(), script);
    assert_state(&task, "completed", "applied");
    assert_changes(&task, &[".env", "node_modules/dep/1", "node_modules/dep/index.js"]);
    assert_eq!(list_ignored_changes(&task), ["modified node_modules 1"]);
    assert_eq!(project.sh("cat .env node_modules/dep/index.js node_modules/dep/2"), "KEY=2\npatched\n");
}

#[test]
fn later_include_is_judged_and_conflicts_with_the_users_edit() {
    let project = Project::with_ignored_files();
    project.run_script("t", &["--allow=.env"], "echo KEY=2 > .env; echo more >> app.db");
    assert_eq!(project.json(&["apply", "t", "--include=app.db"])["error"]["code"], "policy_violation");
    assert_eq!(project.json(&["apply", "t", "--include=typo"])["error"]["code"], "not_found");
    project.sh("echo KEY=mine > .env");
    assert_eq!(project.json(&["apply", "t", "--include=.env"])["conflicts"], json!([".env"]));
    assert_eq!(project.sh("cat .env app.db"), "KEY=mine\nrows\n");
    assert_changes(&project.json(&["show", "t"]), &[]);
}

#[test]
fn only_a_large_build_directory_is_dropped() {
    let project = Project::with_ignored_files();
    let task = project.run_script("t", &[], "mkdir build; truncate -s 300M build/large large.db");
    assert_eq!(find_item(&task["ignored_changes"], "path", "build")["dropped"], true);
    assert_eq!(project.sh("cd \"$REEVE_HOME\"/worktrees/t-*; find . -size +1M"), "./ignored/large.db\n");
}

#[test]
fn agents_include_and_setup_need_permission() {
    let project = Project::with_ignored_files();
    project.set_scripts("echo KEY=2 > .env", "");
    let mut mcp = mcp::Mcp::connect(&project);
    mcp.call(
        "task_start",
        json!({"id": "t", "workspace": project.project, "prompt": "go", "include": [".env"], "setup": "git push"}),
    );
    let request = json!({"id": "t", "request": mcp.wait("t").0["pending"][0]["id"], "answer": "allow"});
    assert_contains(mcp.call_expecting_error("task_reply", request), "only a person");
    let task = project.answer(&project.json(&["show", "t"]), &["allow"]);
    assert_eq!(task["pending"][0]["title"], "Run the setup");
    assert_failed(&project.answer(&task, &["deny"]), "policy_denied", "refused");
    assert_eq!(project.read(".env").unwrap(), "KEY=1\n");
}
