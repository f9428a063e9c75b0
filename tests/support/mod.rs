//! A temporary environment for the real binary: a user's home, a Reeve home, a git repository, and scripted workers.

// Each suite uses its own part of this.
#![allow(dead_code)]

pub mod editor;
pub mod mcp;
mod peer;
mod watchdog;
pub mod watching;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;

pub use peer::Peer;
pub use serde_json::{Value, json};
use watchdog::Watchdog;

pub struct TestEnvironment {
    pub root: PathBuf,
    pub project: PathBuf,
    pub watchdog: Watchdog,
    _temporary: tempfile::TempDir,
}

pub struct CommandOutput {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn get_binary_path() -> PathBuf {
    std::env::var_os("REEVE_BIN").map_or(env!("CARGO_BIN_EXE_reeve").into(), PathBuf::from)
}

/// The path of one of tests/components, built on first use unless $REEVE_TEST_COMPONENTS has them.
pub fn get_component_path(name: &str) -> String {
    static BUILT: OnceLock<bool> = OnceLock::new();
    let build = || {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args([
            "build",
            "--quiet",
            "--profile=guest",
            "--target=wasm32-wasip2",
            "-p=reeve-test-adapter",
            "-p=reeve-test-policy",
        ]);
        cargo.envs(["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"].map(|name| (name, env!("REEVE_GUESTS"))));
        cargo.env("CARGO_ENCODED_RUSTFLAGS", "").status().unwrap().success()
    };
    let directory = std::env::var("REEVE_TEST_COMPONENTS").unwrap_or_else(|_| {
        assert!(BUILT.get_or_init(build));
        format!("{}/wasm32-wasip2/guest", env!("REEVE_GUESTS"))
    });
    format!("{directory}/reeve_test_{name}.wasm")
}

/// A script that runs `steps` in every turn.
pub fn build_script(steps: Value) -> Value {
    json!({"reactions": [{"steps": steps}]})
}

/// A script that runs each turn's prompt as a shell command, if it is in `commands`, without a permission request.
pub fn build_shell_script(commands: &[&str]) -> Value {
    let reaction = |command: &&str| json!({"when": json!(command).to_string().trim_end_matches('"'), "steps": [{"shell": command}]});
    json!({"reactions": commands.iter().map(reaction).collect::<Vec<_>>()})
}

pub fn edit_file(path: &str, new: &str) -> Value {
    json!({"edit": {"path": path, "new": new}})
}

/// A step that reports a tool call without a permission request.
pub fn report_tool_call(status: &str, command: &str) -> Value {
    let call = json!({"sessionUpdate": "tool_call", "toolCallId": "t", "kind": "execute", "title": command, "status": status, "rawInput": {"command": command}});
    json!({"update": call})
}

/// A step that requests permission for `call`, with one option for each of `kinds`. An option's id is its kind.
pub fn request_permission(call: Value, kinds: &[&str]) -> Value {
    let options: Vec<_> = kinds.iter().map(|kind| json!({"optionId": kind, "name": kind, "kind": kind})).collect();
    let params = json!({"sessionId": "scripted", "toolCall": call, "options": options});
    json!({"request": {"method": "session/request_permission", "params": params}})
}

/// The first item of a list whose `key` is `value`.
#[track_caller]
pub fn find_item<'a>(list: &'a Value, key: &str, value: &str) -> &'a Value {
    let found = list.as_array().unwrap().iter().find(|item| item[key] == value);
    found.unwrap_or_else(|| panic!("no {key} is {value:?}: {list:#}"))
}

/// The `key` of each item of a list.
pub fn collect_field<'a>(list: &'a Value, key: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| item[key].as_str().unwrap()).collect()
}

#[track_caller]
pub fn assert_contains(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "{part:?} is not in:\n{}", text.as_ref());
}

#[track_caller]
pub fn assert_failed(task: &Value, code: &str, part: &str) {
    assert_eq!((task["status"].as_str(), task["error"]["code"].as_str()), (Some("failed"), Some(code)), "{task:#}");
    assert_contains(task["error"]["message"].as_str().unwrap(), part);
}

