//! Order, time limits, cancellation and panics. Time is simulated wherever it matters.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use haft::{
    Call, Cancel, Cx, DynamicTool, Effects, ErrorKind::*, Limits, Runtime, SharedTool, Spec,
};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::fixture::{Expect, Folder, assert_has, assert_outcomes, failed};

/// A tool that has the effect that its argument names, sleeps a second, and notes when it began.
fn sleeper(
    name: &str,
    parallelizable: bool,
    starts: &Arc<Mutex<Vec<(String, u64)>>>,
) -> SharedTool {
    let starts = starts.clone();
    let origin = Instant::now();
    let schema = json!({"properties": {"effect": {"type": "string"}}});
    let spec = Spec::from_schema(name, "Sleeps.", schema).with_parallelizable(parallelizable);
    let tool = DynamicTool::new(spec, move |_, cx| {
        starts.lock().unwrap().push((cx.id().to_owned(), origin.elapsed().as_secs()));
        async {
            sleep(Duration::from_secs(1)).await;
            Ok("".into())
        }
    });
    let declare = |arguments: &Value| {
        Ok(match arguments["effect"].as_str().unwrap().split_once(' ') {
            Some(("read", path)) => Effects::none().read_tree(path),
            Some(("open", path)) => Effects::none().read(path),
            Some(("copy", path)) => Effects::none().read_tree(path).write("copy"),
            Some(("write", path)) => Effects::none().write(path),
            Some(("query", name)) => Effects::none().read_resource(name),
            Some(("update", name)) => Effects::none().write_resource(name),
            _ => Effects::unknown(),
        })
    };
    tool.with_effects(declare).into()
}

/// The second at which each call began.
async fn starts(effects: &[&str], as_batch: bool) -> Vec<u64> {
    let folder = Folder::with(&[("a", "")]);
    let starts = Arc::default();
    folder.link("to_a", "a");
    let runtime = folder
        .builder()
        .tool(sleeper("t", true, &starts))
        .tool(sleeper("alone", false, &starts))
        .build()
        .unwrap();
    let calls = effects.iter().enumerate().map(|(index, effect)| {
        let (tool, effect) = if *effect == "alone" { ("alone", "read z") } else { ("t", *effect) };
        Call::new(tool, effect).with_id(index.to_string())
    });
    let outcomes = if as_batch {
        runtime.batch(calls).await
    } else {
        // Calls that are issued together may reach the queue in any order. The paused clock moves
        // only when all work has settled, so a millisecond between them fixes the order.
        let in_turn = calls.zip(0..).map(async |(call, turn)| {
            sleep(Duration::from_millis(turn)).await;
            runtime.call(call).await
        });
        futures_util::future::join_all(in_turn).await
    };
    assert!(
        outcomes
            .iter()
            .enumerate()
            .all(|(index, outcome)| outcome.is_ok() && outcome.id() == index.to_string())
    );
    let mut starts = starts.lock().unwrap().clone();
    starts.sort();
    starts.into_iter().map(|(_, second)| second).collect()
}

#[test(start_paused)]
async fn calls_wait_only_for_what_they_conflict_with() {
    let cases: [(&[&str], &[u64], &[u64]); 10] = [
        (&["read a", "read a", "write b"], &[0, 0, 0], &[0, 0, 0]),
        (&["write a", "write a", "read a", "read b"], &[0, 1, 2, 0], &[0, 1, 2, 0]),
        (&["read a", "write a"], &[0, 1], &[0, 0]),
        (&["open a", "open a", "write a", "write b"], &[0, 0, 1, 0], &[0, 0, 1, 0]),
        (&["copy d", "write d/x", "write e"], &[0, 1, 0], &[0, 1, 0]),
        (&["write d/x", "read .", "read e"], &[0, 1, 0], &[0, 1, 0]),
        (&["write to_a", "write ./a"], &[0, 1], &[0, 1]),
        (&["query db", "query db", "update db", "update other"], &[0, 0, 1, 0], &[0, 0, 1, 0]),
        (&["read a", "unknown", "read b"], &[0, 1, 2], &[0, 0, 0]),
        (&["read a", "alone", "read b"], &[0, 1, 2], &[0, 1, 2]),
    ];
    for (effects, in_batch, outside) in cases {
        assert_eq!(starts(effects, true).await, in_batch, "in a batch: {effects:?}");
        assert_eq!(starts(effects, false).await, outside, "outside a batch: {effects:?}");
    }
}

