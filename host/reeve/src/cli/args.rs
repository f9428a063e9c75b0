//! The command line's grammar. Its doc comments are the help text.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use humantime::parse_duration;
use reeve_model::Approval;

use crate::mcp::ToolSet;

/// Hands coding tasks to worker agents, keeps them inside the rules, and reports what really changed.
#[derive(Parser)]
#[command(name = "reeve", version, after_help = "Start with `reeve demo`, which needs no account.")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print data as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Give a task to an agent and follow it
    Run(Box<Run>),
    /// Wait until these tasks have ended, or one needs an answer (exit code 3)
    Wait {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
        /// Give up after this long, with exit code 124; the tasks go on
        #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
        timeout: Option<Duration>,
    },
    /// List the unfinished tasks and the newest
    #[command(alias = "status")]
    List {
        /// How many of the newest
        #[arg(long, value_name = "N", default_value_t = 20)]
        limit: u32,
    },
    /// Print a task's result, patch, log or decisions
    Show(Show),
    /// Follow one task in detail, or all tasks' changes of state
    Watch { id: Option<String> },
    /// Answer a pending request
    Reply {
        id: String,
        request: String,
        /// `allow`, `allow-prefix` (the same command for the rest of the task), `deny [REASON]`, or one answer for
        /// each question
        #[arg(required = true)]
        answer: Vec<String>,
    },
    /// Give a task a further instruction, in the worker's same session
    Continue {
        id: String,
        #[command(flatten)]
        text: Text,
        /// A new limit for each attempt, if the task has ended
        #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
        timeout: Option<Duration>,
        /// Print the task and return at once
        #[arg(long)]
        detach: bool,
    },
    /// Stop a task and all its processes
    Cancel {
        id: String,
        /// Give the worker no time to wind down
        #[arg(long)]
        force: bool,
    },
    /// Restore the files that a task changed, except any that may hold somebody else's work
    Revert {
        id: String,
        /// Restore only these paths or globs, from the task's directory, whoever has changed them
        #[arg(value_name = "PATH")]
        paths: Vec<String>,
        /// Bring back what the revert overwrote
        #[arg(long, conflicts_with = "paths")]
        undo: bool,
    },
    /// Merge a task's pending changes into the project, all or nothing
    Apply {
        id: String,
        /// Also apply the changes to ignored paths that match (repeatable)
        #[arg(long, value_name = "GLOB")]
        include: Vec<String>,
        /// Apply the work of a task that did not complete. It never applies a violation
        #[arg(long)]
        force: bool,
    },
    /// Delete a task's pending changes
    Discard { id: String },
    /// Delete idle workspaces, and old tasks except those with work that was neither applied nor discarded
    Prune {
        /// How long ago a task must have ended
        #[arg(long, value_name = "DURATION", default_value = "30d", value_parser = parse_duration)]
        older_than: Duration,
    },
    /// List the agents, and whether each is installed
    Agents,
    /// List an agent's models and reasoning levels
    Models {
        /// The agent [default: `default_agent` in the configuration]
        #[arg(long)]
        agent: Option<String>,
        /// Ask the agent again, even if its last answer is less than a day old
        #[arg(long)]
        refresh: bool,
    },
    /// Try the rules without running anything
    #[command(subcommand)]
    Policy(Policy),
    /// Make, test and install adapters and policies
    #[command(subcommand)]
    Plugin(Plugin),
    /// Check the set-up, and say how to put right what is wrong
    Doctor {
        /// The agent to start, to see that it works [default: `default_agent` in the configuration]
        #[arg(long)]
        agent: Option<String>,
    },
    /// Watch a scripted worker fix a bug in a scratch repository
    Demo {
        /// Instead, serve the endpoint at which dsh is watched, with a script in dsh's place
        #[arg(long)]
        watch: bool,
    },
    /// Add Reeve to DeepSeek Harness, or print the configuration for another MCP client
    #[command(subcommand)]
    Setup(Setup),
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Start, stop or look at the background service
    #[command(subcommand)]
    Service(Service),
    /// Be an ACP agent on stdin and stdout, for an editor
    Acp {
        /// The worker for new sessions, if not `default_agent`
        #[arg(long)]
        agent: Option<String>,
        /// The mode in which new sessions start, if not ask-before-edits
        #[arg(long, value_name = "MODE")]
        approval: Option<Approval>,
    },
    /// Serve MCP on stdin and stdout
    Mcp {
        /// The set of tools to serve
        #[arg(long, default_value = "tasks")]
        tools: ToolSet,
    },
    /// Connect the dsh bundle's plugin, on stdin and stdout, to the service
    #[command(hide = true)]
    DshPipe {
        #[arg(long, default_value = "tasks")]
        tools: ToolSet,
    },
}