#[track_caller]
pub fn assert_completed(task: &Value) {
    assert_eq!(task["status"], "completed", "{task:#}");
}

impl TestEnvironment {
    /// Unconfined, so that it behaves identically on every machine.
    pub fn new(script: Value) -> Self {
        Self::unconfined("", script)
    }

    pub fn unconfined(settings: &str, script: Value) -> Self {
        Self::with(format!("confinement = 'off'\n{settings}").trim_end(), script)
    }

    /// The script is that of `worker`, the default agent.
    pub fn with(settings: &str, script: Value) -> Self {
        let temporary = tempfile::tempdir().unwrap();
        let root = temporary.path().canonicalize().unwrap();
        let project = root.join("home/a project");
        let mut stop_service = Command::new(get_binary_path());
        stop_service.args(["service", "stop"]).env("REEVE_HOME", root.join("reeve"));
        let env = Self { root, project, watchdog: Watchdog::start(stop_service), _temporary: temporary };
        for directory in [&env.project, &env.root.join("reeve")] {
            fs::create_dir_all(directory).unwrap();
        }
        // Compiling the components takes a debug build seconds, so all tests share one cache where they can.
        let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache");
        if fs::create_dir_all(&cache).is_ok() && tempfile::tempfile_in(&cache).is_ok() {
            fs::create_dir(env.root.join("reeve/cache")).unwrap();
            std::os::unix::fs::symlink(cache, env.root.join("reeve/cache/components")).unwrap();
        }
        env.write("home/.gitconfig", "[user]\nname = Test\nemail = test@example.org\n");
        fs::write(env.config(), format!("default_agent = 'worker'\n{settings}\n")).unwrap();
        env.add_agent("worker", script);
        env.sh("git init -q; echo one > a.txt; git add -A; git commit -qm first");
        env
    }

    pub fn config(&self) -> PathBuf {
        self.root.join("reeve/config.toml")
    }

    /// Adds tables to the configuration, or keys to its last table.
    pub fn configure(&self, toml: &str) {
        writeln!(fs::File::options().append(true).open(self.config()).unwrap(), "{toml}").unwrap();
    }

    pub fn add_agent(&self, name: &str, mut script: Value) {
        let path = self.root.join(format!("{name}.json"));
        script["log"] = json!(self.root.join(format!("{name}.log")));
        fs::write(&path, script.to_string()).unwrap();
        self.configure(&format!("[agents.{name}]\ncommand = {}", json!([get_binary_path(), "scripted-worker", path])));
    }

    /// Adds an agent whose adapter is the test component, which runs this command.
    pub fn add_command_agent(&self, name: &str, command: &[&str]) {
        self.configure(&format!(
            "[agents.{name}]\nadapter = '{}'\ncommand = {}",
            get_component_path("adapter"),
            json!(command)
        ));
    }

    /// Every message that an agent's workers have received.
    pub fn read_messages(&self, agent: &str) -> Vec<Value> {
        let log = fs::read_to_string(self.root.join(format!("{agent}.log"))).unwrap_or_default();
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn read_prompts(&self, agent: &str) -> Vec<String> {
        let prompts = self.read_messages(agent).into_iter().filter(|message| message["method"] == "session/prompt");
        prompts.map(|prompt| prompt["params"]["prompt"][0]["text"].as_str().unwrap().into()).collect()
    }

    pub fn process(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.project).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", self.root.join("home")).env("REEVE_HOME", self.root.join("reeve"));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.process(get_binary_path());
        command.args(arguments);
        command
    }

