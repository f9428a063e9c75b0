//! `runtime-config.json`, its variables, and the tools about models and the set-up.

use super::*;

const MODE: &str = "ZCODE_BRIDGE_MODE";

fn check(bridge: &mut Bridge, name: &str) -> Value {
    find_item(&bridge.call("doctor", json!({}))["checks"], "name", name).clone()
}

/// A worker with two models, which stays with `p/large` and `high` once it is given any choice.
fn with_models() -> TestEnvironment {
    let values = |names: [&str; 2]| names.map(|name| json!({"value": name, "name": name}));
    let options = |model, level| {
        json!({"sessionId": "scripted", "configOptions": [
            {"id": "m", "category": "model", "currentValue": model, "options": values(["p/a/small", "p/large"])},
            {"id": "r", "category": "thought_level", "currentValue": level, "options": values(["low", "high"])},
        ]})
    };
    let usual = options("p/a/small", "low");
    let results =
        json!({"session/new": usual, "session/resume": usual, "session/set_config_option": options("p/large", "high")});
    create_environment(over(build_script(json!([done()])), json!({"results": results})))
}

#[test]
fn each_mode_is_an_approval_mode_read_anew_for_each_task() {
    let env = create_environment(build_script(json!([edit_file("b", "b"), asks(), done()])));
    // The file's null hides this.
    let mut bridge = Bridge::with(&env, &[(MODE, "yolo")]);
    for (id, mode, asked, changed) in [
        ("unset", Value::Null, &["Bash"][..], 2),
        ("plan", json!("plan"), &[], 0),
        ("build", json!("build"), &["Edit", "Bash"], 2),
        ("edit", json!("edit"), &["Bash"], 2),
        ("yolo", json!("yolo"), &[], 2),
    ] {
        env.sh("rm -f b asked");
        env.write(SETTINGS, json!({MODE: mode}));
        bridge.call("task", json!({"task_id": id}));
        for tool in asked {
            assert_eq!(bridge.request(id)["toolName"], *tool, "{id}");
            bridge.allow(id);
        }
        assert_eq!(collect_field(&bridge.result(id)["changes"], "path").len(), changed, "{id}");
    }
    assert_eq!(check(&mut bridge, "execution_mode")["status"], "warning");

    env.write(SETTINGS, json!({MODE: "build"}));
    bridge.call("continue", json!({"task_id": "yolo", "feedback": "Again."}));
    assert_eq!(bridge.request("yolo")["toolName"], "Edit");
}

#[test]
fn the_project_still_limits_yolo() {
    let env = create_environment(build_script(json!([edit_file("b", "b")])));
    env.write("home/a project/.reeve.toml", "approval = 'ask-before-edits'");
    let mut bridge = Bridge::with(&env, &[(MODE, "yolo")]);
    bridge.call("task", json!({}));
    assert_eq!(bridge.request("t")["toolName"], "Edit");
}

#[test]
fn the_worker_limit_holds_and_may_be_a_number() {
    let env = create_environment(build_script(json!([asks(), done()])));
    env.write(SETTINGS, json!({"ZCODE_BRIDGE_MAX_CONCURRENT_WORKERS": 2, "ZCODE_BRIDGE_TIMEOUT_MS": 120_000}));
    let mut bridge = Bridge::new(&env);
    for id in ["a", "b", "c"] {
        env.write(&format!("home/{id}/file"), "");
        bridge.call("task", json!({"task_id": id, "workspace": env.root.join("home").join(id)}));
    }
    bridge.request("b");
    assert_eq!(bridge.call("status", json!({"task_id": "c"}))["status"], "queued");
    bridge.allow("a");
    bridge.request("c");
}

#[test]
fn the_worker_gets_proxy_and_toolchain_variables() {
    let env = create_environment(build_script(json!([{"shell": "echo $NO_PROXY $CARGO_HOME $OTHER > seen"}, done()])));
    Bridge::with(&env, &[("NO_PROXY", "here"), ("CARGO_HOME", "/cargo"), ("OTHER", "no")]).run(json!({}));
    assert_eq!(env.read("seen").unwrap(), "here /cargo\n");
}

#[test]
fn bad_settings_start_no_task_and_the_doctor_names_them() {
    let env = create_environment(json!({}));
    let mut bridge = Bridge::new(&env);
    for (content, name, part) in [
        ("{".to_owned(), "runtime_settings", "runtime-config.json"),
        (json!({"pad": "x".repeat(70_000)}).to_string(), "runtime_settings", "64 KiB"),
        (json!({MODE: "wild"}).to_string(), "execution_mode", "\"wild\""),
        (json!({"ZCODE_BRIDGE_DEFAULT_MODEL_ID": "m"}).to_string(), "execution_mode", "or neither"),
        (json!({"ZCODE_BRIDGE_DEFAULT_REASONING_LEVEL": "low"}).to_string(), "execution_mode", "needs a model"),
    ] {
        env.write(SETTINGS, content);
        let message = bridge.call_expecting_error("PROVIDER_CONFIG_INVALID", "task", json!({}));
        assert_contains(&message, part);
        assert_fields(&check(&mut bridge, name), json!({"status": "error", "summary": message}));
    }
    bridge.call_expecting_error("TASK_NOT_FOUND", "status", json!({}));
}

