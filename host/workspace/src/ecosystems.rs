//! What Reeve knows about package managers and build tools.

use reeve_model::{Change, ChangeKind};

use crate::listing::split_name;

/// Dependency and build directories, whose contents a tool can produce again.
const GENERATED_DIRECTORIES: &str = "
    node_modules bower_components .pnpm-store .yarn .next .nuxt .svelte-kit .turbo .parcel-cache .venv venv .tox .nox
    site-packages __pycache__ .pytest_cache .mypy_cache .ruff_cache target build _build dist out obj .gradle vendor Pods
    deps .build .dart_tool .stack-work .terraform .cache";

/// Each command installs what its lock file says, and fails if the manifest disagrees. Cargo and Go need none.
const INSTALL_COMMANDS: [(&str, &str); 11] = [
    ("package-lock.json", "npm ci"),
    ("npm-shrinkwrap.json", "npm ci"),
    ("pnpm-lock.yaml", "pnpm install --frozen-lockfile"),
    ("yarn.lock", "yarn install --frozen-lockfile"),
    ("bun.lock", "bun install --frozen-lockfile"),
    ("uv.lock", "uv sync --locked"),
    ("poetry.lock", "poetry install"),
    ("pdm.lock", "pdm sync"),
    ("Pipfile.lock", "pipenv sync --dev"),
    ("Gemfile.lock", "bundle install"),
    ("composer.lock", "composer install"),
];

pub fn is_generated_directory(name: &[u8]) -> bool {
    GENERATED_DIRECTORIES.split_ascii_whitespace().any(|known| known.as_bytes() == split_name(name).1)
}

pub struct InstallCommand<'a> {
    pub lock_file: &'a str,
    pub command: &'static str,
}

impl InstallCommand<'_> {
    /// To be run in the task's directory.
    pub fn to_shell_line(&self) -> String {
        match self.lock_file.rsplit_once('/') {
            Some((directory, _)) => {
                format!("cd {} && {}", shlex::try_quote(&format!("./{directory}")).unwrap_or_default(), self.command)
            }
            None => self.command.into(),
        }
    }
}

/// One for each lock file among `changes`.
pub fn list_install_commands(changes: &[Change]) -> impl Iterator<Item = InstallCommand<'_>> {
    changes.iter().filter(|change| change.kind != ChangeKind::Deleted).filter_map(|change| {
        let is_named = |(name, _): &&(&str, &str)| name.as_bytes() == split_name(change.path.as_bytes()).1;
        INSTALL_COMMANDS.iter().find(is_named).map(|(_, command)| InstallCommand { lock_file: &change.path, command })
    })
}

/// For the user, whose installed packages stay as they were.
pub fn describe_install_commands(changes: &[Change]) -> impl Iterator<Item = String> {
    let describe = |install: InstallCommand| {
        format!("the task changed {}; with that applied, run `{}`", install.lock_file, install.to_shell_line())
    };
    list_install_commands(changes).map(describe)
}

/// Whether a file of a Python virtual environment, given relative to that, can hold the project's absolute path: a
/// script's interpreter line, or the path of an editable install.
pub fn may_name_project(name: &[u8]) -> bool {
    let (directory, file) = split_name(name);
    let is_path_file = file.ends_with(b".pth") || file.ends_with(b".egg-link") || file.starts_with(b"__editable__");
    matches!(directory, b"bin" | b"Scripts") || directory.ends_with(b"site-packages") && is_path_file
}
