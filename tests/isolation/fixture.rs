//! A project as users have them, and a confined worker that runs a test's shell script.

use std::fs;
use std::ops::Deref;

use crate::support::*;

/// More files than a workspace copies of an ignored directory, so that it shows through an overlay.
pub const CREATE_DEPENDENCIES: &str =
    "mkdir -p node_modules/dep; (cd node_modules/dep; seq 300 | xargs touch; echo real > index.js)";

pub struct Project(TestEnvironment);

impl Deref for Project {
    type Target = TestEnvironment;

    fn deref(&self) -> &TestEnvironment {
        &self.0
    }
}

impl Project {
    /// With one commit, of `a.txt`.
    pub fn with_settings(settings: &str) -> Self {
        let env = TestEnvironment::with(settings, json!({}));
        let run_script = |name: &str| {
            let root = env.root.display();
            json!({"shell": format!("sh -e {root}/{name}.sh >> {root}/output 2>&1 || echo \"{name}.sh exited with $?\" >> {root}/failures")})
        };
        let reactions = json!([
            {"when": "Fix the cause", "steps": [run_script("second")]},
            {"when": "pause", "steps": [run_script("first"), {"run": "git push"}, run_script("second")]},
            {"when": "crash", "steps": [run_script("first"), {"exit": 1}]},
            {"steps": [run_script("first")]},
        ]);
        let results =
            json!({"initialize": {"protocolVersion": 1, "agentCapabilities": {"sessionCapabilities": {"resume": {}}}}});
        env.write(
            "worker.json",
            json!({"reactions": reactions, "results": results, "log": env.root.join("worker.log")}),
        );
        env.sh("git branch -M main");
        Self(env)
    }

    pub fn new() -> Self {
        Self::with_settings("")
    }

    /// With ignored dependencies, secrets and data.
    pub fn with_ignored_files() -> Self {
        let project = Self::new();
        project.add_ignored_files();
        project
    }

    pub fn add_ignored_files(&self) {
        self.sh(&format!(
            "printf '%s\\n' node_modules/ .env '*.db' build/ notes/ > .gitignore; git add -A; git commit -qm ignore
             {CREATE_DEPENDENCIES}; echo KEY=1 > .env; echo rows > app.db"
        ));
    }

    /// `first` runs in each turn, and `second` after a pause or a failed check.
    pub fn set_scripts(&self, first: &str, second: &str) {
        self.write("first.sh", first);
        self.write("second.sh", second);
        for name in ["output", "failures"] {
            self.write(name, "");
        }
    }

    /// What the scripts have printed. Each must have succeeded.
    #[track_caller]
    pub fn read_output(&self) -> String {
        let [output, failures] = ["output", "failures"].map(|name| fs::read_to_string(self.root.join(name)).unwrap());
        assert_eq!(failures, "", "{output}");
        output
    }

    /// Runs the task `id`, whose worker runs `script`.
    #[track_caller]
    pub fn run_script(&self, id: &str, options: &[&str], script: &str) -> Value {
        self.set_scripts(script, "");
        let task = self.json(&[&["run", "--id", id], options, &["go"]].concat());
        self.read_output();
        task
    }

    #[track_caller]
    pub fn continue_with(&self, id: &str, script: &str) -> Value {
        self.set_scripts(script, "");
        let task = self.json(&["continue", id, "more"]);
        self.read_output();
        task
    }

    /// Runs the task `t`. The user runs a script between the worker's two.
    #[track_caller]
    pub fn run_interleaved(&self, options: &[&str], [first, user, second]: [&str; 3]) -> Value {
        self.set_scripts(first, second);
        let paused = self.start("t", &[options, &["pause"]].concat());
        self.sh(user);
        let task = self.answer(&paused, &["deny"]);
        self.read_output();
        task
    }

    /// Every file's and directory's name, mode and content, the refs, and the index.
    pub fn describe_state(&self) -> String {
        self.sh("find . -name .git -prune -o -printf '%p %y %m %l\\n' -type f -exec cksum {} + | LC_ALL=C sort
                 git for-each-ref; cat .git/HEAD; git ls-files --stage")
    }
}

#[track_caller]
pub fn assert_changes(task: &Value, expected: &[&str]) {
    assert_eq!(collect_field(&task["changes"], "path"), expected, "{task:#}");
}

#[track_caller]
pub fn assert_state(task: &Value, status: &str, workspace_state: &str) {
    assert_eq!((&task["status"], &task["workspace_state"]), (&json!(status), &json!(workspace_state)), "{task:#}");
}

#[track_caller]
pub fn assert_note(task: &Value, part: &str) {
    assert_contains(task["notes"].to_string(), part);
}

/// Each as `KIND PATH COUNT`.
pub fn list_ignored_changes(task: &Value) -> Vec<String> {
    let describe =
        |change: &Value| format!("{} {} {}", change["kind"], change["path"], change["file_count"]).replace('"', "");
    task["ignored_changes"].as_array().unwrap().iter().map(describe).collect()
}