#[derive(Args)]
pub struct Text {
    /// Read from stdin if absent or `-`. Put `--` before one that starts with a dash
    #[arg(value_name = "PROMPT")]
    pub prompt: Option<String>,
    #[arg(hide = true)]
    pub stray: Vec<String>,
    /// Append stdin to the prompt, after a blank line
    #[arg(long)]
    pub stdin: bool,
}

/// What the rules take into account.
#[derive(Args)]
pub struct Scope {
    /// The agent [default: `default_agent` in the configuration]
    #[arg(long)]
    pub agent: Option<String>,
    /// The task's directory
    #[arg(long, default_value = ".")]
    pub dir: PathBuf,
    /// One of the agent's models
    #[arg(long)]
    pub model: Option<String>,
    /// auto, ask-before-edits, read-only, allow or deny
    #[arg(long, value_name = "MODE")]
    pub approval: Option<Approval>,
    /// The worker may change only paths that match (repeatable)
    #[arg(long, value_name = "GLOB")]
    pub allow: Vec<String>,
    /// The worker may not change paths that match (repeatable)
    #[arg(long, value_name = "GLOB")]
    pub forbid: Vec<String>,
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub text: Text,
    #[command(flatten)]
    pub scope: Scope,
    /// One of the model's reasoning levels
    #[arg(long, value_name = "LEVEL")]
    pub reasoning: Option<String>,
    /// One of the agent's own modes, in place of its profile's. It may then act without asking
    #[arg(long)]
    pub mode: Option<String>,
    /// Set another of the agent's options (repeatable)
    #[arg(long, value_name = "ID=VALUE", value_parser = parse_option)]
    pub option: Vec<(String, String)>,
    /// Add an argument to the agent's command (repeatable)
    #[arg(long, allow_hyphen_values = true)]
    pub arg: Vec<String>,
    /// A shell command that Reeve runs afterwards, and that must pass (repeatable)
    #[arg(long, value_name = "CMD")]
    pub check: Vec<String>,
    /// Send a failing check's output back to the worker, up to N times
    #[arg(long, value_name = "N", default_value_t = 0, requires = "check")]
    pub fix: u32,
    /// Hold the changes until `reeve apply`. With `=PATH`, work in a git worktree that you prepared
    #[arg(long, value_name = "PATH", require_equals = true)]
    pub worktree: Option<Option<PathBuf>>,
    /// Let the worker write your directory itself, with no private workspace
    #[arg(long, conflicts_with = "worktree")]
    pub in_place: bool,
    /// Treat changes to ignored paths that match as ordinary changes (repeatable)
    #[arg(long, value_name = "GLOB")]
    pub include: Vec<String>,
    /// A shell command that prepares the workspace, before the worker and before the checks
    #[arg(long, value_name = "CMD")]
    pub setup: Option<String>,
    /// The limit for each attempt, such as 90s or 10m [default: 60m]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub timeout: Option<Duration>,
    /// An agent to try if the one before fails (repeatable)
    #[arg(long, value_name = "AGENT")]
    pub fallback: Vec<String>,
    /// Ask the worker to end with JSON that matches this JSON Schema
    #[arg(long, value_name = "FILE")]
    pub output_schema: Option<PathBuf>,
    /// Pass this environment variable to the worker (repeatable)
    #[arg(long, value_name = "NAME")]
    pub env: Vec<String>,
    /// Write the traffic with the worker, without its secrets, to this file outside the task's directory
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// The task's id. The same command with the same id starts no second task
    #[arg(long)]
    pub id: Option<String>,
    /// Print the task's id and return at once
    #[arg(long)]
    pub detach: bool,
}

fn parse_option(text: &str) -> Result<(String, String), &'static str> {
    let (id, value) = text.split_once('=').filter(|(id, _)| !id.is_empty()).ok_or("expected ID=VALUE")?;
    Ok((id.into(), value.into()))
}

