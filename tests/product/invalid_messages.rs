//! Every request to a front end on stdio gets a reply, however invalid or large it is.

use std::io::Write;

use crate::support::*;

fn start_front_end(env: &TestEnvironment, command: &str) -> Peer {
    let mut peer = Peer::start(&mut env.command(&[command]));
    let version = if command == "mcp" { json!("2025-11-25") } else { json!(1) };
    let params =
        json!({"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "test", "version": "0"}});
    peer.send(json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params}));
    assert!(peer.receive()["result"].is_object());
    peer
}

#[test]
fn invalid_request_gets_an_error_with_its_id() {
    let env = TestEnvironment::new(json!({}));
    let deep = format!("{}{}", "[".repeat(200), "]".repeat(200));
    for (command, method) in [("mcp", "tools/call"), ("acp", "session/new")] {
        let mut peer = start_front_end(&env, command);
        let invalid_params = [r#"{"name": "task_start", "arguments": {"prompt": "\ud83d"}}"#, r#"{"a": 1e999}"#];
        let wrong_shapes = ["[]", "5", r#"{"name": 5}"#, r#"{"_meta": 5}"#, "{}", "null"];
        for (id, params) in invalid_params.into_iter().chain(wrong_shapes).chain([&*deep]).enumerate() {
            peer.send(format!(r#"{{"method": "{method}", "params": {params}, "jsonrpc": "2.0", "id": {id}}}"#));
            let reply = peer.receive();
            assert!(reply["id"] == id && reply["error"]["message"].is_string(), "{command} {params}: {reply}");
        }
        let with_error = r#"{"jsonrpc": "2.0", "id": "a", "method": "ping", "error": null}"#;
        for request in
            [with_error, r#"{"id": "a", "method": "ping"}"#, r#"{"jsonrpc": "2.0", "id": "a"}"#, r#"{"id": "a", "#]
        {
            peer.send(request);
            let reply = peer.receive();
            assert!(reply["id"] == "a" && reply["error"].is_object(), "{command} {request}: {reply}");
        }
    }
}

#[test]
fn request_before_end_of_input_is_answered() {
    let env = TestEnvironment::new(json!({}));
    let list_tasks = json!({"method": "tools/call", "params": {"name": "task_show", "arguments": {}}});
    for (command, mut request) in [("mcp", list_tasks), ("acp", json!({"method": "session/list", "params": {}}))] {
        let mut peer = start_front_end(&env, command);
        (request["jsonrpc"], request["id"]) = (json!("2.0"), json!(1));
        peer.send(request);
        drop(peer.process.stdin.take());
        assert!(peer.receive()["result"].is_object(), "{command}");
    }
}

#[test]
fn oversized_line_is_refused_before_it_ends() {
    let env = TestEnvironment::new(json!({}));
    for (command, limit_mib) in [("mcp", 16), ("acp", 64)] {
        let mut peer = start_front_end(&env, command);
        let start = format!(r#"{{"method": "m", "params": {{"text": "{}"#, "x".repeat(limit_mib << 20));
        peer.process.stdin.as_mut().unwrap().write_all(start.as_bytes()).unwrap();
        assert_contains(peer.receive()["error"]["message"].to_string(), &format!("over the limit of {limit_mib} MiB"));

        peer.send(r#""}, "jsonrpc": "2.0", "id": 1}"#);
        assert_eq!(peer.receive()["id"], 1);
        peer.send(json!({"jsonrpc": "2.0", "id": 2, "method": "unknown"}));
        assert_eq!(peer.receive()["id"], 2);
    }
}

#[test]
fn invalid_request_from_dsh_gets_an_empty_reply() {
    let env = TestEnvironment::new(json!({}));
    let mut pipe = Peer::start(&mut env.command(&["dsh-pipe", "--tools", "tasks"]));
    pipe.send(format!(r#"{{"method": "event", "params": {}{}, "id": 7}}"#, "[".repeat(200), "]".repeat(200)));
    let reply = std::iter::repeat_with(|| pipe.receive()).find(|message| message["method"] == "reply");
    assert_eq!(reply.unwrap(), json!({"method": "reply", "id": 7}));
}
