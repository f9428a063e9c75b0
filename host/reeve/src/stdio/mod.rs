//! JSON Lines on the standard streams, for the front ends that speak them.

mod json_rpc;
mod messages;

pub use json_rpc::open_json_rpc;
pub use messages::{InvalidMessage, read_messages};
