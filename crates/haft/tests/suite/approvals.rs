use std::time::Duration;

use haft::{
    Builder, Call, Cancel, Cx,
    ErrorKind::*,
    Outcome, Runtime,
    policy::{Answer, Ask, Broker, BrokerEvent, BrokerEvents, Mode, Rules},
};
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use crate::{
    fixture::{Expect, Folder, assert_has, assert_outcome, assert_outcomes, failed},
    harness::TIMEOUT,
    policy::opaque,
};

/// A runtime whose asks the test answers by hand.
struct Desk {
    runtime: Runtime,
    broker: Broker,
    events: BrokerEvents,
}

impl Desk {
    fn new(builder: Builder) -> Desk {
        let broker = Broker::new();
        Desk {
            runtime: builder.approver(broker.clone()).build().unwrap(),
            events: broker.subscribe(),
            broker,
        }
    }

    fn asking(folder: &Folder) -> Desk {
        Desk::new(folder.builder().mode(Mode::Ask))
    }

    fn start(&self, call: Call) -> JoinHandle<Outcome> {
        let runtime = self.runtime.clone();
        tokio::spawn(async move { runtime.call(call).await })
    }

    async fn ask(&mut self) -> Ask {
        loop {
            let event = tokio::time::timeout(TIMEOUT, self.events.next()).await;
            if let BrokerEvent::Asked { ask, .. } = event.expect("nobody was asked").unwrap() {
                return ask;
            }
        }
    }

    async fn answer(&mut self, answer: Answer) -> Ask {
        let ask = self.ask().await;
        self.broker.answer(ask.id(), answer).unwrap();
        ask
    }
}

fn write(path: &str, content: &str) -> Value {
    json!({"path": path, "content": content})
}

fn edit(old: &str, new: &str) -> Call {
    Call::new("edit", json!({"path": "f", "old": old, "new": new}))
}

#[test]
async fn the_reviewer_sees_the_real_change() {
    let folder = Folder::with(&[("f", "\t\ta\r\n\t\tb\r\n"), ("d/x", "1"), ("g", "old\n")]);
    let mut desk = Desk::new(folder.builder().mode(Mode::Ask).tool(opaque));
    let before = folder.snapshot();
    for (call, preview) in [
        (edit("a\nb", "a\nc"), "--- f\n+++ f\n@@ -1,2 +1,2 @@\n \t\ta\n-\t\tb\n+\t\tc\n"),
        (
            Call::new("write", write("new", "x\0y\n")),
            "--- /dev/null\n+++ new\n@@ -0,0 +1,1 @@\n+x\0y\n",
        ),
        (
            Call::new("write", json!({"path": "g", "content": "x\n", "append": true})),
            "Append to g:\n@@ -0,0 +1,1 @@\n+x\n",
        ),
        (
            Call::new("delete", json!({"path": "d", "recursive": true})),
            "Delete d/x (1 B)\nDelete d/\n",
        ),
        (Call::new("delete", "g"), "Delete g (4 B)\n--- g\n+++ /dev/null\n@@ -1,1 +0,0 @@\n-old\n"),
        (
            Call::new("move", json!({"source": "d", "destination": "e"})),
            "Move d and the 1 path in it to e\n",
        ),
        (Call::new("opaque", json!({})), "{}"),
    ] {
        let call = desk.start(call);
        assert_eq!(desk.answer(Answer::refuse("Not now.")).await.preview(), preview);
        failed(Denied, &call.await.unwrap()).because("Not now.");
    }
    assert_eq!(folder.snapshot(), before);
    // There is nothing to approve in a call that would fail.
    let outcome = desk.start(edit("absent", "x")).await.unwrap();
    failed(NotFound, &outcome).because("the text to replace is not there");
}

