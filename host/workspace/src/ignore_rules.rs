//! Git's ignore rules, as they apply to one directory.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::ByteSlice;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::Repository;
use crate::git::{self, Git};

#[derive(Clone, Default)]
pub struct IgnoreRules {
    /// Weakest first.
    files: Vec<Arc<Gitignore>>,
    ignores_case: bool,
}

impl IgnoreRules {
    /// The rules that reach `directory` from above. None if they ignore the directory itself, as a repository of
    /// dotfiles does: it is then a plain directory.
    pub fn inherit(repository: &Repository, directory: &Path) -> Option<Self> {
        let (excludes_file, ignores_case) = read_settings(repository);
        let mut rules = Self { files: Vec::new(), ignores_case };
        for file in
            excludes_file.into_iter().chain([repository.common.join("info/exclude")]).flat_map(dunce::canonicalize)
        {
            rules.add_file(&repository.root, &file);
        }
        let mut above = repository.root.clone();
        for component in directory.strip_prefix(&repository.root).ok()? {
            rules.add_file(&above, &above.join(".gitignore"));
            above.push(component);
            if rules.is_ignored(|| above.clone(), true) {
                return None;
            }
        }
        Some(rules)
    }

    /// Adds the rules in `file`, whose patterns start at `root`. Like git, it follows no link.
    pub fn add_file(&mut self, root: &Path, file: &Path) {
        let content = file.symlink_metadata().is_ok_and(|metadata| metadata.is_file()).then(|| fs::read(file));
        let Some(Ok(content)) = content else { return };
        let mut builder = GitignoreBuilder::new(root);
        let _ = builder.case_insensitive(self.ignores_case);
        for line in content.to_str_lossy().trim_start_matches('\u{feff}').lines() {
            // To git, braces are plain characters. A line that cannot be read ignores nothing.
            let line = line.replace(r"\{", "{").replace(r"\}", "}").replace('{', r"\{").replace('}', r"\}");
            let _ = builder.add_line(None, &line);
        }
        self.files.extend(builder.build().ok().filter(|rules| !rules.is_empty()).map(Arc::new));
    }

    /// `get_path` is called only if there are rules.
    pub fn is_ignored(&self, get_path: impl FnOnce() -> PathBuf, is_directory: bool) -> bool {
        if self.files.is_empty() {
            return false;
        }
        let path = get_path();
        let mut matches = self.files.iter().rev().map(|rules| rules.matched(&path, is_directory));
        matches.find(|found| !found.is_none()).is_some_and(|found| found.is_ignore())
    }
}

/// `core.excludesFile` and `core.ignoreCase`. Git is asked only if a configuration file may set one of them.
fn read_settings(repository: &Repository) -> (Option<PathBuf>, bool) {
    let home = std::env::home_dir();
    let config_home = std::env::var_os("XDG_CONFIG_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    let user_directory = config_home.or_else(|| Some(home.as_ref()?.join(".config"))).map(|path| path.join("git"));
    let mut settings = (user_directory.as_ref().map(|directory| directory.join("ignore")), false);

    let files = [repository.common.join("config"), repository.own.join("config.worktree"), "/etc/gitconfig".into()];
    let user_files = [home.map(|home| home.join(".gitconfig")), user_directory.map(|path| path.join("config"))];
    let may_set = |file: PathBuf| {
        let text = file.is_file().then(|| fs::read(file).ok()).flatten().unwrap_or_default().to_ascii_lowercase();
        let text = text.replace(git::OVERRIDES_INCLUDE, "");
        ["excludesfile", "ignorecase", "[include"].iter().any(|key| text.contains_str(key))
    };
    if files.into_iter().chain(user_files.into_iter().flatten()).any(may_set) {
        let query = ["config", "-z", "--type=path", "--get-regexp", r"^core\.(excludesfile|ignorecase)$"];
        let output = Git::at(&repository.root).with_user_config().args(query).run().unwrap_or_default();
        for entry in git::split_fields(&output) {
            match entry.split_once_str("\n").unwrap_or((entry, b"true")) {
                (b"core.excludesfile", path) => settings.0 = Some(repository.root.join(path.to_path_lossy())),
                (_, value) => settings.1 = matches!(&value.to_ascii_lowercase()[..], b"true" | b"yes" | b"on" | b"1"),
            }
        }
    }
    settings
}
