//! Taking back what file tools did.

use std::fs;

use haft::{
    Call, ErrorKind, Limits, Runtime,
    journal::Undo,
    policy::{Answer, Ask, Mode},
    store::{MemoryStore, Mount},
};
use serde_json::{Value, json};

use crate::fixture::{Expect, Folder, assert_has, failed, noise};

async fn call_as(runtime: &Runtime, id: &str, tool: &str, arguments: Value) {
    runtime.call(Call::new(tool, arguments).with_id(id)).await.into_result().unwrap();
}

fn write(path: &str, content: &str) -> Value {
    json!({"path": path, "content": content})
}

#[test]
async fn each_tool_is_undone_and_redone() {
    let patch = "*** Begin Patch\n*** Update File: a\n*** Move to: n/m\n@@\n-one\n+1\n*** Delete File: d/b\n*** Add File: c\n+c\n*** End Patch";
    for (tool, arguments, told) in [
        ("write", write("n/e/w", "x"), "removed n/e/w"),
        ("write", json!({"path": "a", "content": "two\n", "append": true}), "restored a"),
        ("edit", json!({"path": "link", "old": "one", "new": "1"}), "restored a"),
        ("patch", json!({"edits": patch}), "restored a and d/b; removed c and n/m"),
        (
            "copy",
            json!({"source": "d", "destination": "n/d"}),
            "removed n/d/b, n/d/empty/ and n/d/up",
        ),
        ("copy", json!({"source": "d/b", "destination": "a", "overwrite": true}), "restored a"),
        ("move", json!({"source": "d", "destination": "n/d"}), "moved n/d/ to d/"),
        (
            "move",
            json!({"source": "d/b", "destination": "a", "overwrite": true}),
            "restored a and d/b",
        ),
        (
            "move",
            json!({"source": "a", "destination": "d/up", "overwrite": true}),
            "restored a and d/up",
        ),
        ("delete", json!({"path": "d", "recursive": true}), "restored d/b, d/empty/ and d/up"),
        ("delete", json!({"path": "link"}), "restored link"),
    ] {
        let folder = Folder::with(&[("a", "one\n"), ("d/b", "bee\n")]);
        fs::create_dir(folder.path("d/empty")).unwrap();
        folder.link("link", "a");
        folder.link("d/up", "../nowhere");
        for (path, mode) in [("a", 0o755), ("d/b", 0o400), ("d", 0o700)] {
            folder.set_mode(path, mode);
        }
        let runtime = folder.journaled().build().unwrap();
        let before = folder.tree();
        runtime.ok(tool, arguments.clone()).await;
        let after = folder.tree();

        let mut last = runtime.call(Call::new("undo", json!({}))).await;
        assert_has(last.text(), told);
        for expected in [&before, &after, &before, &after] {
            assert_eq!(&folder.tree(), expected, "{tool} {arguments}: {}", last.text());
            last = runtime.call(Call::new("undo", json!({"id": last.id()}))).await;
        }
        runtime.fails(ErrorKind::NotFound, "undo", json!({})).await.because("no change to undo");
    }
}

#[test]
async fn a_caller_undoes_only_its_own_calls() {
    let folder = Folder::with(&[("x", "0"), ("y", "0")]);
    let runtime = folder.journaled().build().unwrap();
    let by = |caller: &str, tool, arguments| {
        runtime.call(Call::new(tool, arguments).with_caller(caller))
    };
    by("a", "write", write("x", "a")).await.into_result().unwrap();
    let other = by("b", "write", write("y", "b")).await;

    let theirs = by("a", "undo", json!({"id": other.id()})).await;
    failed(ErrorKind::NotFound, &theirs).because("no call of yours");
    by("a", "undo", json!({})).await.into_result().unwrap();
    assert_eq!((folder.text("x"), folder.text("y")), ("0".into(), "b".into()));
    failed(ErrorKind::NotFound, &by("a", "undo", json!({})).await).because("no change to undo");
}

#[test]
async fn what_the_user_did_since_is_kept_unless_a_person_forces() {
    let folder = Folder::with(&[("x", "0\n"), ("y", "0\n")]);
    let runtime = folder.journaled().build().unwrap();
    let block = |name| format!("{name}\n<<<<<<< SEARCH\n0\n=======\n1\n>>>>>>> REPLACE\n");
    runtime.ok("patch", json!({"edits": block("x") + &block("y")})).await;
    folder.put("x", "mine\n");

    assert_has(runtime.fails(ErrorKind::Conflict, "undo", json!({})).await, "x changed since");
    runtime
        .fails(ErrorKind::InvalidArguments, "undo", json!({"force": true}))
        .await
        .because("Unknown argument `force`");
    failed(ErrorKind::Conflict, &runtime.undo(Undo::last()).await).because("x changed since");
    assert_eq!(folder.text("x") + &folder.text("y"), "mine\n1\n");

    let forced = runtime.undo(Undo::last().force(true)).await;
    assert_eq!(folder.text("x") + &folder.text("y"), "0\n0\n");
    runtime.undo(Undo::call(forced.id())).await.into_result().unwrap();
    assert_eq!(folder.text("x") + &folder.text("y"), "mine\n1\n");
}

