//! Tasks and their events, in SQLite.

mod database;
mod error;

use std::path::Path;

use reeve_model::{EventPage, Summary, Task};
use rusqlite::{Connection, OptionalExtension, params};

use database::{Database, Durability};
pub use error::Error;

/// Lines to add to an attempt's two logs, as JSON Lines.
#[derive(Default)]
pub struct LogBatch {
    pub attempt: u32,
    pub events: String,
    pub policy_log: String,
}

/// A page stops growing at this size.
const PAGE_BYTES: usize = 256 << 10;

/// Bounds how long one job of a scan or a deletion keeps others waiting, and how much log it writes.
const ROWS_PER_JOB: u32 = 500;

#[derive(Clone)]
pub struct Store(Database);

impl Store {
    /// The caller must see to it that no other process has the file open.
    pub fn open(path: &Path) -> Result<Self, Error> {
        Database::open(path).map(Self)
    }

    /// The task is on disk when this returns.
    pub async fn save(&self, task: Task) -> Result<(), Error> {
        self.save_with_logs(task, LogBatch::default()).await
    }

    /// Saves `task` and appends `batch` in one transaction.
    pub async fn save_with_logs(&self, task: Task, batch: LogBatch) -> Result<(), Error> {
        self.0
            .write(Durability::PowerLoss, move |db| {
                write_task(db, &task)?;
                write_logs(db, &task.id, &batch)
            })
            .await
    }

    /// The lines survive a crash when this returns, and a power loss after the next [`Self::save`].
    pub async fn append_logs(&self, id: String, batch: LogBatch) -> Result<(), Error> {
        self.0.write(Durability::Crash, move |db| write_logs(db, &id, &batch)).await
    }

    pub async fn load(&self, id: &str) -> Result<Option<Task>, Error> {
        let id = id.to_owned();
        self.0.read(move |db| read_task(db, &id)).await
    }

    /// Oldest first.
    pub async fn load_unfinished(&self) -> Result<Vec<Task>, Error> {
        self.0.read(|db| read_tasks(db, "SELECT key, record FROM tasks WHERE NOT ended ORDER BY key", [])).await
    }

    /// The ids of the tasks whose apply or revert has been planned, and not finished.
    pub async fn list_interrupted_transfers(&self) -> Result<Vec<String>, Error> {
        const QUERY: &str = "SELECT id FROM tasks WHERE record ->> '$.journal.planned' IS NOT NULL";
        self.0.read(|db| Ok(db.prepare(QUERY)?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)).await
    }

    /// The unfinished tasks and the `limit` newest, newest first.
    pub async fn list(&self, limit: u32) -> Result<Vec<Summary>, Error> {
        self.0
            .read(move |db| {
                let mut select = db.prepare_cached(
                    "SELECT summary FROM tasks WHERE key IN (
                     SELECT key FROM tasks WHERE NOT ended
                     UNION SELECT * FROM (SELECT key FROM tasks ORDER BY key DESC LIMIT ?))
                 ORDER BY key DESC",
                )?;
                select.query_and_then([limit], |row| json(row, 0))?.collect()
            })
            .await
    }

    /// What `map` gives for each task, oldest first.
    pub async fn map_tasks<T: Send + 'static, I: IntoIterator<Item = T>>(
        &self,
        map: impl Fn(Task) -> I + Copy + Send + 'static,
    ) -> Result<Vec<T>, Error> {
        let (mut results, mut next_key) = (Vec::new(), Some(0));
        while let Some(first_key) = next_key {
            let scan = move |db: &mut Connection| {
                let mut select = db.prepare_cached("SELECT key FROM tasks WHERE key >= ? ORDER BY key LIMIT ?")?;
                let keys = select.query_map(params![first_key, ROWS_PER_JOB], |row| row.get(0))?;
                let (keys, mut batch) = (keys.collect::<Result<Vec<i64>, _>>()?, Vec::new());
                for key in &keys {
                    let tasks = read_tasks(db, "SELECT key, record FROM tasks WHERE key = ?", [key])?;
                    batch.extend(tasks.into_iter().flat_map(map));
                }
                Ok((batch, keys.last().map(|last| last + 1)))
            };
            let batch;
            (batch, next_key) = self.0.read(scan).await?;
            results.extend(batch);
        }
        Ok(results)
    }

    /// Deletes those of the tasks for which `condition` holds, and returns how many. Their logs go first, in small
    /// transactions, which a nearly full disk has room for.
    pub async fn delete_tasks(
        &self,
        ids: Vec<String>,
        condition: impl Fn(&Task) -> bool + Send + 'static,
    ) -> Result<usize, Error> {
        const KEYS: &str = "SELECT key FROM tasks WHERE id IN (SELECT value FROM json_each(?1))";
        let select = move |db: &mut Connection| {
            let mut selected = Vec::new();
            for id in ids {
                selected.extend(read_task(db, &id)?.filter(&condition).map(|task| task.id));
            }
            Ok(serde_json::to_string(&selected)?)
        };
        let ids = self.0.read(select).await?;
        let execute = |durability, sql: String| {
            let ids = ids.clone();
            self.0.write(durability, move |db| Ok(db.prepare_cached(&sql)?.execute([ids])?))
        };
        for table in ["events", "policy_log"] {
            let rows = format!("SELECT position FROM {table} WHERE task IN ({KEYS}) LIMIT {ROWS_PER_JOB}");
            while execute(Durability::Crash, format!("DELETE FROM {table} WHERE position IN ({rows})")).await? > 0 {}
        }
        execute(Durability::PowerLoss, format!("DELETE FROM tasks WHERE key IN ({KEYS})")).await
    }

    /// Returns the space of deleted tasks to the file system.
    pub async fn shrink(&self) -> Result<(), Error> {
        self.0.shrink().await
    }

    /// The next events after a position, of the attempts in a range. The page is empty if there are none yet.
    pub async fn read_events(&self, id: &str, attempts: (u32, u32), after: i64) -> Result<EventPage, Error> {
        let id = id.to_owned();
        self.0
            .read(move |db| {
                let mut select = db.prepare_cached(
                    "SELECT position, lines FROM events
                 WHERE task = (SELECT key FROM tasks WHERE id = ?) AND position > ? AND attempt BETWEEN ? AND ?
                 ORDER BY position",
                )?;
                let mut rows = select.query(params![id, after, attempts.0, attempts.1])?;
                let mut page = EventPage { lines: String::new(), position: after };
                while page.lines.len() < PAGE_BYTES
                    && let Some(row) = rows.next()?
                {
                    page.position = row.get(0)?;
                    page.lines += &row.get::<_, String>(1)?;
                }
                Ok(page)
            })
            .await
    }
}

