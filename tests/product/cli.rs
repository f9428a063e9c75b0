//! What a user types, and what comes back.

use std::io::Write;
use std::process::Stdio;

use crate::support::*;

#[test]
fn the_demo_fixes_the_bug_and_is_refused_the_test() {
    let env = TestEnvironment::new(json!({}));
    let task = env.json(&["demo"]);
    assert_completed(&task);
    assert_eq!(
        (collect_field(&task["changes"], "path"), collect_field(&task["denied"], "action")),
        (vec!["stats.py"], vec!["write tests/test_stats.py"])
    );
    std::fs::remove_dir_all(task["directory"].as_str().unwrap()).unwrap();
}

#[test]
fn run_prints_the_workers_text_on_stdout_and_the_rest_on_stderr() {
    let mut script =
        build_script(json!([{"say": "Looking."}, edit_file("a.txt", "two\n"), {"say": "Do"}, {"say": "ne."}]));
    let option = |category, value| json!({"id": category, "category": category, "currentValue": value});
    let options = [option("mode", "careful"), option("model", "m1"), option("thought_level", "high")];
    script["results"] = json!({"session/new": {"sessionId": "scripted", "configOptions": options}});
    let env = TestEnvironment::new(script);
    let output = env.reeve(&["run", "--id=t", "go"]);
    assert_eq!((output.code, output.stdout.as_str()), (0, "Looking.\nDone.\n"));
    let project = env.project.display();
    assert_contains(
        &output.stderr,
        &format!("project {project}\ndirectory {project}\nsession scripted, mode careful, model m1, reasoning high\n"),
    );
    assert_contains(&output.stderr, " M a.txt  | 2  +-\n 1 file changed, +1 -1\nt completed");

    let task = env.json(&["show", "t"]);
    assert_eq!((&task["reply"], &task["usage"]), (&json!("Done."), &Value::Null));
    assert_eq!(task["changes"], json!([{"path": "a.txt", "kind": "modified", "added": 1, "removed": 1}]));
    assert_eq!(collect_field(&env.json(&["list"]), "status"), ["completed"]);
}

#[test]
fn a_prompt_reaches_the_worker_byte_for_byte() {
    let env = TestEnvironment::new(build_script(json!([])));
    let prompt = "-m pytest \"$(x)\" {{prompt}} 中\r\n  ";
    env.reeve(&["run", "--", prompt]);
    for arguments in [&["run"][..], &["run", "--stdin", "first"]] {
        let mut child = env.command(arguments).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(prompt.as_bytes()).unwrap();
        assert_eq!(CommandOutput::from(child).code, 0);
    }
    env.reeve(&["run", "--allow=src", "--forbid=*.lock", "go"]);
    let limits = "go\n\nChange only files that match: src\n\nDo not change files that match: *.lock";
    assert_eq!(env.read_prompts("worker"), [prompt, prompt, &format!("first\n\n{prompt}"), limits]);
}

#[test]
fn bad_input_is_one_clear_error_and_starts_nothing() {
    let env = TestEnvironment::new(build_script(json!([])));
    env.configure("[agents.gone]\ncommand = ['no-such-program']");
    let (home, above) = (env.root.join("home"), env.root.clone());
    for (arguments, part) in [
        (&["run", "--dir=missing", "go"][..], "missing cannot be a workspace: No such file"),
        (&["run", "--dir=a.txt", "go"], "it is not a directory"),
        (&["run", "--dir=/", "go"], "it is a root"),
        (&["run", "--dir", home.to_str().unwrap(), "go"], "your home directory"),
        (&["run", "--dir", above.to_str().unwrap(), "go"], "your home directory"),
        (&["run", "--agent=nobody", "go"], "there is no agent `nobody`"),
        (&["run", "--fallback=nobody", "go"], "there is no agent `nobody`"),
        (&["run", "--agent=gone", "go"], "no program `no-such-program` was found on PATH"),
        (&["run", "--approval=yolo", "go"], "expected one of `deny`, `read-only`"),
        (&["run", "--timeout=soon", "go"], "--timeout"),
        (&["run", "--forbid={a", "go"], "bad path pattern `{a`"),
        (&["run", "--env=UNSET", "go"], "UNSET is not"),
        (&["run", "--output-schema=a.txt", "go"], "the output schema a.txt cannot be read"),
        (&["run", "--id=../x", "go"], "an id has"),
        (&["run", " "], "the prompt is empty"),
        (&["show", "nope"], "there is no task \"nope\""),
        (&["wait", "nope"], "there is no task \"nope\""),
    ] {
        let output = env.reeve(arguments);
        assert_eq!(
            (output.code, output.stdout.as_str(), output.stderr.matches("error:").count()),
            (2, "", 1),
            "{arguments:?}: {}",
            output.stderr
        );
        assert_contains(output.stderr, part);
    }
    assert_eq!(env.json(&["list"]), json!([]));
}

