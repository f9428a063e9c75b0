//! An instance of the `policy` world.

use std::time::Duration;

use reeve_model::{
    Approval, Change, ChangeKind, Decision, Guard, Line, Lines, Part, PolicyContext, Protection, ResolvedPath,
    SimpleCommand, Verdict,
};

use crate::bindings::{all, judgement as wit, normaliser, policy, types};
use crate::guest::Guest;
use crate::host::{Host, Limits, Normalise};
use crate::{Component, Error};

const LIMITS: Limits = Limits { memory_bytes: 256 << 20, run_time: Duration::from_secs(1) };
/// Long lists go over in pieces, so that the limits bind the policy and not the size of the job.
const BATCH: usize = 256;

pub struct Policy {
    pub protections: Vec<Protection>,
    guest: Guest,
    exports: policy::Policy,
    wants_lines: bool,
}

impl Policy {
    /// The inner error is the policy's own objection to the task or its settings.
    pub async fn new(
        component: &Component,
        context: &PolicyContext,
        settings: &str,
        normalise: Normalise,
    ) -> Result<Result<Self, String>, Error> {
        let mut guest = Guest::new(component, LIMITS, &[], Some(normalise));
        let pre = policy::PolicyPre::new(component.pre.clone())
            .map_err(|error| guest.error(format!("is not a policy: {error:#}")))?;
        let exports = guest.call(async |store| pre.instantiate_async(store).await).await?;
        let task = context.clone().into();
        let configured = guest.call(async |store| exports.call_configure(store, &task, settings).await).await?;
        Ok(configured.map(|protections| Self { protections: all(protections), guest, exports, wants_lines: false }))
    }

    pub async fn judge_task(&mut self, model: Option<&str>) -> Result<Verdict, Error> {
        Ok(self.guest.call(async |store| self.exports.call_judge_task(store, model).await).await?.into())
    }

    pub async fn judge_parts(&mut self, parts: &[Part]) -> Result<Vec<Verdict>, Error> {
        let mut verdicts = Vec::with_capacity(parts.len());
        for batch in parts.chunks(BATCH) {
            let batch: Vec<wit::Part> = all(batch.to_vec());
            let answer = self.guest.call(async |store| self.exports.call_judge_parts(store, &batch).await).await?;
            verdicts.extend(self.one_each(answer, batch.len())?);
        }
        Ok(verdicts)
    }

    /// Returns whether the policy wants to see the lines of these changes.
    pub async fn begin_review(&mut self, changes: &[Change]) -> Result<bool, Error> {
        let total = |count: fn(&Change) -> Option<u32>| changes.iter().filter_map(count).map(u64::from).sum();
        let size = wit::Size { files: changes.len() as u64, added: total(|c| c.added), removed: total(|c| c.removed) };
        let detail = self.guest.call(async |store| self.exports.call_begin_review(store, size).await).await?;
        self.wants_lines = detail == wit::Detail::Lines;
        Ok(self.wants_lines)
    }

    /// `lines` are in the order of `changes`, and may end early.
    pub async fn judge_changes(&mut self, changes: &[Change], lines: &[Option<Lines>]) -> Result<Vec<Verdict>, Error> {
        let lines = if self.wants_lines { lines } else { &[] };
        let mut verdicts = Vec::with_capacity(changes.len());
        while verdicts.len() < changes.len() {
            let batch = next_batch(&changes[verdicts.len()..], lines.get(verdicts.len()..).unwrap_or_default());
            let answer = self.guest.call(async |store| self.exports.call_judge_changes(store, &batch).await).await?;
            verdicts.extend(self.one_each(answer, batch.len())?);
        }
        Ok(verdicts)
    }

    fn one_each(&self, verdicts: Vec<wit::Verdict>, wanted: usize) -> Result<Vec<Verdict>, Error> {
        match verdicts.len() {
            given if given == wanted => Ok(all(verdicts)),
            given => Err(self.guest.error(format!("gave {given} verdicts where {wanted} were due"))),
        }
    }
}

