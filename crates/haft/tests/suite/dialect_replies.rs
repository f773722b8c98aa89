//! From a provider's reply to calls, and from their outcomes to its next messages.

use haft::{
    Cancel, DynamicTool, Output, Runtime, Spec,
    dialect::{
        Dialect::{self, *},
        Ending, Reply,
    },
};
use serde_json::{Value, json};

use crate::fixture::{Folder, assert_has};

pub const DIALECTS: [Dialect; 4] = [OpenAi, OpenAiResponses, Anthropic, Gemini];

/// A reply with these calls: an id, a name and arguments, which a string gives as they were written.
pub fn body(dialect: Dialect, calls: &[(&str, &str, Value)], is_cut: bool) -> String {
    let calls = calls.iter().map(|(id, name, args)| {
        let text = args.as_str().map_or_else(|| args.to_string(), str::to_owned);
        match dialect {
            OpenAi => json!({"id": id, "function": {"name": name, "arguments": text}}),
            OpenAiResponses => {
                json!({"type": "function_call", "call_id": id, "name": name, "arguments": text})
            }
            Anthropic => json!({"type": "tool_use", "id": id, "name": name, "input": args}),
            _ => json!({"functionCall": {"id": id, "name": name, "args": args}}),
        }
    });
    let calls = Value::from_iter(calls);
    let end = |whole, cut| if is_cut { cut } else { whole };
    let body = match dialect {
        OpenAi => json!({"choices": [
            {"message": {"tool_calls": calls}, "finish_reason": end("tool_calls", "length")},
        ]}),
        OpenAiResponses => json!({"output": calls, "status": end("completed", "incomplete")}),
        Anthropic => json!({"content": calls, "stop_reason": end("tool_use", "max_tokens")}),
        _ => json!({"candidates": [
            {"content": {"parts": calls}, "finishReason": end("STOP", "MAX_TOKENS")},
        ]}),
    };
    body.to_string()
}

fn parse(dialect: Dialect, body: impl ToString) -> Reply {
    dialect.offer([]).parse(&body.to_string()).unwrap()
}

/// The id and the text of each result, with `!` in front of the text of one that is marked as failed.
fn results(messages: &[Value]) -> Vec<(String, String)> {
    fn inner(message: &Value) -> &[Value] {
        let parts = message["content"].as_array().or(message["parts"].as_array());
        parts.map_or(std::slice::from_ref(message), Vec::as_slice)
    }
    let result = |item: &Value| {
        let (id, text, failed) = match (&item["functionResponse"], item["type"].as_str()) {
            (gemini @ Value::Object(_), _) => {
                let error = gemini["response"].get("error");
                (&gemini["id"], error.unwrap_or(&gemini["response"]["output"]), error.is_some())
            }
            (_, Some("tool_result")) => {
                (&item["tool_use_id"], &item["content"], item["is_error"] == true)
            }
            (_, Some("function_call_output")) => (&item["call_id"], &item["output"], false),
            _ => (item.get("tool_call_id")?, &item["content"], false),
        };
        let text = text.as_str().unwrap();
        let marked = text.strip_prefix("Error (").map(|rest| rest.split_once("): ").unwrap().1);
        let mark = if failed || marked.is_some() { "!" } else { "" };
        Some((id.as_str().unwrap().to_owned(), format!("{mark}{}", marked.unwrap_or(text))))
    };
    messages.iter().flat_map(inner).filter_map(result).collect()
}

#[test]
async fn each_call_gets_one_result_in_order() {
    let folder = Folder::with(&[("f", "text")]);
    let calls =
        [("a", "read", json!({"path": "f"})), ("b", "nope", json!({})), ("c", "ls", json!({}))];
    for dialect in DIALECTS {
        let reply = parse(dialect, body(dialect, &calls, false));
        assert!(!reply.is_last());
        let mut outcomes = folder.runtime().batch(reply.calls()).await;
        // One is lost, one comes twice, and the order is wrong.
        outcomes[2] = outcomes[1].clone();
        outcomes.reverse();
        let [a, b, c] = &results(&reply.messages(&outcomes))[..] else { panic!("{dialect:?}") };
        assert_eq!([&a.0, &b.0, &c.0], ["a", "b", "c"]);
        assert_eq!([&a.1, &c.1], ["text", "!The call did not run."]);
        assert_has(&b.1, "!Unknown tool `nope`");
    }
}

