//! Gives an adapter a recording's inputs, and finds the first output that differs.

use reeve_model::SecretRedactor;
use reeve_model::text::{count, head, tail};
use serde_json::Value;

use super::fixture::{Call, OMITTED_VALUE, Session};
use super::result::CheckOutcome;
use super::simulator::AdapterFactory;
use crate::recording::{OutputRedactor, SECRET};

/// With `update`, a difference is corrected in the session.
pub async fn replay_session(factory: &AdapterFactory<'_>, session: &mut Session, update: bool) -> CheckOutcome {
    let mut adapter = factory.create_adapter().await?;
    let secrets = SecretRedactor::default();
    secrets.add_secret(OMITTED_VALUE);
    let mut redactor = OutputRedactor::new(secrets);
    let (mut partial, mut updated) = (0, 0);
    for call in &mut session.calls {
        let (line, is_complete) = (call.line, call.is_complete());
        if let Some(trap) = call.raw.trap.as_ref().filter(|_| !is_complete) {
            return Err(format!(
                "line {line}: the adapter {trap}\nWhat the worker sent in that call was left out, since it may have \
                 held a secret. Write the frame in place of \"{SECRET}\" to reproduce it."
            ));
        }
        let outputs = adapter.handle(call.inputs.clone()).await.map_err(|error| format!("line {line}: {error}"))?;
        let now = redactor.redact_outputs(&outputs).0;
        partial += usize::from(!is_complete);
        match find_difference(call, &now, partial > 0) {
            None => {}
            Some(_) if update && is_complete => {
                (call.raw.outputs, call.raw.trap) = (Some(now), None);
                updated += 1;
            }
            Some(difference) if partial > 0 => {
                return Err(format!("{difference}\nThe cause may be an input that was left out as secret."));
            }
            Some(difference) => return Err(difference),
        }
    }
    let notes = [(partial, "with secret inputs, after which text is not compared"), (updated, "updated")];
    let notes = notes.iter().filter(|(number, _)| *number > 0).map(|(number, note)| format!(", {number} {note}"));
    Ok(count(session.calls.len(), "call") + &notes.collect::<String>())
}

/// Once an input has been left out, the adapter no longer knows what text it had, so text is not compared.
fn find_difference(call: &Call, now: &[Value], has_gap: bool) -> Option<String> {
    let line = call.line;
    let Some(recorded) = &call.raw.outputs else {
        return Some(format!("line {line} has no outputs; `--update` writes those that the adapter gives now"));
    };
    let is_text =
        |output: &Value| matches!(output["event"]["type"].as_str(), Some("text" | "thought" | "message_start"));
    let counts = |output: &&Value| !has_gap || !is_text(output) && output.get("secret_input").is_none();
    let [recorded, now] = [&recorded[..], now].map(|outputs| outputs.iter().filter(counts).collect::<Vec<_>>());
    if !call.is_complete() {
        // What the missing inputs led to cannot come again.
        let mut recorded = recorded.iter();
        let new = now.iter().find(|output| !recorded.any(|recorded| are_equivalent(recorded, output)))?;
        return Some(format!(
            "line {line} has an output that was not recorded\nnow:      {}",
            head(&format_item(new), 400)
        ));
    }
    let differs = |&index: &usize| recorded.get(index).zip(now.get(index)).is_none_or(|(a, b)| !are_equivalent(a, b));
    let index = (0..recorded.len().max(now.len())).find(differs)?;
    let inputs: Vec<_> = call.raw.inputs.iter().map(format_item).collect();
    let difference = format_difference(("recorded", recorded.get(index).copied()), ("now", now.get(index).copied()));
    Some(format!(
        "line {line}, output {} differs\ninput:    {}\n{difference}",
        index + 1,
        head(&inputs.join(", "), 200)
    ))
}

/// Frames that are the same JSON are the same, however they are spelt.
fn are_equivalent(a: &Value, b: &Value) -> bool {
    let sent = |output: &Value| serde_json::from_str::<Value>(output["send"].as_str()?).ok();
    a == b || sent(a).is_some_and(|a| Some(a) == sent(b))
}

/// Two outputs, one above the other, shortened to where they differ.
pub fn format_difference((a_label, a): (&str, Option<&Value>), (b_label, b): (&str, Option<&Value>)) -> String {
    let [a, b] = [a, b].map(|output| output.map_or("nothing".into(), format_item));
    let common: usize = a.chars().zip(b.chars()).take_while(|(a, b)| a == b).map(|(c, _)| c.len_utf8()).sum();
    let line = |label: &str, text: &str| {
        format!("{:10}{}{}", format!("{label}:"), tail(&text[..common], 100), head(&text[common..], 200))
    };
    format!("{}\n{}", line(a_label, &a), line(b_label, &b))
}

/// An input or an output, with a frame as it was on the wire.
fn format_item(item: &Value) -> String {
    match item.as_object().and_then(|item| item.iter().next()) {
        Some((kind, Value::String(text))) => format!("{kind} {text}"),
        Some((kind, rest)) => format!("{kind} {rest}"),
        None => item.as_str().map_or_else(|| item.to_string(), String::from),
    }
}