#[test]
async fn the_users_other_work_is_worked_around() {
    let folder = Folder::with(&[("x", "0"), ("old/f", "f")]);
    let runtime = folder.journaled().build().unwrap();
    runtime.ok("write", write("x", "1")).await;
    runtime.ok("write", write("new/f", "1")).await;
    runtime.ok("delete", json!({"path": "old/f"})).await;
    folder.set_mode("x", 0o700);
    folder.put("new/mine", "");
    fs::remove_dir(folder.path("old")).unwrap();

    runtime.ok("undo", json!({})).await;
    assert_has(runtime.ok("undo", json!({})).await, "Kept, since there is more in them: new.");
    runtime.ok("undo", json!({})).await;
    assert_eq!(
        (folder.text("old/f"), folder.text("x"), folder.mode("x")),
        ("f".into(), "0".into(), 0o700)
    );
    assert!(folder.has("new/mine") && !folder.has("new/f"));
}

#[test]
async fn a_link_that_has_taken_a_folders_place_is_not_followed() {
    let folder = Folder::with(&[("d/f", "old"), ("../elsewhere/other", "")]);
    let runtime = folder.journaled().build().unwrap();
    runtime.ok("delete", json!({"path": "d/f"})).await;
    fs::remove_dir(folder.path("d")).unwrap();
    folder.link("d", "../elsewhere");
    assert_has(runtime.undo(Undo::last().force(true)).await.text(), "in the way at d");
    assert!(!folder.has("d/f"));
}

#[test]
async fn a_run_of_calls_is_undone_at_once_unless_someone_came_between() {
    let folder = Folder::with(&[("x", "0")]);
    let runtime = folder.journaled().build().unwrap();
    call_as(&runtime, "first", "write", write("x", "1")).await;
    folder.put("x", "mine");
    call_as(&runtime, "second", "write", write("x", "2")).await;
    call_as(&runtime, "third", "move", json!({"source": "x", "destination": "y"})).await;

    let all = runtime.undo(Undo::since("first")).await;
    failed(ErrorKind::Conflict, &all).because("none of these calls accounts for");
    assert_eq!(
        runtime
            .diff(Undo::since("SECO"))
            .await
            .unwrap()
            .lines()
            .filter(|line| line.starts_with("---"))
            .count(),
        2
    );
    assert_has(runtime.undo(Undo::since("second")).await.text(), "write second and 1 later call");
    assert_eq!((folder.text("x"), folder.has("y")), ("mine".into(), false));
    assert_has(
        runtime.fails(ErrorKind::Conflict, "undo", json!({"id": "third"})).await,
        "undone already",
    );
    assert_has(
        runtime.fails(ErrorKind::NotFound, "undo", json!({"id": "fourth"})).await,
        "move third",
    );
}

#[test]
async fn undo_obeys_the_policy_and_shows_a_reviewer_its_diff() {
    let folder = Folder::with(&[("x", "old\n")]);
    let review = |ask: Ask| async move {
        if ask.preview().contains("-new\n+old\n") {
            Answer::Approve
        } else {
            Answer::refuse(ask.preview())
        }
    };
    folder.journaled().build().unwrap().ok("write", write("x", "new\n")).await;

    for (builder, reason) in [
        (folder.journaled().deny("write(x)"), "the deny rule `write(x)`"),
        (folder.journaled().mode(Mode::ReadOnly), "in read-only mode"),
    ] {
        let runtime = builder.build().unwrap();
        runtime.fails(ErrorKind::Denied, "undo", json!({})).await.because(reason);
        failed(ErrorKind::Denied, &runtime.undo(Undo::last()).await).because(reason);
    }
    folder
        .journaled()
        .mode(Mode::Ask)
        .build()
        .unwrap()
        .fails(ErrorKind::ApprovalRequired, "undo", json!({}))
        .await
        .because("the default in ask mode");
    let runtime = folder.journaled().mode(Mode::Ask).approver(review).build().unwrap();
    let undone = runtime.call(Call::new("undo", json!({}))).await;
    assert_eq!(folder.text("x"), "old\n", "{}", undone.text());
    // That reviewer would refuse this, but is not asked.
    runtime.undo(Undo::call(undone.id())).await.into_result().unwrap();
}

