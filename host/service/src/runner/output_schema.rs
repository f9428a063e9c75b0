//! Finds the JSON that a task's schema asks for in a worker's reply.

use jsonschema::Validator;
use reeve_model::text::head;
use reeve_model::{Code, Mismatch, Result};
use serde_json::{Deserializer, Value};

pub struct OutputSchema(Validator);

impl OutputSchema {
    pub fn new(schema: &Value) -> Result<Self> {
        let invalid =
            |error| Code::BadRequest.with_message(format!("the output schema is not a valid JSON Schema: {error}"));
        jsonschema::validator_for(schema).map(Self).map_err(invalid)
    }

    /// The last value that matches, whatever prose or fences surround it; or else what is wrong with the longest.
    pub fn extract(&self, reply: &str) -> Result<Value, Mismatch> {
        let mut found = find_json_values(reply);
        if let Some(index) = found.iter().rposition(|(_, value)| self.0.is_valid(value)) {
            return Ok(found.swap_remove(index).1);
        }
        let Some(candidate) = find_longest_json(reply) else {
            return Err(Mismatch { problem: "it holds no complete JSON value".into(), candidate: None });
        };
        let problems = self.0.iter_errors(&candidate).take(5);
        let problems =
            problems.map(|error| format!("{} (at `{}`)", head(&error.to_string(), 200), error.instance_path()));
        Err(Mismatch { problem: problems.collect::<Vec<_>>().join("; "), candidate: Some(candidate) })
    }
}

/// The longest JSON value in a text.
pub fn find_longest_json(text: &str) -> Option<Value> {
    find_json_values(text).into_iter().max_by_key(|(length, _)| *length).map(|(_, value)| value)
}

/// The outermost JSON values in a text, each with its length.
fn find_json_values(text: &str) -> Vec<(usize, Value)> {
    if let Ok(whole) = serde_json::from_str(text) {
        return vec![(text.len(), whole)];
    }
    let (mut found, mut rest) = (Vec::new(), text);
    while let Some(start) = rest.find(['{', '[']) {
        rest = &rest[start..];
        let mut values = Deserializer::from_str(rest).into_iter::<Value>();
        let length = match values.next() {
            Some(Ok(value)) => {
                found.push((values.byte_offset(), value));
                values.byte_offset()
            }
            // Skip what was read: a piece of a broken value is not the answer, and no byte is then read twice.
            Some(Err(error)) if !error.is_eof() => {
                let line: usize = rest.split_inclusive('\n').take(error.line() - 1).map(str::len).sum();
                rest.ceil_char_boundary((line + error.column()).saturating_sub(1).max(1))
            }
            _ => break,
        };
        rest = &rest[length..];
    }
    found
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn extract(reply: &str) -> Result<Value, String> {
        OutputSchema::new(&json!({"type": "object", "required": ["a"]}))
            .unwrap()
            .extract(reply)
            .map_err(|mismatch| mismatch.problem)
    }

    #[test]
    fn the_report_is_found_however_it_is_wrapped() {
        for reply in [
            r#"{"a": "``` }"}"#,
            "```json\n{\"a\": \"``` }\"}\n```",
            r#"Done [1]. Here: {"a": "``` }"} Anything else?"#,
            r#"In fn f() { x } and {{ y: {{"a": "``` }"} }"#,
            r#"Draft: {"a": 1}. Final: {"a": "``` }"}. Not this: {"b": 2}"#,
        ] {
            assert_eq!(extract(reply), Ok(json!({"a": "``` }"})), "{reply}");
        }
    }

    #[test]
    fn a_missing_report_is_explained() {
        assert_eq!(extract("All done."), Err("it holds no complete JSON value".into()));
        assert_eq!(extract(r#"{"b": {"a": 1}, "c": "cut sho"#), Err("it holds no complete JSON value".into()));
        assert!(extract(r#"[1] {"b": 1}"#).unwrap_err().contains(r#""a" is a required property"#));
    }

    /// Pieces of JSON, of code and of sentences.
    const PROSE: &str = r#"([\[\]{}":,\\ \r\n\t]|\\u(d83d)?|-?1(e|e999|\.)?|tru|null|é|😀|"b"|```){0,24}"#;

    fn any_json() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![PROSE.prop_map(Value::from), any::<Option<i64>>().prop_map(Value::from)];
        leaf.prop_recursive(3, 8, 3, |inner| {
            let fields = prop::collection::btree_map(PROSE, inner.clone(), 0..3);
            prop_oneof![
                prop::collection::vec(inner, 0..3).prop_map(Value::from),
                fields.prop_map(|fields| json!(fields))
            ]
        })
    }

    proptest! {
        #[test]
        fn no_prose_hides_a_fenced_report(before in PROSE, after in PROSE, content in any_json(), pretty: bool) {
            let report = json!({"a": content});
            let text = if pretty { format!("{report:#}") } else { report.to_string() };
            prop_assert_eq!(extract(&format!("{before}\n```json\n{text}\n```\n{after}")), Ok(report));
        }

        #[test]
        fn a_piece_of_a_report_that_was_cut_short_is_not_the_report(content in any_json(), cut in 1..200usize) {
            let text = format!("{:#}", json!({"a": [{"a": content}, {"a": 1}]}));
            let start = &text[..text.floor_char_boundary(text.len().saturating_sub(cut))];
            prop_assert_eq!(extract(&format!("Done: {start}")).ok(), None);
        }
    }
}
