//! Verifies the files of the object store, and marks those that are intact and on disk.
//!
//! The mark is a modification time that is derived from the file's size. A write changes the time and a power cut can
//! change the size, so one `stat` shows whether the mark still holds. A file without it is read in full.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use flate2::read::ZlibDecoder;
use sha1::{Digest, Sha1};

use super::id::{ID_BYTES, ObjectId, copy_and_hash};

/// In 1980, the earliest year that every file system can store.
const EARLIEST_TIME: Duration = Duration::from_secs(315_600_000);

/// In even seconds, which every file system can store too.
fn compute_mark(metadata: &Metadata) -> SystemTime {
    UNIX_EPOCH + EARLIEST_TIME + Duration::from_secs(metadata.len() % (1 << 28) * 2 + 2)
}

/// The file and its directory entry must be on disk. If the time cannot be set, the file is verified at each use.
pub fn mark_verified(file: &File) {
    let _ = file.metadata().and_then(|metadata| file.set_modified(compute_mark(&metadata)));
}

/// Whether a loose object exists and is intact.
pub fn verify_loose_object(path: &Path, id: ObjectId) -> io::Result<bool> {
    verify_file(path, |file| {
        let mut hasher = Sha1::new();
        copy_and_hash(ZlibDecoder::new(file), io::sink(), &mut hasher)?;
        Ok(hasher.finalize() == id.0)
    })
}

/// Whether a pack and its index exist and are intact.
pub fn verify_pack(index_path: &Path) -> io::Result<bool> {
    Ok(verify_checksum(&index_path.with_extension("pack"))? && verify_checksum(index_path)?)
}

/// For a pack or an index, which ends with the SHA-1 of the rest.
pub fn verify_checksum(path: &Path) -> io::Result<bool> {
    verify_file(path, |mut file| {
        let (mut hasher, mut checksum) = (Sha1::new(), [0; ID_BYTES]);
        let length = file.metadata()?.len().saturating_sub(ID_BYTES as u64);
        copy_and_hash(file.take(length), io::sink(), &mut hasher)?;
        file.read_exact(&mut checksum)?;
        Ok(hasher.finalize() == checksum)
    })
}

fn verify_file(path: &Path, is_valid: impl Fn(&File) -> io::Result<bool>) -> io::Result<bool> {
    match path.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
        Ok(metadata) if metadata.modified()? == compute_mark(&metadata) => return Ok(true),
        metadata => metadata?,
    };
    let file = reeve_platform::open_for_sync(path)?;
    let is_malformed = |error: &io::Error| error.raw_os_error().is_none();
    if !is_valid(&file).or_else(|error| if is_malformed(&error) { Ok(false) } else { Err(error) })? {
        // Git searches packs newest first, so it then prefers an intact copy of an object.
        let _ = file.set_modified(UNIX_EPOCH + EARLIEST_TIME);
        return Ok(false);
    }
    file.sync_all()?;
    reeve_platform::sync_directory(&path.with_file_name(""))?;
    mark_verified(&file);
    Ok(true)
}
