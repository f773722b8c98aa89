use haft::ErrorKind::*;
use serde_json::json;

use crate::fixture::{Expect, Folder, assert_has};

fn block(path: &str, old: &str, new: &str) -> String {
    format!("{path}\n<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n")
}

fn envelope(body: &str) -> String {
    format!("*** Begin Patch\n{body}*** End Patch\n")
}

#[test]
async fn changes_one_file_in_each_format() {
    let diff = |hunks: &str| format!("--- a/f.txt\n+++ b/f.txt\n{hunks}");
    let update = |hunks: &str| envelope(&format!("*** Update File: f.txt\n{hunks}"));
    let fenced = format!(
        "Here:\n\n**f.txt**\n```rust{}```\nAnd then:{}Done.",
        block("", "a\n", "x\n"),
        block("", "x\n", "y\n")
    );
    for (before, edits, after) in [
        ("a\nb\n", block("f.txt", "a\n", "x\ny\n"), "x\ny\nb\n"),
        ("a\nb\n", fenced, "y\nb\n"),
        ("a\r\nb", block("f.txt", "b\n", "b\nc\n").replace('\n', "\r\n"), "a\r\nb\r\nc"),
        ("max = 1\nx = 1\n", block("f.txt", "x = 1\n", ""), "max = 1\n"),
        ("call(a, b)\n", block("f.txt", "a, b\n", "b, a\n"), "call(b, a)\n"),
        ("", block("f.txt", "", "a\n"), "a\n"),
        ("a\nb\nc\n", diff("@@ -70,9 +70,1 @@\n a\n-b\n+B\n c\n"), "a\nB\nc\n"),
        ("x\ny\nx\n", diff("@@ -3 +3 @@\n-x\n+z\n"), "x\ny\nz\n"),
        ("a\nb\n", diff("@@ -1,0 +2 @@\n+x\n"), "a\nx\nb\n"),
        (
            "a\n\nb\n",
            format!("```diff\n{}\n```\n- done", diff("@@ ... @@\n a\n\n-b\n+c\n")),
            "a\n\nc\n",
        ),
        ("a\nb\nc\n", diff("@@\n-c\n+C\n@@\n-a\n+A\n"), "A\nb\nC\n"),
        ("a\n", diff("@@ -1 +1 @@\n-a\n+a\n\\ No newline at end of file\n"), "a"),
        ("a", diff("@@ -1 +1 @@\n-a\n\\ No newline at end of file\n+a\n"), "a\n"),
        ("-- x\nb\n", diff("@@ -1,2 +1,2 @@\n--- x\n+++ y\n b\n"), "++ y\nb\n"),
        ("fn a\n x\nfn b\n x\n", update("@@ fn b\n- x\n+ y\n"), "fn a\n x\nfn b\n y\n"),
        ("x\ny\nx\n", update("@@\n-x\n+z\n*** End of File\n"), "x\ny\nz\n"),
        (
            "fn get_all\n x\nfn get()\n x\n",
            update("@@ fn get\n- x\n+ y\n"),
            "fn get_all\n x\nfn get()\n y\n",
        ),
        ("fn a\n    x\nfn b\n  x\n", update("@@ fn a\n-  x\n+  y\n"), "fn a\n    y\nfn b\n  x\n"),
        ("a", update("@@\n+b\n"), "a\nb"),
        ("\tif a {\n\t\tb\n", update("     if a {\n-        b\n+        c\n"), "\tif a {\n\t\tc\n"),
    ] {
        let folder = Folder::with(&[("f.txt", before)]);
        folder.runtime().ok("patch", json!({"edits": edits})).await;
        assert_eq!(folder.text("f.txt"), after, "{edits}");
    }
}

#[test]
async fn path_names_the_file_for_blocks_and_bare_hunks() {
    let folder = Folder::with(&[("f", "a\n")]);
    let runtime = folder.runtime();
    runtime.ok("patch", json!({"path": "f", "edits": block("Like so:", "a\n", "b\n")})).await;
    runtime.ok("patch", json!({"path": "f", "edits": "@@ -1 +1 @@\n-b\n+c\n"})).await;
    assert_eq!(folder.text("f"), "c\n");
}

