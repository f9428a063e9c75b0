//! A task's allowed and forbidden paths, and its directory's boundary. This policy only ever denies.

use reeve_sdk::pattern::{Intent, PathPattern, Target, beneath, changed_paths};
use reeve_sdk::policy::{Change, Decision, Guard, Normalise, Part, Path, Policy, Protection, Task, Verdict};

const PROJECT_RULES: &str = ".reeve.toml";
/// Git runs what these name, and would do so later outside any confinement.
const GIT_SETTINGS: &str = ".git/{hooks,config,config.worktree,commondir}";

pub struct Paths {
    task: Task,
    allowed: Vec<PathPattern>,
    /// One for each of the task's `forbid`.
    forbidden: Vec<PathPattern>,
    /// One for each of the task's `private`.
    private: Vec<PathPattern>,
    project_rules: PathPattern,
    /// None in a private workspace, whose git directory is the worker's own.
    git_settings: Option<PathPattern>,
}

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Read,
    Write,
    Delete,
}

impl Policy for Paths {
    fn new(task: Task, settings: &str, normalise: Normalise) -> Result<Self, String> {
        let pattern = |text: &str, intent| PathPattern::new(text, intent, &task, normalise);
        let all = |texts: &[String], intent| texts.iter().map(|text| pattern(text, intent)).collect::<Result<_, _>>();
        let is_isolated =
            serde_json::from_str::<serde_json::Value>(settings).is_ok_and(|settings| settings["isolated"] == true);
        Ok(Self {
            allowed: all(&task.allow, Intent::Allow)?,
            forbidden: all(&task.forbid, Intent::Refuse)?,
            private: task.private.iter().map(|place| PathPattern::refusing_place(place)).collect(),
            project_rules: pattern(PROJECT_RULES, Intent::Refuse)?,
            git_settings: (!is_isolated).then(|| pattern(GIT_SETTINGS, Intent::Refuse)).transpose()?,
            task,
        })
    }

    fn protections(&self) -> Vec<Protection> {
        let globs = self.forbidden.iter().flat_map(|pattern| pattern.globs(&self.task));
        // Finding the rules of subdirectories would mean searching every project for them; the diff covers those.
        globs.chain([PROJECT_RULES.into()]).map(|pattern| Protection { pattern, guard: Guard::ReadOnly }).collect()
    }

    fn judge_part(&mut self, part: &Part) -> Verdict {
        let refusal = match part {
            Part::Read(path) => self.refusal(path, Access::Read),
            Part::Write(path) => self.refusal(path, Access::Write),
            Part::Delete(path) => self.refusal(path, Access::Delete),
            _ => None,
        };
        refusal.unwrap_or_else(Verdict::abstain)
    }

    fn judge_change(&mut self, change: &Change) -> Verdict {
        let mut paths = changed_paths(change, &self.task);
        paths.find_map(|path| self.refusal(&path, Access::Write)).unwrap_or_else(Verdict::abstain)
    }
}

impl Paths {
    fn refusal(&self, path: &Path, access: Access) -> Option<Verdict> {
        let target = Target::new(path, &self.task);
        let touches = |pattern: &PathPattern| {
            pattern.matches(&target) || access == Access::Delete && pattern.lies_within(&target)
        };
        let deny = |rule, why: &str| {
            let name = path.relative.as_ref().filter(|name| !name.is_empty()).unwrap_or(&path.absolute);
            Some(Verdict::new(Decision::Deny, rule, format!("`{name}` {why}")))
        };

        // A worktree lies among Reeve's own files, and is the one part of them that its worker may use.
        // That includes a link in it that leads out of them.
        let is_spelled_inside = path.aliases.iter().all(|alias| beneath(&self.task.directory, alias).is_some());
        let holds_workplace = |place| {
            let leads_out = is_spelled_inside && beneath(place, &path.absolute).is_none() && access != Access::Delete;
            (path.relative.is_some() || leads_out) && beneath(place, &self.task.directory).is_some()
        };
        if self.task.private.iter().zip(&self.private).any(|(place, it)| touches(it) && !holds_workplace(place)) {
            return deny(
                "private",
                "is closed to workers, as it holds credentials or Reeve's own files. Do without it.",
            );
        }
        if access == Access::Read {
            return None;
        }
        if let Some((text, _)) = self.task.forbid.iter().zip(&self.forbidden).find(|(_, pattern)| touches(pattern)) {
            return deny("forbid", &format!("must stay as it is: this task forbids `{text}`."));
        }
        if touches(&self.project_rules) {
            return deny("project-rules", "must stay as it is: workers cannot change the project's rules.");
        }
        // In a worktree `.git` is a file, which says where the settings are.
        let is_git_link = path.relative.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(".git"));
        if self.git_settings.as_ref().is_some_and(|settings| is_git_link || touches(settings)) {
            return deny("git-settings", "must stay as it is. To set an option for one command, use `git -c`.");
        }
        match &path.relative {
            None if self.is_scratch(&path.absolute) => None,
            None => deny("outside", &format!("is outside the task's directory. Work in {}.", self.task.directory)),
            Some(relative) if self.allowed.is_empty() || beneath(".git", relative).is_some() => None,
            Some(_) if self.allowed.iter().any(|pattern| pattern.matches(&target)) => None,
            Some(_) => deny("allow", &format!("is not this task's to change. Keep to {}.", self.task.allow.join(", "))),
        }
    }

    /// The project of a task in a worktree does not become scratch by lying in a temp directory.
    fn is_scratch(&self, path: &str) -> bool {
        let Task { scratch, project, .. } = &self.task;
        let holds = |place, path| beneath(place, path).is_some();
        scratch.iter().any(|place| holds(place, path) && !(holds(place, project) && holds(project, path)))
    }
}

reeve_sdk::export_policy!(Paths);

#[cfg(test)]
mod tests;
