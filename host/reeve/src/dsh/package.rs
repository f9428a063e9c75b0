//! The npm package `dsh-reeve`: the plugin's files, and this binary.

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::io;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use reeve_model::text::name;

use crate::mcp::{TOOL_TIMEOUT_SECONDS, ToolSet};

macro_rules! embedded {
    ($($path:literal),* $(,)?) => { &[$(($path, include_str!(concat!("bundle/", $path)))),*] };
}

const FILES: &[(&str, &str)] = embedded![
    "cordis.patch.yml",
    "harness.js",
    "index.js",
    "package.json",
    "pipe.js",
    "skills/tasks.md",
    "skills/zcode.md",
    "tool-sets.js",
    "waking.js",
    "watch.js",
];
const LICENSE: &str = include_str!("../../../../LICENSE");
/// npm's own choice of a fixed time, which makes the tarball depend on its contents alone.
const MODIFIED: u64 = 499_162_500;

pub struct Package(Vec<Entry>);

struct Entry {
    path: String,
    mode: u32,
    content: Vec<u8>,
}

impl Package {
    pub fn new(tools: ToolSet) -> io::Result<Self> {
        let text = |&(path, template): &(&str, &str)| {
            let content = template
                .replace("$VERSION", env!("CARGO_PKG_VERSION"))
                .replace("$TOOLS", &name(&tools))
                .replace("$TIMEOUT_MS", &(TOOL_TIMEOUT_SECONDS * 1000).to_string());
            Entry { path: path.into(), mode: 0o644, content: content.into() }
        };
        let binary =
            Entry { path: format!("bin/reeve{EXE_SUFFIX}"), mode: 0o755, content: fs::read(std::env::current_exe()?)? };
        Ok(Self(FILES.iter().chain(&[("LICENSE", LICENSE)]).map(text).chain([binary]).collect()))
    }

    /// As `npm pack` would make it.
    pub fn tarball(&self, compression: Compression) -> io::Result<Vec<u8>> {
        let mut encoder = GzEncoder::new(Vec::new(), compression);
        io::Write::write_all(&mut encoder, &self.archive("package/")?)?;
        encoder.finish()
    }

    /// Makes the directory, or brings an earlier bundle in it up to date.
    pub fn unpack(&self, directory: &Path) -> io::Result<()> {
        let is_bundle = directory.join("bin").join(format!("reeve{EXE_SUFFIX}")).is_file()
            && directory.join("cordis.patch.yml").is_file();
        if !is_bundle && directory.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(io::Error::other("it has other files in it; name a new or empty directory"));
        }
        tar::Archive::new(&self.archive("")?[..]).unpack(directory)
    }

    fn archive(&self, prefix: &str) -> io::Result<Vec<u8>> {
        let mut archive = tar::Builder::new(Vec::new());
        for Entry { path, mode, content } in &self.0 {
            let mut header = tar::Header::new_ustar();
            header.set_size(content.len() as u64);
            header.set_mode(*mode);
            header.set_mtime(MODIFIED);
            header.set_uid(0);
            header.set_gid(0);
            archive.append_data(&mut header, format!("{prefix}{path}"), &content[..])?;
        }
        archive.into_inner()
    }
}
