//! Agents that Reeve observes but does not run. docs/watching.md describes the feature.
//!
//! Each process of such an agent has an [`AgentConnection`], which authorises its tool calls. The [`ObservationHub`]
//! holds what the agents and their clients share: the sessions, one intent, one write lock, and messages to the agents.

mod authorizer;
mod connection;
mod hub;
mod lock;
mod messages;
mod sessions;

pub use connection::AgentConnection;
pub use hub::ObservationHub;
