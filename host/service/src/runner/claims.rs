//! In place, follows a session's tool calls to learn which paths the worker has written.

use std::collections::HashMap;

use reeve_model::session::Reply;
use reeve_model::{Part, PolicyEvaluation, Progress, Subject, ToolCall};
use reeve_workspace::Attribution;

use super::approval::ApprovalOutcome;

pub struct ClaimCollector {
    /// None if the worker has a workspace to itself.
    pub attribution: Option<Attribution>,
    /// By request id, the tool call and the paths of each request that waits for an answer.
    pending: HashMap<String, (Option<String>, Vec<String>)>,
}

impl ClaimCollector {
    pub fn new(attribution: Option<Attribution>) -> Self {
        Self { attribution, pending: HashMap::new() }
    }

    /// The paths in the task's directory that the evaluated actions write.
    pub fn list_written_paths(&self, evaluation: &PolicyEvaluation) -> Vec<String> {
        let get_path = |subject: &Subject| match subject {
            Subject::Action(Part::Write(path) | Part::Delete(path)) => path.relative.clone(),
            _ => None,
        };
        evaluation.subjects().filter(|_| self.attribution.is_some()).filter_map(get_path).collect()
    }

    pub fn handle_request(&mut self, call_id: Option<String>, paths: Vec<String>, outcome: &ApprovalOutcome) {
        match (outcome, &mut self.attribution) {
            (ApprovalOutcome::Pending(id), Some(_)) => drop(self.pending.insert(id.clone(), (call_id, paths))),
            (ApprovalOutcome::Replied(Reply::Allow), Some(attribution)) => {
                attribution.open_claims(call_id, paths, true)
            }
            _ => {}
        }
    }

    pub fn handle_answer(&mut self, request_id: &str, reply: &Reply) {
        if let Some((call_id, paths)) = self.pending.remove(request_id) {
            self.handle_request(call_id, paths, &ApprovalOutcome::Replied(reply.clone()));
        }
    }

    /// For a call that the worker has reported without a request.
    pub fn handle_report(&mut self, call: &ToolCall, evaluation: &PolicyEvaluation) {
        let paths = self.list_written_paths(evaluation);
        if let Some(attribution) = &mut self.attribution {
            attribution.open_claims(Some(call.id.clone()), paths, false);
            self.handle_progress(call);
        }
    }

    pub fn handle_progress(&mut self, call: &ToolCall) {
        if let (Progress::Completed | Progress::Failed, Some(attribution)) = (call.status, &mut self.attribution) {
            attribution.close_claims(&call.id);
        }
    }
}
