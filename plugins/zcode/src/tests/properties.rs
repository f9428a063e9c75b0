//! What must hold whatever the runtime sends, in whatever order.

use proptest::prelude::*;
use proptest::sample::select;

use super::*;

const FIELDS: &str = "kind delta toolCallId toolName input command file_path result content error message requestId \
    decision taskId status inputId inputSource resultType response usage schema interaction questions question";
const WORDS: &str = "text_delta tool_call scheduled started result error Bash Write TodoWrite running completed \
    success cancelled background_task deny plan_approval cd 好";
const EVENTS: &str =
    "model.streaming tool.updated permission.resolved session.updated turn.started turn.completed turn.failed result";
const REQUESTS: &str = "interaction/requestPermission interaction/requestUserInput session/readReplyLanguage \
    interaction/requestProviderRuntimeHeaders interaction/requestCredentialCipher automation/list";

fn one_of(words: &'static str) -> impl Strategy<Value = String> + Clone {
    select(words.split_whitespace().map(String::from).collect::<Vec<_>>())
}

/// The protocol's own words, in any shape.
fn payload() -> impl Strategy<Value = Value> {
    let object = |values| prop::collection::btree_map(one_of(FIELDS), values, 0..12).prop_map(|fields| json!(fields));
    let leaf = prop_oneof![6 => one_of(WORDS).prop_map(Value::from), 1 => any::<Option<i8>>().prop_map(Value::from)];
    let nested = leaf.prop_recursive(2, 16, 4, move |inner| {
        prop_oneof![object(inner.clone()), prop::collection::vec(inner, 0..3).prop_map(Value::from)]
    });
    object(nested.boxed())
}

#[derive(Clone, Debug)]
enum Move {
    Event(String, Value),
    Request(String, Value),
    Bytes(Vec<u8>),
    Timer(u32),
}

fn moves() -> impl Strategy<Value = Vec<Move>> {
    let one = prop_oneof![
        6 => (one_of(EVENTS), payload()).prop_map(|(kind, payload)| Move::Event(kind, payload)),
        3 => (one_of(REQUESTS), payload()).prop_map(|(method, params)| Move::Request(method, params)),
        1 => any::<Vec<u8>>().prop_map(Move::Bytes),
        1 => (0..2u32).prop_map(Move::Timer),
    ];
    prop::collection::vec(one, 0..20)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_request_is_answered_nothing_is_allowed_unasked_and_a_turn_ends_once(moves in moves()) {
        let mut rig = Rig::in_turn();
        let (mut endings, mut unanswered) = (0, Vec::new());
        for (number, step) in moves.into_iter().enumerate() {
            let outputs = match step {
                Move::Event(kind, payload) => rig.event(&kind, payload),
                Move::Request(method, params) => {
                    unanswered.push(json!(number.to_string()));
                    rig.request(&number.to_string(), &method, params)
                }
                Move::Bytes(data) => rig.input(Input::Frame(Frame { data, channel: None, secret: false })),
                Move::Timer(id) => rig.input(Input::Timer(id)),
            };
            if let [Output::Request(Request { id: request, .. })] = *outputs {
                rig.input(Input::Answer(Answer { request, reply: Reply::Deny("no".into()) }));
            }
            endings += usize::from(rig.has_ended());
        }
        unanswered.retain(|id| !rig.sent.iter().any(|sent| sent["id"] == *id));
        prop_assert_eq!(unanswered, Vec::<Value>::new());
        prop_assert!(!rig.sent.iter().any(|sent| sent["result"]["decision"] == "allow" || sent["result"]["action"] == "accept"));
        prop_assert!(endings <= 1);
    }

    #[test]
    fn both_routes_report_the_same_events(moves in moves()) {
        let (mut server, mut one_shot) = (Rig::in_turn(), Rig::started(Setup { resume: Some("s".into()), ..one_shot::login() }));
        one_shot.prompt("go");
        let mapped = |outputs: &[Output]| -> Vec<Event> {
            let event = |output: &Output| match output {
                Output::Event(Event::Session(_) | Event::Notice(_)) => None,
                Output::Event(event) => Some(event.clone()),
                _ => None,
            };
            outputs.iter().filter_map(event).collect()
        };
        for step in moves {
            if let Move::Event(kind, payload) = step {
                let bare = event(&kind, payload.clone());
                prop_assert_eq!(mapped(server.event(&kind, payload)), mapped(one_shot.line(bare)));
            }
        }
    }

    #[test]
    fn any_prompt_arrives_whole(prompt in any::<String>()) {
        let mut rig = Rig::in_turn();
        rig.event("turn.completed", success("one"));
        rig.state("prompt_completed");
        rig.prompt(&prompt);
        prop_assert_eq!(&rig.last_sent()["params"]["content"], &json!(prompt));
    }
}
