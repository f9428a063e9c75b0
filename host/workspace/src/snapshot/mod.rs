//! Snapshots of directories, as trees in Reeve's own git directory. The user's index, refs and objects are never
//! written, and a snapshot outlives them. Everything here blocks.

mod blob;
mod capture;
mod diff;
mod index;
mod lines;
mod manifest;
mod merge;
mod objects;
mod store;
#[cfg(test)]
mod tests;
mod transfer;
mod tree;

pub(crate) use blob::Blob;
pub(crate) use objects::copy_and_hash;
pub use store::{Patch, SnapshotStore};
pub(crate) use transfer::{ChangeSet, ConflictRule, TransferPlan};
