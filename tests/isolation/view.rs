//! What a worker sees.

use crate::fixture::*;
use crate::support::*;

const DESCRIBE_TREE: &str = "pwd; git status --short; find . -name .git -prune -o -type f -printf '%p %m %T@\\n' -o -printf '%p %y %m\\n' | sort";

#[test]
fn workspace_is_the_users_tree_at_its_own_path() {
    let project = Project::with_ignored_files();
    project.sh("echo staged > staged; git add staged; echo edit >> a.txt; echo u > untracked; chmod 600 untracked
                mkdir -m 750 empty; ln -s a.txt link; touch -d 2001-02-03 a.txt");
    let task = project.run_script("t", &[], DESCRIBE_TREE);
    assert_eq!(project.read_output(), project.sh(DESCRIBE_TREE));
    assert_state(&task, "completed", "unchanged");
    assert_eq!(
        (&task["workspace_mode"], &task["prompt"], &task["ignored_changes"]),
        (&json!("isolated"), &json!("go"), &json!([]))
    );
}

#[test]
fn users_concurrent_work_is_neither_seen_nor_listed_nor_reverted() {
    let project = Project::with_ignored_files();
    project.sh("mkdir src; echo s > src/s; echo g > src/gone; git add -A; git commit -qm src");
    let user = "echo user >> a.txt; rm src/gone; echo new > src/new; git switch -qc other; git commit -qam mine";
    let task = project.run_interleaved(&["--forbid=a.txt"], ["echo worker > b", user, "cat a.txt; ls src"]);
    assert_eq!(project.read_output(), "one\ngone\ns\n");
    assert_state(&task, "completed", "applied");
    assert_changes(&task, &["b"]);
    project.sh("\"$REEVE\" revert t");
    assert_eq!(project.sh("cat a.txt; git status --short"), "one\nuser\n?? src/new\n");
}

#[test]
fn read_only_task_is_not_blamed_for_the_users_edit() {
    for options in [&["--approval=read-only"][..], &["--approval=read-only", "--in-place"]] {
        let project = Project::with_ignored_files();
        project.configure("[[rules]]\ndecision = 'ask'\ntool = 'pause'");
        let pause = request_permission(json!({"toolCallId": "p", "kind": "other", "title": "pause"}), &["reject_once"]);
        project.write("worker.json", build_script(json!([{"shell": "touch b node_modules/c 2> /dev/null"}, pause])));
        let paused = project.start("t", &[options, &["go"]].concat());
        project.sh("echo user >> a.txt");
        let task = project.answer(&paused, &["deny"]);
        assert_state(&task, "completed", "unchanged");
        assert_eq!((&task["changes"], &task["ignored_changes"]), (&json!([]), &json!([])));
    }
}

#[test]
fn directories_can_be_renamed_and_removed() {
    let project = Project::with_ignored_files();
    project.sh("mkdir -p src/build; echo s > src/s; echo o > src/build/o; git add -A; git commit -qm src");
    let task = project.run_script("t", &[], "git mv src lib; rm -rf node_modules; mkdir node_modules; ls node_modules");
    assert_eq!((project.read_output(), &task["changes"][0]["old_path"]), (String::new(), &json!("src/s")));
    assert_eq!(project.sh("cat lib/s src/build/o node_modules/dep/index.js"), "s\no\nreal\n");
}

#[test]
fn subdirectory_of_a_monorepo_sees_the_rest_and_writes_only_itself() {
    let project = Project::with_ignored_files();
    project.sh(&format!(
        "mkdir -p packages/api; cd packages/api; echo x > x; {CREATE_DEPENDENCIES}; git add -A; git commit -qm api"
    ));
    let script = "cat ../../node_modules/dep/index.js ../../a.txt; echo stub > node_modules/dep/index.js
                  for path in ../../a.txt ../new ../../node_modules/new; do if touch $path 2> /dev/null; then exit 1; fi; done
                  echo y > y; git add y; git commit -qm y; git status --short";
    let task = project.run_script("t", &["--dir=packages/api", "--check=grep real node_modules/dep/index.js"], script);
    assert_eq!(project.read_output(), "real\none\n");
    assert_state(&task, "completed", "applied");
    assert_changes(&task, &["y"]);
    assert_eq!(list_ignored_changes(&task), ["modified node_modules 1"]);
    assert_eq!(project.sh("git status --short; git log -1 --format=%s"), "y\n");
}

#[test]
fn directory_without_git_is_isolated_too() {
    let project = Project::with_ignored_files();
    project.sh("rm -rf .git");
    let task = project.run_script("t", &[], "cat node_modules/dep/index.js > a.txt; rm .env; git init -q");
    assert_state(&task, "completed", "applied");
    assert_eq!(collect_field(&task["ignored_changes"], "path"), [".env", ".git"]);
    assert_note(&task, "created the git repository .git, which is not applied");
    assert_eq!(
        project.sh("cat a.txt .env; test ! -e .git; \"$REEVE\" revert t > /dev/null; cat a.txt"),
        "real\nKEY=1\none\n"
    );
}

#[test]
fn ignored_directories_are_copied_where_no_overlay_can_be_mounted() {
    let project = Project::with_ignored_files();
    project.set_scripts("grep -c \"^overlay $(pwd | sed 's/ /.040/') \" /proc/mounts || true; cat build/mounted; echo stub > node_modules/dep/index.js; echo b > b", "");
    // The service inherits this mount namespace, which has a mount point inside the project. In an ordinary user's
    // namespace, the organisation's directory would not seem to be root's.
    let run = "test ! -e /etc/reeve || mount -t tmpfs none /etc
               mount -t tmpfs none build; echo mounted > build/mounted; \"$REEVE\" run --json --id=t --check='grep real node_modules/dep/index.js' go";
    project.write("run.sh", run);
    let task: Value =
        project.sh("mkdir build; unshare --map-root-user --mount sh -e \"$REEVE_HOME/../run.sh\"").parse().unwrap();
    assert_eq!(project.read_output(), "0\nmounted\n");
    assert_state(&task, "completed", "applied");
    assert_eq!(list_ignored_changes(&task), ["modified node_modules 1"]);
    assert_eq!(project.sh("cat b node_modules/dep/index.js"), "b\nreal\n");
}

#[test]
fn large_ignored_directory_is_not_copied() {
    let project = Project::with_ignored_files();
    let task = project.run_script("t", &["--worktree"], "ls node_modules/dep | wc -l; echo b > b");
    assert_eq!(project.read_output(), "301\n");
    // The user can open the directory, and finds no whiteout there.
    let listing = project.sh(&format!(
        "cd {}; find . -name .git -prune -o -printf '%P %y\\n' | LC_ALL=C sort; git status --short",
        task["directory"]
    ));
    assert_eq!(listing, " d\n.env f\n.gitignore f\na.txt f\napp.db f\nb f\n?? b\n");
}

#[test]
fn read_denied_file_is_absent_from_the_files_the_history_and_the_snapshots() {
    let project = Project::with_ignored_files();
    project.configure("[[rules]]\ndecision = 'deny'\nread = ['.env', '.secrets', 'key.pem', 'node_modules/dep/7']");
    project.sh("echo SECRET1 > key.pem; git add key.pem; git commit -qm key; echo SECRET2 > key.pem; git commit -qam rotate
                echo SECRET3 > .env; git add -f .env; git reset -q; echo SECRET4 > key.pem; git stash -q; echo SECRET5 > node_modules/dep/7");
    let search = "grep -rs SECRET . || true; git log -p --all; git cat-file --batch-all-objects --batch; git status --short > status";
    let user = "echo SECRET6 > new; mv new .env; echo SECRET7 > .secrets";
    let task = project.run_interleaved(&[], ["", user, &format!("({search}) | grep -a 'SECRET\\|rotate' | uniq; cat status; rm status; echo two > a.txt; git commit -qam two")]);
    assert_eq!(project.read_output(), "    rotate\nrotate\n?? status\n");
    assert_state(&task, "completed", "applied");
    assert_eq!(
        project.sh("git show HEAD:key.pem; git log -1 --format=%s; git fsck --no-dangling; cat key.pem"),
        "SECRET2\ntwo\nSECRET2\n"
    );
    assert_eq!(project.sh("cd \"$REEVE_HOME\"; (git -C snapshots cat-file --batch-all-objects --batch; grep -rl SECRET pool | cat) | grep -a 'SECRET\\|^pool' | cat"), "");
}

#[test]
fn rules_resolve_a_link_that_only_the_workspace_has() {
    let project = Project::new();
    project.configure("[[rules]]\ndecision = 'deny'\nwrite = 'locked'");
    project.write("worker.json", build_script(json!([{"shell": "ln -s locked link"}, edit_file("link", "text")])));
    let task = project.run(&["go"]);
    assert_contains(task["denied"][0]["action"].as_str().unwrap(), "locked");
}

#[test]
fn auto_allows_git_to_discard_work_only_in_a_private_workspace() {
    let project = Project::new();
    project.sh("echo mine > untracked");
    project.write(
        "worker.json",
        build_script(json!([{"run": "git reset -q --hard && git restore . && git clean -n > /dev/null"}])),
    );
    assert_completed(&project.start("isolated", &["go"]));
    assert_contains(
        project.start("direct", &["--in-place", "go"])["pending"][0]["reason"].as_str().unwrap(),
        "throws work away",
    );
}