#[test]
async fn a_failing_preview_tells_the_model_nothing_about_a_closed_file() {
    let folder = Folder::with(&[("f", "password = 1")]);
    let mut desk = Desk::new(folder.builder().ask("read(f)"));
    let call = desk.start(edit("password = 2", ""));
    assert_has(desk.answer(Answer::refuse("")).await.preview(), "would fail");
    let refusal = failed(Denied, &call.await.unwrap());
    refusal.because("The user refused this call");
    assert!(!refusal.contains("password"));
}

#[test]
async fn an_edited_call_is_decided_again() {
    let folder = Folder::new();
    let mut desk = Desk::new(folder.builder().mode(Mode::Ask).allow("write(free)"));
    let call = desk.start(Call::new("write", write("f", "model\n")));
    desk.answer(Answer::edit(write("f", "person\n"))).await;
    assert_has(desk.answer(Answer::edit(write("f", "person\n"))).await.preview(), "+person");
    assert_has(call.await.unwrap().text(), "The user edited the call");
    assert_eq!(folder.text("f"), "person\n");

    for (edited, expected) in [
        (write("free", ""), None),
        (write(".env", ""), Some((Denied, "a secret file"))),
        (
            json!({}),
            Some((InvalidArguments, "The reviewer's edit: The argument `path` is missing")),
        ),
    ] {
        let call = desk.start(Call::new("write", write("g", "")));
        desk.answer(Answer::edit(edited)).await;
        assert_outcome(&call.await.unwrap(), expected);
    }
    assert_eq!(["free", "g", ".env"].map(|path| folder.has(path)), [true, false, false]);
}

#[test]
async fn an_approval_does_not_outlive_the_file_or_the_rules() {
    let folder = Folder::with(&[("f", "a\n")]);
    let mut desk = Desk::asking(&folder);
    let call = desk.start(edit("a", "b"));

    let first = desk.ask().await;
    folder.put("f", "a\nuser\n");
    desk.broker.answer(first.id(), Answer::Approve).unwrap();
    let second = desk.ask().await;
    assert_has(second.preview(), " user");
    desk.runtime.set_rules(Rules::new(Mode::Ask).deny("read(other)")).unwrap();
    desk.broker.answer(second.id(), Answer::Approve).unwrap();
    let again = desk.broker.answer(second.id(), Answer::Approve).unwrap_err();
    assert_has(again.message(), "waiting");
    let third = desk.ask().await;
    assert_eq!(folder.text("f"), "a\nuser\n");
    desk.runtime.set_rules(Rules::new(Mode::ReadOnly)).unwrap();
    desk.broker.answer(third.id(), Answer::Approve).unwrap();
    failed(Denied, &call.await.unwrap()).because("read-only mode");
}

#[test]
async fn a_waiting_call_blocks_nobody_but_the_rest_of_its_batch() {
    let folder = Folder::with(&[("f", "a\n")]);
    let mut desk = Desk::asking(&folder);
    let runtime = desk.runtime.clone();
    let batch = tokio::spawn(async move { runtime.batch([edit("a", "b"), edit("b", "c")]).await });
    let first = desk.ask().await;
    assert_eq!(desk.runtime.ok("read", json!("f")).await, "a\n");
    assert_eq!(desk.broker.pending().len(), 1);
    desk.broker.answer(first.id(), Answer::Approve).unwrap();
    assert_has(desk.answer(Answer::Approve).await.preview(), "-b\n+c");
    assert!(batch.await.unwrap().iter().all(Outcome::is_ok));
}

