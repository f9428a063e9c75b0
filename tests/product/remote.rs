//! Profiles of remote agents: what is refused before anything connects. tests/agents/remote.test.js has the links.

use crate::support::*;

const URL: &str = "url = 'ws://127.0.0.1:1'\ncwd = '/srv/project'";
const SECRET: &str = "very/secret=";

/// `far` is the default agent, and has these keys.
fn create_environment(settings: &str, profile: &str) -> TestEnvironment {
    let env = TestEnvironment::new(build_script(json!([{"say": "Local."}])));
    let config = std::fs::read_to_string(env.config()).unwrap().replacen("'worker'", "'far'", 1);
    let config = config.replace("confinement = 'off'", settings);
    std::fs::write(env.config(), format!("{config}[agents.far]\n{profile}\n")).unwrap();
    env
}

fn reeve(env: &TestEnvironment, arguments: &[&str]) -> CommandOutput {
    let variables = [("SECRET", SECRET), ("RELATIVE", "project"), ("BROKEN", "a\nb"), ("EMPTY", "")];
    env.command(arguments).envs(variables).spawn().unwrap().into()
}

/// `reeve agents` makes the same checks as a task does, and never connects.
#[test]
fn an_unsafe_or_senseless_profile_is_refused_by_name() {
    let env = TestEnvironment::new(json!({}));
    let bearer = "headers.Authorization = 'Bearer ${SECRET}'";
    for (profile, expected) in [
        (format!("{URL}\ncommand = ['x']"), "cannot have `command`"),
        (format!("{URL}\nargs = ['x']"), "cannot have `args`"),
        (format!("{URL}\npass_env = ['X']"), "cannot have `pass_env`"),
        (format!("command = ['x']\n{bearer}"), "cannot have `headers`"),
        ("url = 'ws://127.0.0.1:1'".into(), "needs a `cwd`"),
        ("url = 'ws://127.0.0.1:1'\ncwd = '${RELATIVE}'".into(), "`cwd` must be an absolute path"),
        ("url = 'ws://${UNSET}'\ncwd = '/'".into(), "`url` needs the variable UNSET"),
        ("url = 'ws://${'\ncwd = '/'".into(), "does not begin a `${NAME}`"),
        ("url = '${SECRET}'\ncwd = '/'".into(), "`url` is not valid"),
        ("url = 'ftp://127.0.0.1'\ncwd = '/'".into(), "must begin with ws://"),
        ("url = 'wss://me:pw@127.0.0.1'\ncwd = '/'".into(), "holds a login"),
        (format!("url = 'ws://example.invalid'\ncwd = '/'\n{bearer}"), "in clear text"),
        (format!("url = 'http://127.0.0.1.example.invalid'\ncwd = '/'\n{bearer}"), "in clear text"),
        (format!("{URL}\nheaders.X-Key = '${{EMPTY}}'"), "`headers` needs the variable EMPTY"),
        (format!("{URL}\nheaders.X-Key = '${{BROKEN}}'"), "`X-Key` holds a line break"),
        (format!("{URL}\nheaders.Acp-Session-Id = 'x'"), "one that the transport sets"),
        (format!("{URL}\nbearer_subprotocol = true"), "needs the header `Authorization"),
        (format!("{URL}\nbearer_subprotocol = true\n{bearer}"), "not a valid HTTP token"),
        ("url = 'http://127.0.0.1:1'\ncwd = '/'\nbearer_subprotocol = true".into(), "needs a ws:// or wss://"),
        (format!("{URL}\nca_file = 'config.toml'"), "needs a wss:// or https://"),
        ("url = 'wss://127.0.0.1:1'\ncwd = '/'\nca_file = 'none.pem'".into(), "`ca_file` cannot be read"),
        ("url = 'wss://127.0.0.1:1'\ncwd = '/'\nca_file = 'config.toml'".into(), "holds no certificate"),
    ] {
        std::fs::write(env.config(), format!("default_agent = 'far'\n[agents.far]\n{profile}")).unwrap();
        let output = reeve(&env, &["agents"]);
        let said = output.stdout + &output.stderr;
        assert_contains(&said, expected);
        assert!(!said.contains(SECRET), "{said}");
    }
}

