//! `ls`, `copy`, `move` and `delete`.

use haft::{Call, ErrorKind::*};
use serde_json::{Value, json};

use crate::fixture::{Expect, Folder, assert_has};

fn route(source: &str, destination: &str, overwrite: bool) -> Value {
    json!({"source": source, "destination": destination, "overwrite": overwrite})
}

#[test]
async fn ls_lists_and_tells_what_exists() {
    let folder = Folder::with(&[("b.txt", "12345"), ("a/x", ""), ("two\nlines", ""), (".env", "")]);
    folder.link("link", "b.txt");
    let runtime = folder.runtime();
    let listing = "a/\na/x  0 B\nb.txt  5 B\nlink -> b.txt\ntwo\\nlines  0 B\n[Skipped 1 path that the policy hides.]";
    assert_eq!(runtime.ok("ls", json!({"depth": 2})).await, listing);
    assert_eq!(runtime.ok("ls", json!("b.txt")).await, "b.txt  5 B\n");
    let missing = runtime.call(Call::new("ls", "nope")).await;
    assert!(missing.is_ok());
    assert_eq!(
        (missing.text(), &missing.data().unwrap()["exists"]),
        ("nope does not exist.", &json!(false))
    );
}

#[test]
async fn copies_and_moves_keep_modes_and_links() {
    let folder = Folder::with(&[
        ("src/run", "1"),
        ("src/deep/f", "2"),
        ("old/run", "old"),
        ("old/own", "3"),
    ]);
    folder.set_mode("src/run", 0o755);
    folder.link("src/link", "run");
    let runtime = folder.runtime();
    assert_eq!(
        runtime.ok("copy", route("src", "a/b", false)).await,
        "Copied src (3 files) to a/b."
    );
    runtime.ok("move", route("a/b", "c", false)).await;
    assert_eq!((folder.mode("c/run"), folder.text("c/deep/f")), (0o755, "2".into()));
    assert!(folder.path("c/link").is_symlink() && !folder.has("a/b"));

    runtime.ok("move", route("c", "old", true)).await;
    assert_eq!(["old/run", "old/own"].map(|f| folder.text(f)), ["1", "3"]);
    runtime.ok("move", route("src/link", "into/", false)).await;
    assert!(folder.path("into/link").is_symlink() && folder.has("src/run") && !folder.has("c"));
}

#[test]
async fn delete_takes_a_link_and_not_its_target() {
    let folder = Folder::with(&[("keep/f", ""), ("d/e/f", "")]);
    folder.link("link", "keep");
    folder.link("d/inner", "../keep");
    let runtime = folder.runtime();
    runtime.ok("delete", json!({"path": "link/", "recursive": true})).await;
    assert_eq!(
        runtime.ok("delete", json!({"path": "d", "recursive": true})).await,
        "Deleted d (2 files)."
    );
    assert!(folder.has("keep/f") && !folder.has("link") && !folder.has("d"));
}

#[test]
async fn refusals_lose_nothing() {
    let folder = Folder::with(&[
        ("f", "1"),
        ("g", "2"),
        ("d/x", "3"),
        ("app/.env", "4"),
        ("repo/.git/HEAD", "5"),
    ]);
    folder.link("to_f", "f");
    let runtime = folder.runtime();
    let before = folder.snapshot();
    let all = |path: &str| json!({"path": path, "recursive": true});
    for (tool, arguments, kind, message) in [
        ("delete", all("."), Denied, "root of a mount"),
        ("delete", all("d/.."), Denied, "root of a mount"),
        ("delete", all(""), InvalidArguments, "empty"),
        ("delete", json!("d"), Conflict, "`recursive`"),
        ("delete", json!("nope"), NotFound, "nope"),
        ("delete", all("app"), Denied, "app/.env"),
        ("delete", all("repo"), Denied, ".git"),
        ("copy", route("f", "./f", true), InvalidArguments, "the same"),
        ("copy", route("f", "to_f", true), InvalidArguments, "the same"),
        ("copy", route("f", "g", false), Conflict, "`overwrite`"),
        ("copy", route("f", "d", true), Conflict, "`d/f`"),
        ("copy", route("d", "d/inner", true), InvalidArguments, "inside"),
        ("copy", route("app", "public", false), Denied, "app/.env"),
        ("move", route("f", "f", true), InvalidArguments, "the same"),
        ("move", route("to_f", "f", true), InvalidArguments, "the same"),
        ("move", route("d", "f", true), Conflict, "cannot replace"),
        ("move", route("nope", "new/f", false), NotFound, "nope"),
        ("move", route("app", "public", false), Denied, "app/.env"),
    ] {
        assert_has(runtime.fails(kind, tool, arguments.clone()).await, message);
        assert_eq!(folder.snapshot(), before, "{tool} {arguments}");
    }
}
