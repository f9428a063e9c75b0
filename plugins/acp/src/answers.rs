//! Raises the agent's permission requests, and sends their answers. Options are selected by kind, and never one that
//! lasts beyond the request.

use reeve_sdk::Action;
use reeve_sdk::adapter::{Answer, Outbox, Permission, Reply, Subject};
use reeve_sdk::json::{items, string};
use reeve_sdk::rpc::Id;
use serde_json::Value;

use crate::errors::{Outcome, protocol_error};
use crate::permissions::{PendingRequest, label};
use crate::state::Acp;

/// The session id is not looked at: a subagent's request has its own, and waits for an answer all the same.
pub fn on_permission_request(acp: &mut Acp, id: Id, params: &Value, out: &mut Outbox) {
    let (tool_call, tool) = acp.tools.requested(&acp.settings.standardise(&params["toolCall"]));
    let actions = tool.actions();
    let open = PendingRequest {
        id,
        title: tool.title(),
        tool_call: tool_call.clone(),
        is_plan: matches!(actions[..], [Action::Plan(_)]),
        options: items(&params["options"]).into(),
    };
    if acp.turn.as_ref().is_some_and(|turn| turn.cancelled) {
        return open.respond(None, out);
    }
    let subject = Subject::Permission(Permission { tool_call, actions, edits: tool.edits() });
    acp.permissions.raise(open, subject, out);
}

pub fn on_answer(acp: &mut Acp, Answer { request, reply }: Answer, out: &mut Outbox) -> Outcome {
    let Some(open) = acp.permissions.open.answered(request) else { return Ok(()) };
    let reason = match (reply, open.choice()) {
        (Reply::Allow, Some(choice)) => {
            acp.permissions.raise(open, choice, out);
            return Ok(());
        }
        (Reply::Allow, None) => {
            if let Some(turn) = acp.turn.as_mut().filter(|_| open.is_plan) {
                turn.plan_refused = false;
            }
            let option = open.of_kind("allow_once").next();
            open.respond(option, out);
            return option
                .map(drop)
                .ok_or_else(|| protocol_error(format!("it offered no way to allow \"{}\" just once", open.title)));
        }
        (Reply::Answers(answers), _) => {
            let answer = answers.concat();
            match open.of_kind("allow_once").find(|option| label(option).eq_ignore_ascii_case(answer.trim())) {
                Some(option) => {
                    open.respond(Some(option), out);
                    return Ok(());
                }
                None => format!("none of the choices was taken; the answer was: {answer}"),
            }
        }
        (Reply::Deny(reason), _) => reason,
    };
    refuse_request(acp, &open, reason, out);
    Ok(())
}

/// The protocol has no place for the reason, so the turn keeps it for the next prompt.
fn refuse_request(acp: &mut Acp, open: &PendingRequest, reason: String, out: &mut Outbox) {
    let preferred =
        open.of_kind("reject_once").find(|option| string(&option["optionId"]) == acp.settings.preferred_refusal);
    open.respond(preferred.or(open.of_kind("reject_once").next()), out);
    open.tool_call.iter().for_each(|id| acp.tools.refuse(id));
    if let Some(turn) = &mut acp.turn {
        turn.plan_refused |= open.is_plan;
        turn.refusals.push(reason);
        turn.stopped_at_refusal = true;
    }
}