#[test]
async fn a_batch_sees_its_own_earlier_calls() {
    let folder = Folder::new();
    let outcomes = folder
        .runtime()
        .batch([
            Call::new("write", json!({"path": "d/a", "content": "one"})),
            Call::new("nope", json!({})),
            Call::new("edit", json!({"path": "d/a", "old": "one", "new": "two"})),
            Call::new("read", "d/a"),
            Call::new("move", json!({"source": "d", "destination": "e"})),
            Call::new("grep", "two"),
        ])
        .await;
    let unknown = Some((NotFound, "Unknown tool `nope`"));
    assert_outcomes(&outcomes, &[None, unknown, None, None, None, None]);
    assert_eq!((outcomes[3].text(), outcomes[5].text()), ("two", "e/a:1:two\n"));
}

/// Never returns.
#[haft::tool(write_resource = "the one")]
async fn hang() {
    std::future::pending().await
}

/// Panics.
#[haft::tool(write_resource = "the one")]
async fn explode(cx: &Cx, on_thread: bool) -> haft::Result<()> {
    assert!(on_thread, "boom");
    cx.files(|_| panic!("boom")).await
}

#[test(start_paused)]
async fn every_call_gets_one_outcome() {
    let runtime = Runtime::builder().tool(hang).tool(explode).build().unwrap();
    let began = Instant::now();
    runtime.fails(Timeout, "hang", json!({})).await.because("stopped after 120s");
    assert_eq!(began.elapsed().as_secs(), 120);
    for on_thread in [false, true] {
        assert_has(
            runtime.fails(Failed, "explode", json!({"on_thread": on_thread})).await,
            "panicked (boom)",
        );
    }

    let cancel = Cancel::new();
    let calls =
        ["first", "second"].map(|id| Call::new("hang", json!({})).with_id(id).with_cancel(&cancel));
    let (outcomes, ()) = tokio::join!(runtime.batch(calls), async {
        sleep(Duration::from_secs(1)).await;
        cancel.cancel();
    });
    assert_outcomes(&outcomes, &[Some((Cancelled, "was cancelled")); 2]);
    assert_eq!([outcomes[0].id(), outcomes[1].id()], ["first", "second"]);

    // A call that is dropped gives up its place too.
    assert!(
        tokio::time::timeout(Duration::from_secs(1), runtime.call(Call::new("hang", json!({}))))
            .await
            .is_err()
    );
    runtime.fails(Failed, "explode", json!({"on_thread": false})).await.because("panicked (boom)");
}

#[test(start_paused)]
async fn too_many_pending_calls_are_refused() {
    let mut limits = Limits::default();
    limits.pending_calls = 2;
    let runtime = Runtime::builder().limits(limits).tool(hang).build().unwrap();
    let outcomes = runtime.batch((0..3).map(|_| Call::new("hang", json!({})))).await;
    let timeout = Some((Timeout, "stopped after 120s"));
    assert_outcomes(&outcomes, &[timeout, timeout, Some((Limit, "2 calls are pending"))]);
}

#[test]
async fn work_that_outlives_its_call_keeps_its_place_and_writes_nothing() {
    let folder = Folder::with(&[("f", "old")]);
    let (entered, mut has_entered) = tokio::sync::mpsc::unbounded_channel();
    let (release, released) = std::sync::mpsc::channel::<()>();
    let released = Arc::new(Mutex::new(released));
    let slow =
        DynamicTool::new(Spec::from_schema("slow", "Writes late.", json!({})), move |_, cx| {
            let entered = entered.clone();
            let released = released.clone();
            async move {
                cx.change(move |plan| {
                    plan.write("f", "late")?;
                    entered.send(()).unwrap();
                    _ = released.lock().unwrap().recv();
                    Ok("".into())
                })
                .await
            }
        });
    let runtime = folder
        .builder()
        .tool(slow.with_effects(|_| Ok(Effects::none().write("f"))))
        .build()
        .unwrap();

    let cancel = Cancel::new();
    let (outcome, ()) =
        tokio::join!(runtime.call(Call::new("slow", json!({})).with_cancel(&cancel)), async {
            has_entered.recv().await;
            cancel.cancel();
        });
    failed(Cancelled, &outcome).because("was cancelled");
    let mut read = std::pin::pin!(runtime.ok("read", json!("f")));
    assert!(tokio::time::timeout(Duration::from_millis(50), &mut read).await.is_err());
    drop(release);
    assert_eq!(read.await, "old");
}
