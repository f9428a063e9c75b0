//! The installed plugins: for each, `NAME.wasm` and its pinned digest in `NAME.sha256`.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use reeve_config::Home;
use reeve_wasm::Source;
use tempfile::NamedTempFile;

const DIGEST_EXTENSION: &str = "sha256";

pub struct InstalledPluginStore {
    directory: PathBuf,
    /// Prevents a reader from seeing a new component with the old one's digest.
    lock: PathBuf,
}

impl InstalledPluginStore {
    pub fn new(home: &Home) -> Self {
        Self { directory: home.data.join("plugins"), lock: home.lock_file("plugins") }
    }

    pub fn get_component_path(&self, name: &str) -> PathBuf {
        self.directory.join(name).with_extension("wasm")
    }

    fn get_digest_path(&self, name: &str) -> PathBuf {
        self.directory.join(name).with_extension(DIGEST_EXTENSION)
    }

    /// The plugin is neither replaced nor removed while the returned file is open.
    pub fn open_source(&self, name: &str) -> Result<(Source, File), String> {
        let read = || {
            let read_lock = File::create(&self.lock)?;
            read_lock.lock_shared()?;
            let digest = fs::read_to_string(self.get_digest_path(name))?.trim().into();
            Ok((Source::Installed { path: self.get_component_path(name), digest }, read_lock))
        };
        read().map_err(|error: io::Error| match error.kind() {
            ErrorKind::NotFound => "is not installed; run `reeve plugin install FILE`, or give its file's path".into(),
            _ => format!("cannot be read from {}: {error}; install it again", self.directory.display()),
        })
    }

    pub fn insert(&self, name: &str, file: &Path, digest: &str) -> io::Result<()> {
        fs::create_dir_all(&self.directory)?;
        let mut copy = NamedTempFile::new_in(&self.directory)?;
        io::copy(&mut File::open(file)?, &mut copy)?;
        let _write_lock = self.lock_for_writing()?;
        copy.persist(self.get_component_path(name))?;
        fs::write(self.get_digest_path(name), format!("{digest}\n"))
    }

    /// False if there was none.
    pub fn remove(&self, name: &str) -> io::Result<bool> {
        let _write_lock = self.lock_for_writing()?;
        let present: Vec<_> = [self.get_digest_path(name), self.get_component_path(name)]
            .into_iter()
            .filter(|path| path.exists())
            .collect();
        present.iter().try_for_each(fs::remove_file)?;
        Ok(!present.is_empty())
    }

    pub fn list_names(&self) -> io::Result<Vec<String>> {
        let entries = match fs::read_dir(&self.directory) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let digests = entries
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| path.extension() == Some(DIGEST_EXTENSION.as_ref()));
        let mut names: Vec<String> = digests.filter_map(|path| Some(path.file_stem()?.to_str()?.into())).collect();
        names.sort();
        Ok(names)
    }

    fn lock_for_writing(&self) -> io::Result<File> {
        let lock = File::create(&self.lock)?;
        lock.lock()?;
        Ok(lock)
    }
}