#[derive(Args)]
#[command(override_usage = "reeve show <ID> [OPTIONS]")]
pub struct Show {
    /// The task
    #[arg(required_unless_present = "diff")]
    pub id: Option<String>,
    /// The patch, whole or for these paths
    #[arg(long, value_name = "PATH", num_args = 0.., group = "part")]
    pub diff: Option<Vec<String>>,
    /// Everything that happened
    #[arg(long, group = "part")]
    pub log: bool,
    /// Each action, with every policy's verdict and who answered
    #[arg(long, group = "part")]
    pub decisions: bool,
    /// Only this attempt
    #[arg(long, value_name = "N")]
    pub attempt: Option<u32>,
}

#[derive(Subcommand)]
pub enum Policy {
    /// Explain the verdict for one action. Exit code 0 is allow, 3 ask and 1 deny
    Check {
        #[command(flatten)]
        subject: PolicySubject,
        #[command(flatten)]
        scope: Scope,
    },
    /// Load every rule and policy that applies here, and run the rules' examples
    Test {
        #[command(flatten)]
        scope: Scope,
    },
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct PolicySubject {
    /// A shell command line
    pub command: Option<String>,
    /// Reading this file
    #[arg(long, value_name = "PATH")]
    pub read: Option<String>,
    /// Changing this file
    #[arg(long, value_name = "PATH")]
    pub write: Option<String>,
    /// Fetching this address
    #[arg(long, value_name = "URL")]
    pub fetch: Option<String>,
    /// Calling this tool
    #[arg(long, value_name = "NAME")]
    pub tool: Option<String>,
}

#[derive(Subcommand)]
pub enum Service {
    /// Start it. Other commands do so when they need it, except from inside a sandbox
    Start {
        /// Start it although this process is sandboxed; every client is then served from this sandbox
        #[arg(long)]
        in_sandbox: bool,
    },
    /// Stop it. Running tasks end and can be continued; queued ones run when it next starts
    Stop,
    /// Say whether it is running (exit code 1 if not)
    Status,
}

#[derive(Subcommand)]
pub enum Setup {
    /// Install the bundle dsh-reeve, with this binary in it, into DeepSeek Harness
    Dsh(DshSetup),
    /// Print the configuration, with its token, for an MCP client that is to watch dsh
    Watch,
    #[command(flatten)]
    Other(McpClient),
}

#[derive(Args)]
pub struct DshSetup {
    /// The dsh profile to install it into
    #[arg(long, value_name = "NAME", default_value = "web", group = "target")]
    pub profile: String,
    /// Install nothing; write the bundle to this file, for `dsh plugin add`
    #[arg(long, value_name = "FILE", group = "target")]
    pub tarball: Option<PathBuf>,
    /// Install nothing; write the bundle into this directory, for dsh's plugin_manager tool
    #[arg(long, value_name = "DIR", group = "target")]
    pub directory: Option<PathBuf>,
    /// The tools that dsh's model gets
    #[arg(long, default_value = "tasks")]
    pub tools: ToolSet,
}

#[derive(Clone, Copy, Subcommand)]
pub enum McpClient {
    /// Print the configuration for Claude Code
    Claude,
    /// Print the configuration for Codex
    Codex,
    /// Print the configuration for Cursor
    Cursor,
    /// Print the configuration for Visual Studio Code
    Vscode,
}

#[derive(Subcommand)]
pub enum Plugin {
    /// Make a Rust project for a plugin, with a first test, in the new directory NAME
    New { kind: PluginKind, name: String },
    /// Replay recordings against an adapter and check its conformance, or run a policy's tables of cases
    Test {
        #[arg(value_name = "NAME|FILE")]
        plugin: String,
        /// Recordings (.jsonl) or tables (.toml), or directories of them
        #[arg(value_name = "FIXTURE", default_value = "tests")]
        fixtures: Vec<PathBuf>,
        /// Rewrite the recordings' outputs to what the adapter gives now
        #[arg(long)]
        update: bool,
    },
    /// Check and compile a component, and keep a pinned copy that the configuration can name
    Install {
        file: PathBuf,
        /// [default: the file's name without `.wasm`, with `-` for `_`]
        #[arg(long)]
        name: Option<String>,
    },
    /// List the built-in and the installed plugins
    List,
    /// Print a plugin's world, WIT version, imports, grants and digest
    Inspect {
        #[arg(value_name = "NAME|FILE")]
        plugin: String,
    },
    /// Remove an installed plugin. Attempts that are running keep it
    Remove { name: String },
}

#[derive(Clone, Copy, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PluginKind {
    /// Speaks an agent's protocol
    Adapter,
    /// Judges tasks, actions and changes
    Policy,
}
