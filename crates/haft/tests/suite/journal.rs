//! What the journal records, where it keeps that, and how much of it.

use bstr::ByteSlice;
use haft::{
    Call, ErrorKind, Limits,
    journal::{Storage, Undo},
    policy::{Answer, Ask},
};
use serde_json::json;

use crate::{
    fixture::{Expect, Folder, assert_has, noise, sandboxed},
    http_server::{Reply, Server},
};

#[test]
async fn every_call_is_recorded() {
    let folder = Folder::with(&[("f", "text")]);
    let review = |ask: Ask| async move {
        if ask.tool() == "delete" { Answer::Approve } else { Answer::refuse("") }
    };
    let runtime =
        folder.journaled().deny("tool(move)").ask("write(f)").approver(review).build().unwrap();
    for (tool, arguments) in [
        ("read", json!({"file_path": "f"})),
        ("nothing", json!({})),
        ("move", json!({"source": "f", "destination": "g"})),
        ("write", json!({"path": "f", "content": "x".repeat(100_000)})),
        ("delete", json!("f")),
    ] {
        _ = runtime.call(Call::new(tool, arguments).with_caller("someone")).await;
    }

    let records = runtime.history(10).await.unwrap();
    let rows = records.iter().rev().map(|record| {
        json!([record.tool, record.decision, record.approval, record.outcome, record.files])
    });
    let expected = json!([
        ["read", "allow", null, "ok", []],
        ["nothing", null, null, "not_found", []],
        ["move", "deny", null, "denied", []],
        ["write", "ask", "refuse", "denied", []],
        ["delete", "ask", "approve", "ok", [{"kind": "deleted", "path": "f"}]],
    ]);
    assert_eq!(json!(Vec::from_iter(rows)), expected);
    assert!(records.iter().all(|record| record.caller == "someone" && record.duration.is_some()));
    assert_eq!(records[4].arguments, json!({"path": "f"}));
    assert!(records[1].arguments.to_string().len() < 3000);
}

#[test]
async fn secrets_stay_out_of_it_and_are_still_restored() {
    let secret = "hunter2-hunter2";
    let content = format!("token = {secret}\nagain = {secret}{secret}\n");
    let folder = Folder::with(&[("config", &content), (".env", "PASSWORD=swordfish")]);
    let runtime = sandboxed(folder.journaled().secret("TOKEN", secret));
    runtime.ok("bash", json!(format!("echo {secret} > config"))).await;
    assert_has(runtime.diff(Undo::last()).await.unwrap(), "-token = [secret:TOKEN]");
    drop(runtime);

    let state = folder.state();
    assert!(
        state.contains_str("again = ")
            && !state.contains_str("hunter2")
            && !state.contains_str("swordfish")
    );
    assert_has(
        folder.journaled().build().unwrap().fails(ErrorKind::Failed, "undo", json!({})).await,
        "[secret:TOKEN]",
    );
    folder.journaled().secret("TOKEN", secret).build().unwrap().ok("undo", json!({})).await;
    assert_eq!(folder.text("config"), content);
}

#[test]
async fn it_is_kept_where_the_host_says() {
    for (storage, lasts) in [
        (Storage::Disk, true),
        (Storage::Durable, true),
        (Storage::Memory, false),
        (Storage::Off, false),
    ] {
        let folder = Folder::with(&[("a", ""), ("b", "")]);
        let runtime = || folder.journaled().journal(storage).build().unwrap();
        let first = runtime();
        first.ok("delete", json!("a")).await;
        first.ok("delete", json!("b")).await;
        _ = first.undo(Undo::last()).await;
        drop(first);
        _ = runtime().undo(Undo::last()).await;
        assert_eq!(
            [folder.has("b"), folder.has("a"), folder.has("../state")],
            [storage != Storage::Off, lasts, lasts],
            "{storage:?}"
        );
    }
}

#[test]
async fn workspaces_do_not_share_a_history() {
    let folder = Folder::with(&[("a", ""), ("inner/b", "")]);
    folder.journaled().build().unwrap().ok("delete", json!("a")).await;
    let inner = folder.journaled().workspace(folder.path("inner")).build().unwrap();
    assert_has(
        inner.fails(ErrorKind::NotFound, "undo", json!({})).await,
        "has a history of its own",
    );
    inner.ok("delete", json!("b")).await;
    assert_eq!(inner.history(10).await.unwrap().len(), 2);
}

#[test]
async fn workspaces_share_a_quota_and_the_one_with_the_most_gives_way() {
    let folder = Folder::with(&[("small/draft", "words"), ("idle/f", ""), ("busy/f", "")]);
    let mut limits = Limits::default();
    limits.journal_bytes = 4 << 20;
    let open = |name| {
        folder.journaled().workspace(folder.path(name)).limits(limits.clone()).build().unwrap()
    };
    open("small").ok("delete", json!("draft")).await;
    for (name, rounds) in [("idle", 0..15), ("busy", 15..25)] {
        let runtime = open(name);
        for round in rounds {
            runtime.ok("write", json!({"path": "f", "content": noise(round, 200_000)})).await;
            runtime.history(1).await.unwrap();
        }
    }
    assert!(folder.state().len() < 6 << 20, "{}", folder.state().len());
    for name in ["small", "idle", "busy"] {
        open(name).ok("undo", json!({})).await;
    }
}

