//! The exit codes of the commands.

use reeve_model::{Code, Failure, Report, Status};

pub const FAILED: i32 = 1;
const USAGE: i32 = 2;
pub const NEEDS_ANSWER: i32 = 3;
pub const TIMED_OUT: i32 = 124;

pub fn get_task_exit_code(task: &Report) -> i32 {
    match task.status {
        Status::Completed => 0,
        Status::Queued | Status::Running => NEEDS_ANSWER,
        Status::Failed | Status::Cancelled => task.error.as_ref().map_or(FAILED, get_failure_exit_code),
    }
}

pub fn get_failure_exit_code(failure: &Failure) -> i32 {
    match failure.code {
        Code::BadRequest | Code::BadConfig | Code::BadOption | Code::NotFound | Code::NotInstalled => USAGE,
        Code::Timeout => TIMED_OUT,
        _ => failure.exit_code.filter(|&code| code != 0).unwrap_or(FAILED),
    }
}
