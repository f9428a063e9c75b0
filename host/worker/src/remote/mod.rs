//! Frames to and from a worker on another machine. The transports know headers and channels, and never parse a frame.

mod agent;
mod connection;
mod endpoint;
mod errors;
mod event_stream;
mod http;
mod port;
mod queue;
mod websocket;

pub use agent::RemoteAgent;
pub use connection::Connection;
pub use endpoint::Endpoint;
