//! Compiled components on disk.
//!
//! Wasmtime's own cache has no checksum, so it would run damaged code. Here each entry begins with one, and an entry
//! that is cut short, damaged or still being written is compiled anew.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};
use wasmtime::Engine;
use wasmtime::component::Component;

const CHECKSUM_BYTES: usize = 32;
const KEPT_UNUSED: Duration = Duration::from_hours(30 * 24);

/// `digest` is that of `bytes`. A cache that cannot be written only costs time.
pub fn compile(engine: &Engine, directory: &Path, digest: &str, bytes: &[u8]) -> wasmtime::Result<Component> {
    let path = entry(engine, directory, digest);
    if let Some(component) = read(engine, &path, digest) {
        return Ok(component);
    }
    let component = Component::from_binary(engine, bytes)?;
    let code = component.serialize()?;
    let written = fs::create_dir_all(directory)
        .and_then(|()| fs::write(&path, [&checksum(digest, &code)[..], &code].concat()))
        .and_then(|()| remove_unused(directory));
    if let Err(error) = written {
        tracing::warn!("the cache {} cannot be written: {error}", directory.display());
    }
    Ok(component)
}

fn entry(engine: &Engine, directory: &Path, digest: &str) -> PathBuf {
    let mut compiler = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut compiler);
    directory.join(format!("{digest}-{:016x}", compiler.finish()))
}

#[allow(unsafe_code)]
fn read(engine: &Engine, path: &Path, digest: &str) -> Option<Component> {
    let entry = fs::read(path).ok()?;
    let (_, code) = entry.split_at_checked(CHECKSUM_BYTES).filter(|(sum, code)| *sum == checksum(digest, code))?;
    let _ = File::options().write(true).open(path).and_then(|file| file.set_modified(SystemTime::now()));
    // SAFETY: only the user can write the directory, and the checksum shows that these are the bytes that `serialize`
    // gave. Wasmtime itself refuses those of another version or configuration.
    unsafe { Component::deserialize(engine, code) }.ok()
}

fn checksum(digest: &str, code: &[u8]) -> [u8; CHECKSUM_BYTES] {
    Sha256::new().chain_update(digest).chain_update(code).finalize().into()
}

fn remove_unused(directory: &Path) -> io::Result<()> {
    for entry in fs::read_dir(directory)?.flatten() {
        let used = entry.metadata().and_then(|found| found.modified());
        if used.is_ok_and(|used| used.elapsed().is_ok_and(|idle| idle > KEPT_UNUSED)) {
            let _ = fs::remove_file(entry.path());
        }
    }
    Ok(())
}
