//! The snapshot store with damaged objects, deep trees, large files and files that keep changing.

use std::fs;
use std::io::Read;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::*;

const OVERWRITE: &str = "echo worker > uncommitted";

fn get_snapshot_health(env: &TestEnvironment) -> Value {
    find_item(&env.json(&["doctor"]), "subject", "snapshots")["health"].clone()
}

/// After `damage` has run on each matching `$file` of the store, a task overwrites a file and is reverted.
fn check_repair(file_count: usize, pattern: &str, damage: &str) {
    let env = TestEnvironment::new(build_shell_script(&[OVERWRITE]));
    env.sh(&format!("for n in $(seq {file_count}); do echo $n > $n; done; echo user > uncommitted"));
    assert_completed(&env.json(&["run", "nothing"]));
    assert_eq!(get_snapshot_health(&env), "ok");
    env.sh(&format!("cd \"$REEVE_HOME/snapshots/objects\"; for file in {pattern}; do test -f $file; {damage}; done"));
    assert_eq!(get_snapshot_health(&env), "warning");

    env.sh("echo later > later");
    assert_eq!(collect_field(&env.run(&[OVERWRITE])["changes"], "path"), ["uncommitted"]);
    env.sh("\"$REEVE\" revert t .");
    assert_eq!(env.read("uncommitted").unwrap(), "user\n");
    env.sh("\"$REEVE\" prune --older-than=0s");
    assert_eq!(get_snapshot_health(&env), "ok");
}

/// As a power cut would, it leaves the modification time as it was.
const TRUNCATE: &str = r#"perl -e '@s = stat $ARGV[0]; truncate $ARGV[0], $s[7] / 2; utime @s[8, 9], $ARGV[0]' $file"#;
const OVERWRITE_BYTES: &str = r#"perl -e 'open F, "+<", shift; seek F, (-s F) / 2, 0; print F "damage"' $file"#;

#[test]
fn damaged_loose_objects_are_repaired_before_the_worker_starts() {
    for damage in [TRUNCATE, OVERWRITE_BYTES, ": > $file"] {
        check_repair(1, "??/*", damage);
    }
}

#[test]
fn damaged_packs_are_repaired_before_the_worker_starts() {
    for pattern in ["pack/*.pack", "pack/*.idx"] {
        for damage in [TRUNCATE, OVERWRITE_BYTES] {
            check_repair(100, pattern, damage);
        }
    }
}

#[test]
fn deleted_objects_and_damaged_manifest_give_exact_changes() {
    let env = TestEnvironment::new(build_shell_script(&[OVERWRITE]));
    env.sh("echo user > uncommitted");
    for damage in ["rm -r objects/??".into(), format!("for file in indexes/*.files; do {TRUNCATE}; done")] {
        assert_completed(&env.json(&["run", "nothing"]));
        env.sh(&format!("cd \"$REEVE_HOME/snapshots\"; {damage}"));
        let task = env.json(&["run", OVERWRITE]);
        assert_eq!(collect_field(&task["changes"], "path"), ["uncommitted"]);
        env.json(&["revert", task["id"].as_str().unwrap(), "."]);
        assert_eq!(env.sh("cat a.txt uncommitted"), "one\nuser\n");
    }
}

#[test]
fn pack_without_a_valid_index_stays_revertible() {
    for damage in ["rm -f $file", TRUNCATE] {
        for command in ["prune", "list"] {
            let env = TestEnvironment::new(build_shell_script(&[OVERWRITE]));
            env.sh("for n in $(seq 100); do echo $n > $n; done; echo user > uncommitted");
            assert_completed(&env.run(&[OVERWRITE]));
            env.sh(&format!("for file in \"$REEVE_HOME\"/snapshots/objects/pack/*.idx; do {damage}; done"));
            assert_eq!(get_snapshot_health(&env), "warning");
            env.sh(&format!("\"$REEVE\" {command}; \"$REEVE\" revert t ."));
            assert_eq!(env.read("uncommitted").unwrap(), "user\n");
            assert_eq!(get_snapshot_health(&env), "ok");
        }
    }
}

#[test]
fn deleted_store_fails_only_earlier_tasks() {
    let env = TestEnvironment::new(build_shell_script(&[OVERWRITE]));
    assert_completed(&env.run(&["--worktree", OVERWRITE]));
    env.sh("rm -rf \"$REEVE_HOME/snapshots\"");
    for command in ["apply", "revert"] {
        assert_contains(env.reeve(&[command, "t"]).stderr, "snapshots in Reeve's home are missing or damaged");
    }
    assert_eq!(get_snapshot_health(&env), "warning");
    for deleted in ["snapshots", "snapshots/HEAD"] {
        env.sh(&format!("rm -rf uncommitted \"$REEVE_HOME/{deleted}\""));
        assert_eq!(collect_field(&env.json(&["run", OVERWRITE])["changes"], "path"), ["uncommitted"]);
    }
}

