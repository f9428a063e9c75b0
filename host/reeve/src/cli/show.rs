//! `reeve show`: a task's result, patch, log or decisions.

use std::cell::Cell;
use std::io::IsTerminal;
use std::ops::ControlFlow;
use std::path::Path;

use reeve_api::{Events, Result};
use reeve_model::{Code, Event};

use super::args::Show;
use super::context::Context;
use super::{ask, output, report};
use crate::view;

pub async fn show_task(context: &Context, Show { id, mut diff, log, decisions, attempt }: Show) -> Result<i32> {
    // `--diff` takes all the words after it.
    let id = id.or_else(|| diff.as_mut().filter(|words| !words.is_empty()).map(|words| words.remove(0)));
    let id = id.ok_or_else(|| Code::BadRequest.with_message("name the task, as in `reeve show ID --diff`"))?;
    if let Some(paths) = diff {
        return show_diff(context, &id, attempt, paths).await.map(|()| 0);
    }
    let task = context.client.show(&id, attempt).await?;
    if !log && !decisions {
        context.print(&task, report::whole);
        return Ok(0);
    }
    let mut rendered = view::Log::new(decisions);
    let sink = |chunk: &[u8]| match context.json {
        true if decisions => {
            view::events(chunk).filter(|event| matches!(event, Event::Decision(_))).try_for_each(|e| output::json(&e))
        }
        true => output::json_lines(&String::from_utf8_lossy(chunk)),
        false => output::out(rendered.render(chunk)),
    };
    context.client.stream_events(&id, Events::Stored { attempt }, sink).await.map(|_| 0)
}

/// Anywhere but at a terminal, the patch is exact, and `git apply` takes it.
async fn show_diff(context: &Context, id: &str, attempt: Option<u32>, paths: Vec<String>) -> Result<()> {
    let (for_person, mut held) = (!context.json && std::io::stdout().is_terminal(), Vec::new());
    let is_empty = Cell::new(true);
    let mut sink = |chunk: &[u8]| {
        is_empty.set(false);
        held.extend_from_slice(chunk);
        match held.iter().rposition(|&byte| byte == b'\n').filter(|_| !context.json) {
            Some(end) if for_person => output::out(ask::coloured(
                &String::from_utf8_lossy(held.drain(..=end).as_slice()),
                &console::Style::new(),
            )),
            Some(end) => output::out(held.drain(..=end)),
            None => ControlFlow::Continue(()),
        }
    };
    let from_here: Vec<_> = paths.iter().filter_map(|path| from_here(path.as_ref())).collect();
    context.client.stream_patch(id, attempt, paths, !for_person, &mut sink).await?;
    if is_empty.get() && !from_here.is_empty() {
        context.client.stream_patch(id, attempt, from_here, !for_person, &mut sink).await?;
    }
    if is_empty.get() {
        let task = context.client.show(id, attempt).await?;
        output::err(match (task.status.has_ended(), task.changes.is_empty()) {
            (false, _) => "The changes of an attempt are known when it has ended.\n",
            (true, true) => "The task changed no file.\n",
            (true, false) => "No changed file matches.\n",
        });
    }
    if context.json {
        let _ = output::json(&serde_json::json!({"id": id, "diff": String::from_utf8_lossy(&held)}));
    }
    Ok(())
}

/// A path as it reads from the current directory, not the task's. A link that it names is not followed.
fn from_here(path: &Path) -> Option<String> {
    let path = std::path::absolute(path).ok()?;
    let real = || Some(dunce::canonicalize(path.parent()?).ok()?.join(path.file_name()?));
    real().unwrap_or(path.clone()).to_str().map(String::from)
}