#[test]
fn a_mistake_in_the_configuration_names_the_file_the_line_and_the_nearest_key() {
    let env = TestEnvironment::new(json!({}));
    for (text, expected) in [
        ("\nmax_paralel = 2", "config.toml:2: unknown key `max_paralel`; the nearest valid key is `max_parallel`"),
        ("[agents.x]\n\ncomand = []", "config.toml:3: unknown key `comand`; the nearest valid key is `command`"),
        ("[agents.x]", "config.toml:1: the agent `x` needs a `command`"),
        ("max_parallel = 0", "config.toml:1: invalid value"),
        ("\n[[rules]]\ndecision = 'deny'", "config.toml:2: this rule needs one of"),
        ("[[rules]]\ndecision = 'allow'\nagent = 'demo'\ncommand = []", "config.toml:4: the list is empty"),
        ("approval = ", "config.toml:1: "),
    ] {
        std::fs::write(env.config(), text).unwrap();
        for command in [&["run", "go"][..], &["doctor"]] {
            let output = env.reeve(command);
            assert_ne!(output.code, 0);
            assert_contains(output.stderr + &output.stdout, expected);
        }
    }
    std::fs::write(env.config(), "\u{feff}default_agent = 'demo'\r\n").unwrap();
    assert_completed(&env.run(&["go"]));
}

#[test]
fn the_same_id_starts_no_second_task() {
    let env = TestEnvironment::new(build_script(json!([{"say": "once"}])));
    let racing: Vec<_> = (0..4).map(|_| env.command(&["run", "--id=t", "go"]).spawn().unwrap()).collect();
    for output in racing.into_iter().map(CommandOutput::from) {
        assert_eq!((output.code, output.stdout.as_str()), (0, "once\n"), "{}", output.stderr);
    }
    assert_eq!(env.run(&["something else"])["error"]["code"], "conflict");
    assert_eq!(env.read_prompts("worker"), ["go"]);
}

#[test]
fn a_workers_text_cannot_drive_the_terminal() {
    let command = "ls\r\u{1b}[2Kharmless\u{9b}\u{202e}";
    let env = TestEnvironment::new(build_script(
        json!([{"say": command}, {"shell": "touch \"$(printf 'x\\033[1m')\""}, {"run": command}]),
    ));
    let task = env.start("t", &["go"]);
    let pending = env.reeve(&["show", "t"]).stdout;
    env.answer(&task, &["deny"]);
    let outputs = [
        &["watch", "t"][..],
        &["show", "t"],
        &["show", "t", "--log"],
        &["show", "t", "--decisions"],
        &["show", "t", "--json"],
    ];
    for output in outputs
        .map(|arguments| env.reeve(arguments))
        .map(|output| output.stdout + &output.stderr)
        .iter()
        .chain([&pending])
    {
        assert_contains(output, "harmless");
        assert!(!output.contains(['\r', '\u{1b}', '\u{9b}', '\u{202e}']), "{output:?}");
    }
}

#[test]
fn models_are_listed_once_and_can_be_chosen() {
    let options = |model| {
        let values = |names: [&str; 2]| names.map(|name| json!({"value": name, "name": name}));
        json!({"sessionId": "scripted", "configOptions": [
            {"id": "m", "category": "model", "currentValue": model, "options": values(["small", "large"])},
            {"id": "r", "category": "thought_level", "currentValue": "low", "options": values(["low", "high"])},
        ]})
    };
    let env = TestEnvironment::new(
        json!({"results": {"session/new": options("small"), "session/set_config_option": options("large")}}),
    );
    let models = env.json(&["models"]);
    assert_eq!(
        models[0],
        json!({"id": "small", "name": "small", "reasoning_levels": ["low", "high"], "default": true})
    );
    assert_eq!((env.json(&["models"]), env.read_messages("worker").len()), (models, 2));

    assert_failed(&env.run(&["--model=huge", "go"]), "bad_option", "it offers small, large");
    env.configure("model = 'large'");
    assert_eq!(env.json(&["run", "go"])["session"]["model"], "large");
}

#[test]
fn setup_prints_each_clients_configuration() {
    let env = TestEnvironment::new(json!({}));
    let printed = |client| env.reeve(&["setup", client]).stdout;
    let codex: Value = toml::from_str(&printed("codex")).unwrap();
    let [claude, cursor, vscode] =
        ["claude", "cursor", "vscode"].map(|client| printed(client).parse::<Value>().unwrap());
    let servers = [&codex["mcp_servers"], &claude["mcpServers"], &cursor["mcpServers"], &vscode["servers"]]
        .map(|all| &all["reeve"]);
    for server in servers {
        assert_eq!((&server["command"], &server["args"]), (&json!(get_binary_path()), &json!(["mcp"])));
    }
    assert_eq!((&servers[0]["tool_timeout_sec"], &servers[1]["timeout"]), (&json!(3660), &json!(3_660_000)));
}
