//! A client meets a service of another version.

use std::fs;
use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};

use crate::support::*;

/// Stands between the clients and a running service, and gives it another version in its greeting.
fn pose_as(env: &TestEnvironment, version: &'static str) {
    let (public, hidden) = (env.root.join("reeve/service.sock"), env.root.join("reeve/hidden.sock"));
    fs::rename(&public, &hidden).unwrap();
    let listener = UnixListener::bind(public).unwrap();
    let relay = |mut from: UnixStream, mut to: UnixStream| {
        std::thread::spawn(move || (std::io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)))
    };
    let introduce = move |mut client: UnixStream| -> std::io::Result<()> {
        let (mut service, mut header) = (UnixStream::connect(&hidden)?, [0; 5]);
        service.read_exact(&mut header)?;
        service.read_exact(&mut vec![0; header[4].into()])?;
        let greeting = json!({"version": version}).to_string();
        client.write_all(&[&header[..4], &[greeting.len() as u8], greeting.as_bytes()].concat())?;
        relay(client.try_clone()?, service.try_clone()?);
        relay(service, client);
        Ok(())
    };
    std::thread::spawn(move || listener.incoming().flatten().for_each(|client| drop(introduce(client))));
}

#[test]
fn an_older_service_finishes_its_tasks_and_makes_way() {
    let env = TestEnvironment::new(build_script(json!([{"run": "touch b"}])));
    let task = env.start("old", &["go"]);
    let old = env.service_pid();
    pose_as(&env, "0.0.1");
    assert_contains(env.reeve(&["run", "go"]).stderr, "Reeve 0.0.1 is finishing 1 task");
    assert_contains(env.reeve(&["service", "status"]).stdout, "makes way");
    assert_completed(&env.answer(&task, &["allow"]));
    assert_eq!(env.start("new", &["go"])["status"], "running");
    assert_ne!(env.service_pid(), old);
}

#[test]
fn a_service_that_is_making_way_takes_no_attempt_from_clients_of_its_own_version() {
    let env = TestEnvironment::new(json!({"reactions": [{"when": "hold", "steps": [{"run": "touch b"}]}]}));
    env.run(&["go"]);
    env.start("held", &["hold"]);
    pose_as(&env, "0.0.1");
    env.reeve(&["list"]);
    fs::rename(env.root.join("reeve/hidden.sock"), env.root.join("reeve/service.sock")).unwrap();
    for arguments in [&["run", "go"][..], &["continue", "t", "more"]] {
        assert_contains(env.reeve(arguments).stderr, "making way for a newer Reeve");
    }
}

#[test]
fn an_idle_older_service_is_replaced_without_a_word() {
    let env = TestEnvironment::new(json!({}));
    let old = env.json(&["service", "start"])["pid"].clone();
    pose_as(&env, "0.0.1");
    assert_completed(&env.run(&["go"]));
    assert_ne!(env.service_pid(), old);
}

#[test]
fn a_newer_service_is_left_alone() {
    let env = TestEnvironment::new(json!({}));
    env.reeve(&["service", "start"]);
    pose_as(&env, "999.0.0");
    assert_contains(env.reeve(&["run", "go"]).stderr, "restart this program with the newer one");
    assert_eq!(env.json(&["service", "status"])["retiring"], false);
}
