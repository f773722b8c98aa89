//! Names that a model cannot type: look-alikes, and those that are not UTF-8.

use std::{ffi::OsStr, fs, os::unix::ffi::OsStrExt};

use haft::ErrorKind::*;
use serde_json::json;

use crate::fixture::{Expect, Folder, assert_has};

const COMPOSED: &str = "café.txt";
const DECOMPOSED: &str = "cafe\u{301}.txt";

#[test]
async fn the_one_file_that_a_name_looks_like_is_opened_and_named() {
    for (real, given) in [
        ("Shot 9.41\u{202f}AM.txt", "Shot 9.41 AM.txt"),
        ("Shot 9.41 AM.txt", "Shot 9.41\u{202f}AM.txt"),
        ("Capture d’écran.txt", "Capture d'écran.txt"),
        (DECOMPOSED, COMPOSED),
        (COMPOSED, DECOMPOSED),
        ("re\u{301}sume\u{301}s/plain/é", "résumés/plain/e\u{301}"),
    ] {
        let folder = Folder::with(&[(real, "one\n")]);
        let runtime = folder.runtime();
        for (tool, arguments, expected) in [
            ("read", json!({"path": given}), "one\n"),
            ("grep", json!({"pattern": "one", "path": given}), ":1:one\n"),
            ("ls", json!({"path": given}), "4 B"),
            ("edit", json!({"path": given, "old": "one", "new": "two"}), ""),
            ("write", json!({"path": given, "content": "three"}), "Replaced"),
            ("copy", json!({"source": given, "destination": "copy"}), "Copied"),
            ("delete", json!({"path": given}), "Deleted"),
        ] {
            let text = runtime.ok(tool, arguments).await;
            assert_has(&text, expected);
            assert_has(&text, &format!("The real name is `{real}`"));
        }
        assert_eq!(folder.text("copy"), "three");
        assert!(!folder.has(real) && !folder.has(given));
    }
}

#[test]
async fn a_glob_matches_names_as_they_look() {
    let path = "Mu\u{308}ller/9\u{202f}AM.png";
    let folder = Folder::with(&[(path, ""), (DECOMPOSED, "")]);
    let runtime = folder.runtime();
    for (arguments, expected) in [
        (json!("Müller/*"), path),
        (json!("M?ller/*"), path),
        (json!("* AM.png"), path),
        (json!("caf[éè].*"), DECOMPOSED),
        (json!({"pattern": "CAFÉ*", "ignore_case": true}), DECOMPOSED),
    ] {
        assert_eq!(runtime.ok("find", arguments).await, format!("{expected}\n"));
    }
    assert_eq!(runtime.ok("find", json!("cafè*")).await, "No files match.");
}

#[test]
async fn several_lookalikes_are_listed_so_that_one_can_be_chosen() {
    let folder = Folder::with(&[("a\u{a0}b", "wide"), ("a\u{202f}b", "narrow")]);
    let runtime = folder.runtime();
    let listed = r"`a\u{202f}b` and `a\u{a0}b`";
    runtime.fails(InvalidArguments, "read", json!("a b")).await.because(listed);
    let write = json!({"path": "a b", "content": ""});
    runtime.fails(InvalidArguments, "write", write).await.because(listed);
    assert_eq!(runtime.ok("read", json!(r"a\u{202f}b")).await, "narrow");
    assert_eq!(runtime.ok("read", json!("a\u{a0}b")).await, "wide");
}

#[test]
async fn a_new_file_keeps_its_name_and_joins_the_folder_that_is_there() {
    let folder = Folder::with(&[("re\u{301}sume\u{301}s/old", "")]);
    let runtime = folder.runtime();
    runtime.ok("write", json!({"path": "résumés/new é/a b", "content": "x"})).await;
    assert_eq!(folder.text("re\u{301}sume\u{301}s/new é/a b"), "x");
    assert_eq!(fs::read_dir(&folder.root).unwrap().count(), 1);
}

#[test]
async fn a_file_can_be_renamed_to_its_lookalike_and_back_by_undo() {
    let folder = Folder::with(&[("9\u{202f}AM", "x")]);
    let runtime = folder.journaled().build().unwrap();
    let before = folder.tree();
    runtime.ok("move", json!({"source": "9\u{202f}AM", "destination": "9 AM"})).await;
    assert_eq!(folder.text("9 AM"), "x");
    runtime.ok("undo", json!({})).await;
    assert_eq!(folder.tree(), before);
}

#[test]
async fn the_policy_decides_on_the_real_name_and_no_refusal_tells_of_hidden_ones() {
    let folder = Folder::with(&[
        ("pay\u{a0}roll", "closed"),
        ("private/a\u{a0}b", "closed"),
        ("private/c\u{a0}d", "closed"),
        ("private/c\u{202f}d", "closed"),
        (".env", "closed"),
    ]);
    folder.link("my\u{a0}settings", ".env");
    let builder = folder.builder().deny("read(pay\u{a0}roll)").deny("read(private/**)");
    let runtime = builder.build().unwrap();
    runtime.fails(Denied, "read", json!("pay roll")).await.because("read(pay");
    let write = json!({"path": "pay roll", "content": ""});
    runtime.fails(Denied, "write", write).await.because("read(pay");
    runtime.fails(Denied, "read", json!("my settings")).await.because("a secret file");
    for path in ["private/a b", "private/c d"] {
        runtime.fails(Denied, "read", json!(path)).await.because(path);
    }
}

#[cfg(target_os = "linux")]
#[test]
async fn a_name_that_is_not_utf8_opens_as_it_is_shown() {
    let folder = Folder::with(&[("two\nlines", "lines")]);
    let path = |name: &[u8]| folder.root.join(OsStr::from_bytes(name));
    fs::write(path(b"caf\xE9"), "acute").unwrap();
    fs::write(path(b"caf\xE8"), "grave").unwrap();
    let runtime = folder.runtime();
    assert_eq!(
        runtime.ok("ls", json!({})).await,
        "caf\\xE8  5 B\ncaf\\xE9  5 B\ntwo\\nlines  5 B\n"
    );
    assert_eq!(runtime.ok("find", json!(r"caf\xE9")).await, "caf\\xE9\n");
    assert_eq!(runtime.ok("grep", json!("acute")).await, "caf\\xE9:1:acute\n");
    assert_eq!(runtime.ok("read", json!(r"caf\xE9")).await, "acute");
    assert_eq!(runtime.ok("read", json!(r"two\nlines")).await, "lines");
    runtime.ok("move", json!({"source": r"caf\xE8", "destination": "old/"})).await;
    assert_eq!(fs::read(path(b"old/caf\xE8")).unwrap(), b"grave");
}
