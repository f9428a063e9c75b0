//! Which directories a task may use, and where its worker runs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use reeve_config::{Environment, Home, UserConfig};
use reeve_model::{Caller, Code, Isolation, Placement, Result, Spec, Task, Worktree, WorktreeState};
use reeve_platform::run_blocking;
use reeve_workspace::{Patterns, Repository, find_copy_root};

use crate::context::ServiceContext;

/// The canonical path of the spec's `workspace`. A task that can run only on another machine takes only rules from it,
/// so for that any directory is valid.
pub fn resolve_project(
    context: &ServiceContext,
    spec: &Spec,
    agent: Option<&String>,
    client: &Environment,
) -> Result<PathBuf> {
    resolve_worker_directory(&context.home, &spec.workspace, client).or_else(|refusal| {
        let config = context.load_config()?;
        let profile = config.profiles.get(agent.unwrap_or(&config.default_agent));
        let is_remote = spec.fallbacks.is_empty() && profile.is_some_and(|profile| profile.url.is_some());
        resolve_any_directory(&spec.workspace).filter(|_| is_remote).ok_or(refusal)
    })
}

/// The canonical path of a directory that a worker may write.
pub fn resolve_worker_directory(home: &Home, given: &Path, client: &Environment) -> Result<PathBuf> {
    let refuse =
        |cause: &str| Code::BadRequest.with_message(format!("{} cannot be a workspace: {cause}", given.display()));
    let expanded = given.to_str().and_then(|given| client.expand_path(given).filter(|_| given.starts_with('~')));
    let path = expanded.as_deref().unwrap_or(given);
    if !path.is_absolute() {
        return Err(refuse("give an absolute path"));
    }
    let path = dunce::canonicalize(path).map_err(|error| refuse(&error.to_string()))?;
    let mut user_homes = [client.get_home(), std::env::home_dir()].into_iter().flatten().flat_map(dunce::canonicalize);
    let mut own_directories = home.list_directories().flat_map(dunce::canonicalize);
    match () {
        () if !path.is_dir() => Err(refuse("it is not a directory")),
        () if path.to_str().is_none() => Err(refuse("its path is not valid Unicode")),
        () if path.parent().is_none() || user_homes.any(|user_home| user_home.starts_with(&path)) => {
            Err(refuse("it is a root or holds your home directory; give a project's directory"))
        }
        () if own_directories.any(|own| reeve_model::overlap(&own, &path)) => {
            Err(refuse("it overlaps Reeve's own files; move the project or REEVE_HOME"))
        }
        () if path.iter().any(|component| component.eq_ignore_ascii_case(".git")) => Err(refuse("it is inside `.git`")),
        () => Ok(path),
    }
}

/// None unless `given` is the absolute path of a directory.
pub fn resolve_any_directory(given: &Path) -> Option<PathBuf> {
    dunce::canonicalize(given)
        .ok()
        .filter(|canonical| given.is_absolute() && canonical.is_dir() && canonical.to_str().is_some())
}

/// Decides where the worker of a new task runs. Nothing is created yet.
pub async fn plan_workspace(
    context: &ServiceContext,
    task: &mut Task,
    config: Arc<UserConfig>,
    client: &Environment,
) -> Result<()> {
    let (home, Spec { workspace: project, placement, include, .. }) = (&context.home, task.spec().clone());
    match &placement {
        Placement::InPlace => {}
        Placement::Isolated if !context.begin_plan(task, config, client)?.has_sandbox().await => {}
        Placement::Isolated | Placement::NewWorktree => {
            let (directory, user_home) = (project.clone(), client.get_home());
            let root = run_blocking(move || Ok(find_copy_root(&directory, user_home.as_deref()))).await?;
            // A copy cannot hold itself.
            let data = dunce::canonicalize(&home.data)?;
            let holds_home = home.list_directories().flat_map(dunce::canonicalize).any(|own| own.starts_with(&root));
            task.isolation = Some(Isolation {
                storage: Home { data, ..home.clone() }.generate_worktree_path(&task.id),
                subdirectory: project.strip_prefix(root).ok().filter(|_| !holds_home).map_or_default(PathBuf::from),
                is_held: placement == Placement::NewWorktree,
                // An agent's are added once the user has allowed them.
                include: if task.caller == Caller::User {
                    Patterns::convert_arguments(&include, &[&project])
                } else {
                    Vec::new()
                },
                ..Isolation::default()
            });
        }
        Placement::Worktree(given) => {
            let Some(directory) =
                Repository::find_in_worktree(&project, &resolve_worker_directory(home, given, client)?)
            else {
                let (given, project) = (given.display(), project.display());
                return Err(Code::BadRequest
                    .with_message(format!("{given} is not another worktree of the repository at {project}")));
            };
            let directory = resolve_worker_directory(home, &directory, client)?;
            task.worktree = Some(Worktree {
                own_root: None,
                directory,
                state: WorktreeState::Open,
                ready_at: None,
                reverted: false,
            });
        }
    }
    Ok(())
}