/// As many of the first changes as one call takes, and at least one.
fn next_batch(changes: &[Change], lines: &[Option<Lines>]) -> Vec<wit::Change> {
    let (mut batch, mut weight) = (Vec::new(), 0);
    for (index, change) in changes.iter().take(BATCH).enumerate() {
        let lines = lines.get(index).and_then(Option::as_ref);
        weight += lines.map_or_default(Lines::weight);
        if index > 0 && weight > Lines::MAX_WEIGHT {
            break;
        }
        batch.push(wit::Change { lines: lines.cloned().map(Into::into), ..change.clone().into() });
    }
    batch
}

impl normaliser::Host for Host {
    fn normalise(&mut self, action: types::Action) -> Vec<wit::Part> {
        self.normalise.as_ref().map_or_default(|normalise| all(normalise(&action.into())))
    }
}

impl From<PolicyContext> for wit::Task {
    fn from(context: PolicyContext) -> Self {
        let PolicyContext {
            agent,
            prompt,
            directory,
            project,
            home,
            approval,
            confined,
            allow,
            forbid,
            checks,
            scratch,
            private,
        } = context;
        let approval = match approval {
            Approval::Deny => wit::Approval::Deny,
            Approval::ReadOnly => wit::Approval::ReadOnly,
            Approval::AskBeforeEdits => wit::Approval::AskBeforeEdits,
            Approval::Auto => wit::Approval::Auto,
            Approval::Allow => wit::Approval::Allow,
        };
        Self { agent, prompt, directory, project, home, approval, confined, allow, forbid, checks, scratch, private }
    }
}

impl From<Part> for wit::Part {
    fn from(part: Part) -> Self {
        let path = |ResolvedPath { absolute, relative, aliases }| wit::Path { absolute, relative, aliases };
        match part {
            Part::Read(resolved) => Self::Read(path(resolved)),
            Part::Write(resolved) => Self::Write(path(resolved)),
            Part::Delete(resolved) => Self::Delete(path(resolved)),
            Part::Command(SimpleCommand { text, words, opaque, altered, fed_by }) => {
                Self::Command(wit::Command { text, words, opaque, altered, fed_by })
            }
            Part::Fetch { url, host } => Self::Fetch(wit::Fetch { url, host }),
            Part::Tool { name, input } => Self::Tool(types::ToolUse { name, input }),
            Part::Plan { text, progress } => Self::Plan(types::PlanProposal { text, progress }),
            Part::Unknown { description } => Self::Unknown(description),
        }
    }
}

impl From<Change> for wit::Change {
    fn from(Change { path, kind, old_path, added, removed, .. }: Change) -> Self {
        let kind = match kind {
            ChangeKind::Added => wit::ChangeKind::Added,
            ChangeKind::Modified => wit::ChangeKind::Modified,
            ChangeKind::Deleted => wit::ChangeKind::Deleted,
            ChangeKind::Renamed => wit::ChangeKind::Renamed,
        };
        Self { path, kind, old_path, added, removed, lines: None }
    }
}

impl From<Lines> for wit::Lines {
    fn from(Lines { added, removed }: Lines) -> Self {
        Self { added: all(added), removed: all(removed) }
    }
}

impl From<Line> for wit::Line {
    fn from(Line { number, text }: Line) -> Self {
        Self { number, text }
    }
}

impl From<wit::Verdict> for Verdict {
    fn from(wit::Verdict { decision, rule, reason }: wit::Verdict) -> Self {
        let decision = match decision {
            wit::Decision::Abstain => Decision::Abstain,
            wit::Decision::Allow => Decision::Allow,
            wit::Decision::Ask => Decision::Ask,
            wit::Decision::Deny => Decision::Deny,
        };
        Self { decision, rule, reason }
    }
}

impl From<wit::Protection> for Protection {
    fn from(wit::Protection { pattern, guard }: wit::Protection) -> Self {
        let guard = match guard {
            wit::Guard::Watch => Guard::Watch,
            wit::Guard::ReadOnly => Guard::ReadOnly,
            wit::Guard::Hidden => Guard::Hidden,
        };
        Self { pattern, guard }
    }
}