#[test]
async fn remembering_answers_one_question_for_one_caller() {
    let folder = Folder::with(&[("../o/a", "1"), ("../o/.env", "2")]);
    let mut desk = Desk::asking(&folder);
    let call = desk.start(Call::new("write", write("f", "1")));
    assert_eq!(desk.answer(Answer::Remember).await.rules(), ["write(./f)"]);
    assert!(call.await.unwrap().is_ok());
    assert!(desk.start(edit("1", "2")).await.unwrap().is_ok());

    let call = desk.start(Call::new("ls", "../o"));
    assert_eq!(
        desk.answer(Answer::Remember).await.rules(),
        [format!("read({})", folder.beside("o"))]
    );
    assert!(call.await.unwrap().is_ok());
    assert_eq!(desk.runtime.ok("read", json!("../o/a")).await, "1");
    desk.runtime.fails(Denied, "read", json!("../o/.env")).await.because("a secret file");

    let others = [
        Call::new("write", write("g", "")),
        Call::new("write", write("../o/a", "")),
        edit("2", "3").with_caller("other"),
    ];
    for call in others {
        let call = desk.start(call);
        desk.answer(Answer::Unanswered).await;
        failed(ApprovalRequired, &call.await.unwrap())
            .because("in ask mode. Nobody has approved it");
    }
}

#[test]
async fn stop_ends_the_rest_of_the_batch() {
    let folder = Folder::with(&[("f", "a\n")]);
    let runtime =
        folder.builder().mode(Mode::Ask).approver(|_| async { Answer::Stop }).build().unwrap();
    let outcomes = runtime.batch([edit("a", "b"), Call::new("read", "f")]).await;
    assert!(outcomes[0].is_stop());
    assert_outcomes(
        &outcomes,
        &[Some((Denied, "stopped the run")), Some((Cancelled, "was cancelled"))],
    );
}

#[test(start_paused)]
async fn silence_is_a_no_and_waiting_uses_none_of_the_time_limit() {
    let after = |seconds| {
        let approver = move |_| async move {
            tokio::time::sleep(Duration::from_secs(seconds)).await;
            assert_ne!(seconds, 0, "a bug in the approver");
            Answer::Approve
        };
        Runtime::builder().mode(Mode::Ask).tool(opaque).approver(approver).build().unwrap()
    };
    after(599).ok("opaque", json!({})).await;
    assert_has(after(601).fails(ApprovalRequired, "opaque", json!({})).await, "`tool(opaque)`");
    after(0).fails(ApprovalRequired, "opaque", json!({})).await.because("Nobody has approved it");
}

#[test]
async fn a_cancelled_call_leaves_the_pending_list() {
    let folder = Folder::new();
    let mut desk = Desk::asking(&folder);
    let cancel = Cancel::new();
    let call = desk.start(Call::new("write", write("f", "")).with_cancel(&cancel));
    let ask = desk.ask().await;
    assert!(matches!(desk.broker.subscribe().next().await, Some(BrokerEvent::Asked { .. })));
    cancel.cancel();
    failed(Cancelled, &call.await.unwrap()).because("was cancelled");
    assert!(
        matches!(desk.events.next().await, Some(BrokerEvent::Closed { id, .. }) if id == ask.id())
    );
    assert!(desk.broker.pending().is_empty());
}

/// Writes where it likes.
#[haft::tool]
async fn stamp(cx: &Cx, path: String) -> haft::Result<()> {
    cx.write(path, "stamped\n").await
}

#[test]
async fn effects_found_mid_call_are_asked_about_too() {
    let folder = Folder::with(&[("d/.envrc", ""), ("d/f", "")]);
    let mut desk = Desk::new(folder.builder().tool(stamp).ask("write(*.txt)"));
    let call = desk.start(Call::new("stamp", "a.txt"));
    assert_has(desk.answer(Answer::edit(json!({"path": "b.txt"}))).await.preview(), "+++ a.txt");
    assert_has(desk.answer(Answer::Approve).await.preview(), "+++ b.txt");
    assert!(call.await.unwrap().is_ok());
    assert!(!folder.has("a.txt") && folder.has("b.txt"));

    let call = desk.start(Call::new("delete", json!({"path": "d", "recursive": true})));
    assert_has(desk.answer(Answer::Approve).await.reasons().concat(), "d/.envrc");
    assert!(call.await.unwrap().is_ok() && !folder.has("d"));
}
