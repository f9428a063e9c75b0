//! `reeve plugin install`, `list`, `inspect` and `remove`, and what is said of a file that is no plugin.

use std::fs;

use crate::support::*;

fn with_installed_adapter() -> TestEnvironment {
    let env = TestEnvironment::new(json!({}));
    env.configure("[agents.other]\nadapter = 'echo'\ncommand = ['printf', '%s', '{{prompt}}']");
    assert_eq!(env.reeve(&["plugin", "install", &get_component_path("adapter"), "--name=echo"]).code, 0);
    env
}

/// A test component with every `from` in its bytes replaced by `to`, which is as long.
fn altered(env: &TestEnvironment, name: &str, from: &str, to: &str) -> String {
    let mut bytes = fs::read(get_component_path(name)).unwrap();
    let places: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(from.as_bytes())).collect();
    assert!(!places.is_empty());
    places.into_iter().for_each(|at| bytes[at..at + from.len()].copy_from_slice(to.as_bytes()));
    let path = env.root.join("altered.wasm");
    fs::write(&path, bytes).unwrap();
    path.to_str().unwrap().into()
}

#[test]
fn a_plugin_serves_the_next_task_while_another_task_runs_and_until_it_is_removed() {
    let env = TestEnvironment::new(build_script(json!([edit_file("b", "b")])));
    env.configure("[agents.other]\nadapter = 'reeve-test-adapter'\ncommand = ['printf', '%s', '{{prompt}}']");
    env.sh("mkdir ../elsewhere");
    let held = env.start("held", &["--approval=ask-before-edits", "go"]);
    let service = env.service_pid();
    let run = || env.json(&["run", "--agent=other", "--dir=../elsewhere", "hello"]);
    assert_contains(run()["error"]["message"].as_str().unwrap(), "`reeve-test-adapter` is not installed");

    assert_contains(
        env.reeve(&["plugin", "install", &get_component_path("adapter")]).stdout,
        "adapter = \"reeve-test-adapter\"",
    );
    assert_eq!(run()["reply"], "hello");
    assert_eq!(env.reeve(&["plugin", "remove", "reeve-test-adapter"]).code, 0);
    assert_contains(run()["error"]["message"].as_str().unwrap(), "is not installed");
    env.assert_usage_error(&["plugin", "remove", "reeve-test-adapter"], "is not installed");

    assert_completed(&env.answer(&held, &["allow"]));
    assert_eq!(env.service_pid(), service);
}

#[test]
fn list_and_inspect_tell_what_a_plugin_is_and_may_read() {
    let env = with_installed_adapter();
    env.configure("adapter_reads = ['~/notes']");
    let plugin = env.json(&["plugin", "inspect", "echo"]);
    let digest = env.sh(&format!(
        "perl -MDigest::SHA -e 'print Digest::SHA->new(256)->addfile(shift)->hexdigest' {}",
        get_component_path("adapter")
    ));
    assert_eq!([&plugin["world"], &plugin["version"], &plugin["sha256"]], ["adapter", "0.1.0", &digest]);
    assert_eq!(plugin["grants"], json!([{"agent": "other", "reads": [env.root.join("home/notes")]}]));
    assert_contains(plugin["imports"].to_string(), "reeve:plugin/session@0.1.0");
    assert_contains(env.reeve(&["plugin", "inspect", &get_component_path("policy")]).stdout, "world    policy\n");

    let listed = env.json(&["plugin", "list"]);
    let entry = |name: &str| find_item(&listed, "name", name);
    assert_eq!([&entry("echo")["origin"], &entry("echo")["sha256"]], ["installed", &digest]);
    assert_eq!([&entry("rules")["origin"], &entry("rules")["world"]], ["built-in", "policy"]);
}

#[test]
fn built_ins_are_listed_as_what_they_compile_to() {
    let env = TestEnvironment::new(json!({}));
    let listed = env.json(&["plugin", "list"]);
    assert_eq!(find_item(&listed, "name", "acp")["world"], "adapter");
    for entry in listed.as_array().unwrap() {
        let compiled = env.json(&["plugin", "inspect", entry["name"].as_str().unwrap()]);
        assert_eq!([&entry["world"], &entry["sha256"]], [&compiled["world"], &compiled["sha256"]]);
    }
}

