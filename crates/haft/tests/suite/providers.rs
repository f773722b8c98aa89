//! The agent loop against each provider's wire format.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use haft::{
    DynamicTool, Effects, ErrorKind, Limits, Output, Runtime, Spec,
    agent::{Agent, AgentEvent, Provider, Transcript},
};
use serde_json::{Value, json};

use crate::{
    fixture::{Folder, assert_has},
    http_server::{Framing, Reply, Server},
    model_server::{PROVIDERS, Turn, body, results, stream},
    strict_model::Strict,
};

const KEY: &str = "sk-0123456789abcdef";

pub fn model(provider: &str, server: &Server) -> Provider {
    let model = Provider::new(&format!("{provider}:m")).unwrap();
    model.with_base_url(&server.url("")).unwrap().with_key(KEY)
}

async fn run(runtime: &Runtime, model: Provider) -> Transcript {
    Agent::builder(runtime, model).build().unwrap().run("Go.").await
}

fn bare() -> Runtime {
    Runtime::builder().build().unwrap()
}

#[haft::tool(effects = none)]
/// Takes a picture.
async fn camera() -> Output {
    Output::text("Click.").with_image("image/png", *b"PNGDATA").with_audio("audio/wav", *b"WAV")
}

#[test]
async fn a_turn_of_two_calls_makes_the_round_trip() {
    let folder = Folder::with(&[("a", "alpha")]);
    let routes = [
        ("/v1/chat/completions", "authorization"),
        ("/v1/responses", "authorization"),
        ("/v1/messages", "x-api-key"),
        ("/v1beta/models/m:streamGenerateContent?alt=sse", "x-goog-api-key"),
        ("/api/chat", ""),
    ];
    for (provider, (target, header)) in PROVIDERS.into_iter().zip(routes) {
        let calls = Turn::text("Looking. ")
            .and("read", json!({"path": "a"}))
            .and("read", json!({"path": "b"}));
        let server = Strict::serve(provider, &[calls.clone(), calls, Turn::text("It says ålpha.")]);
        let streamed = Arc::new(Mutex::new(Vec::new()));
        let heard = streamed.clone();
        let agent =
            Agent::builder(&folder.runtime(), model(provider, &server)).role("an archivist");
        let agent = agent.listener(move |event| {
            if let AgentEvent::Text { text, .. } = event {
                heard.lock().unwrap().push(text.to_string());
            }
        });
        let transcript = agent.build().unwrap().run("Read a.").await;

        let usage = transcript.usage();
        assert_eq!(transcript.into_result().unwrap(), "It says ålpha.", "{provider}");
        assert_eq!(
            (usage.input_tokens, usage.output_tokens),
            (server.tally().input, 30),
            "{provider}"
        );
        assert_eq!(streamed.lock().unwrap()[4..], ["It says", " ålpha."], "{provider}");
        let request = server.last();
        assert_eq!(request.target, target);
        assert!(header.is_empty() || request.header(header).unwrap().ends_with(KEY));
        assert_has(&request.body, "an archivist");
        let results = results(provider, &request);
        assert_eq!(results.len(), 4, "{provider}");
        assert_eq!(results[2], "alpha");
        let marks = [r#""Error: "#, r#""is_error":true"#, r#"{"error":"#];
        assert!(marks.iter().any(|mark| request.body.contains(mark)), "{}", request.body);
    }
}

#[test]
async fn a_reply_cut_by_the_token_limit_runs_nothing() {
    for provider in PROVIDERS {
        for arguments in ["", "{}", r#"{"path": "b", "content": "ha"#] {
            let folder = Folder::new();
            let calls =
                Turn::call("write", json!({"path": "a", "content": ""})).and("ls", arguments);
            let server =
                Strict::serve(provider, &[Turn { cut_off: true, ..calls }, Turn::text("Sorry.")]);
            let runtime = folder.runtime();
            assert_eq!(
                run(&runtime, model(provider, &server)).await.into_result().unwrap(),
                "Sorry."
            );
            assert!(runtime.stats().is_empty() && !folder.has("a"), "{provider} {arguments}");
            let results = results(provider, &server.last());
            assert_eq!(results.len(), 2);
            for result in results.iter() {
                assert_has(result, "cut off");
            }
            assert!(!server.last().body.contains(r#"\"ha"#), "half an object went back");
        }
    }
}

#[test]
async fn a_reply_that_uses_every_token_is_cut_off_whatever_the_server_says() {
    let provider = "openai-responses";
    let server = Strict::serve(provider, &[Turn::call("ls", "")]);
    let folder = Folder::new();
    let runtime = folder.runtime();
    let transcript = run(&runtime, model(provider, &server).with_max_tokens(10)).await;
    assert_has(transcript.error().unwrap().message(), "max_tokens");
    assert!(runtime.stats().is_empty());
}

#[test]
async fn a_schema_that_cannot_be_rewritten_costs_only_its_own_tool() {
    let names = (0..3000).map(|n| (format!("p{n}"), json!({"type": "string"})));
    let huge = tool("huge", json!({"properties": serde_json::Map::from_iter(names)}));
    let runtime = Runtime::builder().tool(huge).tool(camera).build().unwrap();
    let server = Strict::serve("gemini", &[Turn::call("camera", "{}"), Turn::text("Done.")]);
    let warnings = Arc::new(Mutex::new(Vec::new()));
    let heard = warnings.clone();
    let agent = Agent::builder(&runtime, model("gemini", &server)).listener(move |event| {
        if let AgentEvent::Warning { message, .. } = event {
            heard.lock().unwrap().push(message.contains("`huge`"));
        }
    });
    agent.build().unwrap().run("Go.").await.into_result().unwrap();
    assert_eq!(*warnings.lock().unwrap(), [true]);
    let tools = body(&server.last())["tools"].to_string();
    assert!(tools.contains("camera") && !tools.contains("huge"), "{tools:.200}");
}

#[test]
async fn a_stream_without_its_end_runs_nothing_and_is_asked_for_again() {
    let cases = PROVIDERS.into_iter().flat_map(|p| [(p, Framing::Chunks), (p, Framing::BreaksOff)]);
    let cases = cases.map(async |(provider, framing)| {
        let mut frames = Turn::call("ls", "{}").frames(provider);
        let end = match provider {
            "openai" => 3,
            "anthropic" => 2,
            _ => 1,
        };
        frames.truncate(frames.len() - end);
        let broken = stream(provider, &frames).framed(framing);
        let server = Server::in_turn([broken, Turn::text("Done.").reply(provider)]);
        let folder = Folder::new();
        let runtime = folder.runtime();
        assert_eq!(run(&runtime, model(provider, &server)).await.into_result().unwrap(), "Done.");
        assert!(runtime.stats().is_empty(), "{provider}");
        assert_eq!(server.seen()[0].body, server.seen()[1].body);
    });
    futures_util::future::join_all(cases).await;
}

#[test]
async fn signatures_go_back_where_they_came_and_to_no_other_provider() {
    let places = [
        ("openai", "/messages/2/reasoning_content"),
        ("openai-responses", "/input/1/encrypted_content"),
        ("anthropic", "/messages/1/content/0/signature"),
        ("gemini", "/contents/1/parts/0/thoughtSignature"),
        ("ollama", "/messages/2/thinking"),
    ];
    let folder = Folder::new();
    for (index, (provider, pointer)) in places.into_iter().enumerate() {
        let signed =
            Turn { signature: Some("c2lnbmVk".into()), ..Turn::call("ls", "{}").and("ls", "{}") };
        let server = Strict::serve(provider, &[signed, Turn::text("Empty.")]);
        let transcript = run(&folder.runtime(), model(provider, &server)).await;
        let sent = body(&server.last());
        assert_has(sent.pointer(pointer).unwrap().as_str().unwrap(), "c2lnbmVk");
        assert_eq!(server.last().body.matches("c2lnbmVk").count(), 1, "{sent}");

        let other = places[(index + 1) % places.len()].0;
        let server = Strict::serve(other, &[Turn::text("Yes.")]);
        let agent = Agent::builder(&folder.runtime(), model(other, &server));
        let agent = agent.messages(transcript.messages().to_vec()).build().unwrap();
        assert_eq!(agent.run("Sure?").await.into_result().unwrap(), "Yes.");
        assert_eq!(results(other, &server.last()).len(), 2);
        assert!(!server.last().body.contains("c2lnbmVk"));
    }
}

#[test]
async fn the_wait_that_a_server_names_is_the_one_taken() {
    let delay = json!({"error": {"message": "Slow down", "details": [{"retryDelay": "0.004s"}]}});
    let server = Server::in_turn([
        Reply::new(429, "").header("Retry-After", "0.001"),
        Reply::new(529, "").header("Retry-After", "9").header("Retry-After-Ms", "2"),
        Reply::new(503, "").header("Retry-After", "Wed, 21 Oct 2015 07:28:00 GMT"),
        Reply::json(429, delay),
        Turn::text("At last.").reply("gemini"),
    ]);
    let waits = Arc::new(Mutex::new(Vec::new()));
    let heard = waits.clone();
    let agent = Agent::builder(&bare(), model("gemini", &server)).listener(move |event| {
        if let AgentEvent::Retrying { wait, .. } = event {
            heard.lock().unwrap().push(wait.as_millis());
        }
    });
    assert_eq!(agent.build().unwrap().run("Go.").await.into_result().unwrap(), "At last.");
    assert_eq!(*waits.lock().unwrap(), [1, 2, 0, 4]);
}

#[test]
async fn a_lasting_refusal_is_not_repeated_and_says_what_to_do() {
    let error = |status, message: &str| Reply::json(status, json!({"error": {"message": message}}));
    let elsewhere = Server::always(Reply::new(200, ""));
    let cases = [
        (error(401, &format!("Wrong key {KEY}.")), "Wrong key [secret]. Check"),
        (error(404, "No such model"), "Check the model's name"),
        (error(400, "Bad\u{1b}[2J\nfield"), r"400: Bad\u{1b}[2J field."),
        (error(429, "insufficient_quota"), "Add credit"),
        (error(429, "Enough").header("Retry-After", "7200"), "Try again in 120 minutes"),
        (error(400, "The prompt is too long"), "Give a shorter task"),
        (Reply::redirect(307, &elsewhere.url("/")), "the base URL"),
        (Reply::ok("text/html", "<p>Welcome</p>"), "Check the provider"),
    ];
    for provider in PROVIDERS {
        for (reply, advice) in &cases {
            let server = Server::always(reply.clone());
            let error = run(&bare(), model(provider, &server)).await.into_result().unwrap_err();
            assert_has(error.message(), advice);
            assert!(!format!("{error:?} {:?}", model(provider, &server)).contains(KEY));
            assert_eq!(server.count(), 1, "{provider} {advice}");
        }
    }
    assert_eq!(elsewhere.count(), 0);
}

#[test]
async fn an_overload_in_the_middle_of_a_stream_passes() {
    let overload =
        json!({"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}});
    let server =
        Server::in_turn([stream("anthropic", &[overload]), Turn::text("Now.").reply("anthropic")]);
    assert_eq!(run(&bare(), model("anthropic", &server)).await.into_result().unwrap(), "Now.");
}

#[test]
async fn a_call_that_the_server_could_not_parse_is_asked_for_again() {
    let slip = json!({"error": {"type": "invalid_request_error", "code": "tool_use_failed"}});
    let server = Server::in_turn([Reply::json(400, slip), Turn::text("Now.").reply("openai")]);
    assert_eq!(run(&bare(), model("openai", &server)).await.into_result().unwrap(), "Now.");
}

#[test]
async fn a_silent_stream_is_given_up() {
    let frames = Turn::text("Well").frames("openai");
    let server = Server::always(stream("openai", &frames[..2]).framed(Framing::Stalls));
    let mut limits = Limits::default();
    limits.model_retries = 0;
    let runtime = Runtime::builder().limits(limits).build().unwrap();
    let model = model("openai", &server).with_idle_timeout(Duration::from_millis(20));
    let error = run(&runtime, model).await.into_result().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Timeout);
    assert_has(error.message(), "was silent");
}

#[test]
async fn a_model_that_cannot_see_is_told_of_each_image() {
    let runtime = Runtime::builder().tool(camera).build().unwrap();
    for provider in PROVIDERS {
        let server = Strict::serve(provider, &[Turn::call("camera", "{}"), Turn::text("A cat.")]);
        run(&runtime, model(provider, &server)).await.into_result().unwrap();
        assert_has(server.last().body, "UE5HREFUQQ==");
        assert_has(&results(provider, &server.last())[0], "(audio/wav, 3 B) cannot be shown");

        let blind = Server::start(move |request| match results(provider, request).len() {
            _ if request.body.contains("UE5HREFUQQ==") => {
                Reply::new(500, "image input is not supported")
            }
            0 | 1 => Turn::call("camera", "{}").reply(provider),
            _ => Turn::text("I cannot see.").reply(provider),
        });
        run(&runtime, model(provider, &blind)).await.into_result().unwrap();
        assert_has(&results(provider, &blind.last())[1], "An image was dropped");
        assert_eq!(blind.count(), 5, "{provider}");
    }
}

fn tool(name: &str, schema: Value) -> DynamicTool {
    let spec = Spec::from_schema(name, "Does it here.", schema);
    DynamicTool::new(spec, |arguments: Value, _| async move { Ok(Output::json(arguments)) })
        .with_effects(|_| Ok(Effects::none()))
}

#[test]
async fn no_name_turns_into_a_tool_that_the_provider_runs() {
    let schema = json!({"properties": {"q": {"type": "string"}}});
    let builder = Runtime::builder().tool(tool("web_search", schema.clone()));
    let runtime = builder.tool(tool("googleSearch", schema)).build().unwrap();
    for provider in PROVIDERS {
        let server = Strict::serve(provider, &[Turn::text("No need.")]);
        run(&runtime, model(provider, &server)).await.into_result().unwrap();
        let tools = body(&server.last())["tools"].to_string();
        assert_eq!(tools.matches("Does it here.").count(), 2, "{tools}");
        assert_eq!(tools.matches(r#""q":"#).count(), 2, "{tools}");
    }
}

#[test]
async fn an_argument_that_was_renamed_for_the_provider_gets_its_name_back() {
    let schema = json!({"properties": {"max-age": {"type": "integer"}}});
    let runtime = Runtime::builder().tool(tool("echo", schema)).build().unwrap();
    let server = Server::start(|request| match results("gemini", request).pop() {
        Some(result) => Turn::text(&result).reply("gemini"),
        None => {
            let schema =
                &body(request)["tools"][0]["functionDeclarations"][0]["parametersJsonSchema"];
            let name = schema["properties"].as_object().unwrap().keys().next().unwrap();
            assert_ne!(name, "max-age");
            Turn::call("echo", json!({name: 3})).reply("gemini")
        }
    });
    assert_eq!(
        run(&runtime, model("gemini", &server)).await.into_result().unwrap(),
        r#"{"max-age":3}"#
    );
}

#[test]
async fn calls_that_are_numbered_from_one_run_once() {
    let mut frames = Turn::call("ls", "{}").frames("openai");
    for frame in &mut frames {
        if let Some(index) = frame.pointer_mut("/choices/0/delta/tool_calls/0/index") {
            *index = 1.into();
        }
    }
    let server = Server::in_turn([stream("openai", &frames), Turn::text("Done.").reply("openai")]);
    run(&Folder::new().runtime(), model("openai", &server)).await.into_result().unwrap();
    assert_eq!(results("openai", &server.last()).len(), 1);
}

#[test]
async fn the_name_and_the_settings_are_sent_as_given() {
    let server = Strict::serve("openai", &[Turn::text("Hello.")]);
    let model = model("openai", &server).with_model("openai:org/big:mistral-medium").unwrap();
    let model = model.with_max_tokens(7).with_option("seed", 3.into()).unwrap();
    run(&bare(), model).await.into_result().unwrap();
    let sent = body(&server.last());
    assert_eq!(sent["model"], "org/big:mistral-medium");
    assert_eq!((&sent["max_tokens"], &sent["seed"]), (&7.into(), &3.into()));
    assert_eq!((sent.get("tools"), sent.get("reasoning_effort")), (None, None));
}

#[test]
async fn no_part_of_a_name_is_taken_for_a_setting() {
    for provider in ["openai", "openai-responses", "anthropic", "ollama"] {
        for name in ["gpt-5.1-codex-max", "ft:gpt-4o-mini:acme::9abc"] {
            let server = Strict::serve(provider, &[Turn::text("Hello.")]);
            let model = model(provider, &server).with_model(&format!("{provider}:{name}"));
            run(&bare(), model.unwrap()).await.into_result().unwrap();
            let sent = body(&server.last());
            assert_eq!((&sent["model"], sent.get("thinking")), (&name.into(), None), "{provider}");
        }
    }
    let server = Strict::serve("gemini", &[Turn::text("Hello.")]);
    let model = model("gemini", &server).with_model("gemini:m-low").unwrap().with_max_tokens(7);
    let model = model.with_option("generationConfig", json!({"topK": 3})).unwrap();
    run(&bare(), model).await.into_result().unwrap();
    assert_has(&server.last().target, "/models/m-low:");
    assert_eq!(body(&server.last())["generationConfig"], json!({"topK": 3, "maxOutputTokens": 7}));
}

#[test]
async fn calls_that_are_not_numbered_apart_all_run() {
    for index in [Value::Null, 0.into()] {
        let mut frames = Turn::text("").frames("openai");
        for (id, arguments) in [("a", json!({"path": "f"})), ("b", r#"{"path": "f"}"#.into())] {
            let call = json!({"index": index, "id": id, "function": {"name": "read", "arguments": arguments}});
            frames.insert(0, json!({"choices": [{"index": 0, "delta": {"tool_calls": [call]}}]}));
        }
        let server =
            Server::in_turn([stream("openai", &frames), Turn::text("Done.").reply("openai")]);
        let folder = Folder::with(&[("f", "content")]);
        run(&folder.runtime(), model("openai", &server)).await.into_result().unwrap();
        let results = results("openai", &server.last());
        assert!(
            results.len() == 2 && results.iter().all(|it| it.contains("content")),
            "{results:?}"
        );
    }
}

#[test]
async fn redacted_thinking_goes_back_too() {
    let block = json!({"type": "redacted_thinking", "data": "sealed"});
    let mut frames = Turn::call("ls", "{}").frames("anthropic");
    // In place of the empty text.
    frames[1]["content_block"] = block.clone();
    let server =
        Server::in_turn([stream("anthropic", &frames), Turn::text("Done.").reply("anthropic")]);
    run(&Folder::new().runtime(), model("anthropic", &server)).await.into_result().unwrap();
    assert_eq!(body(&server.last())["messages"][1]["content"][0], block);
}

#[test]
async fn a_refusal_or_an_empty_reply_is_no_answer() {
    let mut refusal = Turn::text("").frames("openai");
    refusal.insert(0, json!({"choices": [{"index": 0, "delta": {"refusal": "Not that."}}]}));
    let blocked = [json!({"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}})];
    for (provider, reply, why) in [
        ("openai", stream("openai", &refusal), "declined to go on: Not that."),
        ("openai", Turn::text("").reply("openai"), "gave no answer"),
        ("gemini", stream("gemini", &blocked), "blocked the prompt (PROHIBITED_CONTENT)"),
    ] {
        let server = Server::in_turn([reply, Turn::text("Asked again.").reply(provider)]);
        let ended = run(&bare(), model(provider, &server)).await.into_result();
        assert_has(ended.unwrap_err().message(), why);
    }
}
