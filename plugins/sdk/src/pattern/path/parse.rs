//! Works out the globs that a written pattern stands for.

use super::anchored::{Glob, beneath, join, map_to_worktree};
use crate::Action;
use crate::pattern::Intent;
use crate::policy::{Normalise, Part, Task};

const WILDCARDS: [char; 3] = ['*', '?', '['];
const MAX_ALTERNATIVES: usize = 256;

pub(super) fn parse(pattern: &str, intent: Intent, task: &Task, normalise: Normalise) -> Result<Vec<Glob>, String> {
    let pattern = pattern.trim().replace('\\', "/");
    if pattern.starts_with('!') {
        return Err("patterns cannot be negated; write `./!name` for a name that starts with `!`".into());
    }
    // The directory's own name may hold characters that would otherwise be special.
    let pattern = match [&task.directory, &task.project].iter().find_map(|root| beneath(root, &pattern)) {
        Some(rest) => format!("./{rest}"),
        None => pattern,
    };

    let mut globs = Vec::new();
    for alternative in readings(&pattern, intent)? {
        let name = alternative.trim_end_matches('/');
        if alternative.is_empty() {
            return Err("it is empty; write `.` for the whole directory".into());
        }
        let is_bare = !name.contains('/') && !matches!(name, "" | "." | ".." | "~");
        if is_bare && (intent == Intent::Refuse || name.contains(['*', '?'])) {
            globs.push(Glob::new(&task.directory, &format!("**/{name}"), intent)?);
        }
        globs.extend(anchored(&alternative, &WILDCARDS, intent, task, normalise)?);
        // In `app/[id]/page.tsx` the brackets are more likely part of a name than a class.
        if alternative.contains('[') {
            globs.extend(anchored(&alternative, &['*', '?'], intent, task, normalise)?);
        }
    }
    Ok(globs)
}

/// What a pattern may mean. `a,b` may be a list, and in a refusal `/a` may be meant as in a `.gitignore`.
fn readings(pattern: &str, intent: Intent) -> Result<Vec<String>, String> {
    let mut readings = expand_braces(&pattern.replace("${HOME}", "$HOME"))?;
    let listed = readings.iter().filter(|reading| reading.contains(',')).flat_map(|reading| reading.split(','));
    readings.extend(listed.map(|item| item.trim().to_owned()).filter(|item| !item.is_empty()).collect::<Vec<_>>());
    for reading in &mut readings {
        match beneath("$HOME", reading) {
            Some(rest) => *reading = join("~", rest),
            None if reading.starts_with('$') => return Err("of the variables, only `$HOME` is known here".into()),
            None => {}
        }
    }
    let rooted = readings.iter().filter(|reading| intent == Intent::Refuse && reading.starts_with('/'));
    readings.extend(rooted.map(|reading| format!(".{reading}")).collect::<Vec<_>>());
    Ok(readings)
}

/// A glob for each spelling of the part of `pattern` before its first wildcard.
fn anchored(
    pattern: &str,
    wildcards: &[char],
    intent: Intent,
    task: &Task,
    normalise: Normalise,
) -> Result<Vec<Glob>, String> {
    let first_wildcard = pattern.find(wildcards);
    let split = first_wildcard.map_or(pattern.len(), |at| pattern[..at].rfind('/').map_or_default(|slash| slash + 1));
    let (base, tail) = pattern.split_at(split);
    let mut tail: Vec<_> = tail.split('/').filter(|component| !matches!(*component, "" | ".")).collect();
    if tail.contains(&"..") {
        return Err("`..` cannot follow a wildcard".into());
    }
    while tail.pop_if(|last| *last == "**").is_some() {}
    let tail = if wildcards.contains(&'[') { tail.join("/") } else { tail.join("/").replace('[', "[[]") };

    let base = match beneath("~", base) {
        Some(rest) => join(task.home.as_ref().ok_or("the home directory is not known")?, rest),
        None => base.into(),
    };
    let Some(Part::Read(path)) = normalise(&Action::Read(base)).pop() else {
        return Err("it cannot be resolved".into());
    };
    let spellings = path.aliases.iter().chain([&path.absolute]);
    spellings
        .map(|base| Glob::new(&map_to_worktree(base, task).unwrap_or_else(|| base.clone()), &tail, intent))
        .collect()
}

/// The patterns that `{a,b}` groups stand for.
fn expand_braces(pattern: &str) -> Result<Vec<String>, String> {
    let mut expanded = Vec::new();
    let mut pending = vec![pattern.to_owned()];
    while let Some(pattern) = pending.pop() {
        let Some((before, rest)) = pattern.rsplit_once('{') else {
            expanded.push(pattern);
            continue;
        };
        let (group, after) = rest.split_once('}').ok_or("a `{` is never closed")?;
        pending.extend(group.split(',').map(|choice| format!("{before}{}{after}", choice.trim())));
        if expanded.len() + pending.len() > MAX_ALTERNATIVES {
            return Err(format!("it has more than {MAX_ALTERNATIVES} alternatives"));
        }
    }
    Ok(expanded)
}
