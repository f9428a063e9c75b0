//! The files of the object store.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::ZlibEncoder;
use reeve_platform::{remove_tree, replace_file};
use tempfile::{NamedTempFile, TempDir, TempPath};

use super::id::{ObjectId, ObjectKind};
use super::integrity::{mark_verified, verify_checksum, verify_loose_object};
use super::pack::StagedPack;
use crate::git::{Git, GitError};

/// A larger file counts as binary, so git never holds it in memory to count or merge its lines.
pub const MAX_TEXT_BYTES: u64 = 16 << 20;
/// These outrank a project's `.gitattributes`, so that diffs are of the stored bytes.
const ATTRIBUTES: &str = "* -text -filter -ident -working-tree-encoding !diff !merge\n";
const CONFIG: &str = "[core]\nrepositoryformatversion = 0\ncompression = 1\nlongpaths = true\nquotepath = false\n";
const DIRECTORIES: [&str; 5] = ["objects", "objects/pack", "refs", "info", "indexes"];
const FILES: [&str; 3] = ["info/attributes", "config", "HEAD"];
const TEMPORARY_DIRECTORY: &str = "tmp";

/// An object that is held in memory.
pub struct Object {
    pub id: ObjectId,
    pub kind: ObjectKind,
    pub content: Vec<u8>,
}

pub struct ObjectStore {
    pub git_directory: PathBuf,
}

impl ObjectStore {
    /// Creates or repairs the git directory, and deletes the temporary files of an earlier process.
    pub fn open(git_directory: PathBuf) -> io::Result<Self> {
        fs::create_dir_all(&git_directory)?;
        for path in list_directory(&git_directory)? {
            if !DIRECTORIES.iter().chain(&FILES).any(|name| path == git_directory.join(name)) {
                // A git process of a killed service may still write there. The next start deletes what is left.
                let _ = remove_tree(&path);
            }
        }
        let store = Self { git_directory };
        store.repair_layout().map(|()| store)
    }

    /// Restores the directories and files that make it a git directory, since they can be deleted at any time.
    pub fn repair_layout(&self) -> io::Result<()> {
        for name in DIRECTORIES.iter().chain([&TEMPORARY_DIRECTORY]) {
            let path = self.git_directory.join(name);
            if !path.is_dir() {
                fs::create_dir_all(path)?;
            }
        }
        let is_posix = cfg!(unix);
        let config = format!("{CONFIG}filemode = {is_posix}\nprotectNTFS = {}\n", !is_posix);
        for (name, content) in FILES.into_iter().zip([ATTRIBUTES, &config, "ref: refs/heads/none\n"]) {
            let path = self.git_directory.join(name);
            if !fs::read(&path).is_ok_and(|stored| stored == content.as_bytes()) {
                replace_file(&path, content)?;
            }
        }
        Ok(())
    }

    /// Rebuilds the missing or damaged index of each intact pack.
    pub fn rebuild_pack_indexes(&self) -> io::Result<()> {
        for pack in list_directory(&self.pack_directory())? {
            let index = pack.with_extension("idx");
            if pack.extension() == Some("pack".as_ref()) && !verify_checksum(&index)? && verify_checksum(&pack)? {
                let scratch = self.create_scratch_directory()?;
                let rebuilt = scratch.path().join("pack.idx");
                self.git().args(["index-pack", "-o"]).args([&rebuilt, &pack]).run()?;
                self.install(vec![(open_temporary_file(rebuilt)?, index)])?;
            }
        }
        Ok(())
    }

    /// A git command that reads the store in bounded memory.
    pub fn git(&self) -> Git {
        let threshold = format!("core.bigFileThreshold={MAX_TEXT_BYTES}");
        let settings = [&threshold, "core.packedGitWindowSize=8m", "core.packedGitLimit=32m"];
        let git = Git::at(&self.git_directory).env("GIT_DIR", &self.git_directory);
        git.args(settings.into_iter().flat_map(|setting| ["-c", setting]))
    }

    pub fn temporary_directory(&self) -> PathBuf {
        self.git_directory.join(TEMPORARY_DIRECTORY)
    }

    pub fn create_scratch_directory(&self) -> io::Result<TempDir> {
        tempfile::tempdir_in(self.temporary_directory())
    }

    fn objects_directory(&self) -> PathBuf {
        self.git_directory.join("objects")
    }

    pub fn pack_directory(&self) -> PathBuf {
        self.objects_directory().join("pack")
    }

