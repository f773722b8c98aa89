//! The agent loop, with the scripted model.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use haft::{
    Call, Cancel, Cx, Error, ErrorKind, Runtime, Stage,
    agent::{
        Agent, AgentBuilder, AgentEvent, Fault, Message, Model, Reply, Request, Scripted,
        Transcript,
    },
    policy::{Answer, Ask, Mode},
};
use serde_json::json;

use crate::fixture::{Folder, assert_has};

/// Never ends.
#[haft::tool]
pub async fn hang(cx: &Cx) -> String {
    cx.progress("hanging");
    std::future::pending().await
}

/// Cancels the run once `hang` has begun.
pub fn cancel_when_hanging(builder: AgentBuilder) -> AgentBuilder {
    let cancel = Cancel::new();
    builder.cancel(&cancel).listener(move |event| {
        if let AgentEvent::Call { event, .. } = event
            && let Stage::Progress { message: "hanging", .. } = event.stage()
        {
            cancel.cancel();
        }
    })
}

pub fn write(path: &str) -> Call {
    Call::new("write", json!({"path": path, "content": "x"}))
}

pub fn calls(calls: impl IntoIterator<Item = Call>) -> Reply {
    calls.into_iter().fold(Reply::default(), Reply::with_call)
}

/// The texts of the results. It fails unless each call has exactly one.
pub fn results(messages: &[Message]) -> Vec<&str> {
    let (answered, texts): (Vec<_>, _) = messages
        .iter()
        .filter_map(|message| match message {
            Message::Tool { id, text, .. } => Some((id.as_str(), text.as_str())),
            _ => None,
        })
        .unzip();
    assert_eq!(answered, Vec::from_iter(messages.iter().flat_map(Message::calls).map(Call::id)));
    assert_eq!(std::collections::HashSet::<_>::from_iter(&answered).len(), answered.len());
    texts
}

/// Checks the error that ended a run.
#[track_caller]
pub fn assert_ended(transcript: &Transcript, kind: ErrorKind, reason: &str) {
    let error = transcript.error().expect("the run ended well");
    assert_eq!(error.kind(), kind, "{error}");
    assert_has(error.message(), reason);
}

pub async fn run(builder: AgentBuilder) -> Transcript {
    builder.build().unwrap().run("Go.").await
}

#[test]
async fn a_turns_calls_are_one_batch_and_events_come_in_order() {
    let folder = Folder::new();
    let read = Call::new("read", json!({"path": "a"}));
    let model = Scripted::new([
        calls([write("a"), read]).with_usage(5, 2),
        Reply::text("All done.").with_usage(9, 1),
    ]);
    let events = Arc::new(Mutex::new(Vec::new()));
    let heard = events.clone();
    let agent = Agent::builder(&folder.runtime(), model)
        .caller("ann")
        .listener(|_| panic!("a bad listener"));
    let transcript = run(agent.listener(move |event| {
        heard.lock().unwrap().push(match event {
            AgentEvent::Turn { number, .. } => number.to_string(),
            AgentEvent::Text { text, .. } => text.to_string(),
            AgentEvent::Call { event, .. } => format!("{} {}", event.caller(), event.tool()),
            _ => "replied".to_owned(),
        })
    }))
    .await;
    assert_eq!(results(transcript.messages())[1], "x");
    assert_eq!(
        (transcript.turns(), transcript.usage().input_tokens, transcript.usage().output_tokens),
        (2, 14, 3)
    );
    let expected = "1|replied|ann write|ann read|ann write|ann read|2|All |done.|replied";
    assert_eq!(events.lock().unwrap().join("|"), expected);
}

#[test]
async fn cancelling_during_the_first_of_two_calls_gives_each_a_result() {
    let folder = Folder::new();
    let runtime = folder.builder().tool(hang).build().unwrap();
    let model =
        Scripted::new([calls([Call::new("hang", json!({})), write("a")]), Reply::text("Late.")]);
    let transcript = run(cancel_when_hanging(Agent::builder(&runtime, model.clone()))).await;
    assert_ended(&transcript, ErrorKind::Cancelled, "The run was cancelled");
    assert_eq!(results(transcript.messages()), ["The call was cancelled."; 2]);
    assert!(!folder.has("a"));

    let resumed = Agent::builder(&runtime, model).messages(transcript.messages().to_vec());
    assert_eq!(run(resumed).await.into_result().unwrap(), "Late.");
}

#[test]
async fn cancelling_does_not_wait_for_the_model() {
    struct Silent(Cancel);
    impl Model for Silent {
        async fn reply(&self, _: &Request<'_>) -> Result<Reply, Fault> {
            self.0.cancel();
            std::future::pending().await
        }
    }
    let cancel = Cancel::new();
    let agent = Agent::builder(&Folder::new().runtime(), Silent(cancel.clone())).cancel(&cancel);
    assert_ended(&run(agent).await, ErrorKind::Cancelled, "The run was cancelled");
}

