//! Follows a task in the foreground: its progress, its requests, and the signals that stop it.

use std::cell::RefCell;
use std::collections::{HashSet, VecDeque};
use std::pin::pin;

use console::Style;
use reeve_api::Result;
use reeve_model::{Answer, Event, PendingRequest, Report, Status};
use reeve_platform::StopSignals;
use tokio::sync::Notify;
use tokio::task::JoinSet;

use super::ask::{self, Dialogue, Keyboard};
use super::context::Context;
use super::exit::get_task_exit_code;
use super::progress::{Progress, Text};
use super::{output, report};
use crate::view;

const FORCED: i32 = 137;
/// The rest is one `reeve show` away.
const FILES_SHOWN: usize = 50;

/// What the stream of events and the loop that answers requests both touch.
struct Screen {
    progress: Progress,
    asks: bool,
    /// The requests that are pending, as far as the events so far tell.
    pending: VecDeque<PendingRequest>,
    /// The notices so far. A result can have notes besides.
    noticed: HashSet<String>,
}

impl Screen {
    fn take(&mut self, event: Event) {
        if let Event::Notice { message, .. } = &event {
            self.noticed.insert(message.clone());
        }
        match event {
            Event::Request(pending) if self.asks => self.pending.push_back(pending),
            Event::Settled { request, .. } => self.pending.retain(|pending| pending.id != request),
            event => self.progress.show(event),
        }
    }
}

/// With `signals`, the first one cancels the task and the second forces it. Without, they only end this process.
pub async fn follow_task(
    context: &Context,
    task: &Report,
    text: Text,
    mut signals: Option<StopSignals>,
) -> Result<i32> {
    let progress = Progress::new(if context.json { Text::Dropped } else { text });
    let screen = Screen { progress, asks: ask::is_possible(), pending: VecDeque::new(), noticed: HashSet::new() };
    let screen = RefCell::new(screen);
    let (news, mut cancels, mut stopped_by) = (Notify::new(), JoinSet::new(), None);
    let ended = {
        let mut events = pin!(context.client.follow(&task.id, task.attempt, |chunk| {
            view::events(chunk).for_each(|event| screen.borrow_mut().take(event));
            news.notify_one();
        }));
        let mut answering = pin!(answer_requests(context, &task.id, &screen, &news));
        loop {
            tokio::select! {
                ended = &mut events => break ended,
                () = &mut answering => unreachable!("it answers for as long as it is polled"),
                Some(signal) = async { Some(signals.as_mut()?.next().await) } => {
                    let (client, id, force) = (context.client.clone(), task.id.clone(), stopped_by.is_some());
                    let message = if force { "forcing" } else { "cancelling; signal again to force" };
                    screen.borrow_mut().progress.show(Event::notice(message));
                    cancels.spawn(async move { client.cancel(&id, force).await });
                    stopped_by = Some(if force { FORCED } else { 128 + signal });
                }
            }
        }
    };
    let Screen { mut progress, noticed, .. } = screen.into_inner();
    let notes = ended.iter().flat_map(|task| &task.notes).filter(|note| !noticed.contains(*note));
    notes.for_each(|note| progress.show(Event::notice(note)));
    progress.finish();
    let task = ended?;
    if context.json {
        let _ = output::json(&task);
    }
    output::err(&report::findings(&task, &Style::new().for_stderr(), FILES_SHOWN));
    let stopped_by = stopped_by.map(|code| if task.forced { FORCED } else { code });
    Ok(stopped_by.filter(|_| task.status != Status::Completed).unwrap_or(get_task_exit_code(&task)))
}

async fn answer_requests(context: &Context, id: &str, screen: &RefCell<Screen>, news: &Notify) {
    let mut keyboard = Keyboard::default();
    loop {
        let Some(pending) = screen.borrow().pending.front().cloned() else {
            screen.borrow_mut().progress.resume();
            tokio::select! {
                () = news.notified() => continue,
                // Typed for a request that has gone.
                _ = keyboard.line() => continue,
            }
        };
        screen.borrow_mut().progress.pause();
        let pending = context.client.find_pending_request(id, &pending.id).await.unwrap_or(pending);
        output::err(&ask::describe(&pending, &Style::new().for_stderr()));
        let request = pending.id.clone();
        let settled = async {
            while screen.borrow().pending.iter().any(|pending| pending.id == request) {
                news.notified().await;
            }
        };
        tokio::select! {
            () = settled => output::err("(no longer pending)\n"),
            answer = ask(Dialogue::new(pending), &mut keyboard) => {
                screen.borrow_mut().pending.retain(|pending| pending.id != request);
                if let Err(failure) = context.client.reply(id, &request, answer).await {
                    output::err(&format!("{}\n", view::line(&failure.message)));
                }
            }
        }
    }
}

async fn ask(mut dialogue: Dialogue, keyboard: &mut Keyboard) -> Answer {
    loop {
        keyboard.listen();
        output::err(&Style::new().for_stderr().bold().apply_to(dialogue.prompt()).to_string());
        match keyboard.line().await.map(|line| dialogue.take(&line)) {
            None => return Answer::Deny(None),
            Some(Some(answer)) => return answer,
            Some(None) => {}
        }
    }
}