    pub fn loose_path(&self, id: ObjectId) -> PathBuf {
        let name = id.to_string();
        self.objects_directory().join(&name[..2]).join(&name[2..])
    }

    pub fn list_pack_indexes(&self) -> io::Result<Vec<PathBuf>> {
        let mut paths = list_directory(&self.pack_directory())?;
        paths.retain(|path| path.extension() == Some("idx".as_ref()));
        Ok(paths)
    }

    /// Each file in the directories of loose objects, with the id that its name stands for, if any.
    pub fn list_loose_files(&self) -> io::Result<Vec<(PathBuf, Option<ObjectId>)>> {
        let mut files = Vec::new();
        for prefix in (0..=u8::MAX).map(|byte| format!("{byte:02x}")) {
            let directory = self.objects_directory().join(&prefix);
            for path in if directory.is_dir() { list_directory(&directory)? } else { Vec::new() } {
                let id = path.file_name().and_then(|name| format!("{prefix}{}", name.display()).parse().ok());
                files.push((path, id));
            }
        }
        Ok(files)
    }

    /// The loose objects and packs that fail verification.
    pub fn find_damaged_files(&self) -> io::Result<Vec<PathBuf>> {
        let mut damaged = Vec::new();
        for (path, id) in self.list_loose_files()? {
            if let Some(id) = id
                && !verify_loose_object(&path, id)?
            {
                damaged.push(path);
            }
        }
        for path in self.list_pack_indexes()?.into_iter().flat_map(|index| [index.with_extension("pack"), index]) {
            if !verify_checksum(&path)? {
                damaged.push(path);
            }
        }
        Ok(damaged)
    }

    pub fn install_loose_objects(&self, objects: &[Object]) -> io::Result<()> {
        let stage = |Object { id, kind, content }: &Object| {
            let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(kind.format_header(content.len() as u64).as_bytes())?;
            encoder.write_all(content)?;
            let mut file = NamedTempFile::new_in(self.temporary_directory())?;
            file.write_all(&encoder.finish()?)?;
            Ok((file, self.loose_path(*id)))
        };
        self.install(objects.iter().map(stage).collect::<io::Result<_>>()?)
    }

    pub fn install_pack(&self, StagedPack { name, pack, index }: StagedPack) -> io::Result<()> {
        let path = self.pack_directory().join(name);
        // Git finds a pack by its index, so that comes last.
        self.install(vec![(pack, path.with_extension("pack")), (index, path.with_extension("idx"))])
    }

    /// Renames each file to its path. No file has its name before its content is on disk, or its mark before its name.
    fn install(&self, files: Vec<(NamedTempFile, PathBuf)>) -> io::Result<()> {
        files.iter().try_for_each(|(file, _)| file.as_file().sync_all())?;
        let (mut installed, mut directories) = (Vec::new(), BTreeSet::new());
        for (file, path) in files {
            let directory = path.with_file_name("");
            fs::create_dir_all(&directory)?;
            directories.extend([directory, self.objects_directory()]);
            installed.push(file.persist(path)?);
        }
        directories.iter().try_for_each(|directory| reeve_platform::sync_directory(directory))?;
        installed.iter().for_each(mark_verified);
        Ok(())
    }
}

/// Takes over a file that git has written.
pub fn open_temporary_file(path: PathBuf) -> io::Result<NamedTempFile> {
    Ok(NamedTempFile::from_parts(reeve_platform::open_for_sync(&path)?, TempPath::try_from_path(path)?))
}

/// For a snapshot that git cannot read. Its kind is `InvalidData`.
pub fn describe_damage(cause: impl std::fmt::Display) -> io::Error {
    let message = format!(
        "the task's snapshots in Reeve's home are missing or damaged, so its changes cannot be listed, applied or \
         reverted. No file of the task's directory was changed; see `reeve doctor` ({cause})"
    );
    io::Error::new(io::ErrorKind::InvalidData, message)
}

/// Git exits with code 128 if it cannot read an object. Any other error, such as a failure to start it, is unchanged.
pub fn explain_git_error(error: io::Error) -> io::Error {
    match error.get_ref().and_then(|inner| inner.downcast_ref::<GitError>()) {
        Some(GitError { status, stderr }) if status.code() == Some(128) => {
            describe_damage(stderr.lines().last().unwrap_or_default())
        }
        _ => error,
    }
}

pub fn list_directory(directory: &Path) -> io::Result<Vec<PathBuf>> {
    directory.read_dir()?.map(|entry| Ok(entry?.path())).collect()
}
