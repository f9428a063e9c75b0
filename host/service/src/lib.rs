//! The service: one background process for each Reeve home, which owns the database, the queue and the workers.
//!
//! Each module imports only those before it in this order: `lifecycle`, `scheduler`, `path_locks`, `tasks`, `registry`,
//! `plan`, `session`, `observation`, `context`, `transfers`, `runner`, `handlers`, `server`.

mod context;
mod handlers;
mod lifecycle;
mod observation;
mod path_locks;
mod plan;
mod registry;
mod runner;
mod scheduler;
mod server;
mod session;
mod tasks;
mod transfers;

pub use server::serve;