    /// Runs a shell script in the project. It must succeed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let output = CommandOutput::from(
            self.process("sh").args(["-ec", script]).env("REEVE", get_binary_path()).spawn().unwrap(),
        );
        assert_eq!(output.code, 0, "{script}\n{}", output.stderr);
        output.stdout
    }

    pub fn reeve(&self, arguments: &[&str]) -> CommandOutput {
        self.command(arguments).spawn().unwrap().into()
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        let output = self.reeve(&[&["--json"], arguments].concat());
        serde_json::from_str(&output.stdout)
            .unwrap_or_else(|error| panic!("{error}: {}{}", output.stdout, output.stderr))
    }

    /// The command must exit with code 2, and its stderr must contain `part`.
    #[track_caller]
    pub fn assert_usage_error(&self, arguments: &[&str], part: &str) {
        let output = self.reeve(arguments);
        assert_eq!(output.code, 2, "{arguments:?}: {}", output.stderr);
        assert_contains(output.stderr, part);
    }

    /// Runs the task `t` in the foreground, where requests cannot be answered.
    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Value {
        self.json(&[&["run", "--id=t"], arguments].concat())
    }

    /// Starts a task, and returns it when it has ended or has a request.
    #[track_caller]
    pub fn start(&self, id: &str, arguments: &[&str]) -> Value {
        self.submit(id, arguments);
        self.json(&["wait", id])
    }

    #[track_caller]
    pub fn submit(&self, id: &str, arguments: &[&str]) {
        let output = self.reeve(&[&["run", "--detach", "--id", id], arguments].concat());
        assert_eq!((output.code, output.stdout.trim()), (0, id), "{}", output.stderr);
    }

    /// Answers a task's first pending request, and waits again.
    #[track_caller]
    pub fn answer(&self, task: &Value, answer: &[&str]) -> Value {
        let id = task["id"].as_str().unwrap();
        let request = task["pending"][0]["id"].as_str().unwrap_or_else(|| panic!("nothing is pending: {task:#}"));
        let output = self.reeve(&[&["reply", id, request], answer].concat());
        assert_eq!(output.code, 0, "{}", output.stderr);
        self.json(&["wait", id])
    }

    /// Waits for an event of the task's current attempt whose JSON contains `text`.
    #[track_caller]
    pub fn await_event(&self, id: &str, text: &str) {
        let mut watch = self.command(&["watch", id, "--json"]).spawn().unwrap();
        let seen = BufReader::new(watch.stdout.take().unwrap()).lines().any(|line| line.unwrap().contains(text));
        let _ = (watch.kill(), watch.wait());
        assert!(seen, "no event contains {text:?}: {:#}", self.json(&["show", id]));
    }

    pub fn lines(&self, arguments: &[&str]) -> Vec<Value> {
        self.reeve(&[&["--json"], arguments].concat())
            .stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// A file of the project.
    pub fn read(&self, path: &str) -> Option<String> {
        fs::read_to_string(self.project.join(path)).ok()
    }

    /// Writes a file under the root, and makes its directory.
    pub fn write(&self, path: &str, content: impl ToString) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content.to_string()).unwrap();
    }

    #[track_caller]
    pub fn service_pid(&self) -> u64 {
        self.json(&["service", "status"])["pid"].as_u64().expect("the service is running")
    }

    pub fn kill_service(&self) {
        self.sh(&format!("kill -9 {}", self.service_pid()));
    }
}

impl Drop for TestEnvironment {
    fn drop(&mut self) {
        let _ = self.command(&["service", "stop"]).current_dir(&self.root).output();
    }
}

impl From<Child> for CommandOutput {
    fn from(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

/// Processes that survive SIGTERM. Each holds a file lock until it exits, which is visible from any PID namespace.
pub struct OrphanProcesses(PathBuf);

impl OrphanProcesses {
    /// Starts a child that ignores SIGTERM, and one that also leaves its process group and its parent. Perl comes
    /// with git, and can do both on every Unix.
    pub const START: &str = r#"perl -MPOSIX -e '
        $SIG{TERM} = "IGNORE"; open(LOCK, ">>", ".git/orphans") or die; flock(LOCK, 1) or die;
        fork and exit; fork or setsid; sleep 600'"#;

    pub fn of(env: &TestEnvironment) -> Self {
        Self(env.project.join(".git/orphans"))
    }

    pub fn are_alive(&self) -> bool {
        fs::File::open(&self.0).expect("the processes created their lock file").try_lock().is_err()
    }

    pub fn await_end(&self) {
        fs::File::open(&self.0).expect("the processes created their lock file").lock().unwrap();
    }
}
