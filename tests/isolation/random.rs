//! A worker runs random file and git operations while a simulated user edits the project. The same script, run in a plain
//! copy, tells what the worker has changed. $REEVE_SEED is the first seed, and $REEVE_CASES the number of seeds.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use crate::fixture::*;
use crate::support::*;

const PATHS: [&str; 10] =
    ["a.txt", "b c", "src/one", "src/two", "src/deep/three", "src/deep", "docs/ü", "docs/new/x", "staged", "untracked"];
const IGNORED_PATHS: [&str; 5] = [".env", "app.db", "node_modules/dep/index.js", "node_modules/dep", "src/x.db"];
const GIT_OPERATIONS: [&str; 14] = [
    "git add -A",
    "git commit -am work",
    "git add src && git commit -m part src",
    "git stash",
    "git stash -u",
    "git stash pop",
    "git reset --hard",
    "git reset --hard HEAD~",
    "git clean -fdx",
    "git switch -c topic",
    "git switch old",
    "git tag v1",
    "git branch -D old",
    "git mv src lib",
];

fn generate_file_operation(random: &mut Rng, author: &str) -> String {
    let candidates = if random.u8(..5) == 0 { &IGNORED_PATHS[..] } else { &PATHS };
    let (path, other, text) =
        (random.choice(candidates).unwrap(), random.choice(PATHS).unwrap(), format!("{author}-{}", random.u32(..)));
    match random.u8(..9) {
        0 | 1 => format!("test ! -L '{path}' && echo {text} >> '{path}'"),
        2 => format!("test ! -L '{path}' && sed -i '1i {text}' '{path}'"),
        3 => format!("rm -rf '{path}'; mkdir -p \"$(dirname '{path}')\"; echo {text} > '{path}'"),
        4 => format!("rm -rf '{path}'"),
        5 => format!("mv -T '{other}' '{}'", random.choice(PATHS).unwrap()),
        6 => format!("test -f '{path}' && chmod {} '{path}'", random.choice(["755", "600", "664", "700"]).unwrap()),
        7 => format!("rm -rf '{path}'; ln -s {text} '{path}'"),
        _ => format!("rm -f '{other}'; mkdir -p '{other}' && echo {text} > '{other}/inner'"),
    }
}

/// An operation that fails is skipped.
fn generate_script(random: &mut Rng, author: &str, max_length: usize, uses_git: bool) -> String {
    let operations = (0..random.usize(1..=max_length)).map(|_| match uses_git && random.u8(..3) == 0 {
        true => random.choice(GIT_OPERATIONS).unwrap().into(),
        false => generate_file_operation(random, author),
    });
    operations.map(|operation| format!("({operation}) > /dev/null 2>&1 || true\n")).collect()
}

/// By path, each file's executable bit and content, or a link's target.
fn read_files(project: &Project, directory: &str) -> BTreeMap<String, String> {
    let listing = project.sh(&format!(
        "cd '{directory}'; find . -name .git -prune -o -type l -printf '%P\\t%l\\n' -o -type f -perm -100 -printf '%P\\tx\\n'
         find . -name .git -prune -o -type f -exec cksum {{}} + | sed -E 's|^([0-9]+ [0-9]+) \\./(.*)|\\2\\t\\1|'"
    ));
    listing.lines().filter_map(|line| line.split_once('\t')).fold(BTreeMap::new(), |mut files, (path, fact)| {
        *files.entry(path.into()).or_default() += fact;
        files
    })
}

fn is_ignored(path: &str) -> bool {
    path.split('/').any(|name| name == "node_modules" || name == ".env" || name.ends_with(".db"))
}

fn list_differing(before: &BTreeMap<String, String>, after: &BTreeMap<String, String>) -> BTreeSet<String> {
    before.keys().chain(after.keys()).filter(|path| before.get(*path) != after.get(*path)).cloned().collect()
}

/// Returns whether the work was applied.
fn check_seed(seed: u64) -> bool {
    let (mut random, project) = (Rng::with_seed(seed), Project::with_ignored_files());
    project.sh("mkdir -p src/deep docs empty; for path in 'b c' src/one src/two src/deep/three docs/ü; do seq 20 > \"$path\"; done
                git add -A; git commit -qm files; git branch old; echo more >> src/two; git commit -qam more
                seq 20 > staged; git add staged; echo dirty >> src/one; seq 20 > untracked; echo x > src/x.db; chmod 640 'b c'");
    // Without the large directory, the copy is mounted with no overlay.
    if random.bool() {
        project.sh("rm node_modules/dep/[0-9]*");
    }
    let is_held = random.bool();
    let [first, second] = [6, 4].map(|max_length| generate_script(&mut random, "worker", max_length, true));
    let user = generate_script(&mut random, "user", 3, false)
        + random.choice(["", "", "git add a.txt || true", "git commit -qm mine"]).unwrap();
    println!("seed {seed}\n# worker\n{first}# user\n{user}\n# worker\n{second}");

    let initial = read_files(&project, ".");
    project.sh(&format!("cp -a . ../expected; cd ../expected\n{first}{second}"));
    let expected = read_files(&project, "../expected");
    let mut workers_paths = list_differing(&initial, &expected);
    workers_paths.retain(|path| !is_ignored(path));

    project.set_scripts(&first, &second);
    let paused = project.start("t", &[if is_held { &["--worktree"][..] } else { &[] }, &["pause"]].concat());
    project.sh(&user);
    let (users_files, users_state) = (read_files(&project, "."), project.describe_state());
    let task = project.answer(&paused, &["deny"]);

    let list_paths = |change: &Value| ["path", "old_path"].map(|key| change[key].as_str().map(String::from));
    let listed: BTreeSet<_> = task["changes"].as_array().unwrap().iter().flat_map(list_paths).flatten().collect();
    assert_eq!(listed, workers_paths, "{task:#}");

    let users_paths = list_differing(&initial, &users_files);
    let is_conflict = if is_held {
        assert_completed(&task);
        assert_eq!(project.describe_state(), users_state);
        project.json(&["apply", "t"])["conflicts"] != json!([])
    } else {
        assert!(task["status"] == "completed" || task["error"]["code"] == "apply_conflict", "{task:#}");
        task["status"] != "completed"
    };
    if is_conflict {
        let overlaps = |a: &String| users_paths.iter().any(|b| reeve_model::overlap(a.as_ref(), b.as_ref()));
        assert!(workers_paths.iter().any(overlaps), "a conflict needs a path that both have changed");
        assert_eq!(project.describe_state(), users_state);
        return false;
    }
    let applied = read_files(&project, ".");
    for path in applied.keys().chain(expected.keys()).chain(users_files.keys()) {
        match (workers_paths.contains(path), users_paths.contains(path)) {
            (false, _) => assert_eq!(applied.get(path), users_files.get(path), "{path}"),
            (true, false) => assert_eq!(applied.get(path), expected.get(path), "{path}"),
            (true, true) => {}
        }
    }
    let read_users_lines = || project.sh("grep -rh user- . --exclude-dir=.git | sort -u");
    let lines_after_apply = read_users_lines();
    project.sh("\"$REEVE\" revert t");
    assert_eq!((project.describe_state(), read_users_lines()), (users_state, lines_after_apply));
    true
}

#[test]
fn result_is_exactly_the_workers_and_revert_restores_everything() {
    let read_setting = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (first_seed, case_count) = (read_setting("REEVE_SEED", 1), read_setting("REEVE_CASES", 30));
    let applied_count = (first_seed..first_seed + case_count).filter(|&seed| check_seed(seed)).count();
    assert!(applied_count > 0, "every case was a conflict");
}
