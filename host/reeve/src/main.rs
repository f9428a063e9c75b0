//! The `reeve` binary: thin front ends over the service's API, and the helper processes that the service starts.

mod acp;
mod builtins;
mod cli;
mod dsh;
mod json;
mod mcp;
mod scripted;
mod stdio;
mod view;
mod watch;

use std::ffi::OsString;
use std::io::{self, Write};

use reeve_api::SERVICE_COMMAND;

use builtins::BUILTINS;

fn main() {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let code = match arguments.split_first().and_then(|(first, rest)| Some((first.to_str()?, rest))) {
        Some((reeve_worker::MONITOR_COMMAND, rest)) => reeve_worker::monitor_process(rest),
        Some((SERVICE_COMMAND, [home])) => serve(&home.to_string_lossy()),
        Some((SERVICE_COMMAND, [home, _])) => reeve_api::spawn_service(&home.to_string_lossy()).map(|()| 0),
        Some((scripted::COMMAND, script)) => scripted::work(script.first()),
        _ => tokio::runtime::Builder::new_current_thread().enable_all().build().map(|runtime| {
            // Exiting from inside, since a thread that reads the terminal would hold up the runtime's end.
            runtime.block_on(async { std::process::exit(cli::main().await) })
        }),
    };
    std::process::exit(code.unwrap_or_else(|error| {
        eprintln!("reeve: {error}");
        127
    }));
}

fn serve(home: &str) -> io::Result<i32> {
    // The service mostly waits. More threads would only cost memory.
    let threads = std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 4));
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
    let started = |outcome| drop(writeln!(io::stdout(), "{}", serde_json::json!(outcome)));
    let home: reeve_api::Home = serde_json::from_str(home)?;
    let front_end = Box::new(watch::Endpoint::new(home.clone()));
    runtime.block_on(reeve_service::serve(home, BUILTINS, front_end, started));
    // With the runtime still up: `reeve service stop` takes the end of its connection for the end of the process.
    std::process::exit(0)
}