#[test]
async fn in_a_batch_undo_means_the_call_before_it() {
    let folder = Folder::with(&[("x", "0")]);
    let runtime = folder.journaled().build().unwrap();
    let calls = [
        ("write", write("x", "1")),
        ("write", write("x", "2")),
        ("undo", json!({})),
        ("read", json!("x")),
    ];
    let outcomes = runtime.batch(calls.map(|(tool, arguments)| Call::new(tool, arguments))).await;
    assert_eq!(outcomes[3].text(), "1");
}

#[test]
async fn undoing_a_call_undoes_those_that_it_made() {
    /// Writes two files.
    #[haft::tool]
    async fn both(cx: &haft::Cx) -> haft::Result<()> {
        cx.call(Call::new("write", write("a", "1"))).await.into_result()?;
        cx.write("b", "2").await
    }
    let folder = Folder::new();
    let runtime = folder.journaled().tool(both).build().unwrap();
    call_as(&runtime, "outer", "both", json!({})).await;
    assert_eq!(runtime.history(1).await.unwrap()[0].parent.as_deref(), Some("outer"));
    runtime.ok("undo", json!({"id": "outer"})).await;
    assert!(folder.tree().is_empty());
}

#[test]
async fn a_file_past_the_limit_can_be_moved_back_and_is_deleted_only_with_approval() {
    let folder = Folder::with(&[("d/large", &noise(1, 5000)), ("d/small", "s")]);
    let mut limits = Limits::default();
    limits.undo_file_bytes = 1000;
    let runtime = folder.journaled().limits(limits.clone()).build().unwrap();
    let before = folder.tree();
    assert!(!runtime.ok("move", json!({"source": "d", "destination": "e"})).await.contains("Undo"));
    runtime.ok("copy", json!({"source": "e", "destination": "f"})).await;
    runtime.ok("undo", json!({})).await;
    runtime.ok("undo", json!({})).await;
    assert_eq!(folder.tree(), before);

    let delete = json!({"path": "d", "recursive": true});
    runtime.fails(ErrorKind::ApprovalRequired, "delete", delete.clone()).await.because("d/large");
    assert_eq!(folder.tree(), before);
    let approve = |_| async { haft::policy::Answer::Approve };
    let runtime = folder.journaled().limits(limits).approver(approve).build().unwrap();
    let deleted = runtime.ok("delete", delete).await;
    assert_has(deleted, "Undo cannot restore d/large (too large to save).");
    assert_has(runtime.ok("undo", json!({})).await, "not undone: d/large (too large to save)");
    assert!(folder.has("d/small"));
}

#[test(current_thread)]
async fn thousands_of_paths_are_undone_with_one_request() {
    let folder = Folder::new();
    for n in 0..1500 {
        folder.put(&format!("top/{}/{n}", n % 150), n.to_string());
    }
    let runtime = folder.journaled().build().unwrap();
    let before = folder.tree();
    runtime.ok("delete", json!({"path": "top", "recursive": true})).await;
    let undone = runtime.call(Call::new("undo", json!({}))).await;
    assert_has(undone.text(), "restored top/.");
    assert_eq!(folder.tree(), before);

    std::thread::sleep(std::time::Duration::from_millis(30));
    folder.put("top/1/1", "the user's");
    let redo = json!({"id": undone.id()});
    runtime.fails(ErrorKind::Conflict, "undo", redo).await.because("top/1/1 changed since");
    runtime.ok("copy", json!({"source": "top", "destination": "twin"})).await;
    assert_has(runtime.ok("undo", json!({})).await, "removed 1500 files in twin/.");
}

#[test]
async fn a_move_between_mounts_is_undone() {
    let folder = Folder::with(&[("d/f", "text")]);
    let memory = MemoryStore::new();
    let runtime = folder.journaled().mount(Mount::new("/m", memory.clone())).build().unwrap();
    let before = folder.tree();
    runtime.ok("move", json!({"source": "d", "destination": "/m/d"})).await;
    runtime.ok("edit", json!({"path": "/m/d/f", "old": "text", "new": "other"})).await;
    runtime.ok("undo", json!({})).await;
    runtime.ok("undo", json!({})).await;
    assert_eq!((folder.tree(), memory.get("d/f")), (before, None));
}

#[test]
async fn a_copy_that_fails_half_way_puts_back_what_it_replaced() {
    let folder =
        Folder::with(&[("from/a", "new"), ("from/b", "new"), ("to/a", "old"), ("to/b", "old")]);
    folder.set_mode("to/b", 0o444);
    let runtime = folder.journaled().build().unwrap();
    let before = folder.tree();
    runtime
        .fails(
            ErrorKind::Failed,
            "copy",
            json!({"source": "from", "destination": "to", "overwrite": true}),
        )
        .await
        .because("to/b: its permissions make it read-only");
    assert_eq!(folder.tree(), before);
    assert!(runtime.changes(1).await.unwrap().is_empty());
}
