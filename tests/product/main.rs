//! The whole product, through the real binary, with the scripted worker as its agent.

// The scripts are shell scripts.
#![cfg(unix)]

#[path = "../support/mod.rs"]
mod support;

mod approvals;
mod bundle;
mod changed_lines;
mod changes;
mod checks;
mod cli;
mod continuing;
mod doctor;
mod editor;
mod faults;
mod installing;
mod invalid_messages;
mod limits;
mod mcp;
mod options;
mod outcomes;
mod plugins;
mod policy_log;
mod profiles;
mod protocol;
mod recording;
mod references;
mod remote;
mod replay;
mod rules;
mod sandbox;
mod scaffolds;
mod secrets;
mod service;
mod slips;
mod snapshots;
mod stored_homes;
mod supervision;
mod upgrades;
mod watching;
mod workflows;
mod worktrees;
mod zcode_tools;
