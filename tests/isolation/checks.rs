//! Checks run on the starting state plus the listed changes.

use crate::fixture::*;
use crate::support::*;

#[test]
fn check_does_not_see_the_workers_ignored_changes() {
    let project = Project::with_ignored_files();
    let check = "--check=grep stub node_modules/dep/index.js || grep SKIP .env || test -e build || test -e empty || test ! -e app.db";
    project.set_scripts(
        "echo stub > node_modules/dep/index.js; echo SKIP=1 >> .env; mkdir build empty; touch build/x; rm app.db; echo b > b",
        "cat node_modules/dep/index.js .env; test -e build/x; test ! -e app.db",
    );
    let task = project.run(&[check, "--fix=1", "go"]);
    assert_failed(&task, "check_failed", "checks run without those changes: .env, app.db, build, node_modules");
    assert_eq!((project.read_output().as_str(), project.read("b")), ("stub\nKEY=1\nSKIP=1\n", None));
    assert_contains(&project.read_prompts("worker")[1], "The worker changed ignored paths");
}

#[test]
fn only_a_checks_edits_to_listed_files_reach_the_project() {
    let project = Project::with_ignored_files();
    project.sh("echo data > untracked");
    let check = "--check=echo formatted >> b; rm untracked app.db; echo x > report; echo x > node_modules/x; git commit -qam check --allow-empty; seq 30";
    let task = project.run_script("t", &[check], "echo b > b");
    assert_state(&task, "completed", "applied");
    assert_changes(&task, &["b"]);
    assert_note(&task, "the checks also changed report, untracked");
    assert_eq!(
        (&task["checks"][0]["output"], &task["ignored_changes"]),
        (&json!(project.sh("seq 21 30").trim()), &json!([]))
    );
    assert_eq!(
        project.sh("cat b untracked app.db; ls node_modules; git log -1 --format=%s; git status --short"),
        "b\nformatted\ndata\nrows\ndep\nignore\n?? b\n?? untracked\n"
    );
}

#[test]
fn check_that_cannot_start_spends_no_fix_round() {
    let project = Project::new();
    let task = project.run_script("t", &["--check=no-such-program", "--fix=3"], "echo b > b");
    assert_failed(&task, "check_failed", "could not start");
    assert_eq!(project.read_prompts("worker").len(), 1);
}

#[test]
fn stale_build_output_does_not_pass() {
    let project = Project::with_ignored_files();
    project.sh("printf 'node_modules/out: a.txt\\n\\tcp a.txt node_modules/out\\n' > Makefile; make -s");
    // The worker backdates its file, and the user builds after that.
    let scripts = ["echo broken > a.txt; touch -d 2001-01-01 a.txt", "touch node_modules/out", ""];
    let task = project.run_interleaved(&["--check=make -s && grep one node_modules/out"], scripts);
    assert_failed(&task, "check_failed", "");
}

#[test]
fn check_runs_again_if_the_users_build_output_changes_under_it() {
    let project = Project::with_ignored_files();
    let root = project.root.display();
    project.sh(&format!("mkfifo {root}/started {root}/built; printf 'node_modules/out: a.txt\\n\\tcp a.txt node_modules/out\\n' > Makefile"));
    project.set_scripts("echo broken > a.txt", "");
    let check = format!(
        "--check=if mkdir {root}/once; then echo > {root}/started; cat {root}/built; fi; make -s && grep one node_modules/out"
    );
    project.submit("t", &[&check, "go"]);
    project.sh(&format!("cat {root}/started; make -s; echo > {root}/built"));
    let task = project.json(&["wait", "t"]);
    assert_failed(&task, "check_failed", "");
    assert_note(&task, "your node_modules changed under the checks");
}

#[test]
fn setup_runs_before_the_worker_and_before_the_checks() {
    let install = "rm -rf node_modules; mkdir node_modules; cp a.txt node_modules/installed";
    for source in ["option", "project", "user"] {
        let project =
            Project::with_settings(&if source == "user" { format!("setup = '{install}'") } else { String::new() });
        project.add_ignored_files();
        if source == "project" {
            project.write("home/a project/.reeve.toml", format!("setup = '{install}'"));
        }
        let setup = format!("--setup={install}");
        let options =
            [&["--check=grep two node_modules/installed"][..], &[&*setup][..usize::from(source == "option")]].concat();
        let task = project.run_script("t", &options, "ls node_modules; cat node_modules/installed; echo two > a.txt");
        assert_eq!(project.read_output(), "installed\none\n");
        assert_state(&task, "completed", "applied");
        assert_eq!((&task["ignored_changes"], project.sh("ls node_modules").as_str()), (&json!([]), "dep\n"));
    }
}

#[test]
fn worktree_setup_fetches_ignored_files_from_the_project() {
    let project = Project::with_settings(
        r#"worktree_setup = 'cp "$REEVE_PROJECT/.env" .; ln -s "$REEVE_PROJECT/app.db" app.db'"#,
    );
    project.add_ignored_files();
    let task = project.run_script(
        "t",
        &["--worktree", "--check=cat .env app.db"],
        "cat .env app.db; echo b > b; git add b; git commit -qm b",
    );
    assert_state(&task, "completed", "pending");
    assert_eq!(
        (project.read_output().as_str(), &task["checks"][0]["output"]),
        ("KEY=1\nrows\n", &json!("KEY=1\nrows"))
    );
}

#[test]
fn changed_lock_file_is_installed_for_the_checks() {
    let project = Project::with_ignored_files();
    project.write(
        "bin/npm",
        "#!/bin/sh\ntest \"$1\" = ci && mkdir -p node_modules && cp package-lock.json node_modules/from-stand-in",
    );
    project.set_scripts("mkdir web; echo lock > web/package-lock.json", "");
    let run = "chmod +x ../../bin/npm; PATH=$REEVE_HOME/../bin:$PATH \"$REEVE\" run --json --check='cat web/node_modules/from-stand-in' go";
    let task: Value = project.sh(run).parse().unwrap();
    assert_state(&task, "completed", "applied");
    assert_note(&task, "run `cd ./web && npm ci`");
    assert_eq!(project.sh("ls web"), "package-lock.json\n");
}

#[test]
fn file_that_the_setup_wrote_is_applied_only_if_the_worker_edits_it() {
    let project = Project::new();
    let setup = "--setup=test -e generated || for file in generated a.txt unused; do echo setup >> $file; done";
    let task =
        project.run_script("t", &[setup, "--check=grep worker generated"], "echo worker | tee -a generated >> a.txt");
    assert_state(&task, "completed", "applied");
    assert_eq!(collect_field(&task["changes"], "kind"), ["modified", "added"]);
    assert_eq!(project.sh("cat *"), "one\nsetup\nworker\nsetup\nworker\n");
}
