//! The files in `.git` that make git run programs. Snapshots cannot hold them, so they are compared separately.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::Repository;

/// A digest of each. None outside a repository.
pub fn digest_control_files(directory: &Path) -> Option<BTreeMap<String, String>> {
    let Repository { own, common, .. } = Repository::find(directory)?;
    let hooks = common.join("hooks").read_dir().into_iter().flatten().flatten();
    let hooks = hooks.map(|hook| (format!("hooks/{}", hook.file_name().to_string_lossy()), hook.path()));
    let settings = [("config", &common), ("config.worktree", &own), ("commondir", &own)];
    let files = hooks.chain(settings.map(|(name, directory)| (name.to_owned(), directory.join(name))));
    let digest = |(name, path): (String, PathBuf)| {
        let bytes = (path.is_file() && !name.ends_with(".sample")).then(|| fs::read(path).ok())??;
        let text = String::from_utf8_lossy(&bytes);
        let text: String = if name == "config" { skip_branch_sections(&text).collect() } else { text.into() };
        Some((format!(".git/{name}"), hex::encode(Sha256::digest(text))))
    };
    Some(files.filter_map(digest).collect())
}

/// Everyday work rewrites `[branch "…"]` sections, and nothing in them is run.
fn skip_branch_sections(text: &str) -> impl Iterator<Item = &str> {
    let mut in_branch = false;
    text.split_inclusive('\n').filter(move |line| {
        if line.trim_start().starts_with('[') {
            in_branch =
                line.starts_with("[branch \"") && line.trim_end().ends_with("\"]") && line.matches('[').count() == 1;
        }
        !in_branch
    })
}
