//! `reeve acp`, driven as an editor would.

use crate::support::editor::{Editor, assert_stop_reason};
use crate::support::*;

#[track_caller]
fn assert_refused(response: &Value, code: i32, part: &str) {
    assert_eq!(response["error"]["code"], code, "{response:#}");
    assert_contains(response["error"]["message"].as_str().unwrap(), part);
}

/// The requests with which workers have opened a session in the project. Listing models opens one elsewhere.
fn openings(env: &TestEnvironment) -> Vec<Value> {
    env.read_messages("worker").into_iter().filter(|message| message["params"]["cwd"] == json!(env.project)).collect()
}

fn starts(env: &TestEnvironment) -> Vec<Value> {
    openings(env).into_iter().map(|mut opening| opening["method"].take()).collect()
}

/// A step that leaves a process behind, which holds a pipe open for as long as the worker's tree lives.
const LINGER: &str = "mkfifo ../alive; exec 3<>../alive; sleep 600 >/dev/null 2>&1 &";

/// Returns once what [`LINGER`] started has ended, which it may have already.
fn await_workers_end(env: &TestEnvironment) {
    env.sh("exec 3<>../alive 4<../alive 3>&-; cat <&4");
}

fn request_tool_call(plan: &str) -> Value {
    let call = json!({"toolCallId": plan, "title": "Plan", "kind": "switch_mode", "rawInput": {"plan": plan}});
    request_permission(call, &["allow_once", "reject_once"])
}

#[test]
fn a_turn_is_streamed_and_asks_before_each_edit() {
    let thought = json!({"sessionUpdate": "agent_thought_chunk", "content": {"type": "text", "text": "Hm."}});
    let change = json!({"edit": {"path": "a.txt", "old": "one", "new": "two"}});
    let env =
        TestEnvironment::new(build_script(json!([{"update": thought}, change, edit_file("b", "b"), {"say": "Done."}])));
    let mut editor = Editor::connect(&env, json!({}));
    let modes = &editor.new_session(&env, json!([]))["modes"];
    assert_eq!(collect_field(&modes["availableModes"], "id"), ["ask_before_edits", "auto"]);
    assert_eq!(modes["currentModeId"], "ask_before_edits");

    let first = editor.prompt("go");
    let (call, path) = (&first["params"]["toolCall"], env.project.join("a.txt"));
    assert_eq!(collect_field(&first["params"]["options"], "kind"), ["allow_once", "reject_once"]);
    for shown in [call, editor.filter_updates("tool_call")[0]] {
        assert_eq!((&shown["kind"], &shown["title"]), (&json!("edit"), &json!("Edit a.txt")));
        assert_eq!((&shown["toolCallId"], &shown["locations"]), (&call["toolCallId"], &json!([{"path": path}])));
        assert_eq!(shown["content"][0], json!({"type": "diff", "path": path, "oldText": "one", "newText": "two"}));
    }
    let second = editor.select(&first, "approve");
    assert_stop_reason(&editor.select(&second, "reject"), "end_turn");

    assert_eq!(
        (editor.text("agent_thought_chunk"), editor.text("agent_message_chunk")),
        ("Hm.".into(), "Done.".into())
    );
    let ending = |request: &Value| {
        let id = &request["params"]["toolCall"]["toolCallId"];
        editor.updates.iter().rfind(|update| update["toolCallId"] == *id).unwrap()["status"].clone()
    };
    assert_eq!([ending(&first), ending(&second)], ["completed", "failed"]);
    let task = env.json(&["show", editor.id()]);
    assert_eq!(
        (collect_field(&task["changes"], "path"), collect_field(&task["denied"], "reason")),
        (vec!["a.txt"], vec!["the user rejected it"])
    );
}

#[test]
fn auto_edits_unasked_and_rules_still_bind() {
    let env = TestEnvironment::new(build_script(json!([edit_file("b", "b"), edit_file("locked", "x")])));
    env.configure("[[rules]]\ndecision = 'deny'\nwrite = ['locked']");
    let mut editor = Editor::connect(&env, json!({"session": {"notices": {}}}));
    editor.new_session(&env, json!([]));
    assert_refused(&editor.call("session/set_mode", json!({"modeId": "allow"})), -32602, "ask_before_edits, auto");
    editor.call("session/set_mode", json!({"modeId": "auto"}));
    assert_eq!(editor.filter_updates("current_mode_update")[0]["currentModeId"], "auto");

    editor.turn("go");
    assert_eq!((env.read("b").as_deref(), env.read("locked")), (Some("b"), None));
    assert_contains(editor.filter_updates("notice")[0]["title"].as_str().unwrap(), "refused: write locked");
}

