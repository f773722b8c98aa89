//! Long runs against the strict providers: trimming, caching, and what has to go back unchanged.

use std::sync::{Arc, Mutex};

use haft::{
    Call, Output, Runtime,
    agent::{Agent, AgentBuilder, AgentEvent, Message, Provider, Reply as Said, Transcript},
};
use serde_json::{Value, json};

use crate::{
    fixture::assert_has,
    http_server::{Reply, Seen, Server},
    model_server::{PROVIDERS, Turn, blocks, body, results, stream},
    providers::model,
    strict_model::Strict,
};

/// Gives so many bytes.
#[haft::tool(effects = none)]
async fn fill(bytes: usize) -> String {
    "x".repeat(bytes)
}

/// Takes a picture.
#[haft::tool(effects = none)]
async fn camera(of: String) -> Output {
    Output::text("Click.").with_image("image/png", of.into_bytes())
}

fn agent(model: Provider) -> AgentBuilder {
    Agent::builder(&Runtime::builder().tool(fill).tool(camera).build().unwrap(), model)
}

fn thinks_and_fills(bytes: usize) -> Turn {
    let turn = Turn::text("Next. ").and("fill", json!({"bytes": bytes}));
    Turn { signature: Some("c2lnbmVk".into()), ..turn }
}

/// Runs a task, and gives a line for each trim, retry and warning.
async fn watch(agent: AgentBuilder) -> (Transcript, Vec<String>) {
    let lines = Arc::new(Mutex::new(Vec::new()));
    let heard = lines.clone();
    let agent = agent.listener(move |event| {
        heard.lock().unwrap().extend(match event {
            AgentEvent::Trimmed { .. } => Some("trimmed".to_owned()),
            AgentEvent::Retrying { error, .. } => Some(error.to_string()),
            AgentEvent::Warning { message, .. } => Some(message.to_string()),
            _ => None,
        });
    });
    let transcript = agent.build().unwrap().run("The task.").await;
    (transcript, lines.lock().unwrap().clone())
}

#[test]
async fn forty_turns_that_trim_twice_finish_with_most_of_their_input_cached() {
    for provider in PROVIDERS {
        let mut turns = vec![thinks_and_fills(18_000); 39];
        turns.push(Turn::text("Done."));
        let server = Strict::serve(provider, &turns);
        let (transcript, events) = watch(agent(model(provider, &server))).await;

        let tally = server.tally();
        let usage = transcript.usage();
        assert_eq!(tally.refusals, [""; 0], "{provider}");
        assert_eq!((transcript.turns(), transcript.text()), (40, "Done."), "{provider}");
        assert_eq!(events, ["trimmed"; 2], "{provider}");
        assert_eq!((usage.input_tokens, usage.cached_tokens), (tally.input, tally.cached));
        println!("{provider}: {:.1}% cached", 100.0 * tally.cached as f64 / tally.input as f64);
        assert!(tally.cached * 100 >= tally.input * 80, "{provider}: {tally:?}");
        assert_has(server.last().body, "The task.");
        // Thinking since the last trim still goes back.
        assert!(server.last().body.matches("c2lnbmVk").count() > 1, "{provider}");
    }
}

#[test]
async fn the_strict_anthropic_refuses_thinking_after_a_changed_prefix() {
    let server = Strict::serve(
        "anthropic",
        &[thinks_and_fills(9), thinks_and_fills(9), Turn::text("Done.")],
    );
    watch(agent(model("anthropic", &server))).await.0.into_result().unwrap();
    let mut edited = body(&server.last());
    edited["messages"][2]["content"][0]["content"] = "[Dropped.]".into();
    let request = Seen { body: edited.to_string(), ..server.last() };
    assert_has(server.refusal("anthropic", &request).unwrap(), "bound to a different conversation");
    assert_eq!(server.refusal("anthropic", &server.last()), None);
}

#[test]
async fn thinking_is_left_out_when_a_conversation_goes_on_under_another_prompt() {
    let server = Strict::serve("anthropic", &[thinks_and_fills(9), Turn::text("Done.")]);
    let (first, _) = watch(agent(model("anthropic", &server))).await;
    for (role, is_kept) in [(None, true), (Some("a poet"), false)] {
        let mut next = agent(model("anthropic", &server)).messages(first.messages().to_vec());
        if let Some(role) = role {
            next = next.role(role);
        }
        watch(next).await.0.into_result().unwrap();
        assert_eq!(server.last().body.contains("c2lnbmVk"), is_kept);
    }
}

#[test]
async fn a_turn_of_many_calls_does_not_lose_anthropics_cache() {
    let many = (0..30).fold(Turn::default(), |turn, _| turn.and("fill", json!({"bytes": 1})));
    let server = Strict::serve("anthropic", &[thinks_and_fills(40_000), many, Turn::text("Done.")]);
    watch(agent(model("anthropic", &server))).await.0.into_result().unwrap();
    assert!(server.tally().cached > 10_000, "{:?}", server.tally());
}