#[test]
fn revert_with_damaged_object_changes_nothing() {
    let env = TestEnvironment::new(build_script(json!([{"shell": "echo worker | tee a.txt > z.txt"}])));
    let id = env.sh("echo user > z.txt; git hash-object z.txt");
    assert_completed(&env.run(&["go"]));
    fs::write(env.root.join("reeve/snapshots/objects").join(&id[..2]).join(id[2..].trim()), "").unwrap();
    assert_contains(env.reeve(&["revert", "t", "."]).stderr, "is missing or damaged), so nothing was changed");
    assert_eq!(env.sh("cat a.txt z.txt; ls -A"), "worker\nworker\n.git\na.txt\nz.txt\n");
}

/// Creates a file under `depth` nested directories, which need not fit in one path.
fn nest_directories(top: &str, depth: usize) -> String {
    format!(
        r#"perl -e 'for ("{top}", ("d") x ({depth} - 1)) {{ mkdir $_; chdir $_ or die }} open F, ">>file"; print F 1'"#
    )
}

#[test]
#[cfg(target_os = "linux")]
fn tree_of_1000_levels_is_applied_and_reverted() {
    let work = format!("{}; {}", nest_directories("old", 1000), nest_directories("new", 1000));
    let env = TestEnvironment::new(build_script(json!([{"shell": work}])));
    env.sh(&nest_directories("old", 1000));
    let task = env.run(&["--worktree", "--forbid=*.pem", "go"]);
    assert_eq!(collect_field(&task["changes"], "kind"), ["added", "modified"]);
    assert_eq!(env.sh("\"$REEVE\" apply t > /dev/null; find old new -name file -exec cat {} +"), "111");
    assert_eq!(env.sh("\"$REEVE\" revert t > /dev/null; find old -name file -exec cat {} +; ls"), "1a.txt\nold\n");
    env.sh("rm -r old");
}

#[test]
fn tree_past_the_depth_limit_fails_only_its_task() {
    let env = TestEnvironment::new(build_shell_script(&[&nest_directories("deep", 20_000)]));
    let service_pid = env.json(&["service", "start"])["pid"].clone();
    assert_failed(&env.run(&["--worktree", &nest_directories("deep", 20_000)]), "internal", "cannot list deep/d/d");
    env.sh(&format!("\"$REEVE\" discard t; mkdir ../other; {}", nest_directories("deep", 1100)));
    assert_failed(&env.json(&["run", "go"]), "setup_failed", "cannot list deep/d/d");
    assert_completed(&env.json(&["run", "--dir=../other", "go"]));
    let pattern = "*/".repeat(30_000);
    assert_contains(
        env.reeve(&["run", "--dir=../other", "--forbid", &pattern, "go"]).stderr,
        "more than 1024 components",
    );

    // The worktree is deleted in the background, and the service stays up until it is.
    while env.root.join("reeve/worktrees").read_dir().unwrap().next().is_some() {
        assert_eq!(env.service_pid(), service_pid);
    }
    assert_eq!(env.service_pid(), service_pid);
    env.sh("rm -r deep");
}

#[test]
fn files_that_are_being_rewritten_fail_no_task() {
    let (env, is_done) =
        (TestEnvironment::new(build_script(json!([edit_file("b.txt", "worker")]))), AtomicBool::new(false));
    let rewrite_files = || {
        while !is_done.load(Ordering::Relaxed) {
            let path = |name| env.project.join(name);
            fs::write(path("small"), fastrand::u64(..).to_string().repeat(1000)).unwrap();
            fs::write(path("large"), fastrand::u64(..).to_string().repeat(100_000)).unwrap();
            fs::create_dir(path("output")).unwrap();
            fs::write(path("output/file"), "").unwrap();
            fs::remove_dir_all(path("output")).unwrap();
        }
    };
    let tasks: Vec<_> = std::thread::scope(|scope| {
        scope.spawn(rewrite_files);
        let outputs: Vec<_> = [&["run", "go"][..], &["run", "--worktree", "go"]]
            .iter()
            .flat_map(|arguments| (0..5).map(|_| env.reeve(arguments)))
            .collect();
        is_done.store(true, Ordering::Relaxed);
        outputs
    });
    for output in tasks {
        assert_eq!(output.code, 0, "{}", output.stderr);
    }
    env.sh("git -C \"$REEVE_HOME/snapshots\" fsck");
}

