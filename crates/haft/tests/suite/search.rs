//! `grep` and `find`.

use std::time::{Duration, SystemTime};

use haft::{Call, ErrorKind::*};
use serde_json::json;

use crate::fixture::{Expect, Folder, assert_has, utf16le};

#[test]
async fn grep_gives_rows_in_path_order() {
    let folder = Folder::with(&[
        ("a.rs", "one\nfn go() {\n  two\n}\n"),
        ("a/b.py", "Two two\r\n--pre=x\r\n"),
        (".hidden", "a.b\naxb\n"),
    ]);
    let runtime = folder.runtime();
    for (arguments, expected) in [
        (json!({"pattern": "two$"}), "a/b.py:1:Two two\na.rs:3:  two\n"),
        (json!({"pattern": "--pre=x"}), "a/b.py:2:--pre=x\n"),
        (json!({"pattern": "a.b", "literal": true}), ".hidden:1:a.b\n"),
        (
            json!({"pattern": "TWO", "ignoreCase": true, "output_mode": "count"}),
            "a/b.py:1\na.rs:1\n",
        ),
        (json!({"pattern": "two", "output_mode": "filesWithMatches"}), "a/b.py\na.rs\n"),
        (json!({"pattern": "two", "glob": "*.{rs,go}"}), "a.rs:3:  two\n"),
        (json!({"pattern": "two", "glob": "!*.rs"}), "a/b.py:1:Two two\n"),
        (json!({"pattern": "two", "path": "a", "glob": "a/*.py"}), "a/b.py:1:Two two\n"),
        (json!({"pattern": "two", "type": "py"}), "a/b.py:1:Two two\n"),
        (json!({"pattern": "two", "type": "rs"}), "a.rs:3:  two\n"),
        (json!({"pattern": "o", "path": "a.rs", "output_mode": "count"}), "a.rs:3\n"),
        (json!({"pattern": "two\\n--", "multiline": true}), "a/b.py:1:Two two\na/b.py:2:--pre=x\n"),
        (json!({"pattern": "\\r$", "output_mode": "count"}), "a/b.py:2\n"),
        (
            json!({"pattern": "two", "context": 1}),
            "a/b.py:1:Two two\na/b.py-2---pre=x\n--\na.rs-2-fn go() {\na.rs:3:  two\na.rs-4-}\n",
        ),
        (json!({"pattern": "fn", "-A": 1}), "a.rs:2:fn go() {\na.rs-3-  two\n"),
        (json!({"pattern": "three"}), "No matches."),
    ] {
        assert_eq!(runtime.ok("grep", arguments.clone()).await, expected, "{arguments}");
    }
    for (arguments, kind, message) in [
        (json!({"pattern": "go("}), InvalidArguments, "`literal`"),
        (json!({"pattern": "a\\nb"}), InvalidArguments, "`multiline`"),
        (json!({"pattern": "a", "type": "rusty"}), InvalidArguments, "`rust`"),
        (json!({"pattern": "a", "glob": "["}), InvalidArguments, "glob"),
        (json!({"pattern": "a", "path": "nowhere"}), NotFound, "nowhere"),
    ] {
        assert_has(runtime.fails(kind, "grep", arguments).await, message);
    }
}

#[test]
async fn grep_reads_files_however_they_were_saved() {
    let saved: [&[u8]; 5] = [
        b"x\ngr\xC3\xBCn\n",
        b"\xEF\xBB\xBFx\r\ngr\xC3\xBCn\r\n",
        b"x\rgr\xC3\xBCn\r",
        b"x\ngr\xC3\xBCn",
        &utf16le("\u{feff}x\r\ngrün\r\n"),
    ];
    let folder = Folder::new();
    for content in saved {
        folder.put("f", content);
        assert_eq!(folder.runtime().ok("grep", json!("^(x|grün)$")).await, "f:1:x\nf:2:grün\n");
    }
    folder.put("f", b"gr\xFCn\n");
    assert_eq!(
        folder.runtime().ok("grep", json!({"pattern": "ü", "encoding": "latin1"})).await,
        "f:1:grün\n"
    );
}

