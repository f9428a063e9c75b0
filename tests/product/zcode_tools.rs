//! The tools of dsh-zcode-bridge, with the scripted worker standing in for the agent `zcode`.

mod desktop;
mod events;
mod lifecycle;
mod reports;
mod settings;

use crate::support::mcp::Mcp;
use crate::support::*;

const SETTINGS: &str = "home/.dsh/zcode-bridge/runtime-config.json";

/// A client of the tools. Calls are about the task `t` unless they name another.
struct Bridge<'a> {
    env: &'a TestEnvironment,
    mcp: Mcp,
}

fn create_environment(script: Value) -> TestEnvironment {
    let env = TestEnvironment::new(json!({}));
    env.add_agent("zcode", script);
    env.configure("like = 'demo'\nadapter = 'acp'");
    env
}

fn over(mut base: Value, fields: Value) -> Value {
    base.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    base
}

fn claims(fields: Value) -> Value {
    over(
        json!({"summary": "Done.", "files_changed": [], "tests": [], "issues": [], "needs_master_decision": false}),
        fields,
    )
}

/// The step in which the worker gives a valid report.
fn done() -> Value {
    json!({"say": claims(json!({})).to_string()})
}

/// A step that is asked about under `auto`, and so holds the task until it is answered.
fn asks() -> Value {
    json!({"run": "touch asked"})
}

#[track_caller]
fn assert_fields(found: &Value, wanted: Value) {
    assert_eq!(*found, over(found.clone(), wanted));
}

impl<'a> Bridge<'a> {
    fn new(env: &'a TestEnvironment) -> Self {
        Self::with(env, &[])
    }

    fn with(env: &'a TestEnvironment, variables: &[(&str, &str)]) -> Self {
        Self { env, mcp: Mcp::start(env.command(&["mcp", "--tools", "zcode"]).envs(variables.iter().copied())) }
    }

    fn arguments(&self, tool: &str, fields: Value) -> Value {
        let usual = match tool {
            "task" => json!({
                "task_id": "t", "workspace": self.env.project, "objective": "Do the work.", "requirements": [],
                "allowed_paths": [], "forbidden_paths": [], "acceptance_criteria": [], "test_commands": [],
            }),
            "model_catalog" => json!({"workspace": self.env.project}),
            _ if tool == "doctor" || tool.ends_with("default_model") => json!({}),
            _ => json!({"task_id": "t"}),
        };
        over(usual, fields)
    }

    #[track_caller]
    fn call(&mut self, tool: &str, fields: Value) -> Value {
        let (structure, text) = self.mcp.call(&format!("zcode_{tool}"), self.arguments(tool, fields));
        assert_eq!(text, format!("{structure:#}"));
        structure
    }

    /// The message of a call that must fail with this code.
    #[track_caller]
    fn call_expecting_error(&mut self, code: &str, tool: &str, fields: Value) -> String {
        let text = self.mcp.call_expecting_error(&format!("zcode_{tool}"), self.arguments(tool, fields));
        text.strip_prefix(&format!("{code}: ")).unwrap_or_else(|| panic!("not {code}: {text}")).into()
    }

    /// The first page of events, once the task has ended or asks.
    #[track_caller]
    fn attention(&mut self, id: &str) -> Value {
        let query = json!({"task_id": id, "wait_for": "attention", "wait_ms": 25_000});
        (0..8).map(|_| self.call("events", query.clone())).find(|page| page["attention"].is_object()).unwrap()
    }

    #[track_caller]
    fn request(&mut self, id: &str) -> Value {
        let attention = self.attention(id)["attention"].take();
        assert_eq!(attention["status"], "running", "{:#}", self.call("status", json!({"task_id": id})));
        attention["pending_requests"][0].clone()
    }

    #[track_caller]
    fn allow(&mut self, id: &str) {
        let request = self.request(id)["request_id"].take();
        self.call("interaction_reply", json!({"task_id": id, "request_id": request, "decision": "allow"}));
    }

    #[track_caller]
    fn result(&mut self, id: &str) -> Value {
        self.attention(id);
        self.call("result", json!({"task_id": id}))
    }

    #[track_caller]
    fn run(&mut self, fields: Value) -> Value {
        let receipt = self.call("task", fields);
        self.result(receipt["task_id"].as_str().unwrap())
    }
}

#[test]
fn the_twelve_tools_are_listed_flat_without_the_service() {
    let env = create_environment(json!({}));
    let tools = Bridge::new(&env).mcp.request("tools/list", json!({}))["tools"].take();
    assert_eq!(tools.as_array().unwrap().len(), 12);
    assert!(!["$ref", "$defs", "oneOf", "anyOf", "allOf"].iter().any(|word| tools.to_string().contains(word)));
    assert!(!env.root.join("reeve/service.lock").exists());
}

#[test]
fn input_beyond_the_limits_is_refused_by_name() {
    let env = create_environment(json!({}));
    let mut bridge = Bridge::new(&env);
    for (tool, fields, part) in [
        ("task", json!({"task_id": "x".repeat(65)}), "/task_id"),
        ("task", json!({"task_id": "a.b"}), "/task_id"),
        ("task", json!({"objective": " \n"}), "/objective"),
        ("task", json!({"requirements": null}), "\"requirements\" is a required"),
        ("task", json!({"mode": "yolo"}), "'mode' was unexpected"),
        ("task", json!({"timeout_ms": 59_999}), "/timeout_ms"),
        ("task", json!({"timeout_ms": 14_400_001}), "/timeout_ms"),
        ("task", json!({"model": {"provider_id": "p", "model_id": " "}}), "/model/model_id"),
        ("task", json!({"workspace": "."}), "not the absolute path"),
        ("task", json!({"worktree_path": env.project.join("a.txt")}), "existing directory"),
        ("task", json!({"workspace": env.root.join("home")}), "holds your home"),
        ("task", json!({"context": "😀".repeat(30_000)}), "over the limit of 60000"),
        ("events", json!({"limit": 0}), "/limit"),
        ("events", json!({"limit": 201}), "/limit"),
        ("events", json!({"wait_ms": 25_001}), "/wait_ms"),
        ("events", json!({"after_seq": -1}), "/after_seq"),
        ("events", json!({"view": "all"}), "/view"),
        ("continue", json!({"feedback": ""}), "/feedback"),
        ("continue", json!({"feedback": "f", "operation_id": "o".repeat(129)}), "/operation_id"),
        ("interaction_reply", json!({"request_id": "r", "decision": "deny", "reason": "r".repeat(2001)}), "/reason"),
        ("doctor", json!({"verbose": true}), "'verbose' was unexpected"),
    ] {
        assert_contains(bridge.call_expecting_error("TASK_INVALID", tool, fields), part);
    }
    assert_eq!(env.json(&["list"]), json!([]));
}
