//! The components that build.rs embeds.

use reeve_plugins::Builtins;

pub const BUILTINS: Builtins = include!(concat!(env!("OUT_DIR"), "/builtins.rs"));