#[test]
async fn the_oldest_contents_and_logs_go_first() {
    let folder = Folder::with(&[("kept", &noise(99, 100_000))]);
    let mut limits = Limits::default();
    limits.journal_bytes = 2 << 20;
    let runtime = sandboxed(folder.journaled().limits(limits));
    let mut logs = Vec::new();
    for round in 0..20 {
        let write = Call::new("write", json!({"path": "f", "content": noise(round, 200_000)}));
        runtime.call(write.with_id(format!("write-{round}."))).await.into_result().unwrap();
        let ran = runtime.call(Call::new("bash", "cat f")).await;
        logs.push(std::path::PathBuf::from(ran.data().unwrap()["log"].as_str().unwrap()));
    }
    runtime.ok("bash", json!("rm kept")).await;
    runtime.ok("undo", json!({})).await;
    runtime.ok("undo", json!({})).await;
    assert_eq!((folder.text("f"), folder.text("kept")), (noise(18, 200_000), noise(99, 100_000)));

    folder.put("f", noise(1, 200_000));
    assert_has(runtime.fails(ErrorKind::Limit, "undo", json!({"id": "write-1."})).await, "quota");
    drop(runtime);
    assert_eq!([&logs[0], &logs[19]].map(|log| log.exists()), [false, true]);
    assert!(folder.state().len() < 3 << 20, "{}", folder.state().len());
}

#[test]
async fn a_journal_that_cannot_be_used_stops_changes_but_not_reading() {
    let newer = |folder: &Folder| {
        let path = folder.beside("state/journal/journal.sqlite");
        rusqlite::Connection::open(path).unwrap().pragma_update(None, "user_version", 3).unwrap()
    };
    let damaged = |folder: &Folder| {
        std::fs::remove_dir_all(folder.beside("state")).unwrap();
        folder.put("../state/journal/journal.sqlite", noise(1, 10_000));
    };
    for (spoil, advice) in
        [(&newer as &dyn Fn(&Folder), "Upgrade haft"), (&damaged, "Moving that folder away")]
    {
        let folder = Folder::with(&[("f", "old")]);
        folder.journaled().build().unwrap().ok("read", json!("f")).await;
        spoil(&folder);
        let runtime = folder.journaled().build().unwrap();
        assert_has(runtime.fails(ErrorKind::Failed, "delete", json!("f")).await, advice);
        assert_eq!(runtime.ok("read", json!("f")).await, "old");
    }
}

#[test]
async fn a_call_that_needs_two_parked_approvals_gets_both() {
    let folder = Folder::with(&[("d/.envrc", "")]);
    let runtime = folder.journaled().ask("tool(delete)").park_asks(true).build().unwrap();
    let delete = json!({"path": "d", "recursive": true});
    for reason in ["tool(delete)", "run code"] {
        runtime.fails(ErrorKind::ApprovalRequired, "delete", delete.clone()).await.because(reason);
        let [waiting] = &runtime.waiting().await.unwrap()[..] else { panic!("not one") };
        assert_has(waiting.reasons.concat(), reason);
        runtime.answer(&waiting.id, Answer::Approve).await.unwrap();
    }
    runtime.ok("delete", delete).await;
}

#[test]
async fn a_parked_ask_expires() {
    let folder = Folder::with(&[("f", "")]);
    let mut limits = Limits::default();
    limits.approval_timeout = std::time::Duration::from_micros(1);
    let runtime =
        folder.journaled().limits(limits).ask("tool(delete)").park_asks(true).build().unwrap();
    let refusal = runtime.fails(ErrorKind::ApprovalRequired, "delete", json!("f")).await;
    let id = &refusal.split_once("haft approve ").unwrap().1[..12];
    let error = runtime.answer(id, Answer::Approve).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
    assert_has(error.message(), "No call is waiting under the id");
}

#[test]
async fn credentials_in_a_request_stay_out_and_a_delivered_one_is_not_offered_again() {
    let folder = Folder::new();
    let elsewhere = Server::start(|_| Reply::new(200, ""));
    let target = elsewhere.url("/");
    let server = Server::start(move |_| Reply::new(303, "").header("Location", &target));
    let builder = folder.journaled().tools(haft::tools::web()).allow(server.rule());
    let runtime = builder.park_asks(true).build().unwrap();
    let url = server.url("/?api_key=swordfish");
    let post =
        json!({"url": url, "method": "POST", "headers": {"Authorization": "Bearer hunter2"}});
    let refusal = runtime.fails(ErrorKind::ApprovalRequired, "http", post).await;
    refusal.because("POST itself was delivered");
    assert!(!refusal.contains("haft approve"));
    assert!(runtime.waiting().await.unwrap().is_empty());
    drop(runtime);
    let state = folder.state();
    assert!(
        state.contains_str("api_key=[hidden]")
            && !state.contains_str("swordfish")
            && !state.contains_str("hunter2")
    );
}
