//! The connection, on a thread of its own so that no disk wait holds up the service.

use std::path::Path;
use std::sync::mpsc;

use rusqlite::Connection;
use tokio::sync::oneshot;

use crate::error::Error;

/// The schema version is the number of these that have run. A released one is never edited.
const MIGRATIONS: &[&str] = &[
    include_str!("../migrations/1-tasks.sql"),
    include_str!("../migrations/2-policy-log.sql"),
    include_str!("../migrations/3-private-workspaces.sql"),
];

const PAGES_PER_VACUUM_STEP: u32 = 512;

/// What a write must survive.
#[derive(Clone, Copy)]
pub enum Durability {
    Crash,
    PowerLoss,
}

type Job = Box<dyn FnOnce(&mut Connection) + Send>;

/// Jobs run in the order given. Each caller awaits its own, which bounds the queue.
#[derive(Clone)]
pub struct Database(mpsc::Sender<Job>);

impl Database {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let mut connection = Connection::open(path)?;
        let found: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        if found as usize > MIGRATIONS.len() {
            return Err(Error::Newer { found: found as usize, known: MIGRATIONS.len() });
        }
        // It has an effect only before the first table is made, or at a `VACUUM`.
        if found == 0 {
            connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL")?;
        }
        connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON")?;
        for (version, migration) in (1..).zip(MIGRATIONS).skip(found as usize) {
            connection.execute_batch(&format!("BEGIN; {migration}; PRAGMA user_version = {version}; COMMIT"))?;
        }
        let (jobs, queue) = mpsc::channel::<Job>();
        std::thread::spawn(move || queue.into_iter().for_each(|job| job(&mut connection)));
        Ok(Self(jobs))
    }

    pub async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (done, result) = oneshot::channel();
        self.0.send(Box::new(|connection| drop(done.send(work(connection))))).map_err(|_| Error::Closed)?;
        result.await.map_err(|_| Error::Closed)?
    }

    /// Returns the file's free pages to the file system, in steps between which other jobs run.
    pub async fn shrink(&self) -> Result<(), Error> {
        let shrink_once = |connection: &mut Connection| {
            let get_pragma = |name| connection.pragma_query_value(None, name, |row| row.get::<_, u32>(0));
            if get_pragma("freelist_count")? > 0 && get_pragma("auto_vacuum")? == 0 {
                // A database of format version 1 has to be rewritten once.
                connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")?;
            }
            connection.pragma(None, "incremental_vacuum", PAGES_PER_VACUUM_STEP, |_| Ok(()))?;
            connection.pragma(None, "wal_checkpoint", "TRUNCATE", |_| Ok(()))?;
            Ok(get_pragma("freelist_count")?)
        };
        while self.read(shrink_once).await? > 0 {}
        Ok(())
    }

    /// Runs `work` in one transaction.
    pub async fn write<T: Send + 'static>(
        &self,
        durability: Durability,
        work: impl FnOnce(&Connection) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.read(move |connection| {
            connection.execute_batch(match durability {
                Durability::Crash => "PRAGMA synchronous = NORMAL",
                Durability::PowerLoss => "PRAGMA synchronous = FULL",
            })?;
            let transaction = connection.transaction()?;
            let result = work(&transaction)?;
            transaction.commit()?;
            Ok(result)
        })
        .await
    }
}
