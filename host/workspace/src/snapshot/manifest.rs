//! A directory's last snapshot, with each file's cache key. A file whose key is unchanged need not be read again.
//!
//! It is only a cache: it has a checksum, and does not imply that the store has the objects.

use std::path::Path;
use std::{fs, io};

use bstr::{BString, ByteSlice};
use reeve_model::Snapshot;

use super::blob::Blob;
use super::objects::{ID_BYTES, ObjectId};

#[derive(PartialEq)]
pub struct Manifest {
    pub snapshot: Snapshot,
    /// Sorted by name.
    pub entries: Vec<ManifestEntry>,
}

#[derive(PartialEq)]
pub struct ManifestEntry {
    pub name: BString,
    pub cache_key: Option<u64>,
    pub blob: Blob,
}

impl Manifest {
    /// None if the file is missing or damaged.
    pub fn read(path: &Path) -> Option<Self> {
        let bytes = fs::read(path).ok()?;
        let (body, _) = bytes.split_last_chunk().filter(|(body, crc)| crc32fast::hash(body).to_le_bytes() == **crc)?;
        let (snapshot, mut rest) = body.split_once_str("\0")?;
        let mut entries = Vec::new();
        while let Some((name, fields)) = rest.split_once_str("\0") {
            let (cache_key, fields) = fields.split_first_chunk()?;
            let (mode, fields) = fields.split_first_chunk()?;
            let (id, fields) = fields.split_first_chunk::<ID_BYTES>()?;
            let cache_key = Some(u64::from_le_bytes(*cache_key)).filter(|&cache_key| cache_key != 0);
            let blob = Blob { mode: u32::from_le_bytes(*mode), id: ObjectId(*id) };
            entries.push(ManifestEntry { name: name.into(), cache_key, blob });
            rest = fields;
        }
        Some(Self { snapshot: Snapshot(snapshot.to_str().ok()?.into()), entries })
    }

    pub fn write(&self, path: &Path) -> io::Result<()> {
        let mut bytes = [self.snapshot.0.as_bytes(), b"\0"].concat();
        for ManifestEntry { name, cache_key, blob } in &self.entries {
            bytes.extend_from_slice(name);
            bytes.push(0);
            bytes.extend(cache_key.unwrap_or(0).to_le_bytes());
            bytes.extend(blob.mode.to_le_bytes());
            bytes.extend(blob.id.0);
        }
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        fs::write(path, bytes)
    }
}
