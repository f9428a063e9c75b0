use proptest::prelude::*;
use reeve_sdk::observer::{Call, WrittenFile};
use reeve_sdk::{Action, CommandLine};
use serde_json::json;

use super::*;

fn seen(event: Value) -> Option<Activity> {
    Harness.observe(&event.to_string()).pop().map(|sighting| sighting.activity)
}

fn proposed(name: &str, arguments: Value) -> Call {
    match seen(json!({"hook": "tools/pre-execute", "data": {"name": name}, "arguments": arguments})) {
        Some(Activity::Proposed(call)) => call,
        other => panic!("{other:?}"),
    }
}

#[test]
fn tools_become_actions() {
    let command = Action::Command(CommandLine { line: "ls".into(), directory: Some("src".into()) });
    for (name, arguments, action, read_only) in [
        ("read", json!({"file_path": "a"}), Action::Read("a".into()), true),
        ("grep", json!({"pattern": "x"}), Action::Read(".".into()), true),
        ("edit", json!({"file_path": "a"}), Action::Write("a".into()), false),
        ("str_replace_editor", json!({"command": "view", "path": "a"}), Action::Read("a".into()), true),
        ("str_replace_editor", json!({"command": "insert", "path": "a"}), Action::Write("a".into()), false),
        ("bash", json!({"command": "ls", "workdir": "src"}), command, false),
    ] {
        let call = proposed(name, arguments);
        assert_eq!((call.actions, call.read_only), (vec![action], read_only), "{name}");
    }
}

#[test]
fn code_and_other_shells_stay_tools_that_could_do_anything() {
    for name in ["run_code", "workflow", "pwsh", "mcp__other__read", "write"] {
        let call = proposed(name, json!({"command": "ls"}));
        assert!(!call.read_only && matches!(call.actions.last(), Some(Action::Tool(_))), "{name}");
    }
}

#[test]
fn only_a_write_that_succeeded_names_a_file() {
    let written = |data| match seen(json!({"hook": "tools/result", "data": data, "arguments": {"file_path": "a"}})) {
        Some(Activity::Finished(end)) => end.written,
        other => panic!("{other:?}"),
    };
    let file = WrittenFile { path: "/w/a".into(), whole: true };
    assert_eq!(written(json!({"name": "write", "isError": false, "path": "/w/a"})), Some(file));
    assert_eq!(written(json!({"name": "write", "isError": true, "message": "refused"})), None);
    assert_eq!(written(json!({"name": "read", "isError": false, "path": "/w/a"})), None);
}

#[test]
fn arguments_that_cannot_be_read_propose_nothing() {
    let event = r#"{"hook":"tools/pre-execute","data":{"name":"bash"},"arguments":{"command":"git push #\ud800"}}"#;
    assert_eq!(Harness.observe(event), []);
}

proptest! {
    #[test]
    fn any_call_has_an_action_and_a_short_hint(
        name in "read|write|bash|str_replace_editor|[a-z_]{1,8}", key in "file_path|path|command", text in ".{0,200}",
    ) {
        let call = proposed(&name, json!({key: text}));
        prop_assert!(!call.actions.is_empty() && call.hint.chars().count() <= 120);
    }
}
