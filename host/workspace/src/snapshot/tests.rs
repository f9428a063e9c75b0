#![cfg(unix)]

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use bstr::ByteSlice;
use proptest::prelude::*;
use reeve_model::{Line, Snapshot, SnapshotRange, Transfer};
use reeve_platform::FileFingerprint;
use tempfile::TempDir;

use super::capture::capture_files;
use super::*;

struct Fixture {
    _temporary: TempDir,
    directory: PathBuf,
    snapshots: SnapshotStore,
}

impl Fixture {
    fn new(setup: &str) -> Self {
        let temporary = tempfile::tempdir().unwrap();
        let root = temporary.path().canonicalize().unwrap();
        let snapshots = SnapshotStore::open(root.join("snapshots")).unwrap();
        let fixture = Self { _temporary: temporary, directory: root.join("work"), snapshots };
        fs::create_dir(&fixture.directory).unwrap();
        fixture.sh(setup);
        fixture
    }

    fn sh(&self, script: &str) -> String {
        let commit = "commit() { git add -A; git -c user.name=t -c user.email=t@example.org commit -qm c; }";
        let mut shell = Command::new("sh");
        shell.args(["-ec", &format!("{commit}\n{script}")]).current_dir(&self.directory);
        let output = shell.env("GIT_CONFIG_GLOBAL", "/dev/null").output().unwrap();
        assert!(output.status.success(), "{script}: {}", output.stderr.as_bstr());
        output.stdout.to_str_lossy().into()
    }

    fn record_range(&self, also: &[String], work: &str) -> SnapshotRange {
        let before = self.snapshots.capture_baseline(None, &self.directory, also).unwrap();
        self.sh(work);
        SnapshotRange::new(before.clone(), self.snapshots.capture_result(&before, &self.directory, also).unwrap().0)
    }

    fn revert(&self, ranges: &[SnapshotRange]) -> Transfer {
        let changes = self.snapshots.load_change_set(ranges).unwrap().reverse();
        let TransferPlan { writes, conflicts } =
            self.snapshots.plan_transfer(&self.directory, changes, ConflictRule::Skip).unwrap();
        Transfer { conflicts, ..self.snapshots.execute_transfer(&writes).unwrap() }
    }

    fn apply(&self, ranges: &[SnapshotRange]) -> Transfer {
        let changes = self.snapshots.load_change_set(ranges).unwrap();
        match self.snapshots.plan_transfer(&self.directory, changes, ConflictRule::Merge).unwrap() {
            TransferPlan { writes, conflicts } if conflicts.is_empty() => {
                self.snapshots.execute_transfer(&writes).unwrap()
            }
            TransferPlan { conflicts, .. } => Transfer { conflicts, ..Transfer::default() },
        }
    }

    fn changes(&self, range: &SnapshotRange) -> Vec<String> {
        self.snapshots.list_changes(std::slice::from_ref(range)).unwrap().iter().map(ToString::to_string).collect()
    }

