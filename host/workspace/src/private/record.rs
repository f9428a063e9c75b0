//! Reads and writes a workspace's own binary files.

use std::path::Path;
use std::{fs, io};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// None if the file is missing or damaged.
pub fn read_record<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let bytes = fs::read(path).ok()?;
    let (body, _) = bytes.split_last_chunk().filter(|(body, crc)| crc32fast::hash(body).to_le_bytes() == **crc)?;
    postcard::from_bytes(body).ok()
}

pub fn encode_record(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut bytes = postcard::to_vec(value).map_err(io::Error::other)?;
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    Ok(bytes)
}

/// Atomically, but not durably.
pub fn write_record(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let temporary = path.with_added_extension("new");
    fs::write(&temporary, encode_record(value)?)?;
    fs::rename(temporary, path)
}
