//! Why the database failed.

use reeve_model::{Code, Failure};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error("a record is damaged: {0}")]
    Record(#[from] serde_json::Error),
    #[error("it was written by a newer Reeve (schema {found}; this one knows {known}), so upgrade Reeve")]
    Newer { found: usize, known: usize },
    #[error("it is closed")]
    Closed,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Code::Internal.with_message(format!("Reeve's database failed: {error}"))
    }
}