#[test]
fn agents_shows_the_server_as_the_profile_writes_it() {
    let profile = "like = 'codex'\nurl = 'ws://${RELATIVE}.invalid/acp?key=1'\ncwd = 'C:\\work'\nheaders.X-Key = 'k'";
    let env = create_environment("", &format!("{profile}\nclear_text_headers = true"));

    let agents: Value = serde_json::from_str(&reeve(&env, &["agents", "--json"]).stdout).unwrap();

    let far = find_item(&agents, "name", "far");
    assert_eq!((&far["problem"], &far["program"]), (&Value::Null, &Value::Null));
    assert_eq!(far["remote"], json!({"server": "ws://${RELATIVE}.invalid", "cwd": "C:\\work"}));
    assert_contains(reeve(&env, &["agents"]).stdout, "C:\\work on ws://${RELATIVE}.invalid");
}

#[test]
fn what_cannot_be_done_on_another_machine_is_refused_before_a_task_exists() {
    let env = create_environment("confinement = 'off'", URL);
    for (options, expected) in [
        (&["--check=true"][..], "cannot run checks"),
        (&["--worktree"], "cannot be given a worktree"),
        (&["--env=SECRET"], "cannot be given variables"),
        (&["--arg=x"], "cannot be given arguments"),
        (&["--agent=worker", "--fallback=far", "--check=true"], "cannot run checks"),
    ] {
        let output = reeve(&env, &[&["run", "go"], options].concat());
        assert_eq!(output.code, 2, "{}", output.stderr);
        assert_contains(output.stderr, expected);
    }
    assert_eq!(env.json(&["list"]), json!([]));

    let required = create_environment("confinement = 'required'", URL);
    assert_contains(
        required.reeve(&["run", "go"]).stderr,
        "confinement is required, but `far` runs on another machine",
    );
}

#[test]
fn a_server_that_hangs_up_gives_way_to_a_local_fallback() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let env =
        create_environment("confinement = 'off'", &format!("url = 'ws://{}'\ncwd = '/'", server.local_addr().unwrap()));
    std::thread::spawn(move || drop(server.accept()));

    let task = env.run(&["--fallback=worker", "go"]);

    assert_completed(&task);
    assert_eq!((&task["reply"], &task["remote"]), (&json!("Local."), &Value::Null));
    assert_failed(&env.json(&["show", "t", "--attempt=1"]), "connection_failed", "cannot be reached");
}

#[test]
fn only_a_task_that_cannot_run_here_may_start_from_the_home_directory() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let env =
        create_environment("confinement = 'off'", &format!("url = 'ws://{}'\ncwd = '/'", server.local_addr().unwrap()));
    let home = format!("--dir={}", env.root.join("home").display());

    env.submit("t", &[&home, "go"]);

    server.accept().unwrap();
    for local in ["--agent=worker", "--fallback=worker"] {
        assert_contains(env.reeve(&["run", &home, local, "go"]).stderr, "holds your home directory");
    }
}

#[test]
fn rules_see_the_other_machines_paths() {
    let env = create_environment("", &format!("{URL}\n[[rules]]\ndecision = 'deny'\nread = ['.env', '~/notes']"));
    let here = env.project.join("a.txt");
    for (action, expected) in [
        (["--write", "/srv/project/src/a.rs"], "allow"),
        (["--write", here.to_str().unwrap()], "ask|deny"),
        (["--read", "/srv/project/api/.env"], "deny"),
        (["--read", "~/.ssh/id_ed25519"], "deny"),
        (["--", "cat ~/notes/today"], "deny"),
        (["--", "cat .e*"], "ask"),
    ] {
        let ruling = env.json(&[&["policy", "check"], &action[..]].concat());
        assert!(expected.contains(ruling["decision"].as_str().unwrap()), "{action:?}: {ruling:#}");
    }
}
