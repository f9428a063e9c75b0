//! Permissions, questions and plans. The runtime repeats each under new ids until one copy is answered.

use std::collections::BTreeMap;

use reeve_sdk::adapter::{Answer, Outbox, Output, Question, Reply, Request, Subject};
use reeve_sdk::json::{items, string};
use reeve_sdk::rpc::{self, Id};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::tools::Tools;

const OVER: &str = "The task is over. Stop here.";

/// A digest of a request's content and not its id alone, so that an answer can never pass to another request.
type Fingerprint = [u8; 32];

#[derive(Default)]
pub struct Requests {
    last_number: u32,
    open: BTreeMap<Fingerprint, Open>,
    /// Kept because a copy may have crossed the answer.
    answered: BTreeMap<Fingerprint, Value>,
}

struct Open {
    number: u32,
    name: Value,
    latest: Id,
    kind: Kind,
}

enum Kind {
    Permission,
    Plan,
    Questions(Vec<String>),
}

impl Requests {
    /// Without `tools`, no turn wants the request, and it is refused.
    pub fn receive(&mut self, id: Id, method: &str, params: &Value, tools: Option<&mut Tools>, out: &mut Outbox) {
        let kind = match method {
            "interaction/requestPermission" => Kind::Permission,
            _ if params["schema"]["interaction"] == "plan_approval" => Kind::Plan,
            _ => Kind::Questions(questions(params).into_iter().map(|question| question.text).collect()),
        };
        let Some(tools) = tools else { return rpc::respond(out, &id, kind.result(Reply::Deny(OVER.into()))) };
        let content = ["requestId", "toolCallId", "toolName", "input"].map(|key| &params[key]);
        let fingerprint = Sha256::digest(json!([method, content]).to_string()).into();
        if let Some(result) = self.answered.get(&fingerprint) {
            rpc::respond(out, &id, result);
        } else if let Some(open) = self.open.get_mut(&fingerprint) {
            open.latest = id;
        } else {
            let (title, subject) = subject(&kind, params, tools);
            self.last_number += 1;
            let open = Open { number: self.last_number, name: params["requestId"].clone(), latest: id, kind };
            out.push(Output::Request(Request { id: open.number, title, subject }));
            self.open.insert(fingerprint, open);
        }
    }

    pub fn answer(&mut self, Answer { request, reply }: Answer, out: &mut Outbox) {
        let Some((fingerprint, open)) = self.open.extract_if(.., |_, open| open.number == request).next() else {
            return;
        };
        let result = open.kind.result(reply);
        rpc::respond(out, &open.latest, &result);
        self.answered.insert(fingerprint, result);
    }

    /// A hook or the end of a subagent has settled it.
    pub fn withdraw(&mut self, name: &str, out: &mut Outbox) {
        for (_, open) in self.open.extract_if(.., |_, open| open.name == name) {
            out.push(Output::Withdraw(open.number));
        }
    }

    pub fn refuse_all(&mut self, out: &mut Outbox) {
        self.answered.clear();
        for open in std::mem::take(&mut self.open).into_values() {
            rpc::respond(out, &open.latest, open.kind.result(Reply::Deny(OVER.into())));
        }
    }
}

impl Kind {
    /// An answer of the wrong sort is a refusal. An allow never carries `permissionUpdates`, which outlive the task.
    fn result(&self, reply: Reply) -> Value {
        let reason = match (self, reply) {
            (Self::Permission, Reply::Allow) => return json!({"decision": "allow"}),
            (Self::Plan, Reply::Allow) => return json!({"action": "accept", "content": {"answer_0": "approve"}}),
            (Self::Questions(texts), Reply::Answers(answers)) => {
                let answers: Map<_, _> = texts.iter().cloned().zip(answers.into_iter().map(Value::from)).collect();
                return json!({"action": "accept", "content": {"answers": answers}});
            }
            (_, Reply::Deny(reason)) if !reason.trim().is_empty() => reason,
            // Given no reason, the runtime tells the model to stop and wait.
            _ => "This was refused. Go on with the rest of the task.".into(),
        };
        match self {
            Self::Permission => json!({"decision": "deny", "reason": reason}),
            Self::Plan | Self::Questions(_) => json!({"action": "decline", "reason": reason}),
        }
    }
}

fn subject(kind: &Kind, params: &Value, tools: &mut Tools) -> (String, Subject) {
    let (title, permission) = match kind {
        Kind::Permission => tools.requested(params),
        Kind::Plan => {
            let call =
                json!({"toolCallId": params["toolCallId"], "toolName": "ExitPlanMode", "input": params["input"]});
            ("Approve the plan".into(), tools.requested(&call).1)
        }
        Kind::Questions(texts) => return (texts.join(" "), Subject::Questions(questions(params))),
    };
    (title, Subject::Permission(permission))
}

/// An MCP server may ask with a message alone.
fn questions(params: &Value) -> Vec<Question> {
    let choice = |option: &Value| string(&option["value"]).or(string(&option["label"]));
    let question = |question: &Value| Question {
        text: string(&question["question"]).unwrap_or_default(),
        choices: items(&question["options"]).iter().filter_map(choice).collect(),
    };
    match items(&params["questions"]) {
        [] => vec![question(&json!({"question": params["prompt"]}))],
        questions => questions.iter().map(question).collect(),
    }
}
