//! `zcode_interaction_reply`: answers a pending request.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use reeve_api::Events;
use reeve_model::text::clip;
use reeve_model::{Answer, Code, Event, PendingRequest, Status};
use serde::Deserialize;
use serde_json::{Value, json};

use super::bridge::Bridge;
use super::error::{Error, Result};
use super::interaction::{decisions, method, public_id};
use super::outcome;
use crate::view;

const MAX_ANSWER_CHARACTERS: usize = 4000;
const MAX_ANSWERS_BYTES: usize = 16_000;

/// The input of `zcode_interaction_reply`.
#[derive(Deserialize)]
pub struct Response {
    task_id: String,
    request_id: String,
    decision: String,
    #[serde(default)]
    answers: BTreeMap<String, String>,
    reason: Option<String>,
}

impl Response {
    fn answer(&self, pending: &PendingRequest) -> Result<Answer, String> {
        let (yes, no) = decisions(method(pending));
        if self.decision == no {
            Ok(Answer::Deny(self.reason.clone().filter(|reason| !reason.trim().is_empty())))
        } else if self.decision != yes {
            Err(format!("the decision on this request is `{yes}` or `{no}`"))
        } else if !pending.questions.is_empty() {
            self.texts(pending).map(Answer::Text)
        } else {
            Ok(Answer::Allow)
        }
    }

    /// One for each question; empty for those that were left out.
    fn texts(&self, pending: &PendingRequest) -> Result<Vec<String>, String> {
        if self.answers.is_empty() || json!(self.answers).to_string().len() > MAX_ANSWERS_BYTES {
            return Err(format!("`accept` needs `answers`, of at most {MAX_ANSWERS_BYTES} bytes in all"));
        }
        for (question, answer) in &self.answers {
            if !pending.questions.iter().any(|asked| asked.text == *question) {
                return Err(format!("{question:?} is not the exact text of one of the questions"));
            }
            if answer.trim().is_empty() || clip(answer, MAX_ANSWER_CHARACTERS) != answer {
                return Err(format!("an answer is not blank, and has at most {MAX_ANSWER_CHARACTERS} characters"));
            }
        }
        Ok(pending.questions.iter().map(|asked| self.answers.get(&asked.text).cloned().unwrap_or_default()).collect())
    }
}

pub async fn answer_request(bridge: &Bridge, response: Response) -> Result<Value> {
    let Response { task_id, request_id, .. } = &response;
    let job = bridge.load_job(task_id).await?;
    if job.task.status != Status::Running {
        return Err(
            Error::TaskState.with_message(format!("task {task_id} is {}, not running", outcome::get_status(&job)))
        );
    }
    let attempt = job.task.attempt;
    let is_meant = |pending: &PendingRequest| public_id(attempt, &pending.id) == *request_id;
    let settled = || Error::TaskState.with_message(format!("request {request_id} has been settled already"));
    let Some(pending) = job.task.pending.iter().find(|pending| is_meant(pending)) else {
        let find = |chunk: &[u8]| {
            let found = view::events(chunk).any(|event| matches!(event, Event::Request(made) if is_meant(&made)));
            if found { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        return Err(
            match bridge.client.stream_events(task_id, Events::Stored { attempt: Some(attempt) }, find).await? {
                None => settled(),
                Some(_) => {
                    Error::TaskNotFound.with_message(format!("task {task_id} has made no request {request_id:?}"))
                }
            },
        );
    };
    let answer = response.answer(pending).map_err(|problem| Error::TaskInvalid.with_message(problem))?;
    match bridge.client.reply(task_id, &pending.id, answer).await {
        Ok(_) => Ok(json!({"task_id": task_id, "request_id": request_id, "state": "answered"})),
        Err(failure) if failure.code == Code::NotFound => Err(settled()),
        Err(failure) => Err(failure.into()),
    }
}

#[cfg(test)]
mod tests {
    use reeve_model::Question;

    use super::*;

    fn accept(answers: Value) -> Result<Answer, String> {
        let questions = ["b?", "a?"].map(|text| Question { text: text.into(), choices: Vec::new() });
        let response = json!({"task_id": "t", "request_id": "1:r1", "decision": "accept", "answers": answers});
        Response::deserialize(response)
            .unwrap()
            .answer(&PendingRequest { questions: questions.into(), ..PendingRequest::default() })
    }

    #[test]
    fn answers_follow_the_questions_order_and_keep_to_the_limits() {
        let longest = "x".repeat(4000);
        assert_eq!(accept(json!({"a?": longest})), Ok(Answer::Text(vec![String::new(), longest.clone()])));
        for (answers, problem) in [
            (json!({}), "needs `answers`"),
            (json!({"c?": "yes"}), "exact text"),
            (json!({"a?": " "}), "not blank"),
            (json!({"a?": longest + "x"}), "4000 characters"),
            (json!({"a?": "中".repeat(3000), "b?": "中".repeat(3000)}), "16000 bytes"),
        ] {
            assert!(accept(answers).unwrap_err().contains(problem), "{problem}");
        }
    }
}
