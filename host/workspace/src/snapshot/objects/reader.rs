//! Streams blobs out of the store.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use super::id::ObjectId;
use super::store::ObjectStore;

/// Reads any number of blobs through one git process.
pub struct BlobReader<'a> {
    store: &'a ObjectStore,
    process: Option<CatFile>,
}

struct CatFile {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl<'a> BlobReader<'a> {
    pub fn new(store: &'a ObjectStore) -> Self {
        Self { store, process: None }
    }

    /// Fails unless the bytes written to `output` have this id. The reader stays usable after a failure.
    pub fn copy_blob(&mut self, id: ObjectId, output: impl Write) -> io::Result<()> {
        let mut process = self.process.take().map_or_else(|| CatFile::spawn(self.store), Ok)?;
        process.child.stdin.as_mut().expect("stdin is piped").write_all(format!("{id}\n").as_bytes())?;
        let mut header = String::new();
        process.output.read_line(&mut header)?;
        let damaged = || io::Error::other(format!("snapshot object {id} is missing or damaged"));
        let size = header.trim().parse().map_err(|_| damaged())?;
        if ObjectId::copy_blob(size, &mut process.output, output)? != Some(id) {
            return Err(damaged());
        }
        process.output.skip_until(b'\n')?;
        self.process = Some(process);
        Ok(())
    }
}

impl CatFile {
    fn spawn(store: &ObjectStore) -> io::Result<Self> {
        let mut git = store.git().args(["cat-file", "--batch=%(objectsize)"]).discard_stderr();
        git.0.stdin(Stdio::piped());
        let mut child = git.spawn()?;
        Ok(Self { output: BufReader::new(child.stdout.take().expect("stdout is piped")), child })
    }
}

impl Drop for CatFile {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}
