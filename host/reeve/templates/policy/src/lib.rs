//! A policy that keeps some phrases out of commands and out of added lines. Once it is installed:
//!
//! ```toml
//! [[policies]]
//! name = "PLUGIN_NAME"
//! settings = { phrases = ["--no-verify"] }
//! ```
//!
//! reeve/wit/policy.wit describes all that a policy is shown.

use reeve_sdk::policy::*;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rules {
    phrases: Vec<String>,
}

impl Policy for Rules {
    fn new(_task: Task, settings: &str, _normalise: Normalise) -> Result<Self, String> {
        serde_json::from_str(settings).map_err(|error| error.to_string())
    }

    /// Something that the worker asks to do, or reports having done.
    fn judge_part(&mut self, part: &Part) -> Verdict {
        match part {
            Part::Command(command) => self.check(&command.text).unwrap_or_else(Verdict::abstain),
            _ => Verdict::abstain(),
        }
    }

    fn begin_review(&mut self, _size: Size) -> Detail {
        Detail::Lines
    }

    /// A file that differs when the worker has finished, whether or not it asked.
    fn judge_change(&mut self, change: &Change) -> Verdict {
        match &change.lines {
            Some(lines) => lines.added.iter().find_map(|line| self.check(&line.text)).unwrap_or_else(Verdict::abstain),
            None => Verdict::deny("unread", "This change cannot be checked. Make it smaller."),
        }
    }
}

impl Rules {
    fn check(&self, text: &str) -> Option<Verdict> {
        let phrase = self.phrases.iter().find(|phrase| text.contains(*phrase))?;
        Some(Verdict::deny("phrase", format!("Do it without `{phrase}`.")))
    }
}

reeve_sdk::export_policy!(Rules);

#[cfg(test)]
mod tests {
    use reeve_sdk::testing::{change, command, configure, review};

    use super::*;

    #[test]
    fn a_phrase_may_be_removed_but_neither_added_nor_run() {
        let mut rules: Rules = configure(r#"{"phrases": ["--no-verify"]}"#).unwrap();
        let line = "git commit --no-verify";
        let verdicts = review(&mut rules, [change("a.sh", line, ""), change("b.sh", "", line)]);
        assert_eq!([verdicts[0].decision, verdicts[1].decision], [Decision::Abstain, Decision::Deny]);
        assert_eq!(rules.judge_part(&command(line)).decision, Decision::Deny);
    }
}
