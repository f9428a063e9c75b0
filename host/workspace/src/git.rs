//! Runs git so that nothing a worker could have planted runs with it: no hooks, monitors, helpers, filters or fetches.
//! It reads no configuration from outside the repository unless it is told to.

use std::io::{self, BufReader, Write};
use std::path::Path;
use std::process::{ChildStdout, Command, ExitStatus, Stdio};

use bstr::{BString, ByteSlice};
use itertools::Itertools;
use reeve_model::text::tail;

const MAX_STDERR_BYTES: usize = 1000;
const MAX_PATHSPECS: usize = 50;
/// The file with Reeve's own settings in a private git directory, and the lines of `config` that include it.
pub const OVERRIDES_FILE: &str = "reeve.config";
pub const OVERRIDES_INCLUDE: &str = "[include]\n\tpath = reeve.config\n";

#[derive(Debug, thiserror::Error)]
#[error("git failed ({status}): {stderr}")]
pub struct GitError {
    pub status: ExitStatus,
    pub stderr: String,
}

pub struct Git(pub Command);

impl Git {
    pub fn at(directory: &Path) -> Self {
        // A program given by its path starts without a fork.
        let mut command = reeve_platform::build_command(which::which_global("git").unwrap_or("git".into()));
        command.current_dir(directory).env_clear().stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.envs(["PATH", "SYSTEMROOT"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        command.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_ALLOW_PROTOCOL", ""), ("GIT_NO_REPLACE_OBJECTS", "1")]);
        for setting in
            ["core.hooksPath=/dev/null", "core.fsmonitor=false", "core.commitGraph=false", "safe.directory=*"]
        {
            command.args(["-c", setting]);
        }
        Self(command)
    }

    /// Also reads the user's and the system's configuration.
    pub fn with_user_config(mut self) -> Self {
        let variables = ["HOME", "USERPROFILE", "XDG_CONFIG_HOME"];
        self.0.envs(variables.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        self.0.env_remove("GIT_CONFIG_NOSYSTEM");
        self
    }

    /// For a command that reads the files of the working tree at `root`. Line endings are converted as the user's
    /// configuration says, but no filter runs, since its program may be a file that a worker has written.
    pub fn for_working_tree(root: &Path) -> io::Result<Self> {
        let names = Self::at(root).with_user_config().args(["config", "-z", "--name-only", "--list"]).run()?;
        let filter_keys: Vec<_> = split_fields(&names).filter(|name| name.starts_with(b"filter.")).collect();
        let mut git = Self::at(root).with_user_config();
        git.0.env("GIT_OPTIONAL_LOCKS", "0").env("GIT_CONFIG_COUNT", filter_keys.len().to_string());
        for (index, key) in filter_keys.into_iter().enumerate() {
            git.0.env(format!("GIT_CONFIG_KEY_{index}"), key.to_os_str_lossy());
            git.0.env(format!("GIT_CONFIG_VALUE_{index}"), "");
        }
        Ok(git)
    }

    pub fn args<S: AsRef<std::ffi::OsStr>>(mut self, args: impl IntoIterator<Item = S>) -> Self {
        self.0.args(args);
        self
    }

    /// Adds `paths` as pathspecs, unless they are so many that git is faster on all files.
    pub fn limit_to_paths<'a>(self, paths: impl ExactSizeIterator<Item = &'a [u8]>) -> Self {
        let is_few = paths.len() <= MAX_PATHSPECS;
        self.args(["--"]).args(paths.filter(|_| is_few).map(|path| path.to_os_str_lossy()))
    }

    pub fn env(mut self, name: &str, value: &Path) -> Self {
        self.0.env(name, value);
        self
    }

    /// For a caller that streams stdout, while a full stderr pipe would block git.
    pub fn discard_stderr(mut self) -> Self {
        self.0.stderr(Stdio::null());
        self
    }

    pub fn spawn(&mut self) -> io::Result<std::process::Child> {
        self.0
            .spawn()
            .map_err(|error| io::Error::other(format!("git could not be started ({error}); is it installed?")))
    }

    pub fn run(mut self) -> io::Result<Vec<u8>> {
        collect_output(self.spawn()?)
    }

    /// For a `diff-tree` command.
    pub fn run_raw_diff(self, input: &[u8]) -> io::Result<Vec<RawChange>> {
        let output = self.args(RawChange::OPTIONS).run_with_input(input)?;
        Ok(RawChange::parse_all(split_fields(&output)).collect())
    }

    /// The id of the commit, or without one that of the empty tree.
    pub fn resolve_tree(self, commit: Option<&str>) -> io::Result<String> {
        match commit {
            Some(commit) => Ok(commit.into()),
            None => self.args(["hash-object", "-t", "tree", "--stdin"]).run().map(decode_line),
        }
    }

    /// For a command that reads all of `input` before it writes, and whose output can be large.
    pub fn stream_output(
        mut self,
        input: &[u8],
        read: impl FnOnce(BufReader<ChildStdout>) -> io::Result<()>,
    ) -> io::Result<()> {
        self.0.stdin(Stdio::piped());
        let mut child = self.discard_stderr().spawn()?;
        let written = child.stdin.take().expect("stdin is piped").write_all(input);
        let outcome = read(BufReader::new(child.stdout.take().expect("stdout is piped")));
        collect_output(child).and(written).and(outcome)
    }

    pub fn run_with_input(mut self, input: &[u8]) -> io::Result<Vec<u8>> {
        self.0.stdin(Stdio::piped());
        let mut child = self.spawn()?;
        let mut stdin = child.stdin.take().expect("stdin is piped");
        std::thread::scope(|scope| {
            // If git stops reading, its exit status says why.
            scope.spawn(move || stdin.write_all(input));
            collect_output(child)
        })
    }
}

fn collect_output(child: std::process::Child) -> io::Result<Vec<u8>> {
    let output = child.wait_with_output()?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let stderr = tail(&output.stderr.trim().to_str_lossy(), MAX_STDERR_BYTES).into();
    Err(io::Error::other(GitError { status: output.status, stderr }))
}

/// The fields of `-z` output.
pub fn split_fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|field| !field.is_empty())
}