#[test]
fn a_session_starts_in_the_users_stricter_mode_or_in_the_one_named() {
    let env = TestEnvironment::unconfined("approval = 'read-only'", build_script(json!([edit_file("b", "b")])));
    let mut editor = Editor::connect(&env, json!({}));
    assert_eq!(editor.new_session(&env, json!([]))["modes"]["currentModeId"], "read_only");
    editor.turn("go");
    assert_eq!(env.read("b"), None);

    let mut editor = Editor::start(&env, &["acp", "--approval=auto"], json!({}));
    editor.new_session(&env, json!([]));
    editor.turn("go");
    assert_eq!(env.read("b").as_deref(), Some("b"));
}

#[test]
fn one_worker_serves_all_turns_and_ends_with_the_connection() {
    let env = TestEnvironment::new(build_shell_script(&[LINGER, "touch b"]));
    let mut editor = Editor::open(&env);
    editor.turn(LINGER);
    env.sh("echo mine > a.txt");
    editor.turn("touch b");
    assert_eq!(starts(&env), ["session/new"]);

    let id = editor.id().to_owned();
    let task = env.json(&["show", &id]);
    assert_eq!((collect_field(&task["changes"], "path"), &task["session"]["id"]), (vec!["b"], &json!("scripted")));
    assert_contains(task["notes"].to_string(), "not counted as the task's: a.txt");

    editor.peer.process.kill().unwrap();
    await_workers_end(&env);
    // The directory is claimed until it has been looked over, and a task waits for that.
    assert_completed(&env.run(&["go"]));
    let reverted = env.reeve(&["revert", &id, "b"]);
    assert_eq!(reverted.code, 0, "{}", reverted.stderr);
    assert_eq!((env.read("a.txt").as_deref(), env.read("b")), (Some("mine\n"), None));
}

#[test]
fn a_forbidden_change_between_turns_is_told_and_ends_the_worker() {
    let env = TestEnvironment::new(build_shell_script(&[LINGER]));
    env.configure("[[rules]]\ndecision = 'deny'\nwrite = ['locked']");
    let mut editor = Editor::open(&env);
    editor.turn(LINGER);
    env.sh("touch locked");
    editor.turn("more");
    assert_contains(editor.text("agent_thought_chunk"), "write locked");
    assert_eq!(starts(&env), ["session/new", "session/resume"]);
    await_workers_end(&env);
}

#[test]
fn what_an_idle_worker_writes_as_it_is_ended_is_named() {
    let parting =
        "mkfifo ../set; (trap 'touch late; exit' TERM; sleep 600 & : > ../set; wait) >/dev/null 2>&1 & cat ../set";
    let env = TestEnvironment::new(json!({"reactions": [{"when": "go", "steps": [{"shell": parting}]}]}));
    env.add_agent("other", json!({}));
    let mut editor = Editor::open(&env);
    editor.turn("go");
    assert_completed(&env.run(&["--agent=other", "go"]));
    assert!(env.read("late").is_some());
    assert_contains(env.reeve(&["watch", editor.id(), "--json"]).stdout, "not counted as the task's: late");
}

#[test]
fn a_worker_that_acts_between_turns_is_ended() {
    let end = json!({"respond": {"stopReason": "end_turn"}});
    let steps = json!([{"shell": LINGER}, end, {"shell": "cat ../go"}, report_tool_call("in_progress", "make")]);
    let env = TestEnvironment::new(json!({"reactions": [{"when": "linger", "steps": steps}]}));
    env.sh("mkfifo ../go");
    let mut editor = Editor::open(&env);
    editor.turn("linger");
    env.sh(": > ../go");
    await_workers_end(&env);
    editor.turn("more");
    assert_eq!(starts(&env), ["session/new", "session/resume"]);
}

#[test]
fn another_task_gets_the_directory_without_an_idle_worker_in_it() {
    let env = TestEnvironment::new(build_shell_script(&[LINGER]));
    env.add_agent("other", json!({}));
    let mut editor = Editor::open(&env);
    editor.turn(LINGER);
    assert_completed(&env.run(&["--agent=other", "go"]));
    await_workers_end(&env);
    editor.turn("more");
    assert_eq!(starts(&env), ["session/new", "session/resume"]);
}

