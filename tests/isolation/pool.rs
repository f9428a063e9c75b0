//! Copies are reused, bounded and freed.

use crate::fixture::*;
use crate::support::*;

const DESCRIBE_TREE: &str = "find . -name .git -prune -o -printf '%p %y %m %n\\n' -type f -printf '%p %T@\\n' -exec cksum {} + | grep -v '^\\. \\|node_modules' | LC_ALL=C sort
                             git for-each-ref; git stash list; ls node_modules/dep | wc -l";

fn count_idle_copies(project: &Project) -> usize {
    project.root.join("reeve/pool").read_dir().map_or(0, Iterator::count)
}

#[test]
fn nothing_of_one_task_leaks_into_the_next() {
    for restarts_service in [false, true] {
        let project = Project::with_ignored_files();
        project.sh("mkdir -p src/inner build; for name in a b c inner/d ../build/o; do echo $name > src/$name; done; git add -A; git commit -qm src");
        let litter = "echo x >> src/a; chmod 600 src/b; touch -d 2001-01-01 src/c; ln src/c linked; rm -r src/inner; echo f > src/inner
                      mkdir -p empty locked/in; touch locked/in/x; chmod 0 locked/in locked; chmod 700 src; mkfifo pipe; git init -q nested
                      echo x > .env; rm app.db; echo x > build/o; rm -rf node_modules; git branch litter; git tag litter";
        project.set_scripts(litter, "");
        assert_state(&project.json(&["run", "crash"]), "failed", "pending");
        project.read_output();
        project.sh("echo user > src/new; rm a.txt; chmod +x src/a");
        if restarts_service {
            project.reeve(&["service", "stop"]);
        }
        assert_state(&project.run_script("next", &[], DESCRIBE_TREE), "completed", "unchanged");
        assert_eq!((project.read_output(), count_idle_copies(&project)), (project.sh(DESCRIBE_TREE), 1));
    }
}

#[test]
fn only_changed_files_are_copied_again() {
    let project = Project::new();
    project.sh("touch kept edited");
    let read_identities = || {
        project.set_scripts("stat -c '%i %z' kept edited", "");
        assert_completed(&project.json(&["run", "go"]));
        project.read_output().lines().map(String::from).collect::<Vec<_>>()
    };
    // A file that is younger than the clock's resolution is copied once more.
    let before = (0..20).map(|_| read_identities()).find(|identities| *identities == read_identities()).unwrap();
    project.sh("echo user > edited");
    let after = read_identities();
    assert_eq!((after[0] == before[0], after[1] == before[1]), (true, false));
}

#[test]
fn pool_is_bounded_and_prune_frees_it() {
    let project = Project::new();
    project.sh("rm -rf .git; for n in $(seq 10); do mkdir $n; done");
    for number in 1..=10 {
        assert_completed(&project.run_script(&format!("t{number}"), &[&format!("--dir={number}")], "touch b"));
    }
    assert_eq!(count_idle_copies(&project), 8);
    project.reeve(&["prune"]);
    assert_eq!(project.sh("cd \"$REEVE_HOME\"; test ! -e pool; ls worktrees"), "");
}

#[test]
fn pending_work_keeps_no_copy_of_the_project() {
    let project = Project::new();
    project.sh("head -c 3000000 /dev/urandom > large");
    project.set_scripts("echo b > b", "");
    assert_state(&project.run(&["crash"]), "failed", "pending");
    assert_eq!(project.sh("cd \"$REEVE_HOME\"/worktrees/t-*; find . -size +20k; ls"), "borrowed\ngit\nstate\n");
}

#[test]
fn copy_that_a_power_cut_has_emptied_is_no_change() {
    let project = Project::new();
    project.run_script("first", &[], "");
    project.sh("\"$REEVE\" service stop; : > \"$(echo \"$REEVE_HOME\"/pool/*/files/a.txt)\"");
    assert_state(&project.run_script("second", &[], "cat a.txt"), "completed", "unchanged");
    assert_eq!(project.read_output(), "one\n");
}