fn write_task(db: &Connection, task: &Task) -> Result<(), Error> {
    let (summary, record) = (serde_json::to_string(&Summary::for_task(task))?, serde_json::to_string(task)?);
    let key: i64 = db
        .prepare_cached(
            "INSERT INTO tasks (id, ended, summary, record) VALUES (?1, ?2, ?3, ?4)
             ON CONFLICT (id) DO UPDATE SET ended = ?2, summary = ?3, record = ?4 RETURNING key",
        )?
        .query_one(params![task.id, task.status().has_ended(), summary, record], |row| row.get(0))?;
    // Attempts before the last one stored have ended and cannot have changed.
    let last: Option<u32> = db
        .prepare_cached("SELECT number FROM attempts WHERE task = ? ORDER BY number DESC LIMIT 1")?
        .query_one([key], |row| row.get(0))
        .optional()?;
    let mut upsert = db.prepare_cached("INSERT OR REPLACE INTO attempts VALUES (?, ?, ?)")?;
    for (number, attempt) in (1..).zip(&task.attempts).filter(|(number, _)| Some(*number) >= last) {
        upsert.execute(params![key, number, serde_json::to_string(attempt)?])?;
    }
    Ok(())
}

fn write_logs(db: &Connection, id: &str, batch: &LogBatch) -> Result<(), Error> {
    for (table, lines) in [("events", &batch.events), ("policy_log", &batch.policy_log)] {
        if !lines.is_empty() {
            let insert = format!("INSERT INTO {table} (task, attempt, lines) SELECT key, ?, ? FROM tasks WHERE id = ?");
            db.prepare_cached(&insert)?.execute(params![batch.attempt, lines, id])?;
        }
    }
    Ok(())
}

fn read_task(db: &Connection, id: &str) -> Result<Option<Task>, Error> {
    Ok(read_tasks(db, "SELECT key, record FROM tasks WHERE id = ?", [id])?.pop())
}

fn read_tasks(db: &Connection, query: &str, params: impl rusqlite::Params) -> Result<Vec<Task>, Error> {
    let mut attempts = db.prepare_cached("SELECT record FROM attempts WHERE task = ? ORDER BY number")?;
    let mut tasks = db.prepare_cached(query)?;
    let whole = |row: &rusqlite::Row| {
        let attempts = attempts.query_and_then([row.get::<_, i64>(0)?], |row| json(row, 0))?;
        let mut task: Task = json(row, 1)?;
        task.attempts = attempts.collect::<Result<_, _>>()?;
        Ok(task)
    };
    tasks.query_and_then(params, whole)?.collect()
}

fn json<T: serde::de::DeserializeOwned>(row: &rusqlite::Row, column: usize) -> Result<T, Error> {
    Ok(serde_json::from_str(&row.get::<_, String>(column)?)?)
}

#[cfg(test)]
mod tests {
    use reeve_model::{Caller, Event, RevertExtent, Spec};

    use super::*;

    fn task(id: &str) -> Task {
        Task::new(id.into(), Spec::default(), Caller::User, "agent".into(), 0)
    }

