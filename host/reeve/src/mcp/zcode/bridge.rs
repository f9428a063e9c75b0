//! The state that the tools share, and the lookup of a task's attempts.

use reeve_api::Client;

use super::cursor::Cursors;
use super::desktop::Desktop;
use super::error::Result;
use super::job::Job;

pub struct Bridge {
    pub(super) client: Client,
    pub(super) desktop: Desktop,
    pub(super) cursors: Cursors,
}

impl Bridge {
    pub fn new(client: Client) -> Self {
        Self { desktop: Desktop::new(client.clone()), cursors: Cursors::default(), client }
    }

    /// A task's latest attempt. Nobody is told of an ending before Desktop's index has it.
    pub(super) async fn load_job(&self, id: &str) -> Result<Job> {
        let job = Job::new(self.client.show(id, None).await?)?;
        self.desktop.keep_up_with(&job).await;
        Ok(job)
    }

    /// All attempts, oldest first.
    pub(super) async fn load_history(&self, latest: Job) -> Result<Vec<Job>> {
        let mut attempts = Vec::new();
        for number in 1..latest.task.attempt {
            attempts.push(Job::new(self.client.show(&latest.task.id, Some(number)).await?)?);
        }
        attempts.push(latest);
        Ok(attempts)
    }
}
