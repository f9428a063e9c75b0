//! Git's object ids.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::{fmt, str};

use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};

pub const ID_BYTES: usize = 20;
const BUFFER_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ObjectId(pub [u8; ID_BYTES]);

/// The values are the type codes of the pack format.
#[derive(Clone, Copy)]
pub enum ObjectKind {
    Tree = 2,
    Blob = 3,
}

impl ObjectKind {
    /// What precedes the content, in a loose object and in the input of its id.
    pub fn format_header(self, size: u64) -> String {
        match self {
            Self::Tree => format!("tree {size}\0"),
            Self::Blob => format!("blob {size}\0"),
        }
    }
}

impl ObjectId {
    pub fn compute(kind: ObjectKind, content: &[u8]) -> Self {
        Self(Sha1::new_with_prefix(kind.format_header(content.len() as u64)).chain_update(content).finalize().into())
    }

    /// Copies a blob of `size` bytes and returns its id, or none if `input` ends early.
    pub fn copy_blob(size: u64, input: impl Read, output: impl Write) -> io::Result<Option<Self>> {
        let mut hasher = Sha1::new_with_prefix(ObjectKind::Blob.format_header(size));
        let byte_count = copy_and_hash(input.take(size), output, &mut hasher)?;
        Ok((byte_count == size).then(|| Self(hasher.finalize().into())))
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl str::FromStr for ObjectId {
    type Err = io::Error;

    fn from_str(text: &str) -> io::Result<Self> {
        hex::FromHex::from_hex(text).map(Self).map_err(|_| io::Error::other(format!("{text:?} is not an object id")))
    }
}

/// As [`io::copy`], and also updates `hasher`.
pub fn copy_and_hash(input: impl Read, mut output: impl Write, hasher: &mut impl Digest) -> io::Result<u64> {
    let (mut input, mut byte_count) = (BufReader::with_capacity(BUFFER_BYTES, input), 0);
    while let chunk @ [_, ..] = input.fill_buf()? {
        let length = chunk.len();
        hasher.update(chunk);
        output.write_all(chunk)?;
        input.consume(length);
        byte_count += length as u64;
    }
    Ok(byte_count)
}
