//! The approval modes: the answer when every other policy abstains.
//!
//! The host heeds a denial from here whatever the others say, so only `read-only` and `deny` ever give one.

mod local;
mod read_only;
mod risk;
mod sed;
mod table;

use reeve_sdk::pattern::beneath;
use reeve_sdk::policy::Decision::{Allow, Ask, Deny};
use reeve_sdk::policy::{Approval as Mode, Change, Command, Normalise, Part, Path, Policy, Task, Verdict};
use reeve_sdk::{Action, CommandLine};

const READ_ONLY: &str = "This task is read-only. Use commands that only read, and describe any change in your reply.";

pub struct Approval {
    mode: Mode,
    confined: bool,
    /// The worker has a private workspace, where nothing of the user's can be lost.
    is_isolated: bool,
    scratch: Vec<String>,
    /// The simple commands of the task's checks.
    checks: Vec<Command>,
}

impl Policy for Approval {
    fn new(task: Task, settings: &str, normalise: Normalise) -> Result<Self, String> {
        let parts = |line| normalise(&Action::Command(CommandLine { line, directory: None }));
        let checks = task.checks.into_iter().flat_map(parts).filter_map(|part| match part {
            Part::Command(command) if !command.words.is_empty() => Some(command),
            _ => None,
        });
        let is_isolated =
            serde_json::from_str::<serde_json::Value>(settings).is_ok_and(|settings| settings["isolated"] == true);
        Ok(Self {
            mode: task.approval,
            confined: task.confined,
            is_isolated,
            scratch: task.scratch,
            checks: checks.collect(),
        })
    }

    fn judge_part(&mut self, part: &Part) -> Verdict {
        match (self.mode, part) {
            (Mode::Deny, _) => Verdict::new(Deny, "deny", "This task allows no requests. Answer from what you know."),
            (Mode::Allow, _) => allow("allow"),
            (_, Part::Read(path)) if path.relative.is_some() => allow("read"),
            (_, Part::Read(_)) => self.beyond("outside-read", "It reads outside the task's directory."),
            (_, Part::Fetch(_)) => self.beyond("fetch", "It uses the network."),
            (_, Part::Tool(_)) => self.beyond("tool", "What this tool does is not known."),
            (_, Part::Write(path) | Part::Delete(path)) => self.edit(path),
            (_, Part::Command(command)) => self.command(command),
            (mode, Part::Plan(plan)) if plan.progress || mode == Mode::ReadOnly => allow("plan"),
            (_, Part::Plan(_)) => Verdict::new(Ask, "plan", "A new plan needs approval before work on it starts."),
            (_, Part::Unknown(_)) => Verdict::new(Ask, "unknown", "The request does not say what it would do."),
        }
    }

    fn judge_change(&mut self, _change: &Change) -> Verdict {
        if self.mode == Mode::ReadOnly { Verdict::new(Deny, "read-only", READ_ONLY) } else { Verdict::abstain() }
    }
}

impl Approval {
    fn is_confined_auto(&self) -> bool {
        self.mode == Mode::Auto && self.confined
    }

    /// For what reaches beyond the task's directory without changing a file.
    fn beyond(&self, rule: &str, reason: &str) -> Verdict {
        if self.is_confined_auto() { allow(rule) } else { Verdict::new(Ask, rule, reason) }
    }

    fn edit(&self, path: &Path) -> Verdict {
        let is_scratch = || self.scratch.iter().any(|place| beneath(place, &path.absolute).is_some());
        match self.mode {
            Mode::ReadOnly => Verdict::new(Deny, "read-only", READ_ONLY),
            Mode::Auto if path.relative.is_some() => allow("edit"),
            Mode::Auto if self.confined && is_scratch() => allow("scratch"),
            Mode::Auto => Verdict::new(Ask, "outside-edit", "It writes outside the task's directory."),
            _ => Verdict::new(Ask, "edit", "Each edit needs approval."),
        }
    }

    fn command(&self, command: &Command) -> Verdict {
        match self.mode {
            _ if read_only::is_read_only(command) => allow("read-only-command"),
            Mode::ReadOnly => Verdict::new(Deny, "read-only", READ_ONLY),
            Mode::Auto if self.is_check(command) => allow("check"),
            Mode::Auto if self.confined => {
                risk::question(command, self.is_isolated).unwrap_or_else(|| allow("confined"))
            }
            _ => Verdict::new(Ask, "command", "It may change something. Commands that only read need no approval."),
        }
    }

    /// Where the words do not tell all, the command must be written just as the user wrote it.
    fn is_check(&self, command: &Command) -> bool {
        self.checks.iter().any(|check| {
            (&check.words, check.opaque, check.altered) == (&command.words, command.opaque, command.altered)
                && (check.text == command.text || !check.opaque && !check.altered)
        })
    }
}

fn allow(rule: &str) -> Verdict {
    Verdict::new(Allow, rule, "")
}

reeve_sdk::export_policy!(Approval);

#[cfg(test)]
mod tests;