#[test]
async fn an_envelope_adds_moves_and_deletes() {
    let folder = Folder::with(&[("run", "a\n"), ("gone", "x"), ("turns", "x")]);
    folder.set_mode("run", 0o750);
    let edits = envelope(
        "*** Add File: new/f\n+one\n\n+two\n*** Update File: run\n*** Move to: bin/run\n@@\n-a\n+b\n\
         *** Delete File: gone\n*** Delete File: turns\n*** Add File: turns/inside\n+y\n",
    );
    folder.runtime().ok("patch", json!(edits)).await;
    assert_eq!(
        ["new/f", "bin/run", "turns/inside"].map(|f| folder.text(f)),
        ["one\n\ntwo\n", "b\n", "y\n"]
    );
    assert_eq!(folder.mode("bin/run"), 0o750);
    assert!(!folder.has("run") && !folder.has("gone"));
}

#[test]
async fn applies_what_git_diff_writes() {
    let long: String = (0..40).map(|n| format!("line {n}\n")).collect();
    let files = [
        ("a b.txt", "1\r\n2\r\n"),
        ("grün", "\u{feff}x"),
        ("old", &long),
        ("gone", "x\n"),
        ("sh", "x\n"),
    ];
    let source = Folder::with(&files);
    let target = Folder::with(&files);
    source.git("init -q");
    source.git("add .");
    source.git("commit -qm one");
    source.put("a b.txt", "1\r\n1.5\r\n2\r\n");
    source.put("grün", "\u{feff}y\n");
    source.put("dir/new", "no ending");
    source.put("empty", "");
    source.put("renamed", long.replace("line 20", "twenty"));
    source.set_mode("sh", 0o755);
    source.git("rm -q old gone");
    source.git("add .");

    target.runtime().ok("patch", json!(source.git("diff --cached -M"))).await;
    std::fs::remove_dir_all(source.path(".git")).unwrap();
    assert_eq!(target.snapshot(), source.snapshot());
    assert_eq!(target.mode("sh") & 0o100, 0o100);
}

#[test]
async fn a_patch_that_fails_anywhere_changes_nothing() {
    let first = block("a", "one\n", "1\n");
    let update = "*** Update File: a\n-one\n+1\n";
    for (edits, kind, message) in [
        (first.clone() + &block("a/b", "", "x\n"), Conflict, "not a folder"),
        (envelope(&format!("{update}*** Add File: a/b\n+x\n")), Conflict, "not a folder"),
        (
            first.clone() + &block("new/f", "", "x\n") + &block("b", "nope\n", ""),
            NotFound,
            "block 3",
        ),
        (first.clone() + &block("b", "", "x\n"), Conflict, "not empty"),
        (first.clone() + &block("b", "two\n", "x\n"), InvalidArguments, "2 places"),
        (first.clone() + &block(".env", "", "x\n"), Denied, "secret"),
        (first.clone() + &block("locked", "x\n", "y\n"), Failed, "read-only"),
        (first.clone() + "b\n<<<<<<< SEARCH\ntwo\n=======\n", InvalidArguments, "Line 8"),
        (block("a", "one\n=======\n", "1\n"), InvalidArguments, "ambiguous"),
        (block("", "one\n", "1\n"), InvalidArguments, "no file is named"),
        (format!("*** Begin Patch\n{update}"), InvalidArguments, "cut short"),
        (envelope("*** Update File: a\n*** Move to: b\n"), Conflict, "exists"),
        (envelope("*** Update File: b\n-two\n+2\n"), InvalidArguments, "lines 1 and 2"),
        ("--- a\n+++ a\n@@\n-one\n+1\nlost its space\n+x\n".to_owned(), InvalidArguments, "Line 6"),
        ("--- b\n+++ /dev/null\n@@ -1 +0,0 @@\n-two\n".to_owned(), Conflict, "other lines"),
        (block("a", "on\n", "off\n"), NotFound, "not there"),
        (first.clone() + "--- b\n+++ b\n@@\n-two\n", InvalidArguments, "another format"),
        (format!("--- b\n+++ b\n@@\n+x\n\n{first}"), InvalidArguments, "another format"),
        (envelope("*** Delete File: b\n") + &first, InvalidArguments, "another format"),
        (first.clone() + &block("Now in c.py:", "1\n", "2\n"), InvalidArguments, "`c.py`"),
        ("--- a\n+++ a\n@@ -1,3 +1,3 @@\n-one\n".to_owned(), InvalidArguments, "cut short"),
        ("Just words.".to_owned(), InvalidArguments, "SEARCH"),
    ] {
        let folder = Folder::with(&[("a", "one\n"), ("b", "two\ntwo\n"), ("locked", "x\n")]);
        folder.set_mode("locked", 0o444);
        let before = folder.snapshot();
        assert_has(folder.runtime().fails(kind, "patch", json!({"edits": edits})).await, message);
        assert_eq!(folder.snapshot(), before, "{edits}");
    }
}
