//! Three-way merges of one file.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use sha2::{Digest, Sha256};

use super::blob::{Blob, SYMLINK};
use super::objects::{BlobReader, MAX_TEXT_BYTES, ObjectStore, ObjectWriter, copy_and_hash};
use crate::git::Git;

pub struct Merger<'a> {
    store: &'a ObjectStore,
    reader: BlobReader<'a>,
}

impl<'a> Merger<'a> {
    pub fn new(store: &'a ObjectStore) -> Self {
        Self { store, reader: BlobReader::new(store) }
    }

    /// Merges the change from `base` to `theirs` into `ours`, which has `our_mode`, and stores the result. None on a
    /// conflict, and for a binary file or a link.
    pub fn merge_file(
        &mut self,
        writer: &ObjectWriter,
        mut ours: File,
        our_mode: u32,
        [base, theirs]: [Blob; 2],
    ) -> io::Result<Option<Blob>> {
        let is_text = |file: &File| io::Result::Ok(file.metadata()?.len() <= MAX_TEXT_BYTES);
        if [base.mode, theirs.mode].contains(&SYMLINK) || !is_text(&ours)? {
            return Ok(None);
        }
        let scratch = self.store.create_scratch_directory()?;
        let [result_path, base_path, their_path] = ["ours", "base", "theirs"].map(|name| scratch.path().join(name));
        io::copy(&mut ours, &mut File::create(&result_path)?)?;
        for (blob, path) in [(base, &base_path), (theirs, &their_path)] {
            let file = File::create(path)?;
            self.reader.copy_blob(blob.id, &file)?;
            if !is_text(&file)? {
                return Ok(None);
            }
        }

        // Merging a change into a file that has it could add its lines twice, so each result leaves a marker file.
        let change_digests = [compute_digest(&base_path)?, compute_digest(&their_path)?].concat();
        let find_marker = || {
            let key = Sha256::new_with_prefix(compute_digest(&result_path)?).chain_update(&change_digests).finalize();
            io::Result::Ok(self.store.git_directory.join("indexes").join(format!("{}.merged", hex::encode(key))))
        };
        if !find_marker()?.exists() {
            let git = Git::at(scratch.path()).env("GIT_DIR", &self.store.git_directory);
            if git.args(["merge-file", "ours", "base", "theirs"]).run().is_err() {
                return Ok(None);
            }
            fs::write(find_marker()?, "")?;
        }
        let mode = if our_mode == base.mode { theirs.mode } else { our_mode };
        Ok(Some(Blob { mode, id: writer.write_file(File::open(result_path)?)? }))
    }
}

fn compute_digest(path: &Path) -> io::Result<[u8; 32]> {
    let mut hasher = Sha256::new();
    copy_and_hash(File::open(path)?, io::sink(), &mut hasher)?;
    Ok(hasher.finalize().into())
}
