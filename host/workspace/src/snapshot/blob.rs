//! A file's mode and content, in a directory and in the object store.

use std::fs::File;
use std::io::{self, ErrorKind};

use bstr::{ByteSlice, ByteVec};
use cap_std::fs::Dir;
use serde::{Deserialize, Serialize};

use super::objects::{ObjectId, ObjectKind, ObjectWriter};

/// Git's modes.
pub const REGULAR: u32 = 0o100644;
pub const EXECUTABLE: u32 = 0o100755;
pub const SYMLINK: u32 = 0o120000;
pub const DIRECTORY: u32 = 0o40000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blob {
    pub mode: u32,
    pub id: ObjectId,
}

impl Blob {
    /// From the fields that git prints.
    pub fn parse(mode: &str, id: &str) -> Option<Self> {
        Some(Self { mode: u32::from_str_radix(mode, 8).ok()?, id: id.parse().ok()? })
    }
}

/// An open file or symbolic link.
pub enum BlobSource {
    File { file: File, mode: u32 },
    Symlink(Vec<u8>),
}

impl BlobSource {
    /// None if there is neither a file nor a link at `name`, which can happen at any time after a listing.
    pub fn open(directory: &Dir, name: &[u8]) -> io::Result<Option<Self>> {
        let path = name.to_path_lossy();
        let open = || {
            let metadata = directory.symlink_metadata(&path)?;
            if metadata.is_symlink() {
                let target = directory.read_link_contents(&path)?;
                return Ok(Some(Self::Symlink(Vec::from_path_lossy(&target).into())));
            }
            if !metadata.is_file() {
                return Ok(None);
            }
            let file = reeve_platform::open_nonblocking(directory, &path)?.into_std();
            let mode = if reeve_platform::is_executable(&metadata) { EXECUTABLE } else { REGULAR };
            Ok(file.metadata()?.is_file().then_some(Self::File { file, mode }))
        };
        open().or_else(|error: io::Error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => Ok(None),
            _ => Err(error),
        })
    }

    pub fn store(self, writer: &ObjectWriter) -> io::Result<Blob> {
        Ok(match self {
            Self::File { file, mode } => Blob { mode, id: writer.write_file(file)? },
            Self::Symlink(target) => Blob { mode: SYMLINK, id: writer.write_object(ObjectKind::Blob, target)? },
        })
    }

    /// None if the file shrinks while it is read.
    pub fn hash(self) -> io::Result<Option<Blob>> {
        Ok(match self {
            Self::File { file, mode } => {
                ObjectId::copy_blob(file.metadata()?.len(), file, io::sink())?.map(|id| Blob { mode, id })
            }
            Self::Symlink(target) => Some(Blob { mode: SYMLINK, id: ObjectId::compute(ObjectKind::Blob, &target) }),
        })
    }
}