#[test]
async fn a_turn_goes_back_in_the_order_that_it_came() {
    let step = |n: u8| {
        [
            json!({"type": "thinking", "thinking": format!("Thought {n}."), "signature": format!("s{n}")}),
            json!({"type": "text", "text": format!("Text {n}.")}),
            json!({"type": "tool_use", "id": format!("t{n}"), "name": "fill", "input": {"bytes": n}}),
        ]
    };
    let content = [step(1), step(2)].concat();
    let start = |(index, block)| json!({"type": "content_block_start", "index": index, "content_block": block});
    let mut frames = Vec::from_iter(content.iter().enumerate().map(start));
    frames.push(json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}}));
    let server =
        Server::in_turn([stream("anthropic", &frames), Turn::text("Done.").reply("anthropic")]);
    watch(agent(model("anthropic", &server))).await.0.into_result().unwrap();
    assert_eq!(body(&server.last())["messages"][1]["content"], Value::from(content));

    let provider = "openai-responses";
    let server = Strict::serve(provider, &[thinks_and_fills(1), Turn::text("Done.")]);
    watch(agent(model(provider, &server))).await.0.into_result().unwrap();
    assert_eq!(body(&server.last())["input"][2]["phase"], "commentary");
}

#[test]
async fn a_recent_gpt_gets_responses_with_caching_on() {
    let server = Strict::serve(
        "openai",
        &[thinks_and_fills(8000), thinks_and_fills(1), Turn::text("Done.")],
    );
    let model = model("openai", &server).with_model("openai:gpt-5.6-sol").unwrap();
    let model = model.with_max_tokens(900).with_option("reasoning_effort", "low".into()).unwrap();
    let (transcript, events) = watch(agent(model)).await;
    assert!(transcript.usage().cached_tokens > 2000 && events.is_empty(), "{events:?}");
    assert_eq!(server.tally().refusals.len(), 1);
    let [.., before, last] = &server.seen()[..] else { panic!("too few requests") };
    let sent = body(last);
    assert_eq!((&*last.target, sent.get("prompt_cache_options")), ("/v1/responses", None));
    assert_eq!(sent["reasoning"], json!({"effort": "low"}));
    assert!(sent["prompt_cache_key"].is_string());
    assert_eq!(sent["prompt_cache_key"], body(before)["prompt_cache_key"]);
}

#[test]
async fn ollamas_context_grows_with_the_conversation_and_nothing_is_cut_in_silence() {
    let turns = [thinks_and_fills(30_000), thinks_and_fills(30_000), Turn::text("Done.")];
    let server = Strict::serve("ollama", &turns);
    let (transcript, events) = watch(agent(model("ollama", &server))).await;
    assert_eq!((transcript.text(), events.len()), ("Done.", 0));
    let sizes = server.seen().into_iter().map(|seen| body(&seen)["options"]["num_ctx"].clone());
    assert_eq!(Vec::from_iter(sizes), [16_384, 32_768, 32_768]);
    assert_eq!(body(&server.last())["messages"][2]["thinking"], "c2lnbmVk");

    let server = Strict::serve("ollama", &turns);
    let small = model("ollama", &server).with_option("num_ctx", 4096.into()).unwrap();
    let (transcript, events) = watch(agent(small.with_option("think", true.into()).unwrap())).await;
    assert_eq!(transcript.text(), "Done.");
    assert_has(events.join(" "), "exceeds the context length");
    assert_has(server.last().body, "The task.");
    assert_eq!(body(&server.last())["think"], true);
}

#[test]
async fn an_error_in_ollamas_stream_is_shown() {
    let mut frames = Turn::text("Well").frames("ollama");
    *frames.last_mut().unwrap() = json!({"error": "model runner has unexpectedly stopped"});
    let server = Server::in_turn([stream("ollama", &frames), Turn::text("Now.").reply("ollama")]);
    let (transcript, events) = watch(agent(model("ollama", &server))).await;
    assert_eq!(transcript.text(), "Now.");
    assert_has(&events[0], "model runner has unexpectedly stopped");
}

#[test]
async fn a_request_that_is_over_the_rate_limit_by_itself_is_shortened() {
    let message = "Request too large for m on tokens per min (TPM): Limit 4000, Requested 5100.";
    let server = Server::start(move |request| match results("openai", request).len() {
        _ if request.body.len() > 16_000 => {
            Reply::json(429, json!({"error": {"message": message}}))
        }
        0 | 1 => thinks_and_fills(10_000).reply("openai"),
        _ => Turn::text("Done.").reply("openai"),
    });
    let (transcript, _) = watch(agent(model("openai", &server))).await;
    assert_eq!((transcript.text(), server.count()), ("Done.", 4));
}

