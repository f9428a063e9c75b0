//! Installs the bundle into one of dsh's profiles.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::{Path, PathBuf};
use std::process::Command;

use reeve_api::{Home, Result};
use reeve_model::Code;
use reeve_worker::Launch;

/// The tarball is kept, since pnpm reads it again whenever the profile's packages change. The one that it
/// replaces is deleted, which is why each profile has a directory to itself.
pub fn install(home: &Home, tarball: &[u8], profile: &str) -> Result<()> {
    let directory = home.data.join("bundles").join(digest((dsh_home(), std::env::home_dir(), profile)));
    let path = keep(&directory, tarball)?;
    let by_hand = format!("dsh plugin --profile {profile} add {:?}", path.display().to_string());
    let dsh = find("dsh").map_err(|error| {
        Code::NotInstalled.with_message(format!("{error}. Where you can run dsh, finish with: {by_hand}"))
    })?;
    let mut command = Command::new(dsh);
    command.args(["plugin", "--profile", profile, "add"]).arg(&path).stdout(std::io::stderr());
    match command.status()? {
        status if status.success() => {
            let replaced = directory.read_dir()?.flatten().map(|entry| entry.path()).filter(|other| *other != path);
            replaced.for_each(|other| drop(std::fs::remove_file(other)));
            Ok(())
        }
        status => Err(Code::NotInstalled.with_message(format!("`{by_hand}` failed ({status}); its output says why"))),
    }
}

/// Dsh makes the two of its own when they are first used.
pub fn has_profile(name: &str) -> bool {
    let home = dsh_home().or_else(|| Some(std::env::home_dir()?.join(".dsh")));
    ["web", "headless"].contains(&name) || home.is_some_and(|home| home.join("profiles").join(name).exists())
}

fn dsh_home() -> Option<PathBuf> {
    std::path::absolute(std::env::var_os("DSH_HOME")?).ok()
}

/// Its name follows from its content, because a profile's lock file pins what a path holds.
fn keep(directory: &Path, tarball: &[u8]) -> std::io::Result<PathBuf> {
    let path = directory.join(format!("dsh-reeve-{}.tgz", digest(tarball)));
    reeve_platform::create_private_directory(directory)?;
    reeve_platform::replace_file(&path, tarball)?;
    Ok(path)
}

fn digest(content: impl Hash) -> String {
    format!("{:016x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(content))
}

/// On Windows, npm installs `dsh.cmd`, which [`Command`] would not find by itself.
fn find(program: &str) -> std::io::Result<PathBuf> {
    let environment = std::env::var("PATH").into_iter().map(|path| ("PATH".into(), path)).collect();
    Launch { command: vec![program.into()], directory: std::env::current_dir()?, environment, sandbox: None }
        .find_program()
}
