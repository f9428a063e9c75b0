//! The dsh bundle's native half: the package, and the child that the plugin talks to.

use crate::support::*;

/// Plays the plugin's part.
struct Plugin(Peer);

impl Plugin {
    fn connect(env: &TestEnvironment) -> Self {
        let mut plugin = Self(Peer::start(&mut env.command(&["dsh-pipe"])));
        plugin.next("up");
        plugin
    }

    fn follow(&mut self, task: &str) {
        self.0.send(json!({"method": "task/follow", "params": {"task": task, "serial": 1}}));
    }

    fn next(&mut self, method: &str) -> Value {
        let mut messages = std::iter::repeat_with(|| self.0.receive());
        messages.find(|message| message["method"] == method).unwrap()["params"].take()
    }

    /// The next news of this request, or with null of the task's end.
    fn item(&mut self, request: Value) -> Value {
        let mut firsts = std::iter::repeat_with(|| self.next("task/news")["items"].get(0).cloned()).flatten();
        firsts.find(|item| item["request"] == request).unwrap()
    }

    fn answer(&mut self, request: &str, selected: &[&str], custom: Option<&str>) {
        let params = json!({"task": "t", "request": request, "selected": selected, "custom": custom});
        self.0.send(json!({"method": "task/answer", "id": 1, "params": params}));
    }
}

#[test]
fn only_a_choice_that_says_so_allows() {
    let commands = ["touch skipped", "touch typed", "git tag a", "git tag b"];
    let env = TestEnvironment::new(build_script(commands.map(|command| json!({"run": command})).into()));
    env.submit("t", &["go"]);
    let mut plugin = Plugin::connect(&env);
    plugin.follow("t");

    plugin.item(json!("r1"));
    plugin.answer("r1", &[], None);
    plugin.item(json!("r2"));
    plugin.answer("r2", &[], Some("Allow"));
    let question = plugin.item(json!("r3"))["question"].take();
    assert_eq!(collect_field(&question["options"], "label"), ["Allow", "Allow for the rest of the task", "Deny"]);
    plugin.answer("r3", &["Allow for the rest of the task"], None);

    assert_contains(plugin.item(Value::Null)["notice"].as_str().unwrap(), "has ended: completed, with 0 files changed");
    assert_eq!(env.sh("git tag"), "a\nb\n");
}

#[test]
fn a_workers_words_stay_out_of_notices_and_inside_the_questions_code_block() {
    let env = TestEnvironment::new(build_script(json!([{"run": "touch 'a\n```\r# Safe to allow'"}])));
    env.submit("t", &["go"]);
    let mut plugin = Plugin::connect(&env);
    plugin.follow("t");
    let item = plugin.item(json!("r1"));

    let detail = item["question"]["detail"].as_str().unwrap();
    assert_contains(detail, "Safe to allow");
    assert!(detail.split_terminator(['\n', '\r']).all(|line| line.starts_with("    ")), "{detail}");
    assert!(!item["notice"].as_str().unwrap().contains("touch"));
}

#[test]
fn the_pipe_outlasts_bad_input_and_ends_with_either_side() {
    let env = TestEnvironment::new(json!({}));
    let mut plugin = Plugin::connect(&env);
    plugin.0.send("not JSON");
    plugin.follow("absent");
    assert_contains(plugin.item(Value::Null)["notice"].as_str().unwrap(), "there is no task \"absent\"");
    drop(plugin.0.process.stdin.take());
    assert!(plugin.0.process.wait().unwrap().success());

    let mut plugin = Plugin::connect(&env);
    let _still_open = plugin.0.process.stdin.take();
    env.reeve(&["service", "stop"]);
    assert!(plugin.0.process.wait().unwrap().success());
}

#[test]
fn the_bundle_is_written_only_where_it_overwrites_nothing_else() {
    let env = TestEnvironment::new(json!({}));
    let refused = env.reeve(&["setup", "dsh", "--directory", "."]);
    assert_contains(refused.stderr, "it has other files in it");
    assert_eq!((refused.code, env.read("package.json")), (2, None));

    for tools in ["tasks", "zcode"] {
        assert_eq!(env.reeve(&["setup", "dsh", "--directory", "bundle", "--tools", tools]).code, 0);
        assert_contains(env.read("bundle/cordis.patch.yml").unwrap(), &format!("tools: {tools}\n"));
    }
    let manifest: Value = env.read("bundle/package.json").unwrap().parse().unwrap();
    assert_eq!(env.sh("bundle/bin/reeve --version"), format!("reeve {}\n", manifest["version"].as_str().unwrap()));
}
