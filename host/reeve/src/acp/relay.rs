//! Turns a task's events into a session's updates, both as they happen and when its history is replayed.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use agent_client_protocol::v1::schema::{self as acp, SessionUpdate, ToolCallStatus};
use reeve_model::{Action, Decider, Decision, Event, PendingRequest, PlanEntry, Progress, Status, ToolCall};

use super::tool;
use crate::view;

pub struct Relay<S> {
    send: S,
    directory: PathBuf,
    takes_notices: bool,
    turn: Turn,
}

#[derive(Default)]
struct Turn {
    attempt: u32,
    message: u32,
    /// The worker's latest message.
    said: String,
    has_text: bool,
    /// The worker has given plan entries of its own.
    has_plan: bool,
    has_refusal: bool,
    /// Every call that the editor has been told of, with its actions until it is over.
    calls: BTreeMap<String, Option<Vec<Action>>>,
    requests: HashMap<String, Request>,
    /// The calls that somebody approved.
    granted: HashSet<String>,
}

struct Request {
    call: String,
    /// The worker has reported no call for it, so the call is over with the answer.
    stands_alone: bool,
    plan: Option<String>,
}

impl<S: FnMut(SessionUpdate)> Relay<S> {
    pub fn new(directory: PathBuf, takes_notices: bool, send: S) -> Self {
        Self { send, directory, takes_notices, turn: Turn::default() }
    }

    pub fn take(&mut self, event: &Event) {
        match event {
            Event::Started { attempt, .. } => self.turn = Turn { attempt: *attempt, ..Turn::default() },
            Event::MessageStart => {
                self.turn.message += 1;
                self.turn.said.clear();
            }
            Event::Text { text } => {
                self.turn.has_text = true;
                self.turn.said += text;
                self.say(text);
            }
            Event::Thought { text } => (self.send)(SessionUpdate::AgentThoughtChunk(chunk(text))),
            Event::Tool(call) => self.on_tool(call),
            Event::Plan { entries } => {
                self.turn.has_plan = !entries.is_empty();
                self.show_plan(entries);
            }
            Event::Request(pending) if pending.questions.is_empty() => self.on_request(pending),
            Event::Settled { request, granted } => self.on_settled(request, *granted == Some(true)),
            Event::Decision(ruling) if ruling.decision == Decision::Deny => {
                self.turn.has_refusal = true;
                // The user knows what they refused themselves.
                view::event(event).filter(|_| ruling.by == Decider::Policy).iter().for_each(|text| self.notice(text));
            }
            Event::Notice { message, .. } => self.notice(&view::line(message)),
            Event::TimeShort { .. } | Event::Check(_) => view::event(event).iter().for_each(|text| self.notice(text)),
            Event::Ended { status, .. } => self.close_calls(*status == Status::Completed),
            _ => {}
        }
    }

    /// `prompts` has one for each attempt. Notices were for their moment, and are not repeated.
    pub fn replay(&mut self, event: Event, prompts: &[String]) {
        match &event {
            Event::Started { attempt, .. } => {
                let prompt = prompts.get(*attempt as usize - 1).map_or_default(String::as_str);
                (self.send)(SessionUpdate::UserMessageChunk(chunk(prompt)));
            }
            Event::Decision(ruling) => return self.turn.has_refusal |= ruling.decision == Decision::Deny,
            Event::Notice { .. } | Event::TimeShort { .. } | Event::Check(_) => return,
            _ => {}
        }
        self.take(&event);
    }

    /// Some protocols give the reply only as a whole, at the end.
    pub fn reply(&mut self, reply: &str) {
        if !self.turn.has_text {
            self.say(reply);
        }
    }

    /// Without notices, a thought is the place for it: scripts take the messages for the worker's answer.
    pub fn notice(&mut self, text: &str) {
        (self.send)(match self.takes_notices {
            true => SessionUpdate::Notice(acp::Notice::new(acp::NoticeSeverity::Warning, format!("Reeve: {text}"))),
            false => SessionUpdate::AgentThoughtChunk(chunk(&format!("Reeve: {text}\n\n"))),
        });
    }

    /// The editor's id of the call that a pending request is about.
    pub fn call_of(&self, request: &str) -> String {
        self.turn.requests.get(request).map_or_else(|| self.id(request), |request| request.call.clone())
    }

    /// A worker that is started afresh may use its ids again.
    fn id(&self, id: &str) -> String {
        format!("{}:{id}", self.turn.attempt)
    }

    fn say(&mut self, text: &str) {
        let id = acp::MessageId::new(self.id(&self.turn.message.to_string()));
        (self.send)(SessionUpdate::AgentMessageChunk(chunk(text).message_id(id)));
    }

