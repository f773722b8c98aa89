//! Replies that come in pieces.

use haft::dialect::{
    Dialect::{self, *},
    Ending, Reply,
};
use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::{Value, json};

use crate::dialect_replies::{DIALECTS, body};

/// Quick, and the same on every run.
pub fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

fn framed(events: &[Value], newline: &str) -> String {
    let frame = |event| format!(": wait{newline}event: e{newline}data: {event}{newline}{newline}");
    events.iter().map(frame).collect()
}

fn parse(dialect: Dialect, events: &[Value]) -> Reply {
    dialect.offer([]).parse(&framed(events, "\n")).unwrap()
}

fn chat(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

/// The events of one call to `t`, whose arguments come `step` characters at a time.
fn events(dialect: Dialect, arguments: &str, step: usize, is_cut: bool) -> Vec<Value> {
    let chars: Vec<char> = arguments.chars().collect();
    let pieces = chars.chunks(step).map(String::from_iter);
    let whole = serde_json::from_str(arguments).unwrap_or(json!(arguments));
    let whole: Value = body(dialect, &[("a", "t", whole)], is_cut).parse().unwrap();
    match dialect {
        OpenAi => {
            let call = |id, function| {
                chat(json!({"tool_calls": [{"index": 0, "id": id, "function": function}]}))
            };
            let end = json!({"choices": [{"finish_reason": whole["choices"][0]["finish_reason"]}]});
            let middle = pieces.map(|piece| call(None, json!({"arguments": piece})));
            [call(Some("a"), json!({"name": "t"}))].into_iter().chain(middle).chain([end]).collect()
        }
        Anthropic => {
            let block = json!({"type": "tool_use", "id": "a", "name": "t", "input": {}});
            let start = json!({"type": "content_block_start", "index": 0, "content_block": block});
            let middle = pieces.map(|piece| json!({"type": "content_block_delta", "index": 0, "delta": {"partial_json": piece}}));
            let end =
                json!({"type": "message_delta", "delta": {"stop_reason": whole["stop_reason"]}});
            [start].into_iter().chain(middle).chain([end]).collect()
        }
        OpenAiResponses => vec![
            json!({"type": "response.output_item.done", "item": whole["output"][0]}),
            json!({"type": "response.completed", "response": {"status": whole["status"]}}),
        ],
        _ => vec![
            json!({"candidates": [{"content": whole["candidates"][0]["content"]}]}),
            json!({"candidates": [{"finishReason": whole["candidates"][0]["finishReason"]}]}),
        ],
    }
}

/// JSON made of the words that the parsers look for, in any shape.
fn wire_like() -> impl Strategy<Value = Value> {
    let words = "type choices message delta tool_calls function name arguments id index content \
                 text input output response candidates parts functionCall reasoning_details item \
                 content_block tool_use function_call content_block_start content_block_delta \
                 response.completed response.output_item.done";
    let word = || select(Vec::from_iter(words.split(' ')));
    let leaf = prop_oneof![Just(json!(null)), Just(json!(0)), word().prop_map(Value::from)];
    leaf.prop_recursive(3, 16, 4, move |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::from),
            vec((word(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

/// Follows `turns` down into `value`, and puts `junk` where they end.
fn spoil(value: &mut Value, turns: &[usize], junk: Value) {
    let mut children: Vec<&mut Value> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(map) => map.values_mut().collect(),
        _ => Vec::new(),
    };
    match (turns, children.len()) {
        ([turn, rest @ ..], count @ 1..) => spoil(children[turn % count], rest, junk),
        _ => *value = junk,
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_stream_gives_the_call_however_it_is_split(
        dialect in select(&DIALECTS[..]),
        text in any::<String>(),
        step in 1..9usize,
        newline in select(&["\n", "\r\n", "\r"][..]),
    ) {
        let arguments = json!({"text": text});
        let stream = framed(&events(dialect, &arguments.to_string(), step, false), newline);
        let (offer, whole) = (dialect.offer([]), body(dialect, &[("a", "t", arguments.clone())], false));
        let reply = offer.parse(&stream).unwrap();
        prop_assert_eq!(reply.calls()[0].arguments().clone(), arguments);
        prop_assert_eq!(reply.messages(&[]), offer.parse(&whole).unwrap().messages(&[]));
    }

    #[test]
    fn a_stream_that_breaks_off_is_an_error(dialect in select(&DIALECTS[..]), share in 0.0..1.0) {
        let stream = framed(&events(dialect, r#"{"path": "a/b"}"#, 3, false), "\n");
        let end = (stream.trim_end().len() as f64 * share) as usize;
        let error = dialect.offer([]).parse(&stream[..end]).unwrap_err();
        let reasons = ["stops before the end", "damaged or broke off", "neither JSON nor events"];
        prop_assert!(reasons.iter().any(|reason| error.message().contains(reason)), "{error}");
    }

    #[test]
    fn a_stream_that_is_cut_anywhere_runs_nothing(dialect in select(&DIALECTS[..]), end in 0..16usize) {
        let reply = parse(dialect, &events(dialect, &r#"{"path": "a/b"}"#[..end], 3, true));
        prop_assert_eq!((reply.ending(), reply.calls().len(), reply.messages(&[]).len()), (Ending::Cut, 0, 2));
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn a_spoiled_reply_is_refused_or_answered_in_full(
        dialect in select(&DIALECTS[..]),
        turns in vec(0..12usize, 1..8),
        junk in wire_like(),
    ) {
        let mut stream = json!(events(dialect, r#"{"a": 1}"#, 4, false));
        let mut whole: Value = body(dialect, &[("a", "t", json!({"a": 1}))], false).parse().unwrap();
        spoil(&mut stream, &turns, junk.clone());
        spoil(&mut whole, &turns, junk);
        for text in [framed(stream.as_array().unwrap(), "\n"), whole.to_string()] {
            if let Ok(reply) = dialect.offer([]).parse(&text) {
                let results = json!(reply.messages(&[])).to_string();
                prop_assert_eq!(results.matches("The call did not run.").count(), reply.calls().len());
            }
        }
    }
}

#[test]
fn chat_calls_are_told_apart_however_a_server_numbers_them() {
    let piece = |index: Option<u8>, id: &str, name: &str, arguments: &str| {
        let function = json!({"name": name, "arguments": arguments});
        chat(json!({"tool_calls": [{"index": index, "id": id, "function": function}]}))
    };
    let zero = Some(0);
    let one = Some(1);
    let first = r#"{"n":1}"#;
    let second = r#"{"n":2}"#;
    for mut events in [
        vec![
            piece(zero, "a", "t", r#"{"n""#),
            piece(one, "b", "t", second),
            piece(zero, "", "", ":1}"),
        ],
        vec![
            piece(zero, "a", "t", r#"{"n""#),
            piece(zero, "a", "t", ":1}"),
            piece(zero, "b", "t", second),
        ],
        vec![piece(None, "", "t", first), piece(None, "", "t", second)],
    ] {
        events.push(json!({"choices": [{"finish_reason": "stop"}]}));
        let calls = parse(OpenAi, &events).calls();
        let calls =
            Vec::from_iter(calls.iter().map(|call| (call.tool(), call.arguments().to_string())));
        assert_eq!(calls, [("t", first.to_owned()), ("t", second.to_owned())]);
    }
}

#[test]
fn streamed_reasoning_is_joined_and_keeps_its_signature() {
    let detail = |key: &str, value| {
        chat(json!({"reasoning_details": [{"type": "r", "index": 0, key: value}]}))
    };
    let end = json!({"choices": [{"finish_reason": "stop"}]});
    let reply =
        parse(OpenAi, &[detail("text", "a"), detail("text", "b"), detail("signature", "s"), end]);
    let expected = json!([{"type": "r", "index": 0, "text": "ab", "signature": "s"}]);
    assert_eq!(reply.messages(&[])[0]["reasoning_details"], expected);

    let delta = |key: &str, value| json!({"type": "content_block_delta", "index": 0, "delta": {key: value}});
    let start =
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "thinking"}});
    let end = json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}});
    let reply = parse(
        Anthropic,
        &[start, delta("thinking", "a"), delta("thinking", "b"), delta("signature", "s"), end],
    );
    let expected = json!([{"type": "thinking", "thinking": "ab", "signature": "s"}]);
    assert_eq!((reply.text(), &reply.messages(&[])[0]["content"]), ("", &expected));

    let signed = json!({"text": "", "thoughtSignature": "s"});
    let chunk = |part, reason| json!({"candidates": [{"content": {"parts": [part]}, "finishReason": reason}]});
    let chunks = [
        chunk(json!({"text": "a"}), None),
        chunk(json!({"text": "b"}), None),
        chunk(signed.clone(), Some("STOP")),
    ];
    let reply = Gemini.offer([]).parse(&json!(chunks).to_string()).unwrap();
    assert_eq!(reply.messages(&[])[0]["parts"], json!([{"text": "ab"}, signed]));
}
