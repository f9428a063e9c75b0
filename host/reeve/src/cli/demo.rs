//! `reeve demo`: a real task in a scratch repository, with the scripted worker as its agent.

use std::io;
use std::path::Path;

use reeve_api::{Pipe, Result};
use reeve_model::Spec;
use reeve_platform::StopSignals;

use super::context::Context;
use super::progress::Text;
use super::{ask, follow, output, setup};
use crate::dsh::Script;

const PROMPT: &str = "The test of median() fails for lists of even length. Fix it.";
/// scripted/demo.json edits these.
const FILES: [(&str, &str); 2] = [
    (
        "stats.py",
        "def median(values):\n    ordered = sorted(values)\n    middle = len(ordered) // 2\n    return ordered[middle]\n",
    ),
    (
        "tests/test_stats.py",
        "from stats import median\n\n\ndef test_even_length():\n    assert median([4, 1, 3, 2]) == 2.5\n",
    ),
];

pub async fn run_demo(context: &Context) -> Result<i32> {
    let scratch = scratch()?;
    make_repository(scratch.path())?;
    output::err(&format!(
        "The worker in this demo is a script, not a model. The service, adapter and policies are the real ones.\n\n\
         $ reeve run --agent demo --forbid tests \"{PROMPT}\"\n"
    ));
    let spec = Spec {
        prompt: PROMPT.into(),
        workspace: scratch.path().into(),
        agent: Some("demo".into()),
        forbid: vec!["tests".into()],
        ..Spec::default()
    };
    let signals = StopSignals::new()?;
    let task = context.client.submit(None, spec, !ask::is_possible()).await?;
    // Kept, so that the commands below have something to work on.
    let _ = scratch.keep();
    let (code, id) = (follow::follow_task(context, &task, Text::Streamed, Some(signals)).await?, &task.id);
    output::err(&format!(
        "\nNext: `reeve show {id} --diff`, `reeve show {id} --decisions`, `reeve revert {id}`, `reeve doctor`.\n"
    ));
    Ok(code)
}

/// The real endpoint, with a script in the place of the watched agent.
pub async fn run_watch_demo(context: &Context) -> Result<i32> {
    let (workspace, mut signals, (near, far)) = (scratch()?, StopSignals::new()?, Pipe::create_pair());
    let mut script = Script::new(near, workspace.path());
    let play = async {
        let url = script.attach().await?;
        output::err("The agent in this demo is a script. The endpoint, the lock and your rules are the real ones.\n");
        setup::print_watching(&context.client.home, Some(url))?;
        output::err("\nPress Ctrl-C to stop.\n");
        loop {
            script.play().await;
        }
    };
    tokio::select! {
        failed = play => failed,
        ended = context.client.connect_pipe(far) => ended.map(|()| 0),
        _ = signals.next() => Ok(0),
    }
}

fn scratch() -> io::Result<tempfile::TempDir> {
    tempfile::Builder::new().prefix("reeve-demo-").tempdir()
}

fn make_repository(directory: &Path) -> io::Result<()> {
    std::fs::create_dir(directory.join("tests"))?;
    for (path, content) in FILES {
        std::fs::write(directory.join(path), content)?;
    }
    reeve_workspace::Repository::init(directory)
}