#[test]
#[cfg(target_os = "linux")]
fn apply_and_revert_stream_a_large_file() {
    let env = TestEnvironment::new(build_script(json!([{"shell": "echo worker >> large"}])));
    env.sh("truncate -s 100M large");
    assert_completed(&env.run(&["--worktree", "go"]));
    // The limit holds for the service's git processes too.
    env.sh("\"$REEVE\" service stop; ulimit -d 200000; \"$REEVE\" service start");
    assert_eq!(env.sh("\"$REEVE\" apply t > /dev/null; tail -c 7 large"), "worker\n");
    assert_eq!(env.sh("\"$REEVE\" revert t > /dev/null; wc -c < large"), "104857600\n");
    let peak_kib = env.sh(&format!("awk '/VmHWM/ {{ print $2 }}' /proc/{}/status", env.service_pid()));
    assert!(peak_kib.trim().parse::<u32>().unwrap() < 100 << 10, "{peak_kib}");
}

#[test]
fn case_only_renames_are_applied_and_reverted() {
    let env = TestEnvironment::new(build_script(json!([{"shell": "perl -e 'rename $_, uc $_ for <file*>'"}])));
    env.sh("for n in $(seq 200); do echo $n > file$n; done");
    assert_completed(&env.run(&["--worktree", "go"]));
    let count_names = |command| env.sh(&format!("\"$REEVE\" {command} t > /dev/null; ls | cut -c -4 | sort | uniq -c"));
    assert_eq!(count_names("apply").split_whitespace().collect::<Vec<_>>(), ["200", "FILE", "1", "a.tx"]);
    assert_eq!(count_names("revert").split_whitespace().collect::<Vec<_>>(), ["1", "a.tx", "200", "file"]);
}

#[test]
fn blocked_revert_delays_no_other_project() {
    let env = TestEnvironment::new(build_script(json!([edit_file("a.txt", "worker")])));
    env.sh("mkdir ../other; echo other > ../other/a.txt");
    assert_completed(&env.run(&["go"]));
    // Git blocks on the object that restores the file, until something opens the other end of this pipe.
    let id = env.sh("git rev-parse HEAD:a.txt");
    let object = env.root.join("reeve/snapshots/objects").join(&id[..2]).join(id[2..].trim());
    env.sh(&format!("rm '{0}'; mkfifo '{0}'", object.display()));
    let mut revert = env.command(&["revert", "t"]).spawn().unwrap();
    while !env.project.join(".reeve-writing").exists() {
        std::thread::yield_now();
    }

    env.sh("cd ../other; \"$REEVE\" run --id=other go; \"$REEVE\" revert other; grep other a.txt");
    assert!(revert.try_wait().unwrap().is_none());
    let _writer = fs::File::options().read(true).write(true).open(object).unwrap();
    revert.wait().unwrap();
}

#[test]
fn diff_is_whole_while_prune_deletes_its_task() {
    let env = TestEnvironment::new(build_script(json!([{"shell": "for n in 1 2 3; do seq $n 50000 >> $n.txt; done"}])));
    assert_completed(&env.run(&["go"]));
    assert_completed(&env.json(&["continue", "t", "more"]));
    let expected = env.reeve(&["show", "t", "--diff"]).stdout;

    // The diff is larger than all the buffers on its way, so git waits for it to be read.
    let mut show = env.command(&["show", "t", "--diff"]).spawn().unwrap();
    let mut first_byte = [0];
    show.stdout.as_mut().unwrap().read_exact(&mut first_byte).unwrap();
    assert_eq!(env.json(&["prune", "--older-than=0s"]), json!({"tasks": 1, "snapshots_swept": true}));
    let output = CommandOutput::from(show);
    assert_eq!((output.code, output.stderr.as_str()), (0, ""));
    assert!(output.stdout == expected[1..]);
}

#[test]
fn prune_shrinks_the_database() {
    let env = TestEnvironment::new(build_script(json!([{"say": "x".repeat(3 << 20)}])));
    let get_size = || env.sh("cat \"$REEVE_HOME\"/tasks.db* | wc -c").trim().parse::<usize>().unwrap();
    assert_completed(&env.run(&["go"]));
    assert!(get_size() > 6 << 20);
    env.sh("\"$REEVE\" prune --older-than=0s");
    assert!(get_size() < 100 << 10, "{}", get_size());
}