#[test]
async fn cancelling_during_the_first_of_two_calls_gives_a_result_for_each() {
    for dialect in DIALECTS {
        let folder = Folder::new();
        let cancel = Cancel::new();
        let trigger = cancel.clone();
        let hang = DynamicTool::new(Spec::from_schema("hang", "", json!({})), move |_, _| {
            trigger.cancel();
            std::future::pending()
        });
        let calls = [("a", "hang", json!({})), ("b", "write", json!({"path": "f", "content": ""}))];
        let reply = parse(dialect, body(dialect, &calls, false));
        let calls = reply.calls().into_iter().map(|call| call.with_cancel(&cancel));
        let outcomes = folder.builder().tool(hang).build().unwrap().batch(calls).await;
        let expected = ["a", "b"].map(|id| (id.to_owned(), "!The call was cancelled.".to_owned()));
        assert_eq!(results(&reply.messages(&outcomes)), expected);
        assert!(!folder.has("f"));
    }
}

#[test]
fn no_call_of_a_reply_that_was_cut_runs() {
    for dialect in DIALECTS {
        for arguments in [json!({}), json!(r#"{"path": "f", "content": "ha"#)] {
            let calls = [("a", "ls", json!({"path": "."})), ("b", "write", arguments)];
            let reply = parse(dialect, body(dialect, &calls, true));
            assert_eq!(
                (reply.ending(), reply.calls().len(), reply.is_last()),
                (Ending::Cut, 0, false)
            );
            let messages = reply.messages(&[]);
            assert_eq!(results(&messages).len(), 2);
            assert_has(
                &results(&messages)[1].1,
                "!The call did not run, because your reply was cut",
            );
        }
    }
}

#[test]
fn broken_json_neither_runs_nor_spoils_the_history() {
    for text in [r#"{"command": "rm -rf a/"#, "{command: 'ls'}", r#"{"a": 1}{"a": 2}"#] {
        let reply = parse(OpenAi, body(OpenAi, &[("a", "bash", text.into())], false));
        let messages = reply.messages(&[]);
        assert!(reply.calls().is_empty());
        assert_eq!(messages[0]["tool_calls"][0]["function"]["arguments"], "{}");
        assert_has(&results(&messages)[0].1, "!The arguments are not valid JSON");
    }
}

#[test]
fn ids_that_are_missing_or_repeated_are_replaced_in_the_replay_too() {
    for dialect in [OpenAi, OpenAiResponses, Anthropic] {
        let reply =
            parse(dialect, body(dialect, &["", "x", "x"].map(|id| (id, "ls", json!({}))), false));
        let ids = reply.calls();
        let messages = reply.messages(&[]);
        assert!(!ids[0].id().is_empty() && ids[1].id() == "x" && ids[2].id() != "x");
        for call in ids {
            assert_eq!(json!(messages).to_string().matches(&format!("{:?}", call.id())).count(), 2);
        }
    }
}

#[test]
fn gemini_gets_back_its_signature_and_no_id_that_it_did_not_give() {
    let parts = json!([
        {"text": "Hm.", "thought": true},
        {"text": "Looking."},
        {"functionCall": {"name": "ls"}, "thoughtSignature": "c2ln"},
    ]);
    let reply = parse(Gemini, json!({"candidates": [{"content": {"parts": parts}}]}));
    assert_eq!((reply.text(), reply.calls()[0].arguments()), ("Looking.", &json!({})));
    let result = json!({"name": "ls", "response": {"error": "The call did not run."}});
    let expected = [
        json!({"role": "model", "parts": parts}),
        json!({"role": "user", "parts": [{"functionResponse": result}]}),
    ];
    assert_eq!(reply.messages(&[]), expected);
}

#[test]
async fn images_go_where_the_provider_takes_them() {
    let shot = DynamicTool::new(Spec::from_schema("shot", "", json!({})), async |_, _| {
        let output = Output::text("Here.").with_image("image/png", *b"png");
        Ok(output.with_audio("audio/wav", *b"wav").with_resource("note:1", "text/plain", *b"Hi"))
    });
    let runtime = Runtime::builder().tool(shot).build().unwrap();
    for (dialect, place, expected) in [
        (OpenAi, "/2/content/1/image_url/url", "data:image/png;base64,cG5n"),
        (OpenAiResponses, "/1/output/1/image_url", "data:image/png;base64,cG5n"),
        (Anthropic, "/1/content/0/content/1/source/data", "cG5n"),
        (Gemini, "/2/parts/1/inlineData/data", "cG5n"),
    ] {
        let body = body(dialect, &[("a", "shot", json!({}))], false);
        let reply = parse(dialect, &body);
        let outcomes = runtime.batch(reply.calls()).await;
        let messages = json!(reply.messages(&outcomes));
        assert_eq!(messages.pointer(place).unwrap(), expected);
        assert_has(
            messages.to_string(),
            r"(audio/wav, 3 B) cannot be shown to you.]\n[note:1]\nHi",
        );

        let plain = dialect.offer([]).with_images(false).parse(&body).unwrap();
        assert_has(&results(&plain.messages(&outcomes))[0].1, "(image/png, 3 B) cannot be shown");
    }
}

#[test]
fn a_reply_says_how_it_ended() {
    let refusal = json!({"choices": [{"message": {"refusal": "No."}}], "error": ""});
    let thinking = json!({"status": "incomplete", "output": [{"type": "reasoning"}]});
    let blank = json!({"content": [{"type": "text", "text": ""}], "stop_reason": "end_turn"});
    let paused = json!({"content": [{"type": "text", "text": "So"}], "stop_reason": "pause_turn"});
    for (dialect, body, expected) in [
        (OpenAi, refusal, (Ending::Refused, "No.", true, 1)),
        (OpenAiResponses, thinking, (Ending::Cut, "", true, 0)),
        (
            OpenAiResponses,
            json!({"status": "queued", "output": []}),
            (Ending::Pending, "", true, 0),
        ),
        (Anthropic, blank, (Ending::Whole, "", true, 0)),
        (Anthropic, paused, (Ending::Paused, "So", false, 1)),
        (
            Gemini,
            json!({"candidates": [{"finishReason": "SAFETY"}]}),
            (Ending::Refused, "", true, 0),
        ),
    ] {
        let reply = parse(dialect, body);
        assert_eq!(
            (reply.ending(), reply.text(), reply.is_last(), reply.messages(&[]).len()),
            expected
        );
    }
}

#[test]
fn an_error_says_what_to_try_next() {
    for (dialect, body, message) in [
        (
            OpenAi,
            r#"{"error": {"code": "invalid_api_key", "message": "No"}}"#,
            "(invalid_api_key): No. Check the API key.",
        ),
        (OpenAi, r#"{"error": "model 'x' not found"}"#, ": model 'x' not found."),
        (OpenAi, r#"{"detail": "Not Found"}"#, "not a reply from Chat Completions"),
        (OpenAi, "<html>502 Bad Gateway</html>", "It begins: <html>502"),
        (OpenAi, r#"{"choices": [{"mess"#, "broke off"),
        (OpenAi, " ", "empty"),
        (
            OpenAiResponses,
            r#"data: {"type": "error", "code": "server_error", "message": "Oh."}"#,
            "Oh. Send the request again.",
        ),
        (
            Anthropic,
            "event: error\ndata: {\"error\": {\"type\": \"overloaded_error\", \"message\": \"Busy\"}}\n\n",
            "Busy. Wait",
        ),
        (
            Gemini,
            r#"[{"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "Slow"}}]"#,
            "(RESOURCE_EXHAUSTED): Slow. Wait",
        ),
        (Gemini, r#"{"promptFeedback": {"blockReason": "SAFETY"}}"#, "blocked the prompt (SAFETY)"),
        (
            Gemini,
            r#"{"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}"#,
            "MALFORMED_FUNCTION_CALL",
        ),
    ] {
        assert_has(dialect.offer([]).parse(body).unwrap_err().message(), message);
    }
}
