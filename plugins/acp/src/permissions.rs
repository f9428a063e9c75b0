//! The agent's pending permission requests.

use reeve_sdk::adapter::{Outbox, Question, Subject};
use reeve_sdk::json::string;
use reeve_sdk::requests::Requests;
use reeve_sdk::rpc::{self, Id};
use serde_json::{Value, json};

#[derive(Default)]
pub struct Permissions {
    pub open: Requests<PendingRequest>,
}

pub struct PendingRequest {
    pub id: Id,
    pub title: String,
    pub tool_call: Option<String>,
    pub is_plan: bool,
    pub options: Vec<Value>,
}

impl PendingRequest {
    pub fn of_kind(&self, kind: &'static str) -> impl Iterator<Item = &Value> {
        self.options.iter().filter(move |option| option["kind"] == kind)
    }

    /// Several ways to say yes are a choice, which is not a policy's to make. It is put once the request is allowed.
    pub fn choice(&self) -> Option<Subject> {
        let choices: Vec<_> = self.of_kind("allow_once").map(label).collect();
        (choices.len() > 1).then(|| Subject::Questions(vec![Question { text: self.title.clone(), choices }]))
    }

    /// With no option, the request is cancelled.
    pub fn respond(&self, option: Option<&Value>, out: &mut Outbox) {
        let outcome = match option {
            Some(option) => json!({"outcome": "selected", "optionId": option["optionId"]}),
            None => json!({"outcome": "cancelled"}),
        };
        rpc::respond(out, &self.id, json!({"outcome": outcome}));
    }
}

pub fn label(option: &Value) -> String {
    string(&option["name"]).or_else(|| string(&option["optionId"])).unwrap_or_default()
}

impl Permissions {
    pub fn raise(&mut self, open: PendingRequest, subject: Subject, out: &mut Outbox) {
        self.open.raise(out, open.title.clone(), subject, open);
    }

    pub fn withdraw(&mut self, id: &Value, out: &mut Outbox) {
        self.cancel(|open| open.id.is(id), out);
    }

    pub fn cancel_all(&mut self, out: &mut Outbox) {
        self.cancel(|_| true, out);
    }

    fn cancel(&mut self, which: impl Fn(&PendingRequest) -> bool, out: &mut Outbox) {
        self.open.withdraw(out, which).iter().for_each(|open| open.respond(None, out));
    }
}
