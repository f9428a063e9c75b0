//! The rules that users write in TOML. The host parses them, and makes one instance for each layer.

mod rule;
mod settings;
mod subject;

use reeve_sdk::pattern::{Fit, Target, changed_paths};
use reeve_sdk::policy::{Change, Decision, Normalise, Part, Policy, Protection, Task, Verdict};

use rule::Rule;
use settings::Settings;
use subject::Seen;

pub struct Rules {
    task: Task,
    /// Those that apply to the task's agent, in the order that they were written.
    rules: Vec<Rule>,
    model: Option<String>,
}

impl Policy for Rules {
    fn new(task: Task, settings: &str, normalise: Normalise) -> Result<Self, String> {
        let settings: Settings = serde_json::from_str(settings).map_err(|error| format!("bad rules: {error}"))?;
        let mut rules = Vec::new();
        for written in &settings.rules {
            let rule = Rule::new(written, &task, normalise).map_err(|error| format!("{}: {error}", written.name))?;
            if rule.covers_agent(&task.agent) {
                rules.push(rule);
            }
        }
        Ok(Self { task, rules, model: None })
    }

    fn protections(&self) -> Vec<Protection> {
        self.rules.iter().flat_map(|rule| rule.protections(&self.task)).collect()
    }

    fn judge_task(&mut self, model: Option<&str>) -> Verdict {
        self.model = model.map(String::from);
        self.judge(&Seen::Task)
    }

    fn judge_part(&mut self, part: &Part) -> Verdict {
        self.judge(&Seen::new(part, &self.task))
    }

    fn judge_change(&mut self, change: &Change) -> Verdict {
        let ends =
            changed_paths(change, &self.task).map(|path| self.judge(&Seen::Write(Target::new(&path, &self.task))));
        // A rename is allowed only if both its ends are.
        let rank = |verdict: &Verdict| (verdict.decision.max(Decision::Allow), verdict.decision == Decision::Abstain);
        ends.max_by_key(rank).unwrap_or_else(Verdict::abstain)
    }
}

impl Rules {
    /// The strictest verdict. Among equals, a sure match comes first, and then the earliest rule.
    fn judge(&self, seen: &Seen) -> Verdict {
        let fits = self.rules.iter().rev().map(|rule| (rule, rule.fit(seen, self.model.as_deref(), &self.task)));
        let strictest = fits.filter(|&(_, fit)| fit != Fit::No).max_by_key(|&(rule, fit)| (rule.decision(fit), fit));
        strictest.map_or_else(Verdict::abstain, |(rule, fit)| rule.verdict(fit))
    }
}

reeve_sdk::export_policy!(Rules);

#[cfg(test)]
mod tests;
