//! The `agent` tool.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use haft::{
    Call, ErrorKind, Event, Limits, Runtime, Stage,
    agent::{Agent, Fault, Message, Model, Reply, Request, Scripted},
    policy::{Answer, Ask, Mode},
    tools,
};
use serde_json::{Value, json};
use tokio::sync::Barrier;

use crate::{
    agent::{assert_ended, calls, cancel_when_hanging, hang, results, run, write},
    fixture::{Expect, Folder, assert_has},
};

/// A model whose task is a list of calls. It makes them, and reports their results.
fn obedient(request: &Request) -> Reply {
    let reply = match request.messages() {
        [task] => {
            let wanted: Vec<(String, Value)> = serde_json::from_str(task.text()).unwrap();
            calls(wanted.into_iter().map(|(tool, arguments)| Call::new(tool, arguments)))
        }
        messages => Reply::text(results(messages).join("\n")),
    };
    reply.with_usage(10, 1)
}

/// The arguments for a helper that is to make these calls.
fn task(calls: impl IntoIterator<Item = Call>) -> Value {
    let calls =
        Value::from_iter(calls.into_iter().map(|call| json!([call.tool(), call.arguments()])));
    json!({"task": calls.to_string()})
}

fn nested(depth: usize, call: Call) -> Call {
    (0..depth).fold(call, |call, _| Call::new("agent", task([call])))
}

#[test]
async fn the_tool_is_in_base_and_listed_once_it_has_a_model() {
    let builder = || Runtime::builder().tools(tools::base()).include(["read", "agent"]);
    assert!(builder().build().unwrap().tool("agent").is_none());
    assert!(builder().helper_model(obedient).build().unwrap().tool("agent").is_some());
    let unlisted = builder().call_unlisted(true).build().unwrap();
    assert_has(unlisted.fails(ErrorKind::Failed, "agent", task([])).await, "--model");
}

#[test]
async fn a_helper_starts_fresh_and_its_turn_is_one_batch() {
    let folder = Folder::new();
    let runtime = folder.builder().helper_model(obedient).build().unwrap();
    let work = task([write("a"), Call::new("read", json!({"path": "a"}))]);
    let model =
        Scripted::new([Reply::call("agent", work).with_usage(100, 10), Reply::text("Done.")]);
    let transcript =
        run(Agent::builder(&runtime, model).messages([Message::user("Earlier.")])).await;
    assert!(results(transcript.messages())[0].ends_with("\nx"));
    assert_eq!((transcript.usage().input_tokens, transcript.usage().output_tokens), (120, 12));
}

/// Holds back every helper that is about to write, until all of them are.
struct Gathering(Barrier);

impl Model for Gathering {
    async fn reply(&self, request: &Request<'_>) -> Result<Reply, Fault> {
        let reply = obedient(request);
        if reply.calls().iter().any(|call| call.tool() == "write") {
            self.0.wait().await;
        }
        Ok(reply)
    }
}

#[test]
async fn sixteen_helpers_some_four_deep_finish_with_one_slot() {
    let folder = Folder::new();
    let depths = [4, 4, 2, 1, 1, 1, 1, 1, 1];
    assert_eq!(depths.iter().sum::<usize>(), 16);
    let mut limits = Limits::default();
    limits.concurrent_calls = 1;
    let model = Gathering(Barrier::new(depths.len()));
    let runtime = folder.builder().limits(limits).helper_model(model).build().unwrap();
    let append = |n: usize| {
        Call::new("write", json!({"path": "log", "content": n.to_string(), "append": true}))
    };
    // The second round needs every seat to have been given back.
    for round in 1..=2 {
        let outcomes = runtime
            .batch(depths.iter().enumerate().map(|(n, &depth)| nested(depth, append(n))))
            .await;
        assert!(outcomes.iter().all(|outcome| outcome.is_ok()), "{outcomes:?}");
        assert_eq!(folder.text("log").len(), depths.len() * round);
    }
}

#[test]
async fn the_seventeenth_helper_and_the_fifth_level_are_refused() {
    let folder = Folder::new();
    let runtime = folder.builder().helper_model(Gathering(Barrier::new(17))).build().unwrap();
    let mut helpers = tokio::task::JoinSet::new();
    for n in 0..17 {
        let runtime = runtime.clone();
        helpers.spawn(async move { runtime.call(nested(1, write(&n.to_string()))).await });
    }
    let refused = helpers.join_next().await.unwrap().unwrap().into_result().unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::Limit);
    assert_has(refused.message(), "At most 16 helpers");
    // Another caller has seats of its own, and lets the rest go on.
    assert!(runtime.call(nested(1, write("other")).with_caller("bo")).await.is_ok());
    assert!(helpers.join_all().await.iter().all(|outcome| outcome.is_ok()));

    assert_has(runtime.call(nested(5, write("deep"))).await.text(), "at most 4 deep");
    assert!(!folder.has("deep"));
}

