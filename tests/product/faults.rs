//! Homes and files in a bad or unusual state.

use std::fs;
use std::os::unix::net::UnixListener;

use crate::support::*;

#[test]
fn a_stale_socket_is_replaced() {
    let env = TestEnvironment::new(json!({}));
    drop(UnixListener::bind(env.root.join("reeve/service.sock")).unwrap());
    assert_completed(&env.run(&["go"]));
}

#[test]
fn a_home_may_have_a_long_path_with_spaces_and_any_letters() {
    let env = TestEnvironment::new(build_script(json!([edit_file("b", "b")])));
    let home = env.root.join("my hôme 家 ".repeat(12)).join("reeve");
    fs::create_dir(home.parent().unwrap()).unwrap();
    fs::rename(env.root.join("reeve"), &home).unwrap();
    for arguments in [&["run", "--id=t", "--worktree", "go"][..], &["apply", "t"], &["service", "stop"]] {
        let output = CommandOutput::from(env.command(arguments).env("REEVE_HOME", &home).spawn().unwrap());
        assert_eq!(output.code, 0, "{}", output.stderr);
    }
    assert_eq!(env.read("b").unwrap(), "b");
}

#[test]
fn an_apply_that_cannot_write_one_file_changes_none() {
    let env = TestEnvironment::new(build_script(
        json!([{"shell": "rm gone; echo two > a.txt; mkdir new z; touch new/b z/c"}]),
    ));
    env.sh("echo kept > gone; chmod 600 gone");
    assert_completed(&env.run(&["--worktree", "go"]));
    // Unlike a missing permission, this stops root too.
    env.sh("mkdir -p z/.reeve-writing");
    assert_contains(env.reeve(&["apply", "t"]).stderr, "so nothing was changed");
    assert_eq!(env.sh("cat a.txt gone; ls"), "one\nkept\na.txt\ngone\nz\n");
    assert_contains(env.sh("ls -l gone"), "-rw-------");
    env.sh("rmdir z/.reeve-writing; \"$REEVE\" apply t; test -f new/b -a -f z/c -a ! -e gone");
}

#[test]
#[cfg(target_os = "linux")]
fn odd_file_names_survive_diff_and_apply() {
    let names = r#"'a b' -rf "$(printf 'new\nline')" "$(printf 'caf\351')" 'quo"te\' '中 文'"#;
    let env = TestEnvironment::new(build_script(
        json!([{"shell": format!("for name in {names}; do echo made > \"$name\"; done")}]),
    ));
    assert_eq!(env.run(&["--worktree", "go"])["changes"].as_array().unwrap().len(), 6);
    let all_there = format!("for name in {names}; do grep -q made -- \"$name\"; rm -- \"$name\"; done");
    env.sh(&format!("\"$REEVE\" show t --diff | git apply; {all_there}"));
    env.sh(&format!("\"$REEVE\" apply t; {all_there}"));
}

#[test]
fn files_read_the_same_however_windows_saves_them() {
    let rules = "[[rules]]\r\ndecision = 'deny'\r\nwrite = 'docs\\été'\r\n";
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let env = TestEnvironment::new(json!({}));
    for bytes in [rules.into(), format!("\u{feff}{rules}").into(), utf16(&format!("\u{feff}{rules}"))] {
        fs::write(env.project.join(".reeve.toml"), bytes).unwrap();
        assert_eq!(env.json(&["policy", "check", "--write", "docs/été/a"])["decision"], "deny");
    }
    let config = fs::read_to_string(env.config()).unwrap().replace('\n', "\r\n");
    fs::write(env.config(), utf16(&format!("\u{feff}{config}"))).unwrap();
    assert_completed(&env.run(&["go"]));
}

#[test]
fn a_file_that_cannot_be_read_as_meant_says_why() {
    let env = TestEnvironment::new(json!({}));
    for (value, problem) in [
        (&br#""src\tests""#[..], ".reeve.toml:3: in double quotes a backslash"),
        (br#""C:\Users\me""#, ".reeve.toml:3: in double quotes a backslash"),
        (br#""src\main""#, ".reeve.toml:3: in double quotes a backslash"),
        (b"'caf\xe9'", "it is not UTF-8"),
    ] {
        let rules = [b"[[rules]]\ndecision = 'deny'\nwrite = ", value].concat();
        fs::write(env.project.join(".reeve.toml"), rules).unwrap();
        assert_contains(env.reeve(&["run", "go"]).stderr, problem);
    }
}
