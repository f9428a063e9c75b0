//! Reads small text files in the encodings that editors and shells write.

use std::io;
use std::path::Path;

pub fn read_text(path: &Path, max_bytes: u64) -> io::Result<String> {
    if path.metadata()?.is_dir() {
        return Err(io::Error::other("it is a directory"));
    }
    let mut bytes = Vec::new();
    io::Read::read_to_end(&mut io::Read::take(std::fs::File::open(path)?, max_bytes + 1), &mut bytes)?;
    if bytes.len() as u64 > max_bytes {
        return Err(io::Error::other(format!("it is larger than {} KiB", max_bytes >> 10)));
    }
    decode_text(&bytes).ok_or_else(|| io::Error::other("it is not UTF-8; save it as that"))
}

/// UTF-8, or whatever a byte-order mark says: Windows PowerShell's `>` writes UTF-16.
pub fn decode_text(bytes: &[u8]) -> Option<String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    (!is_malformed).then(|| text.into())
}
