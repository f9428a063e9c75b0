//! One function for each call of the API.

mod agents;
mod changes;
mod control;
mod directories;
mod dispatch;
mod editor;
mod policy;
mod query;
mod service;
mod storage;
mod submit;
mod task_editor;

pub use changes::finish_interrupted_transfers;
pub use dispatch::dispatch_request;
