//! Collects the worker's last message, which becomes the attempt's reply and its structured output.

use reeve_model::text::head;
use reeve_model::{Mismatch, SecretRedactor, Spec};
use serde_json::Value;

use super::output_schema::{OutputSchema, find_longest_json};

const MAX_REPLY_BYTES: usize = 32 << 20;

pub struct ReplyCollector {
    schema: Option<OutputSchema>,
    text: String,
    /// A new message has started. It replaces `text` only once it has some.
    is_message_ended: bool,
    /// The reply from before the worker was asked to repair its JSON.
    original_reply: Option<String>,
}

pub struct CollectedReply {
    pub text: Option<String>,
    /// None without a schema, and if the turn did not complete.
    pub output: Option<Result<Value, Mismatch>>,
}

impl ReplyCollector {
    pub fn new(spec: &Spec) -> Self {
        let schema = spec.output_schema.as_ref().and_then(|schema| OutputSchema::new(schema).ok());
        Self { schema, text: String::new(), is_message_ended: false, original_reply: None }
    }

    pub fn end_message(&mut self) {
        self.is_message_ended = true;
    }

    pub fn push_text(&mut self, text: &str) {
        if std::mem::take(&mut self.is_message_ended) {
            self.text.clear();
        }
        if self.text.len() <= MAX_REPLY_BYTES {
            self.text += text;
        }
    }

    /// Returns why the reply does not match the schema, only the first time. The next message is then the repair.
    pub fn begin_repair(&mut self) -> Option<String> {
        let schema = self.schema.as_ref().filter(|_| self.original_reply.is_none())?;
        let Mismatch { problem, .. } = schema.extract(&self.text).err()?;
        self.original_reply = Some(std::mem::take(&mut self.text));
        Some(problem)
    }

    pub fn finish(self, redactor: &SecretRedactor, is_turn_completed: bool) -> CollectedReply {
        let reply = redactor.redact_secrets(self.original_reply.as_ref().unwrap_or(&self.text));
        let extract_output = |schema: OutputSchema| {
            schema.extract(&redactor.redact_secrets(&self.text)).map_err(|Mismatch { problem, candidate }| Mismatch {
                problem,
                candidate: candidate.or_else(|| find_longest_json(&reply)),
            })
        };
        CollectedReply {
            output: self.schema.filter(|_| is_turn_completed).map(extract_output),
            text: (!reply.is_empty()).then(|| head(&reply, MAX_REPLY_BYTES).into()),
        }
    }
}