#[test]
fn a_session_outlives_its_service() {
    let env = TestEnvironment::new(json!({}));
    let mut editor = Editor::open(&env);
    editor.turn("one");
    env.reeve(&["service", "stop"]);
    editor.turn("two");
    assert_eq!(env.read_prompts("worker"), ["one", "two"]);
    assert_eq!(starts(&env), ["session/new", "session/resume"]);
}

#[test]
fn a_session_is_listed_and_loaded_with_its_history_and_mode() {
    let env = TestEnvironment::new(build_script(json!([edit_file("b", "b"), {"say": "Done."}])));
    let mut first = Editor::open(&env);
    let request = first.prompt("Make b.");
    first.select(&request, "approve");
    first.call("session/set_mode", json!({"modeId": "auto"}));

    let mut second = Editor::connect(&env, json!({}));
    let listed = &second.call("session/list", json!({"cwd": env.project}))["result"]["sessions"];
    assert_eq!(
        (collect_field(listed, "sessionId"), collect_field(listed, "title")),
        (vec![first.id()], vec!["Make b."])
    );
    let load = |editor: &mut Editor, cwd| editor.call("session/load", json!({"cwd": cwd, "mcpServers": []}));
    second.session = json!("s-unknown");
    assert_refused(&load(&mut second, env.project.clone()), -32002, "no task");
    second.session = first.session.clone();
    env.sh("mkdir below");
    assert_refused(&load(&mut second, env.project.join("below")), -32602, "open it there");

    assert_eq!(load(&mut second, env.project.clone())["result"]["modes"]["currentModeId"], "auto");
    assert_eq!([second.text("user_message_chunk"), second.text("agent_message_chunk")], ["Make b.", "Done."]);
    assert_eq!(second.filter_updates("tool_call")[0]["content"][0]["newText"], "b");
    // Whichever editor prompts takes the session over.
    second.turn("Again.");
    first.turn("And again.");
    assert_eq!(starts(&env), ["session/new", "session/resume", "session/resume"]);
}

#[test]
fn a_long_turn_reaches_the_editor_whole_and_in_order_and_so_does_its_history() {
    let titles: Vec<_> = (0..5000).map(|number| format!("Call {number:0200}")).collect();
    let call =
        |title| json!({"sessionUpdate": "tool_call", "toolCallId": title, "title": title, "status": "completed"});
    let env = TestEnvironment::new(build_script(titles.iter().map(|title| json!({"update": call(title)})).collect()));
    let has_all = |editor: &Editor| editor.filter_updates("tool_call").iter().map(|call| &call["title"]).eq(&titles);
    let mut editor = Editor::open(&env);
    editor.turn("Go.");
    assert!(has_all(&editor));
    editor.call("session/load", json!({"cwd": env.project, "mcpServers": []}));
    assert!(has_all(&editor));
}

#[test]
fn a_cancelled_turn_withdraws_its_dialog_and_the_session_goes_on() {
    let env = TestEnvironment::new(json!({"reactions": [{"when": "edit", "steps": [edit_file("b", "b")]}]}));
    let mut editor = Editor::open(&env);
    let request = editor.prompt("edit");
    editor.send(json!({"method": "session/cancel", "params": {"sessionId": editor.session}}));
    assert_eq!(editor.next()["params"]["requestId"], request["id"]);
    assert_stop_reason(&editor.next(), "cancelled");
    assert_eq!((env.json(&["show", editor.id()])["status"].as_str(), env.read("b")), (Some("cancelled"), None));
    editor.turn("go on");
}

#[test]
fn closing_or_loading_a_session_ends_its_turn_first() {
    let env = TestEnvironment::new(build_script(json!([edit_file("b", "b")])));
    for method in ["session/close", "session/load"] {
        let mut editor = Editor::open(&env);
        editor.prompt("edit");
        let mut message = editor.call(method, json!({"cwd": env.project, "mcpServers": []}));
        while message["result"].is_null() {
            message = editor.next();
        }
        assert_stop_reason(&message, "cancelled");
        assert_eq!(editor.filter_updates("user_message_chunk").len(), 0);
        assert!(editor.next()["result"].is_object());
        assert_eq!(editor.text("user_message_chunk"), if method == "session/load" { "edit" } else { "" });
    }
}

#[test]
fn a_turn_is_cancelled_when_its_editor_goes() {
    let env = TestEnvironment::new(build_script(json!([edit_file("b", "b")])));
    let mut editor = Editor::open(&env);
    editor.prompt("go");
    let id = editor.id().to_owned();
    editor.peer.process.kill().unwrap();
    env.await_event(&id, "\"cancelled\"");
    assert_eq!(env.read("b"), None);
}