#[test]
fn the_codex_bridges_settings_and_the_old_history_are_left_alone() {
    let env = create_environment(build_script(json!([asks()])));
    env.write("home/.codex/codex-zcode-bridge/runtime-config.json", json!({MODE: "yolo"}));
    env.write("home/.dsh/zcode-bridge/.tasks/t/status.json", json!({"status": "completed"}));
    let mut bridge = Bridge::new(&env);
    bridge.call_expecting_error("TASK_NOT_FOUND", "status", json!({}));
    bridge.call("task", json!({}));
    bridge.request("t");
    assert_contains(
        check(&mut bridge, "execution_mode")["summary"].as_str().unwrap(),
        "runtime-config.json is ignored",
    );
    assert_eq!(env.sh("cd ../.dsh/zcode-bridge; find . -type f"), "./.tasks/t/status.json\n");
}

#[test]
fn saving_a_default_model_keeps_other_keys_and_clearing_hides_the_environment() {
    let env = create_environment(json!({}));
    env.write("data/runtime-config.json", json!({"other": 1}));
    let data = env.root.join("data");
    let variables = [
        ("ZCODE_BRIDGE_DATA_DIR", data.to_str().unwrap()),
        ("ZCODE_BRIDGE_DEFAULT_PROVIDER_ID", "p"),
        ("ZCODE_BRIDGE_DEFAULT_MODEL_ID", "m"),
        ("ZCODE_BRIDGE_DEFAULT_REASONING_LEVEL", "low"),
    ];
    let mut bridge = Bridge::with(&env, &variables);
    let model = json!({"provider_id": "p", "model_id": "m", "reasoning_level": "low"});
    assert_eq!(bridge.call("default_model", json!({})), json!({"configured": true, "model": model}));
    let set = bridge.call("set_default_model", json!({"provider_id": " q ", "model_id": "n"}));
    assert_eq!(set["model"], json!({"provider_id": "q", "model_id": "n"}));

    bridge.call("clear_default_model", json!({}));
    let after = Bridge::with(&env, &variables).call("default_model", json!({}));
    assert_eq!(after, json!({"configured": false, "model": null}));
    assert_contains(std::fs::read_to_string(env.root.join(SETTINGS)).unwrap(), "\"other\": 1");
}

#[test]
fn a_task_inherits_the_default_level_only_from_the_same_model() {
    let env = with_models();
    let mut bridge = Bridge::new(&env);
    let large = json!({"provider_id": "p", "model_id": "large"});
    for (id, default, own, source, level) in [
        ("default", "large", &Value::Null, "user_default", json!("high")),
        ("same", "large", &large, "task", json!("high")),
        ("other", "a/small", &large, "task", Value::Null),
    ] {
        bridge.call("set_default_model", json!({"provider_id": "p", "model_id": default, "reasoning_level": "high"}));
        bridge.call("task", json!({"task_id": id, "model": own}));
        let events = bridge.attention(id)["events"].take();
        let selected = events.as_array().unwrap().iter().rfind(|event| event["type"] == "model_selected").unwrap();
        assert_fields(&selected["details"], over(large.clone(), json!({"model_source": source})));
        assert_eq!(selected["details"]["requested_reasoning_level"], level, "{id}");
    }
}

#[test]
fn the_catalogue_is_kept_for_a_day_or_until_a_provider_file_changes() {
    let env = with_models();
    env.configure("adapter_reads = ['~/providers']");
    env.write("home/providers/table.json", "1");
    let catalogue = || Bridge::new(&env).call("model_catalog", json!({}));
    let first = catalogue();
    let current = json!({"provider_id": "p", "model_id": "a/small"});
    assert_fields(&first, json!({"cache_status": "refreshed", "current_model": current}));
    assert_eq!(collect_field(&first["models"][0]["reasoning_levels"], "value"), ["low", "high"]);
    let received = env.read_messages("zcode");
    assert_eq!(catalogue(), over(first, json!({"cache_status": "fresh", "current_model": null})));
    assert_eq!(env.read_messages("zcode"), received);

    env.write("home/providers/table.json", "2");
    assert_eq!(catalogue()["cache_status"], "refreshed");
    env.sh(r#"perl -pi -e 's/("listed_at":)(\d+)/$1 . ($2 - 86400000)/e' "$REEVE_HOME"/cache/models-*"#);
    assert_eq!(catalogue()["cache_status"], "refreshed");
    Bridge::new(&env).call_expecting_error(
        "PROVIDER_CONFIG_INVALID",
        "model_catalog",
        json!({"workspace": "relative"}),
    );
}

#[test]
fn a_listing_that_fails_is_tried_twice() {
    let failing = json!({"method": "session/new", "steps": [{"fail": {"code": -32603, "message": "no luck"}}]});
    let env = create_environment(json!({"reactions": [failing]}));
    assert_contains(
        Bridge::new(&env).call_expecting_error("ZCODE_NONZERO_EXIT", "model_catalog", json!({})),
        "no luck",
    );
    assert_eq!(env.read_messages("zcode").iter().filter(|message| message["method"] == "session/new").count(), 2);
}
