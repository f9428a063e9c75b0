//! Follows tasks for the plugin's waking.js, and passes on the user's answers.

use std::collections::HashMap;

use reeve_api::{Client, Message, Pipe, Result};
use reeve_model::{Code, Event, Report};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::{Notify, mpsc};
use tokio::task::{AbortHandle, JoinSet};

use super::news::{self, Choice, Item};
use crate::mcp::ToolSet;
use crate::view;

#[derive(Deserialize)]
#[serde(tag = "method", content = "params")]
enum Order {
    #[serde(rename = "task/follow")]
    Follow(Following),
    #[serde(rename = "task/answer")]
    Answer(UsersAnswer),
}

#[derive(Deserialize)]
struct Following {
    task: String,
    serial: u64,
}

#[derive(Deserialize)]
struct UsersAnswer {
    task: String,
    request: String,
    #[serde(flatten)]
    choice: Choice,
}

/// The client is the user's, since the only answers that come this way are a person's.
pub async fn serve(client: &Client, tools: ToolSet, mut pipe: Pipe) -> Result<()> {
    let (mut work, mut followers) = (JoinSet::<Result<()>>::new(), HashMap::<String, AbortHandle>::new());
    loop {
        let message = tokio::select! {
            message = pipe.incoming.recv() => message,
            Some(done) = work.join_next() => {
                done.unwrap_or(Ok(()))?;
                followers.retain(|_, follower| !follower.is_finished());
                continue;
            }
        };
        let Some(message) = message else { return Ok(()) };
        let (client, plugin) = (client.clone(), pipe.outgoing.clone());
        match serde_json::from_value(json!(message)).map_err(std::io::Error::from)? {
            Order::Follow(following) => {
                let task = following.task.clone();
                if let Some(earlier) = followers.insert(task, work.spawn(following.run(client, tools, plugin))) {
                    earlier.abort();
                }
            }
            Order::Answer(UsersAnswer { task, request, choice }) => drop(work.spawn(async move {
                let is_taken = client.reply(&task, &request, choice.into_answer()).await.is_ok();
                let _ = plugin.send(Message::reply(message.id.unwrap_or_default(), is_taken)).await;
                Ok(())
            })),
        }
    }
}

impl Following {
    async fn run(self, client: Client, tools: ToolSet, plugin: mpsc::Sender<Message>) -> Result<()> {
        let tell = |items: Vec<Item>| {
            plugin.send(Message::new("task/news", json!({"task": self.task, "serial": self.serial, "items": items})))
        };
        let last = match watch(&client, &self.task, |task| tell(news::items(task, tools))).await {
            Ok(ended) => news::items(&ended, tools),
            Err(failure) if failure.code == Code::ServiceUnavailable => return Err(failure),
            Err(failure) => vec![news::lost(&self.task, &failure)],
        };
        let _ = tell(last).await;
        Ok(())
    }
}

/// Shows `tell` the task whenever a request comes or goes, and returns it when it has ended.
async fn watch<F: Future>(client: &Client, id: &str, tell: impl Fn(&Report) -> F) -> Result<Report> {
    let (from_attempt, changed) = (client.show(id, None).await?.attempt, Notify::new());
    let until_ended = client.follow(id, from_attempt, |lines| {
        if view::events(lines).any(|event| matches!(event, Event::Request(_) | Event::Settled { .. })) {
            changed.notify_one();
        }
    });
    let meanwhile = async {
        loop {
            changed.notified().await;
            match client.show(id, None).await? {
                task if task.status.has_ended() => return Ok(task),
                task => drop(tell(&task).await),
            }
        }
    };
    tokio::select! {
        ended = until_ended => ended,
        ended = meanwhile => ended,
    }
}