    fn events(attempt: u32, lines: &str) -> LogBatch {
        LogBatch { attempt, events: lines.into(), ..LogBatch::default() }
    }

    #[tokio::test]
    async fn a_task_reads_back_whole_after_reopening() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("db");
        let (store, mut task) = (Store::open(&path).unwrap(), task("a"));
        store.save_with_logs(task.clone(), events(1, "one\n")).await.unwrap();
        task.attempt_mut().end(Ok(()), 5);
        task.queue_attempt("again".into());
        store.save_with_logs(task.clone(), events(1, "two\n")).await.unwrap();
        store.append_logs("a".into(), events(2, "three\n")).await.unwrap();

        let store = Store::open(&path).unwrap();
        assert_eq!(store.load_unfinished().await.unwrap(), [task]);
        let first = store.read_events("a", (1, 1), 0).await.unwrap();
        assert_eq!(first.lines, "one\ntwo\n");
        assert_eq!(store.read_events("a", (1, 2), first.position).await.unwrap().lines, "three\n");
    }

    #[tokio::test]
    async fn the_list_keeps_old_tasks_that_are_unfinished() {
        let directory = tempfile::tempdir().unwrap();
        let store = Store::open(&directory.path().join("db")).unwrap();
        for id in ["queued", "older", "newer"] {
            let mut task = task(id);
            if id != "queued" {
                task.attempt_mut().end(Ok(()), 1);
            }
            store.save(task).await.unwrap();
        }
        let listed: Vec<_> = store.list(1).await.unwrap().into_iter().map(|summary| summary.id).collect();
        assert_eq!(listed, ["newer", "queued"]);
    }

    #[tokio::test]
    async fn migration_gives_types_to_version_1_texts() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("db");
        let mut record = serde_json::json!(task("a"));
        record["spec"]["needs_session"] = true.into();
        let missing = "the agent `zcode` cannot start: its provider table was not found; install ZCode again";
        let attempts = [
            serde_json::json!({"status": "completed", "notes": ["kept", "some of these changes have been reverted"]}),
            serde_json::json!({"status": "completed", "notes": ["these changes have been reverted"]}),
            serde_json::json!({"status": "failed", "error": {"code": "not_installed", "message": missing}}),
            serde_json::json!({"status": "queued", "prompt": "say these changes have been reverted"}),
        ];
        let notices = "{\"type\":\"notice\",\"message\":\"the session is listed in ZCode Desktop\"}\n\
                       {\"type\":\"notice\",\"message\":\"ZCode Desktop's task index was not updated: locked\"}\n\
                       {\"type\":\"notice\",\"message\":\"ZCode Desktop is open\"}\n";
        let old = Connection::open(&path).unwrap();
        old.execute_batch(concat!(include_str!("../migrations/1-tasks.sql"), "PRAGMA user_version = 1")).unwrap();
        old.execute("INSERT INTO tasks VALUES (1, 'a', 0, '{}', ?)", [record.to_string()]).unwrap();
        for (number, attempt) in (1..).zip(attempts) {
            old.execute("INSERT INTO attempts VALUES (1, ?, ?)", params![number, attempt.to_string()]).unwrap();
        }
        old.execute("INSERT INTO events VALUES (1, 1, 1, ?)", [notices]).unwrap();
        drop(old);

        let store = Store::open(&path).unwrap();
        let attempts = store.load("a").await.unwrap().unwrap().attempts;
        let reverted: Vec<_> = attempts.iter().map(|attempt| attempt.reverted).collect();
        assert_eq!(reverted, [Some(RevertExtent::Partial), Some(RevertExtent::Full), None, None]);
        assert_eq!((&attempts[0].notes[..], attempts[1].notes.len()), (&["kept".to_owned()][..], 0));
        let variable = attempts[2].error.clone().unwrap().missing_variable;
        assert_eq!(variable.as_deref(), Some("ZCODE_BUILTIN_PROVIDER_CONFIG_FILE"));
        assert_eq!((attempts[2].requires_resume, attempts[3].requires_resume), (false, true));
        let lines = store.read_events("a", (1, 1), 0).await.unwrap().lines;
        let get_kind = |line| match serde_json::from_str(line).unwrap() {
            Event::Notice { kind, .. } => kind.unwrap_or_default(),
            other => panic!("{other:?} is not a notice"),
        };
        let kinds: Vec<_> = lines.lines().map(get_kind).collect();
        assert_eq!(kinds, ["desktop_task_registered", "desktop_task_index_warning", ""]);
    }

    #[test]
    fn a_newer_database_is_refused_untouched() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("db");
        Connection::open(&path).unwrap().pragma_update(None, "user_version", 99).unwrap();
        let before = std::fs::read(&path).unwrap();
        std::assert_matches!(Store::open(&path).err(), Some(Error::Newer { found: 99, .. }));
        assert_eq!(std::fs::read(&path).unwrap(), before);
    }
}
