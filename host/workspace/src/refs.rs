//! A repository's refs, read without starting git where they are files.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use crate::git::{self, Git};
use crate::subtree::Subtree;

pub const HEAD: &str = "HEAD";
pub const STASH: &str = "refs/stash";
const SYMBOLIC_PREFIX: &str = "ref: ";

/// By full name, including `HEAD`: an object id, or `ref: ` and another name.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Refs(pub BTreeMap<String, String>);

impl Refs {
    /// `own` and `common` are the git directories of one working tree.
    pub fn read(own: &Path, common: &Path) -> io::Result<Self> {
        if common.join("reftable").is_dir() {
            return Self::read_with_git(own);
        }
        let read_text = |path: &Path| fs::read(path).map(|bytes| bytes.trim().to_str_lossy().into_owned());
        // Loose refs first: git writes a ref into `packed-refs` before it deletes the loose file.
        let loose = Subtree::new(common, b"refs").list_files().filter(|(name, _)| !name.ends_with(b".lock"));
        let loose = loose.filter_map(|(name, _)| {
            Some((name.to_str().ok()?.into(), read_text(&common.join(name.to_str().ok()?)).ok()?))
        });
        let loose: Vec<(String, String)> =
            loose.chain(read_text(&own.join(HEAD)).map(|head| (HEAD.into(), head))).collect();
        let packed = read_text(&common.join("packed-refs")).unwrap_or_default();
        let packed = packed.lines().filter_map(|line| line.split_once(' ')).map(|(id, name)| (name.into(), id.into()));
        let is_valid = |(_, value): &(String, String)| value.starts_with(SYMBOLIC_PREFIX) || is_object_id(value);
        Ok(Self(packed.chain(loose).filter(is_valid).collect()))
    }

    fn read_with_git(git_directory: &Path) -> io::Result<Self> {
        let git = || Git::at(git_directory).env("GIT_DIR", git_directory);
        let format = "--format=%(refname) %(if)%(symref)%(then)ref: %(symref)%(else)%(objectname)%(end)";
        let listing = git::decode_line(git().args(["for-each-ref", format]).run()?);
        let head = match git().args(["symbolic-ref", HEAD]).run() {
            Ok(branch) => format!("{SYMBOLIC_PREFIX}{}", git::decode_line(branch)),
            Err(_) => git::decode_line(git().args(["rev-parse", HEAD]).run()?),
        };
        let entries = listing.lines().filter_map(|line| line.split_once(' ')).chain([(HEAD, head.as_str())]);
        Ok(Self(entries.map(|(name, value)| (name.into(), value.into())).collect()))
    }

    /// Into a git directory that has no refs yet.
    pub fn write(&self, git_directory: &Path) -> io::Result<()> {
        let mut packed = String::new();
        for (name, value) in &self.0 {
            if name == HEAD || value.starts_with(SYMBOLIC_PREFIX) {
                let path = git_directory.join(name);
                fs::create_dir_all(path.with_file_name(""))?;
                fs::write(path, format!("{value}\n"))?;
            } else {
                packed += &format!("{value} {name}\n");
            }
        }
        fs::write(git_directory.join("packed-refs"), packed)
    }

    /// None for a symbolic ref.
    pub fn get_id(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| is_object_id(value))
    }

    /// The branch that is checked out, or else `HEAD`.
    pub fn get_head_name(&self) -> &str {
        self.0.get(HEAD).and_then(|head| head.strip_prefix(SYMBOLIC_PREFIX)).unwrap_or(HEAD)
    }

    /// The refs that are not symbolic, each with its id.
    pub fn list_direct(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter(|(_, value)| is_object_id(value)).map(|(name, id)| (name.as_str(), id.as_str()))
    }
}

fn is_object_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Without `refs/heads/` or `refs/tags/`.
pub fn shorten_ref(name: &str) -> &str {
    name.trim_prefix("refs/heads/").trim_prefix("refs/tags/")
}
