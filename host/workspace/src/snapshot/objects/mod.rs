//! The object store: a git directory that Reeve writes and git reads.
//!
//! As a writer, git would trust any file that has an object's name, fail on a file that changes while it is read, and
//! leave temporary files behind on a full disk. Here an object counts as stored only if its file has been verified.

mod garbage;
mod id;
mod integrity;
mod lookup;
mod pack;
mod reader;
mod store;
mod writer;

pub use garbage::{collect_garbage, find_reachable_objects};
pub use id::{ID_BYTES, ObjectId, ObjectKind, copy_and_hash};
pub use reader::BlobReader;
pub use store::{MAX_TEXT_BYTES, ObjectStore, describe_damage, explain_git_error, list_directory};
pub use writer::ObjectWriter;
