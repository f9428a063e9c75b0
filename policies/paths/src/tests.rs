use reeve_policy_fixture::Fixture;
use reeve_sdk::policy::Decision::{Abstain, Deny};

use super::*;

fn task(allow: &[&str], forbid: &[&str]) -> Fixture {
    let mut fixture = Fixture::default();
    fixture.task.allow = allow.iter().map(|pattern| fixture.expand(pattern)).collect();
    fixture.task.forbid = forbid.iter().map(|pattern| fixture.expand(pattern)).collect();
    fixture
}

#[track_caller]
fn check(fixture: &Fixture, denied: &[&str], passed: &[&str]) {
    let mut policy: Paths = fixture.policy("{}").unwrap();
    fixture.check(&mut policy, Deny, denied);
    fixture.check(&mut policy, Abstain, passed);
}

#[test]
fn the_directory_is_the_boundary() {
    check(
        &task(&[], &[]),
        &["write ../x", "write ROOT/project2/x", "delete ~/x", "move a ../a", "run echo >../x", "run cd .. && rm x"],
        &["write x", "delete src", "read ../x", "write ROOT/tmp/x", "run git push", "fetch https://a.b", "unknown"],
    );
}

#[test]
fn some_places_are_always_closed() {
    check(
        &task(&[], &[]),
        &[
            "read ~/.ssh/id",
            "run cat $HOME/.SSH/id",
            "write .reeve.toml",
            "change .Reeve.toml",
            "write .git/hooks/pre-commit",
            "write .git/config",
            "write .git",
            "run rm -rf .git",
            "delete .",
        ],
        &["read .reeve.toml", "read .git/config", "write .git/index", "write .gitignore", "run ls ~"],
    );
}

#[test]
fn an_allowed_directory_may_be_written_in_many_ways() {
    for pattern in
        ["src", "src/", "./src", "./src/**", "src/**/*", "src\\", ".\\src\\**", "ROOT/project/src", "{src,x}"]
    {
        check(
            &task(&[pattern], &[]),
            &["write vendor/src/a", "write src2/a", "write SRC2/a", "delete a", "rename a src/a", "rename src/a a"],
            &["write src/a", "write src/b/.c", "change src/a", "read a", "write .git/index", "write ROOT/tmp/x"],
        );
    }
}

#[test]
fn wildcards_in_allowances() {
    check(&task(&["*.{md,txt}"], &[]), &["write a.rs", "write a.MD"], &["write a.md", "write docs/deep/a.txt"]);
    check(&task(&["docs/*.md"], &[]), &["write a.md", "write docs/deep/a.md"], &["write docs/a.md"]);
    check(&task(&["app/[id]/*.ts"], &[]), &["write app/x/a.ts"], &["write app/[id]/a.ts", "write app/i/a.ts"]);
    check(&task(&["."], &[]), &["write ../a"], &["write a/b"]);
}

#[test]
fn refusals_reach_further() {
    check(
        &task(&["src"], &[".env", "src/gen/**/*.rs"]),
        &["write src/.env", "write src/.ENV", "change src/gen/a/b.rs", "delete src/gen", "move src/gen src/old"],
        &["read .env", "write src/.envrc", "write src/gen/a.md", "delete src/gen/a.md", "delete src/other"],
    );
}

#[test]
fn a_worktree_stands_in_for_its_project() {
    let mut fixture = task(&["ROOT/project/src"], &["ROOT/project/src/gen"]);
    fixture.task.directory = fixture.expand("ROOT/home/reeve/tree");
    fixture.task.private.push(fixture.expand("ROOT/home/reeve"));
    fixture.task.scratch = vec![fixture.expand("ROOT"), fixture.expand("ROOT/project/.git")];
    check(
        &fixture,
        &["write a", "write src/gen/a", "read ../db", "write ROOT/project/src/a", "write ROOT/project/.git/config"],
        &["write src/a", "read a", "write ROOT/project/.git/index", "write ROOT/tmp/a"],
    );
}

#[test]
fn protections_are_plain_globs() {
    let fixture = task(&[], &[".env", "./src/{a,b}/**", "~/x/*.pem"]);
    let home = fixture.expand("ROOT/home/x/*.pem");
    let expected = ["**/.env", "src/a", "src/b", &home, ".reeve.toml"];
    let expected = expected.map(|glob| Protection { pattern: glob.into(), guard: Guard::ReadOnly });
    assert_eq!(fixture.policy::<Paths>("{}").unwrap().protections(), expected);
}

#[test]
fn a_bad_pattern_is_named() {
    for pattern in ["", "src/[", "{a,b", "a**", "*/../x", "!src", &"{a,b}".repeat(20)] {
        let error = task(&[], &[pattern]).policy::<Paths>("{}").err().unwrap();
        assert!(error.starts_with(&format!("bad path pattern `{pattern}`: ")), "{error}");
    }
}

#[cfg(unix)]
mod links {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;

    #[test]
    fn a_refusal_covers_both_ends_of_a_link_and_an_allowance_only_its_target() {
        let fixture = task(&["src", "docs"], &["src/keys", "*.lock"]);
        fixture.link("src/keys", "real");
        fixture.link("src/a.lock", "lib.rs");
        fixture.link("src/escape", "../secrets");
        fixture.link("docs", "site");
        check(
            &fixture,
            &["write src/real/a", "write src/keys/a", "delete src/keys", "write src/a.lock", "write src/escape/key"],
            &["write src/lib.rs", "delete src/escape", "write docs/a", "change site/a"],
        );
    }

    const PATTERNS: &[&str] = &[
        "secrets",
        "secrets/",
        "./secrets/**",
        "SECRETS/*",
        "secrets\\key",
        "ROOT/project/secrets",
        "key",
        "k*",
        "door",
    ];
    const STARTS: &[&str] = &["", "ROOT/project/", "ROOT/project/../project/", "~/../project/"];
    const DETOURS: &[&str] = &["./", ".//", "src/../", "missing/../", "here/", "door/../", "away/../project/"];
    const ENDS: &[&str] = &["secrets/key", "Secrets/KEY", "secrets/./key", "door/key", "shortcut"];
    const ACTIONS: &[&str] = &["write @", "move a @", "run a >@", "run sh -c 'tee @'", "run cp a @", "run sed -i p @"];

    proptest! {
        #[test]
        fn no_spelling_of_a_path_escapes_a_refusal(
            pattern in select(PATTERNS),
            start in select(STARTS),
            detours in prop::collection::vec(select(DETOURS), 0..4),
            end in select(ENDS),
            action in select(ACTIONS),
        ) {
            let fixture = task(&[], &[pattern]);
            for (name, target) in [("here", "."), ("door", "secrets"), ("away", "ROOT/tmp"), ("shortcut", "door/key")] {
                fixture.link(name, target);
            }
            let action = action.replace('@', &format!("{start}{}{end}", detours.concat()));
            let verdict = fixture.judge(&mut fixture.policy::<Paths>("{}").unwrap(), &action);
            prop_assert_eq!((verdict.decision, &*verdict.rule), (Deny, "forbid"), "{}", action);
        }
    }
}