    /// Every file's name, kind, executable bit and content.
    fn state(&self) -> String {
        self.sh(r#"find . -name .git -prune -o -type l -exec sh -c 'echo "$1 -> $(readlink "$1")"' - {} \; \
                   -o -type f -exec cksum {} \; -perm -100 -print | LC_ALL=C sort"#)
    }
}

/// The work is listed as expected, and reverting it restores every file.
fn check(setup: &str, work: &str, expected: &[&str]) {
    let fixture = Fixture::new(setup);
    let original = fixture.state();
    let range = fixture.record_range(&[], work);
    assert_eq!(fixture.changes(&range), expected);
    assert_eq!(fixture.revert(&[range]).conflicts, [""; 0]);
    assert_eq!(fixture.state(), original);
}

#[test]
fn commits_renames_deletions_and_untracked_files_are_listed() {
    check(
        "git init -q; seq 50 > old; echo a > gone; echo a > kept; commit",
        "git mv old new; echo 51 >> new; rm gone; commit; echo b > untracked",
        &["deleted gone", "renamed old -> new", "added untracked"],
    );
}

#[test]
fn what_was_dirty_before_is_not_the_workers() {
    check(
        "git init -q; echo a > a; echo b > b; commit; echo mine >> a; echo mine >> b; echo u > u",
        "echo w >> b",
        &["modified b"],
    );
}

#[test]
fn a_directory_needs_no_repository() {
    check("echo a > a", "mkdir -p x/y; echo b > x/y/b; chmod +x a", &["modified a", "added x/y/b"]);
}

#[test]
fn nested_repositories_are_looked_into() {
    check("git init -q; git init -q inner; echo a > inner/a", "echo b >> inner/a", &["modified inner/a"]);
}

#[test]
fn losing_the_repository_loses_no_snapshot() {
    check("git init -q; echo a > a; commit", "rm -rf .git a", &["deleted a"]);
}

#[test]
fn a_tracked_file_is_covered_though_ignored() {
    check("git init -q; echo a > a.log; commit; echo '*.log' > .gitignore", "echo b >> a.log", &["modified a.log"]);
}

#[test]
fn changing_the_ignore_rules_neither_adds_nor_hides_files() {
    check(
        "git init -q; echo .env > .gitignore; echo s > .env; echo a > a",
        "echo a > .gitignore; echo b >> a",
        &["modified .gitignore", "modified a"],
    );
}

#[test]
fn attributes_do_not_alter_what_is_restored() {
    check(r"git init -q; echo '* text=auto ident' > .gitattributes; printf '$Id: x $\r\n' > a", "rm a", &["deleted a"]);
}

#[test]
fn files_directories_and_links_can_take_each_others_place() {
    check(
        "mkdir d e; echo 1 > d/a; echo 2 > e/a; echo 3 > f",
        "rm -r d f; ln -s e d; mkdir f; echo 4 > f/b",
        &["added d", "deleted d/a", "deleted f", "added f/b"],
    );
}

#[test]
fn odd_names_survive() {
    check(
        "echo 1 > ./-n; echo 2 > ':a b'",
        "rm ./-n ':a b'; echo 3 > 'x\ny'",
        &["deleted -n", "deleted :a b", "added x\ny"],
    );
}

#[test]
fn lines_are_counted_except_in_binary_files() {
    let fixture = Fixture::new("seq 3 > text");
    let range = fixture.record_range(&[], r"seq 2 6 > text; printf 'a\0b' > binary");
    let counts: Vec<_> = fixture
        .snapshots
        .list_changes(std::slice::from_ref(&range))
        .unwrap()
        .iter()
        .map(|c| (c.added, c.removed))
        .collect();
    assert_eq!(counts, [(None, None), (Some(3), Some(1))]);
}

#[test]
fn ignored_files_are_covered_only_where_protected() {
    let fixture =
        Fixture::new("git init -q; printf 'build\nsecrets\n' > .gitignore; mkdir secrets; echo k > secrets/old");
    let range = fixture.record_range(&["secrets".into()], "mkdir build; echo x > build/x; echo y > secrets/new");
    assert_eq!(fixture.changes(&range), ["added secrets/new"]);
}

#[test]
fn a_subdirectory_heeds_its_repositorys_rules_unless_they_ignore_it() {
    check("git init -q ..; echo '*' > ../.gitignore", "echo a > a", &["added a"]);
    let fixture = Fixture::new("git init -q ..; echo '*.o' > ../.gitignore");
    assert_eq!(fixture.changes(&fixture.record_range(&[], "touch a.o; echo a > a.c")), ["added a.c"]);
}

#[test]
fn the_users_repository_is_untouched_and_nothing_planted_in_it_runs() {
    let fixture = Fixture::new(
        "git init -q; echo a > a; echo '*.o' > .gitignore; touch a.o; commit; echo '* filter=x diff=x' > .gitattributes
         for key in core.fsmonitor filter.x.clean filter.x.smudge diff.x.textconv; do git config $key \"touch $PWD/../ran\"; done
         for hook in post-checkout post-index-change reference-transaction; do
           printf '#!/bin/sh\ntouch %s/../ran' $PWD > .git/hooks/$hook; chmod +x .git/hooks/$hook; done",
    );
    let repository = || fixture.sh("find .git -type f -exec cksum {} + | sort");
    let original = repository();
    let range = fixture.record_range(&[], "echo b >> a");
    fixture.revert(&[range]);
    assert_eq!(repository(), original);
    assert!(!fixture.directory.with_file_name("ran").exists());
}

#[test]
fn revert_refuses_files_that_others_edited_afterwards_or_in_between() {
    let fixture = Fixture::new("for f in after between own; do echo $f > $f; done");
    let first = fixture.record_range(&[], "for f in after between own; do echo w >> $f; done");
    fixture.sh("echo user >> between; echo user > other");
    let ranges = [first, fixture.record_range(&[], "echo w >> between; echo w >> own")];
    fixture.sh("echo user >> after");
    let combined = diff::combine_ranges(&fixture.snapshots.objects, &ranges).unwrap().unwrap();
    assert_eq!(fixture.changes(&combined), ["modified after", "modified between", "modified own"]);

    let transfer = fixture.revert(&ranges);
    assert_eq!((transfer.written, transfer.conflicts), (vec!["own".into()], vec!["after".into(), "between".into()]));
    assert_eq!(fixture.sh("cat after between own"), "after\nw\nuser\nbetween\nw\nuser\nw\nown\n");
}

#[test]
fn a_stamp_waits_for_its_file_to_settle_and_then_shows_an_edit_that_keeps_size_and_time() {
    let now = std::time::SystemTime::now();
    let fixture = Fixture::new("echo a > a; touch -t 200001010000 a");
    let cache_key = |at| FileFingerprint::read(fixture.directory.join("a")).unwrap().to_cache_key(at);
    let later = now + std::time::Duration::from_secs(60);
    let settled = cache_key(later);
    assert!(cache_key(now).is_none() && settled.is_some() && settled == cache_key(later));
    fixture.sh("echo b > new; touch -t 200001010000 new; mv new a");
    assert_ne!(cache_key(later), settled);
}

#[test]
fn only_files_whose_stamps_differ_are_read_again() {
    let fixture = Fixture::new("echo a > same; echo a > changed; echo a > unsettled; echo a > gone");
    let capture = |files: &[(&str, Option<u64>)], cached| {
        let files = files.iter().map(|&(name, cache_key)| (name.into(), cache_key));
        capture_files(&fixture.snapshots.objects, &fixture.directory, files, cached).unwrap().manifest
    };
    let before = capture(&[("changed", Some(2)), ("gone", Some(3)), ("same", Some(1)), ("unsettled", None)], &[]);
    fixture.sh("for file in *; do echo b >> $file; done");
    let after = capture(&[("changed", Some(4)), ("same", Some(1)), ("unsettled", None)], &before.entries);
    let range = SnapshotRange::new(before.snapshot.clone(), after.snapshot);
    assert_eq!(fixture.changes(&range), ["modified changed", "deleted gone", "modified unsettled"]);
}

#[test]
fn apply_merges_or_changes_nothing() {
    let fixture = Fixture::new("seq 9 > a");
    let ranges = [fixture.record_range(&[], "{ seq 8; echo worker; } > a; echo b > b")];
    fixture.sh("rm b; { seq 8; echo user; } > a");
    let before = fixture.state();
    assert_eq!(fixture.apply(&ranges).conflicts, ["a"]);
    assert_eq!(fixture.state(), before);

    fixture.sh("{ echo user; seq 2 9; } > a");
    assert_eq!(fixture.apply(&ranges).written, ["a", "b"]);
    assert_eq!(fixture.sh("cat a b"), "user\n2\n3\n4\n5\n6\n7\n8\nworker\nb\n");
}

/// The lines of each change that has them, as `-NUMBER TEXT` and `+NUMBER TEXT`.
fn lines(setup: &str, work: &str) -> BTreeMap<String, Vec<String>> {
    let fixture = Fixture::new(setup);
    let shown =
        |sign, lines: Vec<Line>| lines.into_iter().map(move |line| format!("{sign}{} {}", line.number, line.text));
    let files = fixture.snapshots.read_lines(&[fixture.record_range(&[], work)]).unwrap().into_iter();
    files.map(|(path, lines)| (path, shown('-', lines.removed).chain(shown('+', lines.added)).collect())).collect()
}

#[test]
fn lines_are_numbered_and_nothing_in_a_file_hides_them() {
    let files = lines(
        "seq 50 > old; echo text > link; echo '-- a/x' > odd",
        r"mv old new; sed -i.bak -e 2d -e 's/^40$/forty/' new; rm new.bak link; ln -s there link; touch empty
          printf '++ b/x\ndiff --git a/x b/x\n@@ -1 +1 @@' > odd; printf 'a\0\nkey\n' > 'bin ary'",
    );
    assert_eq!(files["new"], ["-2 2", "-40 40", "+39 forty"]);
    assert_eq!(files["link"], ["-1 text", "+1 there"]);
    assert_eq!(files["odd"], ["-1 -- a/x", "+1 ++ b/x", "+2 diff --git a/x b/x", "+3 @@ -1 +1 @@"]);
    assert_eq!(files["bin ary"], ["+1 a\0", "+2 key"]);
    assert_eq!((files["empty"].len(), files.len()), (0, 5));
}

#[test]
fn a_file_past_a_bound_has_no_lines_at_all() {
    let files = lines(
        "",
        "wide() { head -c $1 /dev/zero | tr '\\0' x; }; wide 1048545 > a-long; yes '' | head -32769 > a-many
         for n in $(seq 10 26); do wide 1000000 > b$n; done; wide 3000000 > c; echo small > d",
    );
    let expected: Vec<_> = (10..26).map(|n| format!("b{n}")).chain(["d".into()]).collect();
    assert_eq!(files.into_keys().collect::<Vec<_>>(), expected);
}

fn any_script() -> impl Strategy<Value = String> {
    let step = ("[ab](/[ab])?", 0..5u8, 0..100u8).prop_map(|(path, kind, content)| match kind {
        0 => format!("rm -rf {path}"),
        1 => format!("rm -rf {path} && mkdir {path} && echo {content} > {path}/a"),
        2 => format!("rm -rf {path} && ln -s nowhere{content} {path}"),
        3 => format!("test -f {path} && chmod +x {path}"),
        _ => format!("rm -rf {path} && echo {content} > {path}"),
    });
    prop::collection::vec(step, 1..6).prop_map(|steps| steps.iter().map(|step| format!("({step}) || :\n")).collect())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, ..Default::default() })]

    #[test]
    fn lines_agree_with_their_counts(setup in any_script(), work in any_script()) {
        let fixture = Fixture::new(&setup);
        let range = fixture.record_range(&[], &work);
        let lines = fixture.snapshots.read_lines(std::slice::from_ref(&range)).unwrap();
        for change in fixture.snapshots.list_changes(std::slice::from_ref(&range)).unwrap() {
            let lines = &lines[&change.path];
            prop_assert_eq!((change.added, change.removed), (Some(lines.added.len() as u32), Some(lines.removed.len() as u32)));
        }
    }

    /// The characters sort before and after `/`, which decides the order of a tree's entries.
    #[test]
    fn snapshot_equals_gits_tree(paths in prop::collection::vec("a[.0-]?(/a[.0-]?){0,2}", 0..12)) {
        let script: String = paths.iter().map(|path| format!("mkdir -p $(dirname {path}) && echo {path} > {path} || :\n")).collect();
        let fixture = Fixture::new(&format!("git init -q\n{script}"));
        let snapshot = fixture.snapshots.capture_baseline(None, &fixture.directory, &[]).unwrap();
        prop_assert_eq!(format!("{}\n", snapshot.0), fixture.sh("git add -A; git write-tree"));
    }

    #[test]
    fn revert_and_apply_undo_each_other(setup in any_script(), work in any_script()) {
        let fixture = Fixture::new(&setup);
        let original = fixture.state();
        let ranges = [fixture.record_range(&[], &work)];
        let changed = fixture.state();
        fixture.revert(&ranges);
        prop_assert_eq!(fixture.state(), original);
        fixture.apply(&ranges);
        prop_assert_eq!(fixture.state(), changed);
    }
}