#[test]
async fn repeated_and_missing_ids_get_one_result_each() {
    let turn = || calls(["x", "x", "", ""].map(|id| Call::new("ls", json!({})).with_id(id)));
    let model = Scripted::new([turn(), turn(), Reply::text("Done.")]);
    let transcript = run(Agent::builder(&Folder::new().runtime(), model)).await;
    assert_eq!(results(transcript.messages()).len(), 8);
    assert_eq!(transcript.messages()[1].calls()[0].id(), "x");
}

#[test]
async fn a_reviewers_stop_ends_the_run() {
    let folder = Folder::new();
    let runtime =
        folder.builder().mode(Mode::Ask).approver(|_: Ask| async { Answer::Stop }).build().unwrap();
    let model = Scripted::new([calls([write("a"), write("a")]), Reply::text("Never.")]);
    let transcript = run(Agent::builder(&runtime, model.clone())).await;
    assert_ended(&transcript, ErrorKind::Denied, "The reviewer stopped the run");
    assert_eq!(model.remaining(), 1);
    assert_eq!(results(transcript.messages()).len(), 2);
    assert!(!folder.has("a"));
}

#[test]
async fn turns_and_cut_off_replies_are_limited() {
    let folder = Folder::new();
    let cases = [
        (Reply::call("ls", json!({})), 5, "not finished in 5 turns"),
        (calls([write("a")]).with_cut_off(true), 3, "max_tokens"),
        (Reply::text("The answer i").with_cut_off(true), 1, "max_tokens"),
    ];
    for (reply, turns, advice) in cases {
        let expected = reply.calls().len() * turns;
        let model = move |_: &Request| reply.clone();
        let transcript = run(Agent::builder(&folder.runtime(), model).max_turns(5)).await;
        assert_ended(&transcript, ErrorKind::Limit, advice);
        assert_eq!(transcript.turns(), turns);
        assert_eq!(results(transcript.messages()).len(), expected);
    }
    assert!(!folder.has("a"));
}

#[test(start_paused)]
async fn passing_faults_are_retried_with_growing_waits_up_to_a_limit() {
    let busy = |script: Scripted, _| script.then_fail(Fault::passing(Error::failed("Busy."), None));
    let model = (0..5).fold(Scripted::default(), busy).then(|_| Reply::text("Here."));
    let model = (0..7).fold(model, busy);
    let waits = Arc::new(Mutex::new(Vec::new()));
    let heard = waits.clone();
    let runtime = Runtime::builder().build().unwrap();
    let agent = Agent::builder(&runtime, model.clone()).listener(move |event| {
        if let AgentEvent::Retrying { wait, .. } = event {
            heard.lock().unwrap().push(*wait);
        }
    });
    let began = tokio::time::Instant::now();
    assert_eq!(run(agent.clone()).await.into_result().unwrap(), "Here.");
    let taken = waits.lock().unwrap().clone();
    assert!(taken.len() == 5 && taken.is_sorted(), "{taken:?}");
    assert!(began.elapsed() >= taken.iter().sum::<Duration>());

    let error = run(agent).await.into_result().unwrap_err();
    assert_eq!((error.message(), model.remaining()), ("Busy. haft gave up after 6 attempts.", 1));
}

#[test]
async fn an_agent_calls_only_the_tools_that_it_was_given() {
    let folder = Folder::new();
    let model = Scripted::default().then(|request| {
        assert_eq!(Vec::from_iter(request.tools().map(|spec| spec.name())), ["read", "ls"]);
        assert!(
            request
                .system()
                .starts_with("Your role: a clerk\n\nBe brief.\n\nYour goal: order\n\nPaths")
        );
        calls([write("a")])
    });
    let agent = Agent::builder(&folder.runtime(), model).tools(["ls", "read"]);
    let transcript = run(agent.role("a clerk").system("Be brief.").goal("order")).await;
    assert_has(results(transcript.messages())[0], "Choose from: read, ls.");
    assert_has(transcript.error().unwrap().message(), "The script has ended");
    assert!(!folder.has("a"));
}

#[test]
fn mistakes_are_reported_when_the_agent_is_built() {
    let folder = Folder::new();
    let agent = || Agent::builder(&folder.runtime(), Scripted::default());
    let call = write("a").with_id("c");
    let cases = [
        (agent().tools(["raed"]), "Did you mean `read`?"),
        (agent().max_turns(0), "at least 1"),
        (agent().messages([calls([call.clone()]).into()]), "no result after the call `c`"),
        (agent().messages([Message::result(&call, "Done.")]), "follows no such call"),
    ];
    for (builder, problem) in cases {
        assert_has(builder.build().unwrap_err().message(), problem);
    }
}
