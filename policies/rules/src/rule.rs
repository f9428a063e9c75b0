//! One rule: whom it applies to, and what it answers.

use glob::Pattern;
use reeve_sdk::Action;
use reeve_sdk::pattern::{Fit, Intent};
use reeve_sdk::policy::{Decision, Guard, Normalise, Protection, Task, Verdict};

use crate::settings::WrittenRule;
use crate::subject::{Names, Seen, Subject, commands};

pub struct Rule {
    name: String,
    decision: Decision,
    intent: Intent,
    reason: Option<String>,
    subject: Subject,
    agents: Names,
    models: Names,
}

impl Rule {
    /// Fails if a pattern is bad or an example does not hold.
    pub fn new(written: &WrittenRule, task: &Task, normalise: Normalise) -> Result<Self, String> {
        let decision = written.decision.into();
        let intent = if decision == Decision::Allow { Intent::Allow } else { Intent::Refuse };
        let rule = Self {
            name: written.name.clone(),
            decision,
            intent,
            reason: written.reason.clone(),
            subject: Subject::new(written, intent, task, normalise)?,
            agents: Names::new(&written.agent, intent)?,
            models: Names::new(&written.model, intent)?,
        };
        let matches = |example: &&String| rule.matches_example(example, task, normalise);
        if let Some(example) = written.must_match.iter().find(|example| !matches(example)) {
            return Err(format!("the rule must match `{example}`, but does not"));
        }
        if let Some(example) = written.must_not_match.iter().find(matches) {
            return Err(format!("the rule must not match `{example}`, but does"));
        }
        Ok(rule)
    }

    fn matches_example(&self, example: &str, task: &Task, normalise: Normalise) -> bool {
        let fits = |seen: Seen| self.subject.fit(&seen, self.intent) == Fit::Yes;
        let fits_action = |action| normalise(&action).iter().any(|part| fits(Seen::new(part, task)));
        match self.subject {
            Subject::Task if self.models.is_empty() => self.agents.matches(example),
            Subject::Task => self.models.matches(example),
            Subject::Commands(_) => {
                let commands = commands(example.into(), normalise);
                let mut each = commands.iter().map(Seen::Command);
                if self.intent == Intent::Allow { each.all(fits) } else { each.any(fits) }
            }
            Subject::Reads(_) => fits_action(Action::Read(example.into())),
            Subject::Writes(_) => fits_action(Action::Write(example.into())),
            Subject::Hosts(_) => fits_action(Action::Fetch(example.into())),
            Subject::Tools(_) => fits(Seen::Tool(example)),
        }
    }

    pub fn covers_agent(&self, agent: &str) -> bool {
        self.agents.is_empty() || self.agents.matches(agent)
    }

    pub fn fit(&self, seen: &Seen, model: Option<&str>, task: &Task) -> Fit {
        let covers_model = self.models.is_empty()
            || match model {
                Some(model) => self.models.matches(model),
                // A task is judged again once its model is known. An action is not, so it gets the stricter reading.
                None => self.intent == Intent::Refuse && !matches!(seen, Seen::Task),
            };
        // Whatever the file's name turns out to be, confinement keeps it from being one of this rule's.
        let is_moot = task.confined && self.is_enforced() && matches!(seen, Seen::UnnamedRead | Seen::UnnamedWrite);
        if covers_model && !is_moot { self.subject.fit(seen, self.intent) } else { Fit::No }
    }

    /// Confinement is set up before the model is known, so it cannot enforce a rule for only some.
    fn is_enforced(&self) -> bool {
        self.decision == Decision::Deny && self.models.is_empty()
    }

    pub fn decision(&self, fit: Fit) -> Decision {
        if fit == Fit::Maybe { Decision::Ask } else { self.decision }
    }

    pub fn verdict(&self, fit: Fit) -> Verdict {
        let reason = self.reason.as_deref().unwrap_or(match self.decision {
            Decision::Deny => "A rule forbids this.",
            Decision::Ask => "A rule requires approval for this.",
            Decision::Allow | Decision::Abstain => "",
        });
        let doubt = match fit {
            Fit::Maybe => "It cannot be told whether this rule applies; write the action out plainly. ",
            Fit::Yes | Fit::No => "",
        };
        Verdict::new(self.decision(fit), &self.name, format!("{doubt}{reason}"))
    }

    pub fn protections(&self, task: &Task) -> Vec<Protection> {
        let (patterns, guard) = match &self.subject {
            Subject::Reads(patterns) if self.is_enforced() => (patterns, Guard::Hidden),
            Subject::Writes(patterns) if self.is_enforced() => (patterns, Guard::ReadOnly),
            Subject::Writes(patterns) if self.intent == Intent::Refuse => (patterns, Guard::Watch),
            _ => return Vec::new(),
        };
        let mut globs: Vec<_> = patterns.iter().flat_map(|pattern| pattern.globs(task)).collect();
        // From a worktree, the project's own copy of a file can be read too.
        if guard == Guard::Hidden && task.project != task.directory {
            let relative = globs.iter().filter(|glob| !glob.starts_with('/') && glob.get(1..3) != Some(":/"));
            let twins: Vec<_> = relative.map(|glob| format!("{}/{glob}", Pattern::escape(&task.project))).collect();
            globs.extend(twins);
        }
        globs.into_iter().map(|pattern| Protection { pattern, guard }).collect()
    }
}
