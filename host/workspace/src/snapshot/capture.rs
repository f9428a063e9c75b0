//! Stores the files of a listing.

use std::io::{self, ErrorKind};
use std::path::Path;

use bstr::{BString, ByteSlice};
use cap_std::fs::Dir;
use rayon::prelude::*;
use reeve_model::Snapshot;

use super::blob::{Blob, BlobSource};
use super::manifest::{Manifest, ManifestEntry};
use super::objects::{ObjectStore, ObjectWriter};
use super::tree::write_tree;

pub struct Capture {
    pub manifest: Manifest,
    /// Files that are left out because the user may not read them.
    pub unreadable: Vec<BString>,
}

/// A file's name, with its blob if that is known.
pub type ListedFile<'a> = (&'a [u8], Option<Blob>);

/// `files` are sorted by name, each with its cache key. A file is read unless `cached` has that key.
pub fn capture_files(
    store: &ObjectStore,
    directory: &Path,
    files: impl IntoIterator<Item = (BString, Option<u64>)>,
    cached: &[ManifestEntry],
) -> io::Result<Capture> {
    let (files, mut cached) = (Vec::from_iter(files), cached.iter().peekable());
    let mut listed = Vec::with_capacity(files.len());
    for (name, cache_key) in &files {
        while cached.next_if(|entry| entry.name < *name).is_some() {}
        let unchanged =
            cached.next_if(|entry| entry.name == *name && cache_key.is_some() && entry.cache_key == *cache_key);
        listed.push((&name[..], unchanged.map(|entry| entry.blob)));
    }
    let (snapshot, unreadable) = store_files(store, directory, &mut listed, true)?;
    let blobs: Vec<_> = listed.into_iter().map(|(_, blob)| blob).collect();
    let entries = files
        .into_iter()
        .zip(blobs)
        .filter_map(|((name, cache_key), blob)| Some(ManifestEntry { name, cache_key, blob: blob? }));
    Ok(Capture { manifest: Manifest { snapshot, entries: entries.collect() }, unreadable })
}

/// Stores those of the sorted `files` whose blob is unknown, and sets it unless the file is gone or unreadable. Returns
/// the snapshot, which is on disk, and the unreadable files.
///
/// With `verifies`, it also stores each file of which the store lacks an intact copy, and so repairs the store.
pub fn store_files(
    store: &ObjectStore,
    directory: &Path,
    files: &mut [ListedFile],
    verifies: bool,
) -> io::Result<(Snapshot, Vec<BString>)> {
    let (writer, root) = (ObjectWriter::new(store)?, Dir::open_ambient_dir(directory, cap_std::ambient_authority())?);
    let is_missing = |(_, blob): &&mut ListedFile| blob.is_none_or(|blob| verifies && !writer.contains(blob.id));
    let missing: Vec<_> = files.iter_mut().filter(is_missing).collect();
    let store_file = |(name, blob): &mut ListedFile| {
        *blob = None;
        let stored = match BlobSource::open(&root, name) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return Ok(Some(BString::from(*name))),
            source => source.and_then(|source| source.map(|source| source.store(&writer)).transpose()),
        };
        *blob = stored
            .map_err(|error| io::Error::new(error.kind(), format!("cannot store {}: {error}", name.as_bstr())))?;
        io::Result::Ok(None)
    };
    let unreadable =
        missing.into_par_iter().map(store_file).filter_map(Result::transpose).collect::<io::Result<_>>()?;
    let snapshot = write_tree(&writer, files.iter().filter_map(|&(name, blob)| Some((name, blob?))))?;
    writer.commit().map(|()| (snapshot, unreadable))
}
