//! `reeve dsh-pipe`: the plugin's child. It relays JSON lines between its standard streams and the service, except those
//! about tasks, which it serves itself.
//!
//! It keeps nothing that the plugin cannot tell it again, so it simply exits when the service goes away.

use std::io::{self, Write};

use reeve_api::{Client, Message, OfflinePolicy, Pipe, Result};
use serde_json::json;
use tokio::sync::mpsc;

use super::{WATCHED, tasks};
use crate::mcp::ToolSet;
use crate::stdio::{InvalidMessage, read_messages};

/// Room for the longest line that the plugin writes.
const MAX_MESSAGE_BYTES: usize = 64 << 20;

/// Returns when stdin ends or the service stops.
pub async fn serve_pipe(client: Client, tools: ToolSet) -> Result<()> {
    // First of all, since the service may never answer.
    tell_plugin(&Message::new("recalled", OfflinePolicy::read(&client.home, WATCHED.agent)))?;
    let (Pipe { mut incoming, outgoing: to_service }, far) = Pipe::create_pair();
    let (to_tasks, orders) = mpsc::channel(1);
    let to_plugin = far.outgoing.clone();
    let reading = tokio::task::spawn_blocking(move || {
        read_messages(io::stdin().lock(), MAX_MESSAGE_BYTES, |message| {
            match message.map(serde_json::from_value::<Message>) {
                Ok(Ok(message)) => {
                    let _ = if message.method.starts_with("task/") { &to_tasks } else { &to_service }
                        .blocking_send(message);
                }
                Ok(Err(error)) => report_dropped(&error.to_string()),
                Err(InvalidMessage { problem, envelope, .. }) => {
                    report_dropped(&problem);
                    // A reply without a result allows nothing.
                    if let Some(id) = envelope.id {
                        writeln!(io::stdout(), "{}", json!({"method": "reply", "id": id}))?;
                    }
                }
            }
            Ok(())
        })
    });
    let writing = async {
        while let Some(message) = incoming.recv().await {
            tell_plugin(&message)?;
        }
        io::Result::Ok(())
    };
    tokio::select! {
        biased;
        written = writing => Ok(written?),
        read = reading => Ok(read.map_err(io::Error::from)??),
        served = tasks::serve(&client, tools, Pipe { incoming: orders, outgoing: to_plugin }) => served,
        piped = client.connect_pipe(far) => piped,
    }
}

fn report_dropped(problem: &str) {
    let _ = writeln!(io::stderr(), "a message from the plugin was dropped: {problem}");
}

fn tell_plugin(message: &Message) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string(message)?)
}