#[test]
async fn no_helper_can_do_what_its_parent_may_not() {
    let folder = Folder::with(&[("in/a", ""), ("out", "")]);
    let builder = || folder.builder().helper_model(obedient);
    for depth in 1..=4 {
        for (builder, refusal) in [
            (builder().deny("write(f)"), "write(f)"),
            (builder().mode(Mode::ReadOnly), "read-only"),
        ] {
            assert_has(
                builder.build().unwrap().call(nested(depth, write("f"))).await.text(),
                refusal,
            );
        }

        let runtime = builder().build().unwrap();
        let model = Scripted::new([calls([nested(depth, write("f"))]), Reply::text("Done.")]);
        let transcript = run(Agent::builder(&runtime, model).tools(["read", "agent"])).await;
        assert_has(results(transcript.messages())[0], "Unknown tool `write`");

        let agent = tools::base().into_iter().find(|tool| tool.spec().name() == "agent").unwrap();
        let confined =
            folder.builder().tool(agent.confined_to("in")).helper_model(obedient).build().unwrap();
        let outside = folder.path("f").display().to_string();
        assert_has(
            confined.call(nested(depth, write(&outside))).await.text(),
            "confined to its folder",
        );
        assert!(!folder.has("f"));
    }

    let runtime = builder().build().unwrap();
    let with_tools = |mut arguments: Value, tools: &[&str]| {
        arguments["tools"] = tools.into();
        arguments
    };
    let greedy = Call::new("agent", with_tools(task([write("f")]), &["write"]));
    let narrow = with_tools(task([greedy]), &["read", "agent"]);
    assert_has(runtime.ok("agent", narrow).await, "Unknown tool or group `write`");
    assert_has(runtime.ok("agent", with_tools(task([write("f")]), &[])).await, "There are none");
    assert!(!folder.has("f"));
}

#[test]
async fn undoing_the_call_takes_back_what_its_helpers_did() {
    let folder = Folder::new();
    let runtime = folder.journaled().helper_model(obedient).build().unwrap();
    let outcome = runtime.call(Call::new("agent", task([write("a"), nested(2, write("b"))]))).await;
    assert!(folder.has("a") && folder.has("b"));
    runtime.ok("undo", json!({"id": outcome.id()})).await;
    assert!(!folder.has("a") && !folder.has("b"));
}

#[test]
async fn a_stop_deep_down_ends_the_whole_run() {
    let folder = Folder::new();
    let builder =
        folder.builder().tool(hang).ask("write(f)").approver(|_: Ask| async { Answer::Stop });
    let runtime = builder.helper_model(obedient).build().unwrap();
    let turn = calls([nested(3, write("f")), nested(1, Call::new("hang", json!({})))]);
    let transcript = run(Agent::builder(&runtime, Scripted::new([turn]))).await;
    assert_ended(&transcript, ErrorKind::Denied, "The reviewer stopped the run");
    assert_eq!(results(transcript.messages()).len(), 2);
}

#[test]
async fn cancelling_ends_each_child_before_its_parent() {
    let ended = Arc::new(Mutex::new(Vec::new()));
    let heard = ended.clone();
    let builder =
        Runtime::builder().tool(hang).helper_model(obedient).listener(move |event: &Event| {
            if let Stage::Finished { .. } = event.stage() {
                heard.lock().unwrap().push((event.tool().to_owned(), event.parent().is_some()));
            }
        });
    let model = Scripted::new([calls([nested(2, Call::new("hang", json!({})))])]);
    let transcript =
        run(cancel_when_hanging(Agent::builder(&builder.build().unwrap(), model))).await;
    assert_ended(&transcript, ErrorKind::Cancelled, "The run was cancelled");
    assert_eq!(transcript.usage().input_tokens, 20);
    let expected = [("hang", true), ("agent", true), ("agent", false)];
    assert_eq!(*ended.lock().unwrap(), expected.map(|(tool, nested)| (tool.to_owned(), nested)));
}

#[test(start_paused)]
async fn a_helper_is_limited_in_turns_and_not_in_time() {
    struct Slow;
    impl Model for Slow {
        async fn reply(&self, _: &Request<'_>) -> Result<Reply, Fault> {
            tokio::time::sleep(Duration::from_secs(3600)).await;
            Ok(Reply::text("Nearly there.").with_call(Call::new("nothing", json!({}))))
        }
    }
    let runtime = Runtime::builder().helper_model(Slow).build().unwrap();
    let message = runtime.fails(ErrorKind::Limit, "agent", json!({"task": "Think."})).await;
    assert_has(&message, "50 turns");
    assert_has(&message, "last said: Nearly there.");
}
