//! Tasks in private workspaces, under default settings. These need a working bubblewrap, and Git LFS.

#![cfg(target_os = "linux")]

mod applying;
mod checks;
mod fixture;
mod git;
mod ignored;
mod pool;
mod random;
#[path = "../support/mod.rs"]
mod support;
mod view;
