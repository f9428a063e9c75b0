//! Puts a pending request to the user. Whatever is not a clear yes is a refusal.

use std::sync::Arc;

use agent_client_protocol::v1::schema::{self as acp, PermissionOptionKind};
use reeve_model::{Answer, PendingRequest, Question};

use super::channel::Channel;
use super::tool;
use crate::view;

const APPROVE: &str = "approve";
const APPROVE_PREFIX: &str = "approve_always";
const REJECT: &str = "reject";

const REFUSED: &str = "the user rejected it";
const PLAN_REFUSED: &str = "the user rejected the plan. Do not carry it out: end your turn by asking how it should \
                            change, and propose a new one when you have the answer";
const ASK_IN_REPLY: &str = "the user has not answered; if you need an answer, end your turn with the question";

/// `call` is the editor's id of the tool call that the request is about.
pub async fn ask_user(channel: Arc<Channel>, request: String, call: String) {
    let Some(pending) = channel.client.find_pending_request(&channel.thread.id, &request).await else { return };
    let answer = match &pending.questions[..] {
        [] => request_permission(&channel, &pending, call).await,
        questions => request_answers(&channel, &pending.title, questions, call)
            .await
            .map_or(Answer::Deny(Some(ASK_IN_REPLY.into())), Answer::Text),
    };
    // It fails only if the request has been settled otherwise.
    let _ = channel.client.reply(&channel.thread.id, &request, answer).await;
}

async fn request_permission(channel: &Channel, pending: &PendingRequest, call: String) -> Answer {
    // Nothing tells an editor from a client that approves everything by itself.
    let approve = acp::PermissionOption::new(APPROVE, "Approve", PermissionOptionKind::AllowOnce);
    let mut options = Vec::from_iter((!pending.needs_person).then_some(approve));
    if !pending.prefixes.is_empty() {
        let prefixes: Vec<_> = pending.prefixes.iter().map(|words| format!("`{}`", words.join(" "))).collect();
        let label = format!("Approve {} for this session", view::line(&prefixes.join(", ")));
        options.push(acp::PermissionOption::new(APPROVE_PREFIX, label, PermissionOptionKind::AllowAlways));
    }
    // The title is the worker's own. The reason says what Reeve makes of the request.
    let plan = tool::proposal(&pending.actions);
    let text = plan.map(Into::into).unwrap_or_else(|| {
        let lines: Vec<_> = pending.actions.iter().map(ToString::to_string).chain(pending.reason.clone()).collect();
        tool::verbatim(&lines.join("\n"))
    });
    let command = format!("reeve reply {} {} allow", channel.thread.id, pending.id);
    let way = pending.needs_person.then(|| format!("Your organisation wants a person to allow this: `{command}`"));
    let text = Vec::from_iter(way.into_iter().chain([text])).join("\n\n");
    let fields = tool::fields(&pending.title, &pending.actions, &pending.edits, Some(text), channel.root());
    match (select_option(channel, call, fields, options).await.as_deref(), plan) {
        (Some(APPROVE), _) => Answer::Allow,
        (Some(APPROVE_PREFIX), _) => Answer::AllowPrefix,
        (Some(REJECT), Some(_)) => Answer::Deny(Some(request_feedback(channel).await.unwrap_or(PLAN_REFUSED.into()))),
        _ => Answer::Deny(Some(REFUSED.into())),
    }
}

async fn request_feedback(channel: &Channel) -> Option<String> {
    let question = Question { text: "How should the plan change?".into(), choices: Vec::new() };
    let feedback = show_form(channel, "You rejected the plan.", &[question]).await?.concat();
    Some(format!("the user rejected the plan; propose a new one that takes in this feedback: {feedback}"))
}

/// An editor without forms can still offer choices, one dialog for each question.
async fn request_answers(channel: &Channel, title: &str, questions: &[Question], call: String) -> Option<Vec<String>> {
    if channel.editor_capabilities.forms || questions.iter().any(|question| question.choices.is_empty()) {
        return show_form(channel, title, questions).await;
    }
    let mut answers = Vec::new();
    for (number, Question { text, choices }) in questions.iter().enumerate() {
        let option = |(index, choice): (usize, &String)| {
            acp::PermissionOption::new(index.to_string(), view::line(choice), PermissionOptionKind::AllowOnce)
        };
        let fields = tool::fields(text, &[], &[], None, channel.root()).kind(acp::ToolKind::Other);
        let (call, options) = (format!("{call}:{number}"), choices.iter().enumerate().map(option).collect());
        let chosen = select_option(channel, call.clone(), fields, options).await;
        let over = acp::ToolCallUpdateFields::new().status(acp::ToolCallStatus::Completed);
        channel.send(acp::SessionUpdate::ToolCallUpdate(acp::ToolCallUpdate::new(call, over)));
        answers.push(choices.get(chosen?.parse::<usize>().ok()?)?.clone());
    }
    Some(answers)
}

/// Offers the options and a rejection. Returns the id of the one that was chosen, if it is among them.
async fn select_option(
    channel: &Channel,
    call: String,
    fields: acp::ToolCallUpdateFields,
    mut options: Vec<acp::PermissionOption>,
) -> Option<String> {
    options.push(acp::PermissionOption::new(REJECT, "Reject", PermissionOptionKind::RejectOnce));
    let offered: Vec<_> = options.iter().map(|option| option.option_id.clone()).collect();
    let request = acp::RequestPermissionRequest::new(channel.id(), acp::ToolCallUpdate::new(call, fields), options);
    match channel.connection.send_request(request).block_task().await.ok()?.outcome {
        acp::RequestPermissionOutcome::Selected(selected) if offered.contains(&selected.option_id) => {
            Some(selected.option_id.to_string())
        }
        _ => None,
    }
}

/// None unless the editor has forms, and the user fills in every field.
async fn show_form(channel: &Channel, message: &str, questions: &[Question]) -> Option<Vec<String>> {
    if !channel.editor_capabilities.forms {
        return None;
    }
    let key = |index| format!("answer_{index:02}");
    let schema = questions.iter().enumerate().fold(acp::ElicitationSchema::new(), |schema, (index, question)| {
        let choices = (!question.choices.is_empty()).then(|| question.choices.clone());
        let field = acp::StringPropertySchema::new().title(question.text.clone()).enum_values(choices);
        schema.property(key(index), field, true)
    });
    let mode = acp::ElicitationFormMode::new(acp::ElicitationSessionScope::new(channel.id()), schema);
    let response =
        channel.connection.send_request(acp::CreateElicitationRequest::new(mode, message)).block_task().await;
    let acp::ElicitationAction::Accept(accepted) = response.ok()?.action else { return None };
    let mut content = accepted.content?;
    let answer = |index| match content.remove(&key(index))? {
        acp::ElicitationContentValue::String(answer) if !answer.trim().is_empty() => Some(answer),
        _ => None,
    };
    (0..questions.len()).map(answer).collect()
}
