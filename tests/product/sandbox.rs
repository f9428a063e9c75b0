//! What a component cannot do.

use std::net::{TcpListener, UdpSocket};

use crate::support::*;

/// The adapter may read `~/granted`.
fn create_environment() -> TestEnvironment {
    let env = TestEnvironment::new(json!({}));
    env.sh("cd ..; mkdir granted; echo open > granted/file; echo closed > outside; ln -s ../outside granted/link");
    env.add_command_agent("probe", &["true"]);
    env.configure("adapter_reads = ['~/granted']");
    env
}

fn probe(env: &TestEnvironment, what: &str) -> Value {
    env.json(&["run", "--agent=probe", &format!("probe {what}")])
}

#[track_caller]
fn assert_refused(env: &TestEnvironment, what: &str) {
    let task = probe(env, what);
    assert!(task["reply"].as_str().is_some_and(|reply| reply.starts_with("Err(")), "{what}: {task:#}");
}

#[test]
fn it_reads_only_its_grant_and_writes_nothing() {
    let env = create_environment();
    let home = env.root.join("home").display().to_string();
    assert_eq!(probe(&env, &format!("read {home}/granted/file"))["reply"], r#"Ok("open\n")"#);
    for path in ["outside", "granted/../outside", "granted/link", "a project/a.txt"] {
        assert_refused(&env, &format!("read {home}/{path}"));
    }
    assert_refused(&env, "read a.txt");
    for path in ["granted/file", "granted/new"] {
        assert_refused(&env, &format!("write {home}/{path}"));
    }
    assert_eq!((env.read("../granted/file").unwrap().as_str(), env.read("../granted/new")), ("open\n", None));
}

#[test]
fn it_opens_no_socket() {
    let env = create_environment();
    let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    assert_refused(&env, &format!("tcp {}", tcp.local_addr().unwrap()));
    assert_refused(&env, &format!("udp {}", udp.local_addr().unwrap()));
    tcp.set_nonblocking(true).and(udp.set_nonblocking(true)).unwrap();
    assert!(tcp.accept().is_err() && udp.recv(&mut [0; 8]).is_err());
}

#[test]
fn it_sees_no_environment() {
    assert_eq!(probe(&create_environment(), "environment")["reply"], "[] []");
}

#[test]
fn what_it_prints_reaches_no_stream_of_ours_and_does_not_bury_its_panic() {
    let env = create_environment();
    let task = env.reeve(&["run", "--agent=probe", "--record=../printing.jsonl", "probe print"]);
    // Here the component runs in the process whose streams these are.
    let test = env.reeve(&["plugin", "test", &get_component_path("adapter"), "../printing.jsonl"]);
    assert_eq!((task.code, test.code), (0, 0), "{}", test.stdout);
    let log = env.read("../../reeve/service.log").unwrap();
    assert!(![task.stdout, task.stderr, test.stdout, test.stderr, log].concat().contains("PRINTED"));

    let task = probe(&env, "print the last straw");
    assert_failed(&task, "plugin_failed", "trapped: panicked at tests/components/adapter/src/probe.rs:");
    assert_failed(&task, "plugin_failed", "the last straw");
}

#[test]
fn hoarding_ends_at_a_limit_that_is_named_and_costs_one_attempt() {
    let env = create_environment();
    let service = env.json(&["service", "start"])["pid"].clone();
    assert_failed(&probe(&env, "hoard"), "plugin_failed", "went over its memory limit of 512 MiB");
    let open = format!("open {}", env.root.join("home/granted/file").display());
    assert_failed(&probe(&env, &open), "plugin_failed", "went over its limit of 64 open handles");
    assert_completed(&env.run(&["go"]));
    assert_eq!(env.service_pid(), service);
}

#[test]
fn loops_on_every_thread_hold_up_no_other_task() {
    let env = create_environment();
    let held = env.start("held", &["--agent=probe", "question"]);
    let threads = std::thread::available_parallelism().unwrap().get().clamp(2, 4);
    let loops: Vec<_> = (0..threads).map(|number| format!("loop-{number}")).collect();
    for id in &loops {
        env.sh(&format!("mkdir ../{id}"));
        env.submit(id, &["--agent=probe", &format!("--dir=../{id}"), "probe loop"]);
    }
    loops.iter().for_each(|id| env.await_event(id, "started"));

    assert_completed(&env.answer(&held, &["blue"]));
    loops.iter().for_each(|id| assert_eq!(env.json(&["show", id])["status"], "running"));
    loops.iter().for_each(|id| assert_failed(&env.json(&["wait", id]), "plugin_failed", "its time limit of 5s"));
}
