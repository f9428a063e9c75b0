use reeve_sdk::Action;
use reeve_sdk::testing::{frame, prompt, setup};
use serde_json::json;

use super::*;

/// The outputs of one turn, in which Codex prints these events and then exits.
fn turn(codex: &mut CodexExec, events: &[Value], code: i32) -> Vec<Output> {
    let inputs = [prompt("Go.")].into_iter().chain(events.iter().map(frame)).chain([Input::Exited(Some(code))]);
    codex.handle_all(inputs.collect())
}

fn started(resume: Option<&str>) -> CodexExec {
    let mut codex = CodexExec::default();
    codex.handle_all(vec![Input::Start(Setup { resume: resume.map(Into::into), ..setup() })]);
    codex
}

fn completed(output_tokens: u64) -> Value {
    json!({"type": "turn.completed", "usage": {"output_tokens": output_tokens}})
}

fn output_tokens(outputs: &[Output]) -> Option<u64> {
    outputs.iter().find_map(|output| match output {
        Output::Event(Event::Usage(usage)) => usage.output_tokens,
        _ => None,
    })
}

#[test]
fn a_turn_completes_only_if_codex_says_so_and_exits_cleanly() {
    let ends = |events: &[Value], code| {
        turn(&mut started(None), events, code).contains(&Output::TurnEnded(TurnEnd::Completed(None)))
    };
    assert_eq!([ends(&[completed(1)], 0), ends(&[completed(1)], 1), ends(&[], 0)], [true, false, false]);
}

#[test]
fn the_next_turn_resumes_the_thread_and_counts_only_its_own_tokens() {
    let mut codex = started(None);
    let first = turn(&mut codex, &[json!({"type": "thread.started", "thread_id": "t"}), completed(40)], 0);
    let second = turn(&mut codex, &[completed(60)], 0);
    let Output::Launch(slots) = &second[0] else { panic!("{second:?}") };
    assert_eq!(slots.iter().map(|slot| &slot.value).collect::<Vec<_>>(), ["resume", "t"]);
    assert_eq!([output_tokens(&first), output_tokens(&second)], [Some(40), Some(20)]);
}

#[test]
fn the_tokens_of_an_earlier_attempt_are_not_counted_again() {
    assert_eq!(output_tokens(&turn(&mut started(Some("t")), &[completed(60)], 0)), None);
}

#[test]
fn policies_hear_of_deletions_and_of_items_that_are_new_to_the_adapter() {
    for (item, action) in [
        (json!({"type": "file_change", "changes": [{"path": "/a", "kind": "delete"}]}), Action::Delete("/a".into())),
        (json!({"type": "teleport"}), Action::Unknown("teleport".into())),
    ] {
        let outputs = turn(&mut started(None), &[json!({"type": "item.completed", "item": item})], 0);
        let Some(Output::Event(Event::Tool(call))) = outputs.last() else { panic!("{outputs:?}") };
        assert_eq!(call.actions, [action]);
    }
}
