//! The state that all commands share.

use reeve_api::Client;
use reeve_model::Report;

use super::output;

/// The first argument of each command's function, which returns the exit code.
pub struct Context {
    pub client: Client,
    pub json: bool,
}

impl Context {
    /// Prints a value as JSON or as text, whichever was asked for.
    pub fn print<T: serde::Serialize>(&self, value: &T, text: impl FnOnce(&T) -> String) {
        let _ = if self.json { output::json(value) } else { output::out(text(value)) };
    }

    pub fn print_state(&self, task: &Report) -> i32 {
        self.print(task, |task| format!("{} {}\n", task.id, reeve_model::text::name(&task.status)));
        0
    }
}
