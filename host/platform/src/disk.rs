//! File operations that are safe against a crash, a full disk and a deep tree.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use crate::os;

/// Free space that bulk writes leave for the database and for other tasks. On a small disk it is an eighth.
const FREE_SPACE_MARGIN: u64 = 64 << 20;
const SPACE_CHECK_INTERVAL: u64 = 1 << 20;
/// More than the database's write-ahead log needs for one step of `prune`.
const RESERVE_BYTES: u64 = 8 << 20;
/// Bounds the stack, the open descriptors and the path length of a deletion.
const MAX_DELETION_DEPTH: usize = 8;

/// Replaces a file atomically and durably. It keeps its permissions, and a new file is private.
pub fn replace_file(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    let directory = std::path::absolute(path)?.with_file_name("");
    let mut temporary = tempfile::NamedTempFile::new_in(&directory)?;
    temporary.as_file_mut().write_all(content.as_ref())?;
    if let Ok(old) = path.metadata() {
        temporary.as_file().set_permissions(old.permissions())?;
    }
    temporary.as_file().sync_all()?;
    temporary.persist(path)?;
    os::sync_directory(&directory)
}

/// Deletes a file or a directory tree of any depth, including directories that their owner may not write. A missing
/// `root` is no error.
pub fn remove_tree(root: &Path) -> io::Result<()> {
    match root.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        Ok(metadata) if !metadata.is_dir() => return fs::remove_file(root),
        metadata => metadata?,
    };
    while empty_directory(root, root, 0)? > 0 {}
    fs::remove_dir(root)
}

/// Deletes the entries of `directory`, but moves directories below [`MAX_DELETION_DEPTH`] up into `root`. Returns how
/// many it moved.
fn empty_directory(root: &Path, directory: &Path, depth: usize) -> io::Result<usize> {
    os::create_private_directory(directory)?;
    let mut moved_count = 0;
    for entry in directory.read_dir()?.collect::<io::Result<Vec<_>>>()? {
        let path = entry.path();
        if !entry.file_type()?.is_dir() {
            // On Windows, a link to a directory is removed as a directory.
            fs::remove_file(&path).or_else(|error| fs::remove_dir(&path).map_err(|_| error))?;
        } else if depth < MAX_DELETION_DEPTH {
            moved_count += empty_directory(root, &path, depth + 1)?;
            fs::remove_dir(path)?;
        } else {
            os::create_private_directory(&path)?;
            fs::rename(path, root.join(format!("{:016x}", fastrand::u64(..))))?;
            moved_count += 1;
        }
    }
    Ok(moved_count)
}

/// Stops a bulk write before it fills the disk, where it would make other tasks fail too.
pub struct SpaceMonitor {
    directory: PathBuf,
    byte_count: AtomicU64,
}

impl SpaceMonitor {
    pub fn new(directory: &Path) -> Self {
        Self { directory: directory.into(), byte_count: AtomicU64::new(0) }
    }

    /// Call it before writing `byte_count` more bytes.
    pub fn check_write(&self, byte_count: u64) -> io::Result<()> {
        let previous = self.byte_count.fetch_add(byte_count, Ordering::Relaxed);
        if previous % SPACE_CHECK_INTERVAL + byte_count < SPACE_CHECK_INTERVAL {
            return Ok(());
        }
        let stats = fs4::statvfs(&self.directory)?;
        let margin = FREE_SPACE_MARGIN.min(stats.total_space() / 8);
        // Some network file systems report no size.
        if stats.total_space() == 0 || stats.available_space() >= byte_count + margin {
            return Ok(());
        }
        let message = "there is not enough free space on the disk of Reeve's home; free some, run `reeve prune`, or have \
                       git ignore large files";
        Err(io::Error::new(io::ErrorKind::StorageFull, message))
    }
}

/// A file that holds disk space for when the disk is full, since freeing space means writing to the database first.
#[derive(Clone)]
pub struct DiskReserve(PathBuf);

impl DiskReserve {
    pub fn new(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn release_if_disk_is_full(&self) {
        if fs4::available_space(&self.0).is_ok_and(|available| available < RESERVE_BYTES) {
            let _ = fs::remove_file(&self.0);
        }
    }

    /// Allocates the file, if the disk has room to spare.
    pub fn restore(&self) {
        let is_allocated = self.0.metadata().is_ok_and(|file| file.len() == RESERVE_BYTES);
        let has_room = || fs4::available_space(self.0.with_file_name("")).is_ok_and(|free| free > 2 * RESERVE_BYTES);
        if !is_allocated && has_room() {
            let _ = File::create(&self.0).and_then(|file| fs4::FileExt::allocate(&file, RESERVE_BYTES));
        }
    }
}
