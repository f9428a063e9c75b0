//! Detects that a file has changed, without reading it.

use std::fs::Metadata;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::os;

/// A second change within this time of the first may leave a file's times unchanged. The coarse value is for file
/// systems that store whole seconds.
const TIME_RESOLUTION: Duration = Duration::from_millis(100);
const COARSE_TIME_RESOLUTION: Duration = Duration::from_secs(2);

/// Differs after a file's content or mode has changed, or after another file has replaced it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileFingerprint {
    /// The part that changes only when the file is replaced.
    pub identity: (u64, Option<SystemTime>),
    changed_at: Option<SystemTime>,
    modified_at: Option<SystemTime>,
    length: u64,
}

impl FileFingerprint {
    pub fn new(metadata: &Metadata) -> Self {
        Self {
            identity: (os::get_file_id(metadata), metadata.created().ok()),
            changed_at: os::get_change_time(metadata),
            modified_at: metadata.modified().ok(),
            length: metadata.len(),
        }
    }

    /// Follows symbolic links. None if there is no file at `path`.
    pub fn read(path: impl AsRef<Path>) -> Option<Self> {
        path.as_ref().metadata().ok().as_ref().map(Self::new)
    }

    pub fn to_digest(self) -> u64 {
        BuildHasherDefault::<DefaultHasher>::new().hash_one(self)
    }

    /// False if the file changed so shortly before `read_at` that a further change could go undetected. Nothing may have
    /// changed the file between the reading of its metadata and `read_at`.
    pub fn is_settled(self, read_at: SystemTime) -> bool {
        self.changed_at.is_some_and(|changed_at| {
            let is_coarse = changed_at.duration_since(UNIX_EPOCH).is_ok_and(|time| time.subsec_nanos() == 0);
            changed_at + if is_coarse { COARSE_TIME_RESOLUTION } else { TIME_RESOLUTION } < read_at
        })
    }

    /// None unless it is settled.
    pub fn to_cache_key(self, read_at: SystemTime) -> Option<u64> {
        self.is_settled(read_at).then(|| self.to_digest())
    }

    pub fn has_changed_since(self, time: SystemTime) -> bool {
        self.changed_at.or(self.modified_at).is_none_or(|changed_at| changed_at >= time)
    }
}
