//! Finds the tool calls that a worker reports without having requested permission.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use reeve_model::{Action, Decision, PolicyEvaluation, Progress, ToolCall};

/// Some agents report a call as running just before they request permission for it, so a running call has this long for
/// its request to arrive.
pub const REQUEST_GRACE_PERIOD: Duration = Duration::from_secs(2);
/// Further calls get no grace period.
const MAX_RUNNING_CALLS: usize = 256;

#[derive(Default)]
pub struct UnapprovedCallTracker {
    /// By call id, the actions that were known when permission was requested.
    requested: HashMap<String, Vec<Action>>,
    running: HashMap<String, RunningCall>,
}

struct RunningCall {
    actions: Vec<Action>,
    evaluation: PolicyEvaluation,
    /// The end of the grace period. Only a denied call has one.
    deadline: Option<Instant>,
}

impl UnapprovedCallTracker {
    /// A request is evaluated separately. It is matched to its call by id, or else by its actions.
    pub fn handle_request(&mut self, call_id: Option<String>, actions: &[Action]) {
        let same_actions = self.running.iter().filter(|(_, call)| call.actions == actions).map(|(id, _)| id.clone());
        let call_ids = match call_id {
            Some(id) if self.running.contains_key(&id) => vec![id],
            unknown => same_actions.chain(unknown).collect(),
        };
        for id in call_ids {
            let reported = self.running.remove(&id).into_iter().flat_map(|call| call.actions);
            self.requested.entry(id).or_default().extend(reported.chain(actions.iter().cloned()));
        }
    }

    /// Whether the call has started to do something that no request covered.
    pub fn is_unapproved(&self, call: &ToolCall) -> bool {
        // Some agents report a refused call as completed, so only actions that differ from the request count.
        let is_requested = |requested: &Vec<Action>| {
            let is_covered = |action| requested.iter().any(|requested| covers_action(requested, action));
            call.status == Progress::Failed || call.actions.iter().all(is_covered)
        };
        call.status != Progress::Pending
            && !call.actions.is_empty()
            && !self.requested.get(&call.id).is_some_and(is_requested)
    }

    /// False if an earlier report of the call had the same actions.
    pub fn needs_evaluation(&self, call: &ToolCall) -> bool {
        self.running.get(&call.id).is_none_or(|running| running.actions != call.actions)
    }

    /// For an unapproved call, with its `evaluation` if it needed one. Returns the evaluation once the call has finished.
    pub fn handle_report(
        &mut self,
        call: &ToolCall,
        evaluation: Option<PolicyEvaluation>,
        now: Instant,
    ) -> Option<PolicyEvaluation> {
        let earlier = self.running.remove(&call.id);
        let start_call = |evaluation: PolicyEvaluation| {
            let deadline = (evaluation.decision() == Decision::Deny).then(|| now + REQUEST_GRACE_PERIOD);
            RunningCall { actions: call.actions.clone(), evaluation, deadline }
        };
        let running = evaluation.map(start_call).or(earlier)?;
        if matches!(call.status, Progress::Completed | Progress::Failed) || self.running.len() >= MAX_RUNNING_CALLS {
            return Some(running.evaluation);
        }
        self.running.insert(call.id.clone(), running);
        None
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        self.running.values().filter_map(|call| call.deadline).min()
    }

    /// The denied calls whose grace period is over.
    pub fn take_expired(&mut self, now: Instant) -> Vec<PolicyEvaluation> {
        let expired = self.running.extract_if(|_, call| call.deadline.is_some_and(|deadline| deadline <= now));
        expired.map(|(_, call)| call.evaluation).collect()
    }

    /// All denied calls, at the end of a turn.
    pub fn take_denied(&mut self) -> Vec<PolicyEvaluation> {
        self.running.extract_if(|_, call| call.deadline.is_some()).map(|(_, call)| call.evaluation).collect()
    }
}

/// A report may name a command's directory although its request did not.
fn covers_action(requested: &Action, reported: &Action) -> bool {
    match (requested, reported) {
        (Action::Command { line, directory: None }, Action::Command { line: reported_line, .. }) => {
            line == reported_line
        }
        _ => requested == reported,
    }
}
