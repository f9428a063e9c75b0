//! `reeve plugin new`. tests/examples/run builds what it makes.

use crate::support::*;

#[test]
fn a_new_project_has_its_name_its_own_test_and_the_contract() {
    let env = TestEnvironment::new(json!({}));
    for (kind, fixture, other) in [("adapter", "hello.jsonl", "cases.toml"), ("policy", "cases.toml", "hello.jsonl")] {
        let name = format!("my-{kind}");
        let made = env.json(&["plugin", "new", kind, &name]);
        assert_eq!(made["component"], format!("{name}/target/wasm32-wasip2/release/my_{kind}.wasm"));
        let read = |path: &str| env.read(&format!("{name}/{path}"));
        assert_contains(read("Cargo.toml").unwrap(), &format!("name = \"{name}\""));
        assert_contains(read("src/lib.rs").unwrap(), &format!("export_{kind}!"));
        assert_contains(read(&format!("reeve/wit/{kind}.wit")).unwrap(), &format!("world {kind}"));
        assert!(read(&format!("tests/{fixture}")).is_some() && read(&format!("tests/{other}")).is_none());
        env.sh(&format!("test -f {name}/.gitignore && ! grep -r -e PLUGIN_ -e 'workspace = true' {name}"));
    }
}

#[test]
fn a_bad_or_taken_name_writes_nothing() {
    let env = TestEnvironment::new(json!({}));
    env.sh("mkdir taken; echo mine > taken/Cargo.toml; git add -A; git commit -qm taken");
    for (name, part) in [
        ("../out", "lower-case letter"),
        ("My_Agent", "lower-case letter"),
        ("", "lower-case letter"),
        ("acp", "a built-in plugin"),
        ("serde", "a crate"),
        ("taken", "exists"),
    ] {
        env.assert_usage_error(&["plugin", "new", "adapter", name], part);
    }
    env.sh("test -z \"$(git status --porcelain)\" && test ! -e ../out");
}