#[test]
fn a_dialog_that_fails_or_gets_an_answer_that_was_not_offered_refuses() {
    let env = TestEnvironment::new(build_script(
        json!([edit_file("b", "b"), edit_file("c", "c"), {"run": "git tag a"}, {"run": "git tag b"}]),
    ));
    let mut editor = Editor::open(&env);
    let request = editor.prompt("go");
    editor.send(json!({"id": request["id"], "error": {"code": -32603, "message": "broken"}}));
    let request = editor.next();
    let request = editor.select(&request, "approve_always");
    assert_eq!(request["params"]["options"][1]["name"], "Approve `git tag` for this session");
    assert_stop_reason(&editor.select(&request, "approve_always"), "end_turn");
    assert_eq!((env.read("b"), env.read("c"), env.sh("git tag")), (None, None, "a\nb\n".into()));
}

#[test]
fn a_rejected_plan_is_cleared_and_an_approved_one_is_told() {
    let progress = json!({"sessionUpdate": "plan", "entries": [{"content": "Less", "status": "completed"}]});
    let env = TestEnvironment::new(build_script(
        json!([request_tool_call("1. All\n2. More"), request_tool_call("- Less"), {"update": progress}]),
    ));
    let mut editor = Editor::connect(&env, json!({"elicitation": {"form": {}}}));
    editor.new_session(&env, json!([]));
    let request = editor.prompt("go");
    let form = editor.select(&request, "reject");
    assert_eq!(form["method"], "elicitation/create");
    let request = editor.respond(&form, json!({"action": "accept", "content": {"answer_00": "Do less."}}));
    assert_stop_reason(&editor.select(&request, "approve"), "end_turn");

    let plans: Vec<_> =
        editor.filter_updates("plan").iter().map(|plan| collect_field(&plan["entries"], "content")).collect();
    assert_eq!(plans, [&["All", "More"][..], &[], &["Less"], &["Less"]]);
    assert_eq!(editor.text("agent_message_chunk"), "## Plan\n\n- Less\n\n");
    assert_contains(env.json(&["show", editor.id()])["denied"].to_string(), "Do less.");
}

#[test]
fn a_model_is_chosen_between_turns() {
    let models = json!({"currentModelId": "a", "availableModels": [{"modelId": "a", "name": "A"}, {"modelId": "b", "name": "B"}]});
    let results =
        json!({"session/new": {"sessionId": "scripted", "models": models}, "session/resume": {"models": models}});
    let env = TestEnvironment::new(json!({"results": results}));
    let mut editor = Editor::connect(&env, json!({}));
    let option = &editor.new_session(&env, json!([]))["configOptions"][1];
    assert_eq!((collect_field(&option["options"], "name"), &option["currentValue"]), (vec!["A", "B"], &json!("a")));
    editor.turn("one");

    let mut choose = |model| editor.call("session/set_config_option", json!({"configId": "model", "value": model}));
    assert_refused(&choose("c"), -32602, "a, b");
    assert_eq!(choose("b")["result"]["configOptions"][1]["currentValue"], "b");
    editor.turn("two");
    assert_eq!(env.json(&["show", editor.id()])["session"]["model"], "b");
}

#[test]
fn a_resumed_session_has_its_model_and_reasoning_level_and_is_not_replayed() {
    let options = |model: &str, level: &str| {
        let option = |id, category, current, values: [&str; 2]| {
            let values = values.map(|value| json!({"value": value, "name": value}));
            json!({"id": id, "category": category, "type": "select", "currentValue": current, "options": values})
        };
        let options = [
            option("model", "model", model, ["default", "b"]),
            option("effort", "thought_level", level, ["low", "high"]),
        ];
        json!({"sessionId": "scripted", "configOptions": options})
    };
    let set =
        |when, result| json!({"method": "session/set_config_option", "when": when, "steps": [{"respond": result}]});
    let env = TestEnvironment::new(json!({
        "results": {"session/new": options("b", "low"), "session/resume": options("b", "low")},
        "reactions": [set("high", options("default", "high")), set("default", options("default", "low")), {"steps": [{"say": "Done."}]}],
    }));
    let mut first = Editor::connect(&env, json!({}));
    assert_eq!(
        collect_field(&first.new_session(&env, json!([]))["configOptions"][2]["options"], "value"),
        ["default", "low", "high"]
    );
    let mut choose = |id, value| first.call("session/set_config_option", json!({"configId": id, "value": value}));
    assert_refused(&choose("reasoning", "utmost"), -32602, "low, high");
    // Claude Code has a model of this name.
    choose("model", "default");
    choose("reasoning", "high");
    first.turn("one");

    let mut second = Editor::connect(&env, json!({}));
    second.session = first.session.clone();
    let resumed = second.call("session/resume", json!({"cwd": env.project}));
    assert_eq!(
        collect_field(&resumed["result"]["configOptions"], "currentValue"),
        ["ask_before_edits", "default", "high"]
    );
    assert_eq!(second.updates, [] as [Value; 0]);
    second.turn("two");
    let mut heard = env.read_messages("worker");
    heard.retain(|message| message["method"] == "session/set_config_option");
    assert_eq!(
        Vec::from_iter(heard.iter().map(|message| &message["params"]["value"])),
        ["default", "high", "default", "high"]
    );
    assert_eq!(starts(&env), ["session/new", "session/resume"]);
}