#[test]
fn a_changed_file_is_refused_until_it_is_installed_again() {
    let env = with_installed_adapter();
    assert_completed(&env.json(&["run", "--agent=other", "hello"]));
    let changed = altered(&env, "adapter", "the adapter gave up", "the adapter gave in");
    fs::copy(&changed, env.json(&["plugin", "inspect", "echo"])["path"].as_str().unwrap()).unwrap();
    let run = || env.json(&["run", "--agent=other", "trap"])["error"]["message"].as_str().unwrap().to_owned();
    assert_contains(run(), "plugin `echo` has changed since it was installed");
    assert_contains(env.reeve(&["plugin", "list"]).stdout, "has changed since it was installed");

    assert_eq!(env.reeve(&["plugin", "install", &changed, "--name=echo"]).code, 0);
    assert_contains(run(), "the adapter gave in");
}

#[test]
fn an_installed_policy_is_named_in_the_configuration() {
    let env = TestEnvironment::new(build_script(json!([{"run": "touch b"}])));
    env.reeve(&["plugin", "install", &get_component_path("policy"), "--name=lenient"]);
    env.configure("[[policies]]\nname = 'lenient'");
    assert_completed(&env.run(&["go"]));
    assert_contains(env.reeve(&["show", "t", "--decisions"]).stdout, "lenient");
}

#[test]
fn replacing_a_built_in_takes_a_setting() {
    let env = with_installed_adapter();
    env.assert_usage_error(&["plugin", "install", &get_component_path("adapter"), "--name=acp"], "under [replace]");
    env.assert_usage_error(&["plugin", "remove", "acp"], "is built in");
    env.configure("[agents.plain]\ncommand = ['printf', '%s', '{{prompt}}']\n[replace]\nacp = 'echo'");
    assert_eq!(env.json(&["run", "--agent=plain", "hello"])["reply"], "hello");
    env.configure("apc = 'echo'");
    assert_contains(
        env.reeve(&["run", "go"]).stderr,
        "`apc` is under [replace] in the configuration, but is not built in",
    );
}

#[test]
fn what_cannot_be_a_plugin_is_refused_with_the_reason() {
    let env = TestEnvironment::new(json!({}));
    fs::write(env.project.join("core.wasm"), b"\0asm\x01\0\0\0").unwrap();
    fs::write(env.project.join("empty.wasm"), b"\0asm\x0d\0\x01\0").unwrap();
    fs::write(env.project.join("cut.wasm"), &fs::read(get_component_path("policy")).unwrap()[..1000]).unwrap();
    fs::File::create(env.project.join("huge.wasm")).unwrap().set_len((128 << 20) + 1).unwrap();
    env.sh("mkfifo pipe.wasm");
    for (file, part) in [
        ("core.wasm", "is a core WebAssembly module, not a component"),
        ("empty.wasm", "implements none of the worlds"),
        ("cut.wasm", "is not a valid WebAssembly component"),
        ("a.txt", "is not a WebAssembly component"),
        ("huge.wasm", "size limit of 128 MiB"),
        ("pipe.wasm", "it is not a file"),
        ("absent.wasm", "cannot be read"),
    ] {
        env.assert_usage_error(&["plugin", "install", file], part);
    }
    for (from, to, part) in [
        ("@0.1.0", "@0.7.0", "built for reeve:plugin@0.7.0, but this Reeve has reeve:plugin@0.1.0"),
        ("wasi:cli/exit", "acme:cli/exit", "`acme:cli/exit"),
        ("judge-task", "judge-tusk", "`judge-task`"),
    ] {
        env.assert_usage_error(&["plugin", "install", &altered(&env, "policy", from, to)], part);
    }
    env.assert_usage_error(
        &["plugin", "install", &get_component_path("policy"), "--name=../x"],
        "cannot name a plugin",
    );
    assert!(!env.root.join("reeve/plugins").exists());
}

#[test]
fn a_damaged_cache_is_compiled_anew() {
    let env = TestEnvironment::new(json!({}));
    let cache = env.root.join("reeve/cache/components");
    let _ = fs::remove_file(&cache);
    let inspect = || assert_eq!(env.json(&["plugin", "inspect", &get_component_path("policy")])["world"], "policy");
    inspect();
    let entry = fs::read_dir(&cache).unwrap().next().unwrap().unwrap().path();
    let sound = fs::read(&entry).unwrap();
    let mut flipped = sound.clone();
    flipped[sound.len() / 4] ^= 1;
    for damaged in [&flipped[..], &sound[..10]] {
        fs::write(&entry, damaged).unwrap();
        inspect();
        assert!(fs::read(&entry).unwrap() == sound);
    }
    fs::remove_dir_all(&cache).unwrap();
    fs::write(&cache, "not a directory").unwrap();
    inspect();
}