#[test]
fn many_files_are_packed_and_swept_like_any_others() {
    let fixture = Fixture::new("for n in $(seq 300); do echo kept $n > $n; done");
    let range = fixture.record_range(&[], "for n in $(seq 300); do echo swept $n > $n; done");
    assert_eq!(fixture.snapshots.list_changes(std::slice::from_ref(&range)).unwrap()[0].added, Some(1));
    let stored = || {
        let objects =
            fixture.snapshots.objects.git().args(["cat-file", "--batch-all-objects", "--batch"]).run().unwrap();
        ["kept", "swept"].map(|word| objects.find_iter(word).count())
    };
    assert_eq!(stored(), [300, 300]);
    fixture.snapshots.delete_unreferenced(vec![range.before]).unwrap();
    assert_eq!(stored(), [300, 0]);
    fixture.snapshots.delete_unreferenced(Vec::new()).unwrap();
    assert_eq!(stored(), [0, 0]);
}

#[test]
fn importing_many_files_gives_what_git_would() {
    let fixture = Fixture::new(
        "git init -q; mkdir d; for n in $(seq 150); do echo $((n % 100)) > d/$n; done; touch empty; echo done > 'x\ny'
         ln -s d link; echo x > run; chmod +x run; head -c 2000000 /dev/zero > large; echo f > f",
    );
    let as_git = || Snapshot(fixture.sh("git add -A; git write-tree").trim().into());
    let before = as_git();
    let range = fixture.record_range(&[], "mv d e; echo d > d; rm f; mkdir f; echo g > f/g; chmod -x run");
    assert_eq!((range.before, range.after), (before, as_git()));
    fixture.sh("git -C ../snapshots verify-pack ../snapshots/objects/pack/*.idx");
}