#[test]
async fn grep_pages_cover_every_row_once() {
    let folder = Folder::new();
    let line = format!("{} needle {}\n", "é".repeat(500), "z".repeat(500));
    for n in 0..120 {
        folder.put(&format!("d{}/f{n:03}", n / 10 + 10), line.repeat(3));
    }
    let runtime = folder.runtime();
    let mut rows = Vec::new();
    let mut offset = json!(0);
    while !offset.is_null() {
        let page = runtime
            .call(Call::new("grep", json!({"pattern": "needle", "offset": offset, "limit": 500})))
            .await;
        assert!(page.text().len() <= 50_000);
        let found = page.text().lines().filter(|row| row.contains("é needle z"));
        rows.extend(found.map(|row| row.split(":…").next().unwrap().to_owned()));
        assert_eq!(page.data().unwrap()["total"], 360);
        offset = page.data().unwrap()["next_offset"].clone();
    }
    let expected = (0..360).map(|n| format!("d{}/f{:03}:{}", n / 30 + 10, n / 3, n % 3 + 1));
    assert_eq!(rows, expected.collect::<Vec<_>>());
}

#[test]
async fn searches_see_what_git_would() {
    let folder = Folder::with(&[
        ("top.x", "hit"),
        (".dot/a.x", "hit"),
        (".gitignore", "\u{feff}build/\r\n*.log\r\n"),
        ("build/b.x", "hit"),
        ("sub/.gitignore", "*.x\n!keep.x\n"),
        ("sub/drop.x", "hit"),
        ("sub/keep.x", "hit"),
        ("sub/run.log", "hit"),
    ]);
    folder.git("init -q");
    folder.put(".git/c.x", "hit");
    folder.link("alias.x", "top.x");
    let runtime = folder.runtime();
    let seen = ".dot/a.x\nsub/keep.x\ntop.x\n";
    assert_eq!(runtime.ok("find", json!("**/*.x")).await, seen);
    assert_eq!(
        runtime.ok("grep", json!({"pattern": "hit", "output_mode": "files_with_matches"})).await,
        seen
    );
    assert_eq!(
        runtime.ok("grep", json!({"pattern": "hit", "path": "sub"})).await,
        "sub/keep.x:1:hit\n"
    );
    let everything = runtime.ok("find", json!({"pattern": "*.x", "include_ignored": true})).await;
    assert_eq!(everything, ".dot/a.x\nbuild/b.x\nsub/drop.x\nsub/keep.x\ntop.x\n");
}

#[test]
async fn find_matches_sorts_and_then_cuts() {
    let folder =
        Folder::with(&[("a.ts", ""), ("src/B.TS", ""), ("src/c.tsx", ""), ("src/deep/d.ts", "")]);
    let future = SystemTime::now() + Duration::from_secs(60);
    std::fs::File::open(folder.path("src/deep/d.ts")).unwrap().set_modified(future).unwrap();
    let runtime = folder.runtime();
    for (arguments, expected) in [
        (json!({"pattern": "*.ts"}), "a.ts\nsrc/deep/d.ts\n"),
        (json!({"pattern": "./*.ts"}), "a.ts\n"),
        (json!({"pattern": "src/*.{ts,tsx}", "ignore_case": true}), "src/B.TS\nsrc/c.tsx\n"),
        (json!({"pattern": "deep/*", "path": "src"}), "src/deep/d.ts\n"),
        (json!({"pattern": folder.path("src/*.tsx")}), "src/c.tsx\n"),
        (json!({"pattern": "*.go"}), "No files match."),
    ] {
        assert_eq!(runtime.ok("find", arguments).await, expected);
    }
    let newest = runtime.ok("find", json!({"pattern": "*", "sort": "modified", "limit": 1})).await;
    assert!(newest.starts_with("src/deep/d.ts\n[The first 1 of 4 files."), "{newest}");
}

#[test]
async fn an_empty_result_says_what_was_passed_over() {
    let folder = Folder::with(&[
        (".ignore", "*.log"),
        ("a.log", "x"),
        ("bin", "hit\0\0\0"),
        ("app/[id]/p", ""),
    ]);
    folder.put("latin", b"caf\xE9 noir");
    let runtime = folder.runtime();
    for (tool, arguments, note) in [
        ("find", json!("*.log"), "`include_ignored`"),
        ("grep", json!({"pattern": "x", "glob": "*.log"}), "`include_ignored`"),
        ("find", json!("app"), "only files"),
        ("grep", json!("hit"), "binary data"),
        ("grep", json!("café"), "`encoding`"),
        ("find", json!("app/[id]/*"), "app/[id]/p"),
    ] {
        assert_has(runtime.ok(tool, arguments).await, note);
    }
}
