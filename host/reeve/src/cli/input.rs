//! From arguments, stdin and files to what the service takes.

use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};

use reeve_api::Result;
use reeve_model::{Code, MAX_PROMPT_BYTES, Placement, Spec};
use reeve_platform::{decode_text, read_text};

use super::args::{Run, Scope, Text};

const MAX_SCHEMA_BYTES: u64 = 1 << 20;

pub fn read_prompt(text: Text) -> Result<String> {
    if !text.stray.is_empty() {
        return Err(Code::BadRequest.with_message("the prompt is one argument, so put it in quotes"));
    }
    let stdin = std::io::stdin();
    let before = match text.prompt.filter(|prompt| prompt != "-") {
        Some(prompt) if !text.stdin => return Ok(prompt),
        Some(prompt) => prompt + "\n\n",
        None => String::new(),
    };
    if stdin.is_terminal() {
        super::output::err("Type the prompt, then press Ctrl-D.\n");
    }
    let mut bytes = Vec::new();
    stdin.take(MAX_PROMPT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_PROMPT_BYTES {
        reeve_model::check_prompt(&bytes)?;
    }
    Ok(before
        + &decode_text(&bytes).ok_or_else(|| Code::BadRequest.with_message("the prompt on stdin is not UTF-8"))?)
}

pub fn build_scope_spec(scope: Scope) -> Result<Spec> {
    let Scope { agent, dir, model, approval, allow, forbid } = scope;
    Ok(Spec { workspace: absolute(&dir)?, agent, model, approval, allow, forbid, ..Spec::default() })
}

pub fn build_run_spec(run: Run) -> Result<Spec> {
    let prompt = run.text.prompt.as_deref().map(Path::new);
    if let (Some(None), Some(path)) = (&run.worktree, prompt.filter(|path| path.join(".git").is_file())) {
        let advice = format!("to work in that worktree, write `--worktree={}`", path.display());
        return Err(Code::BadRequest.with_message(advice));
    }
    Ok(Spec {
        output_schema: run.output_schema.as_deref().map(read_schema).transpose()?,
        placement: match run.worktree {
            None if run.in_place => Placement::InPlace,
            None => Placement::Isolated,
            Some(None) => Placement::NewWorktree,
            Some(Some(path)) => Placement::Worktree(absolute(&path)?),
        },
        prompt: read_prompt(run.text)?,
        reasoning: run.reasoning,
        mode: run.mode,
        options: run.option.into_iter().collect(),
        args: run.arg,
        checks: run.check,
        fix: run.fix,
        include: run.include,
        setup: run.setup,
        timeout: run.timeout,
        fallbacks: run.fallback,
        env: run.env,
        record: run.record.as_deref().map(|path| new_recording(path, &run.scope.dir)).transpose()?,
        ..build_scope_spec(run.scope)?
    })
}

fn absolute(path: &Path) -> Result<PathBuf> {
    let refuse =
        |why: String| Code::BadRequest.with_message(format!("{} cannot be a workspace: {why}", path.display()));
    let absolute = std::path::absolute(path).map_err(|error| refuse(error.to_string()))?;
    absolute.to_str().map(PathBuf::from).ok_or_else(|| refuse("its path is not valid Unicode".into()))
}

/// Empties the file and returns its real path. The service only adds to it, so it writes nowhere that this client
/// could not.
fn new_recording(path: &Path, workspace: &Path) -> Result<PathBuf> {
    let create = || {
        let parent = dunce::canonicalize(std::path::absolute(path)?.with_file_name(""))?;
        if parent.starts_with(dunce::canonicalize(workspace)?) {
            return Err(std::io::Error::other("in the task's directory it would count as the worker's change"));
        }
        std::fs::write(path, "")?;
        dunce::canonicalize(path)
    };
    create().map_err(|error| {
        Code::BadRequest.with_message(format!("the recording {} cannot be written: {error}", path.display()))
    })
}

fn read_schema(path: &Path) -> Result<serde_json::Value> {
    let unreadable = |why: String| {
        Code::BadRequest.with_message(format!("the output schema {} cannot be read: {why}", path.display()))
    };
    let text = read_text(path, MAX_SCHEMA_BYTES).map_err(|error| unreadable(error.to_string()))?;
    serde_json::from_str(&text).map_err(|error| unreadable(error.to_string()))
}