    fn on_tool(&mut self, call: &ToolCall) {
        let status = match call.status {
            Progress::Pending => ToolCallStatus::Pending,
            Progress::Running => ToolCallStatus::InProgress,
            Progress::Completed => ToolCallStatus::Completed,
            Progress::Failed => ToolCallStatus::Failed,
        };
        let output = call.output.as_deref().map(tool::verbatim);
        let fields = tool::fields(&call.title, &call.actions, &call.edits, output, &self.directory).status(status);
        let is_open = matches!(call.status, Progress::Pending | Progress::Running);
        self.show_call(self.id(&call.id), fields, is_open.then(|| call.actions.clone()));
    }

    fn show_call(&mut self, id: String, fields: acp::ToolCallUpdateFields, open: Option<Vec<Action>>) {
        (self.send)(match self.turn.calls.insert(id.clone(), open) {
            Some(_) => SessionUpdate::ToolCallUpdate(acp::ToolCallUpdate::new(id, fields)),
            None => {
                let mut call = acp::ToolCall::new(id, "");
                call.update(fields);
                SessionUpdate::ToolCall(call)
            }
        });
    }

    fn end_call(&mut self, id: String, succeeded: bool) {
        let status = if succeeded { ToolCallStatus::Completed } else { ToolCallStatus::Failed };
        self.show_call(id, acp::ToolCallUpdateFields::new().status(status), None);
    }

    /// Agents leave calls unfinished, above all those that were refused, and an editor would show them as running.
    fn close_calls(&mut self, completed: bool) {
        let open: Vec<_> =
            self.turn.calls.iter().filter(|(_, open)| open.is_some()).map(|(id, _)| id.clone()).collect();
        for id in open {
            let was_allowed = !self.turn.has_refusal || self.turn.granted.contains(&id);
            self.end_call(id, completed && was_allowed);
        }
    }

    /// A request is matched to its call by id, or else by what it is for.
    fn on_request(&mut self, pending: &PendingRequest) {
        let named = pending.tool_call.as_ref().map(|id| self.id(id));
        let alike = || self.turn.calls.iter().find(|(_, open)| open.as_ref() == Some(&pending.actions));
        let known = named.clone().filter(|id| self.turn.calls.contains_key(id)).or_else(|| Some(alike()?.0.clone()));
        let stands_alone = known.is_none();
        let call = known.or(named).unwrap_or_else(|| self.id(&pending.id));
        if stands_alone {
            let fields = tool::fields(&pending.title, &pending.actions, &pending.edits, None, &self.directory);
            self.show_call(call.clone(), fields, Some(pending.actions.clone()));
        }
        let plan = tool::proposal(&pending.actions).map(String::from);
        if let Some(plan) = plan.as_ref().filter(|_| !self.turn.has_plan) {
            self.show_plan(&steps(plan));
        }
        self.turn.requests.insert(pending.id.clone(), Request { call, stands_alone, plan });
    }

    fn on_settled(&mut self, request: &str, granted: bool) {
        let Some(Request { call, stands_alone, plan }) = self.turn.requests.remove(request) else { return };
        if stands_alone || !granted {
            self.end_call(call.clone(), granted);
        }
        self.turn.granted.extend(granted.then_some(call));
        // Some workers write their plan out themselves.
        let is_told =
            |plan: &str| self.turn.has_plan && steps(plan).iter().all(|step| self.turn.said.contains(&step.text));
        match plan {
            Some(plan) if granted && is_told(&plan) => {}
            Some(plan) if granted => {
                self.turn.message += 1;
                self.say(&format!("## Plan\n\n{}\n\n", plan.trim()));
                self.turn.message += 1;
            }
            Some(_) => self.take(&Event::Plan { entries: Vec::new() }),
            None => {}
        }
    }

    fn show_plan(&mut self, entries: &[PlanEntry]) {
        let entry = |entry: &PlanEntry| {
            let status = match entry.status {
                Progress::Pending | Progress::Failed => acp::PlanEntryStatus::Pending,
                Progress::Running => acp::PlanEntryStatus::InProgress,
                Progress::Completed => acp::PlanEntryStatus::Completed,
            };
            acp::PlanEntry::new(entry.text.clone(), acp::PlanEntryPriority::Medium, status)
        };
        (self.send)(SessionUpdate::Plan(acp::Plan::new(entries.iter().map(entry).collect())));
    }
}

fn chunk(text: &str) -> acp::ContentChunk {
    acp::ContentChunk::new(text.into())
}

/// The steps of a plan that came as text: the items of its outermost lists, or else its first line.
fn steps(plan: &str) -> Vec<PlanEntry> {
    let item = |line| {
        let (marker, text) = str::split_once(line, ' ')?;
        let is_number = marker.strip_suffix(['.', ')']).is_some_and(|number| number.parse::<u32>().is_ok());
        (is_number || ["-", "*", "+"].contains(&marker)).then_some(text)
    };
    let mut items: Vec<_> = plan.lines().filter_map(item).collect();
    if items.is_empty() {
        items.extend(plan.trim().lines().next());
    }
    items.into_iter().map(|text| PlanEntry { text: text.trim().into(), status: Progress::Pending }).collect()
}
