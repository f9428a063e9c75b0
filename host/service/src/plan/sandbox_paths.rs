//! The paths that a worker may write, and those that it may not see. Both the policies and the sandbox use them.

use std::io;
use std::path::{Path, PathBuf};

use reeve_config::{AgentProfile, Environment, Home, UserConfig};
use reeve_model::Task;
use reeve_sandbox::{Access, Mount, SandboxPolicy};
use reeve_worker::Launch;
use reeve_workspace::{Patterns, WorkspacePaths, find_project_root};

/// Downloads and build products. Not the tools' own directories, which hold programs and settings that the user runs.
const CACHES: &str = "
    $TMPDIR $XDG_CACHE_HOME ~/.cache ~/Library/Caches ~/.npm ~/.node-gyp ~/.yarn/berry/cache ~/.bun/install/cache
    ~/.local/share/pnpm/store ~/Library/pnpm/store ~/.cargo/registry ~/.cargo/git $CARGO_HOME/registry $CARGO_HOME/git
    ~/go/pkg $GOPATH/pkg $GOCACHE $GOMODCACHE ~/.m2/repository ~/.gradle/caches ~/.gradle/daemon ~/.gradle/native
    ~/.gradle/wrapper ~/.nuget/packages";

/// A cache cannot be created from inside the sandbox, so Reeve creates it if its program is installed.
const CACHES_BY_PROGRAM: [(&str, &str); 7] = [
    ("sh", "~/.cache"),
    ("npm", "~/.npm"),
    ("cargo", "~/.cargo/registry ~/.cargo/git"),
    ("go", "~/go/pkg"),
    ("bun", "~/.bun/install/cache"),
    ("mvn", "~/.m2/repository"),
    ("dotnet", "~/.nuget/packages"),
];

pub const CREDENTIALS: &str = "
    ~/.ssh ~/.gnupg ~/.aws ~/.azure ~/.kube ~/.docker ~/.config/gcloud ~/.config/gh ~/.config/glab-cli ~/.netrc
    ~/.git-credentials ~/.config/git/credentials ~/.pypirc ~/.cargo/credentials ~/.cargo/credentials.toml
    ~/.gem/credentials ~/.terraform.d/credentials.tfrc.json ~/.vault-token ~/.password-store ~/.local/share/keyrings
    ~/.dsh-mcp-bridge";

const SOCKETS: &str = "$SSH_AUTH_SOCK $XDG_RUNTIME_DIR ~/.colima ~/.orbstack/run";

#[derive(Clone)]
pub struct SandboxPaths {
    /// Writable, outside the workspace.
    pub scratch: Vec<PathBuf>,
    /// Reeve's home and the user's credentials.
    pub private: Vec<PathBuf>,
    /// The agent's state and missing caches, which the worker could not create inside the sandbox.
    required_directories: Vec<PathBuf>,
    /// By writing these, a worker could loosen its later sessions. They can be relative to its directory.
    agent_settings: Vec<PathBuf>,
    sockets: Vec<PathBuf>,
    /// Not hidden, even if they are credentials or sockets.
    exposed: Vec<PathBuf>,
    /// The user's home and project, which are read-only even inside a temporary directory.
    user_directories: Vec<PathBuf>,
}

impl SandboxPaths {
    pub fn new(
        home: &Home,
        config: &UserConfig,
        profile: &AgentProfile,
        task: &Task,
        client: &Environment,
        launch: &Launch,
    ) -> Self {
        let worker = Environment(launch.environment.clone());
        let expand_list = |list: &str, environment: &Environment| -> Vec<PathBuf> {
            list.split_ascii_whitespace().filter_map(|path| environment.expand_path(path)).collect()
        };
        let expand_all =
            |paths: &[String]| -> Vec<PathBuf> { paths.iter().filter_map(|path| worker.expand_path(path)).collect() };
        let mut required_directories = expand_all(&profile.writable);
        let scratch = [
            reeve_platform::list_temporary_directories(),
            expand_list(CACHES, &worker),
            required_directories.clone(),
            expand_all(&config.writable),
        ]
        .concat();
        for (program, caches) in CACHES_BY_PROGRAM {
            let is_installed = || Launch { command: vec![program.into()], ..launch.clone() }.find_program().is_ok();
            required_directories
                .extend(expand_list(caches, &worker).into_iter().filter(|cache| !cache.exists() && is_installed()));
        }

        let exposed = [scratch.clone(), expand_all(&config.readable)].concat();
        let credentials = expand_list(CREDENTIALS, client).into_iter().filter(|path| !exposed.contains(path));
        Self {
            private: home.list_directories().map(PathBuf::from).chain(credentials).collect(),
            agent_settings: expand_all(&profile.read_only),
            sockets: expand_list(SOCKETS, client),
            user_directories: client
                .get_home()
                .into_iter()
                .chain([find_project_root(&task.spec().workspace, None)])
                .collect(),
            scratch,
            required_directories,
            exposed,
        }
    }

    /// The patterns are the policies' protections, relative to the task's directory. Also returns how many protected
    /// paths could not be made read-only. Blocks.
    pub fn build_policy(
        &self,
        workspace: &WorkspacePaths,
        read_only_patterns: &[String],
        hidden_patterns: &[String],
    ) -> io::Result<(SandboxPolicy, usize)> {
        // A name with an extension, such as `~/.agent.json`, is a file, which the agent creates.
        for path in self.required_directories.iter().filter(|path| path.extension().is_none()) {
            let _ = std::fs::create_dir_all(path);
        }
        let sockets = [self.sockets.clone(), reeve_platform::list_privileged_sockets()].concat();
        let is_in_scratch =
            |path: &Path| self.scratch.iter().any(|scratch| path.starts_with(scratch) && path != scratch);
        let user_directories =
            self.user_directories.iter().filter(|path| **path != workspace.directory && is_in_scratch(path));
        let agent_settings: Vec<_> = self.agent_settings.iter().map(|path| workspace.directory.join(path)).collect();

        let mut policy = SandboxPolicy::default();
        policy.set_access(self.scratch.iter().chain(&workspace.writable), Access::Writable);
        policy.set_access(agent_settings.iter().chain(user_directories).chain(&workspace.read_only), Access::ReadOnly);
        policy.set_access(
            self.private
                .iter()
                .chain(&workspace.hidden)
                .chain(sockets.iter().filter(|path| !self.exposed.contains(path))),
            Access::Hidden,
        );
        let find_paths =
            |patterns: &[String]| Patterns::new(&workspace.directory, patterns).map(|patterns| patterns.find_paths());
        let (mut read_only, hidden) = match &workspace.view {
            // The copy has no hidden file, and it covers the project's.
            Some(view) => {
                let outside = find_paths(hidden_patterns)?.into_iter().filter(|path| !path.starts_with(&view.files));
                (find_paths(&Patterns::relocate(read_only_patterns, &view.root, &view.files))?, outside.collect())
            }
            None => (find_paths(read_only_patterns)?, find_paths(hidden_patterns)?),
        };
        read_only.retain(|path| !workspace.has_changed_file_in(path));
        let unprotected_count = policy.protect_paths(read_only, hidden);
        if let Some(view) = &workspace.view {
            policy.relocate(&view.files, &view.root, |path| match view.needs_overlay(path) {
                true => Mount::Overlay { upper: path.into(), work_directory: view.work_directory.clone() },
                false => Mount::Bind { source: path.into() },
            });
        }
        policy.expose_directories(&workspace.borrowed);
        Ok((policy, unprotected_count))
    }
}