#[test]
fn blocks_and_mcp_servers_reach_a_worker_that_takes_them_and_no_secret_is_stored() {
    let secret = "s3cr3t-0123456789";
    let servers = json!([
        {"name": "local", "command": "/bin/server", "args": ["-v"], "env": [{"name": "PIN", "value": "p1n-0123456789"}]},
        {"type": "http", "name": "far", "url": "https://mcp.invalid/", "headers": [{"name": "Authorization", "value": format!("Bearer {secret}")}]},
    ]);
    let prompt = json!([
        {"type": "text", "text": "Compare"},
        {"type": "image", "mimeType": "image/png", "data": "AAAA"},
        {"type": "resource", "resource": {"uri": "file:///unsaved", "text": "draft"}},
    ]);
    let offers =
        json!({"promptCapabilities": {"image": true, "embeddedContext": true}, "mcpCapabilities": {"http": true}});
    let exchange = |capabilities: Value| {
        let mut script = build_script(json!([{"say": format!("I saw {secret} and p1n-0123456789.")}]));
        script["results"] = json!({"initialize": {"protocolVersion": 1, "agentCapabilities": capabilities}});
        let env = TestEnvironment::new(script);
        let mut editor = Editor::connect(&env, json!({}));
        editor.new_session(&env, servers.clone());
        assert_stop_reason(&editor.call("session/prompt", json!({"prompt": prompt})), "end_turn");
        assert_eq!(editor.text("agent_message_chunk"), "I saw *** and ***.");
        env.sh("! grep -r -e -0123456789 \"$REEVE_HOME\"");
        let heard = env.read_messages("worker").pop().unwrap()["params"]["prompt"].take();
        (openings(&env)[0]["params"]["mcpServers"].clone(), heard, editor.text("agent_thought_chunk"))
    };
    assert_eq!(exchange(offers), (servers.clone(), prompt.clone(), String::new()));

    let (passed, heard, notices) = exchange(json!({}));
    assert_eq!(
        (collect_field(&passed, "name"), collect_field(&heard, "text")),
        (vec!["local"], vec!["Compare", "file:///unsaved:\ndraft"])
    );
    assert_contains(&notices, "an image was left out");
    assert_contains(&notices, "`far` was left out");
}

#[test]
fn failures_are_errors_that_name_the_cause() {
    let reactions = json!([
        {"when": "crash", "steps": [{"exit": 3}]},
        {"when": "long", "steps": [{"respond": {"stopReason": "max_tokens"}}]},
        {"when": "login", "steps": [{"fail": {"code": -32000, "message": "who are you"}}]},
    ]);
    let env = TestEnvironment::new(json!({"reactions": reactions}));
    let mut editor = Editor::connect(&env, json!({}));
    let home = json!({"cwd": env.root.join("home"), "mcpServers": []});
    assert_refused(&editor.call("session/new", home), -32602, "cannot be a workspace");
    editor.new_session(&env, json!([]));
    assert_refused(&editor.prompt(" "), -32602, "empty");
    assert_refused(&editor.prompt("crash"), -32603, "exited with code 3");
    assert_stop_reason(&editor.prompt("long"), "max_tokens");
    assert_refused(&editor.prompt("login"), -32000, "who are you");
    assert_eq!(editor.call("session/unknown", json!({}))["error"]["code"], -32601);
    editor.call("session/close", json!({}));
    assert_refused(&editor.prompt("go"), -32002, "not open");
}
