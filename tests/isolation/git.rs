//! The private git directory, and what becomes of the worker's commits.

use crate::fixture::*;
use crate::support::*;

const LOG: &str = "git log --format=%s; git status --short";

/// The script must print nothing, so git reports no error or warning either.
#[track_caller]
fn run_silently(project: &Project, options: &[&str], script: &str) -> Value {
    let task = project.run_script("t", options, script);
    assert_eq!(project.read_output(), "");
    assert_completed(&task);
    task
}

#[test]
fn everyday_commands_work_and_leave_the_users_settings_alone() {
    let project = Project::with_ignored_files();
    project.sh("git switch -qc topic; echo t > t; git add t; git commit -qm topic; git switch -q main
                echo abandoned > a.txt; git stash -q; git config commit.gpgsign true; git config tag.gpgsign true
                printf '#!/bin/sh\\necho hooked >> $1' > .git/hooks/commit-msg; chmod +x .git/hooks/commit-msg");
    let settings = project.sh("cat .git/config .git/hooks/commit-msg; git stash list");
    let script = "test -z \"$(git stash list)\"; echo worker > a.txt; git stash -q; git stash pop -q; git commit -qam first
                  git cherry-pick topic > /dev/null; git switch -qc work HEAD~2; echo w > w; git add w; git commit -qm w
                  git rebase -q main; git switch -q main; git merge -q work; git tag -m tag v1; git gc -q; git fsck --no-dangling
                  git config core.fsmonitor planted; echo planted >> .git/hooks/commit-msg";
    let task = run_silently(&project, &[], script);
    assert_changes(&task, &["a.txt", "t", "w"]);
    assert_eq!(collect_field(&task["commits"], "subject"), ["first hooked", "topic", "w hooked"]);
    assert_note(&task, "its change to .git/config, its change to .git/hooks/commit-msg");
    assert_eq!(project.sh("cat .git/config .git/hooks/commit-msg; git stash list"), settings);
    assert_eq!(
        project.sh("git status --short; git fsck --no-dangling; git describe; git branch --points-at HEAD"),
        "v1\n* main\n  work\n"
    );
}

#[test]
fn nothing_in_the_users_repository_can_be_destroyed() {
    let project = Project::with_ignored_files();
    project.sh("git branch kept; git tag v1; echo s > a.txt; git stash -q; git init -q nested; git -C nested commit -q --allow-empty -m n");
    let describe = || project.sh("find .git nested/.git -type f -exec cksum {} + | sort");
    let before = describe();
    let task = project.run_script(
        "t",
        &[],
        "git branch -qD kept; git tag -d v1; rm -rf nested; ! rm -rf \"$(cat .git/objects/info/alternates)\"/*",
    );
    assert_note(&task, "the deletion of kept, the deletion of v1");
    assert_note(&project.run_script("u", &[], "rm -rf .git"), "the deletion of .git");
    assert_eq!(describe(), before);
}

#[test]
fn commits_fast_forward_the_branch_and_staged_work_survives() {
    let project = Project::new();
    project.sh("echo staged > staged; git add staged; echo u > untracked");
    let before = project.describe_state();
    run_silently(&project, &[], "echo two > a.txt; echo b > b; git add b; git commit -qm work a.txt b; echo more >> b");
    assert_eq!(project.sh(LOG), "work\nfirst\n M b\nA  staged\n?? untracked\n");

    let applied = project.describe_state();
    project.sh("\"$REEVE\" revert t");
    assert_eq!(project.describe_state(), before);
    project.sh("\"$REEVE\" apply t");
    assert_eq!(project.describe_state(), applied);
}

#[test]
fn commits_go_to_a_branch_of_their_own_if_they_cannot_fast_forward() {
    let cases = [
        ("echo mine >> a.txt", "", "git commit -qam work", "your uncommitted edits"),
        ("", "git commit -q --allow-empty -m mine", "git commit -qm work", "your HEAD has moved"),
        ("", "", "git commit -q --amend -m work", "rewrite"),
    ];
    for (before, during, commit, reason) in cases {
        let project = Project::new();
        project.sh(before);
        let task = project.run_interleaved(&["--allow=b"], ["echo b > b; git add b", during, commit]);
        assert_state(&task, "completed", "applied");
        assert_note(&task, reason);
        assert_eq!(project.sh("git log -1 --format=%s reeve/t; git status --short b"), "work\n?? b\n");
        assert_eq!(project.sh("\"$REEVE\" revert t > /dev/null; git branch"), "* main\n");
    }
}

#[test]
fn follow_up_can_commit_what_an_earlier_attempt_applied() {
    let project = Project::new();
    run_silently(&project, &[], "echo two > a.txt; echo b > b");
    assert_state(&project.continue_with("t", "git add -A; git commit -qm work"), "completed", "applied");
    assert_eq!(project.sh(LOG), "work\nfirst\n");
    assert_eq!(project.sh(&format!("\"$REEVE\" revert t > /dev/null; {LOG}")), "first\n");
}

#[test]
fn revert_leaves_a_pushed_commit() {
    let project = Project::new();
    run_silently(&project, &[], "echo two > a.txt; git commit -qam work");
    project.sh("git init -q --bare ../remote; git remote add origin ../remote; git push -q origin main");
    let output = project.reeve(&["revert", "t"]);
    assert_eq!(
        (output.code, output.stdout.as_str()),
        (1, "reverted a.txt\nnot restored: main, because it has been pushed\n")
    );
    assert_eq!(project.sh(LOG), "work\nfirst\n M a.txt\n");
}

#[test]
fn forbidden_change_in_a_commit_alone_is_a_violation() {
    let project = Project::new();
    let script =
        "git update-index --cacheinfo 100644,$(echo evil | git hash-object -w --stdin),a.txt; git commit -qm evil
                  git reset -q HEAD~ a.txt; git commit -qm innocent";
    assert_failed(&project.run_script("t", &["--forbid=a.txt"], script), "policy_violation", "a.txt");
    assert_eq!(project.json(&["apply", "t", "--force"])["error"]["code"], "policy_violation");
    assert_eq!(project.sh("git log --all --format=%s"), "first\n");
}

#[test]
fn committing_the_users_edit_is_no_violation_however_git_converts_it() {
    let cases = [
        "git config core.autocrlf true; git config core.safecrlf false; printf 'one\\r\\nmine\\r\\n' > a.txt",
        "git config filter.upper.clean 'tr a-z A-Z'; echo 'a.txt filter=upper' > .git/info/attributes; echo mine > a.txt",
        "rm -rf .git; git init -q --object-format=sha256; git add -A; git commit -qm first; echo mine > a.txt",
    ];
    for (setup, options) in
        cases.iter().flat_map(|setup| [(setup, &["--allow=b"][..]), (setup, &["--allow=b", "--in-place"])])
    {
        let project = Project::new();
        project.sh(setup);
        assert_changes(&run_silently(&project, options, "echo b > b; git add b; git commit -qam work"), &["b"]);
    }
}

#[test]
fn other_repository_layouts_work() {
    let cases = [
        "git init -q --separate-git-dir ../separate",
        "rm -rf .git; git init -q --object-format=sha256; git add -A; git commit -qm first",
        "rm -rf .git; git init -q --ref-format=reftable; git add -A; git commit -qm first",
        "mv \"$PWD\" ../main; cd ../main; git worktree add -q -b linked '../a project'",
        "git checkout -q --detach",
        "git update-index --split-index; git pack-refs --all",
        "mv \"$PWD\" ../origin; cd ..; git clone -q --depth 1 \"file://$PWD/origin\" 'a project'",
    ];
    for setup in cases {
        let project = Project::new();
        project.sh(setup);
        run_silently(&project, &[], "git status --short; echo two > a.txt; git commit -qam work");
        assert_eq!(project.sh(LOG), "work\nfirst\n", "{setup}");
        assert_eq!(project.sh(&format!("\"$REEVE\" revert t > /dev/null; {LOG}")), "first\n", "{setup}");
    }
}

#[test]
fn first_commit_of_a_repository_is_imported() {
    let project = Project::new();
    project.sh("rm -rf .git a.txt; git init -q");
    run_silently(&project, &[], "echo b > b; git add b; git commit -qm work");
    assert_eq!(project.sh(LOG), "work\n");
    assert_eq!(project.sh("\"$REEVE\" revert t > /dev/null; git for-each-ref; git status --short"), "");
}

#[test]
fn sparse_checkout_stays_sparse() {
    let project = Project::new();
    project
        .sh("mkdir in out; echo i > in/i; echo o > out/o; git add -A; git commit -qm both; git sparse-checkout set in");
    let task = run_silently(&project, &[], "test ! -e out; git status --short; echo j >> in/i; git commit -qam work");
    assert_changes(&task, &["in/i"]);
    assert_eq!(project.sh("git status --short; git show HEAD:out/o HEAD:in/i; ls"), "o\ni\nj\na.txt\nin\n");
}

#[test]
fn large_files_are_read_and_imported() {
    let project = Project::new();
    project
        .sh("git lfs install > /dev/null; git lfs track '*.bin'; echo old > old.bin; git add -A; git commit -qm lfs");
    let script = "git status --short; rm old.bin; git checkout -q old.bin; grep -q old old.bin
                  echo new > new.bin; git add new.bin; git commit -qm work";
    assert_changes(&run_silently(&project, &[], script), &["new.bin"]);
    assert_eq!(
        project.sh(
            "git status --short; git show HEAD:new.bin | head -c 7; rm new.bin; git checkout -q new.bin; cat new.bin"
        ),
        "versionnew\n"
    );
}

#[test]
fn submodules_can_be_updated_and_committed_in() {
    let project = Project::new();
    project.sh("git config --global protocol.file.allow always; git init -q ../library; cd ../library; echo l > l.log; git add -A; git commit -qm l
                cd '../a project'; echo '*.log' > .gitignore
                for name in used unused; do git submodule -q add ~/library $name; done; git add -A; git commit -qm submodules
                git submodule -q deinit unused");
    let script = "git submodule -q update --init; grep -q l unused/l.log; git status --short
                  echo edit >> used/l.log; git -C used commit -qam inner; git commit -qam outer";
    let task = run_silently(&project, &[], script);
    assert_changes(&task, &["used/l.log"]);
    assert_eq!(
        project.sh("git status --short; git log -1 --format=%s; git -C used log -1 --format=%s; ls -A unused"),
        "outer\ninner\n"
    );
}

#[test]
fn ignore_settings_are_read_as_git_reads_them() {
    let project = Project::new();
    project.sh("echo '*.tmp' > '../my ignores'; git config -f ../included core.excludesFile '~/my ignores'
                git config --global include.path included; git config core.ignoreCase true");
    let task = run_silently(&project, &[], "touch x.tmp Y.TMP b");
    assert_changes(&task, &["b"]);
    assert_eq!(collect_field(&task["ignored_changes"], "path"), ["Y.TMP", "x.tmp"]);
}

#[test]
fn nothing_that_the_worker_plants_runs_outside_the_sandbox() {
    let project = Project::new();
    project.sh("touch shared.config; git add -A; git commit -qm config; git config include.path ../shared.config");
    // The home directory is read-only in the sandbox.
    let script = "echo two > a.txt; git commit -qam work; echo '* filter=x' > .gitattributes; git add -A; git commit -qm more; rm .gitattributes
                  for key in core.fsmonitor filter.x.clean gpg.program; do
                    git config $key \"touch $HOME/ran\"; git config -f shared.config $key \"touch $HOME/ran\"; done
                  rm -rf .git/objects/info; ln -s \"$HOME\" .git/objects/info";
    let task = project.run_script("t", &["--worktree"], script);
    assert_completed(&task);
    project.sh("\"$REEVE\" apply t; \"$REEVE\" revert t; test ! -e ~/ran; test ! -e ~/alternates");
}