/// Input for `-z --stdin`.
pub fn join_fields(fields: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    fields.into_iter().fold(Vec::new(), |mut all, field| {
        all.extend_from_slice(field.as_ref());
        all.push(0);
        all
    })
}

/// One file of a diff in git's raw format, without renames.
pub struct RawChange {
    pub path: BString,
    /// None if the file is added.
    pub old_id: Option<String>,
    /// The mode and the id. None if the file is deleted.
    pub new: Option<(String, String)>,
}

impl RawChange {
    pub const OPTIONS: [&str; 5] = ["-r", "-z", "--raw", "--no-renames", "--no-abbrev"];

    /// `fields` are those of the output for [`Self::OPTIONS`].
    pub fn parse_all<F: AsRef<[u8]>>(mut fields: impl Iterator<Item = F>) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let header = fields.next()?;
            // `:OLD-MODE NEW-MODE OLD-ID NEW-ID STATUS`
            let [_, mode, old_id, id, status] = header.as_ref().to_str().ok()?.split_whitespace().collect_array()?;
            let (old_id, new) =
                ((status != "A").then(|| old_id.into()), (status != "D").then(|| (mode.into(), id.into())));
            Some(Self { path: fields.next()?.as_ref().into(), old_id, new })
        })
    }

    pub fn is_submodule(&self) -> bool {
        self.new.as_ref().is_some_and(|(mode, _)| mode == "160000")
    }
}

/// Input for `--stdin`.
pub fn join_lines(lines: impl IntoIterator<Item = impl std::fmt::Display>) -> Vec<u8> {
    lines.into_iter().flat_map(|line| format!("{line}\n").into_bytes()).collect()
}

pub fn decode_line(output: Vec<u8>) -> String {
    output.trim().to_str_lossy().into()
}

pub fn get_git_version() -> io::Result<String> {
    Git::at(&std::env::temp_dir()).args(["--version"]).run().map(decode_line)
}