#[test]
fn narrowing_keeps_a_file_that_replaced_a_directory_and_the_reverse() {
    let fixture = Fixture::new("mkdir d; echo 1 > d/a; echo 2 > f; echo 3 > other");
    let range = fixture.record_range(&[], "rm -r d f other; echo 4 > d; mkdir f; echo 5 > f/b");
    let filtered = fixture.snapshots.filter_range(&range, |path| path == "d" || path == "f/b").unwrap();
    assert_eq!(fixture.changes(&filtered), ["added d", "deleted d/a", "deleted f", "added f/b"]);
}

#[test]
fn what_was_private_is_restored_and_applied_as_private_and_never_more_open_than_the_default() {
    let fixture = Fixture::new("umask 22; mkdir -m 700 keys; echo k > keys/k; umask 77; echo old > old");
    let mut range =
        fixture.record_range(&[], "rm -r old keys; echo n > new; chmod 700 new; echo w > wide; chmod 602 wide");
    fixture.snapshots.annotate_range(&fixture.directory, &mut range, (0, None), |_| true).unwrap();
    let (ranges, modes) = ([range], |names| fixture.sh(&format!("ls -ld {names} | cut -c -10")));
    fixture.revert(&ranges);
    assert_eq!(modes("keys old"), "drwx------\n-rw-------\n");
    fixture.apply(&ranges);
    assert_eq!(modes("new wide"), "-rwx------\n-rw-------\n");
}

#[test]
fn ignore_rules_are_read_as_git_reads_them() {
    let fixture = Fixture::new(
        "git init -q; echo hidden > .git/mine; git config core.excludesFile .git/mine; echo '{x,y}' > .gitignore",
    );
    assert_eq!(fixture.changes(&fixture.record_range(&[], "touch x '{x,y}' hidden")), ["added x"]);
}

#[test]
fn a_merge_that_is_made_again_adds_nothing_twice_and_keeps_the_mode() {
    let fixture = Fixture::new("seq 9 > run");
    let range = [fixture.record_range(&[], "echo 10 >> run; chmod +x run")];
    fixture.sh("rm run; seq 0 9 > run");
    for _ in 0..2 {
        fixture.apply(&range);
        fixture.sh("test -x run; seq 0 10 | cmp - run; chmod -x run");
    }
}
