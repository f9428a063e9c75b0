//! File operations inside a workspace, while no process of its task is running.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::Path;

use cap_std::fs::Dir;
use reeve_platform::{grant_owner_access, remove_tree, set_modified};

use crate::listing::{list_parents, to_path};

/// A larger file is copied by its path, which lets a file system clone it.
const MAX_STREAMED_BYTES: u64 = 64 << 10;

/// Copies a file, with its permissions and modification time, or a link. `metadata` is that of `source`. Returns that of
/// the copy.
pub fn copy_entry(source: &Path, metadata: &Metadata, target: &Path) -> io::Result<Metadata> {
    if metadata.is_symlink() {
        let directory = Dir::open_ambient_dir(target.with_file_name(""), cap_std::ambient_authority())?;
        let name = target.file_name().unwrap_or_default();
        reeve_platform::create_symlink(&directory, &fs::read_link(source)?, name.as_ref())?;
        return target.symlink_metadata();
    }
    if !metadata.is_file() {
        return Err(io::ErrorKind::NotFound.into());
    }
    if metadata.len() > MAX_STREAMED_BYTES {
        fs::copy(source, target)?;
        return set_modified(target, metadata.modified()?).and_then(|()| target.metadata());
    }
    let (mut input, mut output) = (File::open(source)?, File::create_new(target)?);
    io::copy(&mut input, &mut output)?;
    output.set_modified(metadata.modified()?)?;
    output.set_permissions(metadata.permissions())?;
    output.metadata()
}

/// Creates the missing directories above `name`. False if a file or a link is in the place of one.
pub fn create_parents(root: &Path, name: &[u8]) -> io::Result<bool> {
    for parent in list_parents(name).map(|parent| to_path(root, parent)) {
        match parent.symlink_metadata() {
            Ok(metadata) if metadata.is_dir() => {}
            Ok(_) => return Ok(false),
            Err(_) => fs::create_dir(parent)?,
        }
    }
    Ok(true)
}

/// Whether `name` is a directory that is reached through no link.
pub fn is_real_directory(root: &Path, name: &[u8]) -> bool {
    let is_directory = |name| to_path(root, name).symlink_metadata().is_ok_and(|metadata| metadata.is_dir());
    list_parents(name).chain([name]).all(is_directory)
}

/// Moves a file or a tree. Two directories are merged, and anything else at `target` is replaced.
pub fn move_tree(source: &Path, target: &Path) -> io::Result<()> {
    let (mut unvisited, mut emptied) = (vec![(source.to_owned(), target.to_owned())], Vec::new());
    while let Some((source, target)) = unvisited.pop() {
        let metadata = source.symlink_metadata()?;
        if metadata.is_dir() {
            grant_owner_access(&source, &metadata)?;
        }
        if metadata.is_dir() && target.symlink_metadata().is_ok_and(|existing| existing.is_dir()) {
            for entry in source.read_dir()? {
                let name = entry?.file_name();
                unvisited.push((source.join(&name), target.join(name)));
            }
            emptied.push(source);
        } else {
            remove_tree(&target)?;
            fs::rename(source, target)?;
        }
    }
    emptied.iter().rev().try_for_each(fs::remove_dir)
}