#[test]
async fn a_failed_response_is_repeated_only_if_that_can_help() {
    let provider = "openai-responses";
    for (code, requests) in [("invalid_prompt", 1), ("bio_policy", 1), ("server_error", 2)] {
        let response = json!({"status": "failed", "error": {"code": code, "message": "Not so."}});
        let failed = stream(provider, &[json!({"type": "response.failed", "response": response})]);
        let server = Server::in_turn([failed, Turn::text("Now.").reply(provider)]);
        let (transcript, _) = watch(agent(model(provider, &server))).await;
        assert_eq!(server.count(), requests, "{code}");
        assert_has(transcript.error().map_or("Not so.", |error| error.message()), "Not so.");
    }
}

#[test]
async fn old_images_go_first_and_later_ones_are_still_sent() {
    // The Base64 of "img", which each picture starts with, and of "imgBAD".
    let count = |body: &str| body.matches("aW1n").count();
    for provider in PROVIDERS {
        let server = Server::start(move |request| {
            if count(&request.body) > 2 || request.body.contains("aW1nQkFE") {
                return Reply::json(400, json!({"error": {"message": "Could not process image"}}));
            }
            let subjects = ["imgONE", "imgTWO", "imgTRI", "imgBAD", "imgEND"];
            match subjects.get(results(provider, request).len()) {
                Some(of) => Turn::call("camera", json!({"of": of})).reply(provider),
                None => Turn::text("Done.").reply(provider),
            }
        });
        let (transcript, warnings) = watch(agent(model(provider, &server))).await;
        assert_eq!(transcript.text(), "Done.");
        let sent = Vec::from_iter(server.seen().iter().map(|seen| count(&seen.body)));
        assert_eq!(sent, [0, 1, 2, 3, 1, 2, 1, 0, 1], "{provider}");
        assert_has(&warnings[0], "Could not process image. Going on without 2 images.");
        assert_has(&results(provider, &server.last())[3], "An image was dropped");
    }
}

#[test]
async fn a_call_with_broken_arguments_does_not_run_and_the_others_do() {
    let turn = Turn::call("fill", json!({"bytes": 1})).and("camera", r#"{"of": "ca"#);
    let server =
        Strict::serve("openai", &[turn.and("fill", json!({"bytes": 2})), Turn::text("Done.")]);
    watch(agent(model("openai", &server))).await.0.into_result().unwrap();
    let [first, broken, last] = &results("openai", &server.last())[..] else { panic!() };
    assert_eq!((&**first, &**last), ("x", "xx"));
    assert_has(broken, "not valid JSON");
}

#[test]
async fn a_worked_example_is_written_in_each_providers_way() {
    let call = Call::new("fill", r#"{"bytes": 2}"#).with_id("functions.fill:0");
    let example = [
        Message::user("Two, please."),
        Said::default().with_call(call.clone()).into(),
        Message::result(&call, "xx"),
        Said::text("There.").into(),
    ];
    for provider in PROVIDERS {
        let server = Strict::serve(provider, &[Turn::text("Done.")]);
        watch(agent(model(provider, &server)).messages(example.clone()))
            .await
            .0
            .into_result()
            .unwrap();
        assert_eq!(results(provider, &server.last()), ["xx"]);
        assert_has(json!(blocks(provider, &body(&server.last()))).to_string(), "There.");
    }
}

#[test]
async fn headers_are_sent_and_their_credentials_are_kept_out_of_errors() {
    let server = Server::always(Reply::new(401, "No such token: gw-0123456789. Nor jw-9876."));
    let model = model("anthropic", &server).with_header("Anthropic-Beta", "a,b").unwrap();
    let model = model.with_header("Authorization", "Bearer gw-0123456789").unwrap();
    let model = model.with_header("X-User-JWT", "jw-9876").unwrap();
    assert_has(model.clone().with_header("X", "a\nb").unwrap_err().message(), "no valid value");
    let (transcript, _) = watch(agent(model)).await;
    assert_has(transcript.error().unwrap().message(), "No such token: [secret]. Nor [secret].");
    assert_eq!(server.last().header("anthropic-beta"), Some("a,b"));
    assert_eq!(server.last().header("authorization"), Some("Bearer gw-0123456789"));
}

#[test]
async fn a_server_that_does_not_stream_is_understood() {
    let message = json!({"role": "assistant", "content": "All at once."});
    let whole = json!({"choices": [{"message": message, "finish_reason": "stop"}]});
    let server = Server::always(Reply::json(200, whole));
    assert_eq!(watch(agent(model("openai", &server))).await.0.text(), "All at once.");
}
