//! `zcode_events`: pages of a task's timeline, and waiting for the next.

use std::sync::Arc;
use std::time::Duration;

use reeve_model::text::clip;
use serde::Deserialize;
use serde_json::{Value, json};

use super::bridge::Bridge;
use super::cursor::Cursor;
use super::error::Result;
use super::interaction::{self, public_id};
use super::job::Job;
use super::outcome;
use super::timeline::{Entry, MODEL_OUTPUT};
use crate::json::extended;

const DEFAULT_LIMIT: usize = 100;
const MAX_JOINED_CHARACTERS: usize = 5000;
const COMPACTED_CHARACTERS: usize = 4950;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Query {
    task_id: String,
    after_seq: u64,
    limit: Option<usize>,
    wait_ms: u64,
    view: String,
    wait_for: String,
}

pub async fn read_events(bridge: &Bridge, query: Query) -> Result<Value> {
    let Query { task_id, after_seq, .. } = &query;
    let (limit, for_attention) = (query.limit.unwrap_or(DEFAULT_LIMIT), query.wait_for == "attention");
    let mut attempts = load_attempts(bridge, task_id).await?;
    let mut cursor = bridge.cursors.take(&attempts[0], *after_seq);
    if query.wait_ms > 0 {
        let news = async {
            match for_attention {
                true => await_attention(bridge, task_id, &mut cursor, limit + 1).await,
                false => await_entries(bridge, task_id, &mut cursor, 1, None).await,
            }
        };
        tokio::time::timeout(Duration::from_millis(query.wait_ms), news).await.unwrap_or(Ok(()))?;
        attempts = load_attempts(bridge, task_id).await?;
    }
    // The attempts are read before the log, so a status that tells of an ending comes with all its events.
    cursor.advance(&bridge.client, &attempts, limit + 1).await?;
    let has_more = cursor.timeline.entries.len() > limit;
    let mut entries: Vec<_> = cursor.timeline.entries.iter().take(limit).cloned().collect();
    bridge.cursors.keep(cursor);
    let job = attempts.last().expect("a task has an attempt");
    let (next_seq, scanned) = (entries.last().map_or(*after_seq, |entry| entry.seq), entries.len());
    if query.view == "summary" {
        entries = join_output(entries);
    }
    let status = outcome::get_status(job);
    let attention = (for_attention && job.task.needs_attention()).then(|| {
        let (attempt, pending) = (job.task.attempt, interaction::describe_pending_requests(job));
        json!({"task_id": task_id, "attempt": attempt, "status": status, "pending_requests": pending})
    });
    let omitted = Some(scanned - entries.len()).filter(|&omitted| omitted > 0);
    let page =
        json!({"task_id": task_id, "status": status, "events": entries, "next_seq": next_seq, "has_more": has_more});
    Ok(extended(page, json!({"omitted_events": omitted, "attention": attention})))
}

async fn load_attempts(bridge: &Bridge, id: &str) -> Result<Vec<Arc<Job>>> {
    Ok(bridge.load_history(bridge.load_job(id).await?).await?.into_iter().map(Arc::new).collect())
}

/// Returns when the cursor has `entry_count` entries or has met the request, or the task has ended.
async fn await_entries(
    bridge: &Bridge,
    id: &str,
    cursor: &mut Cursor,
    entry_count: usize,
    request: Option<&str>,
) -> Result<()> {
    loop {
        cursor.advance(&bridge.client, &load_attempts(bridge, id).await?, entry_count).await?;
        let has_request = request.is_some_and(|request| cursor.timeline.requests.contains(request));
        if has_request || cursor.timeline.entries.len() >= entry_count || !cursor.fetch(&bridge.client, true).await? {
            return Ok(());
        }
    }
}

async fn await_attention(bridge: &Bridge, id: &str, cursor: &mut Cursor, full_page: usize) -> Result<()> {
    let task = bridge.client.wait(vec![id.into()], None).await?.remove(0);
    // A request is pending a moment before it is in the log, and the page should have it.
    match task.pending.last().map(|pending| public_id(task.attempt, &pending.id)) {
        Some(request) => await_entries(bridge, id, cursor, full_page, Some(&request)).await,
        None => Ok(()),
    }
}

/// Makes one event of each run of the model's text.
fn join_output(entries: Vec<Entry>) -> Vec<Entry> {
    let mut joined: Vec<Entry> = Vec::new();
    for mut entry in entries {
        if let Some(last) = joined.pop_if(|last| last.kind == MODEL_OUTPUT && entry.kind == MODEL_OUTPUT) {
            entry.summary = last.summary + &entry.summary;
        }
        joined.push(entry);
    }
    for Entry { summary, .. } in &mut joined {
        if clip(summary, MAX_JOINED_CHARACTERS) != summary {
            *summary = format!("{}…[output compacted]", clip(summary, COMPACTED_CHARACTERS));
        }
    }
    joined
}
